//! OpenAI's Responses.

use flow_protocol::{FinishReason, FlowError, Role};
use serde_json::{Value as Json, json};

use super::attachments::{Media, Turn};
use super::output_schema::Format;
use super::prompt::Prompt;
use super::protocol::*;
use super::{failure, names};

/// The fields of the items that can be written again from a turn's text and calls.
const PLAIN_FIELDS: [&str; 8] = ["type", "id", "status", "role", "content", "call_id", "name", "arguments"];

pub(super) struct Responses;

impl Protocol for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn request(&self, prompt: &Prompt) -> Json {
        let input = prompt.turns.iter().flat_map(|turn| items(prompt, turn)).collect();
        let mut body = object([("model", json!(prompt.model.name)), ("input", input), ("store", json!(false))]);
        set(&mut body, "instructions", prompt.system.as_ref());
        if !prompt.tools.is_empty() {
            let tools = prompt.tools.iter().map(|tool| {
                // Strict mode would make every optional argument required.
                json!({
                    "type": "function", "name": tool.name, "description": tool.description,
                    "parameters": tool.parameters, "strict": false,
                })
            });
            body["tools"] = tools.collect();
            set(&mut body, "tool_choice", prompt.tools_withdrawn.then_some("none"));
        }
        let format = prompt.output.format.as_ref().map(|format| match format {
            Format::AnyObject => json!({ "type": "json_object" }),
            Format::Schema { schema, strict } => {
                json!({ "type": "json_schema", "name": "reply", "schema": schema, "strict": strict })
            }
        });
        set(&mut body, "text", format.map(|format| object([("format", format)])));
        set_sampling(&mut body, &prompt.sampling);
        set(&mut body, "max_output_tokens", prompt.sampling.max_tokens);
        set(&mut body, "reasoning", effort(&prompt.sampling).map(|effort| json!({ "effort": effort })));
        set(&mut body, "stream", prompt.stream.then_some(true));
        body
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Events>::default()
    }

    fn read(&self, mut body: Json) -> Result<Draft, FlowError> {
        if body["status"] == "failed" {
            return Err(failure::classify(None, &json!({ "error": body["error"], "status": "failed" })));
        }
        let Json::Array(mut output) = take(&mut body, "/output") else {
            return Err(failure::nonsense(&body.to_string()));
        };
        let usage = &body["usage"];
        let mut draft = Draft::new(&body, count_of(&usage["input_tokens"]), count_of(&usage["output_tokens"]));
        let (mut refused, mut is_plain) = (false, true);
        let has_final_answer = output.iter().any(|item| item["phase"] == "final_answer");
        for item in &mut output {
            is_plain &= has_only(item, &PLAIN_FIELDS);
            let parts = items_of(&item["content"]);
            match text_of(&item["type"]) {
                "message" if has_final_answer && item["phase"] == "commentary" => {
                    draft.reasoning.extend(parts.iter().map(|part| text_of(&part["text"])));
                }
                "message" => {
                    refused |= parts.iter().any(|part| part["type"] == "refusal");
                    draft
                        .text
                        .extend(parts.iter().flat_map(|part| [text_of(&part["text"]), text_of(&part["refusal"])]));
                }
                "function_call" => {
                    item["call_id"] = draft.add_call(&item["call_id"], &item["name"], &item["arguments"])?
                }
                kind => {
                    is_plain = false;
                    let thoughts = items_of(&item["summary"]).iter().chain(parts).filter(|_| kind == "reasoning");
                    draft.reasoning.extend(thoughts.map(|part| text_of(&part["text"])));
                }
            }
        }
        draft.payload = (!is_plain).then_some(output.into());
        Ok(draft.finished(match (text_of(&body["status"]), text_of(&body["incomplete_details"]["reason"])) {
            _ if refused => FinishReason::Refusal,
            (_, "max_output_tokens") => FinishReason::Length,
            (_, "content_filter") => FinishReason::ContentFilter,
            ("completed" | "", _) => FinishReason::Stop,
            _ => FinishReason::Other,
        }))
    }
}

fn items(prompt: &Prompt, turn: &Turn) -> Vec<Json> {
    let message = turn.message;
    if let Some(Json::Array(output)) = prompt.payload(turn) {
        return output.clone();
    }
    if message.role == Role::Tool {
        return vec![json!({ "type": "function_call_output", "call_id": message.tool_call_id, "output": turn.text })];
    }
    let has_content = !turn.text.is_empty() || message.tool_calls.is_empty();
    let said = has_content.then(|| object([("role", json!(message.role)), ("content", content(turn))]));
    let calls = message.tool_calls.iter().map(|call| {
        let (name, arguments) = (names::tool_name(&call.name), replayed_arguments(call));
        json!({ "type": "function_call", "call_id": call.id, "name": name, "arguments": arguments })
    });
    said.into_iter().chain(calls).collect()
}

fn content(turn: &Turn) -> Json {
    if turn.media.is_empty() {
        return json!(turn.text);
    }
    let media = turn.media.iter().map(|media| match media {
        Media::Image(url) => json!({ "type": "input_image", "image_url": url }),
        Media::Pdf { name, data_url } => json!({ "type": "input_file", "filename": name, "file_data": data_url }),
    });
    [json!({ "type": "input_text", "text": turn.text })].into_iter().chain(media).collect()
}

#[derive(Default)]
struct Events {
    items: Vec<Json>,
    response: Option<Json>,
}

impl Assembler for Events {
    fn take(&mut self, mut event: Json, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError> {
        match text_of(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => on_text(text_of(&event["delta"])),
            "response.output_item.done" => self.items.push(take(&mut event, "/item")),
            "response.failed" => return Err(failure::classify(None, &json!({ "error": event["response"]["error"] }))),
            "response.completed" | "response.incomplete" => self.response = Some(take(&mut event, "/response")),
            _ => {}
        }
        Ok(())
    }

    fn is_whole(&self) -> bool {
        self.response.is_some()
    }

    fn into_body(self: Box<Self>) -> Json {
        let mut body = self.response.unwrap_or_default();
        // The last event may list no items, or the one that was cut off too.
        let lists_more = items_of(&body["output"]).len() > self.items.len();
        set(&mut body, "output", (!lists_more).then_some(self.items));
        body
    }
}
