//! The functions that take a regex.

use std::sync::Arc;

use flow_ir::{Record, Value};
use flow_protocol::FlowError;
use regex::{Captures, Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use super::size::check_bytes;
use super::template::Text;
use super::{Evaluator, ITEM_BYTES, Rereading, Res};

const REMEMBERED_REGEXES: usize = 256;
/// Compiling a regex takes time in step with its size, which shows only in the limit that it fits. The last is the
/// `regex` crate's default.
const REGEX_BYTES: [usize; 3] = [32 << 10, 512 << 10, 10 << 20];
const REGEX_BYTES_A_STEP: usize = 8;
const STEPS_A_MATCH: usize = 8;
const STEPS_A_STATE: usize = 4;

pub const NO_NAMED_GROUP: &str = "the regex has no named group, such as `(?<id>\\d+)`, so it captures nothing";

/// A part of what `replaceMatches` writes for a match.
pub enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// Reads `$name`, `${name}`, `$1` and `$$`. Any other `$` is itself.
pub fn replacement<'a>(regex: &Regex, mut with: &'a str) -> Result<Vec<Piece<'a>>, String> {
    let named: FxHashMap<&str, usize> =
        regex.capture_names().enumerate().filter_map(|(index, name)| Some((name?, index))).collect();
    let mut pieces = Vec::new();
    while let Some((before, after)) = with.split_once('$') {
        let run = |is_part: fn(char) -> bool| after.split_at(after.find(|c| !is_part(c)).unwrap_or(after.len()));
        let (name, rest) = match after.chars().next() {
            Some('{') => after[1..].split_once('}').ok_or("the replacement has a `${` with no `}`")?,
            Some('0'..='9') => run(|c| c.is_ascii_digit()),
            Some(first) if first.is_alphabetic() || first == '_' => run(|c| c.is_alphanumeric() || c == '_'),
            _ => {
                pieces.push(Piece::Text(&with[..=before.len()]));
                with = after.strip_prefix('$').unwrap_or(after);
                continue;
            }
        };
        let numbered = || name.parse::<usize>().ok().filter(|index| *index < regex.captures_len());
        let group = named.get(name).copied().or_else(numbered).ok_or_else(|| {
            let name: String = name.chars().take(100).collect();
            format!(
                "`${name}` names no group of the regex; write `$$` for a dollar sign, and `${{name}}` before a letter"
            )
        })?;
        pieces.extend([Piece::Text(before), Piece::Group(group)]);
        with = rest;
    }
    pieces.push(Piece::Text(with));
    Ok(pieces)
}

impl Evaluator {
    pub(super) fn matches(&self, text: &str, pattern: &str) -> Res<Value> {
        self.with_regex(pattern, &mut |regex| Ok(Value::Bool(regex.is_match(text))))
    }

    pub(super) fn capture(&self, text: &str, pattern: &str) -> Res<Value> {
        self.with_regex(pattern, &mut |regex| {
            let model = self.group_names(regex)?;
            regex.captures(text).map_or(Ok(Value::Null), |found| self.sizes.check(self.groups(regex, &model, &found)?))
        })
    }

    pub(super) fn capture_all(&self, text: &str, pattern: &str) -> Res<Value> {
        self.with_regex(pattern, &mut |regex| {
            let (model, mut list) = (self.group_names(regex)?, self.new_list());
            for found in self.all_matches(regex, text) {
                list.push(self.groups(regex, &model, &found?)?)?;
            }
            Ok(list.finish())
        })
    }

    pub(super) fn replace_matches(&self, text: &str, pattern: &str, with: &str) -> Res<Value> {
        self.with_regex(pattern, &mut |regex| {
            self.spend(regex.captures_len() + with.matches('$').count())?;
            check_bytes(with.matches('$').count() * 2 * ITEM_BYTES)?;
            let pieces = replacement(regex, with).map_err(FlowError::validation)?;
            let (mut replaced, mut copied) = (Text::default(), 0);
            for found in self.all_matches(regex, text) {
                let found = found?;
                self.spend(STEPS_A_MATCH + found.len() + pieces.len())?;
                let whole = found.get_match();
                replaced.push_str(&text[std::mem::replace(&mut copied, whole.end())..whole.start()])?;
                for piece in &pieces {
                    let part = match piece {
                        Piece::Text(part) => *part,
                        Piece::Group(index) => found.get(*index).map_or("", |group| group.as_str()),
                    };
                    self.spend_on_text(part.len()).and_then(|()| replaced.push_str(part))?;
                }
            }
            replaced.push_str(&text[copied..]).map(|()| replaced.finish())
        })
    }

    fn all_matches<'t>(&'t self, regex: &'t Regex, text: &'t str) -> impl Iterator<Item = Res<Captures<'t>>> {
        let mut rereading = Rereading::new(regex.as_str(), false, text);
        regex.captures_iter(text).map(move |found| {
            rereading.after_match(found.get_match().end(), &mut |states| self.spend(states * STEPS_A_STATE))?;
            Ok(found)
        })
    }

    /// A record whose keys the matches share.
    fn group_names(&self, regex: &Regex) -> Res<Record> {
        self.spend(regex.captures_len())?;
        let model: Record = regex.capture_names().flatten().map(|name| (name.into(), Value::Null)).collect();
        if model.is_empty() { Err(FlowError::validation(NO_NAMED_GROUP)) } else { Ok(model) }
    }

    fn groups(&self, regex: &Regex, model: &Record, found: &Captures) -> Res<Value> {
        let bytes = found.iter().flatten().map(|group| group.len()).sum();
        self.spend(STEPS_A_MATCH + found.len())?;
        self.spend_on_text(bytes)?;
        check_bytes(bytes - found.get_match().len())?;
        let mut record = Record::like(model);
        for (name, group) in regex.capture_names().zip(found.iter()).filter_map(|(name, group)| Some((name?, group))) {
            record.set_str(name, group.map(|group| Value::string(group.as_str())).unwrap_or_default());
        }
        Ok(Value::Record(Arc::new(record)))
    }

    fn with_regex(&self, pattern: &str, work: &mut dyn FnMut(&Regex) -> Res<Value>) -> Res<Value> {
        if let Some(regex) = self.regexes.borrow().get(pattern) {
            return work(regex);
        }
        let regex = self.compile(pattern, &REGEX_BYTES)?;
        let result = work(&regex);
        let mut regexes = self.regexes.borrow_mut();
        if regexes.len() >= REMEMBERED_REGEXES {
            regexes.clear();
        }
        regexes.insert(pattern.into(), regex);
        result
    }

    fn compile(&self, pattern: &str, limits: &[usize]) -> Res<Regex> {
        self.spend(pattern.len() + limits[0] / REGEX_BYTES_A_STEP)?;
        match RegexBuilder::new(pattern).size_limit(limits[0]).build() {
            Err(regex::Error::CompiledTooBig(_)) if limits.len() > 1 => self.compile(pattern, &limits[1..]),
            compiled => compiled.map_err(|error| FlowError::validation(format!("a bad regex: {error}"))),
        }
    }
}
