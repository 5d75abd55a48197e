//! A conversation as the messages of Chat Completions, in the form that its server takes.

use std::borrow::Cow;

use flow_protocol::{Role, ToolCall};
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use crate::body::Content;
use crate::dialect::Provider;
use crate::names;
use crate::prompt::Prompt;
use crate::protocol::replayed_arguments;
use crate::turn::{Media, Turn};

/// What Gemini takes for the signature of a call that it did not make.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";
/// The assistant's turn between a result and a user's turn, for a server that wants one.
const BRIDGE: &str = "I have the results.";

#[derive(Serialize)]
pub(crate) struct WireMessage<'a> {
    role: Role,
    content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'static str>,
    #[serde(flatten)]
    opaque: Option<&'a Map<String, Json>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireToolCall<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Json>,
    #[serde(flatten)]
    opaque: Option<&'a Map<String, Json>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

impl<'a> WireMessage<'a> {
    fn new(role: Role, content: Content<'a>) -> WireMessage<'a> {
        let content = Some(content);
        WireMessage { role, content, tool_call_id: None, tool_calls: Vec::new(), reasoning_content: None, opaque: None }
    }
}

pub(super) fn messages<'a>(prompt: &'a Prompt) -> Vec<WireMessage<'a>> {
    let mut messages = Vec::with_capacity(prompt.turns.len() + 1);
    messages.extend(prompt.system.iter().map(|text| WireMessage::new(Role::System, Content::Text(text))));
    let in_words = prompt.refusals.calls_without_tools && prompt.tools.is_empty();
    let each = prompt.groups().flat_map(|group| {
        let images = prompt.images_after(group, text_part, image_part);
        let said = group
            .iter()
            .map(move |turn| if in_words { text_message(prompt, turn) } else { wire_message(prompt, turn) });
        said.chain(images.map(|parts| WireMessage::new(Role::User, Content::Parts(parts))))
    });
    for next in each {
        let follows_result = messages.last().is_some_and(|last: &WireMessage| last.role == Role::Tool);
        if prompt.refusals.user_after_result && follows_result && next.role == Role::User {
            messages.push(WireMessage::new(Role::Assistant, Content::Text(BRIDGE)));
        }
        messages.push(next);
    }
    messages
}

fn wire_message<'a>(prompt: &'a Prompt, turn: &'a Turn) -> WireMessage<'a> {
    let call_id = |id: &'a str| match prompt.provider {
        _ if prompt.refusals.long_call_ids => names::short_call_id(id),
        provider if provider.is_openai() => names::foreign_call_id(id),
        _ => id.into(),
    };
    let mut message = WireMessage::new(turn.message.role, content(prompt, turn));
    match turn.message.role {
        Role::System | Role::User => {}
        Role::Tool => message.tool_call_id = Some(call_id(turn.message.tool_call_id.as_deref().unwrap_or_default())),
        Role::Assistant => {
            let payload = prompt.payload(turn).unwrap_or(&Json::Null);
            // Gemini signs only the first call of a turn.
            let needs_signature = prompt.refusals.unsigned_calls && payload["calls"][0].get("extra_content").is_none();
            let calls = turn.message.tool_calls.iter().enumerate().map(|(position, call)| WireToolCall {
                id: call_id(&call.id),
                function: Function { name: names::tool_name(&call.name), arguments: replayed_arguments(call) },
                extra_content: (needs_signature && position == 0)
                    .then(|| json!({ "google": { "thought_signature": PLACEHOLDER_SIGNATURE } })),
                opaque: payload["calls"][position].as_object(),
            });
            message.tool_calls = calls.collect();
            if !message.tool_calls.is_empty() && turn.text.is_empty() {
                message.content = None;
            }
            message.opaque = payload["message"].as_object().filter(|_| !prompt.refusals.echoed_fields);
            // DeepSeek wants the field on every turn, even one that another model wrote.
            let needs_reasoning = prompt.provider == Provider::DeepSeek && !prompt.tools.is_empty();
            message.reasoning_content =
                (needs_reasoning && payload["message"].get("reasoning_content").is_none()).then_some("");
        }
    }
    message
}

/// Calls and results as plain text. To list the tools again would let the model call them.
fn text_message<'a>(prompt: &'a Prompt, turn: &'a Turn) -> WireMessage<'a> {
    let (role, text) = match (&turn.message.tool_call_id, &turn.message.tool_calls[..]) {
        (Some(id), _) => (Role::User, format!("The result of the call {id}:\n{}", turn.text)),
        (None, []) => return wire_message(prompt, turn),
        (None, calls) => {
            let told = |call: &ToolCall| {
                format!("In the call {}, I ran {} with {}.", call.id, call.name, replayed_arguments(call))
            };
            let lines: Vec<String> = [turn.text.to_string()].into_iter().chain(calls.iter().map(told)).collect();
            (Role::Assistant, lines.join("\n").trim_start().to_owned())
        }
    };
    WireMessage::new(role, Content::Written(text))
}

fn content<'a>(prompt: &Prompt, turn: &'a Turn) -> Content<'a> {
    // With `toolMode: "text"`, a result is a user's turn.
    let tool_images = if turn.message.role == Role::Tool { &[] } else { prompt.tool_images(turn) };
    if turn.media.is_empty() && tool_images.is_empty() {
        return Content::Text(&turn.text);
    }
    let takes_files = prompt.provider != Provider::Gemini && !prompt.refusals.file_parts;
    let media = turn.media.iter().map(|media| match media {
        Media::Pdf { name, data_url } if takes_files => {
            json!({ "type": "file", "file": { "filename": name, "file_data": data_url } })
        }
        Media::Image(url) | Media::Pdf { data_url: url, .. } => image_part(url),
    });
    let tool_images = tool_images.iter().map(|url| image_part(url));
    Content::Parts([text_part(&turn.text)].into_iter().chain(media).chain(tool_images).collect())
}

fn text_part(text: &str) -> Json {
    json!({ "type": "text", "text": text })
}

fn image_part(url: &str) -> Json {
    json!({ "type": "image_url", "image_url": { "url": url } })
}
