//! Makes one small change in a JSON tree, mostly from parts that it already has.

use rand::prelude::*;
use serde_json::{Value as Json, json};

pub fn edit(root: &mut Json, random: &mut StdRng) {
    let mut parts = Vec::new();
    collect(root, "", &mut parts);
    let position = random.random_range(..parts.len());
    let (key, part) = parts[position];
    // A part from under the same key, or of the same shape, is likely to be taken in this one's place.
    let likeness = random.random_range(0..9);
    let alike = parts.iter().filter(|(other_key, other)| match likeness {
        0..4 => *other_key == key,
        4..8 => shape(other) == shape(part),
        _ => true,
    });
    let other = alike.choose(random).map_or(Json::Null, |(_, other)| (*other).clone());
    let Some(part) = nth(root, &mut { position }) else { return };
    match (part, random.random_range(0..4)) {
        (Json::Bool(truth), _) => *truth = !*truth,
        (part @ Json::Number(_), 0 | 1) => *part = json!(random.random_range(0..4)),
        (part @ Json::Number(_), 2) => {
            *part = json!([-1, u32::MAX.into(), i64::MAX, i64::MIN].choose(random));
        }
        (Json::String(text), 0) => text.truncate(text.floor_char_boundary(random.random_range(..=text.len()))),
        (Json::Array(items), 0) if !items.is_empty() => drop(items.remove(random.random_range(..items.len()))),
        (Json::Array(items), 1) => items.extend(other.get(0).cloned()),
        (Json::Array(items), 2) => items.shuffle(random),
        (Json::Object(fields), 0) if fields.len() > 1 => fields.retain(|_, _| random.random_bool(0.8)),
        (part, _) => *part = other,
    }
}

/// The variants of the IR's enums are objects with one key.
fn shape(json: &Json) -> (std::mem::Discriminant<Json>, bool) {
    (std::mem::discriminant(json), json.as_object().is_some_and(|fields| fields.len() == 1))
}

/// Every part in document order, each with the nearest key above it.
fn collect<'a>(json: &'a Json, key: &'a str, parts: &mut Vec<(&'a str, &'a Json)>) {
    parts.push((key, json));
    match json {
        Json::Array(items) => items.iter().for_each(|item| collect(item, key, parts)),
        Json::Object(fields) => fields.iter().for_each(|(key, value)| collect(value, key, parts)),
        _ => {}
    }
}

fn nth<'a>(json: &'a mut Json, left: &mut usize) -> Option<&'a mut Json> {
    let Some(fewer) = left.checked_sub(1) else { return Some(json) };
    *left = fewer;
    match json {
        Json::Array(items) => items.iter_mut().find_map(|item| nth(item, left)),
        Json::Object(fields) => fields.values_mut().find_map(|value| nth(value, left)),
        _ => None,
    }
}
