//! Values. They are immutable and cheap to clone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::{Key, Name, Record, Time, Type, format_duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// The digits of a whole number that came as JSON and does not fit an int. Only the type `json` has such values.
    BigInt(Arc<str>),
    /// Always finite.
    Float(f64),
    String(Arc<str>),
    /// Stands in a record for a string that could not be made. Reading that field fails with this message.
    Unreadable(Arc<str>),
    /// In milliseconds.
    Duration(i64),
    Time(Time),
    List(Arc<Vec<Value>>),
    Record(Arc<Record>),
    File(Arc<FileRef>),
    Secret(Secret),
    Resource(Arc<Resource>),
}

impl Eq for Value {}

/// Refers to bytes in the file store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileRef {
    /// The SHA-256 of the bytes, in hex.
    pub id: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// Only for a program that ingests, and a file that was given by its path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// Where a file was read from, which tells an edited file from another of its name. Parts are joined by `/`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// From the root, with no `/` before it.
    pub absolute: String,
    /// The project's name, and the path from its folder.
    pub in_project: String,
}

impl Origin {
    /// A project may be moved with its documents or without them.
    pub fn is_same(&self, other: &Origin) -> bool {
        self.absolute == other.absolute || self.in_project == other.in_project
    }
}

impl FileRef {
    /// The name without its folders. A store keeps `docs/a.txt` and `a.txt` as one file.
    pub fn base_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

/// Text that may name secrets. It holds no secret's value: whoever makes a call looks those up.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret(pub Arc<[SecretPart]>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SecretPart {
    Text(Arc<str>),
    /// The name of an environment variable.
    Variable(Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    /// A built-in resource kind, or [`Resource::FLOW`] or [`Resource::MCP_TOOL`].
    pub kind: Name,
    /// Where it is declared. Inside a flow that is `path#flow.name`.
    pub key: Key,
    pub name: Name,
    pub doc: Option<Name>,
    /// Every field of its kind, with defaults filled in.
    pub fields: Record,
    pub type_argument: Option<Type>,
}

impl Resource {
    /// A flow used as a tool. `key` finds it in the program.
    pub const FLOW: &'static str = "flow";
    /// One tool of an MCP server. `name` is the server's name for it, and the field `server` is the `mcp` resource.
    pub const MCP_TOOL: &'static str = "mcpTool";
}

impl Secret {
    pub fn text(text: impl Into<Arc<str>>) -> Secret {
        Secret(Arc::new([SecretPart::Text(text.into())]))
    }

    pub fn variable(name: impl Into<Name>) -> Secret {
        Secret(Arc::new([SecretPart::Variable(name.into())]))
    }
}

/// Shows each secret by name.
impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            SecretPart::Text(text) => f.write_str(text),
            SecretPart::Variable(name) => write!(f, "[secret {name}]"),
        })
    }
}

impl Value {
    pub fn string(text: impl Into<Arc<str>>) -> Value {
        Value::String(text.into())
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
        Value::List(Arc::new(items.into_iter().collect()))
    }

    pub fn record<K: Into<Name>>(fields: impl IntoIterator<Item = (K, Value)>) -> Value {
        Value::Record(Arc::new(fields.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Value::Int(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn from_json(json: &Json) -> Value {
        Value::from_json_like(json, None)
    }

    /// Its records share the keys of those in `model`, as the rows of a table share those of the row before.
    fn from_json_like(json: &Json, model: Option<&Value>) -> Value {
        match json {
            Json::Null => Value::Null,
            Json::Bool(truth) => Value::Bool(*truth),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Value::Int(whole),
                None if number.is_u64() => Value::BigInt(number.to_string().into()),
                None => number.as_f64().map(Value::Float).unwrap_or_default(),
            },
            Json::String(text) => Value::string(text.as_str()),
            Json::Array(items) => {
                let first = if let Some(Value::List(model)) = model { model.first() } else { None };
                let mut list = Vec::with_capacity(items.len());
                items.iter().for_each(|item| list.push(Value::from_json_like(item, list.last().or(first))));
                Value::List(Arc::new(list))
            }
            Json::Object(fields) => {
                let model = if let Some(Value::Record(model)) = model { Some(&**model) } else { None };
                let alike = model.filter(|model| model.len() == fields.len());
                let mut record = alike.map_or_else(|| Record::with_capacity(fields.len()), Record::like);
                for (key, item) in fields {
                    let beside = model.and_then(|model| model.values().nth(record.len()));
                    record.set_str(key, Value::from_json_like(item, beside));
                }
                Value::Record(Arc::new(record))
            }
        }
    }

    /// The JSON that people and models see: a duration is `"30s"`, and secrets and resources appear by name.
    pub fn to_json(&self) -> Json {
        self.to_json_with(&mut |_| None)
    }

    /// As [`Value::to_json`], but `special` may choose the JSON of any part, such as a file or a secret.
    pub fn to_json_with(&self, special: &mut dyn FnMut(&Value) -> Option<Json>) -> Json {
        if let Some(json) = special(self) {
            return json;
        }
        crate::with_stack(|| match self {
            Value::Null => Json::Null,
            Value::Bool(truth) => json!(truth),
            Value::Int(number) => json!(number),
            Value::BigInt(digits) => digits.parse().map_or(Json::Null, Json::Number),
            Value::Float(number) => json!(number),
            Value::String(text) => json!(text),
            Value::Unreadable(reason) => json!(format!("[{reason}]")),
            Value::Duration(millis) => json!(format_duration(*millis)),
            Value::Time(time) => json!(time.to_string()),
            Value::List(items) => items.iter().map(|item| item.to_json_with(special)).collect(),
            Value::Record(fields) => {
                Json::Object(fields.iter().map(|(key, item)| (key.to_string(), item.to_json_with(special))).collect())
            }
            Value::File(file) => json!({ "name": file.name, "mediaType": file.media_type, "size": file.size }),
            Value::Secret(secret) => json!(secret.to_string()),
            Value::Resource(resource) => json!(resource.name),
        })
    }
}
