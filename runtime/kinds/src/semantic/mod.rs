//! `semanticMemory`: texts, found by meaning. An entry's fields are its metadata.

use flow_ir::Value;
use flow_protocol::{Entry, Select};

use super::search::Passage;
use super::shelf::{Memory, entry};
use super::{deleted, listed, object, unknown, written};
use crate::model::Fields;
use crate::{Cx, Res};

pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, operation: &str, input: Fields<'_>) -> Res<Value> {
    let id = input.text("id").map(str::to_owned);
    let filter = Select { fields: object(input.get("filter")), ..Select::default() };
    match operation {
        "store" => {
            let (id, fields) = (id.unwrap_or_else(|| cx.call_id()), object(input.get("metadata")));
            memory.put_embedded(cx, Entry { fields, ..entry(cx, &id, input.string("text")) }).await?;
            Ok(written(cx, id))
        }
        "search" => {
            let query = memory.query(cx, input.text("query").unwrap_or_default(), input.number("topK").unwrap_or(1));
            let mut found = memory.nearest(cx, query, filter).await?;
            found.retain(|found| input.float("minSimilarity").is_none_or(|least| found.similarity >= least));
            let passages = found.into_iter().map(|found| Passage { memory: memory.resource, found }.to_value());
            Ok(listed(cx, "results", passages))
        }
        "ingest" => super::ingest::run(cx, memory, input).await,
        "delete" => Ok(deleted(memory.delete(cx, Select { ids: id.map(|id| vec![id]), ..filter }).await?)),
        _ => Err(unknown(operation)),
    }
}
