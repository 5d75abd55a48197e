//! Anthropic's Messages.

use std::collections::BTreeMap;

use flow_protocol::{FinishReason, FlowError, Role};
use serde_json::{Map, Value as Json, json};

use super::attachments::{Media, Turn};
use super::failure::{self, TRANSIENT};
use super::names;
use super::output_schema::Format;
use super::prompt::Prompt;
use super::protocol::*;

/// The protocol needs a cap. Any thinking budget comes on top of this one.
const DEFAULT_MAX_TOKENS: u64 = 16_000;
/// A longer reply is always streamed, since an idle connection may not last.
const UNSTREAMED_MAX_TOKENS: u64 = 21_000;
/// The fields of the blocks that can be written again from a turn's text and calls.
const PLAIN_FIELDS: [&str; 5] = ["type", "text", "id", "name", "input"];

pub(super) struct Messages;

impl Protocol for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn request(&self, prompt: &Prompt) -> Json {
        let sampling = &prompt.sampling;
        let default_cap = DEFAULT_MAX_TOKENS.saturating_add(sampling.thinking_budget.unwrap_or(0));
        let cap = sampling.max_tokens.unwrap_or(default_cap);
        let mut body =
            object([("model", json!(prompt.model.name)), ("max_tokens", json!(cap)), ("messages", messages(prompt))]);
        let system_turns = prompt.turns.iter().filter(|turn| turn.message.role == Role::System);
        let system: Vec<&str> =
            prompt.system.as_deref().into_iter().chain(system_turns.map(|turn| &*turn.text)).collect();
        set(&mut body, "system", (!system.is_empty()).then(|| system.join("\n\n")));
        if !prompt.tools.is_empty() {
            let tools = prompt.tools.iter().map(
                |tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }),
            );
            body["tools"] = tools.collect();
            set(&mut body, "tool_choice", prompt.tools_withdrawn.then(|| json!({ "type": "none" })));
        }
        if let Some(Format::Schema { schema, .. }) = &prompt.output.format {
            body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
        }
        set_sampling(&mut body, sampling);
        set(&mut body, "stop_sequences", sampling.stop.as_ref());
        let thinking = match (effort(sampling), sampling.thinking_budget) {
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

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Events>::default()
    }

    fn read(&self, mut body: Json) -> Result<Draft, FlowError> {
        let Json::Array(mut blocks) = take(&mut body, "/content") else {
            return Err(failure::nonsense(&body.to_string()));
        };
        let usage = &body["usage"];
        let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let read = read.into_iter().map(|field| count_of(&usage[field])).fold(0, u64::saturating_add);
        let mut draft = Draft::new(&body, read, count_of(&usage["output_tokens"]));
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
        Ok(draft.finished(match stop_reason {
            "end_turn" | "stop_sequence" | "tool_use" | "" => FinishReason::Stop,
            "max_tokens" | "model_context_window_exceeded" => FinishReason::Length,
            "refusal" => FinishReason::Refusal,
            "schema_enforcement_failed" => {
                return Err(FlowError::new(TRANSIENT, "The provider could not hold its reply to the schema."));
            }
            _ => FinishReason::Other,
        }))
    }
}

/// Turns of one side merge into one message, which puts a round's results together and ahead of any text.
fn messages(prompt: &Prompt) -> Json {
    let mut merged: Vec<(&str, Vec<Json>)> = Vec::new();
    for turn in prompt.turns.iter().filter(|turn| turn.message.role != Role::System) {
        let role = if turn.message.role == Role::Assistant { "assistant" } else { "user" };
        let blocks = blocks(prompt, turn);
        match merged.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => merged.push((role, blocks)),
        }
    }
    merged.into_iter().map(|(role, blocks)| object([("role", json!(role)), ("content", blocks.into())])).collect()
}

fn blocks(prompt: &Prompt, turn: &Turn) -> Vec<Json> {
    let message = turn.message;
    if let Some(Json::Array(blocks)) = prompt.payload(turn) {
        let is_thinking = |block: &Json| matches!(text_of(&block["type"]), "thinking" | "redacted_thinking");
        let kept = blocks.iter().filter(|block| !(prompt.refusals.thinking_blocks && is_thinking(block)));
        let mut kept: Vec<Json> = kept.cloned().collect();
        for call in kept.iter_mut().filter(|block| block["type"] == "tool_use") {
            call["id"] = json!(names::foreign_call_id(text_of(&call["id"])));
        }
        return kept;
    }
    if message.role == Role::Tool {
        let id = names::foreign_call_id(message.tool_call_id.as_deref().unwrap_or_default());
        let mut result = json!({ "type": "tool_result", "tool_use_id": id, "content": turn.text });
        set(&mut result, "is_error", message.is_error.then_some(true));
        return vec![result];
    }
    let media = turn.media.iter().map(|media| match media {
        Media::Image(url) => object([("type", json!("image")), ("source", source(url))]),
        Media::Pdf { name, data_url } => {
            object([("type", json!("document")), ("title", json!(name)), ("source", source(data_url))])
        }
    });
    let text = (!turn.text.trim().is_empty()).then(|| json!({ "type": "text", "text": turn.text }));
    let calls = message.tool_calls.iter().map(|call| {
        let input: Json = serde_json::from_str(replayed_arguments(call)).unwrap_or_else(|_| json!({}));
        let (id, name) = (names::foreign_call_id(&call.id), names::tool_name(&call.name));
        object([("type", json!("tool_use")), ("id", json!(id)), ("name", json!(name)), ("input", input)])
    });
    media.chain(text).chain(calls).collect()
}

fn source(url: &str) -> Json {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => json!({ "type": "base64", "media_type": media_type, "data": data }),
        None => json!({ "type": "url", "url": url }),
    }
}

#[derive(Default)]
struct Events {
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
                let block = self.blocks.get_mut(&index).ok_or_else(|| failure::nonsense(&event.to_string()))?;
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
