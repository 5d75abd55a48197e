//! The mappings that `mapColumns` keeps in a store.

use flow_machine::short_hash;
use flow_protocol::{Entry, Partition, Read, StoreCall, StoreOperation, StoreReply, Write};

use crate::declared::*;
use crate::stores::{entry, read_store, with_ids};

/// It is a part of each key, so entries of another format are never found.
const FORMAT: u32 = 1;

pub(crate) async fn mapping_key(_: &Cx, args: args::MappingKey<'_>) -> Res<results::MappingKey> {
    Ok(results::MappingKey { key: short_hash(&json!([FORMAT, args.of.to_json()]).to_string(), 8).into() })
}

/// An entry that does not fit counts as none, and is replaced.
pub(crate) async fn read_mapping(cx: &Cx, args: args::ReadMapping<'_>, ty: Option<&Type>) -> Res<results::ReadMapping> {
    let read = StoreOperation::Read(Read { select: with_ids([args.key]), ..Read::default() });
    let found = call(cx, args.store, args.collection, read).await?.found.pop();
    let value = found.map(|found| Value::from_json(&found.entry.data["value"]));
    let value = value.and_then(|value| validate(cx.program(), &value, ty?, None).ok());
    Ok(results::ReadMapping { value: value.unwrap_or_default() })
}

pub(crate) async fn write_mapping(cx: &Cx, args: args::WriteMapping<'_>) -> Res<()> {
    let data = json!({ "format": FORMAT, "value": args.value.to_json() });
    let entry = Entry { data, ..entry(cx, args.key, args.text) };
    let write = StoreOperation::Write(Write { put: vec![entry], ..Write::default() });
    call(cx, args.store, args.collection, write).await.map(drop)
}

async fn call(cx: &Cx, store: Option<&Arc<Resource>>, collection: &str, operation: StoreOperation) -> Res<StoreReply> {
    let partition =
        Partition { kind: "mapColumns".to_owned(), collection: collection.to_owned(), scope: String::new() };
    cx.call(StoreCall::new(read_store(store)?, partition, operation)).await
}
