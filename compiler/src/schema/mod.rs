//! JSON Schemas as Flow types. What a type cannot say becomes `json`.

mod alternatives;
mod gathered;
mod operations;
mod shared;
mod tools;

use flow_ir::Type;
use serde_json::Value as Json;

pub use operations::{operation_fields, operation_result};
pub(crate) use tools::{tool_parameters, tool_result};

/// Finds one of an API's shared schemas by its name.
pub type FindSchema<'a> = &'a dyn Fn(&str) -> Option<&'a Json>;

fn scalar(name: &str, low: Option<f64>, high: Option<f64>) -> Type {
    let range = low.or(high).map(|_| (low.unwrap_or(f64::MIN), high.unwrap_or(f64::MAX)));
    match name {
        "string" => Type::String,
        "boolean" => Type::Bool,
        "null" => Type::Null,
        "integer" => Type::Int(range.map(|(low, high)| (low.ceil() as i64, high.floor() as i64))),
        "number" => Type::Float(range),
        _ => Type::Json,
    }
}

fn literal(value: &Json) -> Type {
    match value {
        Json::Null => Type::Null,
        Json::String(text) => Type::StringLiteral(text.as_str().into()),
        Json::Bool(truth) => Type::BoolLiteral(*truth),
        other => other.as_i64().map_or(Type::Json, Type::IntLiteral),
    }
}

fn union(cases: Vec<Type>) -> Type {
    if cases.is_empty() || cases.contains(&Type::Json) { Type::Json } else { Type::union(&cases) }
}

/// Whether it says outright that it takes fields that it does not list.
fn is_open(schema: &Json) -> bool {
    schema.get("additionalProperties").is_some_and(|others| *others != false)
}
