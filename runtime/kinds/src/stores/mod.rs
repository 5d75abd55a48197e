//! The memories. Each is written once, over the four operations that every store has.

mod ask;
mod blackboard;
mod buffer;
mod episodic;
mod graph;
mod ingest;
mod scripts;
mod search;
mod semantic;
mod session;
mod shelf;
mod sources;
mod tokens;
mod tools;
mod turn;
mod words;
mod working;
mod writes;

use flow_ir::{Type, Value};
use flow_protocol::{ErrorType, FlowError};
use serde_json::{Map, Value as Json};

use self::shelf::Memory;
pub(crate) use self::shelf::read_store;
pub(crate) use self::tools::MemoryTool;
pub(crate) use self::turn::{Recollection, Turn, recall, record};
pub(crate) use self::working::WorkingMemories;
pub(crate) use self::writes::Writes;
use crate::eval::{damaged, int};
use crate::model::{Fields, spend_fields};
use crate::{Cx, Res, validate};

/// Runs `retrieve`, or an operation of a memory.
pub(crate) async fn run(cx: &Cx, kind: &str, fields: Fields<'_>, ty: Option<&Type>) -> Res<Value> {
    if kind == "retrieve" {
        return search::retrieve(cx, fields).await;
    }
    let (owner, operation) = kind.split_once('.').ok_or_else(|| unknown(kind))?;
    let memory = &Memory::open(cx, fields.connected("self")?)?;
    match owner {
        "memory" => turn::run(cx, operation, fields).await,
        "session" => session::run(cx, memory, operation, fields, ty).await,
        "contextBuffer" => buffer::run(cx, memory, operation, fields).await,
        "workingMemory" => working::run(cx, memory.resource, operation, fields, ty),
        "semanticMemory" => semantic::run(cx, memory, operation, fields).await,
        "episodicMemory" => episodic::run(cx, memory, operation, fields).await,
        "knowledgeGraph" => graph::run(cx, memory, operation, fields).await,
        "blackboard" => blackboard::run(cx, memory, operation, fields, ty).await,
        _ => Err(unknown(kind)),
    }
}

fn unknown(kind: &str) -> FlowError {
    damaged(&format!("the unknown kind `{kind}`"))
}

fn not_found(message: String) -> FlowError {
    FlowError::new(ErrorType::NotFound, message)
}

/// A stored value comes from outside: another flow, or an earlier version of this one, may have written it.
fn stored(cx: &Cx, value: &Value, ty: Option<&Type>, what: impl FnOnce() -> String) -> Res<Value> {
    validate(cx.program(), value, ty.unwrap_or(&Type::Json), None)
        .map_err(|mismatch| FlowError::validation(format!("{} does not fit its type: {mismatch}", what())))
}

fn object(value: &Value) -> Map<String, Json> {
    match value.to_json() {
        Json::Object(fields) => fields,
        _ => Map::new(),
    }
}

fn one_field(name: &str, value: impl Into<Json>) -> Map<String, Json> {
    Map::from_iter([(name.to_owned(), value.into())])
}

fn map_value(fields: &Map<String, Json>) -> Value {
    Value::record(fields.iter().map(|(name, value)| (name.as_str(), Value::from_json(value))))
}

/// A string as it is, and anything else as JSON.
fn as_text(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

/// A result, with the `usage` and `costUsd` that its kind may declare.
fn result(cx: &Cx, fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    Value::record(fields.into_iter().chain(spend_fields(cx.spend())))
}

fn written(cx: &Cx, id: String) -> Value {
    result(cx, [("id", Value::string(cx.run.writes.stored_id(cx, id)))])
}

fn deleted(count: impl TryInto<i64>) -> Value {
    Value::record([("deleted", int(count))])
}

fn listed(cx: &Cx, name: &'static str, items: impl IntoIterator<Item = Value>) -> Value {
    let items = Vec::from_iter(items);
    result(cx, [("count", int(items.len())), (name, Value::list(items))])
}
