//! The functions on text.

use std::ops::Range;

use flow_ir::Value;
use flow_protocol::FlowError;

use super::size::check_bytes;
use super::template::Text;
use super::{Evaluator, ITEM_BYTES, MAX_VALUE_BYTES, unexpected};
use crate::Res;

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

    pub(super) fn lines(&self, text: &str) -> Res<Value> {
        let count = flow_markup::lines(text).count();
        check_bytes(text.len() + count * ITEM_BYTES)?;
        self.spend(count).map(|()| Value::list(flow_markup::lines(text).map(Value::string)))
    }

    pub(super) fn pad_start(&self, text: &str, width: i64, fill: &str) -> Res<Value> {
        if fill.is_empty() {
            return Err(FlowError::validation("`padStart` cannot fill with an empty string"));
        }
        let missing = usize::try_from(width).unwrap_or(0).saturating_sub(text.chars().count());
        let length = fill.chars().count();
        let (times, last) = (missing / length, slice_text(fill, 0..missing % length));
        let bytes = times.saturating_mul(fill.len()).saturating_add(last.len() + text.len());
        check_bytes(bytes)?;
        self.spend_on_text(bytes).map(|()| Value::string(fill.repeat(times) + last + text))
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
