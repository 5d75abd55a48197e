//! Builds items, their headers, and tests.

use super::{Builder, ItemPrefix, is_broken, parts};
use crate::ast::{Header, Ident, Import, Item, ItemKind, Mock, Param, ParamEntry, Test};
use crate::{Node, Rule};

impl<'t> Builder<'t> {
    pub(super) fn item(&mut self, node: Node<'t>, prefix: ItemPrefix<'t>) -> Option<Item> {
        let kind = match node.rule() {
            Rule::use_item => ItemKind::Use(self.imports(node)),
            Rule::type_item => ItemKind::Type(self.type_in(node)),
            Rule::const_item => ItemKind::Const { ty: self.annotation(node), value: self.expr_in(node) },
            Rule::fn_item => ItemKind::Fn { header: self.header(node), body: self.function_body(node) },
            Rule::resource => ItemKind::Resource(self.call_in(node)),
            Rule::flow_item => ItemKind::Flow { header: self.header(node), body: self.body_in(node) },
            Rule::kind_item => ItemKind::Kind(self.header(node)),
            Rule::fields_item => ItemKind::Fields(self.header(node)),
            Rule::test_item => ItemKind::Test(self.test(node)),
            _ => return None,
        };
        let mut name = self.declared(node);
        if let (ItemKind::Kind(_), Some(operation)) = (&kind, parts(node).nth(1).filter(|n| n.rule() == Rule::word)) {
            let text = format!("{}.{}", name.text, operation.text()).into();
            name = Ident { text, span: name.span.to(self.span(operation)), quoted: false };
        }
        let attributes = self.attributes(&prefix);
        let mut placeholders = std::mem::take(&mut self.placeholders);
        placeholders.sort_by_key(|found| found.string);
        Some(Item { name, doc: prefix.doc(), attributes, kind, span: self.span(node), placeholders })
    }

    fn imports(&mut self, item: Node<'t>) -> Vec<Import> {
        let mut imports: Vec<Import> = Vec::new();
        for part in item.child(Rule::imports).into_iter().flat_map(parts) {
            match (part.rule(), imports.last_mut()) {
                (Rule::word, _) => imports.push(Import { name: self.ident(part), alias: None }),
                (Rule::alias, Some(last)) => last.alias = Some(self.declared(part)).filter(|name| !name.is_missing()),
                _ => {}
            }
        }
        imports
    }

    fn header(&mut self, item: Node<'t>) -> Header {
        let Some(node) = item.child(Rule::header) else { return Header::default() };
        let list = node.child(Rule::params);
        let mut params = Vec::new();
        for (entry, prefix) in list.map(|list| self.with_prefixes(list)).unwrap_or_default() {
            match entry.rule() {
                Rule::param => params.push(ParamEntry::Param(Box::new(Param {
                    name: self.declared(entry),
                    doc: prefix.doc(),
                    attributes: self.attributes(&prefix),
                    ty: self.type_in(entry),
                    default: self.optional_expr_in(entry),
                }))),
                Rule::param_group => params.push(ParamEntry::Group(self.ident_in(entry))),
                _ => {}
            }
        }
        Header {
            type_param: node.child(Rule::type_param).map(|param| self.ident_in(param)),
            params,
            result: self.annotation(node),
            broken: list.is_none_or(is_broken),
        }
    }

    fn test(&mut self, node: Node<'t>) -> Test {
        let body = node.child(Rule::test_body);
        let flow = match node.child(Rule::word) {
            Some(word) => Some(self.ident(word)),
            None if node.child(Rule::missing_name).or(node.child(Rule::missing_colon)).is_none() => None,
            None => Some(Ident { text: "".into(), span: self.end_of(node), quoted: false }),
        };
        let mut test =
            Test { flow, entries: vec![], mocks: vec![], expectations: vec![], broken: body.is_none_or(is_broken) };
        for statement in body.into_iter().flat_map(parts) {
            match (statement.rule(), statement.child(Rule::path)) {
                (Rule::entry, _) => test.entries.extend(self.entry(statement)),
                (Rule::expect, _) => test.expectations.push(self.expr_in(statement)),
                (Rule::mock, Some(path)) => {
                    test.mocks.push(Mock { path: self.path(path), value: self.expr_in(statement) })
                }
                _ => {}
            }
        }
        test
    }
}
