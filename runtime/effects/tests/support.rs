//! Builds calls, performs them, and writes the replies of each protocol.

use std::sync::{Arc, Mutex};

use flow_effects::{Context, Effects, Progress};
use flow_ir::Secret;
use flow_protocol::{
    Answer, Api, Call, ErrorType, FlowError, Message, Model, ModelCall, ModelReply, Retry, Role, ToolCall, ToolSpec,
};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};

pub const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];
/// The value of the secret `KEY`. Some of its characters get escaped in URLs and JSON.
pub const KEY: &str = "sk-4f9a/77+b1=c0";

/// Effects with a home of their own, and the progress of their calls.
pub struct World {
    pub effects: Effects,
    pub home: tempfile::TempDir,
    progress: Arc<Mutex<Vec<Progress>>>,
}

impl World {
    pub fn new() -> World {
        let home = tempfile::tempdir().unwrap();
        let secrets = [("KEY", KEY), ("PASTED", "sk-with-a-newline\n"), ("SHORT", "ollama"), ("EMPTY", "")];
        let lookup = move |name: &str| secrets.iter().find(|secret| secret.0 == name).map(|secret| secret.1.into());
        World { effects: Effects::new(home.path(), lookup), home, progress: Arc::default() }
    }

    pub async fn perform(&self, call: Call) -> Result<Answer, FlowError> {
        let progress = self.progress.clone();
        let context = Context::new("run-1/node").with_progress(move |news| progress.lock().unwrap().push(news));
        self.effects.perform(&call, &context).await
    }

    pub async fn chat(&self, call: ModelCall) -> Result<ModelReply, FlowError> {
        let Answer::Model(reply) = self.perform(Call::Model(call.into())).await? else { panic!("not a reply") };
        Ok(*reply)
    }

    /// The body that the call would send. This is how hosted providers' dialects are tested: nothing is sent.
    pub async fn body(&self, call: ModelCall) -> Json {
        self.effects.preview(&call).await.unwrap().body
    }

    pub fn progress(&self) -> Vec<Progress> {
        self.progress.lock().unwrap().clone()
    }

    pub fn tokens(&self) -> Vec<String> {
        let text = |news| if let Progress::Token(text) = news { Some(text) } else { None };
        self.progress().into_iter().filter_map(text).collect()
    }
}

/// A model that is tried once.
pub fn model(api: Api, base_url: &str) -> Model {
    Model {
        resource: "test.flow#model".into(),
        api,
        name: "m".into(),
        base_url: Some(base_url.into()),
        api_key: Some(Secret::variable("KEY")),
        auth: None,
        headers: Vec::new(),
        extra: None,
        context_window: None,
        max_output_tokens: None,
        price: None,
        max_concurrent: None,
        requests_per_minute: None,
        request_timeout_ms: 60_000,
        retry: Retry { attempts: 1, backoff_ms: 1 },
        sampling: Default::default(),
        fallback: Vec::new(),
    }
}

pub fn retrying(model: Model) -> Model {
    Model { retry: Retry { attempts: 3, backoff_ms: 1 }, ..model }
}

pub fn call(model: Model) -> ModelCall {
    conversation(model, [user("Hi")])
}

pub fn streamed(model: Model) -> ModelCall {
    ModelCall { stream: true, ..call(model) }
}

pub fn conversation(model: Model, messages: impl IntoIterator<Item = Message>) -> ModelCall {
    ModelCall {
        model: model.into(),
        system: None,
        messages: messages.into_iter().map(Arc::new).collect(),
        tools: [].into(),
        tools_withdrawn: false,
        schema: None,
        sampling: Default::default(),
        stream: false,
        markers: None,
        redact: false,
    }
}

pub fn user(text: &str) -> Message {
    Message { content: text.into(), ..Message::default() }
}

pub fn tool_call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }
}

pub fn asking(tool_calls: Vec<ToolCall>) -> Message {
    Message { role: Role::Assistant, tool_calls, ..Message::default() }
}

pub fn result(id: &str, text: &str) -> Message {
    Message { role: Role::Tool, tool_call_id: Some(id.into()), ..user(text) }
}

pub fn tool(name: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: "A tool.".into(), parameters: no_parameters() }
}

pub fn no_parameters() -> Json {
    json!({ "type": "object", "properties": {} })
}

/// What one call gives when the server answers so.
pub async fn outcome(api: Api, reply: Reply) -> Result<ModelReply, FlowError> {
    World::new().chat(call(model(api, &StandIn::replying([reply]).await.url))).await
}

/// A whole reply that says `text`.
pub fn saying(api: Api, text: &str) -> Reply {
    Reply::json(match api {
        Api::Responses => json!({ "status": "completed", "output": [output_message(text)] }),
        Api::Messages => json!({ "content": [{ "type": "text", "text": text }], "stop_reason": "end_turn" }),
        _ => json!({ "choices": [{ "message": { "content": text }, "finish_reason": "stop" }] }),
    })
}

pub fn output_message(text: &str) -> Json {
    json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
}

pub fn delta(delta: Json) -> Json {
    json!({ "choices": [{ "index": 0, "delta": delta }] })
}

pub fn finish(reason: &str) -> Json {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// The events of a reply whose text comes in these pieces. The last event ends the reply.
pub fn text_events(api: Api, pieces: &[&str]) -> Vec<Json> {
    let each = |event: fn(&str) -> Json| pieces.iter().map(move |piece| event(piece));
    match api {
        Api::Responses => each(|text| json!({ "type": "response.output_text.delta", "delta": text }))
            .chain([
                json!({ "type": "response.output_item.done", "item": output_message(&pieces.concat()) }),
                json!({ "type": "response.completed", "response": { "status": "completed" } }),
            ])
            .collect(),
        Api::Messages => [json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text" } })]
            .into_iter()
            .chain(each(|text| json!({ "type": "content_block_delta", "index": 0, "delta": { "text": text } })))
            .chain([
                json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
                json!({ "type": "message_stop" }),
            ])
            .collect(),
        _ => each(|text| delta(json!({ "content": text }))).chain([finish("stop")]).collect(),
    }
}

#[track_caller]
pub fn assert_error(error: &FlowError, error_type: ErrorType, words: &str) {
    assert!(error.error_type == error_type && error.message.contains(words), "not {error_type:?} {words:?}: {error:?}");
    assert!(!format!("{error:?}").contains(KEY), "the key is in {error:?}");
}

/// Waits for something that must happen.
pub async fn until(holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("it did not happen in a minute");
}
