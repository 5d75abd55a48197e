//! Habits in the fields of a record or a node, most of them YAML's.

use flow_grammar::{Rule, Span};

use super::Habit;
use super::source::Source;
use super::statements::separator;
use super::tokens::Kind;
use crate::check::Header;

impl Source<'_> {
    pub(super) fn entry(&self, at: usize) -> Option<Habit> {
        let open = self.parent(at);
        let (word, span, next) = (self.word(at), self.span(at), self.word(at + 1));
        let in_record = self.is_in(at, Rule::record);
        if self.word(open) != "{" || self.is_in(at, Rule::record_type) || self.is_in(at, Rule::imports) {
            return None;
        }
        if word == "-" && self.starts_line(at) && !self.gap(at + 1).is_empty() {
            return Some(self.dashed_list(at));
        }
        if word == "**" {
            return Some(
                Habit::new(span, "`**` is `...` in Flow", "Write `{ ...base, name: value }`.")
                    .replacing(span, "...".to_owned()),
            );
        }
        if in_record && self.is_name(at) && next == "=" {
            return Some(self.equals_sign(at, self.kind_named(open - 1)));
        }
        let is_alone = |at: usize| self.is_name(at) && self.starts_entry(at) && matches!(self.word(at + 1), "," | "}");
        if in_record && is_alone(at) && self.word(open - 1) != "{" {
            let header = self.kind_named(open - 1);
            let value = |at: usize| format!("{} {}", separator(header, self.word(at)), self.word(at));
            let edits = self.on_line(at).filter(|it| is_alone(*it)).map(|it| (Span::at(self.span(it).end), value(it)));
            let help = format!("Write `{word}{}`.", value(at));
            return Some(
                Habit::new(span, "a field needs both its name and its value", help).fix(edits.collect::<Vec<_>>()),
            );
        }
        let value = self.after(at) + 1;
        (self.word(value - 1) == ":").then(|| self.yaml_value(at, value))?
    }

    /// The tokens from `at` to the end of its line or bracket.
    fn on_line(&self, at: usize) -> impl Iterator<Item = usize> {
        self.siblings(at).take_while(move |it| *it == at || !self.starts_line(*it))
    }

    /// `key = value`, with any others on its line.
    pub(super) fn equals_sign(&self, key: usize, header: Option<&Header>) -> Habit {
        let keys = self.on_line(key).filter(|it| self.starts_entry(*it) && self.word(it + 1) == "=");
        let edit = |key: usize| {
            let space = if self.gap(key + 2).is_empty() { " " } else { "" };
            (
                Span { start: self.span(key).end, ..self.span(key + 1) },
                format!("{}{space}", separator(header, self.word(key))),
            )
        };
        let help = format!("Write `{}{} value`.", self.word(key), separator(header, self.word(key)));
        Habit::new(self.span(key + 1), "a field is not set with `=`", help)
            .fix(keys.map(edit).collect::<Vec<_>>())
            .safe(true)
    }

    /// The first item may have been read as a negation, so the list starts at the key above it.
    fn dashed_list(&self, dash: usize) -> Habit {
        let is_item = |at: &usize| self.starts_line(*at) && self.word(*at) == "-";
        let keys = self.siblings(self.parent(dash) + 1).take_while(|at| *at < dash);
        let key =
            keys.filter(|at| self.starts_line(*at) && !is_item(at) && self.indent(*at) <= self.indent(dash)).last();
        let goes_on = |at: &usize| !self.starts_line(*at) || is_item(at) || self.indent(*at) > self.indent(dash);
        let last = self.siblings(dash).take_while(goes_on).last().unwrap_or(dash);
        let help = "Write `tags: [\"a\", \"b\"]`, or for a connector `tools <- [a, b]`.";
        Habit::new(self.span(dash), "a list goes between `[` and `]`", help)
            .covering(self.spanning(key.unwrap_or(dash)..self.after(last)))
    }

    fn yaml_value(&self, key: usize, value: usize) -> Option<Habit> {
        let (word, span) = (self.word(value), self.span(value));
        let is_under =
            |at: usize| self.kind(at) != Kind::Close && self.starts_line(at) && self.indent(at) > self.indent(key);
        let mark = value + 1 + usize::from(self.word(value + 1) == "-" && !self.starts_line(value + 1));
        if matches!(word, "|" | ">") && !self.starts_line(value) && is_under(mark) {
            let text = self.spanning(mark..self.block_end(key));
            let is_plain = !self.text[text.range()].contains(['\\', '"']) && !self.text[text.range()].contains("//");
            let edits = [self.spanning(value..mark), Span::at(text.end)].map(|span| (span, "\"\"\"".to_owned()));
            let help = "Put `\"\"\"` before and after it. Its common indent is removed.";
            let habit = Habit::new(span, format!("`{word}` does not start a text of several lines"), help);
            return Some(habit.fix((is_plain && word == "|").then(|| edits.to_vec())));
        }
        if is_under(value) && word == "-" && !self.gap(value + 1).is_empty() {
            return Some(self.dashed_list(value));
        }
        if is_under(value) && self.word(self.after(value)) == ":" {
            let help =
                format!("Write `{}: {{ {word}: … }}`. Indentation has no meaning.", self.written(key..value - 1));
            return Some(Habit::new(self.span(value - 1), "a record goes between `{` and `}`", help));
        }
        let is_url = self.word(value + 1) == ":" && self.gap(value + 2).starts_with("//");
        let is_prose = self.is_name(value + 1)
            && !self.starts_line(value + 1)
            && !matches!(word, "await" | "new" | "typeof" | "lambda" | "function" | "async" | "loop")
            && !matches!(self.word(value + 1), "instanceof" | "node" | "let")
            && !matches!(self.word(value + 2), ":" | "<-");
        (self.is_name(value) && (is_url || is_prose)).then(|| {
            Habit::new(span, "text goes in double quotes", format!("Write `{}: \"…\"`.", self.written(key..value - 1)))
        })
    }
}
