//! Lets the records that one place in a program builds share their keys.

use std::cell::RefCell;

use flow_ir::{Record, Value};
use rustc_hash::FxHashMap;

/// More keys than this are a map's, which the next record is unlikely to have.
const MAX_SHARED_KEYS: usize = 1024;

/// The keys of the last record that each place built. A place is known by its address. The keys are only a guess at
/// the next record's, so it does no harm if another place comes to have that address.
#[derive(Default)]
pub struct Shapes(RefCell<FxHashMap<usize, Record>>);

impl Shapes {
    /// An empty record for `place` to fill with about `count` fields.
    pub fn begin<T: ?Sized>(&self, place: &T, count: usize) -> Record {
        self.0.borrow().get(&address(place)).map_or_else(|| Record::with_capacity(count), Record::like)
    }

    /// A record with these keys, for a function that builds many.
    pub(crate) fn record<const N: usize>(&self, keys: &'static [&str; N], values: [Value; N]) -> Value {
        let mut record = self.begin(keys, N);
        keys.iter().zip(values).for_each(|(key, value)| record.set_str(key, value));
        self.end(keys, &record);
        Value::Record(record.into())
    }

    /// Notes the keys that the record came to have.
    pub fn end<T: ?Sized>(&self, place: &T, record: &Record) {
        let mut models = self.0.borrow_mut();
        let model = models.entry(address(place)).or_default();
        let is_noted = model.shape_address() == record.shape_address() && model.len() == record.len();
        if !is_noted && record.len() <= MAX_SHARED_KEYS {
            *model = record.clone();
            model.values_mut().for_each(|value| *value = Value::Null);
        }
    }
}

fn address<T: ?Sized>(place: &T) -> usize {
    std::ptr::from_ref(place).addr()
}
