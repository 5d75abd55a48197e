//! A model resource as calls carry it, and as results describe it.

use flow_ir::{Resource, Value};
use flow_protocol::{Api, FlowError, Model, Price, Retry, Sampling};

use super::Fields;
use crate::eval::int;
use crate::{Res, Spend};

const DEFAULT_BACKOFF_MS: u64 = 1000;
/// The most models that one call may try: a model, its fallbacks and theirs.
const MAX_CANDIDATES: usize = 100;

pub(crate) fn read_model(resource: &Resource) -> Res<Model> {
    read_candidate(resource, &mut 0)
}

fn read_candidate(resource: &Resource, count: &mut usize) -> Res<Model> {
    *count += 1;
    if *count > MAX_CANDIDATES {
        return Err(FlowError::configuration(format!("a model has more than {MAX_CANDIDATES} fallbacks")));
    }
    let fields = Fields(&resource.fields);
    let api = match (&*resource.kind, fields.text("api"), fields.text("baseUrl")) {
        ("local", ..) => Api::Local,
        ("anthropic", ..) => Api::Messages,
        ("fal", ..) => Api::Fal,
        ("elevenlabs", ..) => Api::ElevenLabs,
        (_, Some("responses"), _) | (_, None, None) => Api::Responses,
        _ => Api::Chat,
    };
    let retry = fields.record("retry");
    Ok(Model {
        resource: resource.key.to_string(),
        api,
        name: fields.string("name"),
        base_url: fields.text("baseUrl").map(str::to_owned),
        api_key: fields.secret("apiKey"),
        headers: fields.secrets("headers"),
        extra: Some(fields.get("extra").to_json()).filter(|extra| !extra.is_null()),
        context_window: fields.number("contextWindow"),
        max_output_tokens: fields.number("maxOutputTokens"),
        price: read_price(api, fields),
        max_concurrent: fields.number("maxConcurrent"),
        requests_per_minute: fields.number("requestsPerMinute"),
        request_timeout_ms: fields.number("requestTimeout").unwrap_or_default(),
        retry: Retry {
            attempts: retry.and_then(|retry| retry.number("attempts")).unwrap_or(1),
            backoff_ms: retry.and_then(|retry| retry.number("backoff")).unwrap_or(DEFAULT_BACKOFF_MS),
        },
        sampling: read_sampling(fields),
        fallback: fields.resources("fallback").map(|fallback| read_candidate(fallback, count)).collect::<Res<_>>()?,
    })
}

/// A `Price` is for a million, of tokens or of whatever else the provider counts.
fn read_price(api: Api, fields: Fields) -> Option<Price> {
    Some(match (api, fields.record("price")) {
        (Api::Fal, _) => Price { output: (fields.float("price")? * 1e6).min(f64::MAX), ..Price::default() },
        (Api::ElevenLabs, _) => Price { input: fields.float("price")?, ..Price::default() },
        (_, price) => Price {
            input: price?.float("input")?,
            output: price?.float("output")?,
            cache_read: price?.float("cacheRead"),
            cache_write: price?.float("cacheWrite"),
        },
    })
}

pub(super) fn read_sampling(fields: Fields) -> Sampling {
    Sampling {
        temperature: fields.float("temperature"),
        top_p: fields.float("topP"),
        top_k: fields.number("topK"),
        max_tokens: fields.number("maxTokens"),
        seed: fields.number("seed"),
        stop: fields.strings("stop"),
        frequency_penalty: fields.float("frequencyPenalty"),
        presence_penalty: fields.float("presencePenalty"),
        reasoning: fields.text("reasoning").map(str::to_owned),
        thinking_budget: fields.number("thinkingBudget"),
    }
}

/// The `ModelInfo` of the candidate that answered. `purpose` is its `type`.
pub(crate) fn model_info(model: &Model, answered_by: usize, id: Option<&str>, purpose: &str) -> Value {
    let model = model.candidates().get(answered_by).copied().unwrap_or(model);
    Value::record([
        ("id", Value::string(id.unwrap_or(&model.name))),
        ("name", Value::string(model.name.as_str())),
        ("provider", Value::string(model.api.provider())),
        ("type", Value::string(purpose)),
        ("contextWindow", model.context_window.map(int).unwrap_or_default()),
        ("maxOutputTokens", model.max_output_tokens.map(int).unwrap_or_default()),
    ])
}

/// The `usage` and `costUsd` of a result.
pub(crate) fn spend_fields(Spend { usage, cost_usd }: Spend) -> [(&'static str, Value); 2] {
    let usage = Value::record([
        ("promptTokens", int(usage.prompt_tokens)),
        ("completionTokens", int(usage.completion_tokens)),
        ("totalTokens", int(usage.total())),
    ]);
    [("usage", usage), ("costUsd", cost_usd.map(Value::Float).unwrap_or_default())]
}
