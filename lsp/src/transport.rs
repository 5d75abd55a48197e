//! Carries messages between stdio and the service.
//!
//! The library's own loop ends at the first message that it cannot decode, which half a surrogate pair in a buffer is
//! enough for. This one answers such a message and goes on, and starts each handler before it reads the next.

use std::io::{self, BufRead, Read, Write};

use futures::channel::mpsc;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;
use futures::{FutureExt, SinkExt, StreamExt};
use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::Value as Json;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};
use tower_lsp_server::{ClientSocket, LspService};
use tower_service::Service;

use crate::backend::Backend;

enum Message {
    Request(Request),
    Response(Response),
}

/// `None` at the end of the input. Lines before a `Content-Length` are passed over.
fn read_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.rsplit_once("content-length:"), length) {
            (Some((_, number)), _) => length = number.trim().parse::<u64>().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok().filter(|read| *read as u64 == length)?;
    Some(body)
}

/// Puts U+FFFD for each half of a surrogate pair that stands alone. It takes one UTF-16 unit too.
fn without_lone_surrogates(json: &str) -> String {
    let escape = Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.");
    let mend = |found: &Captures| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    escape.expect("the pattern is valid").replace_all(json, mend).into_owned()
}

fn decode(body: &[u8]) -> Result<Message, Box<Response>> {
    let text = String::from_utf8_lossy(body);
    let json = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_lone_surrogates(&text)));
    let mut json: Json = json.map_err(|_| Response::from_error(Id::Null, Error::parse_error()))?;
    // Some clients say so when a message has no parameters.
    if let Some(fields) = json.as_object_mut().filter(|fields| fields.get("params") == Some(&Json::Null)) {
        fields.remove("params");
    }
    let id = serde_json::from_value(json["id"].clone()).unwrap_or(Id::Null);
    let message = match json.get("method") {
        Some(_) => serde_json::from_value(json).map(Message::Request),
        None => serde_json::from_value(json).map(Message::Response),
    };
    message.map_err(|_| Box::new(Response::from_error(id, Error::invalid_request())))
}

/// A client that has gone is noticed at the end of the input.
fn write(message: &impl Serialize) {
    if let Ok(body) = serde_json::to_string(message) {
        let mut output = io::stdout().lock();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        drop(output.write_all(framed.as_bytes()).and_then(|()| output.flush()));
    }
}

pub fn run(service: &mut LspService<Backend>, socket: ClientSocket) {
    // Input is always taken, so a client that writes without reading cannot block both sides.
    let (sender, mut incoming) = mpsc::unbounded();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        std::iter::from_fn(|| read_body(&mut input)).try_for_each(|body| sender.unbounded_send(decode(&body)).ok())
    });
    let (outgoing, mut answers) = socket.split();
    let mut pool = LocalPool::new();
    let spawner = pool.spawner();
    drop(spawner.spawn_local(outgoing.for_each(async |request| write(&request))));
    pool.run_until(async {
        while let Some(message) = incoming.next().await {
            match message {
                Ok(Message::Request(request)) if request.method() == "exit" => break,
                Ok(Message::Request(request)) => {
                    let mut handler = service.call(request).map(|done| done.ok().flatten().iter().for_each(write));
                    if futures::poll!(&mut handler).is_pending() {
                        drop(spawner.spawn_local(handler));
                    }
                }
                Ok(Message::Response(answer)) => drop(answers.send(answer).await),
                Err(refusal) => write(&refusal),
            }
        }
    });
}
