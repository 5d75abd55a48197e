//! Shows what a name is: on hover, and as hints in the text.

use flow_grammar::Span;
use flow_grammar::ast::ItemKind;
use flow_ir::{Param, Type};

use super::facts::{Definition, Kind, Symbol, facts};
use super::{all_items, item_at};
use crate::check::{header, record};
use crate::db::{Compiler, Db, ItemId};
use crate::diagnostic::suggest::as_key;
use crate::resolve::item_ast;
use crate::{cost, reference, types};

const MAX_LINES: usize = 40;
/// A longer record or header is shown with a line for each field.
const MAX_WIDTH: usize = 72;
const MAX_HINT_CHARS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hover {
    pub span: Span,
    pub markdown: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub offset: u32,
    /// `: T` after a `let`'s name, or `data: T` at the start of a node's fields.
    pub text: String,
}

/// The fence is longer than any run of backticks in the code.
fn code_block(language: &str, code: &str) -> String {
    let mut lines: Vec<&str> = code.lines().take(MAX_LINES + 1).collect();
    lines.iter_mut().skip(MAX_LINES).for_each(|last| *last = "…");
    let fence = "`".repeat(code.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

/// On one line if that is short, and otherwise one entry a line.
fn bracketed(open: &str, entries: Vec<String>, close: &str, padding: &str) -> String {
    let line = format!("{open}{padding}{}{padding}{close}", entries.join(", "));
    if line.len() <= MAX_WIDTH { line } else { format!("{open}\n  {}\n{close}", entries.join("\n  ")) }
}

fn spread_out(ty: &Type) -> String {
    match ty {
        Type::Record(fields) if !fields.is_empty() => {
            let entries = fields.iter().map(|field| format!("{}: {}", as_key(&field.name), field.ty));
            bracketed("{", entries.collect(), "}", " ")
        }
        Type::Optional(inner) if matches!(**inner, Type::Record(_)) => format!("{}?", spread_out(inner)),
        Type::List(item) => format!("[{}]", spread_out(item)),
        other => other.to_string(),
    }
}

impl Compiler {
    pub fn hover(&self, path: &str, offset: u32) -> Option<Hover> {
        let (span, symbol) = self.symbol_at(path, offset)?;
        let mut parts = vec![code_block("flow", &self.declaration(symbol)?)];
        parts.extend(symbol.doc.as_deref().map(str::to_owned));
        let (id, placed) = item_at(self, self.file(path), offset)?;
        if (symbol.kind == Kind::Node || matches!(symbol.ty, Some(Type::Optional(_) | Type::Null)))
            && let Some((at, reason)) = record(self, id, &placed.item, Some(offset - placed.offset)).absence
        {
            let line = self.lines(path).line_of(at.start + placed.offset) + 1;
            parts.push(format!("**May be absent:** {reason} (line {line})."));
        }
        let flow = symbol.definition.as_ref().filter(|_| symbol.kind == Kind::Flow);
        if let Some(cost) =
            flow.and_then(|flow| cost::of_flow(self, ItemId::from_key(self, &flow.item), cost::Attempts::Answered))
        {
            parts.push(format!("**Worst case**\n{}", code_block("text", &cost.to_string())));
        }
        Some(Hover { span, markdown: parts.join("\n\n") })
    }

    /// The symbol as it would be declared.
    fn declaration(&self, symbol: &Symbol) -> Option<String> {
        let name = &symbol.name;
        let keyword = match (symbol.kind, &symbol.definition) {
            (Kind::Function | Kind::Flow | Kind::Kind, Some(definition)) => return self.header_text(&definition.item),
            (Kind::Function, None) => return reference::function(name).map(|(call, _)| format!("fn {call}")),
            (Kind::Type | Kind::Constant | Kind::Resource, Some(definition))
                if let Some(text) = self.source(definition) =>
            {
                return Some(text.to_owned());
            }
            (Kind::Type | Kind::TypeParameter | Kind::GuardedTool, _) => return None,
            (Kind::Node, _) => "node ",
            (Kind::Resource, _) => "resource ",
            (Kind::Port, _) => "port ",
            _ => "",
        };
        let Some(ty) = &symbol.ty else { return Some(format!("{keyword}{name}")) };
        let is_connector = symbol.kind == Kind::Field && ty.connector_sort().is_some();
        let mut text = format!("{keyword}{name}{} {}", if is_connector { " <-" } else { ":" }, spread_out(ty));
        let declared = symbol.identity().filter(|_| matches!(symbol.kind, Kind::Field | Kind::Parameter));
        if let Some(default) = declared.and_then(|declared| self.default_at(declared)) {
            text += &format!(" = {default}");
        }
        let named = if let Type::List(item) = ty.required() { item } else { ty.required() };
        if let Type::Named(_) = named {
            text += &format!("\n\ntype {named} = {}", spread_out(types::shape(self, named)));
        }
        Some(text)
    }

    fn text_at(&self, item: &flow_ir::Key, span: Span) -> Option<&str> {
        let place = Definition { item: item.clone(), span }.place(self)?;
        self.contents(&place.path).as_ref().ok()?.get(place.span.range())
    }

    /// The text of the top-level item whose name this is.
    fn source(&self, name: &Definition) -> Option<&str> {
        let item = item_ast(self, ItemId::from_key(self, &name.item)).filter(|item| item.name.span == name.span)?;
        self.text_at(&name.item, item.span)
    }

    fn default_at(&self, name: &Definition) -> Option<&str> {
        let header = item_ast(self, ItemId::from_key(self, &name.item))?.header()?;
        self.text_at(&name.item, header.own_params().find(|param| param.name.span == name.span)?.default.as_ref()?.span)
    }

    /// Each parameter of a flow, a function or a kind as it is declared, and its result.
    pub(super) fn header_parts(&self, key: &str) -> (Vec<String>, Type) {
        let id = ItemId::from_key(self, key);
        let header = header(self, id);
        let param = |(param, detail): (&Param, &crate::check::ParamDetail)| {
            let default = reference::written_default(self, &detail.declared_in, &param.name);
            format!("{}: {}{}", param.name, param.ty, default.map(|text| format!(" = {text}")).unwrap_or_default())
        };
        let is_inferred =
            !header.has_result && item_ast(self, id).is_some_and(|i| matches!(i.kind, ItemKind::Fn { .. }));
        let result = if is_inferred { &crate::check::summary(self, id).ty } else { &header.signature.result };
        (header.params().map(param).collect(), result.clone())
    }

    fn header_text(&self, key: &str) -> Option<String> {
        let item = item_ast(self, ItemId::from_key(self, key))?;
        let keyword = match item.kind {
            ItemKind::Fn { .. } => "fn",
            ItemKind::Flow { .. } => "flow",
            ItemKind::Fields(_) => "fields",
            _ => "kind",
        };
        let generic = if item.header()?.type_param.is_some() { "<T>" } else { "" };
        let (params, result) = self.header_parts(key);
        let result = if result == Type::Null { String::new() } else { format!(" -> {}", spread_out(&result)) };
        Some(bracketed(&format!("{keyword} {}{generic}(", item.name.text), params, ")", "") + &result)
    }

    /// The hints inside `span`, in source order.
    pub fn hints(&self, path: &str, span: Span) -> Vec<Hint> {
        let mut hints = Vec::new();
        for (id, placed) in all_items(self, self.file(path)) {
            if placed.offset <= span.end && span.start <= placed.offset + placed.item.span.end {
                hints.extend(facts(self, id).hints.iter().map(|(offset, (name, ty))| Hint {
                    offset: placed.offset + offset,
                    text: format!("{name}: {}", types::shortened(ty, MAX_HINT_CHARS)),
                }));
            }
        }
        hints.retain(|hint| span.touches(hint.offset));
        hints
    }
}
