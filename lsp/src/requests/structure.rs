//! What is shown over a whole file: symbols, colours, folds, hints and code lenses.

use flow_compiler::ide::{FileSpan, Fold, Heading, Highlight, Hint, Kind};
use serde_json::json;
use tower_lsp_server::ls_types::*;

use crate::text::Text;
use crate::workspace::{Workspace, path_of};

const MAX_WORKSPACE_SYMBOLS: usize = 500;

pub const TOKEN_TYPES: [SemanticTokenType; 10] = [
    SemanticTokenType::TYPE,
    SemanticTokenType::TYPE_PARAMETER,
    SemanticTokenType::FUNCTION,
    SemanticTokenType::NAMESPACE,
    SemanticTokenType::CLASS,
    SemanticTokenType::PARAMETER,
    SemanticTokenType::VARIABLE,
    SemanticTokenType::PROPERTY,
    SemanticTokenType::ENUM_MEMBER,
    SemanticTokenType::METHOD,
];

pub const TOKEN_MODIFIERS: [SemanticTokenModifier; 3] =
    [SemanticTokenModifier::DECLARATION, SemanticTokenModifier::DEFAULT_LIBRARY, SemanticTokenModifier::READONLY];

fn token_type(kind: Kind) -> Option<u32> {
    let own = match kind {
        Kind::Type => SemanticTokenType::TYPE,
        Kind::TypeParameter => SemanticTokenType::TYPE_PARAMETER,
        Kind::Function | Kind::Flow => SemanticTokenType::FUNCTION,
        Kind::Resource => SemanticTokenType::NAMESPACE,
        Kind::Kind => SemanticTokenType::CLASS,
        Kind::Parameter => SemanticTokenType::PARAMETER,
        Kind::Constant | Kind::Node | Kind::Variable | Kind::Data => SemanticTokenType::VARIABLE,
        Kind::Field => SemanticTokenType::PROPERTY,
        Kind::Port => SemanticTokenType::ENUM_MEMBER,
        Kind::Tool => SemanticTokenType::METHOD,
        Kind::Test | Kind::GuardedTool | Kind::Keyword | Kind::Literal | Kind::File => return None,
    };
    TOKEN_TYPES.iter().position(|known| *known == own).map(|index| index as u32)
}

fn symbol_kind(kind: Kind) -> SymbolKind {
    match kind {
        Kind::Type => SymbolKind::STRUCT,
        Kind::Constant => SymbolKind::CONSTANT,
        Kind::Function => SymbolKind::METHOD,
        Kind::Flow => SymbolKind::FUNCTION,
        Kind::Resource => SymbolKind::MODULE,
        Kind::Kind => SymbolKind::CLASS,
        Kind::Test => SymbolKind::EVENT,
        Kind::Node => SymbolKind::OBJECT,
        Kind::Field => SymbolKind::FIELD,
        _ => SymbolKind::VARIABLE,
    }
}

#[allow(deprecated, reason = "the struct has no other way to be built")]
fn nested(text: &Text, heading: Heading) -> DocumentSymbol {
    DocumentSymbol {
        name: heading.name,
        detail: heading.detail,
        kind: symbol_kind(heading.kind),
        tags: None,
        deprecated: None,
        range: text.range(heading.span),
        selection_range: text.range(heading.name_span),
        children: Some(heading.children.into_iter().map(|child| nested(text, child)).collect()),
    }
}

/// Whether the letters of `query` come in `name` in their order, in either case.
fn matches(query: &str, name: &str) -> bool {
    let mut letters = name.chars();
    query.chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}

impl Workspace {
    /// The declarations of a file that match `query`, in source order.
    #[allow(deprecated, reason = "the struct has no other way to be built")]
    fn flat_symbols(&self, path: &str, query: &str) -> Vec<SymbolInformation> {
        let mut pending: Vec<_> = self.compiler.outline(path).into_iter().rev().map(|own| (own, None)).collect();
        let mut found = Vec::new();
        while let Some((Heading { name, kind, name_span, children, .. }, container_name)) = pending.pop() {
            pending.extend(children.into_iter().rev().map(|child| (child, Some(name.clone()))));
            if matches(query, &name)
                && let Some(location) = self.location(&FileSpan { path: path.into(), span: name_span })
            {
                let kind = symbol_kind(kind);
                found.push(SymbolInformation { name, kind, tags: None, deprecated: None, location, container_name });
            }
        }
        found
    }

    pub fn document_symbols(&self, uri: &Uri) -> DocumentSymbolResponse {
        let path = path_of(uri);
        if !self.features.nested_symbols {
            return DocumentSymbolResponse::Flat(self.flat_symbols(&path, ""));
        }
        let text = self.text(&path);
        DocumentSymbolResponse::Nested(self.compiler.outline(&path).into_iter().map(|own| nested(&text, own)).collect())
    }

    /// Top-level items first, and then the shorter names.
    pub fn workspace_symbols(&mut self, query: &str) -> Vec<SymbolInformation> {
        let mut found: Vec<_> = self.all_files().iter().flat_map(|path| self.flat_symbols(path, query)).collect();
        found.sort_by_key(|symbol| (symbol.container_name.is_some(), symbol.name.len()));
        found.truncate(MAX_WORKSPACE_SYMBOLS);
        found
    }

    pub fn semantic_tokens(&self, uri: &Uri) -> SemanticTokens {
        let path = path_of(uri);
        let text = self.text(&path);
        let mut previous = Range::default();
        let token = |Highlight { span, kind, is_declaration, is_standard }| {
            let (token_type, range @ Range { start, end }) = (token_type(kind)?, text.range(span));
            if start.line != end.line || start < previous.end {
                return None;
            }
            let before = std::mem::replace(&mut previous, range).start;
            let modifiers = [is_declaration, is_standard, kind == Kind::Constant];
            Some(SemanticToken {
                delta_line: start.line - before.line,
                delta_start: start.character - if start.line == before.line { before.character } else { 0 },
                length: end.character - start.character,
                token_type,
                token_modifiers_bitset: modifiers.iter().rev().fold(0, |bits, is_set| bits << 1 | u32::from(*is_set)),
            })
        };
        SemanticTokens {
            result_id: None,
            data: self.compiler.highlights(&path).into_iter().filter_map(token).collect(),
        }
    }

    pub fn folding_ranges(&self, uri: &Uri) -> Vec<FoldingRange> {
        let path = path_of(uri);
        let (text, lines) = (self.text(&path), self.compiler.lines(&path));
        let line = |line: usize| text.position(lines.line(line).start).line;
        let range = |Fold { first, last, is_comment }| FoldingRange {
            start_line: line(first),
            end_line: line(last),
            kind: is_comment.then_some(FoldingRangeKind::Comment),
            ..Default::default()
        };
        self.compiler.folds(&path).into_iter().map(range).collect()
    }

    pub fn inlay_hints(&self, params: &InlayHintParams) -> Vec<InlayHint> {
        let path = path_of(&params.text_document.uri);
        let text = self.text(&path);
        let hint = |hint: Hint| InlayHint {
            position: text.position(hint.offset),
            padding_left: Some(!hint.text.starts_with(':')),
            padding_right: None,
            label: hint.text.into(),
            kind: Some(InlayHintKind::TYPE),
            text_edits: None,
            tooltip: None,
            data: None,
        };
        self.compiler.hints(&path, text.span(params.range)).into_iter().map(hint).collect()
    }

    pub fn code_lenses(&self, uri: &Uri) -> Vec<CodeLens> {
        let path = path_of(uri);
        let mut lenses = Vec::new();
        for Heading { name, kind, name_span, .. } in self.compiler.outline(&path) {
            let commands: &[(&str, &str)] = match kind {
                _ if flow_compiler::is_standard(&path) => &[],
                Kind::Flow => &[("Run", "flow.run"), ("Graph", "flow.graph")],
                Kind::Test => &[("Run test", "flow.test")],
                _ => &[],
            };
            for (title, command) in commands {
                let command = Command::new(title.to_string(), command.to_string(), Some(vec![json!(uri), json!(name)]));
                lenses.push(CodeLens { range: self.text(&path).range(name_span), command: Some(command), data: None });
            }
        }
        lenses
    }
}
