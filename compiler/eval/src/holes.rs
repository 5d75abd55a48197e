//! Where templates wrote their values into a string, in case it becomes a URL.
//!
//! A string is known by its address, which stays the same through every name, record, list and call. So a template
//! is encoded however it reaches a URL, and is plain text for every other reader.

use std::ops::Range;
use std::sync::{Arc, Weak};

use flow_ir::Value;
use rustc_hash::FxHashMap;

const FIRST_SWEEP_BYTES: usize = 1 << 20;

/// The bytes that one value took.
pub(super) type Hole = Range<usize>;

#[derive(Clone, Default)]
pub(super) struct Holes {
    /// The `Weak` keeps the address from being used again, and with it the string's memory, until the next sweep.
    known: FxHashMap<usize, (Weak<str>, Vec<Hole>)>,
    bytes: usize,
    bytes_after_sweep: usize,
}

pub(super) fn address(text: &Arc<str>) -> usize {
    text.as_ptr().addr()
}

fn weight(text: &str, holes: &[Hole]) -> usize {
    crate::ITEM_BYTES + text.len() + size_of_val(holes)
}

impl Holes {
    pub fn get(&self, text: &Arc<str>) -> Option<&[Hole]> {
        self.known.get(&address(text)).map(|(_, holes)| holes.as_slice())
    }

    pub fn of(&self, text: &Arc<str>) -> &[Hole] {
        self.get(text).unwrap_or_default()
    }

    /// A result of `urlEncode` or `raw` is known by having no holes. A URL's template does not encode it again.
    pub fn note_encoded(&mut self, text: &Arc<str>) {
        self.note(text, Vec::new());
    }

    pub fn is_encoded(&self, value: &Value) -> bool {
        matches!(value, Value::String(text) if self.known.get(&address(text)).is_some_and(|(_, holes)| holes.is_empty()))
    }

    /// For strings that come from another evaluator.
    pub fn learn(&mut self, other: &Holes) {
        for (text, holes) in other.known.values() {
            if let Some(text) = text.upgrade() {
                self.note(&text, holes.clone());
            }
        }
    }

    pub fn note(&mut self, text: &Arc<str>, holes: Vec<Hole>) {
        self.bytes += weight(text, &holes);
        self.known.insert(address(text), (Arc::downgrade(text), holes));
        if self.bytes > FIRST_SWEEP_BYTES.max(2 * self.bytes_after_sweep) {
            self.bytes = 0;
            self.known
                .retain(|_, (text, holes)| text.upgrade().inspect(|text| self.bytes += weight(text, holes)).is_some());
            self.bytes_after_sweep = self.bytes;
        }
    }
}
