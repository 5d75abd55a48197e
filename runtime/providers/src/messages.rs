//! Anthropic's Messages.

use std::borrow::Cow;
use std::collections::BTreeMap;

use flow_protocol::{FlowError, Role};
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use crate::body::{Content, History, Tool, cache_control};
use crate::errors;
use crate::json::*;
use crate::names;
use crate::output_schema::Format;
use crate::prompt::Prompt;
use crate::protocol::*;
use crate::turn::{Media, Turn};

/// The protocol needs a cap. Any thinking budget comes on top of this one.
const DEFAULT_MAX_TOKENS: u64 = 16_000;
/// A longer reply is always streamed, since an idle connection may not last.
const UNSTREAMED_MAX_TOKENS: u64 = 21_000;
/// The fields of the blocks that can be written again from a turn's text and calls.
const PLAIN_FIELDS: [&str; 5] = ["type", "text", "id", "name", "input"];

pub(crate) struct Messages;

impl Protocol for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn settings(&self, prompt: &Prompt, tools: Vec<Tool>) -> Json {
        let sampling = &prompt.sampling;
        let default_cap = DEFAULT_MAX_TOKENS.saturating_add(sampling.thinking_budget.unwrap_or(0));
        let cap = sampling.max_tokens.unwrap_or(default_cap);
        let mut body = object([("model", json!(prompt.model.name)), ("max_tokens", json!(cap))]);
        let system_turns = prompt.turns.iter().filter(|turn| turn.message.role == Role::System);
        let system: Vec<&str> =
            prompt.system.as_deref().into_iter().chain(system_turns.map(|turn| &*turn.text)).collect();
        set(&mut body, "system", (!system.is_empty()).then(|| system.join("\n\n")));
        if !tools.is_empty() {
            let tools = tools.into_iter().map(|tool| tool.into_json("input_schema"));
            body["tools"] = tools.collect();
            set(&mut body, "tool_choice", prompt.tools_withdrawn.then(|| json!({ "type": "none" })));
        }
        if prompt.caches() {
            cache_instructions(&mut body);
        }
        if let Some(Format::Schema { schema, .. }) = &prompt.output.format {
            body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
        }
        set_sampling(&mut body, sampling);
        set(&mut body, "stop_sequences", sampling.stop.as_ref());
        let thinking = match (effort(sampling), sampling.thinking_budget) {
            (Some("none"), _) if prompt.refusals.reasoning.disabled => Some(json!({ "type": "between_tools" })),
            (Some("none"), _) => Some(json!({ "type": "disabled" })),
            (_, Some(budget)) => Some(json!({ "type": "enabled", "budget_tokens": budget })),
            (level, None) => level.map(|_| json!({ "type": "adaptive" })),
        };
        set(&mut body, "thinking", thinking);
        if let Some(level) = effort(sampling).filter(|level| *level != "none") {
            body["output_config"]["effort"] = json!(level);
        }
        set(&mut body, "stream", (prompt.stream || cap > UNSTREAMED_MAX_TOKENS).then_some(true));
        body
    }

    /// Turns of one side merge into one message, which puts a round's results together and ahead of any text.
    fn history<'a>(&self, prompt: &'a Prompt) -> History<'a> {
        let mut merged: Vec<WireMessage> = Vec::new();
        for turn in prompt.turns.iter().filter(|turn| turn.message.role != Role::System) {
            let role = if turn.message.role == Role::Assistant { Role::Assistant } else { Role::User };
            let content = parts(prompt, turn);
            match merged.last_mut() {
                Some(last) if last.role == role => last.content.extend(content),
                _ if content.is_empty() => {}
                _ => merged.push(WireMessage { role, content }),
            }
        }
        // Withdrawing the tools voids what is cached of the turns, and no round follows that could read them.
        if prompt.caches() && !prompt.tools_withdrawn {
            cache_turns(&mut merged);
        }
        History::Messages(merged)
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Events>::default()
    }

    fn read(&self, mut body: Json) -> Result<WireReply, FlowError> {
        let Json::Array(mut blocks) = take(&mut body, "/content") else {
            return Err(errors::malformed_reply(&body.to_string()));
        };
        let usage = &body["usage"];
        let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let read = read.into_iter().map(|field| count_of(&usage[field])).fold(0, u64::saturating_add);
        let mut draft = WireReply::new(&body, read, count_of(&usage["output_tokens"]));
        for block in &mut blocks {
            match text_of(&block["type"]) {
                "text" => draft.text.push_str(text_of(&block["text"])),
                "thinking" => draft.reasoning.push_str(text_of(&block["thinking"])),
                "tool_use" => {
                    block["id"] = draft.add_call(&block["id"], &block["name"], &block["input"])?;
                    if !block["input"].is_object() {
                        block["input"] = json!({});
                    }
                }
                _ => {}
            }
        }
        let stop_reason = text_of(&body["stop_reason"]);
        draft.paused = stop_reason == "pause_turn";
        let is_plain =
            |block: &Json| matches!(text_of(&block["type"]), "text" | "tool_use") && has_only(block, &PLAIN_FIELDS);
        if draft.paused || !blocks.iter().all(is_plain) {
            draft.payload = Some(blocks.into());
        }
        Ok(draft.finished(stop_reason))
    }
}

/// Marks the end of the tools and the system prompt, which other conversations share.
fn cache_instructions(body: &mut Json) {
    if let Some(system) = body.get_mut("system").filter(|system| !text_of(system).trim().is_empty()) {
        *system = json!([{ "type": "text", "text": system.take(), "cache_control": cache_control() }]);
    } else if let Some(tool) = body.get_mut("tools").and_then(|tools| tools.as_array_mut()?.last_mut()) {
        tool["cache_control"] = cache_control();
    }
}

/// Marks the end of this request and of the one before, since the server looks only 20 blocks back for an entry.
fn cache_turns(messages: &mut [WireMessage]) {
    let ends = messages.iter_mut().rev().filter(|said| said.role == Role::User).take(2);
    for part in ends.filter_map(|said| said.content.last_mut()) {
        let mut block = json!(part);
        set(&mut block, "cache_control", Some(cache_control()));
        *part = Part::AsReceived(Cow::Owned(block));
    }
}

#[derive(Serialize)]
pub(crate) struct WireMessage<'a> {
    role: Role,
    content: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Json,
    },
    Document {
        title: &'a str,
        source: Json,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: Json,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Content<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    AsReceived(Cow<'a, Json>),
}

fn parts<'a>(prompt: &'a Prompt, turn: &'a Turn) -> Vec<Part<'a>> {
    let message = turn.message;
    if let Some(Json::Array(blocks)) = prompt.payload(turn) {
        let is_thinking = |block: &Json| matches!(text_of(&block["type"]), "thinking" | "redacted_thinking");
        let kept = blocks.iter().filter(|block| !(prompt.refusals.thinking_blocks && is_thinking(block)));
        return kept.map(as_received).collect();
    }
    let text = (!turn.text.trim().is_empty()).then_some(Part::Text { text: &turn.text });
    let tool_images = prompt.tool_images(turn).iter().map(|url| Part::Image { source: source(url) });
    if message.role == Role::Tool {
        let content = match tool_images.len() {
            0 => Content::Text(&turn.text),
            _ => Content::Parts(text.into_iter().chain(tool_images).map(|part| json!(part)).collect()),
        };
        let tool_use_id = names::foreign_call_id(message.tool_call_id.as_deref().unwrap_or_default());
        return vec![Part::ToolResult { tool_use_id, content, is_error: message.is_error }];
    }
    let media = turn.media.iter().map(|media| match media {
        Media::Image(url) => Part::Image { source: source(url) },
        Media::Pdf { name, data_url } => Part::Document { title: name, source: source(data_url) },
    });
    let calls = message.tool_calls.iter().map(|call| Part::ToolUse {
        id: names::foreign_call_id(&call.id),
        name: names::tool_name(&call.name),
        input: serde_json::from_str(replayed_arguments(call)).unwrap_or_else(|_| json!({})),
    });
    media.chain(text).chain(tool_images).chain(calls).collect()
}

fn as_received(block: &Json) -> Part<'_> {
    let mut part = Cow::Borrowed(block);
    if block["type"] == "tool_use"
        && let Cow::Owned(id) = names::foreign_call_id(text_of(&block["id"]))
    {
        part.to_mut()["id"] = id.into();
    }
    Part::AsReceived(part)
}

fn source(url: &str) -> Json {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => json!({ "type": "base64", "media_type": media_type, "data": data }),
        None => json!({ "type": "url", "url": url }),
    }
}

#[derive(Default)]
struct Events {
    id: Json,
    model: Json,
    stop_reason: Json,
    usage: Map<String, Json>,
    blocks: BTreeMap<u64, Block>,
    stopped: bool,
}

#[derive(Default)]
struct Block {
    fields: Map<String, Json>,
    input: String,
}

impl Assembler for Events {
    fn take(&mut self, mut event: Json, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError> {
        let index = count_of(&event["index"]);
        match text_of(&event["type"]) {
            "message_start" => {
                self.id = take(&mut event, "/message/id");
                self.model = take(&mut event, "/message/model");
                self.count(take(&mut event, "/message/usage"));
            }
            "content_block_start" => {
                on_text(text_of(&event["content_block"]["text"]));
                if let Json::Object(fields) = take(&mut event, "/content_block") {
                    self.blocks.insert(index, Block { fields, input: String::new() });
                }
            }
            "content_block_delta" => {
                let delta = &event["delta"];
                let block = self.blocks.get_mut(&index).ok_or_else(|| errors::malformed_reply(&event.to_string()))?;
                block.input.push_str(text_of(&delta["partial_json"]));
                on_text(text_of(&delta["text"]));
                for field in ["text", "thinking", "signature"] {
                    if let Some(more) = delta[field].as_str() {
                        append(&mut block.fields, field, more);
                    }
                }
            }
            "message_delta" => {
                if event["delta"]["stop_reason"].is_string() {
                    self.stop_reason = take(&mut event, "/delta/stop_reason");
                }
                self.count(take(&mut event, "/usage"));
            }
            "message_stop" => self.stopped = true,
            _ => {}
        }
        Ok(())
    }

    fn is_whole(&self) -> bool {
        self.stopped
    }

    fn into_body(self: Box<Self>) -> Json {
        let content = self.blocks.into_values().map(|mut block| {
            if !block.input.is_empty() {
                // Arguments that were cut off stay text, so that they are never taken for whole ones.
                let input = serde_json::from_str(&block.input).unwrap_or(Json::String(block.input));
                block.fields.insert("input".into(), input);
            }
            block.fields
        });
        object([
            ("id", self.id),
            ("model", self.model),
            ("stop_reason", self.stop_reason),
            ("usage", self.usage.into()),
            ("content", content.collect()),
        ])
    }
}

impl Events {
    /// Counts are totals so far, so each replaces the last.
    fn count(&mut self, usage: Json) {
        if let Json::Object(counts) = usage {
            self.usage.extend(counts.into_iter().filter(|(_, count)| !count.is_null()));
        }
    }
}
