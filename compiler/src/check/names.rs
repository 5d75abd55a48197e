//! What a name in an expression refers to.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind};
use flow_ir::{Expr, Function, NodeRef, Sort, Type};

use super::graph::Member;
use super::{Checker, Typed};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::resolve::{self, Binding, Role};
use crate::stdlib;

impl<'a> Checker<'a> {
    /// The innermost graph that declares `name`, by its level.
    pub(super) fn member(&self, name: &str) -> Option<(usize, Member)> {
        self.frames.iter().enumerate().rev().find_map(|(level, frame)| Some((level, *frame.names.get(name)?)))
    }

    pub(super) fn is_local(&self, name: &str) -> bool {
        self.local(name).is_some()
    }

    pub(super) fn name(&mut self, name: &str, span: Span) -> Typed {
        if let Some((index, variable)) = self.local(name) {
            return self.read_variable(variable.clone(), Expr::Local(index as u32));
        }
        match self.member(name) {
            Some((level, Member::Param(index))) => {
                let ty = self.frames[level].params[index].clone();
                return self.declared(Expr::Param(index as u32), &ty, Condition::ALWAYS);
            }
            Some((level, Member::Variable(index))) => {
                let is_next = self.site.until == Some(level);
                let expr = if is_next { Expr::NextState } else { Expr::Item { up: self.up_to(level) } };
                return self.read_variable(self.frames[level].variables[index].clone(), expr);
            }
            Some((level, Member::Node(index))) => return self.read_node(level, index, span),
            Some((level, Member::Let(index))) => return self.use_let(level, index, span),
            None => {}
        }
        if let Some(probe) = self.probe(name) {
            return probe;
        }
        match resolve::lookup(self.db, self.file, name) {
            Some(Binding::Item(Role::Constant | Role::Resource, key)) => {
                let ty = self.type_of_item(&key);
                self.declared(Expr::Constant(key), ty, Condition::ALWAYS)
            }
            Some(Binding::Item(Role::Flow, key)) => Typed::sure(Expr::Flow(key), Type::Resource(Sort::Tool)),
            Some(Binding::Broken) => Typed::error(),
            _ if name == "data" => self.read_data(span),
            _ if self.may_be_unread(name) => Typed::error(),
            None if matches!(name, "output" | "error")
                && self.test.as_ref().is_some_and(|test| test.flow.is_none()) =>
            {
                self.needs_flow(name, span)
            }
            binding => self.report(self.unknown_name(name, span, binding)),
        }
    }

    fn unknown_name(&self, name: &str, span: Span, binding: Option<Binding>) -> Diagnostic {
        let unknown = Code::UnknownName.at(span, format!("there is nothing named `{name}` here"));
        let locals = self.local_names();
        let members = self.frames.iter().rev().flat_map(|frame| frame.names.keys().map(|name| &**name));
        let items = resolve::candidates(self.db, self.file, &[Role::Constant, Role::Resource, Role::Flow]);
        let data = self.site.data.is_some().then_some("data");
        let choices = locals.chain(data).chain(self.probe_names()).chain(members).chain(items).take(self.comparisons());
        let is_function = Function::named(name).is_some();
        let help = match (binding, name) {
            (Some(Binding::Item(Role::Function, _)), _) => format!("`{name}` is a function. Call it: `{name}(…)`."),
            (Some(Binding::Item(Role::Kind, _)), _) => {
                format!("`{name}` is a kind. Declare a node or a resource of it.")
            }
            (Some(Binding::Item(role, _)), _) => format!("`{name}` is {}, not a value.", role.noun()),
            _ if is_function => format!("`{name}` is a function. Call it: `{name}(…)`."),
            _ => match self.body_that_declares(name) {
                Some(owner) => {
                    return unknown
                        .help(format!("It is inside the body of `{owner}`. Pass it out in that body's `output`."));
                }
                None => {
                    "Declare it as a parameter, a `node`, a `let` or a `const`, or import it with `use`.".to_owned()
                }
            },
        };
        unknown.help(help).or_nearest(name, choices, str::to_owned)
    }

    /// The `for` or `loop` in the current graph that has a node or a `let` of this name.
    pub(super) fn body_that_declares(&self, name: &str) -> Option<&'a str> {
        const MAX_SEARCHED: usize = 500;
        let declares = |body: &ast::Body| {
            let names = body.nodes.iter().map(|node| &node.name).chain(body.lets.iter().map(|value| &value.name));
            names.take(MAX_SEARCHED).any(|declared| *declared.text == *name)
        };
        let mut nodes = self.frames.last()?.body?.nodes.iter().take(MAX_SEARCHED);
        nodes.find(|node| node.action.body().is_some_and(declares)).map(|node| &*node.name.text)
    }

    pub(super) fn node_ref(&self, level: usize, index: usize) -> NodeRef {
        NodeRef { up: self.up_to(level), index: index as u32 }
    }

    fn read_node(&mut self, level: usize, index: usize, span: Span) -> Typed {
        // A node that has not been checked yet is in a cycle.
        let Some(node) = &self.frames[level].nodes[index] else { return Typed::error() };
        if node.result == Type::Never {
            return self.report(cannot_be_read(span));
        }
        let (ty, reached) = (node.result.clone(), if node.doubtful { Condition::ALWAYS } else { node.succeeds });
        Typed { origin: Some((level, index)), ..self.declared(Expr::Node(self.node_ref(level, index)), &ty, reached) }
    }

    /// `errorOf(node)` or `usageOf(node)`.
    pub(super) fn about_node(&mut self, function: &str, argument: &'a ast::Expr) -> Typed {
        let name = if let ExprKind::Name(name) = &argument.kind { &**name } else { "" };
        self.note_node_name(name, argument.span);
        if let Some(probe) = self.probe_about(function, name) {
            return probe;
        }
        let Some((level, Member::Node(index))) = self.member(name).filter(|_| !self.is_local(name)) else {
            if self.infer(argument).is_error() {
                return Typed::error();
            }
            return self.report(Code::TypeMismatch.at(argument.span, format!("`{function}` takes the name of a node")));
        };
        let reference = self.node_ref(level, index);
        let Some(node) = &self.frames[level].nodes[index] else { return Typed::error() };
        if node.result == Type::Never {
            return self.report(cannot_be_read(argument.span));
        }
        if function == "usageOf" {
            return Typed::sure(Expr::UsageOf(reference), stdlib::named("Spend"));
        }
        let present = if node.doubtful { Condition::ALWAYS } else { node.fails };
        Typed { present, ..Typed::sure(Expr::ErrorOf(reference), stdlib::named("Error")) }
    }
}

fn cannot_be_read(span: Span) -> Diagnostic {
    Code::TypeMismatch.at(span, "a `fail` node cannot be read").help("It fails its graph and has no result.")
}
