//! The stores, and what all memories share. Each memory is written once, over the operations that every store has.

pub(crate) mod ask;
mod memory;
mod reuse;
mod scripts;
pub(crate) mod words;

use flow_protocol::Store;
use serde_json::Map;

pub(crate) use self::memory::{Memory, Query, entry, owner, that_are, with_fields, with_ids};
pub(crate) use self::reuse::stored_id;
use crate::declared::*;
use crate::models::usage;

/// With none, it is the embedded file.
pub fn read_store(store: Option<&Arc<Resource>>) -> Res<Store> {
    let Some(store) = store else { return Ok(Store::Sqlite { path: None }) };
    let fields = &store.fields;
    Ok(match &*store.kind {
        args::Sqlite::KIND => Store::Sqlite { path: args::Sqlite::read(fields)?.path.map(str::to_owned) },
        args::Postgres::KIND => Store::Postgres { url: args::Postgres::read(fields)?.url.clone() },
        args::Mongodb::KIND => {
            let args::Mongodb { url, database } = args::Mongodb::read(fields)?;
            Store::Mongodb { url: url.clone(), database: database.to_owned() }
        }
        args::Milvus::KIND => {
            let args::Milvus { url, token } = args::Milvus::read(fields)?;
            Store::Milvus { url: url.clone(), token: token.cloned() }
        }
        args::Neo4j::KIND => {
            let args::Neo4j { url, user, password } = args::Neo4j::read(fields)?;
            Store::Neo4j { url: url.clone(), user: user.to_owned(), password: password.clone() }
        }
        _ => return Err(unknown(store)),
    })
}

pub(crate) fn unknown(resource: &Resource) -> FlowError {
    damaged(&format!("the unknown kind `{}`", resource.kind))
}

/// A stored value comes from outside: another flow, or an earlier version of this one, may have written it.
pub(crate) fn validated(cx: &Cx, value: &Value, ty: Option<&Type>, what: impl FnOnce() -> String) -> Res<Value> {
    validate(cx.program(), value, ty.unwrap_or(&Type::Json), None)
        .map_err(|mismatch| FlowError::validation(format!("{} does not fit its type: {mismatch}", what())))
}

pub(crate) fn one_field(name: &str, value: impl Into<Json>) -> Map<String, Json> {
    Map::from_iter([(name.to_owned(), value.into())])
}

pub(crate) fn map_value(fields: &Map<String, Json>) -> Value {
    Value::record(fields.iter().map(|(name, value)| (name.as_str(), Value::from_json(value))))
}

/// A string as it is, and anything else as JSON.
pub(crate) fn as_text(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

/// The result of each write that may call a model.
pub(crate) fn written(cx: &Cx, id: String) -> results::SemanticMemoryStore {
    results::SemanticMemoryStore { id: stored_id(cx, id), usage: usage(cx), cost_usd: cx.spend().cost_usd }
}
