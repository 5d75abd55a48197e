//! A file's structure, from its syntax alone: its declarations, and the ranges that fold.

use flow_grammar::ast::{self, Action, Ident, ItemKind, LetValue, TypeKind};
use flow_grammar::{Rule, Span};

use super::facts::Kind;
use crate::db::{Compiler, Db};
use crate::resolve::{Role, parse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    pub name: String,
    pub kind: Kind,
    /// A node's or a resource's kind, or a test's flow.
    pub detail: Option<String>,
    pub span: Span,
    pub name_span: Span,
    pub children: Vec<Heading>,
}

/// The lines after `first`, up to `last`, can be hidden. Both count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fold {
    pub first: usize,
    pub last: usize,
    pub is_comment: bool,
}

fn heading(name: &Ident, kind: Kind, span: Span, offset: u32) -> Heading {
    let (span, name_span) = (span.shifted(offset), name.span.shifted(offset));
    Heading { name: name.text.to_string(), kind, detail: None, span, name_span, children: Vec::new() }
}

fn kind_of(call: &ast::Call) -> Option<String> {
    Some(call.path.iter().map(|name| &*name.text).collect::<Vec<_>>().join("."))
}

fn named(mut headings: Vec<Heading>) -> Vec<Heading> {
    headings.retain(|heading| !heading.name.trim().is_empty());
    headings.sort_by_key(|heading| heading.span);
    headings
}

fn in_body(body: &ast::Body, offset: u32) -> Vec<Heading> {
    let nodes = body.nodes.iter().map(|node| Heading {
        detail: match &node.action {
            Action::Call(call) => kind_of(call),
            Action::For { .. } => Some("for".to_owned()),
            Action::Loop { .. } => Some("loop".to_owned()),
        },
        children: node.action.body().map(|body| in_body(body, offset)).unwrap_or_default(),
        ..heading(&node.name, Kind::Node, node.span, offset)
    });
    let lets = body.lets.iter().map(|value| match &value.value {
        LetValue::Expr { .. } => heading(&value.name, Kind::Variable, value.span, offset),
        LetValue::Resource(call) => {
            Heading { detail: kind_of(call), ..heading(&value.name, Kind::Resource, value.span, offset) }
        }
    });
    named(nodes.chain(lets).collect())
}

fn of_item(ast::PlacedItem { offset, item }: &ast::PlacedItem) -> Option<Heading> {
    let kind = if let ItemKind::Test(_) = item.kind { Kind::Test } else { Role::of(item)?.into() };
    let mut own = heading(&item.name, kind, item.span, *offset);
    match &item.kind {
        _ if let Some(body) = item.body() => own.children = in_body(body, *offset),
        ItemKind::Resource(call) => own.detail = kind_of(call),
        ItemKind::Test(test) => own.detail = test.flow.as_ref().map(|flow| flow.text.to_string()),
        ItemKind::Type(ty) if let TypeKind::Record(fields) = &ty.kind => {
            let field = |f: &ast::FieldType| heading(&f.name, Kind::Field, f.name.span.to(f.ty.span), *offset);
            own.children = named(fields.iter().map(field).collect());
        }
        _ => {}
    }
    Some(own)
}

impl Compiler {
    pub fn outline(&self, path: &str) -> Vec<Heading> {
        named(parse(self, self.file(path)).items.iter().filter_map(of_item).collect())
    }

    /// A closing bracket's line stays in view. Of the ranges that start on one line, the outermost is kept.
    pub fn folds(&self, path: &str) -> Vec<Fold> {
        use Rule::{
            arguments, body, comment, imports, list, params, raw_string, record, record_type, string, test_body,
        };
        let (tree, lines) = (&parse(self, self.file(path)).tree, self.lines(path));
        let mut folds: Vec<Fold> = Vec::new();
        for node in tree.root().descendants() {
            let Span { start, end } = node.span();
            match node.rule() {
                body | test_body | record | record_type | list | params | arguments | imports | string | raw_string => {
                    let (first, closing) = (lines.line_of(start), lines.line_of(end.saturating_sub(1)));
                    if closing > first + 1 && folds.last().is_none_or(|last| last.first != first) {
                        folds.push(Fold { first, last: closing - 1, is_comment: false });
                    }
                }
                comment => {
                    let line = lines.line_of(start);
                    let before = tree.text().get(lines.line(line).start as usize..start as usize).unwrap_or_default();
                    match folds.last_mut() {
                        _ if !before.trim().is_empty() => {}
                        Some(run) if run.is_comment && run.last + 1 == line => run.last = line,
                        _ => folds.push(Fold { first: line, last: line, is_comment: true }),
                    }
                }
                _ => {}
            }
        }
        folds.retain(|fold| fold.last > fold.first);
        folds
    }
}
