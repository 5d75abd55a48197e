//! SQLite's five sorts of value, and the types that its columns declare.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flow_ir::{SqlType, Value};
use flow_protocol::FlowError;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, Error};
use serde_json::Value as Json;

use crate::Res;
use crate::sql::float;

/// By SQLite's rules of affinity, and then by the names that people use.
pub(super) fn sql_type(declared: Option<&str>) -> SqlType {
    let declared = declared.unwrap_or_default().to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match &*declared {
        "date" => SqlType::Date,
        "json" => SqlType::Json,
        _ if has(&["interval", "point"]) => SqlType::Unknown,
        _ if has(&["int"]) => SqlType::Int,
        _ if has(&["char", "clob", "text"]) => SqlType::Text,
        _ if has(&["blob"]) => SqlType::Bytes,
        _ if has(&["real", "floa", "doub"]) => SqlType::Float,
        _ if has(&["bool"]) => SqlType::Bool,
        _ if has(&["datetime", "timestamp"]) => SqlType::Time,
        _ if has(&["numeric", "decimal"]) => SqlType::Decimal,
        _ => SqlType::Unknown,
    }
}

/// Whether a `json` column would give it back as another value, were it bound as for any other column.
pub(super) fn differs_as_json(value: &Value) -> bool {
    matches!(value, Value::String(_) | Value::Bool(_) | Value::Time(_))
}

pub(super) fn bound(value: &Value, ty: Option<&SqlType>) -> Stored {
    match value {
        _ if matches!(ty, Some(SqlType::Json)) && differs_as_json(value) => Stored::Text(value.to_json().to_string()),
        Value::Null => Stored::Null,
        Value::Bool(truth) => Stored::Integer(i64::from(*truth)),
        Value::Int(number) | Value::Duration(number) => Stored::Integer(*number),
        Value::Float(number) => Stored::Real(*number),
        Value::String(text) => Stored::Text(text.to_string()),
        // As `current_timestamp` writes it, so that the two compare, and so that the texts sort as the times do.
        Value::Time(time) => Stored::Text(time.to_string().trim_end_matches('Z').replace('T', " ")),
        other => Stored::Text(other.to_json().to_string()),
    }
}

pub(super) fn read(value: ValueRef, column: &str) -> Res<Json> {
    let not_text = |_| FlowError::validation(format!("`{column}` has text that is not UTF-8. Cast it to `blob`."));
    Ok(match value {
        ValueRef::Null => Json::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => float(number),
        ValueRef::Text(text) => std::str::from_utf8(text).map_err(not_text)?.into(),
        ValueRef::Blob(bytes) => BASE64_STANDARD.encode(bytes).into(),
    })
}

/// As in SQLite's own shell, `base64` makes bytes of a text, and a text of bytes.
pub(super) fn add_base64(db: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("base64", 1, flags, |call| match call.get_raw(0) {
        ValueRef::Null => Ok(Stored::Null),
        ValueRef::Blob(bytes) => Ok(Stored::Text(BASE64_STANDARD.encode(bytes))),
        ValueRef::Text(text) if let Ok(bytes) = BASE64_STANDARD.decode(text) => Ok(Stored::Blob(bytes)),
        _ => Err(Error::UserFunctionError("`base64` takes bytes, or a text in base64".into())),
    })
}
