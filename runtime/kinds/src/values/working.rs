//! `workingMemory`: values that live in the machine. A replay makes the same changes in the same order.

use std::cell::RefCell;
use std::sync::Arc;

use flow_ir::{Key, Resource, Type, Value};
use flow_protocol::{Entry, Found};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{as_text, deleted, listed, not_found, stored, unknown};
use crate::model::Fields;
use crate::{Cx, Res};

/// Of one run, by the key of their resource.
#[derive(Default)]
pub(crate) struct WorkingMemories(RefCell<FxHashMap<Key, Held>>);

#[derive(Default)]
struct Held {
    slots: Slots,
    /// When those that had ended were last taken out. The clock stands still between calls.
    swept_ms: i64,
}

/// From the one written longest ago.
type Slots = IndexMap<String, Slot>;

struct Slot {
    value: Value,
    written_ms: i64,
    ends_ms: Option<i64>,
}

impl Slot {
    fn lasts_at(&self, now_ms: i64) -> bool {
        self.ends_ms.is_none_or(|end| now_ms < end)
    }
}

pub(super) fn run(cx: &Cx, memory: &Resource, operation: &str, input: Fields, ty: Option<&Type>) -> Res<Value> {
    let key = input.text("key").unwrap_or_default();
    let id = ("id", Value::string(key));
    let typed = |value: &Value| stored(cx, value, ty, || format!("the value of {key:?} in `{}`", memory.name));
    let current = || with_slots(cx, memory, |slots| slots.get(key).map(|slot| (slot.value.clone(), slot.ends_ms)));
    Ok(match operation {
        "set" => {
            set(cx, memory, key, input.get("value").clone(), ending(cx, input));
            Value::record([id])
        }
        "get" => {
            let value = current().map(|(value, _)| typed(&value)).transpose()?;
            Value::record([("found", Value::Bool(value.is_some())), ("value", value.unwrap_or_default())])
        }
        "update" => {
            let (old, ends_ms) = current().ok_or_else(|| not_found(format!("`{}` has no key {key:?}", memory.name)))?;
            let value = typed(&merged(old, input.get("value")))?;
            set(cx, memory, key, value.clone(), ending(cx, input).or(ends_ms));
            Value::record([id, ("value", value)])
        }
        "delete" => deleted(with_slots(cx, memory, |slots| u8::from(slots.shift_remove(key).is_some()))),
        "clear" => deleted(with_slots(cx, memory, |slots| std::mem::take(slots).len())),
        "list" => with_slots(cx, memory, |slots| listed(cx, "keys", slots.keys().map(|key| Value::string(&**key)))),
        _ => return Err(unknown(operation)),
    })
}

/// With no `ends_ms`, the memory's own `ttl` holds.
pub(super) fn set(cx: &Cx, memory: &Resource, key: &str, value: Value, ends_ms: Option<i64>) {
    let fields = Fields(&memory.fields);
    let slot = Slot { value, written_ms: cx.clock().unix_ms, ends_ms: ends_ms.or(ending(cx, fields)) };
    with_slots(cx, memory, |slots| {
        slots.shift_remove(key);
        if slot.lasts_at(slot.written_ms) {
            slots.insert(key.to_owned(), slot);
        }
        slots.drain(..slots.len().saturating_sub(fields.number("maxEntries").unwrap_or(usize::MAX)));
    });
}

/// As a store would give them, newest first.
pub(super) fn entries(cx: &Cx, memory: &Resource) -> Vec<Found> {
    let found = |(key, slot): (&String, &Slot)| {
        let text = format!("{key}: {}", as_text(&slot.value.to_json()));
        Found {
            entry: Entry { id: key.clone(), text, time_ms: slot.written_ms, ..Entry::default() },
            ..Found::default()
        }
    };
    with_slots(cx, memory, |slots| slots.iter().rev().map(found).collect())
}

/// `work` sees only the entries that have not ended.
fn with_slots<T>(cx: &Cx, memory: &Resource, work: impl FnOnce(&mut Slots) -> T) -> T {
    let (mut memories, now) = (cx.run.working_memories.0.borrow_mut(), cx.clock().unix_ms);
    let Held { slots, swept_ms } = memories.entry(memory.key.clone()).or_default();
    if std::mem::replace(swept_ms, now) != now {
        slots.retain(|_, slot| slot.lasts_at(now));
    }
    work(slots)
}

fn ending(cx: &Cx, fields: Fields) -> Option<i64> {
    fields.number("ttl").map(|ttl: i64| cx.clock().unix_ms.saturating_add(ttl))
}

fn merged(old: Value, new: &Value) -> Value {
    let (Value::Record(mut fields), Value::Record(changes)) = (old, new) else { return new.clone() };
    let given = changes.iter().filter(|(_, value)| !value.is_null());
    Arc::make_mut(&mut fields).extend(given.map(|(name, value)| (name.clone(), value.clone())));
    Value::Record(fields)
}
