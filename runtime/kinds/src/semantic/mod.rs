//! Memories that are searched: texts, found by meaning, and episodes. A text's metadata is its entry's fields.

mod collection;
pub(crate) mod episodic;
mod ingest;
mod sources;

use flow_protocol::{Entry, Found, Select};

pub(crate) use self::collection::Collection;
pub(crate) use self::episodic::*;
pub(crate) use self::ingest::semantic_memory_ingest;
use crate::declared::*;
use crate::models::usage;
use crate::stores::{Query, entry, map_value, with_fields, written};

pub(crate) async fn semantic_memory_store(
    cx: &Cx,
    args: args::SemanticMemoryStore<'_>,
) -> Res<results::SemanticMemoryStore> {
    let id = args.id.map_or_else(|| cx.call_id(), str::to_owned);
    Collection::open(args.this)?
        .put(cx, Entry { fields: args.metadata.to_json(), ..entry(cx, &id, args.text) })
        .await?;
    Ok(written(cx, id))
}

pub(crate) async fn semantic_memory_search(
    cx: &Cx,
    args: args::SemanticMemorySearch<'_>,
) -> Res<results::SemanticMemorySearch> {
    let collection = Collection::open(args.this)?;
    let query = Query::new(cx, args.query, args.top_k as u32, collection.half_life);
    let mut found = collection.search(cx, query, with_fields(args.filter.to_json())).await?;
    found.retain(|found| args.min_similarity.is_none_or(|least| found.similarity >= least));
    let count = found.len() as i64;
    let results = found.into_iter().map(|found| Hit { memory: args.this, found }.passage()).collect();
    Ok(results::SemanticMemorySearch { results, count, usage: usage(cx), cost_usd: cx.spend().cost_usd })
}

pub(crate) async fn semantic_memory_delete(
    cx: &Cx,
    args: args::SemanticMemoryDelete<'_>,
) -> Res<results::SemanticMemoryDelete> {
    let ids = args.id.map(|id| vec![id.to_owned()]);
    let select = Select { ids, ..with_fields(args.filter.unwrap_or_default().to_json()) };
    Ok(results::SemanticMemoryDelete { deleted: Collection::open(args.this)?.memory.delete(cx, select).await? })
}

/// What a search found, in a memory of any kind.
pub(crate) struct Hit<'a> {
    pub memory: &'a Resource,
    pub found: Found,
}

impl Hit<'_> {
    pub fn source(&self) -> &str {
        self.found.entry.fields.get("source").and_then(|source| source.as_str()).unwrap_or(&self.memory.name)
    }

    pub fn passage(&self) -> results::Passage {
        let Found { entry, similarity, score, .. } = &self.found;
        results::Passage {
            id: entry.id.as_str().into(),
            text: entry.text.as_str().into(),
            metadata: map_value(&entry.fields),
            memory: self.memory.name.clone(),
            source: self.source().into(),
            similarity: *similarity,
            score: *score,
            unix_ms: entry.time_ms,
        }
    }
}
