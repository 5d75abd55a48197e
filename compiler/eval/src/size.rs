//! The limits on a value's size and depth, and on the work of one expression.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

use flow_ir::{Record, Value};
use flow_protocol::FlowError;
use rustc_hash::FxHashMap;

use super::Evaluator;
use crate::Res;

/// The most that a value may hold: the bytes of its text and keys, and [`ITEM_BYTES`] for each part.
pub const MAX_VALUE_BYTES: usize = 256 * 1024 * 1024;
pub const ITEM_BYTES: usize = 32;
/// The most lists and records that may be inside one another.
pub const MAX_VALUE_DEPTH: usize = 100;
/// The most operations in one expression, or in one validation.
pub const MAX_STEPS: u64 = 100_000_000;
/// The most steps that the compiler spends on one expression, and the largest value that it keeps. Past these it leaves
/// the work to the run.
pub(crate) const MAX_FOLDED_STEPS: u64 = 20_000;
pub const MAX_FOLDED_BYTES: usize = 64 * 1024;
/// How the error for too many steps starts, until a `let` is named.
const UNNAMED: &str = "an expression takes";
/// The steps that are taken in one go: some hundredths of a second.
pub const SLICE_STEPS: u64 = 1 << 20;

/// How many bytes of text cost one step.
pub(crate) const BYTES_A_STEP: usize = 64;
/// Smaller values are measured again sooner than they are looked up.
const REMEMBERED_FROM_BYTES: usize = 64 * ITEM_BYTES;

#[derive(Clone, Copy)]
pub struct Size {
    bytes: usize,
    parts: usize,
    depth: usize,
}

impl Size {
    /// Of a list or a record with nothing in it.
    pub const EMPTY: Size = Size { bytes: ITEM_BYTES, parts: 1, depth: 1 };

    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// What reading all of the value takes.
    pub(crate) fn steps(self) -> usize {
        self.parts.saturating_add(self.bytes / BYTES_A_STEP)
    }

    /// Counts one more item of a list or a record that is being built.
    #[inline]
    pub fn hold(&mut self, item: Size) -> Res<()> {
        *self = self.with(item);
        self.check()
    }

    /// Counts all the items of another list or record.
    pub fn merge(&mut self, other: Size) -> Res<()> {
        self.hold(Size {
            bytes: other.bytes - ITEM_BYTES,
            parts: other.parts - 1,
            depth: other.depth.saturating_sub(1),
        })
    }

    fn with(self, item: Size) -> Size {
        Size {
            bytes: self.bytes.saturating_add(item.bytes),
            parts: self.parts.saturating_add(item.parts),
            depth: self.depth.max(item.depth + 1),
        }
    }

    #[inline]
    fn check(self) -> Res<()> {
        if self.depth > MAX_VALUE_DEPTH {
            return Err(FlowError::validation(too_deep()));
        }
        check_bytes(self.bytes)
    }
}

/// Whatever takes longer for a larger value spends steps to match, or the limit on them would bound no time.
impl Evaluator {
    #[inline]
    pub(super) fn spend(&self, steps: usize) -> Res<()> {
        let before = self.steps.replace(self.steps.get().saturating_add(steps as u64));
        let is_within = self.steps.get() <= self.max_steps && before / SLICE_STEPS == self.steps.get() / SLICE_STEPS;
        if is_within { Ok(()) } else { self.end_slice() }
    }

    /// Spends the steps only if that ends no slice and passes no limit.
    #[inline]
    pub(super) fn spend_within_slice(&self, steps: u64) -> bool {
        let (before, after) = (self.steps.get(), self.steps.get().saturating_add(steps));
        let is_within = after <= self.max_steps && before / SLICE_STEPS == after / SLICE_STEPS;
        if is_within {
            self.steps.set(after);
        }
        is_within
    }

    /// Puts the innermost `let` in which the steps ran out into that error.
    #[cold]
    pub(super) fn naming_let(&self, name: Option<&flow_ir::Name>, error: FlowError) -> FlowError {
        let Some(name) = name.filter(|_| self.steps.get() > self.max_steps) else { return error };
        FlowError { message: error.message.replacen(UNNAMED, &format!("`let {name}` takes"), 1), ..error }
    }

    #[cold]
    fn end_slice(&self) -> Res<()> {
        if self.steps.get() > self.max_steps {
            return Err(FlowError::validation(format!("{UNNAMED} more than {MAX_STEPS} steps")));
        }
        if self.go_on.borrow().as_ref().is_some_and(|ask| !ask()) {
            return Err(FlowError::internal("an expression was given up"));
        }
        Ok(())
    }

    pub(super) fn spend_on_text(&self, bytes: usize) -> Res<()> {
        self.spend(bytes / BYTES_A_STEP)
    }

    /// For reading all of a value, at every depth.
    #[inline]
    pub(super) fn spend_on(&self, value: &Value) -> Res<()> {
        self.spend(self.sizes.of(value).steps())
    }

    /// For visiting each part of a value, without reading its texts.
    #[inline]
    pub(super) fn spend_on_parts(&self, value: &Value) -> Res<()> {
        self.spend(self.sizes.of(value).parts)
    }
}

pub(crate) fn too_deep() -> String {
    format!("a value is nested more than {MAX_VALUE_DEPTH} deep")
}

#[inline]
pub(crate) fn check_bytes(bytes: usize) -> Res<()> {
    if bytes > MAX_VALUE_BYTES { Err(too_large()) } else { Ok(()) }
}

#[cold]
fn too_large() -> FlowError {
    let limit = MAX_VALUE_BYTES >> 20;
    FlowError::validation(format!("a value would be larger than {limit} MiB; keep large data in a file"))
}

/// Measures values as if no part were shared, since that is what writing them out costs.
/// It remembers large parts by address, so that wrapping one again and again stays cheap.
#[derive(Default)]
pub struct Sizes {
    known: RefCell<FxHashMap<*const (), Known>>,
    sweep_at: Cell<usize>,
}

/// The weak reference keeps the address from being used again.
type Known = (Weak<dyn Any>, Size);

impl Sizes {
    pub fn check(&self, value: Value) -> Res<Value> {
        self.of(&value).check().map(|()| value)
    }

    #[inline]
    pub fn of(&self, value: &Value) -> Size {
        match value {
            Value::String(text) | Value::Unreadable(text) | Value::BigInt(text) => {
                Size { bytes: ITEM_BYTES + text.len(), parts: 1, depth: 0 }
            }
            Value::List(items) => self.of_list(items),
            Value::Record(fields) => self.of_record(fields),
            _ => Size { bytes: ITEM_BYTES, parts: 1, depth: 0 },
        }
    }

    /// A list that was measured while it was built, when its items were at hand.
    pub(crate) fn measured(&self, items: Vec<Value>, size: Size) -> Value {
        let items = Arc::new(items);
        self.remembered(&items, || size);
        Value::List(items)
    }

    fn of_list(&self, items: &Arc<Vec<Value>>) -> Size {
        self.remembered(items, || items.iter().fold(Size::EMPTY, |size, item| size.with(self.of(item))))
    }

    fn of_record(&self, fields: &Arc<Record>) -> Size {
        self.remembered(fields, || {
            fields.iter().fold(Size::EMPTY, |size, (key, item)| {
                Size { bytes: size.bytes.saturating_add(key.len()), ..size }.with(self.of(item))
            })
        })
    }

    fn remembered<T: Any>(&self, part: &Arc<T>, measure: impl FnOnce() -> Size) -> Size {
        let address = Arc::as_ptr(part).cast();
        if Arc::weak_count(part) > 0
            && let Some((_, size)) = self.known.borrow().get(&address)
        {
            return *size;
        }
        let size = measure();
        if size.bytes >= REMEMBERED_FROM_BYTES {
            let mut known = self.known.borrow_mut();
            if known.len() >= self.sweep_at.get() {
                known.retain(|_, (part, _)| part.strong_count() > 0);
                self.sweep_at.set(known.len() * 2 + 64);
            }
            known.insert(address, (Arc::downgrade(part) as Weak<dyn Any>, size));
        }
        size
    }
}
