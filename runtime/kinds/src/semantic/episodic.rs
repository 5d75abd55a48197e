//! `episodicMemory`: past tasks, and how each went.

use flow_ir::Value;
use flow_protocol::{Entry, FlowError, Found, Select};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::shelf::{Memory, Query, entry};
use super::{listed, map_value, object, unknown, words, written};
use crate::model::Fields;
use crate::{Cx, Res};

#[derive(Serialize, Deserialize)]
pub(super) struct Episode {
    pub task: String,
    pub decisions: Vec<String>,
    pub outcome: String,
    pub success: bool,
    pub metadata: Map<String, Json>,
}

pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, operation: &str, input: Fields<'_>) -> Res<Value> {
    let limit = input.number("limit").unwrap_or(1);
    let found = match operation {
        "record" => {
            let episode = Episode {
                task: input.string("task"),
                decisions: input.strings("decisions").unwrap_or_default(),
                outcome: input.string("outcome"),
                success: input.flag("success"),
                metadata: object(input.get("metadata")),
            };
            return Ok(written(cx, record(cx, memory, episode).await?));
        }
        "similar" => similar(cx, memory, memory.query(cx, input.text("query").unwrap_or_default(), limit)).await?,
        "recent" | "search" => {
            memory.newest(cx, Select { fields: object(input.get("filter")), ..Select::default() }, limit).await?
        }
        _ => return Err(unknown(operation)),
    };
    let value = |found: &Found| {
        let episode = read(&found.entry)?;
        Ok(Value::record([
            ("id", Value::string(found.entry.id.as_str())),
            ("task", Value::string(episode.task)),
            ("decisions", Value::list(episode.decisions.into_iter().map(Value::string))),
            ("outcome", Value::string(episode.outcome)),
            ("success", Value::Bool(episode.success)),
            ("metadata", map_value(&episode.metadata)),
            ("unixMs", Value::Int(found.entry.time_ms)),
            ("score", if operation == "similar" { Value::Float(found.score) } else { Value::Null }),
        ]))
    };
    Ok(listed(cx, "episodes", found.iter().map(value).collect::<Res<Vec<_>>>()?))
}

pub(super) async fn record(cx: &Cx, memory: &Memory<'_>, episode: Episode) -> Res<String> {
    let Episode { task, outcome, success, .. } = &episode;
    let mut fields = episode.metadata.clone();
    fields.extend(
        [("task", json!(task)), ("outcome", json!(outcome)), ("success", json!(success))]
            .map(|(name, value)| (name.to_owned(), value)),
    );
    let entry = Entry { fields, data: json!(episode), ..entry(cx, cx.call_id(), format!("{task}\n{outcome}")) };
    match memory.fields().resource("ai") {
        Some(_) => memory.put_embedded(cx, entry).await?,
        None => memory.put(cx, vec![entry]).await?,
    }
    Ok(cx.call_id())
}

pub(super) async fn similar(cx: &Cx, memory: &Memory<'_>, query: Query<'_>) -> Res<Vec<Found>> {
    match memory.fields().resource("ai") {
        Some(_) => memory.nearest(cx, query, Select::default()).await,
        None => words::search(cx, memory, query, Select::default()).await,
    }
}

/// Words an episode for a model. Its stored text has no labels, which every query would match.
pub(super) fn describe(entry: &mut Entry) -> Res<()> {
    let Episode { task, decisions, outcome, success, .. } = read(entry)?;
    let steps = if decisions.is_empty() { String::new() } else { format!("Decisions: {}\n", decisions.join("; ")) };
    entry.text = format!("Task: {task}\n{steps}{}: {outcome}", if success { "Succeeded" } else { "Failed" });
    Ok(())
}

fn read(entry: &Entry) -> Res<Episode> {
    Episode::deserialize(&entry.data)
        .map_err(|error| FlowError::validation(format!("the stored episode {:?} is damaged: {error}", entry.id)))
}
