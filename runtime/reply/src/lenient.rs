//! Parses JSON as models write it: with comments, trailing commas, other quotes, bare keys and Python's constants.

use std::fmt;

use flow_ir::Edition;
use serde_json::{Map, Value as Json};

use crate::backslashes::{self, Meaning};

const DOUBLED_BACKSLASHES: &str = r"every backslash of a string's text to be doubled, as in `\\alpha`";
const MAX_DEPTH: usize = 128;
/// A value in memory is some thirty times the size of `0,`.
pub(crate) const MAX_PARTS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    expected: &'static str,
    /// What stood there instead, or `None` at the end of the text.
    found: Option<char>,
    /// A key or an item was read first, so this is broken JSON and not a bracket in prose.
    pub(crate) begun: bool,
}

impl SyntaxError {
    pub(crate) fn is_cut_off(&self) -> bool {
        self.found.is_none()
    }

    pub(crate) fn is_about_backslashes(&self) -> bool {
        self.expected == DOUBLED_BACKSLASHES
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.found {
            Some(found) => write!(f, "the JSON is not valid: expected {}, found {found:?}", self.expected),
            None => f.write_str("the JSON ends before it is complete"),
        }
    }
}

/// Parses a text that is one value and nothing else.
pub fn parse(text: &str) -> Result<Json, SyntaxError> {
    parse_in(Edition::LATEST, text)
}

/// As [`parse`], for a program of this edition. To the first, whatever can be an escape is one.
pub(crate) fn parse_in(edition: Edition, text: &str) -> Result<Json, SyntaxError> {
    let mut parser = Parser { rest: text, begun: false, parts: &mut 0, edition };
    let value = parser.value(0)?;
    parser.skip_blanks();
    if parser.rest.is_empty() { Ok(value) } else { Err(parser.error("nothing after the value")) }
}

/// Parses the value that begins `text`, and gives what follows it.
pub fn parse_prefix(text: &str) -> Result<(Json, &str), SyntaxError> {
    parse_counting(Edition::LATEST, text, &mut 0)
}

/// As [`parse_prefix`], adding its values to `parts`, which may not pass [`MAX_PARTS`].
pub(crate) fn parse_counting<'a>(
    edition: Edition,
    text: &'a str,
    parts: &mut usize,
) -> Result<(Json, &'a str), SyntaxError> {
    let mut parser = Parser { rest: text, begun: false, parts, edition };
    Ok((parser.value(0)?, parser.rest))
}

/// Parses a tool call's arguments. Models send nothing or `null` for no arguments, and some encode them twice.
pub fn parse_arguments(text: &str) -> Result<Json, SyntaxError> {
    parse_arguments_in(Edition::LATEST, text)
}

/// As [`parse_arguments`], for a program of this edition.
pub fn parse_arguments_in(edition: Edition, text: &str) -> Result<Json, SyntaxError> {
    let parse = |text: &str| parse_in(edition, text);
    Ok(match if text.trim().is_empty() { Json::Null } else { parse(text)? } {
        Json::Null => Json::Object(Map::new()),
        Json::String(inner) => parse(&inner).ok().filter(Json::is_object).unwrap_or(Json::String(inner)),
        other => other,
    })
}

struct Parser<'a, 'p> {
    rest: &'a str,
    begun: bool,
    parts: &'p mut usize,
    edition: Edition,
}

impl<'a> Parser<'a, '_> {
    fn error(&self, expected: &'static str) -> SyntaxError {
        SyntaxError { expected, found: self.rest.chars().next(), begun: self.begun }
    }

    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    /// Skips white space and comments, and says whether a line ended.
    fn skip_blanks(&mut self) -> bool {
        let start = self.rest;
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] | [b'#', b' ', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return start[..start.len() - self.rest.len()].contains('\n'),
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn value(&mut self, depth: usize) -> Result<Json, SyntaxError> {
        self.skip_blanks();
        *self.parts += 1;
        if depth > MAX_DEPTH || *self.parts > MAX_PARTS {
            self.begun = true;
            let limit = if depth > MAX_DEPTH { "at most 128 levels of nesting" } else { "at most 1000000 values" };
            return Err(self.error(limit));
        }
        if self.eat('[') {
            let mut items = Vec::new();
            self.entries(']', "a comma or `]`", |parser| parser.value(depth + 1).map(|item| items.push(item)))?;
            Ok(Json::Array(items))
        } else if self.eat('{') {
            let mut fields = Map::new();
            self.entries('}', "a comma or `}`", |parser| parser.field(&mut fields, depth))?;
            Ok(Json::Object(fields))
        } else if let Some(text) = self.string()? {
            Ok(Json::String(text))
        } else {
            self.constant()
        }
    }

    fn entries(
        &mut self,
        closer: char,
        expected: &'static str,
        mut entry: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        loop {
            self.skip_blanks();
            if self.eat(closer) {
                return Ok(());
            }
            entry(self)?;
            self.begun = true;
            let line_ended = self.skip_blanks();
            if !(self.eat(',') || line_ended || self.rest.starts_with(closer)) {
                return Err(self.error(expected));
            }
        }
    }

    fn field(&mut self, fields: &mut Map<String, Json>, depth: usize) -> Result<(), SyntaxError> {
        let quoted = self.string()?;
        self.begun |= quoted.is_some();
        let key = quoted.or_else(|| Some(self.word().to_owned()).filter(|word| !word.is_empty()));
        let key = key.ok_or_else(|| self.error("a key"))?;
        self.skip_blanks();
        if !self.eat(':') {
            return Err(self.error("a colon"));
        }
        self.begun = true;
        let value = self.value(depth + 1)?;
        if fields.get(&key).is_some_and(|earlier| *earlier != value) {
            return Err(self.error("each key only once"));
        }
        fields.insert(key, value);
        Ok(())
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_$+-.".contains(c)).unwrap_or(self.rest.len());
        let word;
        (word, self.rest) = self.rest.split_at(end);
        word
    }

    fn constant(&mut self) -> Result<Json, SyntaxError> {
        let error = self.error("a value");
        match self.word() {
            "true" | "True" => Ok(Json::Bool(true)),
            "false" | "False" => Ok(Json::Bool(false)),
            "null" | "None" => Ok(Json::Null),
            word => number(word).ok_or_else(|| if self.rest.is_empty() { self.error("a value") } else { error }),
        }
    }

    /// Reads a string, if one starts here.
    fn string(&mut self) -> Result<Option<String>, SyntaxError> {
        let quotes = [('"', '"'), ('\'', '\''), ('“', '”')];
        let Some((_, closer)) = quotes.into_iter().find(|(opener, _)| self.eat(*opener)) else { return Ok(None) };
        let has_bare_backslashes = !self.edition.is_first() && backslashes::are_bare(self.rest, closer);
        let mut text = String::new();
        loop {
            let plain;
            (plain, self.rest) = self.rest.split_at(self.rest.find([closer, '\\']).unwrap_or(self.rest.len()));
            text.push_str(plain);
            if self.eat(closer) {
                return Ok(Some(text));
            }
            if !self.eat('\\') {
                return Err(self.error("a closing quote"));
            }
            text.push(match has_bare_backslashes.then(|| backslashes::meaning(&text, self.rest)) {
                None | Some(Meaning::Escape) => self.escape()?,
                Some(Meaning::Itself) => '\\',
                Some(Meaning::Unclear) => return Err(SyntaxError { begun: true, ..self.error(DOUBLED_BACKSLASHES) }),
            });
        }
    }

    /// What follows a backslash. Before any other character, the backslash stands for itself.
    fn escape(&mut self) -> Result<char, SyntaxError> {
        let mut known = "\"'\\/bfnrt".chars().zip("\"'\\/\u{8}\u{c}\n\r\t".chars());
        if let Some((_, meaning)) = known.find(|(letter, _)| self.eat(*letter)) {
            return Ok(meaning);
        }
        let Some(first) = self.code_unit("u") else { return Ok('\\') };
        let second = if (0xd800..0xdc00).contains(&first) { self.code_unit("\\u") } else { None };
        let decoded = char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
        decoded.ok_or_else(|| self.error("both halves of a surrogate pair"))
    }

    fn code_unit(&mut self, prefix: &str) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix(prefix)?.split_at_checked(4)?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.rest = rest;
        Some(unit)
    }
}

/// A finite number, in JSON's form or as `+1`, `.5` or `5.`.
pub(crate) fn number(word: &str) -> Option<Json> {
    // JSON has no leading zeros, and a postcode such as 02134 must keep its own.
    if word.len() > 1 && word.starts_with('0') && word.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Json::from(word));
    }
    let whole = word.parse::<i64>().map(Json::from).or_else(|_| word.parse::<u64>().map(Json::from)).ok();
    whole.or_else(|| word.parse::<f64>().ok().filter(|number| number.is_finite()).map(Json::from))
}
