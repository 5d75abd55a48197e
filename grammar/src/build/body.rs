//! Builds bodies: nodes, `let` values, resources and edges.

use super::{Builder, is_broken, parts};
use crate::ast::{self, Action, Binder, Body, Call, Edge, Endpoint, FnBody, Let, LetValue, Record};
use crate::{Node, Rule};

impl<'t> Builder<'t> {
    pub(super) fn body_in(&mut self, parent: Node<'t>) -> Body {
        let built = parent.child(Rule::body).and_then(|node| self.nested(self.span(node), |this| this.body(node)));
        built.unwrap_or_else(|| Body { span: self.end_of(parent), broken: true, ..Body::default() })
    }

    pub(super) fn function_body(&mut self, function: Node<'t>) -> FnBody {
        let Some(block) = function.child(Rule::body) else { return FnBody::Expr(self.expr_in(function)) };
        let impure = parts(block).find_map(|statement| match statement.rule() {
            Rule::node => Some((statement, "a node")),
            Rule::resource => Some((statement, "a resource")),
            Rule::edge => Some((statement, "an edge")),
            _ => None,
        });
        if let Some((statement, what)) = impure {
            let help = "It holds `let` values and an `output`. To run nodes, write `flow` in place of `fn`.";
            self.report(self.span(statement), format!("a `fn` cannot hold {what}"), help);
        }
        FnBody::Block(self.body_in(function))
    }

    /// The one or two names that a `for` declares.
    pub(super) fn binder(&mut self, clause: Node<'t>) -> Binder {
        let first = self.declared(clause);
        let mut names = clause.children().filter(|child| matches!(child.rule(), Rule::word | Rule::missing_name));
        let Some(second) = names.nth(1) else { return Binder { key: None, item: first } };
        let item = self.ident(second);
        Binder { key: Some(first), item: self.unreserved(item) }
    }

    fn body(&mut self, node: Node<'t>) -> Body {
        let mut body = Body { span: self.span(node), broken: is_broken(node), ..Body::default() };
        for (statement, prefix) in self.with_prefixes(node) {
            let (doc, span) = (prefix.doc(), self.span(statement));
            match statement.rule() {
                Rule::node => {
                    let (name, action) = (self.declared(statement), self.action(statement));
                    body.nodes.push(ast::Node { name, doc, action, span });
                }
                Rule::let_value => {
                    let value = LetValue::Expr { ty: self.annotation(statement), value: self.expr_in(statement) };
                    body.lets.push(Let { name: self.declared(statement), doc, value, span });
                }
                Rule::resource => {
                    let value = LetValue::Resource(self.call_in(statement));
                    body.lets.push(Let { name: self.declared(statement), doc, value, span });
                }
                Rule::edge => body.edges.push(self.edge(statement)),
                Rule::entry => body.entries.extend(self.entry(statement)),
                _ => {}
            }
        }
        body
    }

    fn action(&mut self, node: Node<'t>) -> Action {
        if let Some(each) = node.child(Rule::for_action) {
            Action::For { binder: self.binder(each), list: self.expr_in(each), body: self.body_in(each) }
        } else if let Some(again) = node.child(Rule::loop_action) {
            let (state, ty) = (self.declared(again), self.annotation(again));
            Action::Loop { state, ty, initial: self.expr_in(again), body: self.body_in(again) }
        } else {
            Action::Call(self.call_in(node))
        }
    }

    pub(super) fn call_in(&mut self, parent: Node<'t>) -> Call {
        let node = parent.child(Rule::call).unwrap_or(parent);
        let fields = match node.child(Rule::record) {
            Some(record) => self.record(record),
            None => Record { items: Vec::new(), span: self.end_of(node), broken: true },
        };
        let path = node.child(Rule::path).map(|path| self.path(path)).unwrap_or_default();
        Call { path, type_argument: self.annotation(node), fields }
    }

    fn edge(&mut self, node: Node<'t>) -> Edge {
        let mut stops: Vec<Vec<Endpoint>> = Vec::new();
        for stop in parts(node) {
            let paths = parts(stop).filter(|path| path.rule() == Rule::path);
            let endpoints: Vec<_> = paths.filter_map(|path| self.endpoint(path)).collect();
            if let (false, Some(second)) = (stops.is_empty(), endpoints.get(1)) {
                let help = "`|` joins the sources of an edge. Write one edge for each target.";
                self.report(second.node.span, "an edge has one target", help);
            }
            stops.push(endpoints);
        }
        Edge { stops, span: self.span(node) }
    }

    fn endpoint(&mut self, path: Node<'t>) -> Option<Endpoint> {
        let mut names = self.path(path).into_iter();
        let endpoint = Endpoint { node: names.next()?, port: names.next() };
        if let Some(extra) = names.next() {
            self.report(extra.span, "expected `->` after the port", "An edge starts at `node` or `node.port`.");
        }
        Some(endpoint)
    }
}
