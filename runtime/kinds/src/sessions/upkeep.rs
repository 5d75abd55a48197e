//! After a turn is stored: folding old turns into the summary, and updating the facts.

use flow_protocol::{Entry, Read, Write};

use super::session::{FACTS, SUMMARY, facts_entry, paragraphs, turns_after};
use crate::declared::*;
use crate::stores::ask::{self, or_warn, tagged};
use crate::stores::{Memory, entry};

/// A longer backlog is worked off over the next turns.
const MAX_TURNS_IN_A_FOLD: u32 = 50;
const SUMMARIZE: &str = "You keep the summary of a conversation. Write it anew, so that it also covers the new turns. \
    Keep names, numbers, decisions and open questions. Reply with the summary alone, in at most 300 words.";
const UPDATE_FACTS: &str = "You keep a record of facts from a conversation. Give the record again, with what the new \
    turns add or change. Take only what was said. Leave a fact that is not known as null.";

/// `said` is the text to take facts from.
pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, session: args::Session<'_>, said: Option<String>) -> Res<()> {
    let name = &memory.resource.name;
    let model = session.ai.map(|model| &**model).ok_or_else(ask::no_model);
    if let Some(recent) = session.recent_turns {
        let instructions = session.summary_prompt.unwrap_or(SUMMARIZE);
        let folded = fold(&cx.child("summary", 0), memory, model.clone(), instructions, recent as u32).await;
        or_warn(cx, &format!("the summary of `{name}`"), folded)?;
    }
    if let Some((ty, said)) = memory.resource.type_argument.as_ref().zip(said) {
        let learned = learn(&cx.child("facts", 0), memory, model, ty, &said).await;
        or_warn(cx, &format!("the facts of `{name}`"), learned)?;
    }
    Ok(())
}

async fn fold(cx: &Cx, memory: &Memory<'_>, model: Res<&Resource>, instructions: &str, recent: u32) -> Res<()> {
    let summary = memory.get(cx, SUMMARY).await?;
    let (select, limit) = (turns_after(summary.as_ref()), Some(recent + MAX_TURNS_IN_A_FOLD));
    let mut old = memory.read(cx, Read { select, limit, ..Read::default() }).await?;
    old.truncate(old.len().saturating_sub(recent as usize));
    let Some(through) = old.last().map(|turn| turn.seq) else { return Ok(()) };
    // With tags around these, or with no request after them, a small model copies them out.
    let so_far = summary.as_ref().map(|found| format!("Summary so far: {}", found.entry.text));
    let turns = old.into_iter().map(|turn| turn.entry.text);
    let prompt = paragraphs(so_far.into_iter().chain(turns).chain(["Summarize all of the above.".to_owned()]));
    let text = ask::summary(cx, model?, instructions, prompt).await?;
    let put = vec![Entry { data: json!({ "through": through }), ..entry(cx, SUMMARY, text) }];
    // If another run wrote a summary meanwhile, that one stands, and the next turn folds whatever it left.
    let if_seq = Some(summary.map_or(0, |found| found.seq));
    memory.write(cx, Write { put, if_seq, ..Write::default() }).await.map(drop)
}

async fn learn(cx: &Cx, memory: &Memory<'_>, model: Res<&Resource>, ty: &Type, said: &str) -> Res<()> {
    let known = memory.get(cx, FACTS).await?.map(|found| found.entry.data).unwrap_or_default();
    let record = (!known.is_null()).then(|| tagged("record", "", &known.to_string()));
    let prompt = paragraphs(record.into_iter().chain([tagged("new_turns", "", said)]));
    let new = ask::value(cx, model?, UPDATE_FACTS, prompt, ty).await?.to_json();
    if new == known {
        return Ok(());
    }
    let merge = |current: Option<Entry>| {
        let merged = with_changes(current.map(|entry| entry.data).unwrap_or_default(), &known, &new);
        let fitted = validate(cx.program(), &Value::from_json(&merged), ty, None);
        Ok(facts_entry(cx, fitted.map_or_else(|_| new.clone(), |facts| facts.to_json())))
    };
    memory.change(cx, FACTS, merge).await.map(drop)
}

/// Applies only the fields that the model changed, so that what another run learned meanwhile stays. A `null` is a
/// model's way to say "not mentioned", and erases nothing.
fn with_changes(current: Json, known: &Json, new: &Json) -> Json {
    let (Json::Object(mut merged), Json::Object(fields)) = (current, new) else { return new.clone() };
    let changed = fields.iter().filter(|(name, value)| !value.is_null() && known[name.as_str()] != **value);
    merged.extend(changed.map(|(name, value)| (name.clone(), value.clone())));
    Json::Object(merged)
}
