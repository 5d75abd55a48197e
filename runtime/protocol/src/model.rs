//! Calls to models, the same for every provider.

use std::sync::Arc;

use flow_ir::{FileRef, Secret};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Charge, Login, Markers, Price};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Local,
    Fal,
    ElevenLabs,
}

impl Api {
    /// The kind of resource that speaks it.
    pub fn provider(self) -> &'static str {
        match self {
            Api::Chat | Api::Responses => "openai",
            Api::Messages => "anthropic",
            Api::Local => "local",
            Api::Fal => "fal",
            Api::ElevenLabs => "elevenlabs",
        }
    }
}

/// A model resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    /// The resource's key. `max_concurrent` and `requests_per_minute` are shared by all its calls in a process.
    pub resource: String,
    pub api: Api,
    pub name: String,
    pub base_url: Option<String>,
    pub api_key: Option<Secret>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<Arc<Login>>,
    pub headers: Vec<(String, Secret)>,
    pub extra: Option<Json>,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub price: Option<Price>,
    pub max_concurrent: Option<u32>,
    pub requests_per_minute: Option<u32>,
    pub request_timeout_ms: u64,
    pub retry: Retry,
    /// Defaults, for whatever a call leaves unset.
    pub sampling: Sampling,
    pub fallback: Vec<Model>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    /// Counts the first.
    pub attempts: u32,
    /// The first wait. Each later one doubles.
    pub backoff_ms: u64,
}

impl Retry {
    /// For a `Retry` in Flow that leaves `backoff` out. A record type has no defaults.
    pub const DEFAULT_BACKOFF_MS: u64 = 1000;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u64>,
    pub max_tokens: Option<u64>,
    pub seed: Option<i64>,
    pub stop: Option<Vec<String>>,
    pub frequency_penalty: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub reasoning: Option<String>,
    pub thinking_budget: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCall {
    pub model: Arc<Model>,
    pub system: Option<String>,
    pub messages: Vec<Arc<Message>>,
    /// Their names are any text: each provider's client makes names for the wire, and maps them back.
    pub tools: Arc<[ToolSpec]>,
    /// The tools are still listed, but the model must answer without them.
    pub tools_withdrawn: bool,
    /// The JSON Schema of the reply's text, with any root. A client that has to wrap it also unwraps the reply.
    pub schema: Option<Arc<Json>>,
    /// The node's own. The model's defaults fill what is unset.
    pub sampling: Sampling,
    pub stream: bool,
    /// To restore in streamed tokens only. The reply keeps its markers.
    pub markers: Option<Arc<Markers>>,
    /// Personal data is to be removed from streamed tokens. The machine removes it from the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redact: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema, as Flow or an MCP server wrote it.
    pub parameters: Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Message {
    pub role: Role,
    pub content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<FileRef>,
    /// `https:` or `data:` URLs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_urls: Vec<String>,
    /// Those of a tool's result. `content` has a note of each, which is all that a model that cannot see gets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_images: Vec<ToolImage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// In a tool's message: the call that it answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Payload>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToolImage {
    File(FileRef),
    DataUrl(String),
}

impl ToolImage {
    pub fn file(&self) -> Option<&FileRef> {
        if let ToolImage::File(file) = self { Some(file) } else { None }
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        match self {
            ToolImage::File(file) => file.size,
            ToolImage::DataUrl(url) => url.len() as u64 / 4 * 3,
        }
    }
}

impl Message {
    /// The stored files that go with it.
    pub fn files(&self) -> impl Iterator<Item = &FileRef> {
        self.attachments.iter().chain(self.tool_images.iter().filter_map(ToolImage::file))
    }
}

/// What a provider needs back with an assistant's turn: signatures, reasoning items. Only that provider reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    pub api: Api,
    pub model: String,
    pub data: Json,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and distinct within its turn.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps empty or not JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelReply {
    pub message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    pub finish_reason: FinishReason,
    pub usage: Usage,
    /// Which model answered, as a position in [`Model::candidates`].
    pub answered_by: usize,
    /// The provider's own id for the model, if it gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_id: Option<String>,
    pub response_time_ms: u64,
    /// See [`crate::Answer::charges`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FinishReason {
    #[default]
    Stop,
    Length,
    ToolCalls,
    ContentFilter,
    Refusal,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Cached tokens included.
    pub prompt_tokens: u64,
    /// Reasoning included.
    pub completion_tokens: u64,
}

/// Any number of texts: the client splits them into batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbedCall {
    pub model: Arc<Model>,
    pub texts: Vec<String>,
    pub dimensions: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EmbedReply {
    pub embeddings: Vec<Vec<f32>>,
    pub usage: Usage,
    pub answered_by: usize,
    pub response_time_ms: u64,
    /// See [`crate::Answer::charges`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
}

impl Model {
    /// This model and then its fallbacks, depth first: the order in which they are tried.
    pub fn candidates(&self) -> Vec<&Model> {
        std::iter::once(self).chain(self.fallback.iter().flat_map(Model::candidates)).collect()
    }
}

impl ModelReply {
    /// The standard library looks for these among a result's `warnings`.
    pub const FLAWS: [&str; 2] = ["The reply was cut off by the token limit.", "The model refused to answer."];

    /// Why it is not a whole answer.
    pub fn flaw(&self) -> Option<&'static str> {
        let [cut_off, refused] = ModelReply::FLAWS;
        match self.finish_reason {
            FinishReason::Length => Some(cut_off),
            FinishReason::Refusal | FinishReason::ContentFilter => Some(refused),
            _ => None,
        }
    }

    /// Its text, without the reasoning that some models put first.
    pub fn text(&self) -> &str {
        let text = &self.message.content;
        let after = text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
        after.map_or(text, |(_, answer)| answer.trim_start())
    }
}

impl Usage {
    pub fn plus(self, other: Usage) -> Usage {
        Usage {
            prompt_tokens: self.prompt_tokens.saturating_add(other.prompt_tokens),
            completion_tokens: self.completion_tokens.saturating_add(other.completion_tokens),
        }
    }

    pub fn total(self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl Sampling {
    /// These settings, with `defaults` for each that is unset.
    pub fn or(&self, defaults: &Sampling) -> Sampling {
        Sampling {
            temperature: self.temperature.or(defaults.temperature),
            top_p: self.top_p.or(defaults.top_p),
            top_k: self.top_k.or(defaults.top_k),
            max_tokens: self.max_tokens.or(defaults.max_tokens),
            seed: self.seed.or(defaults.seed),
            stop: self.stop.as_ref().or(defaults.stop.as_ref()).cloned(),
            frequency_penalty: self.frequency_penalty.or(defaults.frequency_penalty),
            presence_penalty: self.presence_penalty.or(defaults.presence_penalty),
            reasoning: self.reasoning.as_ref().or(defaults.reasoning.as_ref()).cloned(),
            thinking_budget: self.thinking_budget.or(defaults.thinking_budget),
        }
    }
}
