//! The type of a loop's state where none is written.
//!
//! A string in the first value keeps a union of literals if the body gives it nothing else. That is found by trial: the
//! body is checked with the literals known so far, its output adds more, and whatever the trial left behind is undone.

use std::sync::Arc;

use flow_grammar::ast::{self, Ident};
use flow_ir::{Field, Type};

use super::Checker;
use super::access::field_type;
use super::coerce::{Wanted, Why};
use super::graph::Frame;
use super::output::Output;
use super::variables::Variable;
use crate::db::Db;
use crate::types::{self, Class};

/// Each round follows a literal from one field into the next.
const MAX_ROUNDS: usize = 4;
/// Each loop multiplies the trials of those inside it, so they stop at this many enclosing graphs.
const MAX_LEVELS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Loop<'a> {
    pub name: &'a Ident,
    pub state: &'a Ident,
    pub body: &'a ast::Body,
}

impl<'a> Checker<'a> {
    pub(super) fn state_type(&mut self, of: Loop<'a>, first: &Type) -> Type {
        let (loose, widest) = (types::loosen(self.db, first), types::loosen(self.db, &self.unnarrowed(first)));
        if self.frames.len() > MAX_LEVELS {
            return loose;
        }
        let mut candidates = Vec::from_iter(self.with_literals(of, first, &loose));
        candidates.extend([loose, widest.clone()]);
        candidates.dedup();
        // The first with no error, or else the last with the fewest.
        let mut best = (0, usize::MAX);
        for (position, ty) in candidates.iter().enumerate().filter(|_| candidates.len() > 1) {
            let (_, errors) = self.trial(of, ty, Output::State(Wanted::new(ty, Why::Plain)));
            best = if errors <= best.1 { (position, errors) } else { best };
            if errors == 0 {
                break;
            }
        }
        let chosen = candidates.swap_remove(best.0);
        self.narrowing.remember(&chosen, &widest);
        chosen
    }

    fn with_literals(&mut self, of: Loop<'a>, first: &Type, loose: &Type) -> Option<Type> {
        let mut ty = grown(self.db, first, &Type::Never, false);
        for _ in 0..MAX_ROUNDS {
            if ty == *loose {
                break;
            }
            let (output, _) = self.trial(of, &ty, Output::Inferred);
            let next = grown(self.db, &ty, &output, false);
            if next == ty {
                return Some(ty);
            }
            ty = next;
        }
        None
    }

    /// The body's output with a state of this type, and the number of its errors.
    fn trial(&mut self, of: Loop<'a>, ty: &Type, output: Output) -> (Type, usize) {
        let counts = |frame: &Frame| (frame.values.len(), Vec::from_iter(frame.instances.iter().map(Vec::len)));
        let lets: Vec<(usize, Vec<usize>)> = self.frames.iter().map(counts).collect();
        let (diagnostics, remarks, credentials) =
            (self.diagnostics.len(), self.remarks.len(), self.credentials.clone());
        let kept = (self.recorder.take(), std::mem::take(&mut self.tools), self.unchecked, self.needs_type);
        let progress = std::mem::take(&mut self.lets);

        let frame = Frame::of_item(&of.name.text, vec![Variable::whole(of.state, ty.clone())], self.value_ids.fresh());
        let output = self.graph(frame, of.body, of.name, output).output;
        let errors = self.diagnostics[diagnostics..].iter().filter(|found| found.is_error()).count();

        (self.recorder, self.tools, self.unchecked, self.needs_type) = kept;
        (self.lets, self.credentials) = (progress, credentials);
        self.diagnostics.truncate(diagnostics);
        self.remarks.truncate(remarks);
        for (frame, (values, instances)) in self.frames.iter_mut().zip(lets) {
            frame.values.truncate(values);
            frame.instances.iter_mut().zip(instances).for_each(|(all, count)| all.truncate(count));
        }
        (output, errors)
    }
}

/// `ty`, whose literals gain those that `output` has in their place. A `bool` is a tag only `in_union`, and `""` never.
fn grown(db: &dyn Db, ty: &Type, output: &Type, in_union: bool) -> Type {
    let is_tag = |case: &Type| match case {
        Type::StringLiteral(text) => !text.is_empty(),
        other => in_union && other.is_literal(),
    };
    let output = if *output == Type::Any { &Type::Never } else { output.required() };
    let own = if let Type::Union(cases) = ty { &**cases } else { std::slice::from_ref(ty) };
    match ty {
        _ if own.iter().all(is_tag) => {
            let more = types::cases(db, output);
            match more.iter().all(|case| case.is_literal()) {
                true => types::join(db, own.iter().chain(more).cloned()),
                false => types::loosen(db, ty),
            }
        }
        Type::Optional(inner) => grown(db, inner, output, in_union).optional(),
        Type::List(item) | Type::Map(item) => {
            let (Class::List(more) | Class::Map(more) | Class::Vague(more)) = types::class(db, output) else {
                return types::loosen(db, ty);
            };
            let item = Arc::new(grown(db, item, &more, in_union));
            if matches!(ty, Type::List(_)) { Type::List(item) } else { Type::Map(item) }
        }
        Type::Record(fields) => Type::record(fields.iter().map(|field| {
            let more = field_type(db, output, &field.name).unwrap_or(Type::Never);
            Field { ty: grown(db, &field.ty, &more, in_union), ..field.clone() }
        })),
        Type::Union(cases) => {
            let each = cases.iter().map(|case| {
                let loose = types::loosen(db, case);
                let alike = types::cases(db, output).into_iter().filter(|it| types::fit(db, it, &loose).is_ok());
                let alike = Type::union(&Vec::from_iter(alike.cloned()));
                grown(db, case, &alike, in_union || matches!(case, Type::Record(_)))
            });
            types::join(db, each)
        }
        other => types::loosen(db, other),
    }
}
