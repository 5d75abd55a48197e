//! A model resource as calls carry it, and as results describe it.

use flow_protocol::{Api, Model, Price, Retry, Sampling};

use crate::declared::*;
use crate::oauth::read_auth;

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
    let fields = &resource.fields;
    // A `Price` is for a million, of tokens or of whatever else the provider counts.
    let (api, hosted, attempts, price, chat) = match &*resource.kind {
        args::Fal::KIND => {
            let args::Fal { hosted, price, attempts } = args::Fal::read(fields)?;
            let price = price.map(|price| Price { output: (price * 1e6).min(f64::MAX), ..Price::default() });
            (Api::Fal, hosted, attempts, price, None)
        }
        args::Elevenlabs::KIND => {
            let args::Elevenlabs { hosted, price, attempts } = args::Elevenlabs::read(fields)?;
            (Api::ElevenLabs, hosted, attempts, price.map(|input| Price { input, ..Price::default() }), None)
        }
        _ => {
            let (api, hosted, chat) = read_chat_model(resource)?;
            let price = chat.price.map(|args::EveryModelPrice { input, output, cache_read, cache_write }| Price {
                input,
                output,
                cache_read,
                cache_write,
            });
            (api, hosted, chat.attempts, price, Some(chat))
        }
    };
    let headers = hosted.headers.unwrap_or_default().iter();
    Ok(Model {
        resource: resource.key.to_string(),
        api,
        name: hosted.name.to_owned(),
        base_url: hosted.base_url.map(str::to_owned),
        api_key: hosted.api_key.cloned(),
        auth: read_auth(hosted.auth)?,
        headers: headers.map(|(name, secret)| (name.to_string(), secret.clone())).collect(),
        extra: hosted.extra.map(Value::to_json),
        context_window: chat.and_then(|chat| chat.context_window),
        max_output_tokens: chat.and_then(|chat| chat.max_output_tokens),
        price,
        max_concurrent: attempts.max_concurrent.map(|most| most as u32),
        requests_per_minute: attempts.requests_per_minute.map(|most| most as u32),
        request_timeout_ms: attempts.request_timeout,
        retry: Retry {
            attempts: attempts.retry.attempts as u32,
            backoff_ms: attempts.retry.backoff.unwrap_or(Retry::DEFAULT_BACKOFF_MS),
        },
        sampling: read_sampling(chat.map(|chat| chat.sampling).unwrap_or_default()),
        fallback: attempts.fallback.iter().map(|fallback| read_candidate(fallback, count)).collect::<Res<_>>()?,
    })
}

fn read_chat_model(resource: &Resource) -> Res<(Api, args::Hosted<'_>, args::EveryModel<'_>)> {
    Ok(match &*resource.kind {
        args::Local::KIND => {
            let args::Local { name, every_model } = args::Local::read(&resource.fields)?;
            (Api::Local, args::Hosted { name, ..Default::default() }, every_model)
        }
        args::Anthropic::KIND => {
            let args::Anthropic { hosted, every_model } = args::Anthropic::read(&resource.fields)?;
            (Api::Messages, hosted, every_model)
        }
        _ => {
            let args::Openai { hosted, api, every_model } = args::Openai::read(&resource.fields)?;
            let is_chat = api.map_or(hosted.base_url.is_some(), |api| api == args::OpenaiApi::Chat);
            (if is_chat { Api::Chat } else { Api::Responses }, hosted, every_model)
        }
    })
}

pub(super) fn read_sampling(given: args::Sampling) -> Sampling {
    Sampling {
        temperature: given.temperature,
        top_p: given.top_p,
        top_k: given.top_k,
        max_tokens: given.max_tokens,
        seed: given.seed,
        stop: given.stop.map(List::to_strings),
        frequency_penalty: given.frequency_penalty,
        presence_penalty: given.presence_penalty,
        reasoning: given.reasoning.map(str::to_owned),
        thinking_budget: given.thinking_budget,
    }
}

/// Describes the candidate that answered. `purpose` is its `type`.
pub(crate) fn describe_model(model: &Model, answered_by: usize, id: Option<&str>, purpose: &str) -> results::ModelInfo {
    let model = model.candidates().get(answered_by).copied().unwrap_or(model);
    results::ModelInfo {
        id: id.unwrap_or(&model.name).into(),
        name: model.name.as_str().into(),
        provider: model.api.provider().into(),
        r#type: purpose.into(),
        context_window: model.context_window.map(saturated),
        max_output_tokens: model.max_output_tokens.map(saturated),
    }
}

/// Of everything inside this place.
pub(crate) fn usage(cx: &Cx) -> results::Usage {
    let usage = cx.spend().usage;
    results::Usage {
        prompt_tokens: saturated(usage.prompt_tokens),
        completion_tokens: saturated(usage.completion_tokens),
        total_tokens: saturated(usage.total()),
    }
}

/// A provider may report any number.
pub(super) fn saturated(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
