//! Saying where and why a value does not fit its type.

use std::fmt;

use flow_ir::{Name, Type, Value};
use flow_protocol::FlowError;

/// The most characters of a bad value that a message shows.
const EXCERPT: usize = 60;

#[derive(Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// From the bad value outwards.
    pub(crate) path: Vec<Step>,
    reason: String,
    /// The value is of the right sort, but past a range or a limit.
    pub(crate) right_sort: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Key(Name),
    Index(usize),
}

impl Mismatch {
    pub(crate) fn new(reason: String) -> Mismatch {
        Mismatch { path: Vec::new(), reason, right_sort: false }
    }

    pub(crate) fn limit(reason: String) -> Mismatch {
        Mismatch { right_sort: true, ..Mismatch::new(reason) }
    }

    pub(crate) fn expected(ty: &Type, found: &Value) -> Mismatch {
        let example = match ty {
            Type::Duration => ", as text such as \"30s\"".to_owned(),
            Type::Time => format!(", as text with an offset such as \"{}\"", flow_ir::Time::EXAMPLE),
            _ => String::new(),
        };
        Mismatch::new(format!("expected {ty}{example}, found {}", describe(found)))
    }

    pub(crate) fn out_of_range(ty: &Type, found: &Value) -> Mismatch {
        Mismatch::limit(format!("{} is outside {ty}", describe(found)))
    }

    pub fn missing(ty: &Type) -> Mismatch {
        Mismatch::new(format!("missing; expected {ty}"))
    }

    pub fn under(mut self, step: Step) -> Mismatch {
        self.path.push(step);
        self
    }

    /// Whether the value at least had the shape that was wanted.
    pub(crate) fn is_near(&self) -> bool {
        self.right_sort || !self.path.is_empty()
    }

    /// Such as `items[1].n`; empty for the value itself.
    pub fn path(&self) -> String {
        write_path(&self.path)
    }
}

pub fn write_path(outwards: &[Step]) -> String {
    let mut path = String::new();
    for step in outwards.iter().rev() {
        path += &match step {
            Step::Index(index) => format!("[{index}]"),
            Step::Key(key) if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || c == '_') => {
                format!("[{}]", describe(&Value::String(key.clone())))
            }
            Step::Key(key) if path.is_empty() => key.to_string(),
            Step::Key(key) => format!(".{key}"),
        };
    }
    path
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.is_empty() {
            true => f.write_str(&self.reason),
            false => write!(f, "`{}`: {}", self.path(), self.reason),
        }
    }
}

impl From<Mismatch> for FlowError {
    fn from(mismatch: Mismatch) -> FlowError {
        FlowError::validation(mismatch.to_string())
    }
}

/// A few words for a value in a message.
pub fn describe(value: &Value) -> String {
    match value {
        Value::String(text) if let Some((end, _)) = text.char_indices().nth(EXCERPT) => format!("{:?}…", &text[..end]),
        Value::BigInt(digits) if digits.len() > EXCERPT => {
            format!("{}…", digits.chars().take(EXCERPT).collect::<String>())
        }
        Value::BigInt(digits) => digits.to_string(),
        Value::Unreadable(_) => "bytes that are not text".to_owned(),
        Value::List(_) => "a list".to_owned(),
        Value::Record(_) => "a record".to_owned(),
        Value::File(_) => "a file".to_owned(),
        Value::Secret(_) => "a secret".to_owned(),
        Value::Resource(resource) => format!("the resource `{}`", resource.name),
        Value::Duration(millis) => flow_ir::format_duration(*millis),
        scalar => scalar.to_json().to_string(),
    }
}
