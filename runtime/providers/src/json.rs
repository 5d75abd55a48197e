//! Small helpers for the JSON of requests and replies.

use serde::Serialize;
use serde_json::{Map, Value as Json};

/// An object that takes its values, where `json!` would copy them.
pub(crate) fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    Json::Object(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

/// Sets a field of an object, if there is a value.
pub fn set(target: &mut Json, key: &str, value: Option<impl Serialize>) {
    if let (Json::Object(fields), Some(Ok(value))) = (target, value.map(serde_json::to_value)) {
        fields.insert(key.to_owned(), value);
    }
}

pub(crate) fn text_of(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub fn items_of(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub fn count_of(json: &Json) -> u64 {
    json.as_u64().unwrap_or(0)
}

/// Moves a part out of `json`, or gives `null`.
pub(crate) fn take(json: &mut Json, pointer: &str) -> Json {
    json.pointer_mut(pointer).map(Json::take).unwrap_or_default()
}

/// Adds to the end of a text field.
pub(crate) fn append(fields: &mut Map<String, Json>, key: &str, more: &str) {
    match fields.get_mut(key) {
        Some(Json::String(text)) => text.push_str(more),
        _ => drop(fields.insert(key.to_owned(), more.into())),
    }
}

/// Whether an object has nothing but these fields and empty ones.
pub(crate) fn has_only(json: &Json, known: &[&str]) -> bool {
    json.as_object().is_some_and(|fields| fields.iter().all(|(key, value)| known.contains(&&**key) || is_empty(value)))
}

pub(crate) fn is_empty(json: &Json) -> bool {
    json.is_null() || json.as_array().is_some_and(Vec::is_empty)
}

pub(crate) fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
