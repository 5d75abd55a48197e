//! What a name is, where it is declared, and where it is used.

use flow_compiler::ide::Reference;
use tower_lsp_server::ls_types::*;

use super::markdown;
use crate::workspace::Workspace;

impl Workspace {
    pub fn hover(&self, params: &TextDocumentPositionParams) -> Option<Hover> {
        let (path, offset) = self.cursor(params);
        let hover = self.compiler.hover(&path, offset)?;
        let range = Some(self.text(&path).range(hover.span));
        Some(Hover { contents: HoverContents::Markup(markdown(hover.markdown)), range })
    }

    pub fn definition(&self, params: &TextDocumentPositionParams) -> Option<Location> {
        let (path, offset) = self.cursor(params);
        self.location(&self.compiler.definition(&path, offset)?)
    }

    pub fn type_definitions(&self, params: &TextDocumentPositionParams) -> Vec<Location> {
        let (path, offset) = self.cursor(params);
        self.compiler.type_definitions(&path, offset).iter().filter_map(|place| self.location(place)).collect()
    }

    pub fn references(&mut self, params: &ReferenceParams) -> Vec<Location> {
        let files = self.all_files();
        let (path, offset) = self.cursor(&params.text_document_position);
        let found = self.compiler.references(&path, offset, &files);
        let wanted = found.iter().filter(|found| params.context.include_declaration || !found.is_declaration);
        wanted.filter_map(|found| self.location(&found.place)).collect()
    }

    pub fn uses_in_file(&self, params: &TextDocumentPositionParams) -> Vec<DocumentHighlight> {
        let (path, offset) = self.cursor(params);
        let highlight = |Reference { place, is_declaration }| DocumentHighlight {
            range: self.text(&path).range(place.span),
            kind: Some(if is_declaration { DocumentHighlightKind::WRITE } else { DocumentHighlightKind::READ }),
        };
        self.compiler.references_in_file(&path, offset).into_iter().map(highlight).collect()
    }
}
