//! A provider that refuses, hangs, breaks off or talks nonsense gives the right error, and never the key.

use std::time::Duration;

use flow_protocol::ErrorType::{ConfigurationError, UpstreamLlmError, ValidationError};
use flow_protocol::{Api, Model};
use serde_json::{Value as Json, json};

use crate::stand_in::{Ending, Reply, StandIn, unreachable};
use crate::support::*;

#[tokio::test]
async fn the_body_decides_the_type_and_only_transient_errors_are_retried() {
    let coded = |code: &str| json!({ "error": { "code": code, "message": "Their words" } });
    let typed = |kind: &str| json!({ "type": "error", "error": { "type": kind, "message": "Their words" } });
    let said = |more: &str| json!({ "error": { "message": format!("Their words: {more}") } });
    let details = json!({ "error_code": "enforced_spend_limit_reached" });
    let spend_cap = json!({ "error": { "type": "rate_limit_error", "message": "Their words", "details": details } });
    let overflow = json!({ "error": { "code": 400, "type": "exceed_context_size_error", "message": "Their words" } });
    let needs_responses = json!({ "error": { "param": "reasoning_effort", "message": "Their words on tools" } });
    for (status, body, error_type) in [
        (429, coded("rate_limit_exceeded"), UpstreamLlmError),
        (429, coded("slow_down"), UpstreamLlmError),
        (429, coded("insufficient_quota"), ConfigurationError),
        (429, coded("project_spend_limit_exceeded"), ConfigurationError),
        (429, spend_cap, ConfigurationError),
        (402, typed("billing_error"), ConfigurationError),
        (400, said("Your credit balance is too low"), ConfigurationError),
        (401, said(&format!("Incorrect API key provided: {KEY}")), ConfigurationError),
        (400, json!([said("API key not valid")]), ConfigurationError),
        (404, coded("model_not_found"), ConfigurationError),
        (400, needs_responses, ConfigurationError),
        (500, said("tools param requires --jinja flag"), ConfigurationError),
        (400, coded("context_length_exceeded"), ValidationError),
        (400, overflow, ValidationError),
        (422, json!({ "detail": "Their words" }), ValidationError),
        (408, json!({ "error": "Their words" }), UpstreamLlmError),
        (529, typed("overloaded_error"), UpstreamLlmError),
        (200, json!({ "error": { "code": 502, "message": "Their words" } }), UpstreamLlmError),
        (200, json!({ "error": { "code": 402, "message": "Their words" } }), ConfigurationError),
    ] {
        let server = StandIn::replying([Reply::status(status, body.clone())]).await;
        let error = World::new().chat(call(retrying(model(Api::Chat, &server.url)))).await.unwrap_err();
        assert_error(&error, error_type, "Their words");
        assert_eq!(error.details.unwrap()["status"], status);
        assert_eq!(server.received().len(), if error_type.retryable() { 3 } else { 1 }, "{body}");
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_is_classified_too() {
    let message = format!("Their words about {KEY}");
    let failed = json!({ "status": "failed", "error": { "code": "server_error", "message": message } });
    let typed = |kind: &str| json!({ "type": "error", "error": { "type": kind, "message": message } });
    let too_long = json!({ "type": "error", "code": "context_length_exceeded", "message": message });
    for (api, event, error_type) in [
        (Api::Chat, json!({ "error": { "code": 502, "message": message } }), UpstreamLlmError),
        (Api::Chat, json!({ "choices": [{ "error": { "code": 402, "message": message } }] }), ConfigurationError),
        (Api::Responses, json!({ "type": "response.failed", "response": failed }), UpstreamLlmError),
        (Api::Responses, too_long, ValidationError),
        (Api::Messages, typed("overloaded_error"), UpstreamLlmError),
        (Api::Messages, typed("billing_error"), ConfigurationError),
    ] {
        let events = [text_events(api, &["Hi"]).remove(0), event];
        let error = outcome(api, Reply::events(&events)).await.unwrap_err();
        assert_error(&error, error_type, "Their words about [secret KEY]");
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_is_never_taken_for_a_reply() {
    for api in APIS {
        let mut events = text_events(api, &["Half of"]);
        events.pop();
        let error = outcome(api, Reply::events(&events)).await.unwrap_err();
        assert_error(&error, UpstreamLlmError, "closed the stream before the reply was complete");
        let error = outcome(api, Reply::events(&events).ending(Ending::Break)).await.unwrap_err();
        assert_error(&error, UpstreamLlmError, "broke off");
    }
}

#[tokio::test]
async fn a_provider_that_hangs_meets_the_request_timeout() {
    let silent = saying(Api::Chat, "Late").after(Duration::from_secs(600));
    for reply in [silent, Reply::events(&[delta(json!({ "content": "Hi" }))]).ending(Ending::Hang)] {
        let server = StandIn::replying([reply]).await;
        let impatient = Model { request_timeout_ms: 200, ..model(Api::Chat, &server.url) };
        let error = World::new().chat(call(impatient)).await.unwrap_err();
        assert_error(&error, UpstreamLlmError, "within its `requestTimeout` of 200ms");
    }
}

#[tokio::test]
async fn nonsense_is_quoted() {
    for api in APIS {
        for (reply, quoted) in [
            (Reply::text(200, format!("<html>\n\u{1b}Sign in, {KEY}</html>")), "<html> Sign in, [secret KEY]</html>"),
            (Reply::text(502, "<h1>Bad Gateway</h1>"), "Bad Gateway"),
            (Reply::text(200, ""), "makes no sense"),
            (Reply::text(200, "[".repeat(100_000)), "[[[…"),
            (Reply::json(json!({ "hello": "there" })), "hello"),
            (Reply::json(json!(7)), "7"),
            (Reply::events(&[json!("not json")]), "not json"),
        ] {
            assert_error(&outcome(api, reply).await.unwrap_err(), UpstreamLlmError, quoted);
        }
    }
}

/// `json` with each of its parts in turn replaced by `other`.
fn variants(json: &Json, other: &Json) -> Vec<Json> {
    let pointers: Vec<String> = match json {
        Json::Object(fields) => fields.keys().map(|key| format!("/{key}")).collect(),
        Json::Array(items) => (0..items.len()).map(|index| format!("/{index}")).collect(),
        _ => Vec::new(),
    };
    let mut all = vec![other.clone()];
    for pointer in pointers {
        for part in variants(json.pointer(&pointer).unwrap(), other) {
            let mut changed = json.clone();
            *changed.pointer_mut(&pointer).unwrap() = part;
            all.push(changed);
        }
    }
    all
}

#[test]
fn no_wrong_type_anywhere_in_a_stream_panics() {
    let captures = [
        include_str!("captures/ollama-chat.sse"),
        include_str!("captures/llamacpp-responses.sse"),
        include_str!("captures/ollama-messages.sse"),
    ];
    for (api, capture) in APIS.into_iter().zip(captures) {
        let events: Json =
            capture.lines().filter_map(|line| line.strip_prefix("data:")?.parse::<Json>().ok()).collect();
        for other in [json!(null), json!("text"), json!(u64::MAX), json!(-1), json!([[]]), json!({})] {
            for events in variants(&events, &other).iter().filter_map(Json::as_array) {
                let mut reader = flow_providers::StreamReader::new(api, &|_| {});
                let pushed = reader.push(crate::stand_in::sse(events).as_bytes(), &mut |_| {});
                if let Ok(draft) = pushed.and_then(|()| reader.finish(&mut |_| {})) {
                    assert!(draft.calls.iter().all(|call| !call.id.is_empty()));
                }
            }
        }
    }
}

#[tokio::test]
async fn a_reply_that_failed_its_schema_runs_no_tool() {
    let content = json!([{ "type": "tool_use", "id": "1", "name": "erase", "input": {} }]);
    let reply = Reply::json(json!({ "content": content, "stop_reason": "schema_enforcement_failed" }));
    assert_error(&outcome(Api::Messages, reply).await.unwrap_err(), UpstreamLlmError, "could not hold its reply");
}

#[tokio::test]
async fn a_server_that_is_not_running_is_named() {
    let (url, _socket) = unreachable();
    let error = World::new().chat(call(model(Api::Chat, &url))).await.unwrap_err();
    assert_error(&error, UpstreamLlmError, &format!("Model m: Cannot reach {url}/chat/completions"));
}
