//! Help while typing: completion and signatures.

use flow_compiler::ide::{Completion, Import, Kind};
use tower_lsp_server::ls_types::*;

use super::markdown;
use crate::workspace::Workspace;

fn documentation(doc: Option<String>) -> Option<Documentation> {
    doc.map(|doc| Documentation::MarkupContent(markdown(doc)))
}

fn item_kind(kind: Kind) -> CompletionItemKind {
    match kind {
        Kind::Type => CompletionItemKind::STRUCT,
        Kind::TypeParameter => CompletionItemKind::TYPE_PARAMETER,
        Kind::Constant => CompletionItemKind::CONSTANT,
        Kind::Function | Kind::Flow | Kind::Test => CompletionItemKind::FUNCTION,
        Kind::Resource => CompletionItemKind::MODULE,
        Kind::Kind => CompletionItemKind::CLASS,
        Kind::Parameter | Kind::Node | Kind::Variable | Kind::Data => CompletionItemKind::VARIABLE,
        Kind::Field => CompletionItemKind::FIELD,
        Kind::Port => CompletionItemKind::EVENT,
        Kind::Tool | Kind::GuardedTool => CompletionItemKind::METHOD,
        Kind::Keyword => CompletionItemKind::KEYWORD,
        Kind::Literal => CompletionItemKind::ENUM_MEMBER,
        Kind::File => CompletionItemKind::FILE,
    }
}

impl Workspace {
    pub fn completion(&mut self, params: &TextDocumentPositionParams) -> CompletionResponse {
        let files = self.all_files();
        let (path, offset) = self.cursor(params);
        let found = self.compiler.completions(&path, offset, &files);
        let file = self.text(&path);
        let range = file.range(found.span);
        let edit = |(span, new)| TextEdit::new(file.range(span), new);
        let item = |(rank, Completion { label, kind, detail, doc, text, snippet, import, .. }): (usize, Completion)| {
            let (from, edits) = import.map(|Import { from, edits }| (from, edits)).unzip();
            let snippet = snippet.filter(|_| self.features.snippets);
            CompletionItem {
                label,
                kind: Some(item_kind(kind)),
                detail: match from {
                    Some(from) => Some(format!("{} from {from}", detail.as_deref().unwrap_or("import"))),
                    None => detail,
                },
                additional_text_edits: edits.map(|edits| edits.into_iter().map(edit).collect()),
                documentation: documentation(doc),
                sort_text: Some(format!("{rank:05}")),
                insert_text_format: snippet.is_some().then_some(InsertTextFormat::SNIPPET),
                text_edit: Some(TextEdit::new(range, snippet.unwrap_or(text)).into()),
                ..Default::default()
            }
        };
        let items = found.items.into_iter().enumerate().map(item).collect();
        match found.is_partial {
            true => CompletionResponse::List(CompletionList { is_incomplete: true, items }),
            false => CompletionResponse::Array(items),
        }
    }

    pub fn signature_help(&self, params: &TextDocumentPositionParams) -> Option<SignatureHelp> {
        let (path, offset) = self.cursor(params);
        let help = self.compiler.signature_help(&path, offset)?;
        let parameter = |(label, doc)| ParameterInformation {
            label: ParameterLabel::Simple(label),
            documentation: documentation(doc),
        };
        let signature = SignatureInformation {
            label: help.label,
            documentation: documentation(help.doc),
            parameters: Some(help.params.into_iter().map(parameter).collect()),
            active_parameter: None,
        };
        Some(SignatureHelp {
            signatures: vec![signature],
            active_signature: Some(0),
            active_parameter: Some(help.active as u32),
        })
    }
}
