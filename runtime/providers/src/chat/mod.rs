//! OpenAI's Chat Completions, and the servers that imitate it.

mod chunks;

use std::borrow::Cow;

use flow_protocol::{FinishReason, FlowError, Role};
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use crate::body::{Content, History, Tool};
use crate::dialect::Provider;
use crate::errors::{self, TRANSIENT};
use crate::json::*;
use crate::names;
use crate::output_schema::Format;
use crate::prompt::Prompt;
use crate::protocol::*;
use crate::turn::{Media, Turn};

/// The fields of a message that Flow reads or that no server wants back. Any other is opaque, and goes back.
const MESSAGE_FIELDS: [&str; 8] =
    ["role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call", "index"];
const CALL_FIELDS: [&str; 4] = ["id", "type", "function", "index"];

pub(crate) struct Chat;

impl Protocol for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn settings(&self, prompt: &Prompt, tools: Vec<Tool>) -> Json {
        let mut body = object([("model", json!(prompt.model.name))]);
        if !tools.is_empty() {
            let tools = tools
                .into_iter()
                .map(|tool| object([("type", json!("function")), ("function", tool.into_json("parameters"))]));
            body["tools"] = tools.collect();
            set(&mut body, "tool_choice", prompt.tools_withdrawn.then_some("none"));
        }
        let format = prompt.output.format.as_ref().map(|format| match format {
            Format::AnyObject => json!({ "type": "json_object" }),
            Format::Schema { schema, strict } => {
                json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema, "strict": strict } })
            }
        });
        set(&mut body, "response_format", format);
        set_sampling(&mut body, &prompt.sampling);
        set(&mut body, "stop", prompt.sampling.stop.as_ref());
        let has_new_cap = prompt.provider.is_openai() || prompt.refusals.max_tokens;
        set(&mut body, if has_new_cap { "max_completion_tokens" } else { "max_tokens" }, prompt.sampling.max_tokens);
        set_reasoning(&mut body, prompt);
        if prompt.stream {
            body["stream"] = json!(true);
            body["stream_options"] = json!({ "include_usage": true });
        }
        body
    }

    fn history<'a>(&self, prompt: &'a Prompt) -> History<'a> {
        let system = prompt.system.iter().map(|text| Said::new(Role::System, Content::Text(text)));
        History::Chat(system.chain(prompt.turns.iter().map(|turn| said(prompt, turn))).collect())
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<chunks::Chunks>::default()
    }

    fn read(&self, body: Json) -> Result<Draft, FlowError> {
        let (choice, usage) = (&body["choices"][0], &body["usage"]);
        let message = &choice["message"];
        check_choice(choice)?;
        if !message.is_object() {
            return Err(errors::nonsense(&body.to_string()));
        }
        let prompt_tokens = count_of(&usage["prompt_tokens"]);
        // Gemini counts thinking in the total only.
        let rest_of_total = count_of(&usage["total_tokens"]).saturating_sub(prompt_tokens);
        let mut draft = Draft::new(&body, prompt_tokens, count_of(&usage["completion_tokens"]).max(rest_of_total));
        let refusal = text_of(&message["refusal"]);
        draft.text = content_text(&message["content"]) + refusal;
        draft.reasoning = message["reasoning_content"].as_str().unwrap_or(text_of(&message["reasoning"])).into();

        let calls = items_of(&message["tool_calls"]);
        for call in calls {
            draft.add_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"])?;
        }
        if !has_only(message, &MESSAGE_FIELDS) || !calls.iter().all(|call| has_only(call, &CALL_FIELDS)) {
            let calls: Vec<_> = calls.iter().map(|call| opaque(call, &CALL_FIELDS)).collect();
            draft.payload = Some(json!({ "message": opaque(message, &MESSAGE_FIELDS), "calls": calls }));
        }
        Ok(draft.finished(match text_of(&choice["finish_reason"]) {
            _ if !refusal.is_empty() => FinishReason::Refusal,
            "stop" | "tool_calls" | "" => FinishReason::Stop,
            "length" => FinishReason::Length,
            "content_filter" => FinishReason::ContentFilter,
            _ => FinishReason::Other,
        }))
    }
}

fn set_reasoning(body: &mut Json, prompt: &Prompt) {
    match (prompt.provider, effort(&prompt.sampling), prompt.sampling.thinking_budget) {
        (Provider::DeepSeek, Some("none"), _) => body["thinking"] = json!({ "type": "disabled" }),
        (Provider::Gemini, None, Some(budget)) => {
            body["extra_body"] = json!({ "google": { "thinking_config": { "thinking_budget": budget } } });
        }
        (Provider::OpenRouter, None, Some(budget)) => body["reasoning"] = json!({ "max_tokens": budget }),
        (Provider::OpenRouter, Some(effort), _) => body["reasoning"] = json!({ "effort": effort }),
        (_, effort, _) => set(body, "reasoning_effort", effort),
    }
}

#[derive(Serialize)]
pub(crate) struct Said<'a> {
    role: Role,
    content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Called<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'static str>,
    #[serde(flatten)]
    opaque: Option<&'a Map<String, Json>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Called<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(flatten)]
    opaque: Option<&'a Map<String, Json>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

impl<'a> Said<'a> {
    fn new(role: Role, content: Content<'a>) -> Said<'a> {
        let content = Some(content);
        Said { role, content, tool_call_id: None, tool_calls: Vec::new(), reasoning_content: None, opaque: None }
    }
}

fn said<'a>(prompt: &'a Prompt, turn: &'a Turn) -> Said<'a> {
    let call_id = |id: &'a str| if prompt.provider.is_openai() { names::foreign_call_id(id) } else { id.into() };
    let mut said = Said::new(turn.message.role, content(turn));
    match turn.message.role {
        Role::System | Role::User => {}
        Role::Tool => said.tool_call_id = Some(call_id(turn.message.tool_call_id.as_deref().unwrap_or_default())),
        Role::Assistant => {
            let payload = prompt.payload(turn).unwrap_or(&Json::Null);
            let calls = turn.message.tool_calls.iter().enumerate().map(|(position, call)| Called {
                id: call_id(&call.id),
                function: Function { name: names::tool_name(&call.name), arguments: replayed_arguments(call) },
                opaque: payload["calls"][position].as_object(),
            });
            said.tool_calls = calls.collect();
            if !said.tool_calls.is_empty() && turn.text.is_empty() {
                said.content = None;
            }
            said.opaque = payload["message"].as_object();
            // DeepSeek wants the field on every turn, even one that another model wrote.
            let needs_reasoning = prompt.provider == Provider::DeepSeek && !prompt.tools.is_empty();
            said.reasoning_content =
                (needs_reasoning && payload["message"].get("reasoning_content").is_none()).then_some("");
        }
    }
    said
}

fn content<'a>(turn: &'a Turn) -> Content<'a> {
    if turn.media.is_empty() {
        return Content::Text(&turn.text);
    }
    let media = turn.media.iter().map(|media| match media {
        Media::Image(url) => json!({ "type": "image_url", "image_url": { "url": url } }),
        Media::Pdf { name, data_url } => json!({ "type": "file", "file": { "filename": name, "file_data": data_url } }),
    });
    Content::Parts([json!({ "type": "text", "text": turn.text })].into_iter().chain(media).collect())
}

fn opaque(json: &Json, known: &[&str]) -> Map<String, Json> {
    let fields = json.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, value)| !known.contains(&key.as_str()) && !is_empty(value));
    fields.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Content is text, or on some servers a list of parts.
fn content_text(content: &Json) -> String {
    items_of(content).iter().map(|part| text_of(&part["text"])).chain([text_of(content)]).collect()
}

/// OpenRouter reports a failure that comes after generation began inside the choice.
fn check_choice(choice: &Json) -> Result<(), FlowError> {
    if errors::is_error(choice) {
        return Err(errors::classify(None, choice));
    }
    match text_of(&choice["finish_reason"]) {
        reason @ ("error" | "insufficient_system_resource") => {
            Err(FlowError::new(TRANSIENT, format!("The provider gave up on the reply, with the reason \"{reason}\".")))
        }
        _ => Ok(()),
    }
}
