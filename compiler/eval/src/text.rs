//! The functions on text.

use std::ops::Range;

use flow_ir::Value;
use flow_protocol::FlowError;
use regex::{Regex, RegexBuilder};

use super::size::check_bytes;
use super::template::Text;
use super::{Evaluator, ITEM_BYTES, MAX_VALUE_BYTES, unexpected};
use crate::Res;

const REMEMBERED_REGEXES: usize = 256;
/// Compiling a regex takes time in step with its size, which shows only in the limit that it fits. The last is the
/// `regex` crate's default.
const REGEX_BYTES: [usize; 3] = [32 << 10, 512 << 10, 10 << 20];
const REGEX_BYTES_A_STEP: usize = 8;

impl Evaluator {
    pub(super) fn join(&self, items: &[Value], separator: &str) -> Res<Value> {
        self.spend_on_text(separator.len().saturating_mul(items.len()).min(MAX_VALUE_BYTES))?;
        let mut text = Text::default();
        for (index, item) in items.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { separator })?;
            text.push(item)?;
        }
        Ok(text.finish())
    }

    pub(super) fn split(&self, text: &str, separator: &str) -> Res<Value> {
        let count = if separator.is_empty() { text.chars().count() } else { text.matches(separator).count() + 1 };
        check_bytes(text.len() + count * ITEM_BYTES)?;
        self.spend(count)?;
        Ok(match separator {
            "" => Value::list(text.split_inclusive(|_| true).map(Value::string)),
            _ => Value::list(text.split(separator).map(Value::string)),
        })
    }

    pub(super) fn words(&self, text: &str) -> Res<Value> {
        let mut words = self.new_list();
        for mut rest in text.split(|c: char| !c.is_alphanumeric()) {
            while !rest.is_empty() {
                let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
                let hump = pairs.find(|(before, (_, next))| before.is_lowercase() && next.is_uppercase());
                let (word, after) = rest.split_at(hump.map_or(rest.len(), |(_, (at, _))| at));
                self.spend(1)?;
                words.push(Value::string(word.to_lowercase()))?;
                rest = after;
            }
        }
        Ok(words.finish())
    }

    pub(super) fn replace(&self, text: &str, old: &str, new: &str) -> Res<Value> {
        let count = text.matches(old).count();
        let bytes = (text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len()));
        check_bytes(bytes)?;
        self.spend(count)?;
        self.spend_on_text(bytes)?;
        Ok(Value::string(text.replace(old, new)))
    }

    pub(super) fn matches(&self, text: &str, pattern: &str) -> Res<Value> {
        let mut regexes = self.regexes.borrow_mut();
        if let Some(regex) = regexes.get(pattern) {
            return Ok(Value::Bool(regex.is_match(text)));
        }
        let regex = self.compile(pattern, &REGEX_BYTES)?;
        let found = regex.is_match(text);
        if regexes.len() >= REMEMBERED_REGEXES {
            regexes.clear();
        }
        regexes.insert(pattern.into(), regex);
        Ok(Value::Bool(found))
    }

    fn compile(&self, pattern: &str, limits: &[usize]) -> Res<Regex> {
        self.spend(pattern.len() + limits[0] / REGEX_BYTES_A_STEP)?;
        match RegexBuilder::new(pattern).size_limit(limits[0]).build() {
            Err(regex::Error::CompiledTooBig(_)) if limits.len() > 1 => self.compile(pattern, &limits[1..]),
            compiled => compiled.map_err(|error| FlowError::validation(format!("a bad regex: {error}"))),
        }
    }
}

pub(super) fn text(value: &Value) -> Res<&str> {
    value.as_str().ok_or_else(|| unexpected(value, "a string"))
}

/// `range` counts characters.
pub(super) fn slice_text(text: &str, range: Range<usize>) -> &str {
    let offset = |position| text.char_indices().nth(position).map_or(text.len(), |(offset, _)| offset);
    &text[offset(range.start)..offset(range.end)]
}
