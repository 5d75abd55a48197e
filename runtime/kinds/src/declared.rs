//! The declarations of `compiler/std` as Rust types: the macros that `build.rs` writes calls of, and what they need.
//! The families import all of it, and with it the names that nearly every kind uses.
//!
//! Arguments borrow from the node's input, which the machine has already bound to the kind's signature. A stored run
//! keeps its old IR, so a field that was added since may be absent. Such a field must have a type that can say so: it
//! then reads as `None`, `false`, an empty list or map, or the first case of a union of literals.

use std::marker::PhantomData;
pub(crate) use std::sync::Arc;
use std::sync::LazyLock;

pub(crate) use flow_eval::{Res, damaged, unexpected, validate};
use flow_ir::{Expr, Param};
pub(crate) use flow_ir::{FileRef, Key, Name, Record, Resource, Secret, Type, Value};
pub(crate) use flow_machine::{Cx, try_join_all};
pub(crate) use flow_protocol::{ErrorType, FlowError};
pub(crate) use futures::future::LocalBoxFuture;
pub(crate) use indexmap::{IndexMap, IndexSet};
pub(crate) use serde_json::{Value as Json, json};

pub(crate) trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Option<Self>;
}

pub(crate) trait ToValue {
    #[allow(clippy::wrong_self_convention)]
    fn to_value(self) -> Value;
}

pub(crate) fn field<'a, T: FromValue<'a>>(record: &'a Record, name: &str) -> Res<T> {
    let value = record.get(name).unwrap_or(&Value::Null);
    T::from_value(value).ok_or_else(|| unexpected(value, &format!("`{name}`")))
}

/// A parameter of a built-in tool.
pub(crate) fn param(name: &str, ty: Type, doc: &str) -> Param {
    Param { name: name.into(), ty, default: None, doc: Some(doc.into()) }
}

pub(crate) fn optional_param(name: &str, ty: Type, doc: &str) -> Param {
    Param { default: Some(Expr::NULL), ..param(name, ty.optional(), doc) }
}

/// A list whose items are read as they are visited.
#[derive(Clone, Copy)]
pub(crate) struct List<'a, T>(&'a [Value], PhantomData<T>);

impl<'a, T: FromValue<'a>> List<'a, T> {
    pub fn new(values: &'a [Value]) -> Self {
        List(values, PhantomData)
    }

    pub fn values(self) -> &'a [Value] {
        self.0
    }

    pub fn iter(self) -> <Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> List<'a, &'a str> {
    pub fn to_strings(self) -> Vec<String> {
        self.iter().map(str::to_owned).collect()
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        List(&[], PhantomData)
    }
}

impl<'a, T: FromValue<'a>> IntoIterator for List<'a, T> {
    type Item = T;
    type IntoIter = std::iter::FilterMap<std::slice::Iter<'a, Value>, fn(&'a Value) -> Option<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().filter_map(T::from_value)
    }
}

/// A map whose values are read as they are visited.
#[derive(Clone, Copy)]
pub(crate) struct Map<'a, T>(&'a Arc<Record>, PhantomData<T>);

impl<'a, T: FromValue<'a>> Map<'a, T> {
    pub fn record(self) -> &'a Record {
        self.0
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a Name, T)> {
        self.0.iter().filter_map(|(key, value)| Some((key, T::from_value(value)?)))
    }

    pub fn get(self, key: &str) -> Option<T> {
        T::from_value(self.0.get(key)?)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> serde_json::Map<String, Json> {
        self.0.iter().map(|(key, value)| (key.to_string(), value.to_json())).collect()
    }
}

impl<T> Default for Map<'_, T> {
    fn default() -> Self {
        static EMPTY: LazyLock<Arc<Record>> = LazyLock::new(Arc::default);
        Map(&EMPTY, PhantomData)
    }
}

macro_rules! from_value {
    ($($(<$item:ident>)? for $ty:ty { $($pattern:pat => $read:expr),* })*) => {$(
        impl<'a $(, $item: FromValue<'a>)?> FromValue<'a> for $ty {
            #[allow(unreachable_patterns)]
            fn from_value(value: &'a Value) -> Option<Self> {
                match value {
                    $($pattern => Some($read),)*
                    _ => None,
                }
            }
        }
    )*};
}

from_value! {
    for &'a Value { value => value }
    for &'a str { Value::String(text) => &**text }
    for bool { Value::Bool(truth) => *truth, Value::Null => false }
    for i64 { Value::Int(number) => *number }
    for u64 { Value::Int(amount) | Value::Duration(amount) => u64::try_from(*amount).ok()? }
    for f64 { value => value.as_float()? }
    for &'a Arc<FileRef> { Value::File(file) => file }
    for &'a Secret { Value::Secret(secret) => secret }
    for &'a Arc<Resource> { Value::Resource(resource) => resource }
    <T> for Option<T> { Value::Null => None, value => Some(T::from_value(value)?) }
    <T> for List<'a, T> { Value::List(items) => List::new(items), Value::Null => List::default() }
    <T> for Map<'a, T> { Value::Record(record) => Map(record, PhantomData), Value::Null => Map::default() }
}

macro_rules! to_value {
    ($($(<$item:ident>)? for $ty:ty { $pattern:pat => $value:expr })*) => {$(
        impl$(<$item: ToValue>)? ToValue for $ty {
            fn to_value(self) -> Value {
                match self { $pattern => $value }
            }
        }
    )*};
}

to_value! {
    for Value { value => value }
    for () { _ => Value::Record(Arc::default()) }
    for Arc<str> { text => Value::String(text) }
    for Map<'_, &Value> { map => Value::Record(map.0.clone()) }
    for bool { truth => Value::Bool(truth) }
    for i64 { number => Value::Int(number) }
    for f64 { number => Value::Float(number) }
    for Arc<FileRef> { file => Value::File(file) }
    <T> for Option<T> { value => value.map_or(Value::Null, T::to_value) }
    <T> for OrMock<T> { result => match result { OrMock::Real(real) => real.to_value(), OrMock::Mock(mock) => mock } }
    <T> for Vec<T> { items => Value::list(items.into_iter().map(T::to_value)) }
    <T> for Vec<(Arc<str>, T)> { map => Value::record(map.into_iter().map(|(key, value)| (key, value.to_value()))) }
}

/// A field without a key is a `fields` group, which is read from the same record.
macro_rules! arguments {
    (@read $record:ident, $ty:ty) => { <$ty>::read($record)? };
    (@read $record:ident, $ty:ty, $key:literal) => { field($record, $key)? };
    ($(#[$attribute:meta])* $name:ident $(<$a:lifetime>)? { $($field:ident: $ty:ty $(= $key:literal)?,)* }) => {
        #[derive(Clone, Copy)]
        $(#[$attribute])*
        pub struct $name $(<$a>)? { $(pub $field: $ty,)* }

        impl $(<$a>)? $name $(<$a>)? {
            pub fn read(record: &$($a)? Record) -> Res<Self> {
                Ok(Self { $($field: arguments!(@read record, $ty $(, $key)?),)* })
            }
        }

        impl<'v $(: $a, $a)?> FromValue<'v> for $name $(<$a>)? {
            fn from_value(value: &'v Value) -> Option<Self> {
                if let Value::Record(record) = value { Self::read(record).ok() } else { None }
            }
        }
    };
}

macro_rules! choice {
    ($name:ident { $first:ident = $first_text:literal, $($case:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { #[default] $first, $($case,)* }

        #[allow(dead_code)]
        impl $name {
            pub fn as_str(self) -> &'static str {
                [$first_text, $($text,)*][self as usize]
            }
        }

        impl FromValue<'_> for $name {
            fn from_value(value: &Value) -> Option<Self> {
                match value.as_str() {
                    None | Some($first_text) => Some(Self::$first),
                    $(Some($text) => Some(Self::$case),)*
                    Some(_) => None,
                }
            }
        }
    };
}

macro_rules! result {
    ($name:ident { $($field:ident: $ty:ty = $key:literal,)* }) => {
        #[derive(Clone)]
        pub struct $name { $(pub $field: $ty,)* }

        impl ToValue for $name {
            fn to_value(self) -> Value {
                static BLANK: LazyLock<Record> = LazyLock::new(|| blank(&[$($key,)*]));
                filled(&BLANK, &mut [$(self.$field.to_value(),)*])
            }
        }
    };
}

fn blank(keys: &[&str]) -> Record {
    keys.iter().map(|&key| (key.into(), Value::Null)).collect()
}

/// A copy of `blank` shares its keys.
fn filled(blank: &Record, values: &mut [Value]) -> Value {
    let mut record = blank.clone();
    record.values_mut().zip(values).for_each(|(field, value)| std::mem::swap(field, value));
    Value::Record(Arc::new(record))
}

/// The result of a kind that asks for a test's mock itself, or that gives an old program its old result.
pub(crate) enum OrMock<R> {
    Real(R),
    Mock(Value),
}

impl<R> From<R> for OrMock<R> {
    fn from(result: R) -> Self {
        OrMock::Real(result)
    }
}

macro_rules! dispatch {
    ($cx:ident, $input:ident, $ty:ident; $($kind:literal => $call:expr => $result:ty,)*) => {
        /// Boxed, so that a node pays only for the size of its own kind's future.
        pub(crate) fn dispatch<'a>(
            $cx: &'a Cx,
            kind: &str,
            $input: &'a Record,
            $ty: Option<&'a Type>,
        ) -> Res<LocalBoxFuture<'a, Res<Value>>> {
            match kind {
                $($kind => Ok(Box::pin(async move { Ok(OrMock::<$result>::from($call.await?).to_value()) })),)*
                _ => Err(damaged(&format!("the unknown kind `{kind}`"))),
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/declared.rs"));
