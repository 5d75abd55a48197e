//! Records, which share their keys with others of the same shape.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use indexmap::IndexSet;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Name, Value};

/// Up to this many keys are searched sooner than one is hashed.
const SEARCHED_KEYS: usize = 16;

/// Records, maps and JSON objects alike. Keys keep their order, which plays no part in equality.
#[derive(Clone, Default)]
pub struct Record {
    /// Begins with the key of each value. Any further keys are those that [`Record::like`] expects next.
    shape: Option<Arc<Shape>>,
    values: Vec<Value>,
}

/// Distinct keys, in order.
struct Shape {
    keys: Vec<Name>,
    /// The same keys, once there are more than [`SEARCHED_KEYS`].
    hashed: Option<Box<IndexSet<Name>>>,
}

impl Shape {
    fn of(first: &[Name], capacity: usize) -> Shape {
        let mut shape = Shape { keys: Vec::with_capacity(capacity), hashed: None };
        first.iter().for_each(|key| shape.push(key.clone()));
        shape
    }

    fn push(&mut self, key: Name) {
        if self.keys.len() >= SEARCHED_KEYS {
            self.hashed.get_or_insert_with(|| Box::new(self.keys.iter().cloned().collect())).insert(key.clone());
        }
        self.keys.push(key);
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.hashed {
            Some(hashed) => hashed.get_index_of(key),
            None => self.keys.iter().position(|own| same_text(own, key)),
        }
    }
}

/// `==`, without the call to `memcmp` that is most of the time for a short text.
#[inline(always)]
pub fn same_text(one: &str, other: &str) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    let (one, other) = (one.as_bytes(), other.as_bytes());
    one.len() == other.len()
        && match one.len() {
            4..=8 => same_ends::<4>(one, other),
            9..=16 => same_ends::<8>(one, other),
            2..=3 => same_ends::<2>(one, other),
            _ => one == other,
        }
}

impl Record {
    pub fn new() -> Record {
        Record::default()
    }

    pub fn with_capacity(capacity: usize) -> Record {
        Record { shape: None, values: Vec::with_capacity(capacity) }
    }

    /// An empty record. For as long as it is given the keys of `model` in their order, it shares them.
    pub fn like(model: &Record) -> Record {
        Record { shape: model.shape.clone(), values: Vec::with_capacity(model.len()) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Records that exist at one time and give the same number here have their keys in the same positions.
    #[inline]
    pub fn shape_address(&self) -> usize {
        self.shape.as_ref().map_or(0, |shape| Arc::as_ptr(shape).addr())
    }

    #[inline]
    fn expected_keys(&self) -> &[Name] {
        self.shape.as_ref().map_or(&[], |shape| &shape.keys)
    }

    #[inline]
    pub fn get_index_of(&self, key: &str) -> Option<usize> {
        self.shape.as_ref()?.position(key).filter(|index| *index < self.len())
    }

    #[inline]
    pub fn get_index(&self, index: usize) -> Option<(&Name, &Value)> {
        Some((self.shape.as_ref()?.keys.get(index)?, self.values.get(index)?))
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(self.get_index_of(key)?)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.get_index_of(key).map(|index| &mut self.values[index])
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get_index_of(key).is_some()
    }

    /// A key that is there keeps its place, and its old value is returned.
    pub fn insert(&mut self, key: Name, value: Value) -> Option<Value> {
        self.put(&key, &|| key.clone(), value)
    }

    /// As [`Record::insert`], but it copies the key only if it cannot share it.
    pub fn set(&mut self, key: &Name, value: Value) {
        self.put(key, &|| key.clone(), value);
    }

    /// As [`Record::set`], for a key that is not yet a [`Name`].
    pub fn set_str(&mut self, key: &str, value: Value) {
        self.put(key, &|| key.into(), value);
    }

    #[inline]
    fn put(&mut self, key: &str, name: &dyn Fn() -> Name, value: Value) -> Option<Value> {
        if !self.expected_keys().get(self.len()).is_some_and(|next| same_text(next, key)) {
            if let Some(old) = self.get_mut(key) {
                return Some(std::mem::replace(old, value));
            }
            self.push_key(name());
        }
        self.values.push(value);
        None
    }

    fn push_key(&mut self, key: Name) {
        let length = self.len();
        if let Some(own) = self.shape.as_mut().and_then(Arc::get_mut).filter(|own| own.keys.len() == length) {
            return own.push(key);
        }
        let mut own = Shape::of(&self.expected_keys()[..length], self.values.capacity().max(length + 1));
        own.push(key);
        self.shape = Some(Arc::new(own));
    }

    #[inline]
    pub fn keys(&self) -> std::slice::Iter<'_, Name> {
        self.expected_keys()[..self.len()].iter()
    }

    #[inline]
    pub fn values(&self) -> std::slice::Iter<'_, Value> {
        self.values.iter()
    }

    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, Value> {
        self.values.iter_mut()
    }

    #[inline]
    pub fn iter(&self) -> <&Record as IntoIterator>::IntoIter {
        self.expected_keys().iter().zip(&self.values)
    }
}

impl<'a> IntoIterator for &'a Record {
    type Item = (&'a Name, &'a Value);
    type IntoIter = std::iter::Zip<std::slice::Iter<'a, Name>, std::slice::Iter<'a, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Record {
    type Item = (Name, Value);
    type IntoIter = std::iter::Zip<std::vec::IntoIter<Name>, std::vec::IntoIter<Value>>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from(self.keys().as_slice()).into_iter().zip(self.values)
    }
}

impl Extend<(Name, Value)> for Record {
    fn extend<I: IntoIterator<Item = (Name, Value)>>(&mut self, fields: I) {
        fields.into_iter().for_each(|(key, value)| self.set(&key, value));
    }
}

impl FromIterator<(Name, Value)> for Record {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(fields: I) -> Record {
        let fields = fields.into_iter();
        let mut record = Record::with_capacity(fields.size_hint().0);
        record.extend(fields);
        record
    }
}

impl<const N: usize> From<[(Name, Value); N]> for Record {
    fn from(fields: [(Name, Value); N]) -> Record {
        fields.into_iter().collect()
    }
}

impl Index<&str> for Record {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).expect("the record has this key")
    }
}

impl Index<usize> for Record {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        &self.values[index]
    }
}

impl IndexMut<usize> for Record {
    fn index_mut(&mut self, index: usize) -> &mut Value {
        &mut self.values[index]
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Record) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl Eq for Record {}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Record, D::Error> {
        struct Fields;

        impl<'de> Visitor<'de> for Fields {
            type Value = Record;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Record, A::Error> {
                let mut record = Record::new();
                while let Some((key, value)) = fields.next_entry()? {
                    record.insert(key, value);
                }
                Ok(record)
            }
        }

        deserializer.deserialize_map(Fields)
    }
}
