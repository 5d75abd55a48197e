//! Records a body's declarations and edges, once all its nodes have been checked.

use flow_grammar::ast::{self, Action, Endpoint, LetValue};
use flow_ir::Type;

use super::name_span;
use crate::check::Checker;
use crate::check::data::Data;
use crate::check::edges::{Ports, port_text};
use crate::check::graph::Member;
use crate::ide::facts::{Kind, Offer, Symbol};
use crate::{stdlib, types};

pub(super) fn error_port() -> Symbol {
    let doc = "Fires when the node fails. An edge from it handles the failure.";
    Symbol::new("error", Kind::Port).typed(stdlib::named("Error")).doc(&Some(doc.into()))
}

impl<'a> Checker<'a> {
    pub(in crate::check) fn note_graph(&mut self, body: &'a ast::Body) {
        if self.recorder.is_none() {
            return;
        }
        let level = self.frames.len() - 1;
        self.frames[level].variables.iter().for_each(|variable| self.note_variable(variable.name, &variable.ty));
        for (index, value) in body.lets.iter().enumerate() {
            let checked = self.let_value(level, index);
            let ty = self.type_here(&checked);
            if let (LetValue::Expr { ty: None, .. }, Some(ty)) = (&value.value, &ty) {
                self.hint(value.name.span.end, "", &types::widen(self.db, ty));
            }
            if let Some(symbol) = self.member_symbol(level, &value.name.text, Member::Let(index)) {
                self.note(value.name.span, Symbol { ty, ..symbol });
            }
        }
        (0..body.nodes.len()).for_each(|index| self.note_node(level, index));
        body.edges.iter().flat_map(|edge| edge.stops.iter().flatten()).for_each(|end| self.note_endpoint(body, end));
    }

    fn note_node(&mut self, level: usize, index: usize) {
        let node = self.node_syntax(level, index);
        let Some(facts) = &self.frames[level].nodes[index] else { return };
        self.note(node.name.span, self.own(&node.name, Kind::Node, &node.doc).typed(facts.result.clone()));
        let braces = match &node.action {
            Action::Call(call) => call.fields.span,
            Action::For { body, .. } | Action::Loop { body, .. } => body.span,
        };
        match &facts.data {
            Data::Value { ty, .. } if braces.start < braces.end && *ty != Type::record([]) => {
                self.hint(braces.start + 1, "data", ty);
            }
            _ => {}
        }
        self.explain_absence(node.name.span, Some((level, index)));
    }

    fn note_endpoint(&mut self, body: &'a ast::Body, end: &Endpoint) {
        let nodes = body.nodes.iter().filter(|node| !node.name.is_missing());
        self.offer(end.node.span, || Offer::Names(nodes.map(|n| self.own(&n.name, Kind::Node, &n.doc)).collect()));
        self.member_named(&end.node.text).into_iter().for_each(|symbol| self.note(end.node.span, symbol));
        let Some((level, Member::Node(index))) = self.member(&end.node.text) else { return };
        self.explain_absence(end.node.span, Some((level, index)));
        let (Some(port), Some(node)) = (&end.port, &self.frames[level].nodes[index]) else { return };
        let ports = || {
            let named = node.ports.names().iter().map(|case| Symbol::new(&port_text(case), Kind::Port));
            let default = matches!(node.ports, Ports::Named { switch: Some(_), .. })
                .then(|| Symbol::new("default", Kind::Port).doc(&Some("Takes the cases that have no edge.".into())));
            named.chain(default).chain([error_port()]).filter(|_| node.result != Type::Never)
        };
        self.offer(port.span, || Offer::Names(ports().collect()));
        let spelt = if port.quoted { port_text(&port.text) } else { port.text.to_string() };
        if let Some(symbol) = ports().find(|symbol| *symbol.name == *spelt) {
            self.note(name_span(port), symbol);
        }
    }
}
