//! Rewrites an expression in Flow, with all its habits at once, so that one fix leaves it right.

use std::ops::Range;

use flow_grammar::{Rule, is_name};

use super::names::constant_named;
use super::source::Source;
use super::tokens::Kind;
use super::{Habit, calls, strings};
use crate::check::names_credential;
use crate::reference;
use crate::resolve::{self, Binding, Role};

/// A longer expression gets no fix. These also bound the depth of the recursion.
const MAX_TOKENS: usize = 200;
const MAX_BYTES: usize = 16 * 1024;

/// An operand so far, and whether it needs brackets inside a larger expression.
type Operand = (String, bool);

fn bracketed((text, is_loose): Operand) -> String {
    if is_loose { format!("({text})") } else { text }
}

impl Source<'_> {
    /// Adds the fix for the expression around a token, and for those around that on its line.
    pub(super) fn with_rewrite(&self, habit: Habit, at: usize) -> Habit {
        let is_one_line = |open: usize| self.group(open).end <= self.whole_lines(self.span(open)).end;
        let is_value = |open: &usize| {
            matches!(self.word(*open), "(" | "[" | "{")
                && self.is_closed(*open)
                && !matches!(self.rule(*open), Some(Rule::body | Rule::test_body | Rule::params))
                && is_one_line(*open)
        };
        let around = std::iter::successors(Some(at), |at| Some(self.parent(*at)).filter(is_value)).take(MAX_TOKENS);
        let mut ranges: Vec<Range<usize>> = around.map(|at| self.expression_around(at)).collect();
        ranges.insert(0, at..at + 1);
        for range in ranges.into_iter().rev() {
            self.is_guess.set(false);
            if let Some(ours) = self.rewritten(range.clone()).filter(|ours| ours != self.written(range.clone())) {
                return habit.replacing(self.spanning(range), ours).safe(!self.is_guess.get());
            }
        }
        habit
    }

    pub(super) fn rewritten(&self, range: Range<usize>) -> Option<String> {
        let fits = !range.is_empty() && range.len() <= MAX_TOKENS && self.written(range.clone()).len() <= MAX_BYTES;
        let ours = fits.then(|| flow_ir::with_stack(|| self.entries(range.clone())))??;
        // Comments lie between tokens, so a part that is put together anew loses them.
        let keeps_comments = ours.matches("//").count() >= self.written(range).matches("//").count();
        keeps_comments.then_some(ours)
    }

    pub(super) fn is_function(&self, name: &str) -> bool {
        matches!(resolve::lookup(self.db, self.file, name), Some(Binding::Item(Role::Function, _)))
            || reference::function(name).is_some()
    }

    fn is_undeclared(&self, name: &str) -> bool {
        resolve::lookup(self.db, self.file, name).is_none()
    }

    /// A record may really have a field of such a name.
    fn is_length(&self, name: usize) -> bool {
        self.known_length.get() == name || self.word(name) == "length" && !self.declares_length
    }

    fn guess<T>(&self, value: T) -> T {
        self.is_guess.set(true);
        value
    }

    /// The `:` that goes with the `?` of a choice.
    pub(super) fn colon_of(&self, question: usize) -> Option<usize> {
        let mut depth = 0;
        let is_choice = |at: usize| {
            self.word(at) == "?"
                && (!self.gap(at).is_empty() || self.gap(at + 1).is_empty())
                && self.word(at + 1) != ":"
        };
        let end = (is_choice(question) && !matches!(self.word(question + 1), "," | "="))
            .then(|| self.expression_around(question).end)?;
        self.siblings(question).take_while(|at| *at < end).find(|at| {
            depth += i32::from(is_choice(*at)) - i32::from(self.word(*at) == ":");
            depth == 0
        })
    }

    /// The `else` that goes with the `if` of `a if c else b`.
    pub(super) fn else_of(&self, at: usize) -> Option<usize> {
        let end = (self.word(at) == "if" && self.ends_value(at - 1) && !self.starts_line(at))
            .then(|| self.expression_around(at).end)?;
        let next = self.siblings(at).take_while(|it| *it < end).find(|it| matches!(self.word(*it), "then" | "else"));
        next.filter(|it| self.word(*it) == "else")
    }

    pub(super) fn slice_colons(&self, open: usize) -> impl Iterator<Item = usize> {
        let tokens = self.siblings(open + 1).take_while(move |at| *at < self.after(open) && self.word(*at) != "?");
        tokens.filter(|at| self.word(*at) == ":")
    }

    /// What a test for nothing that starts at `is` is in Flow, and the token after it.
    fn null_comparison(&self, is: usize) -> Option<(&'static str, usize)> {
        let negated = self.word(is + 1) == "not";
        let at = is + 1 + usize::from(negated);
        let is_null = match self.word(at) {
            "None" | "none" | "null" | "nil" | "undefined" => !negated,
            "defined" => negated,
            _ => return None,
        };
        Some((if is_null { "== null" } else { "!= null" }, at + 1))
    }

    /// Values with commas, keys or the `for` of a comprehension between them.
    fn entries(&self, Range { start, end }: Range<usize>) -> Option<String> {
        let tokens: Vec<usize> = self.siblings(start).take_while(|at| *at < end).collect();
        let then = |at: usize| {
            Some(if at < end { format!("{}{}", self.gap(at), self.rewritten(at..end)?) } else { String::new() })
        };
        if let Some(&at) =
            tokens.iter().skip(1).find(|at| matches!(self.word(**at), "," | "for") || self.breaks_off(**at))
        {
            return Some(self.rewritten(start..at)? + &then(at)?);
        }
        if self.word(start) == "," {
            return Some(format!(",{}", then(start + 1)?));
        }
        if let [_, colon, ..] = tokens[..]
            && matches!(self.word(colon), ":" | "<-")
        {
            let key = if self.is_string(start) { self.rewritten(start..colon)? } else { self.word(start).to_owned() };
            return Some(format!("{key}{}{}{}", self.gap(colon), self.word(colon), then(colon + 1)?));
        }
        for &at in tokens.iter().skip(1) {
            let parts = match (self.colon_of(at), self.else_of(at)) {
                (Some(colon), _) => [start..at, at + 1..colon, colon + 1..end],
                (_, Some(otherwise)) => [at + 1..otherwise, start..at, otherwise + 1..end],
                _ => continue,
            };
            let [condition, first, second] = parts.map(|part| self.rewritten(part));
            return self.guess(Some(format!("if {} then {} else {}", condition?, first?, second?)));
        }
        self.operators(start..end)
    }

    fn operators(&self, Range { start, end }: Range<usize>) -> Option<String> {
        let (mut ours, mut at) = (String::new(), start);
        while at < end {
            let (word, is_infix) = (self.word(at), self.ends_value(at - 1));
            let has_default =
                self.is_string(at + 1) || self.kind(at + 1) == Kind::Number || matches!(self.word(at + 1), "[" | "{");
            let is_spaced = matches!(word, "&&" | "||");
            let (piece, next) = match word {
                "is" if let Some((test, next)) = self.null_comparison(at) => (test.to_owned(), next),
                "as" | "is"
                    if let Some((_, next)) = self.read_type(at + 1 + usize::from(self.word(at + 1) == "not"), 0) =>
                {
                    (self.written(at..next).to_owned(), next)
                }
                "&&" => ("and".to_owned(), at + 1),
                "||" => self.guess((if has_default { "??" } else { "or" }.to_owned(), at + 1)),
                "===" => ("==".to_owned(), at + 1),
                "!==" | "<>" => ("!=".to_owned(), at + 1),
                "elif" if is_infix => ("else if".to_owned(), at + 1),
                "!" if !is_infix && self.word(at + 1) != "!" => {
                    (if self.gap(at + 1).is_empty() { "not " } else { "not" }.to_owned(), at + 1)
                }
                "!" | "?" | "?." | ":" | "=" | "=>" | "**" | "~" | "&" | "|" | ";" | "lambda" => return None,
                "new" | "await" | "typeof" | "instanceof" if self.is_name(at + 1) => return None,
                "/" if !is_infix => return None,
                _ if matches!(self.kind(at), Kind::Comment | Kind::Close) => return None,
                _ if self.ends_value(at) || self.kind(at) == Kind::Open => {
                    let (operand, next) = self.operand(at..end)?;
                    (if (at, next) == (start, end) { operand.0 } else { bracketed(operand) }, next)
                }
                _ => (word.to_owned(), at + 1),
            };
            let space = |at: usize| if is_spaced && self.gap(at).is_empty() { " " } else { "" };
            ours.extend([if at > start { self.gap(at) } else { "" }, space(at), &piece, space(next)]);
            at = next;
        }
        (at == end).then_some(ours)
    }

    /// The value at the start of `range` with its fields, calls and filters, and the token after it.
    fn operand(&self, range: Range<usize>) -> Option<(Operand, usize)> {
        let first = range.start;
        let (word, mut at) = (self.word(first), self.after(first));
        let mut value: Operand = match word {
            _ if let Some(ours) = constant_named(word).filter(|_| self.is_undeclared(word)) => (ours.to_owned(), false),
            _ if self.kind(first) == Kind::Quoted => {
                self.is_guess.set(self.is_guess.get() || word.contains(['{', '\n']));
                (strings::in_flow(word)?, false)
            }
            _ if self.kind(first) == Kind::Open && !self.is_closed(first) => return None,
            "(" | "[" | "{" => (self.brackets(first)?, false),
            _ if word.starts_with('$') && word != "$env" => return None,
            _ if self.kind(first) == Kind::Word && self.word(at) == "(" && at < range.end && !self.starts_line(at) => {
                at = self.after(at);
                self.function_call(first)?
            }
            _ => (self.written(first..at).to_owned(), false),
        };
        while at < range.end {
            let (symbol, name) = (self.word(at), self.word(at + 1));
            let has_arguments = self.word(at + 2) == "(" && !self.starts_line(at + 2);
            let is_env = matches!(&*value.0, "process.env" | "os.environ" | "$env");
            let is_filter = symbol == "|" && self.is_in_template(at);
            (value, at) = match symbol {
                "." | "?." | "|"
                    if self.kind(at + 1) == Kind::Word && (is_filter || has_arguments && symbol != "|") =>
                {
                    let open = has_arguments.then_some(at + 2);
                    (
                        self.guess(self.method_call(value.0, first, at + 1, open))?,
                        open.map_or(at + 2, |open| self.after(open)),
                    )
                }
                "." if is_env => (self.guess(variable(&format!("\"{name}\""))), at + 2),
                "[" if is_env => (self.guess(variable(&self.rewritten(self.inside(at))?)), self.after(at)),
                "." | "?." if self.is_length(at + 1) => (self.guess((format!("len({})", value.0), false)), at + 2),
                "?." if name == "[" => (value, at + 1),
                "." | "?." => {
                    let next = self.after(at + 1);
                    ((format!("{}{}.{}", bracketed(value), self.gap(at), self.written(at + 1..next)), false), next)
                }
                "[" if !self.starts_line(at) => ((self.indexed(value, at)?, false), self.after(at)),
                _ => break,
            };
        }
        Some((value, at))
    }

    fn brackets(&self, open: usize) -> Option<String> {
        let inside = self.inside(open);
        let ours = if inside.is_empty() {
            String::new()
        } else {
            format!("{}{}", self.gap(open + 1), self.rewritten(inside.clone())?)
        };
        self.is_closed(open)
            .then(|| format!("{}{ours}{}{}", self.word(open), self.gap(inside.end), self.word(inside.end)))
    }

    fn indexed(&self, value: Operand, open: usize) -> Option<String> {
        let inside = self.inside(open);
        match self.slice_colons(open).collect::<Vec<_>>()[..] {
            [] => Some(bracketed(value) + &self.brackets(open)?),
            [colon] => {
                let start = if colon == inside.start { "0".to_owned() } else { self.rewritten(inside.start..colon)? };
                let end = if colon + 1 == inside.end {
                    String::new()
                } else {
                    format!(", {}", self.rewritten(colon + 1..inside.end)?)
                };
                Some(format!("slice({}, {start}{end})", value.0))
            }
            _ => (self.written(inside) == "::-1").then(|| self.guess(format!("reverse({})", value.0))),
        }
    }

    fn arguments(&self, open: usize) -> Option<Vec<String>> {
        match self.siblings(open + 1).any(|at| self.word(at) == "for") {
            _ if !self.is_closed(open) => None,
            true => Some(vec![format!("[{}]", self.rewritten(self.inside(open))?)]),
            false => self.parts(open).into_iter().map(|part| self.rewritten(part)).collect(),
        }
    }

    /// Whether an operand is what `for a, b in` goes through.
    fn is_walked_in_pairs(&self, first: usize) -> bool {
        self.word(first - 1) == "in" && self.word(first - 3) == ","
    }

    fn function_call(&self, name: usize) -> Option<Operand> {
        let (word, arguments) = (self.word(name), self.arguments(name + 1)?);
        match (word, &arguments[..]) {
            _ if self.is_function(word) => Some((format!("{word}({})", arguments.join(", ")), false)),
            ("enumerate", [list]) if self.is_walked_in_pairs(name) => Some((list.clone(), false)),
            _ => self.guess(calls::in_flow(word, &arguments)),
        }
    }

    /// `first` is where the value starts. A filter may have no arguments at all.
    fn method_call(&self, value: String, first: usize, name: usize, open: Option<usize>) -> Option<Operand> {
        let word = self.word(name);
        if let Some(list) = open.and_then(|open| self.comprehension(&value, word, open)) {
            return Some((list, false));
        }
        let mut arguments = open.map_or(Some(Vec::new()), |open| self.arguments(open))?;
        let dotted = format!("{value}.{word}");
        match (word, &arguments[..]) {
            ("items" | "entries", []) if self.is_walked_in_pairs(first) => return Some((value, false)),
            _ if calls::help(&dotted).is_some() => return calls::in_flow(&dotted, &arguments),
            // Python's belongs to the separator and JavaScript's to the list.
            ("join", [list]) if value.starts_with('"') => return Some((format!("join({list}, {value})"), false)),
            ("join", [separator]) if !separator.starts_with('"') => return None,
            _ => arguments.insert(0, value),
        }
        let takes_them =
            flow_ir::Function::named(word).is_none_or(|function| flow_eval::arity(function).contains(&arguments.len()));
        match self.is_function(word) && takes_them {
            true => Some((format!("{word}({})", arguments.join(", ")), false)),
            false => calls::in_flow(word, &arguments),
        }
    }

    /// A method that takes `item => value` or `(item, i) => value`.
    fn comprehension(&self, list: &str, method: &str, open: usize) -> Option<String> {
        let arrow = self.after(open + 1);
        let names: Vec<&str> = match self.word(open + 1) {
            "(" => self.parts(open + 1).into_iter().map(|part| self.written(part)).rev().collect(),
            name => vec![name],
        };
        let is_plain = self.word(arrow) == "=>" && self.word(arrow + 1) != "{" && self.parts(open).len() == 1;
        let item = names.last().filter(|_| is_plain && names.len() <= 2 && names.iter().all(|name| is_name(name)))?;
        let (value, each) =
            (self.rewritten(arrow + 1..self.inside(open).end)?, format!("for {} in {list}", names.join(", ")));
        Some(match method {
            "map" => format!("[{value} {each}]"),
            "flatMap" => format!("flatten([{value} {each}])"),
            "filter" => format!("[{item} {each} if {value}]"),
            "find" => format!("[{item} {each} if {value}][0]"),
            "some" => format!("any([{value} {each}])"),
            "every" => format!("all([{value} {each}])"),
            _ => return None,
        })
    }
}

/// Reads the environment variable whose name is this string.
pub(super) fn variable(name: &str) -> Operand {
    (format!("{}({name})", if names_credential(name.trim_matches('"')) { "secret" } else { "env" }), false)
}
