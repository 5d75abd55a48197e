//! Habits that parse, and so reach the checker as a name or a field that does not exist.

use flow_grammar::Rule;

use super::expressions::ENV_HELP;
use super::source::Source;
use super::{Habit, calls};
use crate::diagnostic::{Code, Diagnostic};

/// The checker's help for the length of a list or a string, which gets its fix here.
pub(crate) const LENGTH_HELP: &str = "Write `len(…)`.";

pub(super) fn constant_named(foreign: &str) -> Option<&'static str> {
    Some(match foreign {
        "True" | "TRUE" => "true",
        "False" | "FALSE" => "false",
        "None" | "NULL" | "nil" | "undefined" => "null",
        _ => return None,
    })
}

impl Source<'_> {
    pub(super) fn advise(&self, found: &mut Diagnostic) {
        let at = self.token_at(found.span.start);
        let (word, next) = (self.word(at), self.word(at + 1));
        let said = |help: &str| Habit::new(found.span, &found.message, help);
        let is_unknown = found.code == Code::UnknownName && found.span == self.span(at);
        let habit = match word {
            _ if found.help.as_deref() == Some(LENGTH_HELP) => {
                self.known_length.set(at);
                self.with_rewrite(said(LENGTH_HELP), at)
            }
            _ if found.code == Code::TypeMismatch && self.is_string(at) && self.word(self.after(at)) == "%" => {
                said("Every string is a template: `\"Hello {{ name }}\"`. `formatNumber(x, 2)` writes a number.")
            }
            "return" | "result" | "outputs"
                if found.code == Code::UnknownField && self.is_in(at, Rule::body) && next == ":" =>
            {
                said("Write `output: value`.").replacing(self.span(at), "output".to_owned())
            }
            _ if !is_unknown => return,
            _ if self.word(at - 1) == "is" || self.starts_type(at) => return,
            _ if let Some(ours) = constant_named(word) => {
                said(&format!("Write `{ours}`.")).replacing(found.span, ours.to_owned()).safe(true)
            }
            "yes" | "no" | "none" if found.fixes.is_empty() => {
                let ours = if word == "none" {
                    "null"
                } else if word == "yes" {
                    "true"
                } else {
                    "false"
                };
                said(&format!("Write `{ours}`.")).replacing(found.span, ours.to_owned())
            }
            "process" | "os" if matches!(self.word(at + 2), "env" | "environ") => {
                let message = format!("Flow has no `{}`", self.written(at..at + 3));
                self.with_rewrite(Habit::new(self.spanning(at..at + 3), message, ENV_HELP), at)
            }
            _ if next == "("
                && self.word(at - 1) == "="
                && self.starts_entry(at - 3)
                && let Some(habit) = self.declaration(at - 3) =>
            {
                habit
            }
            "loop" | "forloop" if next == "." => self.loop_variable(at),
            "this" | "self" | "inputs" | "params" | "steps" | "state" if next == "." && found.fixes.is_empty() => {
                said(&format!("A parameter or a node is read by its own name, as in `{}`.", self.word(at + 2)))
            }
            _ if next == "("
                && found.fixes.iter().all(|fix| !fix.safe)
                && let Some(help) = calls::help(word) =>
            {
                self.with_rewrite(said(&help), at)
            }
            "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | "HEAD" => {
                said(&format!("Text goes in double quotes: `\"{word}\"`.")).replacing(found.span, format!("\"{word}\""))
            }
            _ => return,
        };
        *found = Diagnostic { code: found.code, ..habit.diagnostic };
    }
}
