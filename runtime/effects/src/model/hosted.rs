//! One attempt at a model behind a URL.

use std::borrow::Cow;
use std::time::Duration;

use flow_protocol::{
    Api, Charge, FinishReason, FlowError, Message, Model, ModelCall, ModelReply, Payload, Role, estimate_tokens,
};
use flow_providers::json::items_of;
use flow_providers::{Body, Prompt, Refusals, StreamReader, Turn, WireReply, cut_prompt, path, read_reply, tool_name};
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::endpoint::{self, Endpoint};
use super::failure::{self, Failure};
use super::meter::Meter;
use super::tokens::{Tokens, first_stop};
use super::{attachments, ollama};
use crate::CallCx;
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

pub(crate) async fn preview(cx: &CallCx<'_>, call: &ModelCall) -> Result<WireRequest, FlowError> {
    let turns = attachments::load(&cx.shared.files, &call.messages).await?;
    let refusals = cx.shared.models.quirks.of(&call.model, call);
    let (model, endpoint) = route(cx, &call.model, refusals, &turns)?;
    let prompt = Prompt::new(&model, endpoint.provider, refusals, call, &turns)?;
    let headers = endpoint.headers.iter().map(|(name, value)| {
        let mut value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        cx.secrets.scrub(&mut value);
        (name.to_string(), value)
    });
    let body = serde_json::json!(Body::new(&prompt)?);
    Ok(WireRequest { url: endpoint.url.to_string(), headers: headers.collect(), body })
}

/// The model with the protocol that this request takes, and where it goes.
fn route<'a>(
    cx: &CallCx,
    model: &'a Model,
    refusals: Refusals,
    turns: &[Turn],
) -> Result<(Cow<'a, Model>, Endpoint), FlowError> {
    let endpoint = Endpoint::new(cx, model, path(model.api))?;
    if !endpoint.provider.needs_responses(model, refusals, turns) {
        return Ok((Cow::Borrowed(model), endpoint));
    }
    let model = Model { api: Api::Responses, ..model.clone() };
    let endpoint = Endpoint::new(cx, &model, path(model.api))?;
    Ok((Cow::Owned(model), endpoint))
}

pub(super) async fn chat(
    cx: &CallCx<'_>,
    meter: Meter<'_>,
    model: &Model,
    call: &ModelCall,
    turns: &[Turn<'_>],
) -> Result<ModelReply, Failure> {
    let attempt = async {
        let (mut draft, api) = ask(cx, meter, model, call, turns).await?;
        for _ in 0..PAUSE_LIMIT {
            if !draft.paused {
                break;
            }
            let so_far = reply(cx, api, model, call, draft.clone()).message;
            let turns: Vec<Turn> = turns.iter().cloned().chain([Turn::new(&so_far)]).collect();
            draft = joined(draft, ask(cx, meter, model, call, &turns).await?.0);
        }
        Ok(reply(cx, api, model, call, draft))
    };
    let limit = model.request_timeout_ms;
    tokio::time::timeout(Duration::from_millis(limit), attempt).await.map_err(|_| failure::timed_out(limit))?
}

/// A request that the model may be working on. If it ends with no count, as at a timeout, an estimate is charged.
struct PendingCharge<'a> {
    meter: Meter<'a>,
    prompt: &'a Prompt<'a>,
    /// The tokens that the model has written so far. `None` once there is nothing to estimate.
    written: Option<u64>,
}

impl PendingCharge<'_> {
    /// A request that fails before the model has written anything is free.
    fn fail(mut self, error: &FlowError) {
        self.written =
            failure::failed_generation(error).map(estimate_tokens).or(self.written.filter(|tokens| *tokens > 0));
    }

    fn settle(mut self, draft: &mut WireReply) {
        let charge = self.prompt.charge(draft);
        (draft.usage, self.written) = (charge.usage, None);
        self.meter.add(charge);
    }
}

impl Drop for PendingCharge<'_> {
    fn drop(&mut self) {
        if let Some(written) = self.written {
            self.meter.add(Charge::tokens(self.prompt.estimated_usage(written)));
        }
    }
}

/// Sends the request, and sends it again without whatever the server refuses that can be done another way. Gives the
/// protocol of the reply too.
async fn ask(
    cx: &CallCx<'_>,
    meter: Meter<'_>,
    model: &Model,
    call: &ModelCall,
    turns: &[Turn<'_>],
) -> Result<(WireReply, Api), Failure> {
    let quirks = &cx.shared.models.quirks;
    let known = quirks.of(model, call);
    let mut refusals = known;
    loop {
        let (routed, endpoint) = route(cx, model, refusals, turns)?;
        let prompt = Prompt::new(&routed, endpoint.provider, refusals, call, turns)?;
        // Only the bytes are held while the model thinks.
        let bytes = endpoint::encode(&Body::new(&prompt)?)?;
        let (size, request) = (bytes.len(), PendingCharge { meter, prompt: &prompt, written: Some(0) });
        match endpoint.post_encoded(cx, bytes).await {
            Ok(download) => {
                if refusals != known {
                    quirks.keep(model, call, refusals);
                }
                return Ok((Box::pin(answer(cx, call, request, size, download)).await?, routed.api));
            }
            Err(failure) => {
                request.fail(&failure.error);
                refusals = refusals.and(&failure.error, &prompt, &Body::new(&prompt)?).ok_or(failure)?;
            }
        }
    }
}

/// Reads the reply to a request of `size` bytes, charges for it, and fails if it cannot be used.
async fn answer(
    cx: &CallCx<'_>,
    call: &ModelCall,
    mut request: PendingCharge<'_>,
    size: usize,
    download: Download,
) -> Result<WireReply, FlowError> {
    let prompt = request.prompt;
    let mut tokens = Tokens::new(cx, call, &prompt.own_stops);
    let (mut draft, streamed) = match receive(cx, &mut request, &mut tokens, download).await {
        Ok(received) => received,
        Err(error) => {
            request.fail(&error);
            return Err(error);
        }
    };
    let counted = draft.usage;
    request.settle(&mut draft);
    if draft.is_from_ollama && counted.prompt_tokens > 0 {
        draft.warnings.extend(Box::pin(ollama::check_window(cx, call, prompt, size, counted)).await?);
    } else if prompt.looks_cut(counted.prompt_tokens) {
        return Err(cut_prompt(counted.prompt_tokens));
    }
    if let Some(fault) = draft.fault.take() {
        return Err(fault);
    }
    // Ollama says "completed" also when it stops at the cap.
    let is_at_cap = prompt.sampling.max_tokens == Some(counted.completion_tokens);
    if prompt.model.api == Api::Responses
        && is_at_cap
        && draft.finish == FinishReason::Stop
        && !prompt.provider.owns_protocol()
    {
        draft.finish = FinishReason::Length;
    }
    if let Some(position) = first_stop(&draft.text, &prompt.own_stops) {
        draft.text.truncate(position);
        draft = WireReply { calls: Vec::new(), payload: None, finish: FinishReason::Stop, ..draft };
    }
    draft.text = prompt.output.unwrap(draft.text);
    draft.warnings.extend_from_slice(&prompt.warnings);
    if !streamed {
        tokens.push(&draft.text);
    }
    tokens.finish();
    Ok(draft)
}

/// Gives the reply, and whether its text was passed on as it came.
async fn receive(
    cx: &CallCx<'_>,
    request: &mut PendingCharge<'_>,
    tokens: &mut Tokens<'_>,
    mut download: Download,
) -> Result<(WireReply, bool), FlowError> {
    let (api, is_wrapped) = (request.prompt.model.api, request.prompt.output.is_wrapped);
    if download.media_type().is_none_or(|media_type| media_type.subtype() != "event-stream") {
        return Ok((read_reply(api, endpoint::read_json(cx, &mut download).await?)?, false));
    }
    let mut streamed = false;
    // A wrapped reply is shown whole, once it is unwrapped.
    let mut on_text = |text: &str| {
        if !is_wrapped {
            streamed |= !text.is_empty();
            tokens.push(text);
        }
    };
    let secrets = cx.secrets.distinctive_only();
    let scrub = |event: &mut String| secrets.scrub(event);
    let mut reader = StreamReader::new(api, &scrub);
    while let Some(bytes) = download.next().await? {
        let pushed = reader.push(&bytes, &mut on_text);
        request.written = Some(reader.tokens());
        pushed?;
        if reader.has_ended() {
            _ = tokio::time::timeout(CLOSE_WAIT, download.next()).await;
            break;
        }
    }
    let draft = reader.finish(&mut on_text)?;
    Ok((draft, streamed))
}

/// A paused reply and its continuation, as one.
fn joined(first: WireReply, mut rest: WireReply) -> WireReply {
    // A plain continuation has no blocks to add to, so the turn is then written from its text and calls.
    let blocks = first.payload.as_ref().zip(rest.payload.as_ref());
    rest.payload = blocks.map(|(first, rest)| [items_of(first), items_of(rest)].concat().into());
    rest.usage = rest.usage.plus(first.usage);
    WireReply { text: first.text + &rest.text, reasoning: first.reasoning + &rest.reasoning, ..rest }
}

fn reply(cx: &CallCx, api: Api, model: &Model, call: &ModelCall, mut draft: WireReply) -> ModelReply {
    // Each event was scrubbed, but a secret may have been split over several.
    let secrets = cx.secrets.distinctive_only();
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
            payload: draft.payload.map(|data| Payload { api, model: model.name.clone(), data }),
            ..Message::default()
        },
        reasoning: Some(draft.reasoning).filter(|text| !text.is_empty()),
        finish_reason: draft.finish,
        usage: draft.usage,
        model_id: draft.model_id,
        warnings: draft.warnings,
        ..ModelReply::default()
    }
}
