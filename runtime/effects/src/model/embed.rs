//! Embeddings, in batches that every provider takes.

use std::time::{Duration, Instant};

use flow_protocol::{Api, EmbedCall, EmbedReply, FlowError, Model, Usage};
use flow_providers::json::{count_of, items_of, set};
use flow_providers::merge_extra;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value as Json, json};

use super::endpoint::{self, Endpoint};
use super::failure::{self, Failure, TRANSIENT};
use super::{attempts, local};
use crate::Scope;

/// Gemini's limit, which is the tightest.
const BATCH_TEXTS: usize = 100;
/// OpenAI takes 300,000 tokens, and a token is at least a byte.
const BATCH_BYTES: usize = 300_000;
const BATCHES_AT_ONCE: usize = 4;

/// Vectors, and the tokens that they took.
type Embedded = (Vec<Vec<f32>>, u64);

pub(crate) async fn embed(scope: &Scope<'_>, call: &EmbedCall) -> Result<EmbedReply, FlowError> {
    let started = Instant::now();
    if let Some(position) = call.texts.iter().position(String::is_empty) {
        return Err(FlowError::validation(format!(
            "The text at position {position} is empty, so it has no embedding."
        )));
    }
    // A fallback starts over, as vectors from two models cannot be compared.
    let ((embeddings, prompt_tokens), answered_by) =
        attempts::with_fallback(scope, &call.model, |model| embed_all(scope, model, call)).await?;
    let usage = Usage { prompt_tokens, completion_tokens: 0 };
    Ok(EmbedReply { embeddings, usage, answered_by, response_time_ms: started.elapsed().as_millis() as u64 })
}

async fn embed_all(scope: &Scope<'_>, model: &Model, call: &EmbedCall) -> Result<Embedded, FlowError> {
    match model.api {
        Api::Messages => {
            return Err(FlowError::configuration("The Messages protocol has no embeddings. Use an `openai` model."));
        }
        Api::Local => {
            let attempt = || async { Ok(local::embed(scope, model, call).await?) };
            let reply = attempts::with_retries(scope, model, attempt).await?;
            return Ok((reply.embeddings, reply.usage.prompt_tokens));
        }
        Api::Fal | Api::ElevenLabs => return Err(failure::cannot(model, "embed texts", "`openai` or `local`")),
        Api::Chat | Api::Responses => {}
    }
    let endpoint = &Endpoint::new(scope, model, "embeddings")?;
    let mut requests = Vec::new();
    for texts in batches(&call.texts) {
        let attempt = move || embed_batch(scope, endpoint, model, texts, call.dimensions);
        requests.push(attempts::with_retries(scope, model, attempt));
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

async fn embed_batch(
    scope: &Scope<'_>,
    endpoint: &Endpoint,
    model: &Model,
    texts: &[String],
    dimensions: Option<u32>,
) -> Result<Embedded, Failure> {
    let mut body = json!({ "model": model.name, "input": texts });
    set(&mut body, "dimensions", dimensions);
    merge_extra(&mut body, model)?;
    let exchange =
        async { Ok::<_, Failure>(endpoint::read_json(scope, &mut endpoint.post(scope, &body).await?).await?) };
    let limit = model.request_timeout_ms;
    let reply =
        tokio::time::timeout(Duration::from_millis(limit), exchange).await.map_err(|_| failure::timed_out(limit))??;
    let vectors =
        vectors(items_of(&reply["data"]), texts.len()).ok_or_else(|| failure::nonsense(&reply.to_string()))?;
    Ok((vectors, count_of(&reply["usage"]["prompt_tokens"]).max(count_of(&reply["usage"]["total_tokens"]))))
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
