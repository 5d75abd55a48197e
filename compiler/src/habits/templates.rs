//! Habits from Jinja, Liquid and Handlebars.

use flow_grammar::{Rule, Span, is_word_char};

use super::source::Source;
use super::tokens::Kind;
use super::{Edits, Habit, calls};
use crate::db::{Db, File};
use crate::diagnostic::{Code, Diagnostic};
use crate::resolve::parse;

const BLOCKS_HELP: &str =
    "The blocks are `{% if c %}…{% elif d %}…{% else %}…{% endif %}` and `{% for item in items %}…{% endfor %}`.";

/// `{# … #}` is text like any other, so it is sought in files with no error too.
pub(crate) fn comments(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let tree = &parse(db, file).tree;
    let mut found: Vec<Diagnostic> = Vec::new();
    if !tree.text().contains("#}") {
        return found;
    }
    for string in tree.root().descendants().filter(|node| node.rule() == Rule::string) {
        let mut open = None;
        for part in string.children().filter(|part| matches!(part.rule(), Rule::text | Rule::long_text)) {
            for (at, _) in part.text().match_indices('#') {
                let offset = part.span().start + at as u32;
                let (before, after) = (&part.text()[..at], &part.text()[at + 1..]);
                match open {
                    // `${#name}` is a shell's, and `{#name}` is Markdown's.
                    None if after.trim_start_matches(|c| is_word_char(c) || c == '-').starts_with('}') => {}
                    None if before.ends_with('{') && !before.ends_with("${") => open = Some(offset - 1),
                    Some(start) if after.starts_with('}') => {
                        found.push(comment(Span { start, end: offset + 2 }));
                        open = None;
                    }
                    _ => {}
                }
            }
        }
    }
    found
}

fn comment(span: Span) -> Diagnostic {
    Code::TemplateComment
        .at(span, "`{# … #}` is not a comment, and stays in the text")
        .help("Write a `//` comment outside the string, or `\\{#` if the text is meant.")
        .fix("Remove it", vec![(span, String::new())])
        .fix("Escape the brace", vec![(Span::at(span.start), "\\".to_owned())])
}

impl Source<'_> {
    pub(super) fn is_in_template(&self, at: usize) -> bool {
        matches!(self.word(self.parent(at)), "{{" | "{%")
    }

    pub(super) fn template(&self, at: usize) -> Option<Habit> {
        let (word, span, next) = (self.word(at), self.span(at), self.word(at + 1));
        // One tag that is not read leaves all the string's others unpaired.
        let of_tag = |message: &str, help: &str| {
            Habit::new(self.spanning(at..at + 2), message, help).covering(self.group(self.parent(at)))
        };
        let no_tag = |help: &str| of_tag(&format!("Flow has no `{{% {next} %}}`"), help);
        Some(match (word, next) {
            ("{%" | "{{", _)
                if self.trim_marks(at).next().is_some() && (word == "{%" || self.word(self.after(at) - 2) == "-") =>
            {
                let tags = self.siblings(self.parent(at) + 1);
                let edits: Edits =
                    tags.flat_map(|tag| self.trim_marks(tag)).map(|it| (self.span(it), String::new())).collect();
                let help = "Leave it out. In a `\"\"\"` string, a line that holds only tags is removed whole.";
                of_tag("a `-` does not trim white space", help).fix(edits)
            }
            ("{%", "set" | "assign" | "with" | "capture") => {
                no_tag("Name the value outside the string, with `let name = …`, and write `{{ name }}` in it.")
            }
            ("{%", "raw" | "verbatim") => {
                no_tag("Write `\\{{` for the braces, or a raw string, `r\"…\"`, which has no template.")
            }
            ("{%", "macro" | "include" | "extends" | "block" | "import" | "call") => {
                no_tag("Declare the shared text as `fn part(name: string) = \"…\"`, and write `{{ part(name) }}`.")
            }
            ("{%", "elsif" | "elseif") => no_tag(BLOCKS_HELP).replacing(self.span(at + 1), "elif".to_owned()),
            ("{%", "end") => {
                let closer = self.open_blocks(at).pop().map(|tag| format!("end{}", self.word(tag + 1)));
                no_tag(BLOCKS_HELP).replacing(self.spanning(at + 1..self.after(at).max(at + 3) - 1), closer)
            }
            ("{%", "unless" | "case" | "comment" | "filter" | "break" | "continue") => no_tag(BLOCKS_HELP),
            ("{{", "#" | "/" | "^" | "else" | "if" | "for")
                if next != "if" || self.siblings(at + 1).all(|it| self.word(it) != "then") =>
            {
                of_tag("a block is written between `{%` and `%}`", BLOCKS_HELP)
            }
            ("|", _) if self.is_in_template(at) && self.kind(at + 1) == Kind::Word && !self.is_in_type(at) => {
                let known = calls::help(next).or_else(|| calls::usage(next));
                let help = known.unwrap_or("Call a function, as in `{{ upper(name) }}`.".to_owned());
                self.with_rewrite(Habit::new(self.spanning(at..at + 2), "Flow has no filters", help), at)
            }
            ("~", _) => {
                Habit::new(span, "Flow has no `~`", "Join strings with `+`, or write `\"{{ first }}{{ second }}\"`.")
            }
            ("if", _) if self.word(self.parent(at) + 1) == "for" && self.is_in_template(at) => Habit::new(
                span,
                "a `{% for %}` takes no `if`",
                "Put `{% if … %}` inside it, or go through `[item for item in items if …]`.",
            ),
            _ => return None,
        })
    }

    fn is_in_type(&self, at: usize) -> bool {
        (self.parent(at)..at).any(|it| matches!(self.word(it), "as" | "is"))
    }

    /// The `-` just inside either end of a hole or a tag.
    fn trim_marks(&self, open: usize) -> impl Iterator<Item = usize> {
        let close = self.after(open) - 1;
        let marks = [(open + 1, open + 1), (close - 1, close)].into_iter();
        marks
            .filter(move |(mark, edge)| close > open + 2 && self.word(*mark) == "-" && self.gap(*edge).is_empty())
            .map(|(mark, _)| mark)
    }

    /// The `{% if %}` and `{% for %}` tags that are open at a hole or a tag, outermost first.
    fn open_blocks(&self, at: usize) -> Vec<usize> {
        let mut open = Vec::new();
        for tag in self.siblings(self.parent(at) + 1).take_while(|tag| *tag < at).filter(|tag| self.word(*tag) == "{%")
        {
            match self.word(tag + 1) {
                "if" | "for" => open.push(tag),
                word if word.starts_with("end") => drop(open.pop()),
                _ => {}
            }
        }
        open
    }

    /// `loop.index` and its relatives.
    pub(super) fn loop_variable(&self, at: usize) -> Habit {
        let span = self.spanning(at..at + 3);
        let help = "Write `{% for i, item in items %}`. `i` counts from 0, so `{{ i + 1 }}` numbers the items, and the last is \
                    at `len(items) - 1`.";
        Habit::new(span, format!("Flow has no `{}`", self.written(at..at + 3)), help).fix(self.counted_loop(at))
    }

    fn counted_loop(&self, at: usize) -> Option<Edits> {
        let hole = Some(self.parent(at)).filter(|_| self.is_in_template(at))?;
        let tag = self.open_blocks(hole).into_iter().rfind(|tag| self.word(tag + 1) == "for")?;
        let is_counted = self.word(tag + 3) == ",";
        let is_free = |name: &&str| self.inside(self.parent(hole)).all(|it| self.word(it) != *name);
        let index = if is_counted { self.word(tag + 2) } else { ["i", "index"].into_iter().find(is_free)? };
        let list = self.written(tag + if is_counted { 6 } else { 4 }..self.after(tag).max(tag + 2) - 1);
        let value = match self.word(at + 2) {
            "index0" => index.to_owned(),
            "index" => format!("{index} + 1"),
            "first" => format!("{index} == 0"),
            "last" => format!("{index} == len({list}) - 1"),
            "length" => format!("len({list})"),
            _ => return None,
        };
        let is_alone = matches!(self.word(at - 1), "{{" | "if" | "elif") && self.kind(at + 3) == Kind::Close;
        let value = if is_alone || !value.contains(' ') { value } else { format!("({value})") };
        let counter = (!is_counted).then(|| (Span::at(self.span(tag + 2).start), format!("{index}, ")));
        Some(counter.into_iter().chain([(self.spanning(at..at + 3), value)]).collect())
    }
}
