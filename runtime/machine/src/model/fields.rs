//! Reading the fields of a node or a resource. They were bound to their signature, so each has its declared type.

use std::sync::Arc;

use flow_ir::{FileRef, Record, Resource, Secret, Value};

use crate::Res;
use crate::eval::unexpected;

#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a Record);

impl<'a> Fields<'a> {
    pub fn of(value: &'a Value) -> Option<Fields<'a>> {
        match value {
            Value::Record(record) => Some(Fields(record)),
            _ => None,
        }
    }

    pub fn get(self, name: &str) -> &'a Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.get(name).as_str()
    }

    pub fn string(self, name: &str) -> String {
        self.text(name).unwrap_or_default().to_owned()
    }

    pub fn flag(self, name: &str) -> bool {
        *self.get(name) == Value::Bool(true)
    }

    pub fn float(self, name: &str) -> Option<f64> {
        self.get(name).as_float()
    }

    /// An `int`, or a duration in milliseconds.
    pub fn number<N: TryFrom<i64>>(self, name: &str) -> Option<N> {
        match *self.get(name) {
            Value::Int(number) | Value::Duration(number) => number.try_into().ok(),
            _ => None,
        }
    }

    pub fn record(self, name: &str) -> Option<Fields<'a>> {
        Fields::of(self.get(name))
    }

    pub fn list(self, name: &str) -> &'a [Value] {
        match self.get(name) {
            Value::List(items) => items,
            _ => &[],
        }
    }

    pub fn records(self, name: &str) -> impl Iterator<Item = Fields<'a>> + use<'a> {
        self.list(name).iter().filter_map(Fields::of)
    }

    /// `None` if the list was left out.
    pub fn strings(self, name: &str) -> Option<Vec<String>> {
        let strings = self.list(name).iter().filter_map(Value::as_str).map(str::to_owned);
        (!self.get(name).is_null()).then(|| strings.collect())
    }

    pub fn files(self, name: &str) -> impl Iterator<Item = &'a Arc<FileRef>> + use<'a> {
        self.list(name).iter().filter_map(|item| match item {
            Value::File(file) => Some(file),
            _ => None,
        })
    }

    pub fn secret(self, name: &str) -> Option<Secret> {
        match self.get(name) {
            Value::Secret(secret) => Some(secret.clone()),
            _ => None,
        }
    }

    pub fn secrets(self, name: &str) -> Vec<(String, Secret)> {
        let Some(map) = self.record(name) else { return Vec::new() };
        map.0.keys().filter_map(|key| Some((key.to_string(), map.secret(key)?))).collect()
    }

    pub fn resource(self, name: &str) -> Option<&'a Arc<Resource>> {
        resource(self.get(name))
    }

    pub fn connected(self, name: &str) -> Res<&'a Arc<Resource>> {
        self.resource(name).ok_or_else(|| unexpected(self.get(name), "a resource"))
    }

    pub fn resources(self, name: &str) -> impl Iterator<Item = &'a Arc<Resource>> + use<'a> {
        self.list(name).iter().filter_map(resource)
    }
}

fn resource(value: &Value) -> Option<&Arc<Resource>> {
    match value {
        Value::Resource(resource) => Some(resource),
        _ => None,
    }
}
