//! Asks Ollama whether it read the whole prompt. It drops old turns, and then the start of the last, without a word.

use flow_protocol::{Api, FlowError, Model, ModelCall, Role, Usage};
use flow_providers::json::items_of;
use flow_providers::{Body, Prompt, cut_prompt, path};
use reqwest::Method;
use serde_json::json;

use super::endpoint::{self, Endpoint};
use crate::Scope;

/// A character for private use, which no prompt is likely to hold.
const MARKER: char = '\u{f8f3}';

/// Fails if the prompt was cut, and gives a warning if the reply pushed a part of it out. `bytes` is the request's size.
pub(super) async fn check_window(
    scope: &Scope<'_>,
    call: &ModelCall,
    prompt: &Prompt<'_>,
    bytes: usize,
    usage: Usage,
) -> Result<Option<String>, FlowError> {
    let read = usage.prompt_tokens;
    let model = &Model { api: Api::Chat, extra: None, context_window: None, ..prompt.model.clone() };
    let endpoint = &Endpoint::new(scope, model, path(Api::Chat))?;
    let window = window(scope, endpoint, &model.name).await;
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
        let is_kept = keeps_first_turn(scope, endpoint, model, call, prompt).await;
        if !is_kept.unwrap_or_else(|| prompt.fewest_tokens() <= read) {
            return Err(cut_prompt(read));
        }
    }
    Ok(window.filter(|window| usage.total() > *window).map(|window| {
        format!("The reply outgrew the server's window of {window} tokens, so the model lost the start of the prompt.")
    }))
}

/// Of the model as it is loaded, which can change between calls.
async fn window(scope: &Scope<'_>, endpoint: &Endpoint, name: &str) -> Option<u64> {
    let url = endpoint.url.join("../../api/ps").ok()?;
    let mut download = endpoint.follow(scope, Method::GET, url.as_str()).await.ok()?;
    let loaded = endpoint::read_json(scope, &mut download).await.ok()?;
    let is_named =
        |listed: &str| [listed, listed.trim_end_matches(":latest")].iter().any(|it| it.eq_ignore_ascii_case(name));
    let model = items_of(&loaded["models"]).iter().find(|model| model["name"].as_str().is_some_and(is_named))?;
    model["context_length"].as_u64().filter(|window| *window > 0)
}

/// Has the prompt rendered and not run, with a marker in the user's first turn. `None` if the server cannot do that.
async fn keeps_first_turn(
    scope: &Scope<'_>,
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
    let mut download = endpoint.post(scope, &body).await.ok()?;
    let reply = endpoint::read_json(scope, &mut download).await.ok()?;
    Some(reply["_debug_info"]["rendered_template"].as_str()?.contains(MARKER))
}
