//! `contextBuffer`: items held within limits. A store makes room, and a read checks again, as stores may run at once.

use flow_protocol::{Entry, Found, Select, Write};
use serde_json::Map;

use super::tokens;
use crate::args::ContextBufferStrategy as Strategy;
use crate::declared::*;
use crate::stores::ask::{self, or_warn};
use crate::stores::words::Words;
use crate::stores::{Memory, as_text, entry, owner, with_ids, written};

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
    priority: Priority,
}

/// In the order in which items go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Plain,
    Recent,
    System,
}

struct Buffer<'a> {
    settings: args::ContextBuffer<'a>,
    /// From the oldest.
    items: Vec<Item>,
    summary: Option<Found>,
}

pub(crate) async fn context_buffer_store(
    cx: &Cx,
    args: args::ContextBufferStore<'_>,
) -> Res<results::ContextBufferStore> {
    Ok(written(cx, store(cx, args.this, vec![(args.data.to_json(), args.metadata.to_json())]).await?))
}

pub(crate) async fn context_buffer_retrieve(
    cx: &Cx,
    args: args::ContextBufferRetrieve<'_>,
) -> Res<results::ContextBufferRetrieve> {
    let last = args.last_n.map(|last| last as usize);
    let Contents { text, items, compressed } = retrieve(cx, args.this, args.query, last).await?;
    let token_count = tokens::count(&text) as i64;
    Ok(results::ContextBufferRetrieve {
        context: text.into(),
        token_count,
        messages_included: items as i64,
        compressed,
    })
}

pub(crate) async fn context_buffer_clear(
    cx: &Cx,
    args: args::ContextBufferClear<'_>,
) -> Res<results::ContextBufferClear> {
    let (memory, _) = open(cx, args.this)?;
    Ok(results::ContextBufferClear { deleted: memory.delete(cx, Select::default()).await? })
}

pub(crate) fn open<'a>(cx: &Cx, resource: &'a Resource) -> Res<(Memory<'a>, args::ContextBuffer<'a>)> {
    let settings = args::ContextBuffer::read(&resource.fields)?;
    let (collection, scope) = match settings.key {
        Some(key) => (format!("{}/{}", owner(cx, resource), resource.name), key),
        None => (format!("{}/run", resource.key), cx.id_prefix()),
    };
    let mut memory = Memory::new(resource, settings.record_store.store, &collection, scope)?;
    memory.is_private = settings.key.is_none();
    Ok((memory.in_project(cx, settings.key.is_some()), settings))
}

/// Takes each item's data and metadata, and gives the id of the last.
pub(crate) async fn store(cx: &Cx, resource: &Resource, items: Vec<(Json, Map<String, Json>)>) -> Res<String> {
    let (memory, settings) = open(cx, resource)?;
    let put = Vec::from_iter(items.into_iter().enumerate().map(|(index, (data, fields))| {
        let role = fields.get("role").unwrap_or(&data["role"]).as_str();
        let content = data["content"].as_str().filter(|_| data["role"].is_string());
        let whole = role.map(|role| format!("{role}: ")).unwrap_or_default()
            + &content.map_or_else(|| as_text(&data), str::to_owned);
        let text = tokens::cut(&whole, settings.max_tokens as usize);
        let data = json!({ "tokens": tokens::count(text), "cut": text.len() < whole.len(), "role": role });
        Entry { fields, data, ..entry(cx, format!("{}-{index}", cx.call_id()), text) }
    }));
    let id = put.last().map(|entry| entry.id.clone()).unwrap_or_default();
    memory.put(cx, put).await?;
    let cx = &cx.child("trim", 0);
    let buffer = Buffer::load(cx, &memory, settings).await?;
    match settings.strategy {
        Strategy::Summarize => {
            or_warn(cx, &format!("the summary of `{}`", resource.name), summarize(cx, &memory, buffer).await)?;
        }
        Strategy::Window | Strategy::Important => trim(cx, &memory, buffer).await?,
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
    if !buffer.is_over_limit() && earlier_tokens <= buffer.room() {
        return Ok(());
    }
    let mut old = Vec::from_iter(buffer.items.extract_if(.., |item| item.priority == Priority::Plain));
    old.extend(buffer.make_room());
    if old.is_empty() {
        return Ok(());
    }
    let replaced = earlier_tokens + old.iter().map(|item| item.tokens - 1).sum::<usize>();
    let most = (replaced as f64 * buffer.settings.compression).ceil() as usize;
    let texts = Vec::from_iter([earlier.as_str()].into_iter().chain(old.iter().map(|item| item.text.as_str())));
    let instructions = format!(
        "Summarize the user's text in at most {} words. Keep names, numbers and decisions. Reply with the summary alone.",
        // A token is about three quarters of an English word.
        (most * 3 / 4).max(1)
    );
    let model = buffer.settings.ai.ok_or_else(ask::no_model)?;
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

pub(crate) struct Contents {
    pub text: String,
    items: usize,
    compressed: bool,
}

pub(crate) async fn retrieve(cx: &Cx, resource: &Resource, query: Option<&str>, last: Option<usize>) -> Res<Contents> {
    let (memory, settings) = open(cx, resource)?;
    let mut buffer = Buffer::load(cx, &memory, settings).await?;
    let compressed =
        !buffer.make_room().is_empty() || buffer.summary.is_some() || buffer.items.iter().any(|item| item.was_cut);
    let words = query.filter(|query| !query.trim().is_empty()).map(|query| Words::of(cx, query));
    let is_relevant = |text: &str| words.as_ref().is_none_or(|words| words.share_in(text) > 0.0);
    buffer.items.retain(|item| item.priority == Priority::System || is_relevant(&item.text));
    let others = buffer.items.iter().filter(|item| item.priority != Priority::System).count();
    let mut skipped = 0..others.saturating_sub(last.unwrap_or(others));
    buffer.items.retain(|item| item.priority == Priority::System || skipped.next().is_none());
    let summary = buffer.summary.as_ref().map(|found| &found.entry.text);
    let summary = summary.filter(|text| last.is_none() && is_relevant(text));
    let summary = summary.map(|text| tokens::cut(text, buffer.room())).filter(|text| !text.is_empty());
    let lines = Vec::from_iter(summary.into_iter().chain(buffer.items.iter().map(|item| item.text.as_str())));
    let text = tokens::cut(&lines.join("\n"), settings.max_tokens as usize).to_owned();
    Ok(Contents { text, items: buffer.items.len(), compressed })
}

impl<'a> Buffer<'a> {
    async fn load(cx: &Cx, memory: &Memory<'_>, settings: args::ContextBuffer<'a>) -> Res<Buffer<'a>> {
        let mut found = memory.select(cx, Select::default()).await?;
        let summary = found.iter().position(|found| found.entry.id == SUMMARY).map(|index| found.remove(index));
        let first_recent = found.len().saturating_sub(settings.keep_recent as usize);
        let items = found.into_iter().enumerate().map(|(index, Found { entry, .. })| Item {
            tokens: entry.data["tokens"].as_u64().map_or(0, |tokens| tokens as u32 as usize) + 1,
            was_cut: entry.data["cut"] == true,
            importance: entry.fields.get("importance").and_then(Json::as_f64).unwrap_or(DEFAULT_IMPORTANCE),
            priority: match entry.data["role"] == "system" && settings.keep_system {
                true => Priority::System,
                false if index >= first_recent => Priority::Recent,
                false => Priority::Plain,
            },
            id: entry.id,
            text: entry.text,
        });
        Ok(Buffer { settings, items: items.collect(), summary })
    }

    fn tokens(&self) -> usize {
        self.items.iter().map(|item| item.tokens).sum()
    }

    /// No line break follows the last item.
    fn is_over_limit(&self) -> bool {
        self.items.len() > self.settings.max_items as usize || self.tokens() > self.settings.max_tokens as usize + 1
    }

    /// The tokens that the items leave for a summary.
    fn room(&self) -> usize {
        (self.settings.max_tokens as usize).saturating_sub(self.tokens())
    }

    /// Takes items out until the rest are within the limits.
    fn make_room(&mut self) -> Vec<Item> {
        let by_importance = self.settings.strategy == Strategy::Important;
        let worth = |item: &Item| if by_importance && item.priority == Priority::Plain { item.importance } else { 0.0 };
        let mut dropped = Vec::new();
        while self.is_over_limit()
            && let Some((index, _)) = (self.items.iter().enumerate())
                .min_by(|(_, a), (_, b)| a.priority.cmp(&b.priority).then(worth(a).total_cmp(&worth(b))))
        {
            dropped.push(self.items.remove(index));
        }
        dropped
    }
}
