//! A file's bytes as JSON, whether they are JSON or YAML.

use std::borrow::Cow;
use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value as Json};

/// As serde_json has it.
const MAX_DEPTH: usize = 128;

/// The values that the anchors and aliases of one document's files may copy. Long text counts as several.
pub(crate) const MAX_COPIES: usize = 1_000_000;

pub(crate) fn parse(bytes: &[u8], copies_left: &mut usize) -> Result<Json, String> {
    let text = decode(bytes);
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_start().starts_with('{') {
        return yaml(text, copies_left).map_err(|why| format!("it cannot be read as YAML: {why}"));
    }
    // YAML may start with a brace too, and it takes JSON that has trailing commas.
    serde_json::from_str(text)
        .or_else(|error| yaml(text, copies_left).map_err(|_| format!("it cannot be read as JSON: {error}")))
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes),
    };
    String::from_utf16_lossy(&bytes.as_chunks::<2>().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).into()
}

#[derive(Clone)]
struct Value {
    json: Json,
    size: usize,
    depth: usize,
}

/// A list or a mapping whose end has not come yet.
struct Open {
    value: Value,
    anchor: usize,
    key: Option<String>,
}

impl Open {
    fn new(json: Json, anchor: usize) -> Open {
        Open { value: Value { json, size: 1, depth: 1 }, anchor, key: None }
    }

    fn wants_key(&self) -> bool {
        self.value.json.is_object() && self.key.is_none()
    }

    fn add(&mut self, part: Value) {
        self.value.size += part.size;
        self.value.depth = self.value.depth.max(part.depth + 1);
        match (&mut self.value.json, self.key.take(), part.json) {
            (Json::Array(items), _, item) => items.push(item),
            (_, None, Json::String(key)) => self.key = Some(key),
            (_, None, key) => {
                self.key = Some(if key.is_array() || key.is_object() { "?".into() } else { key.to_string() })
            }
            (Json::Object(fields), Some(key), merged) if key == "<<" => merge(fields, merged),
            (mapping, Some(key), value) => mapping[key] = value,
        }
    }
}

/// A mapping's own keys win over merged ones, and of those the first.
fn merge(fields: &mut Map<String, Json>, merged: Json) {
    match merged {
        Json::Array(several) => several.into_iter().for_each(|one| merge(fields, one)),
        Json::Object(more) => {
            for (key, value) in more {
                fields.entry(key).or_insert(value);
            }
        }
        _ => {}
    }
}

/// The first document of the text.
fn yaml(text: &str, copies_left: &mut usize) -> Result<Json, String> {
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Value> = HashMap::new();
    let mut copy = |value: &Value| {
        *copies_left = copies_left.saturating_sub(value.size);
        (*copies_left > 0)
            .then(|| value.clone())
            .ok_or_else(|| format!("its aliases copy more than {MAX_COPIES} values"))
    };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| format!("{} on line {}", error.info(), error.marker().line()))?;
        let too_deep = || format!("it nests more than {MAX_DEPTH} deep on line {}", span.start.line());
        let (value, anchor) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() >= MAX_DEPTH => return Err(too_deep()),
            Event::SequenceStart(anchor, _) => {
                open.push(Open::new(Json::Array(Vec::new()), anchor));
                continue;
            }
            Event::MappingStart(anchor, _) => {
                open.push(Open::new(Json::Object(Map::new()), anchor));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some(ended) => (ended.value, ended.anchor),
                None => continue,
            },
            Event::Scalar(text, style, anchor, tag) => {
                let is_text = style != ScalarStyle::Plain
                    || tag.is_some_and(|tag| tag.suffix == "str")
                    || open.last().is_some_and(Open::wants_key);
                let size = 1 + text.len() / 128;
                let json = if is_text { None } else { plain(&text) }.unwrap_or_else(|| text.into_owned().into());
                (Value { json, size, depth: 0 }, anchor)
            }
            Event::Alias(anchor) => match anchors.get(&anchor) {
                Some(value) if open.len() + value.depth > MAX_DEPTH => return Err(too_deep()),
                Some(value) => (copy(value)?, 0),
                // It stands inside its own anchor, as in a recursive schema. An empty schema admits anything.
                None => (Value { json: Json::Object(Map::new()), size: 1, depth: 1 }, 0),
            },
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, copy(&value)?);
        }
        match open.last_mut() {
            Some(parent) => parent.add(value),
            None => return Ok(value.json),
        }
    }
    Ok(Json::Null)
}

/// What YAML 1.2 makes of a scalar without quotes, unless it is text. So `no` and `2024-01-01` are text.
fn plain(text: &str) -> Option<Json> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Json::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => match text.parse::<i64>() {
            Ok(number) => Some(number.into()),
            Err(_) => serde_json::Number::from_f64(text.parse().ok()?).map(Json::Number),
        },
    }
}
