//! `session`: a conversation in whole turns. A turn is one entry, so no window and no other run can split it.

use flow_ir::is_flow_key;
use flow_protocol::{Api, Entry, Found, Message, Role, Select};
use serde::{Deserialize, Serialize};

use super::upkeep;
use crate::declared::*;
use crate::models::{message_value, read_messages, user};
use crate::stores::ask::tagged;
use crate::stores::{Memory, entry, one_field, owner, that_are, validated, with_ids, written};

const TURN: &str = "turn";
/// The ids of the two entries that are not turns.
pub(super) const SUMMARY: &str = "summary";
pub(super) const FACTS: &str = "facts";

#[derive(Serialize, Deserialize)]
struct StoredTurn {
    /// From 1.
    number: usize,
    messages: Vec<Message>,
}

#[derive(Default)]
pub(crate) struct Recalled {
    pub history: Vec<Message>,
    summary: Option<String>,
    facts: Json,
    /// All but the history, for a system prompt.
    pub context: String,
    pub turns: usize,
}

pub(crate) async fn session_recall(
    cx: &Cx,
    args: args::SessionRecall<'_>,
    ty: Option<&Type>,
) -> Res<results::SessionRecall> {
    let Recalled { history, summary, facts, context, turns } = recall(cx, args.this).await?;
    let about = || format!("The record of facts in `{}` was left out, because it", args.this.name);
    let facts = Some(Value::from_json(&facts)).filter(|facts| !facts.is_null());
    let facts =
        facts.and_then(|facts| validated(cx, &facts, ty, about).inspect_err(|error| cx.warn(&error.message)).ok());
    Ok(results::SessionRecall {
        history: history.iter().map(message_value).collect(),
        summary: summary.map(Arc::from),
        facts: facts.unwrap_or_default(),
        context: context.into(),
        turns: turns.try_into().unwrap_or(i64::MAX),
    })
}

pub(crate) async fn session_append(
    cx: &Cx,
    args: args::SessionAppend<'_>,
    _: Option<&Type>,
) -> Res<results::SessionAppend> {
    let messages = match args.prompt {
        Some(prompt) => exchange(prompt, args.response.unwrap_or_default()),
        None => read_messages(cx, args.messages.unwrap_or_default(), "messages")?,
    };
    Ok(written(cx, append(cx, args.this, &messages, args.facts.map(Value::to_json), args.ai).await?))
}

pub(crate) async fn session_clear(cx: &Cx, args: args::SessionClear<'_>) -> Res<results::SessionClear> {
    let (memory, _) = open(cx, args.this)?;
    Ok(results::SessionClear { deleted: memory.delete(cx, Select::default()).await? })
}

pub(crate) fn open<'a>(cx: &Cx, resource: &'a Resource) -> Res<(Memory<'a>, args::Session<'a>)> {
    let session = args::Session::read(&resource.fields)?;
    let collection = session.agent_id.unwrap_or_else(|| owner(cx, resource));
    let memory = Memory::new(resource, session.record_store.store, collection, session.key)?;
    Ok((memory.in_project(cx, session.agent_id.is_none_or(is_flow_key)), session))
}

pub(crate) async fn recall(cx: &Cx, resource: &Resource) -> Res<Recalled> {
    let (memory, session) = open(cx, resource)?;
    let keys = IndexSet::<&str>::from_iter([session.key].into_iter().chain(session.context_keys));
    let each = keys.iter().enumerate().map(async |(index, key)| {
        let mut memory = memory.clone();
        memory.partition.scope = (*key).to_owned();
        load(&cx.child("session", index), &memory, session.history_turns as u32).await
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
async fn load(cx: &Cx, memory: &Memory<'_>, limit: u32) -> Res<Recalled> {
    let state = memory.select(cx, with_ids([SUMMARY, FACTS])).await?;
    let find = |id: &str| state.iter().find(|found| found.entry.id == id);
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
pub(crate) async fn append(
    cx: &Cx,
    resource: &Resource,
    messages: &[Message],
    facts: Option<Json>,
    model: Option<&Arc<Resource>>,
) -> Res<String> {
    let (memory, session) = open(cx, resource)?;
    let kept: Vec<Message> = messages.iter().filter_map(|message| keepable(message, session.keep_tool_calls)).collect();
    let latest = memory.preparing(transcript(&kept)).newest(cx, that_are(TURN), 1).await?;
    let before = latest.first().map(read_turn).transpose()?;
    let before = before.map_or(0, |turn| turn.number);
    let turns = kept.chunk_by(|_, next| next.role != Role::User).enumerate().map(|(index, messages)| Entry {
        fields: one_field("is", TURN),
        data: json!(StoredTurn { number: before.saturating_add(index + 1), messages: messages.to_vec() }),
        ..entry(cx, format!("{}-{index}", cx.call_id()), transcript(messages))
    });
    let has_facts = facts.is_some();
    let put: Vec<Entry> = facts.map(|facts| facts_entry(cx, facts)).into_iter().chain(turns).collect();
    let Some(id) = put.last().map(|entry| entry.id.clone()) else { return Ok(String::new()) };
    memory.put(cx, put).await?;
    let said = Some(transcript(&kept)).filter(|said| !has_facts && !said.is_empty());
    upkeep::run(cx, &memory, args::Session { ai: session.ai.or(model), ..session }, said).await?;
    Ok(id)
}

/// Files stay behind. So do signed payloads, which hold only while no earlier turn is dropped.
fn keepable(message: &Message, keeps_calls: bool) -> Option<Message> {
    let is_call = message.role == Role::Tool || !message.tool_calls.is_empty();
    let payload = message.payload.clone().filter(|payload| payload.api == Api::Chat);
    (if is_call { keeps_calls } else { message.role == Role::User || !message.content.trim().is_empty() }).then(|| {
        Message { payload, attachments: Vec::new(), image_urls: Vec::new(), tool_images: Vec::new(), ..message.clone() }
    })
}

fn read_turn(found: &Found) -> Res<StoredTurn> {
    StoredTurn::deserialize(&found.entry.data).map_err(|error| {
        FlowError::validation(format!("the stored turn {:?} is damaged ({error}); clear its session", found.entry.id))
    })
}

pub(super) fn facts_entry(cx: &Cx, facts: Json) -> Entry {
    let text = facts.to_string();
    Entry { data: facts, ..entry(cx, FACTS, text) }
}

/// The turns that the summary does not cover.
pub(super) fn turns_after(summary: Option<&Found>) -> Select {
    Select { after: summary.and_then(|found| found.entry.data["through"].as_u64()).unwrap_or(0), ..that_are(TURN) }
}

/// The turn of one question and its answer.
pub(crate) fn exchange(prompt: &str, response: &str) -> Vec<Message> {
    vec![user(prompt), Message { role: Role::Assistant, ..user(response) }]
}

pub(crate) fn transcript(messages: &[Message]) -> String {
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

pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}
