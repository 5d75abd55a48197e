//! Records what a test names in the flow that it tests.

use flow_grammar::Span;
use flow_grammar::ast::{self, Action, ExprKind, Ident, ItemKind, LetValue};
use flow_ir::{Field, Key};

use super::graph::error_port;
use super::name_span;
use crate::LangItem;
use crate::check::edges::port_text;
use crate::check::{Checker, summary};
use crate::db::ItemId;
use crate::ide::facts::{Kind, Offer, Symbol, item_symbol};
use crate::known::Known;
use crate::resolve::{self, Binding, Role, item_ast};
use crate::stdlib;

/// A body, and the flow that it is in.
type Inside<'a> = (Key, &'a ast::Body);

fn node_symbol(flow: &Key, node: &ast::Node) -> Symbol {
    Symbol::declared(flow, node.name.span, &node.name.text, Kind::Node).doc(&node.doc)
}

fn nodes_in(inside: Option<&Inside>) -> Vec<Symbol> {
    inside.into_iter().flat_map(|(flow, body)| body.nodes.iter().map(|node| node_symbol(flow, node))).collect()
}

impl<'a> Checker<'a> {
    /// The body of the flow that `name` means in the item `from`.
    fn body_of(&self, from: &str, name: &Ident) -> Option<Inside<'a>> {
        let file = ItemId::from_key(self.db, from).file(self.db);
        let Binding::Item(Role::Flow, key) = resolve::lookup(self.db, file, &name.text)? else { return None };
        let ItemKind::Flow { body, .. } = &item_ast(self.db, self.item_at(&key))?.kind else { return None };
        Some((key, body))
    }

    fn tested_body(&self) -> Option<Inside<'a>> {
        let ItemKind::Test(test) = &self.syntax.kind else { return None };
        self.body_of(&self.key, test.flow.as_ref()?)
    }

    /// `output`, `error` or a node, in an `expect`.
    pub(super) fn probe_symbol(&self, name: &str) -> Option<Symbol> {
        let test = self.test.as_ref().filter(|_| self.probe_names().any(|probe| probe == name))?;
        let special = |doc: &str| Symbol::new(name, Kind::Variable).doc(&Some(doc.into()));
        Some(match name {
            "output" => special("The flow's result.").typed(test.flow?.signature.result.clone()),
            "error" => special("The error that the flow failed with.").typed(stdlib::named("Error")),
            _ => {
                let (flow, body) = self.tested_body()?;
                let position = test.flow?.graph.nodes.iter().position(|node| *node.name == *name)?;
                let node = body.nodes.iter().find(|node| *node.name.text == *name)?;
                node_symbol(&flow, node).typed(test.outline.get(position)?.result.clone())
            }
        })
    }

    /// What a path can start with, beside a node.
    fn mockable_items(&self) -> Vec<Symbol> {
        let local = self.tested_body().into_iter().flat_map(|(flow, body)| {
            let resources = body.lets.iter().filter(|value| matches!(value.value, LetValue::Resource(_)));
            resources
                .map(move |own| Symbol::declared(&flow, own.name.span, &own.name.text, Kind::Resource).doc(&own.doc))
        });
        local.chain(self.all_top_level(&[Role::Resource, Role::Flow, Role::Constant])).collect()
    }

    /// The path of a `mock` or a `callsOf`.
    pub(in crate::check) fn note_target(&mut self, path: &[Ident]) {
        if self.recorder.is_none() {
            return;
        }
        let mut inside = self.tested_body();
        let mut previous: Option<Symbol> = None;
        for (position, name) in path.iter().enumerate() {
            let is_named = |node: &&ast::Node| node.name.text == name.text;
            let node = inside.as_ref().and_then(|(flow, body)| Some((flow.clone(), body.nodes.iter().find(is_named)?)));
            let others = match previous {
                _ if node.is_some() => Vec::new(),
                None => self.mockable_items(),
                Some(previous) => self.parts_of(&previous, &path[..position]),
            };
            let offered = others.iter().filter(|other| other.kind != Kind::Constant).cloned();
            self.offer(name.span, || Offer::Names(nodes_in(inside.as_ref()).into_iter().chain(offered).collect()));
            let other = others.into_iter().find(|other| other.name.trim_matches('"') == &*name.text);
            let Some(symbol) = node.as_ref().map(|(flow, node)| node_symbol(flow, node)).or(other) else { return };
            self.note(name_span(name), symbol.clone());
            inside = match node {
                Some((flow, node)) => match &node.action {
                    Action::Call(call) if let [kind] = call.path.as_slice() => self.body_of(&flow, kind),
                    action => action.body().map(|body| (flow, body)),
                },
                None if position == 0 => self.body_of(&self.key, name),
                None => None,
            };
            previous = Some(symbol);
        }
        let called = match previous {
            Some(Symbol { kind: Kind::Node, .. }) => inside.map(|(flow, _)| flow),
            other => other.and_then(|tool| self.flow_behind(&tool)),
        };
        self.recorder.iter().for_each(|recorder| recorder.borrow_mut().called = called.clone());
    }

    /// The flow that a tool is, or that it fixes some arguments of.
    fn flow_behind(&self, tool: &Symbol) -> Option<Key> {
        let item = &tool.definition.as_ref()?.item;
        if tool.kind == Kind::Flow {
            return Some(item.clone());
        }
        let mut known = summary(self.db, self.item_at(item)).known.clone();
        while let Some(inner) = known.resource().filter(|resource| resource.is(LangItem::ToolInstance)) {
            known = inner.fields.field("tool");
        }
        if let Known::Flow(flow) = &known { Some(flow.clone()) } else { None }
    }

    /// A mocked model's `{ name, arguments }`, which names a tool of the tested flow's file and its parameters.
    pub(super) fn note_tool_call(&self, record: &ast::Record, fields: &[Field]) {
        if !fields.iter().map(|field| &*field.name).eq(["name", "arguments"]) {
            return;
        }
        let value = |key: &str| record.entries().find(|entry| *entry.key.text == *key).map(|entry| &entry.value);
        let (Some((flow, _)), Some(written)) = (self.tested_body(), value("name")) else { return };
        let Some(name) = written.plain_text().filter(|name| name.len() + 2 == written.span.range().len()) else {
            return;
        };
        let tool = match resolve::lookup(self.db, self.item_at(&flow).file(self.db), name) {
            Some(Binding::Item(Role::Flow | Role::Resource, key)) => item_symbol(self.db, &key),
            _ => None,
        };
        let Some(tool) = tool.filter(|tool| *tool.name == *name) else { return };
        if let (Some(flow), Some(ExprKind::Record(given))) =
            (self.flow_behind(&tool), value("arguments").map(|it| &it.kind))
        {
            for ast::Entry { key, .. } in given.entries() {
                self.parameter_of(&flow, &key.text).into_iter().for_each(|param| self.note(name_span(key), param));
            }
        }
        self.note(Span { start: written.span.start + 1, end: written.span.end - 1 }, tool);
    }

    /// The tools of a server, or else the ports of what `path` names.
    fn parts_of(&mut self, symbol: &Symbol, path: &[Ident]) -> Vec<Symbol> {
        let item = symbol.definition.as_ref().filter(|_| symbol.kind == Kind::Resource);
        let known = item.map(|definition| &summary(self.db, self.item_at(&definition.item)).known);
        if let Some(server) = known.and_then(|known| known.resource()).filter(|server| server.is_lockable()) {
            return self.tools_of(server);
        }
        if path.len() == 1 && known.and_then(|known| known.resource()).is_some_and(|it| it.dialect().is_some()) {
            return crate::check::sql::MOCKED.map(|name| Symbol::new(name, Kind::Tool)).into();
        }
        let recorder = self.recorder.take();
        let found = self.target(path).filter(|(_, rest)| rest.is_empty());
        self.recorder = recorder;
        let port = |case: &flow_ir::Name| Symbol::new(&port_text(case), Kind::Port);
        found.map(|(found, _)| found.ports.iter().map(port).chain([error_port()]).collect()).unwrap_or_default()
    }
}
