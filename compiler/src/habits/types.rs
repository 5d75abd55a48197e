//! Types as Python and TypeScript write them.

use flow_grammar::Rule;

use super::Habit;
use super::source::Source;
use super::tokens::Kind;
use crate::resolve;

const MAX_DEPTH: usize = 32;

/// What other languages call our types, in lower case. A `T` is the author's to choose.
const NAMES: [(&[&str], &str); 11] = [
    (&["str", "text", "string"], "string"),
    (&["number", "double", "decimal"], "float"),
    (&["integer", "long", "bigint"], "int"),
    (&["boolean"], "bool"),
    (&["any", "unknown", "object"], "json"),
    (&["none", "undefined", "void", "nil"], "null"),
    (&["date", "datetime"], "time"),
    (&["timedelta"], "duration"),
    (&["bytes", "blob", "buffer"], "file"),
    (&["dict", "record", "map", "mapping"], "map<T>"),
    (&["list", "array", "readonlyarray", "sequence", "iterable", "set"], "[T]"),
];

pub(crate) fn type_named(foreign: &str) -> Option<&'static str> {
    NAMES.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(foreign))).map(|(_, ours)| *ours)
}

impl Source<'_> {
    pub(super) fn foreign_type(&self, at: usize) -> Option<Habit> {
        let declares = self.is_in(at, Rule::record_type) || self.is_in(at, Rule::params);
        if declares && self.starts_entry(at) && self.written(at + 1..at + 3) == "?:" {
            let (ty, end) = self.read_type(at + 3, 0)?;
            let ours = format!("{}: {}", self.word(at), optional(&ty));
            let habit =
                Habit::new(self.spanning(at + 1..at + 3), "the `?` goes after the type", format!("Write `{ours}`."));
            // Across lines, the type may hold comments or be the next field's name.
            let is_one_line = !self.written(at..end).contains('\n');
            return Some(habit.replacing(self.spanning(at..end), ours).safe(is_one_line));
        }
        // A record's fields are each looked at in turn.
        if !self.starts_type(at) || self.word(at) == "{" && self.written(self.after(at)..self.after(at) + 2) != "[]" {
            return None;
        }
        let Some((ours, end)) = self.read_type(at, 0) else {
            let help = "A list is `[T]`, a map `map<T>`, an optional `T?` and a record `{ name: T }`. Only a flow takes a `<T>`.";
            let is_generic = self.is_name(at)
                && matches!(self.word(at + 1), "[" | "<")
                && self.gap(at + 1).is_empty()
                && self.word(at) != "map";
            return is_generic.then(|| Habit::new(self.span(at), "this is not how Flow writes a type", help));
        };
        // A name alone is no syntax error, and is the checker's to report.
        let is_foreign = |it: usize| {
            self.kind(it) == Kind::Quoted
                || it > at && self.word(it) == "[" && self.ends_value(it - 1)
                || self.word(it) == "<" && self.word(it - 1) != "map"
                || self.word(it) == "," && self.parent(it) == self.parent(at)
        };
        let (span, written) = (self.spanning(at..end), self.written(at..end));
        (at..end).any(is_foreign).then(|| {
            let habit = match written.len() <= 60 && !written.contains('\n') {
                true => Habit::new(span, format!("`{written}` is `{ours}` in Flow"), format!("Write `{ours}`.")),
                false => Habit::new(
                    span,
                    "this is not how Flow writes a type",
                    "A list is `[T]`, a map `map<T>` and an optional `T?`.",
                ),
            };
            habit.replacing(span, ours)
        })
    }

    /// The type that starts at a token, as Flow writes it, and the token after it.
    pub(super) fn read_type(&self, first: usize, depth: usize) -> Option<(String, usize)> {
        let (mut cases, mut at) = (Vec::new(), first + usize::from(self.word(first) == "|"));
        loop {
            let (mut case, mut end) = self.type_case(at, depth + 1).filter(|_| depth < MAX_DEPTH)?;
            for _ in 0..MAX_DEPTH {
                match (self.word(end), self.word(end + 1)) {
                    ("[", "]") if !self.starts_line(end) => (case, end) = (format!("[{case}]"), end + 2),
                    ("?", _) => (case, end) = (optional(&case), end + 1),
                    _ => break,
                }
            }
            cases.push(case);
            if self.word(end) != "|" {
                return Some((cases.join(" | "), end));
            }
            at = end + 1;
        }
    }

    fn type_case(&self, at: usize, depth: usize) -> Option<(String, usize)> {
        let (word, end) = (self.word(at), self.after(at));
        if depth > MAX_DEPTH {
            return None;
        }
        let inner = || self.read_type(at + 1, depth).filter(|(_, close)| close + 1 == end).map(|(ty, _)| ty);
        let ours = match word {
            "[" => format!("[{}]", inner()?),
            "(" => format!("({})", inner()?),
            "{" => self.fields(at, depth)?,
            _ if self.is_string(at) || self.kind(at) == Kind::Number => self.rewritten(at..end)?,
            _ if !self.is_name(at) => return None,
            _ if self.word(end) == "(" && self.gap(end).is_empty() => {
                return Some((self.written(at..self.after(end)).to_owned(), self.after(end)));
            }
            _ if matches!(self.word(end), "[" | "<") && self.gap(end).is_empty() && self.word(end + 1) != "]" => {
                return self.generic(at, depth);
            }
            _ if resolve::scope(self.db, self.file).contains_key(word) => word.to_owned(),
            _ => type_named(word).map_or(word.to_owned(), |ours| ours.replace('T', "json")),
        };
        Some((ours, end))
    }

    /// `List[str]` or `Record<string, number>`.
    fn generic(&self, name: usize, depth: usize) -> Option<(String, usize)> {
        let (mut arguments, mut at) = (Vec::new(), name + 1);
        while arguments.is_empty() || self.word(at) == "," {
            let (argument, end) = self.read_type(at + 1, depth)?;
            arguments.push(argument);
            at = end;
        }
        let ours = match (type_named(self.word(name)).unwrap_or(self.word(name)), arguments.as_slice()) {
            ("[T]", [item]) => format!("[{item}]"),
            ("map<T>", [item]) => format!("map<{item}>"),
            ("map<T>", [key, item]) if key == "string" => format!("map<{item}>"),
            ("Optional", [inner]) => optional(inner),
            ("Promise" | "Awaitable" | "Readonly", [inner]) => inner.clone(),
            ("Union" | "Literal", cases) => cases.join(" | "),
            _ => return None,
        };
        matches!(self.word(at), "]" | ">").then_some((ours, at + 1))
    }

    /// A record type or a list of parameters, with its layout kept.
    pub(super) fn fields(&self, open: usize, depth: usize) -> Option<String> {
        let (mut ours, inside) = (self.word(open).to_owned(), self.inside(open));
        let mut at = inside.start;
        while at < inside.end {
            let key = at..self.after(at);
            let is_optional = self.word(key.end) == "?";
            let colon = key.end + usize::from(is_optional);
            let (ty, mut end) =
                (self.word(colon) == ":" && self.word(at) != "[").then(|| self.read_type(colon + 1, depth))??;
            ours += &format!("{}{}: {}", self.gap(at), self.written(key), if is_optional { optional(&ty) } else { ty });
            if self.word(end) == "=" && self.word(open) == "(" {
                let default = self.expression_around(end + 1);
                end = default.end;
                ours += &format!(" = {}", self.rewritten(default)?);
            }
            at = end + usize::from(matches!(self.word(end), "," | ";"));
            ours += if at < inside.end && !self.starts_line(at) { "," } else { "" };
        }
        self.is_closed(open).then(|| ours + self.gap(inside.end) + self.word(inside.end))
    }
}

fn optional(ty: &str) -> String {
    match ty {
        _ if ty.contains(" | ") && !ty.ends_with(')') => format!("({ty})?"),
        _ if ty.ends_with('?') => ty.to_owned(),
        _ => format!("{ty}?"),
    }
}
