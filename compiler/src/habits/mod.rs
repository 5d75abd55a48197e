//! Recognises what people bring from Python, TypeScript, Jinja, n8n and YAML, and tells them Flow's way.
//!
//! The grammar knows none of it. This reads a file again only once it has an error, and puts one message in place of
//! all that the habit caused.

mod calls;
mod entries;
mod expressions;
mod items;
mod names;
mod rewrite;
mod source;
mod statements;
mod strings;
mod templates;
mod tokens;
mod types;

use flow_grammar::{Span, is_word_char};
use rustc_hash::FxHashSet;

use crate::db::{Db, File};
use crate::diagnostic::{Code, Diagnostic, Fix};
use crate::resolve::parse;
pub(crate) use names::LENGTH_HELP;
use source::Source;
pub(crate) use templates::comments;
use tokens::Kind;
pub(crate) use types::type_named;

/// How many tokens before an error are searched, and how many of a file's other errors. They keep the work linear.
const MAX_SEARCHED: usize = 200;

type Edits = Vec<(Span, String)>;

struct Habit {
    diagnostic: Diagnostic,
    /// Any other diagnostic on these lines follows from this one.
    covers: Span,
}

impl Habit {
    fn new(span: Span, message: impl Into<String>, help: impl Into<String>) -> Habit {
        Habit { diagnostic: Code::Syntax.at(span, message).help(help), covers: span }
    }

    fn covering(self, span: Span) -> Habit {
        let covers = Span { start: self.covers.start.min(span.start), end: self.covers.end.max(span.end) };
        Habit { covers, ..self }
    }

    fn fix(mut self, edits: impl Into<Option<Edits>>) -> Habit {
        let Some(edits): Option<Edits> = edits.into() else { return self };
        let title = match edits.as_slice() {
            [(_, new)] if new.is_empty() => "Remove it".to_owned(),
            [(old, new)] if old.start == old.end => format!("Add `{}`", new.trim()),
            [(_, new)] if new.len() <= 60 && !new.contains('\n') => format!("Change to `{}`", new.trim()),
            _ => "Rewrite it in Flow".to_owned(),
        };
        self.diagnostic.fixes.push(Fix { title, edits, safe: false });
        self
    }

    fn replacing(self, span: Span, new: impl Into<Option<String>>) -> Habit {
        self.fix(new.into().map(|new| vec![(span, new)]))
    }

    fn safe(mut self, safe: bool) -> Habit {
        self.diagnostic.fixes.iter_mut().for_each(|fix| fix.safe = safe);
        self
    }
}

/// `found` is in source order, with spans that are bytes of the file.
pub(crate) fn explain(db: &dyn Db, file: File, found: &mut Vec<Diagnostic>) {
    let parsed = parse(db, file);
    let was_read = parsed.tree.root().children().next().is_some();
    if !was_read || !found.iter().any(Diagnostic::is_error) {
        return;
    }
    let source = Source::new(db, file);
    let is_covered = |habits: &[Habit], span: Span| habits.iter().any(|habit| habit.covers.touches(span.start));
    let by_lines = |habit: Habit| Habit { covers: source.reach(habit.covers), ..habit };
    let nested = parsed.items.iter().filter_map(|placed| source.nested_item(placed.offset));
    let mut habits: Vec<Habit> = nested.take(MAX_SEARCHED).map(by_lines).collect();
    for error in &parsed.errors {
        if !is_covered(&habits, error.span) {
            habits.extend(source.habit_before(error.span).map(|habit| by_lines(habit.covering(error.span))));
        }
    }

    // A name in such text may be declared there, or used there.
    let mut words: FxHashSet<&str> = FxHashSet::default();
    habits.iter().for_each(|habit| words.extend(source.text[habit.covers.range()].split(|c| !is_word_char(c))));
    let broken_lines = parsed.errors.iter().map(|error| &source.text[source.whole_lines(error.span).range()]);
    let used: FxHashSet<&str> = broken_lines.flat_map(|line| line.split(|c| !is_word_char(c))).collect();
    found.retain(|found| {
        let written = source.text.get(found.span.range()).unwrap_or_default();
        let follows = match found.code {
            Code::UnknownName | Code::UnknownKind => words.contains(written),
            Code::Unused => words.contains(written) || used.contains(written),
            // The parser took this bracket for open only because of what is in it.
            Code::Syntax if found.message.ends_with("is never closed") => {
                let bracket = source.group(source.token_at(found.span.start));
                habits.iter().any(|habit| bracket.touches(habit.diagnostic.span.start))
            }
            _ => false,
        };
        !follows && !is_covered(&habits, found.span)
    });
    found.iter_mut().take(MAX_SEARCHED).for_each(|found| source.advise(found));
    found.extend(habits.into_iter().map(|habit| habit.diagnostic));
    found.sort_by_key(|found| found.span.start);
}

impl Source<'_> {
    /// The lines of `span`. The parser read any foreign string or comment on them as code, so a lone bracket in one may
    /// have thrown off its whole item.
    fn reach(&self, span: Span) -> Span {
        let lines = self.whole_lines(span);
        let is_unpaired = |at: &usize| {
            let count = |bracket: char| self.word(*at).matches(bracket).count();
            matches!(self.kind(*at), Kind::Quoted | Kind::Comment)
                && [('{', '}'), ('(', ')'), ('[', ']')].into_iter().any(|(open, close)| count(open) != count(close))
        };
        match (self.token_at(lines.start)..self.token_at(lines.end)).find(is_unpaired) {
            Some(at) => {
                let item = self.whole_lines(self.group(self.outermost(at)));
                Span { start: item.start.min(lines.start), end: item.end.max(lines.end) }
            }
            None => lines,
        }
    }

    /// The first habit on the line of a syntax error, up to the error. The parser often notices one only at its end.
    fn habit_before(&self, error: Span) -> Option<Habit> {
        let (line, at) = (self.whole_lines(error), self.token_at(error.start));
        let first = self.token_at(line.start).max(at.saturating_sub(MAX_SEARCHED));
        let mut tokens = (first..=at + 1).filter(|at| self.kind(*at) != Kind::End && self.span(*at).start < line.end);
        tokens.find_map(|at| {
            let at_start = || {
                let opening = self.item(at).or_else(|| self.statement(at)).or_else(|| self.entry(at));
                opening.map(|habit| habit.covering(self.block(at)))
            };
            (self.starts_entry(at).then(at_start).flatten())
                .or_else(|| self.signature(at))
                .or_else(|| self.foreign_type(at))
                .or_else(|| self.template(at))
                .or_else(|| self.expression(at))
        })
    }
}
