//! `episodicMemory`: past tasks, and how each went.

use flow_protocol::{Entry, Found, Select};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::Collection;
use crate::declared::*;
use crate::models::usage;
use crate::stores::{Query, entry, map_value, with_fields, written};

#[derive(Serialize, Deserialize)]
pub(crate) struct Episode {
    pub task: String,
    pub decisions: Vec<String>,
    pub outcome: String,
    pub success: bool,
    pub metadata: Map<String, Json>,
}

pub(crate) async fn episodic_memory_record(
    cx: &Cx,
    args: args::EpisodicMemoryRecord<'_>,
) -> Res<results::EpisodicMemoryRecord> {
    let episode = Episode {
        task: args.task.to_owned(),
        decisions: args.decisions.to_strings(),
        outcome: args.outcome.to_owned(),
        success: args.success,
        metadata: args.metadata.to_json(),
    };
    record(cx, args.this, episode).await?;
    Ok(written(cx, cx.call_id()))
}

pub(crate) async fn episodic_memory_recent(
    cx: &Cx,
    args: args::EpisodicMemoryRecent<'_>,
) -> Res<results::EpisodicMemoryRecent> {
    let args::EpisodicMemoryRecent { this, limit } = args;
    episodic_memory_search(cx, args::EpisodicMemorySearch { this, limit, filter: Default::default() }).await
}

pub(crate) async fn episodic_memory_search(
    cx: &Cx,
    args: args::EpisodicMemorySearch<'_>,
) -> Res<results::EpisodicMemorySearch> {
    let select = with_fields(args.filter.to_json());
    let found = Collection::open(args.this)?.memory.newest(cx, select, args.limit as u32).await?;
    Ok(results::EpisodicMemorySearch { episodes: episodes(&found, false)?, count: found.len() as i64 })
}

pub(crate) async fn episodic_memory_similar(
    cx: &Cx,
    args: args::EpisodicMemorySimilar<'_>,
) -> Res<results::EpisodicMemorySimilar> {
    let collection = Collection::open(args.this)?;
    let query = Query::new(cx, args.query, args.limit as u32, collection.half_life);
    let found = collection.search(cx, query, Select::default()).await?;
    let (episodes, count) = (episodes(&found, true)?, found.len() as i64);
    Ok(results::EpisodicMemorySimilar { episodes, count, usage: usage(cx), cost_usd: cx.spend().cost_usd })
}

fn episodes(found: &[Found], with_scores: bool) -> Res<Vec<results::Episode>> {
    let each = found.iter().map(|Found { entry, score, .. }| {
        let Episode { task, decisions, outcome, success, metadata } = read(entry)?;
        Ok(results::Episode {
            id: entry.id.as_str().into(),
            task: task.into(),
            decisions: decisions.into_iter().map(Arc::from).collect(),
            outcome: outcome.into(),
            success,
            metadata: map_value(&metadata),
            unix_ms: entry.time_ms,
            score: with_scores.then_some(*score),
        })
    });
    each.collect()
}

/// Its id is that of the call.
pub(crate) async fn record(cx: &Cx, resource: &Resource, episode: Episode) -> Res<()> {
    let Episode { task, outcome, success, .. } = &episode;
    let mut fields = episode.metadata.clone();
    fields.extend(
        [("task", json!(task)), ("outcome", json!(outcome)), ("success", json!(success))]
            .map(|(name, value)| (name.to_owned(), value)),
    );
    let entry = Entry { fields, data: json!(episode), ..entry(cx, cx.call_id(), format!("{task}\n{outcome}")) };
    Collection::open(resource)?.put(cx, entry).await
}

/// Words an episode for a model. Its stored text has no labels, which every query would match.
pub(crate) fn describe(entry: &mut Entry) -> Res<()> {
    let Episode { task, decisions, outcome, success, .. } = read(entry)?;
    let steps = if decisions.is_empty() { String::new() } else { format!("Decisions: {}\n", decisions.join("; ")) };
    entry.text = format!("Task: {task}\n{steps}{}: {outcome}", if success { "Succeeded" } else { "Failed" });
    Ok(())
}

fn read(entry: &Entry) -> Res<Episode> {
    Episode::deserialize(&entry.data)
        .map_err(|error| FlowError::validation(format!("the stored episode {:?} is damaged: {error}", entry.id)))
}
