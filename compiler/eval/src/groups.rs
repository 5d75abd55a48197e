//! The functions that put the items of lists together.

use std::borrow::Cow;
use std::hash::RandomState;

use flow_ir::Value;
use flow_protocol::FlowError;
use rustc_hash::FxHashMap;

use super::lists::hash;
use super::operators::field_at;
use super::{Evaluator, Res, Size};

static GROUP: [&str; 2] = ["key", "items"];
static PAIR: [&str; 2] = ["first", "second"];

impl Evaluator {
    pub(super) fn group_by(&self, items: &[Value], path: &str) -> Res<Value> {
        let (path, state) = (Vec::from_iter(path.split('.')), RandomState::new());
        // Each group's key, count and size. Its list is filled afterwards, so that it never has to grow.
        let mut groups: Vec<(Cow<Value>, usize, Size)> = Vec::new();
        let mut chosen = Vec::with_capacity(items.len());
        let mut positions: FxHashMap<u64, usize> = FxHashMap::default();
        for item in items {
            let key = field_at(item, &path)?;
            self.spend_on(&key)?;
            // Another key with the same hash takes the next one.
            let mut slot = hash(&key, &state);
            let position = loop {
                let position = *positions.entry(slot).or_insert(groups.len());
                match groups.get(position) {
                    Some((other, ..)) if !self.equal(other, &key)? => slot = slot.wrapping_add(1),
                    _ => break position,
                }
            };
            if position == groups.len() {
                groups.push((key, 0, Size::EMPTY));
            }
            let (_, count, size) = &mut groups[position];
            size.hold(self.sizes.of(item))?;
            *count += 1;
            chosen.push(position);
        }
        let mut members = Vec::from_iter(groups.iter().map(|(_, count, _)| Vec::with_capacity(*count)));
        items.iter().zip(chosen).for_each(|(item, position)| members[position].push(item.clone()));
        let mut list = self.new_list();
        for ((key, _, size), members) in groups.into_iter().zip(members) {
            list.push(self.shapes.record(&GROUP, [key.into_owned(), self.sizes.measured(members, size)]))?;
        }
        Ok(list.finish())
    }

    pub(super) fn chunks(&self, items: &[Value], size: i64) -> Res<Value> {
        let Ok(size @ 1..) = usize::try_from(size) else {
            return Err(FlowError::validation(format!("`chunks` needs a size of 1 or more, and was given {size}")));
        };
        let mut list = self.new_list();
        items.chunks(size).try_for_each(|chunk| list.push(Value::list(chunk.iter().cloned()))).map(|()| list.finish())
    }

    pub(super) fn zip(&self, firsts: &[Value], seconds: &[Value]) -> Res<Value> {
        let mut list = self.new_list();
        for (first, second) in firsts.iter().zip(seconds) {
            list.push(self.shapes.record(&PAIR, [first.clone(), second.clone()]))?;
        }
        Ok(list.finish())
    }
}
