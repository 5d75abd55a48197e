//! Builds calls, and runs them to the end.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flow_local::{Hub, Watch};
use flow_protocol::{Api, ErrorType, FlowError, Message, Model, ModelCall, ModelReply, Retry, Sampling, ToolSpec};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub const SMALL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

pub fn model(name: &str) -> Model {
    Model {
        resource: "test#model".into(),
        api: Api::Local,
        name: name.into(),
        base_url: None,
        api_key: None,
        auth: None,
        headers: Vec::new(),
        extra: None,
        context_window: None,
        max_output_tokens: None,
        price: None,
        max_concurrent: None,
        requests_per_minute: None,
        request_timeout_ms: 600_000,
        retry: Retry { attempts: 1, backoff_ms: 0 },
        sampling: Sampling::default(),
        fallback: Vec::new(),
    }
}

pub fn user(text: &str) -> Arc<Message> {
    Arc::new(Message { content: text.into(), ..Message::default() })
}

pub fn ask(name: &str, prompt: &str, max_tokens: u64) -> ModelCall {
    let call = json!({
        "model": model(name), "messages": [user(prompt)], "tools": [], "toolsWithdrawn": false,
        "sampling": { "maxTokens": max_tokens }, "stream": true, "redact": false,
    });
    serde_json::from_value(call).unwrap()
}

pub fn weather_tool() -> Arc<[ToolSpec]> {
    let parameters = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    Arc::new([ToolSpec { name: "get_weather".into(), description: "Gets the weather in a city.".into(), parameters }])
}

pub fn quietly<T>(work: impl FnOnce(&Watch) -> T) -> T {
    work(&Watch { on_token: &|_| {}, on_download: &|_| {}, cancelled: &AtomicBool::new(false) })
}

/// Also checks that the streamed pieces add up to the reply's text.
pub fn run(call: &ModelCall) -> Result<ModelReply, FlowError> {
    let streamed = RefCell::new(String::new());
    let on_token = |piece: &str| streamed.borrow_mut().push_str(piece);
    let reply = quietly(|watch| flow_local::chat(call, &Watch { on_token: &on_token, ..*watch }))?;
    assert_eq!(streamed.into_inner(), reply.message.content);
    Ok(reply)
}

/// The message of the call's error, which must be of this type.
#[track_caller]
pub fn refusal(call: &ModelCall, error_type: ErrorType) -> String {
    let error = run(call).unwrap_err();
    assert_eq!(error.error_type, error_type, "{error}");
    error.message
}

pub fn text(call: &ModelCall) -> String {
    run(call).unwrap().message.content
}

/// A folder with the small model's `files`, to which a test adds its own.
pub fn folder_with(files: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for file in files {
        let cached = quietly(|watch| Hub::from_env().file(SMALL, file, watch)).unwrap().unwrap();
        std::fs::copy(cached, folder.path().join(file)).unwrap();
    }
    folder
}

pub fn read_json(folder: &Path, file: &str) -> Json {
    serde_json::from_slice(&std::fs::read(folder.join(file)).unwrap()).unwrap()
}

pub fn write_json(folder: &Path, file: &str, value: &Json) {
    std::fs::write(folder.join(file), value.to_string()).unwrap();
}

pub fn name_of(folder: &TempDir) -> &str {
    folder.path().to_str().unwrap()
}
