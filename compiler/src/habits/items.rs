//! Habits at the top of a file: imports, functions, classes, and files that are not Flow at all.

use flow_grammar::{Rule, Span};

use super::source::Source;
use super::tokens::{Kind, TOP};
use super::{Edits, Habit};

const ITEMS: [&str; 7] = ["flow", "type", "resource", "const", "fn", "use", "test"];
const FLOW_HELP: &str = "A file holds flows, as in `flow main(text: string) -> string { … }`. Each step in one is \
                         `node name: kind { field: value }`, and `a -> b` joins two.";

impl Source<'_> {
    pub(super) fn item(&self, at: usize) -> Option<Habit> {
        let is_after_prefix = matches!(self.word(at - 1), "export" | "async" | "pub")
            && (self.starts_line(at - 1) || self.starts_line(at - 2));
        if self.parent(at) != TOP || !self.starts_line(at) && !is_after_prefix {
            return None;
        }
        let (word, span, next) = (self.word(at), self.span(at), self.word(at + 1));
        let is_named = self.is_name(at + 1) && !self.starts_line(at + 1);
        let instead = |ours: &str, help: &str| Habit::new(span, format!("`{word}` is `{ours}` in Flow"), help);
        Some(match word {
            "import" | "from" if next != ":" && (word == "import" || !self.is_string(at + 1)) => {
                let help = "Write `use { name } from \"./other.flow\"`. Built-in kinds and functions need no import.";
                Habit::new(span, "`import` is `use` in Flow", help).fix(self.import(at))
            }
            "def" | "function" | "func" if is_named => {
                let help = "Write `fn double(n: int) -> int = n * 2`. What calls a model or a service is a `flow`.";
                instead("fn", help).fix(self.function(at))
            }
            "interface" | "class" | "struct" if is_named => {
                let help = format!("Write `type {next} = {{ name: string, tags: [string] }}`.");
                let fields = (self.word(at + 2) == "{").then(|| self.fields(at + 2, 0)).flatten();
                let written = fields.map(|fields| format!("type {next} = {fields}"));
                instead("type", &help).replacing(self.spanning(at..self.after(at + 2)), written)
            }
            "enum" if is_named => {
                let cases = self.parts(at + 2).into_iter().map(|case| match case.len() {
                    1 => Some(format!("\"{}\"", self.word(case.start))),
                    _ => self.is_string(case.start + 2).then(|| self.rewritten(case.start + 2..case.end)).flatten(),
                });
                let cases = cases.collect::<Option<Vec<_>>>().filter(|cases| !cases.is_empty());
                let written = cases.map(|cases| format!("type {next} = {}", cases.join(" | ")));
                Habit::new(
                    span,
                    "an `enum` is a union of strings in Flow",
                    format!("Write `type {next} = \"a\" | \"b\"`."),
                )
                .replacing(self.spanning(at..self.after(at + 2)), written)
            }
            "type" if is_named && self.word(at + 2) == "{" => {
                Habit::new(self.span(at + 2), "a type is declared with `=`", format!("Write `type {next} = {{ … }}`."))
                    .replacing(self.group(at + 2), self.fields(at + 2, 0).map(|fields| format!("= {fields}")))
            }
            "export" | "async" | "pub" if is_named => {
                let removal = (self.with_gap(at), String::new());
                if let Some(mut habit) = self.item(at + 1) {
                    habit.diagnostic.fixes.iter_mut().for_each(|fix| fix.edits.insert(0, removal.clone()));
                    return Some(habit);
                }
                let help = match word {
                    "async" => "Leave it out: nodes that do not wait for each other run at the same time.",
                    _ => "Leave it out: another file can `use` whatever this one declares.",
                };
                Habit::new(span, format!("Flow has no `{word}`"), help)
                    .fix(ITEMS.contains(&next).then(|| vec![removal]))
            }
            "node" if is_named => {
                Habit::new(span, "a node belongs inside a flow", FLOW_HELP).covering(self.up_to_item(at))
            }
            _ if let Some(habit) = self.declaration(at) => habit,
            "let" | "var" if is_named => {
                let help = format!("Write `const {next} = …`. A `let` belongs inside a flow.");
                Habit::new(span, "a value outside a flow is a `const`", help).replacing(span, "const".to_owned())
            }
            _ if self.is_name(at) && next == "=" && !ITEMS.contains(&word) => {
                Habit::new(span, "a value outside a flow is a `const`", format!("Write `const {word} = …`."))
                    .replacing(Span::at(span.start), "const ".to_owned())
            }
            "\"\"\"" => Habit::new(span, "Flow has no docstrings", "Write `///` lines above what they describe."),
            _ if !self.follows_item(at) => return None,
            "{" | "[" if self.is_closed(at) && (self.is_string(at + 1) || next == "{") => {
                Habit::new(span, "this is JSON, and a flow is not written in it", FLOW_HELP)
            }
            _ if self.is_name(at) && next == ":" || self.text[span.start as usize..].starts_with("---") => {
                Habit::new(span, "this is YAML, and a flow is not written in it", FLOW_HELP)
                    .covering(self.up_to_item(at))
            }
            _ => return None,
        })
    }

    /// What is indented, or is an `output`, has more likely lost its flow to a stray bracket.
    fn follows_item(&self, at: usize) -> bool {
        self.indent(at) == 0 && self.word(at) != "output"
    }

    fn up_to_item(&self, at: usize) -> Span {
        let starts_item = |next: usize| {
            self.starts_line(next)
                && self.indent(next) == 0
                && ITEMS.contains(&self.word(next))
                && self.word(next + 1) != ":"
        };
        self.spanning(
            at..self
                .after(self.siblings(at).take_while(|next| *next == at || !starts_item(*next)).last().unwrap_or(at)),
        )
    }

    fn import(&self, at: usize) -> Option<Edits> {
        let from = self.after(at + 1);
        let path = (self.word(at + 1) == "{" && self.word(from) == "from").then(|| from + 1..self.after(from + 1))?;
        let quoted = self.rewritten(path.clone()).filter(|path| path.ends_with(".flow\""))?;
        let end = path.end + usize::from(self.word(path.end) == ";");
        Some(vec![(self.span(at), "use".to_owned()), (self.spanning(path.start..end), quoted)])
    }

    /// One whose parameters have types, and whose body is a single `return`.
    fn function(&self, at: usize) -> Option<Edits> {
        let params = (self.word(at + 2) == "(").then(|| self.fields(at + 2, 0))??;
        let mut body = self.after(at + 2);
        let mut result = String::new();
        if self.word(body) == "->" || self.word(body) == ":" && self.word(body + 1) != "return" {
            let (ty, end) = self.read_type(body + 1, 0)?;
            (result, body) = (format!(" -> {ty}"), end);
        }
        let value = (self.word(body + 1) == "return").then(|| self.expression_around(body + 2))?;
        let end = value.end + usize::from(self.word(value.end) == ";") + usize::from(self.word(body) == "{");
        let written = format!("fn {}{params}{result} = {}", self.word(at + 1), self.rewritten(value)?);
        (end == self.block_end(at)).then(|| vec![(self.spanning(at..end), written)])
    }

    /// The habits of a flow's or a function's first line.
    pub(super) fn signature(&self, at: usize) -> Option<Habit> {
        let (word, span) = (self.word(at), self.span(at));
        let ends_line = word == ":" && self.starts_line(at + 1);
        if ends_line && self.parent(at) == TOP {
            let first = self.token_at(self.whole_lines(span).start);
            let help = match self.word(first) {
                "fn" => "Write `fn double(n: int) -> int = n * 2`.",
                "flow" | "test" | "type" => "Put `{` and `}` around it. Indentation has no meaning.",
                _ => return None,
            };
            return Some(Habit::new(span, "a `:` does not open a block", help).covering(self.block(first)));
        }
        if word == ":" && self.kind(at - 1) == Kind::Close && self.rule(self.opener(at - 1)) == Some(Rule::params) {
            let (ty, end) = self.read_type(at + 1, 0)?;
            let habit = Habit::new(span, "a result type is written after `->`", format!("Write `-> {ty}`."));
            return Some(habit.replacing(self.spanning(at..end), format!(" -> {ty}")));
        }
        let is_param = self.is_in(at, Rule::params) && self.is_name(at) && self.starts_entry(at);
        (is_param && matches!(self.word(at + 1), "," | ")" | "=")).then(|| {
            Habit::new(
                span,
                format!("the parameter `{word}` needs a type"),
                format!("Write `{word}: string`, or another type."),
            )
        })
    }

    /// The parser takes such an item for the end of a flow that was left open, and the rest of the flow for junk.
    pub(super) fn nested_item(&self, offset: u32) -> Option<Habit> {
        let at = self.token_at(offset);
        let (word, span) = (self.word(at), self.span(at));
        if self.parent(at) == TOP || !matches!(word, "const" | "fn" | "type" | "flow" | "use") {
            return None;
        }
        let outer = self.outermost(at);
        if !self.is_closed(outer) || self.rule(outer).is_none_or(|rule| matches!(rule, Rule::junk | Rule::top_junk)) {
            return None;
        }
        let habit = match word {
            "const" if let Some(habit) = self.declaration(at) => habit,
            "const" if self.rule(outer) != Some(Rule::test_body) => {
                let help = format!("Write `let {} = …`. It cannot be changed either.", self.word(at + 1));
                Habit::new(span, "a `const` inside a flow is a `let`", help)
                    .replacing(span, "let".to_owned())
                    .safe(true)
            }
            _ => Habit::new(
                span,
                format!("a `{word}` belongs at the top level of its file"),
                "Move it out of the braces.",
            ),
        };
        Some(habit.covering(self.span(self.after(outer) - 1)))
    }
}
