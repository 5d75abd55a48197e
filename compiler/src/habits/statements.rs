//! Habits in a body: assignments, calls in place of nodes, and control statements.

use flow_grammar::{Rule, Span};

use super::Habit;
use super::source::Source;
use super::tokens::{Kind, TOP};
use crate::check::{Header, sort_of};

/// The first words of each statement, and Flow's way.
const CONTROL: [(&[&str], &str); 7] = [
    (
        &["if", "elif", "else"],
        "Give a node `when: condition`, or branch with a `switch` node. A value is chosen with `if c then a else b`.",
    ),
    (
        &["for", "foreach"],
        "Write `node results: for item in items { … output: … }`, or for a list `[item.name for item in items]`.",
    ),
    (&["while", "do", "loop"], "Write `node last: loop state = first { until: …, max: 10, output: … }`."),
    (&["try", "catch", "except"], "An edge from a node's `error` port handles its failure: `step.error -> handler`."),
    (
        &["switch", "match"],
        "Write `node route: switch { on: value }`, and an edge for each case: `route.urgent -> page`.",
    ),
    (&["raise", "throw"], "Write `node stop: fail { message: \"…\", when: condition }`."),
    (&["print", "console"], "A flow gives its result with `output: value`, and `flow show` lists what each node gave."),
];

impl Source<'_> {
    pub(super) fn statement(&self, at: usize) -> Option<Habit> {
        let (word, span, next) = (self.word(at), self.span(at), self.word(at + 1));
        let is_key = matches!(next, ":" | "<-" | "->" | "|");
        if word == "assert" && self.is_in(at, Rule::test_body) {
            let habit = Habit::new(span, "`assert` is `expect` in Flow", "Write `expect output == …`.");
            return Some(habit.replacing(span, "expect".to_owned()));
        }
        if word == "return" && !is_key && self.word(self.parent(at)) == "{" {
            let help = "Write `output: value`, once. To choose between results, write `output: if c then a else b`.";
            let has_value = !self.starts_line(at + 1) && self.kind(at + 1) != Kind::Close;
            let is_result =
                |other: &usize| self.starts_entry(*other) && matches!(self.word(*other), "return" | "output");
            let is_alone = self.siblings(self.parent(at) + 1).filter(is_result).count() == 1;
            let habit = Habit::new(span, "Flow has no `return`", help);
            return Some(habit.replacing(span, (has_value && is_alone).then(|| "output:".to_owned())));
        }
        if !self.is_in(at, Rule::body) {
            return None;
        }
        if let Some(habit) = self.declaration(at) {
            return Some(habit);
        }
        let is_control =
            next != "=" && (!is_key || matches!(word, "try" | "else" | "except")) && (next != "." || word == "console");
        if let Some((_, help)) = CONTROL.iter().find(|(words, _)| is_control && words.contains(&word)) {
            return Some(Habit::new(span, format!("Flow has no `{word}` statement"), *help));
        }
        let fixed =
            "A value never changes. Give the new one a name with `let`, or repeat with a `for` or a `loop` node.";
        let arrow = self
            .siblings(at)
            .find(|it| *it > at && self.starts_line(*it) || !self.is_name(*it) && self.word(*it) != ".");
        Some(match (word, next) {
            ("let" | "var" | "const", _) if matches!(next, "{" | "[" | "(") || self.word(at + 2) == "," => {
                let help = "Name each part: `let id = user.id`, or `let first = items[0]`.";
                Habit::new(self.group(at + 1), "a `let` declares one name", help)
            }
            ("var" | "val", _) if self.is_name(at + 1) => {
                let habit = Habit::new(span, format!("`{word}` is `let` in Flow"), format!("Write `let {next} = …`."));
                habit.replacing(span, "let".to_owned())
            }
            ("output" | "until" | "max" | "concurrency" | "when", "=") => self.equals_sign(at, None),
            (_, "=" | ":=") if self.is_name(at) && self.is_new(at) => {
                Habit::new(span, "a value is declared with `let`", format!("Write `let {word} = …`."))
                    .replacing(self.spanning(at..at + 2), format!("let {word} ="))
            }
            (_, "=" | "+=" | "-=" | "++") if self.is_name(at) => {
                Habit::new(self.span(at + 1), "Flow has no assignment", fixed)
            }
            _ => {
                let arrow = arrow.filter(|arrow| *arrow > at && !self.starts_line(*arrow))?;
                let end = arrow + 1 + usize::from(self.written(arrow..arrow + 2) == ">>");
                let written = self.written(arrow..end);
                if !matches!(written, "=>" | "-->" | ">>" | "→" | "|>") {
                    return None;
                }
                let arrows = self.siblings(arrow).take_while(|it| !self.starts_line(*it));
                let spans = arrows.map(|it| it..it + end - arrow).filter(|it| self.written(it.clone()) == written);
                Habit::new(
                    self.spanning(arrow..end),
                    format!("`{written}` is `->` in Flow"),
                    "An edge is written `a -> b`.",
                )
                .fix(spans.map(|it| (self.spanning(it), "->".to_owned())).collect::<Vec<_>>())
            }
        })
    }

    /// Whether the name that a statement assigns to is neither known before it nor read by it.
    fn is_new(&self, at: usize) -> bool {
        let first = self.token_at(self.whole_lines(self.span(self.outermost(at))).start);
        let is_same = |other: usize| other != at && self.word(other) == self.word(at) && self.word(other - 1) != ".";
        !(first..self.block_end(at)).any(is_same)
    }

    /// A node or a resource that lacks its keyword, or is written as a call or as YAML.
    pub(super) fn declaration(&self, at: usize) -> Option<Habit> {
        let has_keyword =
            matches!(self.word(at), "node" | "resource" | "let" | "const" | "var") && self.is_name(at + 1);
        let name = at + usize::from(has_keyword);
        let is_named = matches!(self.word(name + 1), ":" | "=");
        let mut kind = if is_named { name + 2 } else { name };
        kind += usize::from(matches!(self.word(kind), "await" | "new"));
        let (keyword, header) = (if has_keyword { self.word(at) } else { "" }, self.kind_named(kind));
        let is_declared = matches!(keyword, "node" | "resource");
        if !self.is_name(name) || self.kind(kind) != Kind::Word || !is_named && (has_keyword || header.is_none()) {
            return None;
        }
        let mut open = kind + 1;
        while self.word(open) == "." {
            open += 2;
        }
        let is_operation = open > kind + 1;
        let header = header.filter(|_| !is_operation);
        if self.word(open) == "<" {
            open = self.siblings(open).take_while(|it| !self.starts_line(*it)).find(|it| self.word(*it) == ">")? + 1;
        }
        let repeats =
            matches!(self.word(kind), "for" | "loop") && self.is_name(kind + 1) && !self.starts_line(kind + 1);
        let is_yaml = self.word(open) != "{"
            && self.starts_line(open)
            && self.word(open + 1) == ":"
            && self.indent(open) > self.indent(at);
        let bracket = if self.starts_line(open) { "" } else { self.word(open) };
        let is_meant = match bracket {
            _ if repeats => true,
            "{" => is_declared || header.is_some() || is_operation,
            "(" => is_declared || header.is_some() && !self.is_function(self.word(kind)),
            _ => is_yaml && (is_declared || header.is_some()),
        };
        let is_resource = header.map_or(keyword == "resource", |header| sort_of(header).is_some());
        let is_right = is_declared && self.word(name + 1) == ":" && kind == name + 2 && (repeats || bracket == "{");
        if !is_meant || is_right {
            return None;
        }
        let ours = if is_resource { "resource" } else { "node" };
        let has_name = is_named && self.word(name) != "output";
        let start = format!("{ours} {}: ", if has_name { self.word(name) } else { "name" });
        let help = match repeats {
            true => format!("Write `{start}{} … {{ … }}`.", self.word(kind)),
            false => format!("Write `{start}{} {{ field: value }}`.", self.written(kind..open)),
        };
        let (message, span) = match bracket {
            "(" if !repeats => (format!("a {ours} is declared, not called"), self.spanning(at..open)),
            _ if is_yaml && !repeats => {
                (format!("a {ours}'s fields go between `{{` and `}}`"), self.spanning(at..open))
            }
            _ if is_declared => (format!("a {ours}'s name is followed by `:`"), self.spanning(name + 1..kind)),
            _ if has_name => (format!("a {ours} is declared with `{ours}`"), self.spanning(at..kind + 1)),
            _ => (format!("a {ours} is declared with `{ours}` and a name"), self.spanning(at..kind + 1)),
        };
        let mut edits = vec![(Span { end: self.span(kind).start, ..self.span(at) }, start)];
        let fields = match bracket {
            _ if repeats || bracket == "{" => Some(None),
            "(" => self.arguments_as_fields(open, header).map(Some),
            _ => None,
        };
        let is_certain = has_name && fields.is_some() && (is_resource || self.parent(at) != TOP);
        edits.extend(fields.flatten().map(|fields| (self.group(open), fields)));
        Some(Habit::new(span, message, help).fix(is_certain.then_some(edits)))
    }

    /// `(ai=fast, prompt=text)` or `({ prompt: text })`, in braces.
    fn arguments_as_fields(&self, open: usize, header: Option<&Header>) -> Option<String> {
        let is_wrapped = self.word(open + 1) == "{" && self.after(open + 1) + 1 == self.after(open);
        let field = |part: std::ops::Range<usize>| {
            let key = self.word(part.start);
            (part.len() > 2 && self.is_name(part.start) && matches!(self.word(part.start + 1), "=" | ":" | "<-"))
                .then_some(())?;
            Some(format!("{key}{} {}", separator(header, key), self.rewritten(part.start + 2..part.end)?))
        };
        let fields: Vec<String> =
            self.parts(open + usize::from(is_wrapped)).into_iter().map(field).collect::<Option<_>>()?;
        self.is_closed(open)
            .then(|| if fields.is_empty() { " {}".to_owned() } else { format!(" {{ {} }}", fields.join(", ")) })
    }
}

/// What follows a key: a connector takes `<-`.
pub(super) fn separator(header: Option<&Header>, key: &str) -> &'static str {
    let param = header.and_then(|header| Some(&header.signature.params[header.position(key)?]));
    if param.is_some_and(|param| param.ty.connector_sort().is_some()) { " <-" } else { ":" }
}
