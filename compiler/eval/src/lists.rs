//! Building lists within the size limit, and the functions on them.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use flow_ir::{Expr, Value};
use rustc_hash::FxHashMap;

use super::operators::compare;
use super::size::check_bytes;
use super::{Evaluator, ITEM_BYTES, Size, unexpected};
use crate::Res;
use crate::mismatch::Step;

/// A list that refuses an item which would take it past a limit.
pub(super) struct ListBuilder<'a> {
    evaluator: &'a Evaluator,
    items: Vec<Value>,
    size: Size,
}

impl ListBuilder<'_> {
    pub fn push(&mut self, item: Value) -> Res<()> {
        self.size.hold(self.evaluator.sizes.of(&item))?;
        self.items.push(item);
        Ok(())
    }

    pub fn reserve(&mut self, count: usize) {
        self.items.reserve_exact(count);
    }

    pub fn next_step(&self) -> Step {
        Step::Index(self.items.len())
    }

    pub fn extend(&mut self, list: &Value) -> Res<()> {
        let more = items(list)?;
        self.evaluator.spend(more.len())?;
        self.size.merge(self.evaluator.sizes.of(list))?;
        self.items.extend_from_slice(more);
        Ok(())
    }

    pub fn finish(self) -> Value {
        Value::List(self.items.into())
    }
}

impl Evaluator {
    pub(super) fn new_list(&self) -> ListBuilder<'_> {
        ListBuilder { evaluator: self, items: Vec::new(), size: Size::EMPTY }
    }

    pub(super) fn range(&self, start: i64, end: i64) -> Res<Value> {
        let length = usize::try_from(end.saturating_sub(start).max(0)).unwrap_or(usize::MAX);
        check_bytes(length.saturating_add(1).saturating_mul(ITEM_BYTES))?;
        self.spend(length)?;
        Ok(Value::list((start..end).map(Value::Int)))
    }

    /// See [`Expr::Entries`]. Only a `for` reads this list, and it is no larger than `of` but for a record for each item.
    pub(super) fn entries(&self, of: &Value) -> Res<Value> {
        let entry = |key, value: &Value| self.shapes.record(&Expr::ENTRY_FIELDS, [key, value.clone()]);
        if let Value::Record(fields) = of {
            self.spend(fields.len())?;
            return Ok(Value::list(fields.iter().map(|(key, value)| entry(Value::String(key.clone()), value))));
        }
        let items = items(of)?;
        self.spend(items.len())?;
        Ok(Value::list((0..).zip(items).map(|(position, item)| entry(Value::Int(position), item))))
    }

    pub(super) fn index_of(&self, items: &[Value], wanted: &Value) -> Res<Value> {
        for (index, item) in items.iter().enumerate() {
            if self.equal(item, wanted)? {
                return Ok(Value::Int(index as i64));
            }
        }
        Ok(Value::Null)
    }

    pub(super) fn unique(&self, items: &[Value]) -> Res<Value> {
        let state = RandomState::new();
        let mut seen: FxHashMap<u64, Vec<&Value>> = FxHashMap::default();
        let mut kept = Vec::new();
        'items: for item in items {
            let alike = seen.entry(hash(item, &state)).or_default();
            for earlier in alike.iter() {
                if self.equal(earlier, item)? {
                    continue 'items;
                }
            }
            alike.push(item);
            kept.push(item.clone());
        }
        Ok(Value::List(kept.into()))
    }
}

/// The same for values that are `==`: an int and its float, or records in another order.
pub(super) fn hash(value: &Value, state: &RandomState) -> u64 {
    match value {
        Value::Int(number) | Value::Duration(number) => state.hash_one(number),
        Value::Time(time) => state.hash_one(time),
        Value::Float(number) => state.hash_one(super::whole(*number).unwrap_or(number.to_bits() as i64)),
        Value::BigInt(digits) => hash(&Value::Float(digits.parse().unwrap_or_default()), state),
        Value::Bool(truth) => u64::from(*truth),
        Value::String(text) | Value::Unreadable(text) => state.hash_one(text),
        Value::List(items) => items.iter().fold(2, |sum, item| state.hash_one((sum, hash(item, state)))),
        Value::Record(fields) => {
            fields.iter().fold(3, |sum: u64, (key, item)| sum.wrapping_add(state.hash_one((key, hash(item, state)))))
        }
        Value::File(file) => state.hash_one(&file.id),
        Value::Null | Value::Secret(_) | Value::Resource(_) => 4,
    }
}

pub(super) fn items(value: &Value) -> Res<&[Value]> {
    match value {
        Value::List(items) => Ok(items),
        other => Err(unexpected(other, "a list")),
    }
}

/// The first item that no other comes `wanted` of; `null` if there are none.
pub(super) fn extreme(items: &[Value], wanted: Ordering) -> Res<Value> {
    let Some(first) = items.first() else { return Ok(Value::Null) };
    items.iter().try_fold(first, |best, item| Ok(if compare(item, best)? == wanted { item } else { best })).cloned()
}

pub(super) fn slice_range(length: usize, start: i64, end: i64) -> Range<usize> {
    let position =
        |index: i64| (if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize;
    position(start)..position(end).max(position(start))
}
