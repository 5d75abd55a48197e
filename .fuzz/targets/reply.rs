//! What the reply reader accepts fits its type, and valid JSON of a type is read as itself.
#![no_main]

#[expect(dead_code, reason = "the reader's own tests use the rest")]
#[path = "../../runtime/reply/tests/types.rs"]
mod types;

use std::sync::{Arc, LazyLock};

use flow_ir::{Field, Program, Type, Value};
use flow_reply::{Reader, calls_in_reply, calls_in_text, parse, parse_arguments, without_reasoning};
use serde_json::Value as Json;

static PROGRAM: LazyLock<Program> = LazyLock::new(types::program);

libfuzzer_sys::fuzz_target!(|reply: &str| {
    let reader = Reader { program: &PROGRAM, files: &[] };
    for ty in PROGRAM.types.values() {
        match reader.read(reply, ty) {
            Ok(value) => {
                assert!(fits(&value, ty), "{value:?} is no {ty}");
                assert_eq!(reader.read(&value.to_json().to_string(), ty), Ok(value), "as {ty}");
            }
            Err(problems) => assert!(!problems.to_string().is_empty()),
        }
    }

    if let Ok(json) = serde_json::from_str::<Json>(reply) {
        match parse(reply) {
            Ok(read) => {
                assert!(is_same(&read, &json), "{read} is not {json}");
                assert_eq!(reader.read(reply, &type_of(&read)), Ok(Value::from_json(&read)));
            }
            Err(error) => assert!(error.to_string().contains("each key only once"), "{error}"),
        }
    }

    assert!(reply.ends_with(without_reasoning(reply)));
    let whole = calls_in_reply(&parse_arguments(reply).unwrap_or_else(|_| reply.into()));
    for call in calls_in_text(reply, &["search"]).into_iter().chain(whole.unwrap_or_default().0) {
        assert!(call.arguments.map_or(true, |arguments| arguments.is_object() && !call.name.is_empty()));
    }
});

/// Written apart from the reader, and with no leniency.
fn fits(value: &Value, ty: &Type) -> bool {
    match (PROGRAM.resolve(ty), value) {
        (Type::Json, _) | (Type::Optional(_), Value::Null) => true,
        (Type::Bool, Value::Bool(_)) | (Type::String, Value::String(_)) => true,
        (Type::Time, Value::Time(_)) => true,
        (Type::Duration, Value::Duration(millis)) => *millis >= 0,
        (Type::StringLiteral(wanted), Value::String(text)) => wanted == text,
        (Type::Int(range), Value::Int(number)) => range.is_none_or(|(low, high)| (low..=high).contains(number)),
        (Type::Float(range), Value::Float(number)) => {
            number.is_finite() && range.is_none_or(|(low, high)| (low..=high).contains(number))
        }
        (ty @ (Type::Optional(_) | Type::Union(_)), _) => ty.parts().any(|case| fits(value, case)),
        (Type::List(item), Value::List(items)) => items.iter().all(|value| fits(value, item)),
        (Type::Map(item), Value::Record(entries)) => entries.values().all(|value| fits(value, item)),
        (Type::Record(fields), Value::Record(given)) => {
            given.keys().eq(fields.iter().map(|field| &field.name))
                && given.values().zip(fields.iter()).all(|(value, field)| fits(value, &field.ty))
        }
        _ => false,
    }
}

/// A narrow type of which `json` is a value.
fn type_of(json: &Json) -> Type {
    match json {
        Json::Null => Type::String.optional(),
        Json::Bool(_) => Type::Bool,
        Json::Number(number) => number.as_i64().map_or(Type::FLOAT, Type::IntLiteral),
        Json::String(text) => Type::StringLiteral(text.as_str().into()),
        Json::Array(items) => Type::list(Type::Union(items.iter().map(type_of).collect::<Arc<[Type]>>())),
        Json::Object(fields) => Type::record(fields.iter().map(|(key, json)| Field::new(&**key, type_of(json)))),
    }
}

/// Numbers are compared by value, since `-0` is an int to the reader and a float to serde.
fn is_same(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) if !(a.is_i64() && b.is_i64()) => a.as_f64() == b.as_f64(),
        (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Json::Object(a), Json::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        _ => a == b,
    }
}
