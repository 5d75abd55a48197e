//! Makes sure that Ollama read all that it was sent. Without a word, it drops a prompt's old turns and then the start of
//! the last, and the end of a text to embed.

use flow_protocol::{Api, FlowError, Model, ModelCall, Role, Usage};
use flow_providers::json::items_of;
use flow_providers::{Body, Prompt, Provider, cut_prompt, path};
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::endpoint::{self, Endpoint};
use super::failure::Failure;
use crate::CallCx;

/// A character for private use, which no prompt is likely to hold.
const MARKER: char = '\u{f8f3}';

/// Fails if the prompt was cut, and gives a warning if the reply pushed a part of it out. `bytes` is the request's size.
pub(super) async fn check_window(
    cx: &CallCx<'_>,
    call: &ModelCall,
    prompt: &Prompt<'_>,
    bytes: usize,
    usage: Usage,
) -> Result<Option<String>, FlowError> {
    let read = usage.prompt_tokens;
    let model = &Model { api: Api::Chat, extra: None, context_window: None, ..prompt.model.clone() };
    let endpoint = &Endpoint::new(cx, model, path(Api::Chat))?;
    let loaded = loaded_models(cx, endpoint).await;
    // Only Chat Completions names Ollama. Gateways have ids like its own, and would run and bill the prompt again.
    if loaded.is_none() && prompt.model.api != Api::Chat {
        return if prompt.looks_cut(read) { Err(cut_prompt(read)) } else { Ok(None) };
    }
    let window = loaded.and_then(|loaded| window(&loaded, &model.name));
    // What was dropped has no more tokens than the request has bytes.
    let may_be_cut = window.is_none_or(|window| read.saturating_add(bytes as u64) > window);
    let is_cut = match window {
        Some(window) => prompt.overflows(read, window),
        None => prompt.looks_cut(read),
    };
    let has_turns_to_drop = prompt.turns.iter().filter(|turn| turn.message.role != Role::System).count() > 1;
    if is_cut {
        return Err(cut_prompt(read));
    }
    if may_be_cut && has_turns_to_drop {
        let is_kept = keeps_first_turn(cx, endpoint, model, call, prompt).await;
        if !is_kept.unwrap_or_else(|| prompt.fewest_tokens() <= read) {
            return Err(cut_prompt(read));
        }
    }
    Ok(window.filter(|window| usage.total() > *window).map(|window| {
        format!("The reply outgrew the server's window of {window} tokens, so the model lost the start of the prompt.")
    }))
}

/// `None` if the server does not answer as Ollama does.
async fn loaded_models(cx: &CallCx<'_>, endpoint: &Endpoint) -> Option<Json> {
    let url = endpoint.url.join("../../api/ps").ok()?;
    let mut download = endpoint.follow(cx, Method::GET, url.as_str()).await.ok()?;
    endpoint::read_json(cx, &mut download).await.ok().filter(|loaded| loaded["models"].is_array())
}

/// Of the model as it is loaded, which can change between calls.
fn window(loaded: &Json, name: &str) -> Option<u64> {
    let is_named =
        |listed: &str| [listed, listed.trim_end_matches(":latest")].iter().any(|it| it.eq_ignore_ascii_case(name));
    let model = items_of(&loaded["models"]).iter().find(|model| model["name"].as_str().is_some_and(is_named))?;
    model["context_length"].as_u64().filter(|window| *window > 0)
}

/// Has the prompt rendered and not run, with a marker in the user's first turn. `None` if the server cannot do that.
async fn keeps_first_turn(
    cx: &CallCx<'_>,
    endpoint: &Endpoint,
    model: &Model,
    call: &ModelCall,
    prompt: &Prompt<'_>,
) -> Option<bool> {
    let mut turns = prompt.turns.to_vec();
    turns.iter_mut().find(|turn| turn.message.role == Role::User)?.text.to_mut().push(MARKER);
    let call = ModelCall { stream: false, ..call.clone() };
    let marked = Prompt::new(model, prompt.provider, prompt.refusals, &call, &turns).ok()?;
    let mut body = json!(Body::new(&marked).ok()?);
    body["_debug_render_only"] = json!(true);
    // A version that lacks that field runs the prompt.
    body["max_tokens"] = json!(1);
    let reply = endpoint.post_for_json(cx, &body).await.ok()?;
    Some(reply["_debug_info"]["rendered_template"].as_str()?.contains(MARKER))
}

/// Whether the server of this endpoint for embeddings is Ollama. Its answer is remembered.
pub(super) async fn serves(cx: &CallCx<'_>, endpoint: &Endpoint, model: &Model) -> bool {
    if endpoint.provider != Provider::Other || !endpoint.url.path().ends_with("/v1/embeddings") {
        return false;
    }
    let quirks = &cx.shared.models.quirks;
    if let Some(known) = quirks.is_ollama(model) {
        return known;
    }
    let Ok(url) = endpoint.url.join("../api/ps") else { return false };
    let is_ollama = match endpoint.follow(cx, Method::GET, url.as_str()).await {
        Ok(mut download) => endpoint::read_json(cx, &mut download).await.is_ok_and(|ps| ps["models"].is_array()),
        Err(failure) if failure.retry => return false,
        Err(_) => false,
    };
    quirks.keep_is_ollama(model, is_ollama);
    is_ollama
}

/// Embeds through Ollama's own API, since only that takes `truncate`. The request and the reply have OpenAI's form.
pub(super) async fn embed_whole(cx: &CallCx<'_>, endpoint: &Endpoint, body: &Json) -> Result<Json, Failure> {
    let url = endpoint.url.join("../api/embed").map_err(|error| FlowError::internal(error.to_string()))?;
    let own =
        Endpoint { provider: endpoint.provider, url, headers: endpoint.headers.clone(), auth: endpoint.auth.clone() };
    let mut body = body.clone();
    body["truncate"] = json!(body["truncate"] == true);
    let reply = own.post_for_json(cx, &body).await?;
    let data: Json = items_of(&reply["embeddings"]).iter().map(|vector| json!({ "embedding": vector })).collect();
    Ok(json!({ "data": data, "usage": { "prompt_tokens": reply["prompt_eval_count"] } }))
}
