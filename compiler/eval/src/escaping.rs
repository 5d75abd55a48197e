//! Which parts of a string are markup and which are values, in case it becomes a mail's `html`.
//!
//! As with a URL, the string itself stays plain text for every other reader. A string that is known here is markup with
//! holes. One that is not is a value, unless the source holds it and it is not right inside `{{ }}`.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use flow_ir::{Expr, Function, Program, Value};
use rustc_hash::FxHashSet;

use super::holes::{Hole, Holes, address};
use super::template::{Text, render};
use super::{Evaluator, Res};

#[derive(Default)]
pub(super) struct Markup {
    pub known: RefCell<Holes>,
    /// The addresses of the program's own strings.
    literals: OnceCell<FxHashSet<usize>>,
}

fn literals(program: &Program) -> FxHashSet<usize> {
    fn add(value: &Value, found: &mut FxHashSet<usize>) {
        match value {
            Value::String(text) => found.extend([address(text)]),
            Value::List(items) => items.iter().for_each(|item| flow_ir::with_stack(|| add(item, found))),
            Value::Record(fields) => fields.values().for_each(|field| flow_ir::with_stack(|| add(field, found))),
            _ => {}
        }
    }
    let mut found = FxHashSet::default();
    let mut visit = |expr: &Expr| {
        if let Expr::Literal(value) = expr {
            add(value, &mut found);
        }
    };
    program.flows.values().for_each(|flow| flow.graph.walk_exprs(&mut |expr| visit(expr)));
    let bodies = program.functions.values().map(|function| &function.body);
    program
        .constants
        .values()
        .map(|constant| &**constant)
        .chain(bodies)
        .for_each(|it| it.walk(&mut |expr| visit(expr)));
    found
}

/// The holes of a string that is being put together from pieces of others.
#[derive(Default)]
struct Pieces {
    length: usize,
    holes: Vec<Hole>,
}

impl Pieces {
    /// Appends `piece` of a string that has `holes`.
    fn push(&mut self, holes: &[Hole], piece: Range<usize>) {
        let inside = &holes[holes.partition_point(|hole| hole.end <= piece.start)..];
        let before = self.length;
        let moved = |at: usize| at.clamp(piece.start, piece.end) - piece.start + before;
        self.holes
            .extend(inside.iter().take_while(|hole| hole.start < piece.end).map(|it| moved(it.start)..moved(it.end)));
        self.length += piece.len();
    }
}

impl Evaluator {
    /// Notes what a template has written for `value`, from `start` to `end`.
    pub(super) fn mark_value(&self, value: &Value, start: usize, end: usize, holes: &mut Vec<Hole>) -> Res<()> {
        let known = self.markup.known.borrow();
        let own = if let Value::String(text) = value { known.get(text) } else { None };
        match own {
            Some(own) => holes.extend(own.iter().map(|hole| start + hole.start..start + hole.end)),
            None => holes.extend((start < end).then_some(start..end)),
        }
        self.spend(own.map_or(0, <[Hole]>::len))
    }

    /// Of an operand of `+` or an argument of a function.
    fn holes_of(&self, value: &Value, length: usize) -> Res<Vec<Hole>> {
        let mut holes = Vec::new();
        if !self.is_literal(value) {
            self.mark_value(value, 0, length, &mut holes)?;
        }
        Ok(holes)
    }

    /// Notes that `whole` is the text of `parts`, one after another.
    pub(super) fn mark_joined(&self, whole: &Value, parts: &mut dyn Iterator<Item = &Value>) -> Res<()> {
        let Value::String(whole) = whole else { return Ok(()) };
        let mut pieces = Pieces::default();
        for part in parts {
            let length = if let Value::String(text) = part { text.len() } else { render(part)?.len() };
            pieces.push(&self.holes_of(part, length)?, 0..length);
        }
        self.markup.known.borrow_mut().note(whole, pieces.holes);
        Ok(())
    }

    /// Notes what a function has made of its arguments.
    pub(super) fn mark_result(&self, function: Function, arguments: &[Value], result: &Value) -> Res<()> {
        let Value::String(made) = result else {
            if arguments.first().is_some_and(|first| self.has_holes(first)) {
                self.mark_parts(result);
            }
            return Ok(());
        };
        let mut pieces = Pieces::default();
        match (function, arguments) {
            (Function::EscapeHtml | Function::MarkdownToHtml | Function::Raw, _) => {}
            (Function::Join, [Value::List(items), rest @ ..]) => {
                let separator = rest.first().filter(|separator| !separator.is_null());
                let parts = items.iter().enumerate();
                let mut parts =
                    parts.flat_map(|(index, item)| separator.filter(|_| index > 0).into_iter().chain([item]));
                return self.mark_joined(result, &mut parts);
            }
            (Function::Trim, [first @ Value::String(text)]) if self.is_markup(first) => {
                let start = text.len() - text.trim_start().len();
                pieces.push(&self.holes_of(first, text.len())?, start..start + made.len());
            }
            (Function::Replace, [first @ Value::String(text), Value::String(old), last @ Value::String(new)])
                if self.is_markup(first) || self.is_literal(first) =>
            {
                let (holes, new_holes) = (self.holes_of(first, text.len())?, self.holes_of(last, new.len())?);
                let mut copied = 0;
                for (at, _) in text.match_indices(&**old) {
                    self.spend(new_holes.len())?;
                    pieces.push(&holes, copied..at);
                    pieces.push(&new_holes, 0..new.len());
                    copied = at + old.len();
                }
                pieces.push(&holes, copied..text.len());
            }
            // It gave back one of its arguments' strings, as `first` does.
            _ if Arc::strong_count(made) > 1 => return Ok(()),
            // Where its values went is not known, so all of it counts as one.
            (_, [first, ..]) if self.has_holes(first) => pieces.holes.push(0..made.len()),
            (Function::ReplaceMatches, [first, _, new])
                if !self.is_literal(new) && (self.is_literal(first) || self.is_markup(first)) =>
            {
                pieces.holes.push(0..made.len());
            }
            _ => return Ok(()),
        }
        self.markup.known.borrow_mut().note(made, pieces.holes);
        Ok(())
    }

    /// What `split` or `capture` cut from a string with holes is a value, even where it is all of the `html`.
    fn mark_parts(&self, result: &Value) {
        match result {
            Value::String(part) if Arc::strong_count(part) == 1 => {
                self.markup.known.borrow_mut().note(part, Vec::from_iter(std::iter::once(0..part.len())));
            }
            Value::List(items) => items.iter().for_each(|item| flow_ir::with_stack(|| self.mark_parts(item))),
            Value::Record(fields) => fields.values().for_each(|field| flow_ir::with_stack(|| self.mark_parts(field))),
            _ => {}
        }
    }

    fn is_markup(&self, value: &Value) -> bool {
        matches!(value, Value::String(text) if self.markup.known.borrow().get(text).is_some())
    }

    fn has_holes(&self, value: &Value) -> bool {
        matches!(value, Value::String(text) if !self.markup.known.borrow().of(text).is_empty())
    }

    fn is_literal(&self, value: &Value) -> bool {
        let literals = self.markup.literals.get_or_init(|| literals(&self.program));
        matches!(value, Value::String(text) if literals.contains(&address(text)))
    }

    /// The string with each of its holes escaped.
    pub(super) fn html(&self, value: Value) -> Res<Value> {
        let Value::String(plain) = &value else { return Ok(value) };
        let (mut html, mut copied) = (Text::default(), 0);
        for hole in self.markup.known.borrow().of(plain) {
            html.push_str(&plain[copied..hole.start])?;
            html.push_str(&flow_markup::escape_html(&plain[hole.clone()]))?;
            copied = hole.end;
        }
        html.push_str(&plain[copied..])?;
        self.spend_on_text(plain.len()).map(|()| html.finish())
    }
}
