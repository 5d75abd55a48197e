//! `workingMemory`: values that live in the machine. A replay makes the same changes in the same order.

use std::cell::RefCell;

use flow_protocol::{Entry, Found};
use rustc_hash::FxHashMap;

use crate::declared::*;
use crate::stores::{as_text, validated};

/// Of one run, by the key of their resource.
#[derive(Default)]
struct WorkingMemories(RefCell<FxHashMap<Key, WorkingMemory>>);

#[derive(Default)]
struct WorkingMemory {
    slots: Slots,
    /// When those that had ended were last taken out. The clock stands still between calls.
    swept_ms: i64,
}

/// From the one written longest ago.
type Slots = IndexMap<String, Slot>;

#[derive(Clone)]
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

pub(crate) async fn working_memory_set(
    cx: &Cx,
    args: args::WorkingMemorySet<'_>,
    _: Option<&Type>,
) -> Res<results::WorkingMemorySet> {
    set(cx, args.this, args.key, args.value.clone(), ending(cx, args.ttl))?;
    Ok(results::WorkingMemorySet { id: args.key.into() })
}

pub(crate) async fn working_memory_get(
    cx: &Cx,
    args: args::WorkingMemoryGet<'_>,
    ty: Option<&Type>,
) -> Res<results::WorkingMemoryGet> {
    let value = get(cx, args.this, args.key).map(|slot| typed(cx, args.this, args.key, &slot.value, ty)).transpose()?;
    Ok(results::WorkingMemoryGet { found: value.is_some(), value: value.unwrap_or_default() })
}

pub(crate) async fn working_memory_update(
    cx: &Cx,
    args: args::WorkingMemoryUpdate<'_>,
    ty: Option<&Type>,
) -> Res<results::WorkingMemoryUpdate> {
    let args::WorkingMemoryUpdate { this, key, value, ttl } = args;
    let missing = || FlowError::new(ErrorType::NotFound, format!("`{}` has no key {key:?}", this.name));
    let old = get(cx, this, key).ok_or_else(missing)?;
    let value = typed(cx, this, key, &merged(old.value, value), ty)?;
    set(cx, this, key, value.clone(), ending(cx, ttl).or(old.ends_ms))?;
    Ok(results::WorkingMemoryUpdate { id: key.into(), value })
}

pub(crate) async fn working_memory_delete(
    cx: &Cx,
    args: args::WorkingMemoryDelete<'_>,
) -> Res<results::WorkingMemoryDelete> {
    let removed = with_slots(cx, args.this, |slots| slots.shift_remove(args.key));
    Ok(results::WorkingMemoryDelete { deleted: removed.is_some().into() })
}

pub(crate) async fn working_memory_clear(
    cx: &Cx,
    args: args::WorkingMemoryClear<'_>,
) -> Res<results::WorkingMemoryClear> {
    Ok(results::WorkingMemoryClear { deleted: with_slots(cx, args.this, std::mem::take).len() as i64 })
}

pub(crate) async fn working_memory_list(cx: &Cx, args: args::WorkingMemoryList<'_>) -> Res<results::WorkingMemoryList> {
    let keys = with_slots(cx, args.this, |slots| Vec::from_iter(slots.keys().map(|key| Arc::from(&**key))));
    Ok(results::WorkingMemoryList { count: keys.len() as i64, keys })
}

fn get(cx: &Cx, memory: &Resource, key: &str) -> Option<Slot> {
    with_slots(cx, memory, |slots| slots.get(key).cloned())
}

fn typed(cx: &Cx, memory: &Resource, key: &str, value: &Value, ty: Option<&Type>) -> Res<Value> {
    validated(cx, value, ty, || format!("the value of {key:?} in `{}`", memory.name))
}

/// With no `ends_ms`, the memory's own `ttl` holds.
pub(crate) fn set(cx: &Cx, memory: &Resource, key: &str, value: Value, ends_ms: Option<i64>) -> Res<()> {
    let args::WorkingMemory { max_entries, ttl } = args::WorkingMemory::read(&memory.fields)?;
    let slot = Slot { value, written_ms: cx.clock().unix_ms, ends_ms: ends_ms.or(ending(cx, ttl)) };
    with_slots(cx, memory, |slots| {
        slots.shift_remove(key);
        if slot.lasts_at(slot.written_ms) {
            slots.insert(key.to_owned(), slot);
        }
        slots.drain(..slots.len().saturating_sub(max_entries as usize));
    });
    Ok(())
}

/// As a store would give them, newest first.
pub(crate) fn entries(cx: &Cx, memory: &Resource) -> Vec<Found> {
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
    let state = cx.state::<WorkingMemories>();
    let (mut memories, now) = (state.0.borrow_mut(), cx.clock().unix_ms);
    let WorkingMemory { slots, swept_ms } = memories.entry(memory.key.clone()).or_default();
    if std::mem::replace(swept_ms, now) != now {
        slots.retain(|_, slot| slot.lasts_at(now));
    }
    work(slots)
}

fn ending(cx: &Cx, ttl: Option<u64>) -> Option<i64> {
    ttl.map(|ttl| cx.clock().unix_ms.saturating_add_unsigned(ttl))
}

fn merged(old: Value, new: &Value) -> Value {
    let (Value::Record(mut fields), Value::Record(changes)) = (old, new) else { return new.clone() };
    let given = changes.iter().filter(|(_, value)| !value.is_null());
    Arc::make_mut(&mut fields).extend(given.map(|(name, value)| (name.clone(), value.clone())));
    Value::Record(fields)
}
