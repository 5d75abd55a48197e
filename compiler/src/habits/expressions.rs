//! Habits inside an expression: operators, strings, comments, methods and lambdas.

use flow_grammar::{Rule, Span};

use super::source::Source;
use super::tokens::Kind;
use super::{Habit, calls};

const LAMBDA_HELP: &str = "Write `[item.name for item in items if item.score > 0.5]` or `sortBy(items, \"score\")`, or \
                           declare `fn double(n: int) = n * 2` at the top of the file.";
pub(super) const ENV_HELP: &str = "Write `env(\"NAME\")` for a setting, or `secret(\"NAME\")` for a key.";

impl Source<'_> {
    pub(super) fn expression(&self, at: usize) -> Option<Habit> {
        let (word, span, next) = (self.word(at), self.span(at), self.word(at + 1));
        let is_infix = self.ends_value(at - 1) && !self.breaks_off(at);
        let is_prefix = self.word(at - 1) != "." && self.is_name(at + 1) && !self.starts_line(at + 1);
        let said = |message: &str, help: &str| {
            Habit::new(span, message, help).covering(self.spanning(self.expression_around(at)))
        };
        let rewritten = |message: &str, help: &str| self.with_rewrite(said(message, help), at);
        let instead = |ours: &str, help: &str| rewritten(&format!("`{word}` is `{ours}` in Flow"), help);
        let missing = |help: &str| said(&format!("Flow has no `{word}`"), help);
        Some(match word {
            _ if self.kind(at) == Kind::Comment => self.comment(at),
            _ if self.kind(at) == Kind::Quoted && !word.starts_with("r\"") => self.foreign_string(at),
            "&&" => instead("and", "Write `and`."),
            "||" => instead("or", "Write `or`, or `??` to give a default."),
            "===" => instead("==", "Write `==`."),
            "!==" | "<>" => instead("!=", "Write `!=`."),
            "!" if is_infix => missing("Give a default with `??`, or test the value with `!= null`."),
            "!" => instead("not", "Write `not`."),
            "?." => instead(".", "Write a plain `.`: a path through an optional is optional."),
            "?" if self.colon_of(at).is_some() => {
                rewritten("Flow has no `? :`", "A choice is written `if condition then a else b`.")
            }
            "if" if self.else_of(at).is_some() => {
                rewritten("the condition of a choice comes first", "Write `if condition then a else b`.")
            }
            "if" if self.word(at - 1) != "{%" && self.word(self.expression_around(at).end) == "{" && !is_infix => {
                let habit = said("a choice has no braces", "Write `if condition then a else b`.");
                habit.covering(self.block(at))
            }
            "elif" if is_infix => instead("else if", "Write `if a then x else if b then y else z`."),
            ";" => {
                let ends =
                    |at: usize| self.starts_line(at + 1) || matches!(self.kind(at + 1), Kind::Close | Kind::Comment);
                let all = self
                    .siblings(at)
                    .take_while(|it| *it == at || !self.starts_line(*it))
                    .filter(|it| self.word(*it) == ";");
                let edits = all.map(|it| (self.span(it), if ends(it) { "" } else { "," }.to_owned()));
                let habit = Habit::new(span, "Flow has no semicolons", "A line break or a comma separates entries.");
                habit.fix(edits.collect::<Vec<_>>()).safe(true)
            }
            "\u{a0}" => Habit::new(span, "this is a no-break space", "Replace it with a plain space.")
                .replacing(span, " ".to_owned())
                .safe(true),
            "**" if is_infix => missing("Multiply, as in `n * n`."),
            "**" | "*" if !is_infix && is_prefix => {
                said(&format!("`{word}` is `...` in Flow"), "Write `[...first, ...second]`.")
            }
            "&" | "|" if is_infix && self.is_in_value(at) => {
                missing("Write `and` or `or`. To merge records, write `{ ...a, ...b }`.")
            }
            "=>" | "lambda" if word == "=>" || is_prefix => said("a function is not a value in Flow", LAMBDA_HELP),
            "await" if is_prefix => missing("Leave it out: a node waits for the nodes that it reads.")
                .replacing(self.with_gap(at), String::new()),
            "new" if is_prefix && next == "Date" => missing(calls::CLOCK_HELP),
            "new" if is_prefix => {
                missing("Write a record as `{ name: value }`, a list as `[a, b]`, and a model as a `resource`.")
            }
            "typeof" | "instanceof" if is_prefix => missing("Write `value is string`, or another type."),
            "/" if !is_infix => {
                said("a regex is a string in Flow", "Write a raw string, as in `matches(text, r\"\\d+\")`.")
            }
            "=" if self.is_in(at, Rule::arguments) && self.is_name(at - 1) && self.starts_entry(at - 1) => {
                let function = self.word(self.parent(at) - 1);
                let known = calls::help(function).or_else(|| calls::usage(function));
                said(
                    "arguments have no names",
                    &known.unwrap_or("Give them in the order of the parameters.".to_owned()),
                )
            }
            "=" if is_infix && self.is_in_condition(at) => {
                said("values are compared with `==`", "Write `==`.").replacing(span, "==".to_owned())
            }
            "." if is_infix && self.kind(at + 1) == Kind::Word && self.word(at + 2) == "(" => self.method(at + 1),
            "[" if is_infix && self.slice_colons(at).next().is_some() => {
                let help = "Write `slice(items, start, end)`. A negative index counts from the end, and `reverse(items)` turns a list round.";
                self.with_rewrite(Habit::new(self.group(at), "Flow has no `[start:end]`", help), at)
            }
            "(" if self.rule(at) == Some(Rule::group)
                && self.word(self.after(at)) != "=>"
                && self.parts(at).len() > 1 =>
            {
                said("Flow has no tuples", "Write a list, `[a, b]`, or a record, `{ name: a, score: b }`.")
            }
            "for" if is_infix && self.word(self.parent(at)) == "(" => rewritten(
                "a `for` makes a list, so it goes between `[` and `]`",
                "Write `sum([item.cents for item in items])`.",
            ),
            "for" if is_infix && self.is_in(at, Rule::record) => said(
                "a `for` makes a list, not a map",
                "Write `toMap([{ key: item.id, value: item } for item in items])`.",
            ),
            "{" if next == "{" && self.gap(at + 1).is_empty() && !self.ends_value(at - 1) => self.bare_hole(at, at),
            "$" if next == "{" => self.bare_hole(at, at + 1),
            "$env" => rewritten("Flow has no `$env`", ENV_HELP),
            "$now" | "$today" => missing(calls::CLOCK_HELP),
            _ if word.starts_with('$') && self.kind(at) == Kind::Word => missing(
                "A node reads what its edge brings as `data`, and another node or a parameter by its name, as in `triage.value`.",
            ),
            _ => return None,
        })
    }

    fn is_in_value(&self, at: usize) -> bool {
        let first = self.expression_around(at).start;
        let is_name = self.is_in(at, Rule::body) && self.starts_entry(first);
        !is_name && !(first..at).any(|it| self.starts_type(it))
    }

    fn is_in_condition(&self, at: usize) -> bool {
        let first = self.expression_around(at).start;
        (first..at).any(|it| self.word(it) == "if")
            || self.word(first - 1) == "expect"
            || self.word(first - 2) == "when"
    }

    fn method(&self, name: usize) -> Habit {
        let word = self.word(name);
        let dotted = [4, 2]
            .into_iter()
            .filter(|back| name >= back + 2)
            .find_map(|back| calls::help(self.written(name - back..name + 1)));
        let help = dotted.or_else(|| calls::help(word)).unwrap_or_else(|| match self.is_function(word) {
            true => calls::usage(word).unwrap_or(format!("Write `{word}(value, …)`.")),
            false => format!(
                "Nor is `{word}` a function: declare it with `fn`. A resource's operation runs as a node: `node result: name.{word} {{ … }}`."
            ),
        });
        let habit = Habit::new(self.span(name), "Flow has no methods", help);
        self.with_rewrite(habit.covering(self.spanning(self.expression_around(name))), name)
    }

    /// `{{ value }}` or `${value}` with no string around it.
    fn bare_hole(&self, at: usize, open: usize) -> Habit {
        let inner = open + usize::from(self.word(open + 1) == "{");
        let span = self.spanning(at..self.after(open));
        let help = "Outside a string, write the value alone. Inside one, write `\"Hello {{ name }}\"`.";
        let value = self.rewritten(self.inside(inner)).filter(|value| !value.is_empty());
        Habit::new(span, "a template has meaning only inside a string", help).replacing(span, value)
    }

    fn comment(&self, at: usize) -> Habit {
        let (word, span) = (self.word(at), self.span(at));
        let is_hash = word.starts_with('#');
        let mut last = at;
        while is_hash && self.word(last + 1).starts_with('#') && self.gap(last + 1).matches('\n').count() == 1 {
            last += 1;
        }
        let edits = match word.strip_prefix("/*").and_then(|inner| inner.strip_suffix("*/")) {
            _ if is_hash => Some(
                (at..=last)
                    .map(|it| (Span { end: self.span(it).start + 1, ..self.span(it) }, "//".to_owned()))
                    .collect(),
            ),
            Some(inner) if self.starts_line(at + 1) => {
                let lines = inner
                    .lines()
                    .map(|line| line.trim().trim_start_matches('*').trim())
                    .filter(|line| !line.is_empty());
                let mark = if inner.starts_with('*') { "///" } else { "//" };
                let line_break =
                    format!("{}{}", if inner.contains('\r') { "\r\n" } else { "\n" }, " ".repeat(self.indent(at)));
                Some(vec![(span, lines.map(|line| format!("{mark} {line}")).collect::<Vec<_>>().join(&line_break))])
            }
            _ => None,
        };
        let mark = if is_hash { "#" } else { "/*" };
        let start = Span { end: span.start + mark.len() as u32, ..span };
        let habit = Habit::new(start, format!("`{mark}` does not start a comment"), "A comment starts with `//`.");
        // After code, `#ff0000` or `#1` may be a value, with more code behind it.
        let is_safe = is_hash && (self.starts_line(at) || word.starts_with("# "));
        habit.fix(edits).safe(is_safe).covering(self.spanning(at..last + 1))
    }

    fn foreign_string(&self, at: usize) -> Habit {
        let word = self.word(at);
        let filled = "Every string in double quotes is a template: `\"Hello {{ name }}\"`.";
        let (message, help) = match word.chars().next() {
            Some('f') => ("Flow has no f-strings", filled.to_owned()),
            Some('`') => {
                ("backticks do not make a string", format!("{filled} One of several lines goes between `\"\"\"`."))
            }
            Some('“' | '‘') => ("these are typographic quotes", "Use a straight `\"`.".to_owned()),
            _ => ("single quotes do not make a string", "A string is written in double quotes.".to_owned()),
        };
        let span = self.span(at);
        let first_line = Span { end: span.start + word.lines().next().unwrap_or(word).len() as u32, ..span };
        self.with_rewrite(Habit::new(first_line, message, help).covering(span), at)
    }
}
