//! The hash by which an old outcome is matched to a command.
//!
//! It covers the command's key and all that bears on the answer. Timeouts, prices, keys and rate limits do not, so
//! changing them costs nothing. Fingerprints are journalled: a change here makes old runs pay again.

use flow_machine::{Command, Request};
use flow_protocol::{BrowserCall, Call, HttpCall, McpCall, Model, ModelCall, StoreCall};
use serde::Serialize;

pub type Fingerprint = [u8; 16];

/// `None` for a timer, whose outcome means nothing in another log.
pub fn of(command: &Command, id_prefix: &str) -> Option<Fingerprint> {
    let request = match &command.request {
        Request::Timer { .. } => return None,
        Request::Now => json(&"now"),
        Request::Sleep { duration_ms, .. } => json(&("sleep", duration_ms)),
        Request::Approval(question) => json(&("approval", &question.id)),
        Request::Call { call, .. } => describe(call),
    };
    let request = command.reused_prefixes.iter().fold(request, |request, reused| request.replace(reused, id_prefix));
    hash(command, &request, id_prefix)
}

/// What the first release gave a call to a store. It covers the call's times and ids, and not the writes before it.
pub fn first_of(command: &Command, id_prefix: &str) -> Option<Fingerprint> {
    let Request::Call { call: Call::Store(call), .. } = &command.request else { return None };
    hash(command, &whole(call), id_prefix)
}

/// Whether a journalled outcome is this command's.
pub fn matches(command: &Command, id_prefix: &str, stored: Option<Fingerprint>) -> bool {
    of(command, id_prefix) == stored || stored.is_some() && first_of(command, id_prefix) == stored
}

fn hash(command: &Command, request: &str, id_prefix: &str) -> Option<Fingerprint> {
    // An agent's whole conversation is hashed in each round, and BLAKE3 is quick on processors without SHA instructions.
    let mut hash = blake3::Hasher::new();
    hash.update(command.key.as_bytes());
    // `callId()` holds the run's id prefix, and a call that sends it is the same call in a run that reuses this one.
    for part in request.split(id_prefix) {
        hash.update(&[0]).update(part.as_bytes());
    }
    hash.finalize().as_bytes().first_chunk().copied()
}

fn describe(call: &Call) -> String {
    match call {
        Call::Model(call) => {
            let ModelCall { model, system, messages, tools, tools_withdrawn, schema, sampling, .. } = &**call;
            json(&("model", identity(model), system, messages, tools, tools_withdrawn, schema, sampling))
        }
        Call::Embed(call) => json(&("embed", identity(&call.model), &call.texts, call.dimensions)),
        Call::Media(call) => json(&("media", identity(&call.model), &call.task)),
        Call::Http(call) => {
            // `url` names the secrets of `secret_url`.
            let HttpCall {
                method,
                url,
                headers,
                query,
                body,
                keeps_file,
                secret_url: _,
                auth: _,
                timeout_ms: _,
                is_destructive: _,
            } = &**call;
            json(&(if *keeps_file { "download" } else { "http" }, method, url, headers, query, body))
        }
        Call::CallTool(call) => {
            let McpCall { server, tool, arguments, timeout_ms: _ } = &**call;
            json(&("tool", server, tool, arguments))
        }
        Call::Mail(call) => json(&("mail", &call.url, &call.mail)),
        Call::Sql(call) => json(&("sql", &call.store, call.mode, &call.statements, call.cut_at_bytes)),
        // The first step has the `startUrl` already.
        Call::Browser(call) => json(&Call::Browser(Box::new(BrowserCall { start_url: None, ..(**call).clone() }))),
        Call::Store(call) => call.identity.as_ref().map_or_else(|| whole(call), |it| json(&("store", it))),
        other => json(other),
    }
}

fn whole(call: &StoreCall) -> String {
    json(&Call::Store(Box::new(StoreCall { project: None, identity: None, ..call.clone() })))
}

fn identity(model: &Model) -> Vec<impl Serialize> {
    let candidates = model.candidates().into_iter();
    candidates.map(|it| (it.api, &it.name, &it.base_url, &it.extra, it.max_output_tokens, &it.sampling)).collect()
}

fn json(value: &impl Serialize) -> String {
    flow_ir::with_stack(|| serde_json::to_string(value)).expect("a call has only string keys")
}
