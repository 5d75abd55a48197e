//! One attempt at a model behind a URL.

use std::time::Duration;

use flow_protocol::{Api, FinishReason, FlowError, Message, Model, ModelCall, ModelReply, Payload, Role};
use flow_providers::json::items_of;
use flow_providers::{Body, Draft, Prompt, StreamReader, Turn, path, read_reply, tool_name};
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::attachments;
use super::endpoint::{self, Endpoint};
use super::failure::{self, Failure};
use super::tokens::{Tokens, first_stop};
use crate::Scope;
use crate::net::Download;

/// How often a paused reply is continued.
const PAUSE_LIMIT: usize = 8;
/// How long to wait for a stream to close after its last event. A closed one leaves its connection in the pool.
const CLOSE_WAIT: Duration = Duration::from_millis(100);

/// A request to a hosted model.
#[derive(Clone, Debug, PartialEq)]
pub struct WireRequest {
    pub url: String,
    pub headers: IndexMap<String, String>,
    pub body: Json,
}

pub(crate) async fn preview(scope: &Scope<'_>, call: &ModelCall) -> Result<WireRequest, FlowError> {
    let turns = attachments::load(&scope.shared.files, &call.messages).await?;
    let endpoint = Endpoint::new(scope, &call.model, path(call.model.api))?;
    let prompt =
        Prompt::new(&call.model, endpoint.provider, scope.shared.models.lessons.of(&call.model), call, &turns)?;
    let headers = endpoint.headers.iter().map(|(name, value)| {
        let mut value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        scope.secrets.scrub(&mut value);
        (name.to_string(), value)
    });
    let body = serde_json::json!(Body::new(&prompt)?);
    Ok(WireRequest { url: endpoint.url.to_string(), headers: headers.collect(), body })
}

pub(super) async fn chat(
    scope: &Scope<'_>,
    model: &Model,
    call: &ModelCall,
    turns: &[Turn<'_>],
) -> Result<ModelReply, Failure> {
    let attempt = async {
        let mut draft = ask(scope, model, call, turns).await?;
        for _ in 0..PAUSE_LIMIT {
            if !draft.paused {
                break;
            }
            let so_far = reply(scope, model, call, draft.clone()).message;
            let turns: Vec<Turn> = turns.iter().cloned().chain([Turn::new(&so_far)]).collect();
            draft = joined(draft, ask(scope, model, call, &turns).await?);
        }
        Ok(reply(scope, model, call, draft))
    };
    let limit = model.request_timeout_ms;
    tokio::time::timeout(Duration::from_millis(limit), attempt).await.map_err(|_| failure::timed_out(limit))?
}

/// Sends the request, and sends it again without whatever the server refuses that can be done another way.
async fn ask(scope: &Scope<'_>, model: &Model, call: &ModelCall, turns: &[Turn<'_>]) -> Result<Draft, Failure> {
    let endpoint = Endpoint::new(scope, model, path(model.api))?;
    let lessons = &scope.shared.models.lessons;
    let mut refusals = lessons.of(model);
    loop {
        let prompt = Prompt::new(model, endpoint.provider, refusals, call, turns)?;
        // Only the bytes are held while the model thinks.
        let bytes = endpoint::encode(&Body::new(&prompt)?)?;
        let failure = match endpoint.post_encoded(scope, bytes).await {
            Ok(download) => return Ok(Box::pin(receive(scope, call, &prompt, download)).await?),
            Err(failure) => failure,
        };
        refusals = refusals.and(&failure.error, &Body::new(&prompt)?).ok_or(failure)?;
        lessons.keep(model, refusals);
    }
}

async fn receive(
    scope: &Scope<'_>,
    call: &ModelCall,
    prompt: &Prompt<'_>,
    mut download: Download,
) -> Result<Draft, FlowError> {
    let api = prompt.model.api;
    let mut tokens = Tokens::new(scope, call, &prompt.own_stops);
    let mut streamed = false;
    let mut draft = if download.media_type().is_some_and(|media_type| media_type.subtype() == "event-stream") {
        // A wrapped reply is shown whole, once it is unwrapped.
        let mut on_text = |text: &str| {
            if !prompt.output.is_wrapped {
                streamed |= !text.is_empty();
                tokens.push(text);
            }
        };
        let secrets = scope.secrets.distinctive_only();
        let scrub = |event: &mut String| secrets.scrub(event);
        let mut reader = StreamReader::new(api, &scrub);
        while let Some(bytes) = download.next().await? {
            reader.push(&bytes, &mut on_text)?;
            if reader.has_ended() {
                _ = tokio::time::timeout(CLOSE_WAIT, download.next()).await;
                break;
            }
        }
        reader.finish(&mut on_text)?
    } else {
        read_reply(api, endpoint::read_json(scope, &mut download).await?)?
    };
    prompt.check_read_whole(draft.usage.prompt_tokens)?;
    // Ollama says "completed" also when it stops at the cap.
    let is_at_cap = prompt.sampling.max_tokens == Some(draft.usage.completion_tokens);
    if api == Api::Responses && is_at_cap && draft.finish == FinishReason::Stop && !prompt.provider.is_maker() {
        draft.finish = FinishReason::Length;
    }
    if let Some(position) = first_stop(&draft.text, &prompt.own_stops) {
        draft.text.truncate(position);
        draft = Draft { calls: Vec::new(), payload: None, finish: FinishReason::Stop, ..draft };
    }
    draft.text = prompt.output.unwrap(draft.text);
    if !streamed {
        tokens.push(&draft.text);
    }
    tokens.finish();
    Ok(draft)
}

/// A paused reply and its continuation, as one.
fn joined(first: Draft, mut rest: Draft) -> Draft {
    // A plain continuation has no blocks to add to, so the turn is then written from its text and calls.
    let blocks = first.payload.as_ref().zip(rest.payload.as_ref());
    rest.payload = blocks.map(|(first, rest)| [items_of(first), items_of(rest)].concat().into());
    rest.usage.prompt_tokens = rest.usage.prompt_tokens.saturating_add(first.usage.prompt_tokens);
    rest.usage.completion_tokens = rest.usage.completion_tokens.saturating_add(first.usage.completion_tokens);
    Draft { text: first.text + &rest.text, reasoning: first.reasoning + &rest.reasoning, ..rest }
}

fn reply(scope: &Scope, model: &Model, call: &ModelCall, mut draft: Draft) -> ModelReply {
    // Each event was scrubbed, but a secret may have been split over several.
    let secrets = scope.secrets.distinctive_only();
    secrets.scrub(&mut draft.text);
    secrets.scrub(&mut draft.reasoning);
    draft.payload.iter_mut().for_each(|payload| secrets.scrub_json(payload));
    for asked in &mut draft.calls {
        secrets.scrub(&mut asked.arguments);
        if let Some(tool) = call.tools.iter().find(|tool| tool_name(&tool.name) == asked.name) {
            asked.name.clone_from(&tool.name);
        }
    }
    ModelReply {
        message: Message {
            role: Role::Assistant,
            content: draft.text,
            tool_calls: draft.calls,
            payload: draft.payload.map(|data| Payload { api: model.api, model: model.name.clone(), data }),
            ..Message::default()
        },
        reasoning: Some(draft.reasoning).filter(|text| !text.is_empty()),
        finish_reason: draft.finish,
        usage: draft.usage,
        answered_by: 0,
        model_id: draft.model_id,
        response_time_ms: 0,
    }
}
