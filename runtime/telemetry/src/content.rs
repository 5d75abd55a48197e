//! Prompts, arguments and results as attributes, for those who ask for them.

use flow_ir::Value;
use flow_protocol::{FinishReason, Message, ModelCall, ModelReply, Role};
use opentelemetry::KeyValue;
use serde_json::{Value as Json, json};

/// Exists only when content was asked for.
#[derive(Clone, Copy)]
pub(crate) struct Capture {
    /// In bytes, for one attribute.
    pub limit: usize,
}

pub(crate) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub(crate) fn finish_reason(reason: FinishReason) -> &'static str {
    match reason {
        FinishReason::Stop => "stop",
        FinishReason::Length => "length",
        FinishReason::ToolCalls => "tool_call",
        FinishReason::ContentFilter | FinishReason::Refusal => "content_filter",
        FinishReason::Other => "other",
    }
}

impl Capture {
    pub fn text(self, key: &'static str, text: &str) -> KeyValue {
        KeyValue::new(key, cut(text, self.limit).to_owned())
    }

    pub fn value(self, key: &'static str, value: &Value) -> KeyValue {
        // A secret's own text would show a key that was written into the source.
        let json = value.to_json_with(&mut |part| matches!(part, Value::Secret(_)).then(|| json!("[secret]")));
        self.text(key, &json.to_string())
    }

    pub fn request(self, call: &ModelCall) -> Vec<KeyValue> {
        let messages = call.messages.iter().map(|message| self.message(message));
        let mut attributes = vec![self.list("gen_ai.input.messages", messages)];
        if let Some(system) = &call.system {
            attributes.push(self.list("gen_ai.system_instructions", [self.part("text", system)].into_iter()));
        }
        if !call.tools.is_empty() {
            let tools = call.tools.iter().map(|tool| {
                json!({
                    "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters,
                })
            });
            attributes.push(self.list("gen_ai.tool.definitions", tools));
        }
        attributes
    }

    pub fn reply(self, reply: &ModelReply) -> KeyValue {
        let mut message = self.message(&reply.message);
        if let (Some(reasoning), Json::Array(parts)) = (&reply.reasoning, &mut message["parts"]) {
            parts.insert(0, self.part("reasoning", reasoning));
        }
        message["finish_reason"] = json!(finish_reason(reply.finish_reason));
        self.list("gen_ai.output.messages", [message].into_iter())
    }

    /// The last items that fit, so that the attribute stays JSON.
    fn list(self, key: &'static str, items: impl DoubleEndedIterator<Item = Json>) -> KeyValue {
        let mut bytes = 1;
        let fits = |item: &String| {
            bytes += item.len() + 1;
            bytes <= self.limit
        };
        let mut kept: Vec<String> = items.rev().map(|item| item.to_string()).take_while(fits).collect();
        kept.reverse();
        KeyValue::new(key, format!("[{}]", kept.join(",")))
    }

    /// Short enough that a long text leaves room for the messages around it.
    fn shortened(self, text: &str) -> &str {
        cut(text, self.limit / 4)
    }

    fn part(self, sort: &str, text: &str) -> Json {
        json!({ "type": sort, "content": self.shortened(text) })
    }

    fn message(self, message: &Message) -> Json {
        let mut parts = Vec::new();
        if message.role == Role::Tool {
            let response = self.shortened(&message.content);
            parts.push(json!({ "type": "tool_call_response", "id": message.tool_call_id, "response": response }));
        } else if !message.content.is_empty() {
            parts.push(self.part("text", &message.content));
        }
        parts.extend(message.tool_calls.iter().map(|call| {
            let written = self.shortened(&call.arguments);
            let arguments = serde_json::from_str(written).unwrap_or_else(|_| json!(written));
            json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments })
        }));
        parts.extend(message.files().map(|file| {
            let modality = file.media_type.split('/').next();
            json!({ "type": "file", "modality": modality, "mime_type": file.media_type, "file_id": file.id })
        }));
        json!({ "role": message.role, "parts": parts })
    }
}
