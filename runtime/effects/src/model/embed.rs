//! Embeddings, in batches that shrink until the server takes them.

use std::time::{Duration, Instant};

use flow_protocol::{Api, Charge, EmbedCall, EmbedReply, ErrorType, FlowError, Model, Usage, estimate_tokens};
use flow_providers::json::{count_of, items_of, set};
use flow_providers::{merge_extra, reported_cost, trusted_cost};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value as Json, json};

use super::endpoint::Endpoint;
use super::failure::{self, Failure, TRANSIENT};
use super::meter::{Charges, Meter};
use super::{attempts, local, ollama};
use crate::CallCx;

/// Gemini's limit, which is the tightest of the large providers'.
const BATCH_TEXTS: usize = 100;
/// OpenAI takes 300,000 tokens, and a token is at least a byte.
const BATCH_BYTES: usize = 300_000;
const BATCHES_AT_ONCE: usize = 4;
/// No usual model reads fewer tokens of a text.
const SMALLEST_WINDOW: u64 = 120;

/// Vectors, and the tokens that they took.
type Embedded = (Vec<Vec<f32>>, u64);

/// What the requests of one call to one hosted model share.
#[derive(Clone, Copy)]
struct Embedder<'a> {
    cx: &'a CallCx<'a>,
    meter: Meter<'a>,
    endpoint: &'a Endpoint,
    model: &'a Model,
    dimensions: Option<u32>,
}

pub(crate) async fn embed(cx: &CallCx<'_>, call: &EmbedCall) -> Result<EmbedReply, FlowError> {
    let started = Instant::now();
    if let Some(position) = call.texts.iter().position(String::is_empty) {
        return Err(FlowError::validation(format!(
            "The text at position {position} is empty, so it has no embedding."
        )));
    }
    // A fallback starts over, as vectors from two models cannot be compared.
    let charges = Charges::default();
    let ((embeddings, prompt_tokens), answered_by) =
        attempts::with_fallback(cx, &call.model, &charges, |model, meter| embed_all(cx, meter, model, call)).await?;
    let usage = Usage { prompt_tokens, completion_tokens: 0 };
    let charges = charges.beyond(Charge::tokens(usage), answered_by);
    Ok(EmbedReply { embeddings, usage, answered_by, charges, response_time_ms: started.elapsed().as_millis() as u64 })
}

async fn embed_all(cx: &CallCx<'_>, meter: Meter<'_>, model: &Model, call: &EmbedCall) -> Result<Embedded, FlowError> {
    match model.api {
        Api::Messages => {
            return Err(FlowError::configuration("The Messages protocol has no embeddings. Use an `openai` model."));
        }
        Api::Local => {
            let attempt = || async { Ok(local::embed(cx, model, call).await?) };
            let reply = attempts::with_retries(cx, model, attempt).await?;
            meter.add(Charge::tokens(reply.usage));
            return Ok((reply.embeddings, reply.usage.prompt_tokens));
        }
        Api::Fal | Api::ElevenLabs => return Err(failure::cannot(model, "embed texts", "`openai` or `local`")),
        Api::Chat | Api::Responses => {}
    }
    let endpoint = &Endpoint::new(cx, model, "embeddings")?;
    let embedder = Embedder { cx, meter, endpoint, model, dimensions: call.dimensions };
    let mut requests = Vec::new();
    for texts in batches(&call.texts) {
        requests.push(embed_in_parts(embedder, texts));
    }
    let batches: Vec<Embedded> = futures::stream::iter(requests).buffered(BATCHES_AT_ONCE).try_collect().await?;
    let tokens = batches.iter().map(|(_, tokens)| *tokens).fold(0, u64::saturating_add);
    let vectors: Vec<Vec<f32>> = batches.into_iter().flat_map(|(vectors, _)| vectors).collect();

    let length = vectors.first().map_or(0, Vec::len);
    if vectors.iter().any(|vector| vector.len() != length) {
        return Err(FlowError::new(TRANSIENT, "The provider's vectors differ in length."));
    }
    match call.dimensions {
        Some(wanted) if length != wanted as usize && length > 0 => Err(FlowError::configuration(format!(
            "It gave vectors of {length} numbers, not {wanted}. Leave out `dimensions`, which it does not honour."
        ))),
        _ => Ok((vectors, tokens)),
    }
}

fn batches(mut texts: &[String]) -> Vec<&[String]> {
    let mut batches = Vec::new();
    while !texts.is_empty() {
        let mut bytes = 0;
        let fitting = texts.iter().take(BATCH_TEXTS).take_while(|text| {
            bytes += text.len();
            bytes <= BATCH_BYTES
        });
        let (batch, rest) = texts.split_at(fitting.count().max(1));
        batches.push(batch);
        texts = rest;
    }
    batches
}

/// Servers word their limits in many ways, so any refusal of several texts halves the batch. A text that is refused
/// by itself ends the call.
async fn embed_in_parts(embedder: Embedder<'_>, texts: &[String]) -> Result<Embedded, FlowError> {
    let Embedder { cx, model, .. } = embedder;
    let quirks = &cx.shared.models.quirks;
    let known = quirks.batch_size(model).unwrap_or(BATCH_TEXTS);
    let (mut size, mut vectors, mut tokens) = (known, Vec::new(), 0u64);
    while vectors.len() < texts.len() {
        let part = &texts[vectors.len()..texts.len().min(vectors.len() + size)];
        let attempt = move || embed_batch(embedder, part);
        match attempts::with_retries(cx, model, attempt).await {
            Ok((more, used)) => {
                vectors.extend(more);
                tokens = tokens.saturating_add(used);
            }
            Err(error) if part.len() > 1 && may_be_about_size(&error) => size = part.len().div_ceil(2),
            Err(error) => return Err(error),
        }
    }
    if size < known {
        quirks.keep_batch_size(model, size);
    }
    Ok((vectors, tokens))
}

fn may_be_about_size(error: &FlowError) -> bool {
    error.error_type == ErrorType::ValidationError || error.message.contains("batch size")
}

async fn embed_batch(embedder: Embedder<'_>, texts: &[String]) -> Result<Embedded, Failure> {
    let Embedder { meter, endpoint, model, dimensions, .. } = embedder;
    let mut body = json!({ "model": model.name, "input": texts });
    set(&mut body, "dimensions", dimensions);
    merge_extra(&mut body, model)?;
    let limit = model.request_timeout_ms;
    let exchange = Box::pin(exchange(embedder, texts, &body));
    let reply =
        tokio::time::timeout(Duration::from_millis(limit), exchange).await.map_err(|_| failure::timed_out(limit))??;
    let vectors =
        vectors(items_of(&reply["data"]), texts.len()).ok_or_else(|| failure::malformed_reply(&reply.to_string()))?;
    let prompt_tokens = match count_of(&reply["usage"]["prompt_tokens"]).max(count_of(&reply["usage"]["total_tokens"]))
    {
        0 => texts.iter().map(|text| estimate_tokens(text)).sum(),
        counted => counted,
    };
    let reported_usd = trusted_cost(reported_cost(&reply["usage"]), endpoint.provider);
    meter.add(Charge { reported_usd, ..Charge::tokens(Usage { prompt_tokens, completion_tokens: 0 }) });
    Ok((vectors, prompt_tokens))
}

/// Once a text may have been cut, the server is asked whether it is Ollama, which can be told not to cut.
async fn exchange(embedder: Embedder<'_>, texts: &[String], body: &Json) -> Result<Json, Failure> {
    let Embedder { cx, endpoint, model, .. } = embedder;
    if cx.shared.models.quirks.is_ollama(model) != Some(true) {
        let reply = endpoint.post_for_json(cx, body).await?;
        let may_be_cut = count_of(&reply["usage"]["prompt_tokens"]) >= SMALLEST_WINDOW
            && texts.iter().any(|text| text.len() as u64 >= SMALLEST_WINDOW);
        if !may_be_cut || !ollama::serves(cx, endpoint, model).await {
            return Ok(reply);
        }
    }
    ollama::embed_whole(cx, endpoint, body).await
}

/// One vector for each text, in the texts' order.
fn vectors(data: &[Json], count: usize) -> Option<Vec<Vec<f32>>> {
    let has_indexes = data.iter().any(|item| item["index"].is_u64());
    let mut vectors = vec![Vec::new(); count];
    for (position, item) in data.iter().enumerate() {
        // Gemini leaves out an index of 0.
        let index = if has_indexes { count_of(&item["index"]) as usize } else { position };
        let numbers = items_of(&item["embedding"]).iter().map(|number| Some(number.as_f64()? as f32));
        *vectors.get_mut(index)? =
            numbers.map(|number| number.filter(|number| number.is_finite())).collect::<Option<_>>()?;
    }
    vectors.iter().all(|vector| !vector.is_empty()).then_some(vectors)
}
