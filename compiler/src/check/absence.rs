//! Demands that a value be present, and explains the branch on which it is not.

use flow_grammar::Span;
use flow_grammar::ast;
use flow_ir::{Expr, Port, Type};

use super::mismatch::path_text;
use super::{Checker, Typed};
use crate::diagnostic::{Code, Diagnostic};
use crate::types;

/// How far up the edges a reason is sought.
const MAX_STEPS: usize = 1000;

impl<'a> Checker<'a> {
    /// `tight` says that a `??` after the value would need brackets.
    pub(super) fn demand(&mut self, value: &Typed, at: &ast::Expr, tight: bool) {
        if value.is_error() || self.is_sure(value.present) {
            return;
        }
        if value.expr == Expr::NULL {
            let problem = Code::TypeMismatch.at(at.span, "a value is needed here, not `null`");
            self.report(problem.help("Only an optional type, such as `string?`, takes `null`."));
            return;
        }
        let subject = path_text(at).map_or("this value".to_owned(), |path| format!("`{path}`"));
        let shown = types::shown(&types::widen(self.db, &value.ty).optional());
        let mut problem = Code::MayBeAbsent.at(at.span, format!("{subject} may be absent"));
        let default = self.placeholder(&value.ty);
        if !matches!(types::shape(self.db, &value.ty), Type::Record(_)) && default != "null" {
            let mut edits = vec![(Span::at(at.span.end), format!(" ?? {default}{}", if tight { ")" } else { "" }))];
            edits.extend(tight.then(|| (Span::at(at.span.start), "(".to_owned())));
            problem = problem.fix(format!("Add `?? {default}`"), edits);
        }
        problem = problem
            .label(format!("this is {shown}"))
            .help("Give it a default with `??`, or test it with `!= null` first.");
        if let Some((level, index)) = value.origin.filter(|(level, index)| !self.has_succeeded(*level, *index)) {
            problem = self.blame_node(problem, level, index);
        }
        self.report(problem);
    }

    pub(super) fn has_succeeded(&mut self, level: usize, index: usize) -> bool {
        let node = self.frames[level].nodes[index].as_ref().filter(|node| !node.doubtful);
        node.map(|node| node.succeeds).is_none_or(|succeeds| self.is_sure(succeeds))
    }

    pub(super) fn node_syntax(&self, level: usize, index: usize) -> &'a ast::Node {
        &self.frames[level].body.expect("a graph with nodes has a body").nodes[index]
    }

    fn blame_node(&mut self, mut problem: Diagnostic, level: usize, index: usize) -> Diagnostic {
        let name = &self.node_syntax(level, index).name.text;
        problem.message = format!("{}, because `{name}` does not always succeed before this", problem.message);
        if let Some((span, reason)) = self.reason_for_absence(level, index) {
            problem = problem.near(span, reason);
        }
        let is_plain = self.frames[level].nodes[index].as_ref().is_some_and(|node| node.ports.names().is_empty());
        match self.frames[level].current.filter(|_| is_plain) {
            Some(reader) => {
                let reader = self.node_syntax(level, reader);
                let edge = format!("{name} -> {}", reader.name.text);
                let help = format!("Give it a default with `??`, test it with `!= null`, or add the edge `{edge}`.");
                problem
                    .help(help)
                    .fix(format!("Add the edge `{edge}`"), vec![(Span::at(reader.span.end), format!("\n{edge}"))])
            }
            None => problem,
        }
    }

    /// The nearest port, `when` or handled failure that keeps a node from succeeding in the current context.
    pub(super) fn reason_for_absence(&mut self, level: usize, start: usize) -> Option<(Span, String)> {
        let name = &self.node_syntax(level, start).name.text;
        let mut index = start;
        for _ in 0..MAX_STEPS {
            let syntax = self.node_syntax(level, index);
            let own = &syntax.name.text;
            let consequence = if index == start { String::new() } else { format!(", and then `{name}` is skipped") };
            let node = self.frames[level].nodes[index].as_ref()?;
            let (logic, context) = (&mut self.logic, self.context);
            if logic.implies(context, node.runs) {
                return Some((syntax.name.span, format!("`{own}` may fail{consequence}; its failure is handled")));
            }
            let mut open = node.edges.iter().filter(|(_, fires)| !logic.implies(context, *fires));
            let Some((sources, _)) = open.next() else {
                return Some((node.when?, format!("this may be false, and then `{name}` is skipped")));
            };
            let (source, span) = sources.first()?;
            let source_name = &self.node_syntax(level, source.node as usize).name.text;
            let only = match &source.port {
                _ if sources.len() > 1 => "one of these sources fires".to_owned(),
                Port::Success => {
                    index = source.node as usize;
                    continue;
                }
                Port::Error => format!("`{source_name}` fails"),
                Port::Case(case) => format!("`{source_name}` takes `{case}`"),
                Port::Default => format!("`{source_name}` takes `default`"),
            };
            return Some((*span, format!("`{name}` runs only when {only}")));
        }
        None
    }
}
