//! `contextBuffer`: items held within limits. A store makes room, and a read checks again, as stores may run at once.

use flow_ir::Value;
use flow_protocol::{Entry, Found, Select, Write};
use serde_json::{Map, Value as Json, json};

use super::ask::{self, or_warn};
use super::shelf::{Memory, entry, with_ids};
use super::words::Words;
use super::{as_text, deleted, int, object, tokens, unknown, written};
use crate::model::Fields;
use crate::{Cx, Res};

/// The id of the entry that marks a buffer that has lost something. Its text is the summary, if there is one.
const SUMMARY: &str = "summary";
const DEFAULT_IMPORTANCE: f64 = 0.5;

struct Item {
    id: String,
    text: String,
    /// With one for the line break that follows it.
    tokens: usize,
    was_cut: bool,
    importance: f64,
    standing: Standing,
}

/// In the order in which items go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Plain,
    Recent,
    System,
}

struct Buffer<'a> {
    fields: Fields<'a>,
    /// From the oldest.
    items: Vec<Item>,
    summary: Option<Found>,
}

pub(super) async fn run(cx: &Cx, memory: &Memory<'_>, operation: &str, input: Fields<'_>) -> Res<Value> {
    match operation {
        "store" => {
            let item = (input.get("data").to_json(), object(input.get("metadata")));
            Ok(written(cx, store(cx, memory, [item]).await?))
        }
        "retrieve" => {
            let Context { text, items, compressed } =
                retrieve(cx, memory, input.text("query"), input.number("lastN")).await?;
            Ok(Value::record([
                ("tokenCount", int(tokens::count(&text))),
                ("context", Value::string(text)),
                ("messagesIncluded", int(items)),
                ("compressed", Value::Bool(compressed)),
            ]))
        }
        "clear" => Ok(deleted(memory.delete(cx, Select::default()).await?)),
        _ => Err(unknown(operation)),
    }
}

/// Takes each item's data and metadata, and gives the id of the last.
pub(super) async fn store(
    cx: &Cx,
    memory: &Memory<'_>,
    items: impl IntoIterator<Item = (Json, Map<String, Json>)>,
) -> Res<String> {
    let max_tokens = memory.fields().number("maxTokens").unwrap_or(0);
    let put = Vec::from_iter(items.into_iter().enumerate().map(|(index, (data, fields))| {
        let role = fields.get("role").unwrap_or(&data["role"]).as_str();
        let content = data["content"].as_str().filter(|_| data["role"].is_string());
        let whole = role.map(|role| format!("{role}: ")).unwrap_or_default()
            + &content.map_or_else(|| as_text(&data), str::to_owned);
        let text = tokens::cut(&whole, max_tokens);
        let data = json!({ "tokens": tokens::count(text), "cut": text.len() < whole.len(), "role": role });
        Entry { fields, data, ..entry(cx, format!("{}-{index}", cx.call_id()), text) }
    }));
    let id = put.last().map(|entry| entry.id.clone()).unwrap_or_default();
    memory.put(cx, put).await?;
    let cx = &cx.child("trim", 0);
    let buffer = Buffer::load(cx, memory).await?;
    match memory.fields().text("strategy") {
        Some("summarize") => {
            or_warn(cx, &format!("the summary of `{}`", memory.resource.name), summarize(cx, memory, buffer).await)?;
        }
        _ => trim(cx, memory, buffer).await?,
    }
    Ok(id)
}

async fn trim(cx: &Cx, memory: &Memory<'_>, mut buffer: Buffer<'_>) -> Res<()> {
    let dropped = buffer.make_room();
    if dropped.is_empty() {
        return Ok(());
    }
    let put = Vec::from_iter(buffer.summary.is_none().then(|| entry(cx, SUMMARY, "")));
    let delete = Some(with_ids(dropped.into_iter().map(|item| item.id)));
    memory.write(cx, Write { put, delete, ..Write::default() }).await.map(drop)
}

async fn summarize(cx: &Cx, memory: &Memory<'_>, mut buffer: Buffer<'_>) -> Res<()> {
    let earlier = buffer.summary.as_ref().map(|found| found.entry.text.clone()).unwrap_or_default();
    let earlier_tokens = tokens::count(&earlier);
    if buffer.items.len() <= buffer.limit("maxItems") && earlier_tokens <= buffer.room() && !buffer.is_too_long() {
        return Ok(());
    }
    let mut old = Vec::from_iter(buffer.items.extract_if(.., |item| item.standing == Standing::Plain));
    old.extend(buffer.make_room());
    if old.is_empty() {
        return Ok(());
    }
    let replaced = earlier_tokens + old.iter().map(|item| item.tokens - 1).sum::<usize>();
    let most = (replaced as f64 * memory.fields().float("compression").unwrap_or(1.0)).ceil() as usize;
    let texts = Vec::from_iter([earlier.as_str()].into_iter().chain(old.iter().map(|item| item.text.as_str())));
    let instructions = format!(
        "Summarize the user's text in at most {} words. Keep names, numbers and decisions. Reply with the summary alone.",
        // A token is about three quarters of an English word.
        (most * 3 / 4).max(1)
    );
    let model = memory.fields().connected("ai")?;
    let summary = ask::summary(cx, model, &instructions, texts.join("\n").trim_start().to_owned()).await?;
    let write = Write {
        put: vec![entry(cx, SUMMARY, tokens::cut(&summary, most))],
        delete: Some(with_ids(old.into_iter().map(|item| item.id))),
        // If another summary was written meanwhile, these items stay until the next store.
        if_seq: Some(buffer.summary.map_or(0, |found| found.seq)),
        ..Write::default()
    };
    memory.write(cx, write).await.map(drop)
}

pub(super) struct Context {
    pub text: String,
    items: usize,
    compressed: bool,
}

pub(super) async fn retrieve(cx: &Cx, memory: &Memory<'_>, query: Option<&str>, last: Option<usize>) -> Res<Context> {
    let mut buffer = Buffer::load(cx, memory).await?;
    let compressed =
        !buffer.make_room().is_empty() || buffer.summary.is_some() || buffer.items.iter().any(|item| item.was_cut);
    let words = query.filter(|query| !query.trim().is_empty()).map(|query| Words::of(cx, query));
    let is_relevant = |text: &str| words.as_ref().is_none_or(|words| words.share_in(text) > 0.0);
    buffer.items.retain(|item| item.standing == Standing::System || is_relevant(&item.text));
    let others = buffer.items.iter().filter(|item| item.standing != Standing::System).count();
    let mut skipped = 0..others.saturating_sub(last.unwrap_or(others));
    buffer.items.retain(|item| item.standing == Standing::System || skipped.next().is_none());
    let summary = buffer.summary.as_ref().map(|found| &found.entry.text);
    let summary = summary.filter(|text| last.is_none() && is_relevant(text));
    let summary = summary.map(|text| tokens::cut(text, buffer.room())).filter(|text| !text.is_empty());
    let lines = Vec::from_iter(summary.into_iter().chain(buffer.items.iter().map(|item| item.text.as_str())));
    let text = tokens::cut(&lines.join("\n"), buffer.limit("maxTokens")).to_owned();
    Ok(Context { text, items: buffer.items.len(), compressed })
}

impl<'a> Buffer<'a> {
    async fn load(cx: &Cx, memory: &Memory<'a>) -> Res<Buffer<'a>> {
        let fields = memory.fields();
        let mut found = memory.select(cx, Select::default()).await?;
        let summary = found.iter().position(|found| found.entry.id == SUMMARY).map(|index| found.remove(index));
        let first_recent = found.len().saturating_sub(fields.number("keepRecent").unwrap_or(0));
        let items = found.into_iter().enumerate().map(|(index, Found { entry, .. })| Item {
            tokens: entry.data["tokens"].as_u64().map_or(0, |tokens| tokens as u32 as usize) + 1,
            was_cut: entry.data["cut"] == true,
            importance: entry.fields.get("importance").and_then(Json::as_f64).unwrap_or(DEFAULT_IMPORTANCE),
            standing: match entry.data["role"] == "system" && fields.flag("keepSystem") {
                true => Standing::System,
                false if index >= first_recent => Standing::Recent,
                false => Standing::Plain,
            },
            id: entry.id,
            text: entry.text,
        });
        Ok(Buffer { fields, items: items.collect(), summary })
    }

    fn limit(&self, name: &str) -> usize {
        self.fields.number(name).unwrap_or(0)
    }

    fn tokens(&self) -> usize {
        self.items.iter().map(|item| item.tokens).sum()
    }

    /// No line break follows the last item.
    fn is_too_long(&self) -> bool {
        self.tokens() > self.limit("maxTokens") + 1
    }

    /// The tokens that the items leave for a summary.
    fn room(&self) -> usize {
        self.limit("maxTokens").saturating_sub(self.tokens())
    }

    /// Takes items out until the rest are within the limits.
    fn make_room(&mut self) -> Vec<Item> {
        let by_importance = self.fields.text("strategy") == Some("important");
        let worth = |item: &Item| if by_importance && item.standing == Standing::Plain { item.importance } else { 0.0 };
        let mut dropped = Vec::new();
        while (self.items.len() > self.limit("maxItems") || self.is_too_long())
            && let Some((index, _)) = (self.items.iter().enumerate())
                .min_by(|(_, a), (_, b)| a.standing.cmp(&b.standing).then(worth(a).total_cmp(&worth(b))))
        {
            dropped.push(self.items.remove(index));
        }
        dropped
    }
}
