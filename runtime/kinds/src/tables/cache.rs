//! The mappings that `mapColumns` keeps in a store.

use flow_ir::{Type, Value};
use flow_protocol::{Entry, Partition, Read, Select, Store, StoreCall, StoreOperation, StoreReply, Write};
use serde_json::json;

use crate::memory::read_store;
use crate::model::Fields;
use crate::scope::short_hash;
use crate::{Cx, Res, validate};

/// It is a part of each key, so entries of another format are never found.
const FORMAT: u32 = 1;

pub(super) fn key(fields: Fields) -> Value {
    Value::record([("key", Value::string(short_hash(&json!([FORMAT, fields.get("of").to_json()]).to_string(), 8)))])
}

/// An entry that does not fit counts as none, and is replaced.
pub(super) async fn read(cx: &Cx, fields: Fields<'_>, ty: Option<&Type>) -> Res<Value> {
    let select = Select { ids: Some(vec![fields.string("key")]), ..Select::default() };
    let found = call(cx, fields, StoreOperation::Read(Read { select, ..Read::default() })).await?.found.pop();
    let value = found.map(|found| Value::from_json(&found.entry.data["value"]));
    let value = value.and_then(|value| validate(cx.program(), &value, ty?, None).ok());
    Ok(Value::record([("value", value.unwrap_or_default())]))
}

pub(super) async fn write(cx: &Cx, fields: Fields<'_>) -> Res<Value> {
    let entry = Entry {
        id: fields.string("key"),
        text: fields.string("text"),
        data: json!({ "format": FORMAT, "value": fields.get("value").to_json() }),
        time_ms: cx.clock().unix_ms,
        ..Entry::default()
    };
    call(cx, fields, StoreOperation::Write(Write { put: vec![entry], ..Write::default() })).await?;
    Ok(Value::Record(Default::default()))
}

async fn call(cx: &Cx, fields: Fields<'_>, operation: StoreOperation) -> Res<StoreReply> {
    let store = fields.resource("store").map_or(Ok(Store::Sqlite { path: None }), |store| read_store(store))?;
    let partition =
        Partition { kind: "mapColumns".to_owned(), collection: fields.string("collection"), scope: String::new() };
    cx.call(StoreCall::new(store, shelf, operation)).await
}
