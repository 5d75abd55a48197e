//! Sorting.

use std::borrow::Cow;
use std::cmp::Ordering;

use flow_ir::Value;

use crate::operators::{compare, field_at};
use crate::{Evaluator, Res};

impl Evaluator {
    pub(super) fn sort_by(&self, items: &[Value], path: Option<&str>) -> Res<Value> {
        let path = Vec::from_iter(path.into_iter().flat_map(|path| path.split('.')));
        let mut keys = Vec::with_capacity(items.len());
        for item in items {
            keys.push(field_at(item, &path)?);
        }
        // Once each key compares with the first, all compare with each other.
        keys.iter().try_for_each(|key| self.spend_on(key).and_then(|()| compare(&keys[0], key).map(drop)))?;
        Ok(Value::list(ranked(keys).into_iter().map(|(_, index)| items[index].clone())))
    }
}

/// The position of each key in the sorted order. Sorting small numbers that stand for the keys spares most of the
/// reading of memory, so keys themselves are compared only where those are equal.
fn ranked(keys: Vec<Cow<Value>>) -> Vec<(u64, usize)> {
    let skipped = common_prefix(&keys);
    let mut order = Vec::from_iter(keys.iter().enumerate().map(|(index, key)| (rank(key, skipped), index)));
    order.sort_unstable_by_key(|&(rank, index)| u128::from(rank) << 64 | index as u128);
    for tied in order.chunk_by_mut(|one, other| one.0 == other.0) {
        tied.sort_by(|one, other| compare(&keys[one.1], &keys[other.1]).unwrap_or(Ordering::Equal));
    }
    order
}

/// How many bytes all the strings begin with.
fn common_prefix(keys: &[Cow<Value>]) -> usize {
    let Some(first) = keys.first().and_then(|key| key.as_str()) else { return 0 };
    keys.iter().filter_map(|key| key.as_str()).fold(first.len(), |common, text| {
        first.bytes().take(common).zip(text.bytes()).take_while(|(one, other)| one == other).count()
    })
}

/// Equal keys have equal ranks, and a greater key never has a lower one.
fn rank(key: &Value, skipped: usize) -> u64 {
    let number = match key {
        Value::Int(number) | Value::Duration(number) => *number as f64,
        Value::Time(time) => time.micros() as f64,
        // The sum turns -0 into 0.
        Value::Float(number) => number + 0.0,
        Value::String(text) => {
            let rest = &text.as_bytes()[skipped..];
            return u64::from_be_bytes(std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default()));
        }
        _ => return 0,
    };
    if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 }
}
