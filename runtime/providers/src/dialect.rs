//! The providers whose servers are known by their host to differ from others.

use flow_protocol::{Api, Model};

use crate::{Media, Refusals, Turn};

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
    pub fn owns_protocol(self) -> bool {
        self.is_openai() || self == Provider::Anthropic
    }

    /// Whether a call must leave Chat Completions for Responses, as only that takes its PDFs.
    pub fn needs_responses(self, model: &Model, refusals: Refusals, turns: &[Turn]) -> bool {
        // Azure's older URLs, which name a deployment, have no Responses.
        let names_deployment = model.base_url.as_ref().is_some_and(|url| url.contains("/deployments/"));
        model.api == Api::Chat
            && (self == Provider::Azure || refusals.pdfs_in_chat)
            && !names_deployment
            && turns.iter().flat_map(|turn| &turn.media).any(|media| matches!(media, Media::Pdf { .. }))
    }
}
