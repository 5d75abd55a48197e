//! The interface behind which the three protocols stand, and what they share.

use flow_protocol::{Api, FinishReason, FlowError, Sampling, ToolCall, Usage};
use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::prompt::Prompt;
use super::{chat, messages, responses};

pub(super) trait Protocol: Sync {
    /// Under the base URL.
    fn path(&self) -> &'static str;
    fn request(&self, prompt: &Prompt) -> Json;
    fn assembler(&self) -> Box<dyn Assembler>;
    /// Reads a body as it comes without streaming.
    fn read(&self, body: Json) -> Result<Draft, FlowError>;
}

/// Builds from a stream's events the body that would have come without streaming.
pub(super) trait Assembler: Send {
    fn take(&mut self, event: Json, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError>;
    /// Whether the reply is whole, so that the stream may close.
    fn is_whole(&self) -> bool;
    /// Whether no more events can follow.
    fn has_ended(&self) -> bool {
        self.is_whole()
    }
    fn into_body(self: Box<Self>) -> Json;
}

pub(super) fn protocol(api: Api) -> &'static dyn Protocol {
    match api {
        Api::Responses => &responses::Responses,
        Api::Messages => &messages::Messages,
        _ => &chat::Chat,
    }
}

/// A reply as the wire gave it: its tools still have their wire names.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub finish: FinishReason,
    pub usage: Usage,
    pub model_id: Option<String>,
    /// What must go back with this turn, if its text and calls are not all.
    pub payload: Option<Json>,
    /// The provider stopped early, and goes on when it is sent this reply.
    pub paused: bool,
}

impl Draft {
    pub(super) fn new(body: &Json, prompt_tokens: u64, completion_tokens: u64) -> Draft {
        Draft {
            text: String::new(),
            reasoning: String::new(),
            calls: Vec::new(),
            finish: FinishReason::Stop,
            usage: Usage { prompt_tokens, completion_tokens },
            model_id: body["model"].as_str().filter(|id| !id.is_empty()).map(str::to_owned),
            payload: None,
            paused: false,
        }
    }

    /// Adds a call and returns its id, which is a new one if the provider's is empty or taken.
    pub(super) fn add_call(&mut self, id: &Json, name: &Json, arguments: &Json) -> Result<Json, FlowError> {
        if self.calls.len() >= CALL_LIMIT {
            return Err(too_many_calls());
        }
        let id = match text_of(id) {
            id if id.is_empty() || self.calls.iter().any(|call| call.id == id) => {
                format!("call_{:016x}", rand::random::<u64>())
            }
            id => id.to_owned(),
        };
        let arguments = match arguments {
            Json::String(text) => text.clone(),
            Json::Null => String::new(),
            parsed => parsed.to_string(),
        };
        self.calls.push(ToolCall { id: id.clone(), name: text_of(name).into(), arguments });
        Ok(id.into())
    }

    /// Some providers say `stop` after tool calls, and some the opposite, so the calls decide.
    pub(super) fn finished(mut self, finish: FinishReason) -> Draft {
        self.finish = match finish {
            FinishReason::Stop | FinishReason::ToolCalls | FinishReason::Other if !self.calls.is_empty() => {
                FinishReason::ToolCalls
            }
            FinishReason::ToolCalls => FinishReason::Stop,
            other => other,
        };
        self
    }
}

/// The most tool calls in one reply.
pub(super) const CALL_LIMIT: usize = 1000;

pub(super) fn too_many_calls() -> FlowError {
    FlowError::validation(format!("The reply has more than {CALL_LIMIT} tool calls."))
}

/// An object that takes its values, where `json!` would copy them.
pub(super) fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    Json::Object(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

/// Sets a field of an object, if there is a value.
pub(super) fn set(target: &mut Json, key: &str, value: Option<impl Serialize>) {
    if let (Json::Object(fields), Some(Ok(value))) = (target, value.map(serde_json::to_value)) {
        fields.insert(key.to_owned(), value);
    }
}

/// The settings that have one name in every protocol that takes them. A server that lacks one refuses it by name.
pub(super) fn set_sampling(body: &mut Json, sampling: &Sampling) {
    set(body, "temperature", sampling.temperature);
    set(body, "top_p", sampling.top_p);
    set(body, "top_k", sampling.top_k);
    set(body, "seed", sampling.seed);
    set(body, "frequency_penalty", sampling.frequency_penalty);
    set(body, "presence_penalty", sampling.presence_penalty);
}

/// OpenAI's word for a level of reasoning.
pub(super) fn effort(sampling: &Sampling) -> Option<&str> {
    sampling.reasoning.as_deref().map(|level| if level == "off" { "none" } else { level })
}

pub(super) fn text_of(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub(super) fn items_of(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn count_of(json: &Json) -> u64 {
    json.as_u64().unwrap_or(0)
}

/// Moves a part out of `json`, or gives `null`.
pub(super) fn take(json: &mut Json, pointer: &str) -> Json {
    json.pointer_mut(pointer).map(Json::take).unwrap_or_default()
}

/// Adds to the end of a text field.
pub(super) fn append(fields: &mut Map<String, Json>, key: &str, more: &str) {
    match fields.get_mut(key) {
        Some(Json::String(text)) => text.push_str(more),
        _ => drop(fields.insert(key.to_owned(), more.into())),
    }
}

/// Whether an object has nothing but these fields and empty ones.
pub(super) fn has_only(json: &Json, known: &[&str]) -> bool {
    json.as_object().is_some_and(|fields| fields.iter().all(|(key, value)| known.contains(&&**key) || is_empty(value)))
}

pub(super) fn is_empty(json: &Json) -> bool {
    json.is_null() || json.as_array().is_some_and(Vec::is_empty)
}

/// A call's arguments, to send back. Servers refuse a history in which they are not a JSON object.
pub(super) fn replayed_arguments(call: &ToolCall) -> &str {
    if is_json_object(&call.arguments) { &call.arguments } else { "{}" }
}

pub(super) fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
