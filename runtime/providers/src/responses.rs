//! OpenAI's Responses.

use std::borrow::Cow;

use flow_protocol::{FlowError, Role};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::body::{Content, History, Tool};
use crate::dialect::Provider;
use crate::json::*;
use crate::output_schema::Format;
use crate::prompt::Prompt;
use crate::protocol::*;
use crate::turn::{Media, Turn};
use crate::{errors, names};

/// The fields of the items that can be written again from a turn's text and calls.
const PLAIN_FIELDS: [&str; 8] = ["type", "id", "status", "role", "content", "call_id", "name", "arguments"];

pub(crate) struct Responses;

impl Protocol for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn settings(&self, prompt: &Prompt, tools: Vec<Tool>) -> Json {
        let mut body = object([("model", json!(prompt.model.name)), ("store", json!(false))]);
        set(&mut body, "instructions", prompt.system.as_ref());
        if !tools.is_empty() {
            let tools = tools.into_iter().map(|tool| {
                let mut tool = tool.into_json("parameters");
                tool["type"] = json!("function");
                // Strict mode would make every optional argument required.
                tool["strict"] = json!(false);
                tool
            });
            body["tools"] = tools.collect();
            set(&mut body, "tool_choice", prompt.tools_withdrawn.then_some("none"));
            // Nothing is stored, so the next round must bring the reasoning along. Only OpenAI sends it unasked.
            let must_ask = prompt.provider != Provider::OpenAi && !prompt.refusals.encrypted_reasoning;
            set(&mut body, "include", must_ask.then_some(["reasoning.encrypted_content"]));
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

    fn history<'a>(&self, prompt: &'a Prompt) -> History<'a> {
        let mut items = Vec::with_capacity(prompt.turns.len());
        for group in prompt.groups() {
            group.iter().for_each(|turn| add_items(&mut items, prompt, turn));
            if !takes_images_in_results(prompt) {
                let images = prompt.images_after(group, text_part, image_part);
                items
                    .extend(images.map(|parts| Item::WireMessage { role: Role::User, content: Content::Parts(parts) }));
            }
        }
        History::Responses(items)
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Events>::default()
    }

    fn read(&self, mut body: Json) -> Result<WireReply, FlowError> {
        if body["status"] == "failed" {
            return Err(errors::classify(None, &json!({ "error": body["error"], "status": "failed" })));
        }
        let Json::Array(mut output) = take(&mut body, "/output") else {
            return Err(errors::malformed_reply(&body.to_string()));
        };
        let usage = &body["usage"];
        let mut draft = WireReply::new(&body, count_of(&usage["input_tokens"]), count_of(&usage["output_tokens"]));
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
            _ if refused => "refusal",
            (status, "") => status,
            (_, reason) => reason,
        }))
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Item<'a> {
    FunctionCall {
        call_id: &'a str,
        name: Cow<'a, str>,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Option<&'a str>,
        output: Content<'a>,
    },
    #[serde(untagged)]
    WireMessage {
        role: Role,
        content: Content<'a>,
    },
    #[serde(untagged)]
    AsReceived(Cow<'a, Json>),
}

fn add_items<'a>(items: &mut Vec<Item<'a>>, prompt: &'a Prompt, turn: &'a Turn) {
    let message = turn.message;
    if let Some(Json::Array(output)) = prompt.payload(turn) {
        return items.extend(replayed(prompt, output).map(Item::AsReceived));
    }
    if message.role == Role::Tool {
        let output = if takes_images_in_results(prompt) { content(prompt, turn) } else { Content::Text(&turn.text) };
        return items.push(Item::FunctionCallOutput { call_id: message.tool_call_id.as_deref(), output });
    }
    if !turn.text.is_empty() || message.tool_calls.is_empty() {
        items.push(Item::WireMessage { role: message.role, content: content(prompt, turn) });
    }
    items.extend(message.tool_calls.iter().map(|call| Item::FunctionCall {
        call_id: &call.id,
        name: names::tool_name(&call.name),
        arguments: replayed_arguments(call),
    }));
}

/// A reasoning item with no content only refers to what the server has not stored, so it is left out. The other items
/// then lose their ids, by which the server would miss it.
fn replayed<'a>(prompt: &Prompt, output: &'a [Json]) -> impl Iterator<Item = Cow<'a, Json>> + use<'a> {
    let is_stored = prompt.model.extra.as_ref().is_some_and(|extra| extra["store"] == true);
    let is_lost = move |item: &Json| {
        let has_content = !text_of(&item["encrypted_content"]).is_empty() || !items_of(&item["content"]).is_empty();
        item["type"] == "reasoning" && !has_content && !is_stored
    };
    let has_lost_any = output.iter().any(is_lost);
    output.iter().filter(move |item| !is_lost(item)).map(move |item| {
        let mut item = Cow::Borrowed(item);
        if has_lost_any
            && item["type"] != "reasoning"
            && let Json::Object(fields) = item.to_mut()
        {
            fields.shift_remove("id");
        }
        item
    })
}

/// Some gateways drop such an image, or bill its base64 as text.
fn takes_images_in_results(prompt: &Prompt) -> bool {
    prompt.provider.is_openai()
}

fn content<'a>(prompt: &Prompt, turn: &'a Turn) -> Content<'a> {
    let tool_images = prompt.tool_images(turn);
    if turn.media.is_empty() && tool_images.is_empty() {
        return Content::Text(&turn.text);
    }
    let media = turn.media.iter().map(|media| match media {
        Media::Image(url) => image_part(url),
        Media::Pdf { name, data_url } => json!({ "type": "input_file", "filename": name, "file_data": data_url }),
    });
    let tool_images = tool_images.iter().map(|url| image_part(url));
    Content::Parts([text_part(&turn.text)].into_iter().chain(media).chain(tool_images).collect())
}

fn text_part(text: &str) -> Json {
    json!({ "type": "input_text", "text": text })
}

fn image_part(url: &str) -> Json {
    json!({ "type": "input_image", "image_url": url })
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
            "response.failed" => return Err(errors::classify(None, &json!({ "error": event["response"]["error"] }))),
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
