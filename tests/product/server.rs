//! A stand-in web server and model, which keeps every request.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::AppendHeaders;
use serde_json::{Value as Json, json};

use crate::support::{Project, wait_until};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    /// `null` unless it is JSON.
    pub body: Json,
    pub bytes: axum::body::Bytes,
    /// How many requests for this path came before.
    pub earlier: usize,
}

pub struct Reply {
    status: u16,
    content_type: &'static str,
    location: Option<String>,
    body: Vec<u8>,
    delay: Duration,
}

struct Shared {
    seen: Mutex<Vec<Seen>>,
    answer: Box<dyn Fn(&Seen) -> Reply + Send + Sync>,
}

pub struct Server {
    pub url: String,
    shared: Arc<Shared>,
    _runtime: tokio::runtime::Runtime,
}

/// Where the resource `ai` of [`Server::project`] sends its calls.
pub const CHAT: &str = "/v1/chat/completions";

impl Server {
    pub fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { seen: Mutex::default(), answer: Box::new(answer) });
        let router = axum::Router::new().fallback(handle).layer(DefaultBodyLimit::disable()).with_state(shared.clone());
        runtime.spawn(async { axum::serve(listener, router).await });
        Server { url, shared, _runtime: runtime }
    }

    /// Answers each request with its path.
    pub fn echo() -> Server {
        Server::start(|seen| Reply::text(&seen.path))
    }

    /// `source`, in which `URL` is this server and `ai` a model on it that costs a dollar for 1,000 tokens.
    pub fn source(&self, source: &str) -> String {
        let model = r#"resource ai: openai { name: "stand-in", baseUrl: "URL/v1", price: { input: 1000, output: 1000 }, retry: { attempts: 1 } }"#;
        format!("{source}\n{model}\n").replace("URL", &self.url)
    }

    pub fn project(&self, source: &str) -> Project {
        Project::new(&self.source(source))
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.shared.seen.lock().unwrap().iter().map(|seen| seen.path.clone()).collect()
    }

    pub fn count(&self, path: &str) -> usize {
        self.shared.seen.lock().unwrap().iter().filter(|seen| seen.path == path).count()
    }

    #[track_caller]
    pub fn wait_for(&self, path: &str) {
        wait_until(|| self.count(path) > 0);
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: axum::body::Bytes,
) -> impl axum::response::IntoResponse {
    let reply = {
        let (mut all, path) = (shared.seen.lock().unwrap(), uri.to_string());
        let earlier = all.iter().filter(|seen| seen.path == path).count();
        let json = serde_json::from_slice(&body).unwrap_or_default();
        let seen = Seen { method, path, headers, body: json, bytes: body, earlier };
        all.push(seen.clone());
        (shared.answer)(&seen)
    };
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let location = AppendHeaders(reply.location.map(|url| ("location", url)));
    (StatusCode::from_u16(reply.status).unwrap(), [("content-type", reply.content_type)], location, reply.body)
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The texts of a chat request's messages with this role.
    pub fn said_by(&self, role: &str) -> Vec<&str> {
        let messages = self.body["messages"].as_array().into_iter().flatten();
        messages.filter(|message| message["role"] == role).map(|it| it["content"].as_str().unwrap_or("")).collect()
    }
}

impl Reply {
    pub fn text(body: &str) -> Reply {
        Reply::bytes("text/plain", body)
    }

    pub fn bytes(content_type: &'static str, body: impl Into<Vec<u8>>) -> Reply {
        Reply { status: 200, content_type, location: None, body: body.into(), delay: Duration::ZERO }
    }

    pub fn redirect(url: &str) -> Reply {
        Reply { location: Some(url.to_owned()), ..Reply::status(302) }
    }

    pub fn with_status(self, status: u16) -> Reply {
        Reply { status, ..self }
    }

    pub fn json(body: Json) -> Reply {
        Reply { content_type: "application/json", ..Reply::text(&body.to_string()) }
    }

    pub fn status(status: u16) -> Reply {
        Reply { status, ..Reply::text("refused") }
    }

    pub fn never() -> Reply {
        Reply::text("").after(Duration::from_secs(3600))
    }

    pub fn after(self, delay: Duration) -> Reply {
        Reply { delay, ..self }
    }

    /// A model's answer. Like [`Reply::calls`], it costs 15 tokens.
    pub fn says(text: &str) -> Reply {
        Reply::completion(json!({ "role": "assistant", "content": text }), "stop")
    }

    /// A model's answer as a stream.
    pub fn streams(pieces: &[&str]) -> Reply {
        let deltas = pieces.iter().map(|piece| json!({ "index": 0, "delta": { "content": piece } }));
        let choices = deltas.chain([json!({ "index": 0, "delta": {}, "finish_reason": "stop" })]);
        let body: String = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] }))).collect();
        Reply { content_type: "text/event-stream", ..Reply::text(&(body + "data: [DONE]\n\n")) }
    }

    /// A model's request for tools, each with its arguments.
    pub fn calls(tools: &[(&str, Json)]) -> Reply {
        let calls = tools.iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "id": format!("call_{index}"), "type": "function", "function": function })
        });
        let message = json!({ "role": "assistant", "content": null, "tool_calls": calls.collect::<Json>() });
        Reply::completion(message, "tool_calls")
    }

    fn completion(message: Json, finish_reason: &str) -> Reply {
        Reply::json(json!({
            "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
            "usage": { "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 },
        }))
    }
}
