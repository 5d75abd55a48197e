//! Searching memories of any kind: for `retrieve`, and for an agent's prompt and search tool.

use std::sync::Arc;

use flow_ir::{Resource, Value};
use flow_protocol::{FlowError, Found, Select};
use indexmap::IndexMap;

use super::ask::tagged;
use super::shelf::{Memory, Query, decay};
use super::words::{self, Words};
use super::{blackboard, episodic, graph, int, map_value, result, working};
use crate::model::{Fields, beginning};
use crate::{Cx, Res, try_join_all};

/// `recency` orders this many of each memory's best matches.
const MATCHES_FOR_RECENCY: u32 = 100;

pub(super) struct Passage<'a> {
    pub memory: &'a Resource,
    pub found: Found,
}

impl Passage<'_> {
    fn source(&self) -> &str {
        self.found.entry.fields.get("source").and_then(|source| source.as_str()).unwrap_or(&self.memory.name)
    }

    pub fn to_value(&self) -> Value {
        let Found { entry, similarity, score, .. } = &self.found;
        Value::record([
            ("id", Value::string(entry.id.as_str())),
            ("text", Value::string(entry.text.as_str())),
            ("metadata", map_value(&entry.fields)),
            ("memory", Value::string(self.memory.name.clone())),
            ("source", Value::string(self.source())),
            ("similarity", Value::Float(*similarity)),
            ("score", Value::Float(*score)),
            ("unixMs", Value::Int(entry.time_ms)),
        ])
    }
}

async fn search<'a>(cx: &Cx, memory: &Memory<'a>, query: Query<'_>) -> Res<Vec<Passage<'a>>> {
    let found = match &*memory.resource.kind {
        "semanticMemory" => memory.nearest(cx, query, Select::default()).await?,
        "episodicMemory" => {
            let mut found = episodic::similar(cx, memory, query).await?;
            found.iter_mut().try_for_each(|found| episodic::describe(&mut found.entry))?;
            found
        }
        "knowledgeGraph" => graph::search(cx, memory, query).await?,
        "workingMemory" => Words::of(cx, query.text).rank(working::entries(cx, memory.resource), query),
        "blackboard" => words::search(cx, memory, query, blackboard::values(None, None)).await?,
        _ => words::search(cx, memory, query, Select::default()).await?,
    };
    Ok(found.into_iter().map(|found| Passage { memory: memory.resource, found }).collect())
}

/// Equal scores keep the order of the memories.
fn keep_best(passages: &mut Vec<Passage>, limit: u32) {
    passages.sort_by(|a, b| b.found.score.total_cmp(&a.found.score));
    passages.truncate(limit as usize);
}

pub(super) async fn retrieve(cx: &Cx, input: Fields<'_>) -> Res<Value> {
    let (text, limit) = (input.text("query").unwrap_or_default(), input.number("limit").unwrap_or(1));
    let memories = Vec::from_iter(input.resources("from"));
    let weights = weights(input, &memories)?;
    let each = memories.iter().zip(weights).enumerate().map(async |(index, (resource, weight))| {
        let (cx, memory, decay) = (&cx.child("memory", index), Memory::open(cx, resource)?, decay(cx, input));
        let (query, by_age) = match input.text("ranking") {
            _ if weight == 0.0 => return Ok(Vec::new()),
            Some("recency") => (Query { text, limit: MATCHES_FOR_RECENCY, decay: None }, decay),
            Some("hybrid") => (Query { text, limit, decay }, None),
            _ => (memory.query(cx, text, limit), None),
        };
        let mut passages = search(cx, &memory, query).await?;
        for Passage { found, .. } in &mut passages {
            found.score = weight * by_age.map_or(found.score, |decay| decay.factor(found.entry.time_ms));
        }
        Res::Ok(passages)
    });
    let mut passages = Vec::from_iter(try_join_all(each).await?.into_iter().flatten());
    keep_best(&mut passages, limit);
    let mut breakdown: IndexMap<_, usize> = memories.iter().map(|memory| (memory.name.clone(), 0)).collect();
    passages.iter().for_each(|passage| *breakdown.entry(passage.memory.name.clone()).or_default() += 1);
    Ok(result(
        cx,
        [
            ("results", Value::list(passages.iter().map(Passage::to_value))),
            ("totalResults", int(passages.len())),
            ("sourcesQueried", Value::list(memories.iter().map(|memory| Value::string(memory.name.clone())))),
            ("sourceBreakdown", Value::record(breakdown.into_iter().map(|(name, count)| (name, int(count))))),
            ("rankingStrategy", input.get("ranking").clone()),
        ],
    ))
}

fn weights(input: Fields, memories: &[&Arc<Resource>]) -> Res<Vec<f64>> {
    match input.get("weights") {
        Value::List(given) if given.len() == memories.len() => Ok(given.iter().filter_map(Value::as_float).collect()),
        Value::List(given) => Err(FlowError::validation(format!(
            "`weights` needs one number for each memory of `from`: {}, and not {}",
            memories.len(),
            given.len()
        ))),
        Value::Record(given) => match given.keys().find(|name| memories.iter().all(|memory| memory.name != **name)) {
            Some(name) => Err(FlowError::validation(format!("`weights` names `{name}`, which is not in `from`"))),
            None => Ok(memories.iter().map(|memory| Fields(given).float(&memory.name).unwrap_or(1.0)).collect()),
        },
        _ => Ok(vec![1.0; memories.len()]),
    }
}

/// The best passages within an agent's `retrieveTopK`, `minSimilarity` and `maxKnowledgeChars`.
pub(super) async fn for_agent<'a>(
    cx: &Cx,
    agent: Fields<'_>,
    memories: impl Iterator<Item = &'a Arc<Resource>>,
    text: &str,
) -> Res<Vec<Passage<'a>>> {
    let limit = agent.number("retrieveTopK").unwrap_or(1);
    let each = memories.enumerate().map(async |(index, resource)| {
        let memory = Memory::open(cx, resource)?;
        search(&cx.child("memory", index), &memory, memory.query(cx, text, limit)).await
    });
    let mut passages = Vec::from_iter(try_join_all(each).await?.into_iter().flatten());
    passages.retain(|passage| agent.float("minSimilarity").is_none_or(|least| passage.found.similarity >= least));
    keep_best(&mut passages, limit);
    let mut room = agent.number("maxKnowledgeChars").unwrap_or(usize::MAX);
    passages.retain_mut(|passage| {
        let text = &mut passage.found.entry.text;
        let length = text.chars().count();
        text.truncate(beginning(text, room).len());
        room = room.saturating_sub(length);
        !text.is_empty()
    });
    Ok(passages)
}

/// For a model. It has no scores, which change with time, so that the same passages make the same request.
pub(super) fn render(passages: &[Passage]) -> String {
    let render =
        |passage: &Passage| tagged("passage", &format!(" source={:?}", passage.source()), &passage.found.entry.text);
    Vec::from_iter(passages.iter().map(render)).join("\n")
}
