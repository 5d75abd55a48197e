//! The edits that go with moving files and folders. The editor makes them before it moves anything.

use std::path::Path;
use std::sync::Arc;

use flow_compiler::ide::Moved;
use tower_lsp_server::ls_types::*;

use crate::workspace::{Workspace, file_of, path_of};

const RECORDING: &str = "recording.json";

fn uri_of(file: &Path) -> Result<Uri, String> {
    Uri::from_file_path(file).ok_or(format!("{} has no URI.", file.display()))
}

impl Workspace {
    /// Also gives what the user should know of the move.
    pub fn follow_moves(
        &mut self,
        params: &RenameFilesParams,
    ) -> Result<(Option<WorkspaceEdit>, Option<String>), String> {
        let path = |uri: &str| Some(path_of(&uri.parse::<Uri>().ok().filter(|uri| file_of(uri).is_some())?));
        let both = |file: &FileRename| path(&file.old_uri).zip(path(&file.new_uri));
        let moves: Vec<(Arc<str>, Arc<str>)> = params.files.iter().filter_map(both).collect();
        let files = self.files_now();
        let Moved { edits, created, mut warnings } = self.compiler.follow_moves(&moves, &files)?;

        let mut operations = Vec::new();
        for file in &created {
            if !self.features.file_operations {
                return Err(self.without_roots(&format!("It needs a new {file}, which this editor cannot create.")));
            }
            let uri = uri_of(Path::new(&**file))?;
            operations.push(ResourceOp::Create(CreateFile { uri, options: None, annotation_id: None }));
        }
        for (old, new) in moves.iter().filter(|(old, _)| old.ends_with(".flow")) {
            let [from, to] = [old, new].map(|flow| Path::new(&**flow).with_extension(RECORDING));
            if !from.is_file() || moves.iter().any(|(other, _)| Path::new(&**other) == from) {
                continue;
            }
            if self.features.file_operations && !to.exists() {
                let (old_uri, new_uri) = (uri_of(&from)?, uri_of(&to)?);
                operations.push(ResourceOp::Rename(RenameFile {
                    old_uri,
                    new_uri,
                    options: None,
                    annotation_id: None,
                }));
            } else {
                warnings.push(format!("Also move {} to {}.", from.display(), to.display()));
            }
        }

        let changes = self.changes(edits)?;
        let warning = (!warnings.is_empty()).then(|| self.without_roots(&warnings.join(" ")));
        if operations.is_empty() {
            return Ok(((!changes.is_empty()).then(|| WorkspaceEdit::new(changes)), warning));
        }
        let in_document = |(uri, edits): (Uri, Vec<TextEdit>)| {
            let text_document = OptionalVersionedTextDocumentIdentifier { uri, version: None };
            let edits = edits.into_iter().map(OneOf::Left).collect();
            DocumentChangeOperation::Edit(TextDocumentEdit { text_document, edits })
        };
        let all = operations.into_iter().map(DocumentChangeOperation::Op).chain(changes.into_iter().map(in_document));
        let document_changes = Some(DocumentChanges::Operations(all.collect()));
        Ok((Some(WorkspaceEdit { document_changes, ..Default::default() }), warning))
    }
}
