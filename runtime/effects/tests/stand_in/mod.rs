//! An HTTP server on loopback that answers as a test scripts it, and keeps what it was sent.

pub mod mcp;
pub mod program;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::Value as Json;

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    pieces: Vec<Bytes>,
    ending: Ending,
    delay: Duration,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Close,
    /// The connection is dropped in the middle of the body.
    Break,
    Hang,
}

impl Reply {
    pub fn bytes(status: u16, media_type: &str, pieces: Vec<Bytes>) -> Reply {
        let headers = vec![("content-type".into(), media_type.into())];
        Reply { status, headers, pieces, ending: Ending::Close, delay: Duration::ZERO }
    }

    pub fn text(status: u16, text: impl Into<String>) -> Reply {
        Reply::bytes(status, "text/plain", vec![text.into().into()])
    }

    pub fn status(status: u16, body: Json) -> Reply {
        Reply::bytes(status, "application/json", vec![body.to_string().into()])
    }

    pub fn json(body: Json) -> Reply {
        Reply::status(200, body)
    }

    pub fn events(events: &[Json]) -> Reply {
        Reply::bytes(200, "text/event-stream", vec![sse(events).into()])
    }

    pub fn header(mut self, name: &str, value: &str) -> Reply {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Reply {
        Reply { ending, ..self }
    }

    pub fn after(self, delay: Duration) -> Reply {
        Reply { delay, ..self }
    }

    fn into_response(self) -> Response {
        let ending = stream::once(async move {
            match self.ending {
                Ending::Close => None,
                Ending::Hang => std::future::pending().await,
                Ending::Break => {
                    // Lets the pieces leave first.
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    Some(Err(std::io::Error::other("scripted")))
                }
            }
        });
        let body = stream::iter(self.pieces).map(Ok).chain(ending.filter_map(std::future::ready));
        let head = Response::builder().status(self.status);
        let head = self.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(Body::from_stream(body)).unwrap()
    }
}

/// Server-sent events. A string, such as `[DONE]`, goes without its quotes.
pub fn sse(events: &[Json]) -> String {
    let data = |event: &Json| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
    events.iter().map(|event| format!("data: {}\n\n", data(event))).collect()
}

#[derive(Clone)]
pub struct Received {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub peer: SocketAddr,
}

impl Received {
    pub fn json(&self) -> Json {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

#[derive(Default)]
struct Log {
    received: Mutex<Vec<Received>>,
    open: AtomicUsize,
    most_open: AtomicUsize,
}

pub struct StandIn {
    pub url: String,
    log: Arc<Log>,
}

impl StandIn {
    /// Gives the replies in order, and then the last one again.
    pub async fn replying(replies: impl Into<Vec<Reply>>) -> StandIn {
        let (replies, next) = (replies.into(), AtomicUsize::new(0));
        StandIn::answering(move |_| replies[next.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)].clone()).await
    }

    pub async fn answering(answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> StandIn {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stand_in = StandIn { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let (log, answer) = (stand_in.log.clone(), Arc::new(answer));
        let handle = move |ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request| async move {
            let (head, body) = request.into_parts();
            let (method, target) = (head.method.to_string(), head.uri.to_string());
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let received = Received { method, target, headers: head.headers, body, peer };
            let reply = answer(&received);
            log.received.lock().unwrap().push(received);
            log.most_open.fetch_max(log.open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            tokio::time::sleep(reply.delay).await;
            log.open.fetch_sub(1, Ordering::SeqCst);
            reply.into_response()
        };
        let app = axum::Router::new().fallback(handle).into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(async { axum::serve(listener, app).await });
        stand_in
    }

    pub fn received(&self) -> Vec<Received> {
        self.log.received.lock().unwrap().clone()
    }

    pub fn last(&self) -> Received {
        self.received().pop().expect("a request")
    }

    /// The most requests that waited for their reply at one time.
    pub fn most_open(&self) -> usize {
        self.log.most_open.load(Ordering::SeqCst)
    }
}

/// A URL that refuses connections. The socket keeps its port from any other server.
pub fn unreachable() -> (String, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}
