//! Sorting. Reading a key is mostly waiting for memory, so each is read once, and a number is sorted in its place.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hint::black_box;

use flow_ir::Value;

use crate::operators::{compare, field_at};
use crate::{Evaluator, Res};

/// A float holds every whole number below this.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

impl Evaluator {
    pub(super) fn sort_by(&self, items: &[Value], path: Option<&str>) -> Res<Value> {
        let path = Vec::from_iter(path.into_iter().flat_map(|path| path.split('.')));
        let first = field_at(items.first().unwrap_or(&Value::Null), &path)?;
        let (mut order, mut steps, mut is_exact) = (Vec::with_capacity(items.len()), 0usize, true);
        for (index, item) in items.iter().enumerate() {
            let key = field_at(item, &path)?;
            // Once each key compares with the first, all compare with each other.
            compare(&first, &key)?;
            steps = steps.saturating_add(self.sizes.of(&key).steps());
            let (rank, tells_apart) = rank(&key, 0);
            is_exact &= tells_apart;
            order.push((rank, index));
        }
        self.spend(steps)?;
        sort(&mut order);
        for tied in order.chunk_by_mut(|one, other| one.0 == other.0).filter(|tied| !is_exact && tied.len() > 1) {
            let keys = tied.iter().map(|&(_, index)| Ok((field_at(&items[index], &path)?, index)));
            break_tie(tied, &keys.collect::<Res<Vec<_>>>()?);
        }
        let mut sorted = Vec::with_capacity(items.len());
        for batch in order.chunks(32) {
            // Plain reads wait for memory together, where the clones would each wait in turn.
            batch.iter().for_each(|&(_, index)| _ = black_box(references(&items[index])));
            sorted.extend(batch.iter().map(|&(_, index)| items[index].clone()));
        }
        Ok(Value::List(sorted.into()))
    }
}

/// By rank, and then by position.
fn sort(order: &mut [(u64, usize)]) {
    order.sort_unstable_by_key(|&(rank, index)| u128::from(rank) << 64 | index as u128);
}

/// Orders items of one rank, whose keys and positions are `keys`. Strings are ranked again, past the start that they share.
fn break_tie(order: &mut [(u64, usize)], keys: &[(Cow<Value>, usize)]) {
    let first = keys[0].0.as_str().unwrap_or_default();
    let shared = keys.iter().filter_map(|(key, _)| key.as_str()).fold(first.len(), |shared, text| {
        first.bytes().take(shared).zip(text.bytes()).take_while(|(one, other)| one == other).count()
    });
    let mut is_exact = true;
    for (index, (place, (key, _))) in order.iter_mut().zip(keys).enumerate() {
        let (rank, tells_apart) = rank(key, shared);
        is_exact &= tells_apart;
        *place = (rank, index);
    }
    sort(order);
    for tied in order.chunk_by_mut(|one, other| one.0 == other.0).filter(|_| !is_exact) {
        tied.sort_by(|one, other| compare(&keys[one.1].0, &keys[other.1].0).unwrap_or(Ordering::Equal));
    }
    order.iter_mut().for_each(|place| place.1 = keys[place.1].1);
}

fn references(value: &Value) -> usize {
    match value {
        Value::Record(record) => std::sync::Arc::strong_count(record),
        Value::String(text) => std::sync::Arc::strong_count(text),
        _ => 0,
    }
}

/// Equal keys have equal ranks, and a greater key never has a lower one. Also says whether no other key has this rank.
/// The first `skipped` bytes of a string play no part.
fn rank(key: &Value, skipped: usize) -> (u64, bool) {
    let number = match key {
        Value::Int(number) | Value::Duration(number) => *number as f64,
        Value::Time(time) => time.micros() as f64,
        // The sum turns -0 into 0.
        Value::Float(number) => number + 0.0,
        Value::String(text) => {
            let text = &text.as_bytes()[skipped..];
            let start = text.iter().zip((1..8).rev()).map(|(byte, place)| u64::from(*byte) << (8 * place));
            return (start.sum::<u64>() + text.len().min(8) as u64, text.len() < 8);
        }
        _ => return (0, false),
    };
    (if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 }, number.abs() < EXACT_FLOATS)
}
