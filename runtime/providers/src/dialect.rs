//! How one server's protocol differs from another's: known by its host, or learnt from a refusal.

use flow_protocol::{ErrorType, FlowError};

use crate::Body;

/// Not all of `azure.com`, where people also run servers of their own.
const AZURE_DOMAINS: [&str; 3] = [".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    Azure,
    Anthropic,
    Gemini,
    DeepSeek,
    OpenRouter,
    /// Ollama, vLLM, llama.cpp, or a gateway.
    Other,
}

impl Provider {
    pub fn at(host: &str) -> Provider {
        match host {
            "api.anthropic.com" => Provider::Anthropic,
            "generativelanguage.googleapis.com" => Provider::Gemini,
            "api.deepseek.com" => Provider::DeepSeek,
            "openrouter.ai" => Provider::OpenRouter,
            host if host.ends_with(".api.openai.com") || host == "api.openai.com" => Provider::OpenAi,
            host if AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain)) => Provider::Azure,
            _ => Provider::Other,
        }
    }

    pub fn is_openai(self) -> bool {
        matches!(self, Provider::OpenAi | Provider::Azure)
    }

    /// The protocol's own maker, whose servers do all that it says.
    pub fn is_maker(self) -> bool {
        self.is_openai() || self == Provider::Anthropic
    }
}

/// What a server has refused.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Refusals {
    /// It wants `max_completion_tokens`.
    pub max_tokens: bool,
    pub stop: bool,
    /// A reply's schema whose root is not an object.
    pub other_roots: bool,
    pub structured_output: bool,
    /// This conversation's thinking blocks, as its history was edited.
    pub thinking_blocks: bool,
}

impl Refusals {
    /// These and the one in `error`, if it is new and the request can do without.
    pub fn and(self, error: &FlowError, request: &Body) -> Option<Refusals> {
        let request = &request.settings;
        let body = error.details.as_ref().filter(|_| error.error_type == ErrorType::ValidationError)?.to_string();
        let says = |phrase| body.contains(phrase);
        let sent = |pointer| request.pointer(pointer).is_some();
        let mut more = self;
        more.max_tokens |= sent("/max_tokens") && says("max_completion_tokens");
        more.stop |= sent("/stop") && (says("'stop'") || says(r#""param":"stop""#));
        let format = ["/response_format", "/text/format", "/output_config/format"].map(|at| request.pointer(at));
        if let Some(format) = format.into_iter().flatten().next()
            && ["response_format", "json_schema", "text.format", "output_config"].into_iter().any(says)
        {
            let root = &format.get("json_schema").unwrap_or(format)["schema"]["type"];
            let wants_object = !self.other_roots && root != "object" && says("object");
            more.other_roots |= wants_object;
            more.structured_output |= !wants_object;
        }
        more.thinking_blocks |= says("bound to a different conversation");
        (more != self).then_some(more)
    }
}
