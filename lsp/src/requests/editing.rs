//! Requests that change text: fixes, renames, extractions and formatting.

use std::collections::HashMap;
use std::sync::Arc;

use flow_compiler::ide::Edit;
use flow_compiler::{Fix, Span, is_standard};
use tower_lsp_server::ls_types::*;

use crate::workspace::{self, Workspace, path_of};

/// Of a selection's diagnostics, the first this many get their fixes offered.
const MAX_FIXED: usize = 50;

fn in_one_file(uri: &Uri, edits: Vec<TextEdit>) -> Option<WorkspaceEdit> {
    Some(WorkspaceEdit::new(HashMap::from([(uri.clone(), edits)])))
}

impl Workspace {
    pub fn prepare_rename(&self, params: &TextDocumentPositionParams) -> Result<Range, String> {
        let (path, offset) = self.cursor(params);
        Ok(self.text(&path).range(self.compiler.renamable(&path, offset)?))
    }

    pub fn rename(&mut self, params: &RenameParams) -> Result<WorkspaceEdit, String> {
        let files = self.files_now();
        let (path, offset) = self.cursor(&params.text_document_position);
        let places = self.compiler.rename(&path, offset, &params.new_name, &files)?;
        let edits = places.into_iter().map(|place| Edit { place, text: params.new_name.clone() });
        Ok(WorkspaceEdit::new(self.changes(edits.collect())?))
    }

    /// The project's files, read again. An edit to a file that has changed unseen would spoil it.
    pub(super) fn files_now(&mut self) -> Vec<Arc<str>> {
        self.follow_disk();
        self.set_listed(workspace::list(self.disk, &self.roots));
        self.known_files()
    }

    pub(super) fn changes(&self, edits: Vec<Edit>) -> Result<HashMap<Uri, Vec<TextEdit>>, String> {
        let mut changes: HashMap<Uri, Vec<TextEdit>> = HashMap::new();
        for Edit { place, text } in edits {
            let Location { uri, range } = self.location(&place).ok_or(format!("{} has no URI.", place.path))?;
            changes.entry(uri).or_default().push(TextEdit::new(range, text));
        }
        Ok(changes)
    }

    /// Nothing unless the range holds a node. A client that cannot show why an action is disabled gets the reason as an
    /// error, if it asked for `only` such actions.
    fn extraction(&mut self, path: &str, range: Range, only: bool) -> Result<Option<CodeAction>, String> {
        let (files, selection) = (self.all_files(), self.text(path).span(range));
        let Some(outcome) = self.compiler.extract_flow(path, selection, &files) else { return Ok(None) };
        let title = "Extract into a flow".to_owned();
        let action = CodeAction { title, kind: Some(CodeActionKind::REFACTOR_EXTRACT), ..Default::default() };
        match outcome.and_then(|edits| self.changes(edits)) {
            Ok(changes) => Ok(Some(CodeAction { edit: Some(WorkspaceEdit::new(changes)), ..action })),
            Err(reason) if self.features.disabled_actions => {
                Ok(Some(CodeAction { disabled: Some(CodeActionDisabled { reason }), ..action }))
            }
            Err(reason) if only => Err(reason),
            Err(_) => Ok(None),
        }
    }

    pub fn formatting(&self, uri: &Uri) -> Option<Vec<TextEdit>> {
        let text = self.text(&path_of(uri));
        let formatted = flow_grammar::format(text.as_str())?;
        Some(Vec::from_iter((formatted != text.as_str()).then(|| TextEdit::new(text.whole(), formatted))))
    }

    pub fn code_actions(&mut self, params: &CodeActionParams) -> Result<CodeActionResponse, String> {
        let (uri, only) = (&params.text_document.uri, params.context.only.as_ref());
        let path = path_of(uri);
        let is_named =
            |kind: CodeActionKind| only.map(|only| only.iter().any(|own| kind.as_str().starts_with(own.as_str())));
        let mut actions = Vec::new();
        if is_named(CodeActionKind::QUICKFIX) != Some(false) && !is_standard(&path) {
            actions = self.quick_fixes(uri, params.range);
        }
        if is_named(CodeActionKind::SOURCE_FIX_ALL) == Some(true)
            && let Some(fixed) = self.compiler.with_safe_fixes(&path)
        {
            actions.push(CodeAction {
                title: "Apply every safe fix".to_owned(),
                kind: Some(CodeActionKind::SOURCE_FIX_ALL),
                edit: in_one_file(uri, vec![TextEdit::new(self.text(&path).whole(), fixed)]),
                ..Default::default()
            });
        }
        if is_named(CodeActionKind::REFACTOR_EXTRACT) != Some(false) && !is_standard(&path) {
            let is_all = only.is_some_and(|only| only.iter().all(|kind| kind.as_str().starts_with("refactor")));
            actions.extend(self.extraction(&path, params.range, is_all)?);
        }
        Ok(actions.into_iter().map(Into::into).collect())
    }

    /// For the diagnostics anywhere on the lines of `range`, those that it touches first.
    fn quick_fixes(&mut self, uri: &Uri, range: Range) -> Vec<CodeAction> {
        let (files, path) = (self.all_files(), path_of(uri));
        let text = self.text(&path);
        let overlaps = |a: Span, b: Span| a.start <= b.end && b.start <= a.end;
        let lines = text.span(Range::new(Position::new(range.start.line, 0), Position::new(range.end.line, u32::MAX)));
        let mut near: Vec<_> = self.compiler.diagnostics(&path).iter().filter(|d| overlaps(d.span, lines)).collect();
        near.sort_by_key(|found| !overlaps(found.span, text.span(range)));
        let mut actions = Vec::new();
        for found in near.into_iter().take(MAX_FIXED) {
            let fixes = self.compiler.import_fixes(&path, found, &files).into_iter().chain(found.fixes.iter().cloned());
            actions.extend(fixes.enumerate().map(|(rank, Fix { title, edits, .. })| CodeAction {
                title,
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![self.diagnostic(&path, found)]),
                edit: in_one_file(
                    uri,
                    edits.into_iter().map(|(span, new)| TextEdit::new(text.range(span), new)).collect(),
                ),
                is_preferred: Some(rank == 0),
                ..Default::default()
            }));
        }
        actions
    }
}
