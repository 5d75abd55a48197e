//! The interface behind which the three protocols stand, and what they share.

use flow_protocol::{Api, FinishReason, FlowError, Sampling, ToolCall, Usage};
use serde_json::Value as Json;

use crate::body::{History, Tool};
use crate::json::{is_json_object, set, text_of};
use crate::prompt::Prompt;
use crate::{chat, messages, responses, usage, window};

pub(crate) trait Protocol: Sync {
    fn path(&self) -> &'static str;
    /// All of a request but its history.
    fn settings(&self, prompt: &Prompt, tools: Vec<Tool>) -> Json;
    fn history<'a>(&self, prompt: &'a Prompt) -> History<'a>;
    fn assembler(&self) -> Box<dyn Assembler>;
    fn read(&self, body: Json) -> Result<WireReply, FlowError>;
}

/// Builds from a stream's events the body that would have come without streaming.
pub(crate) trait Assembler: Send {
    fn take(&mut self, event: Json, on_text: &mut dyn FnMut(&str)) -> Result<(), FlowError>;
    /// Whether the reply is whole, so that the stream may close.
    fn is_whole(&self) -> bool;
    /// Whether no more events can follow.
    fn has_ended(&self) -> bool {
        self.is_whole()
    }
    fn into_body(self: Box<Self>) -> Json;
}

pub(crate) fn protocol(api: Api) -> &'static dyn Protocol {
    match api {
        Api::Responses => &responses::Responses,
        Api::Messages => &messages::Messages,
        _ => &chat::Chat,
    }
}

/// Of a chat request, under the base URL.
pub fn path(api: Api) -> &'static str {
    protocol(api).path()
}

/// Reads a body as it comes without streaming.
pub fn read_reply(api: Api, body: Json) -> Result<WireReply, FlowError> {
    protocol(api).read(body)
}

/// A reply as the wire gave it: its tools still have their wire names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WireReply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub finish: FinishReason,
    /// As the server counted, so perhaps zero.
    pub usage: Usage,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub reported_usd: Option<f64>,
    pub is_from_ollama: bool,
    pub model_id: Option<String>,
    /// What must go back with this turn, if its text and calls are not all.
    pub payload: Option<Json>,
    /// The provider stopped early, and goes on when it is sent this reply.
    pub paused: bool,
    /// Why the reply cannot be used, though it is to be paid for.
    pub fault: Option<FlowError>,
    pub warnings: Vec<String>,
}

impl WireReply {
    pub(crate) fn new(body: &Json, prompt_tokens: u64, completion_tokens: u64) -> WireReply {
        let (cache_read_tokens, cache_write_tokens) = usage::cached_tokens(&body["usage"]);
        WireReply {
            usage: Usage { prompt_tokens, completion_tokens },
            cache_read_tokens,
            cache_write_tokens,
            reported_usd: usage::reported_cost(&body["usage"]),
            is_from_ollama: window::is_from_ollama(body),
            model_id: body["model"].as_str().filter(|id| !id.is_empty()).map(str::to_owned),
            ..WireReply::default()
        }
    }

    /// Adds a call and returns its id, which is a new one if the provider's is empty or taken.
    pub(crate) fn add_call(&mut self, id: &Json, name: &Json, arguments: &Json) -> Result<Json, FlowError> {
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
}

/// The most tool calls in one reply.
pub(crate) const CALL_LIMIT: usize = 1000;

pub(crate) fn too_many_calls() -> FlowError {
    FlowError::validation(format!("The reply has more than {CALL_LIMIT} tool calls."))
}

/// The settings that have one name in every protocol that takes them. A server that lacks one refuses it by name.
pub(crate) fn set_sampling(body: &mut Json, sampling: &Sampling) {
    set(body, "temperature", sampling.temperature);
    set(body, "top_p", sampling.top_p);
    set(body, "top_k", sampling.top_k);
    set(body, "seed", sampling.seed);
    set(body, "frequency_penalty", sampling.frequency_penalty);
    set(body, "presence_penalty", sampling.presence_penalty);
}

/// OpenAI's word for a level of reasoning.
pub(crate) fn effort(sampling: &Sampling) -> Option<&str> {
    sampling.reasoning.as_deref().map(|level| if level == "off" { "none" } else { level })
}

/// A call's arguments, to send back. Servers refuse a history in which they are not a JSON object.
pub(crate) fn replayed_arguments(call: &ToolCall) -> &str {
    if is_json_object(&call.arguments) { &call.arguments } else { "{}" }
}
