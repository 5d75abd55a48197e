//! `session`: a conversation in whole turns. A turn is one entry, so no window and no other run can split it.

mod upkeep;

use std::sync::Arc;

use flow_ir::{Resource, Type, Value};
use flow_protocol::{Api, Entry, FlowError, Found, Message, Role, Select};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::ask::tagged;
use super::shelf::{Memory, entry, that_are, with_ids};
use super::{deleted, int, one_field, stored, unknown, written};
use crate::model::{Fields, message_value, read_messages, user};
use crate::{Cx, Res, try_join_all};

const TURN: &str = "turn";
/// The ids of the two entries that are not turns.
const SUMMARY: &str = "summary";
const FACTS: &str = "facts";

#[derive(Serialize, Deserialize)]
struct Turn {
    /// From 1.
    number: usize,
    messages: Vec<Message>,
}

#[derive(Default)]
pub(super) struct Recalled {
    pub history: Vec<Message>,
    summary: Option<String>,
    facts: Json,
    /// All but the history, for a system prompt.
    pub context: String,
    pub turns: usize,
}

pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, name: &str, input: Fields<'_>, ty: Option<&Type>) -> Res<Value> {
    match name {
        "recall" => {
            let Recalled { history, summary, facts, context, turns } = recall(cx, memory).await?;
            let about = || format!("The record of facts in `{}` was left out, because it", memory.resource.name);
            let facts = Some(Value::from_json(&facts)).filter(|facts| !facts.is_null());
            let facts =
                facts.and_then(|facts| stored(cx, &facts, ty, about).inspect_err(|error| cx.warn(&error.message)).ok());
            Ok(Value::record([
                ("history", Value::list(history.iter().map(message_value))),
                ("summary", summary.map(Value::string).unwrap_or_default()),
                ("facts", facts.unwrap_or_default()),
                ("context", Value::string(context)),
                ("turns", int(turns)),
            ]))
        }
        "append" => {
            let messages = match input.text("prompt") {
                Some(prompt) => vec![user(prompt), Message { role: Role::Assistant, ..user(input.string("response")) }],
                None => read_messages(input, "messages")?,
            };
            let facts = Some(input.get("facts").to_json()).filter(|facts| !facts.is_null());
            Ok(written(cx, append(cx, memory, &messages, facts, input.resource("ai")).await?))
        }
        "clear" => Ok(deleted(memory.delete(cx, Select::default()).await?)),
        _ => Err(unknown(name)),
    }
}

pub(super) async fn recall(cx: &Cx, memory: &Memory<'_>) -> Res<Recalled> {
    let mut keys = indexmap::IndexSet::from([memory.partition.scope.clone()]);
    keys.extend(memory.fields().strings("contextKeys").unwrap_or_default());
    let each = keys.iter().enumerate().map(async |(index, key)| {
        let mut session = memory.clone();
        session.partition.scope.clone_from(key);
        load(&cx.child("session", index), &session).await
    });
    let mut sessions = try_join_all(each).await?.into_iter();
    let own = sessions.next().unwrap_or_default();
    let others = sessions.zip(&keys.as_slice()[1..]).filter_map(|(other, key)| {
        let text = paragraphs([other.context, transcript(&other.history)]);
        (!text.is_empty()).then(|| tagged("other_conversation", &format!(" key={key:?}"), &text))
    });
    Ok(Recalled { context: paragraphs([own.context.clone()].into_iter().chain(others)), ..own })
}

/// Turns stay after they are summarized, so a summary and the turns after it always agree.
async fn load(cx: &Cx, memory: &Memory<'_>) -> Res<Recalled> {
    let state = memory.select(cx, with_ids([SUMMARY, FACTS])).await?;
    let find = |id: &str| state.iter().find(|found| found.entry.id == id);
    let limit = memory.fields().number("historyTurns").unwrap_or(1);
    let latest = memory.newest(cx, turns_after(find(SUMMARY)), limit).await?;
    let turns = latest.iter().rev().map(read_turn).collect::<Res<Vec<_>>>()?;
    let summary = find(SUMMARY).map(|found| found.entry.text.clone());
    let about_summary = summary.as_ref().map(|text| tagged("summary_of_earlier_turns", "", text));
    let about_facts = find(FACTS).map(|found| tagged("known_facts", "", &found.entry.text));
    Ok(Recalled {
        turns: turns.iter().map(|turn| turn.number).max().unwrap_or(0),
        history: turns
            .into_iter()
            .flat_map(|turn| turn.messages)
            .skip_while(|first| first.role != Role::User)
            .collect(),
        summary,
        facts: find(FACTS).map(|found| found.entry.data.clone()).unwrap_or_default(),
        context: paragraphs(about_summary.into_iter().chain(about_facts)),
    })
}

/// Stores the turns in `messages`, and gives the id of the last. `model` serves a session that has none.
pub(super) async fn append(
    cx: &Cx,
    memory: &Memory<'_>,
    messages: &[Message],
    facts: Option<Json>,
    model: Option<&Arc<Resource>>,
) -> Res<String> {
    let keeps_calls = memory.fields().flag("keepToolCalls");
    let kept: Vec<Message> = messages.iter().filter_map(|message| keepable(message, keeps_calls)).collect();
    let latest = memory.preparing(transcript(&kept)).newest(cx, that_are(TURN), 1).await?;
    let before = latest.first().map(read_turn).transpose()?;
    let before = before.map_or(0, |turn| turn.number);
    let turns = kept.chunk_by(|_, next| next.role != Role::User).enumerate().map(|(index, messages)| Entry {
        fields: one_field("is", TURN),
        data: json!(Turn { number: before.saturating_add(index + 1), messages: messages.to_vec() }),
        ..entry(cx, format!("{}-{index}", cx.call_id()), transcript(messages))
    });
    let has_facts = facts.is_some();
    let put: Vec<Entry> = facts.map(|facts| facts_entry(cx, facts)).into_iter().chain(turns).collect();
    let Some(id) = put.last().map(|entry| entry.id.clone()) else { return Ok(String::new()) };
    memory.put(cx, put).await?;
    let said = Some(transcript(&kept)).filter(|said| !has_facts && !said.is_empty());
    upkeep::run(cx, memory, memory.fields().resource("ai").or(model), said).await?;
    Ok(id)
}

/// Files stay behind. So do signed payloads, which hold only while no earlier turn is dropped.
fn keepable(message: &Message, keeps_calls: bool) -> Option<Message> {
    let is_call = message.role == Role::Tool || !message.tool_calls.is_empty();
    let payload = message.payload.clone().filter(|payload| payload.api == Api::Chat);
    (if is_call { keeps_calls } else { message.role == Role::User || !message.content.trim().is_empty() })
        .then(|| Message { payload, attachments: Vec::new(), image_urls: Vec::new(), ..message.clone() })
}

fn read_turn(found: &Found) -> Res<Turn> {
    Turn::deserialize(&found.entry.data).map_err(|error| {
        FlowError::validation(format!("the stored turn {:?} is damaged ({error}); clear its session", found.entry.id))
    })
}

fn facts_entry(cx: &Cx, facts: Json) -> Entry {
    let text = facts.to_string();
    Entry { data: facts, ..entry(cx, FACTS, text) }
}

/// The turns that the summary does not cover.
fn turns_after(summary: Option<&Found>) -> Select {
    Select { after: summary.and_then(|found| found.entry.data["through"].as_u64()).unwrap_or(0), ..that_are(TURN) }
}

pub(super) fn transcript(messages: &[Message]) -> String {
    let lines = messages.iter().flat_map(|message| {
        let speaker = match message.role {
            Role::System => "System",
            Role::User => "User",
            Role::Assistant => "Assistant",
            Role::Tool => "Tool",
        };
        let said = (!message.content.is_empty()).then(|| format!("{speaker}: {}", message.content));
        let calls = message.tool_calls.iter().map(|call| format!("Assistant called {}({})", call.name, call.arguments));
        said.into_iter().chain(calls)
    });
    Vec::from_iter(lines).join("\n")
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}
