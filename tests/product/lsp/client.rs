//! An editor's side of the protocol, talking to `flow lsp`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value as Json, json};

/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    pub server: Child,
    root: PathBuf,
    incoming: Receiver<Json>,
    /// Gives requests their ids and edits their versions.
    count: i64,
    /// The last `publishDiagnostics` for each URI.
    published: HashMap<String, Json>,
    /// The requests that the server has made.
    pub asked: Vec<Json>,
}

fn read_message(input: &mut impl BufRead) -> Option<Json> {
    let mut header = String::new();
    while !header.ends_with("\r\n\r\n") {
        input.read_line(&mut header).ok().filter(|read| *read > 0)?;
    }
    let mut body = vec![0; header.trim().strip_prefix("Content-Length: ")?.parse().ok()?];
    input.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}

/// The protocol's position of a byte.
pub fn position(text: &str, offset: usize) -> Json {
    let before = text[..offset].replace("\r\n", "\n").replace('\r', "\n");
    let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
    json!({ "line": before.matches('\n').count(), "character": column })
}

impl Client {
    /// Starts the server, and says nothing to it yet. Its cache is in the root.
    pub fn spawn(flow: &str, root: &Path) -> Client {
        let mut command = Command::new(flow);
        command.args(["lsp", "--stdio"]).env("XDG_CACHE_HOME", root.join(".cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, incoming)) = (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|m| sender.send(m).ok())
        });
        Client { server, root: root.to_owned(), incoming, count: 0, published: HashMap::new(), asked: Vec::new() }
    }

    /// Gives the server's capabilities. `params` need no root.
    pub fn initialize(&mut self, mut params: Json) -> Json {
        params["rootUri"] = self.uri("").into();
        let result = self.request("initialize", params);
        self.notify("initialized", json!({}));
        result["capabilities"].clone()
    }

    pub fn start(flow: &str, root: &Path) -> Client {
        let mut client = Client::spawn(flow, root);
        client.initialize(json!({ "capabilities": {} }));
        client
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.root.join(name).display())
    }

    pub fn document(&self, name: &str) -> Json {
        json!({ "textDocument": { "uri": self.uri(name) } })
    }

    pub fn at(&self, name: &str, position: Json) -> Json {
        json!({ "textDocument": { "uri": self.uri(name) }, "position": position })
    }

    pub fn send(&mut self, body: impl AsRef<[u8]>) {
        let header = format!("Content-Length: {}\r\n\r\n", body.as_ref().len());
        self.server.stdin.as_mut().unwrap().write_all(&[header.as_bytes(), body.as_ref()].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Json) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// Sends a request without waiting, and gives its id.
    pub fn ask(&mut self, method: &str, params: Json) -> Json {
        self.count += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.count, "method": method, "params": params }).to_string());
        self.count.into()
    }

    #[track_caller]
    fn receive(&mut self) -> Json {
        let waited = self.incoming.recv_timeout(PATIENCE);
        let message = waited.unwrap_or_else(|error| panic!("{error}; the server has published {:#?}", self.published));
        if message["method"] == "textDocument/publishDiagnostics" {
            self.published.insert(message["params"]["uri"].as_str().unwrap().into(), message["params"].clone());
        } else if message["method"].is_string() && !message["id"].is_null() {
            self.send(json!({ "jsonrpc": "2.0", "id": message["id"], "result": null }).to_string());
            self.asked.push(message.clone());
        }
        message
    }

    #[track_caller]
    pub fn next_response(&mut self) -> Json {
        std::iter::repeat_with(|| self.receive()).find(|message| message["method"].is_null()).unwrap()
    }

    /// The whole response, which may be an error.
    #[track_caller]
    pub fn attempt(&mut self, method: &str, params: Json) -> Json {
        let id = self.ask(method, params);
        let response = self.next_response();
        assert_eq!(response["id"], id);
        response
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Json) -> Json {
        let mut response = self.attempt(method, params);
        assert!(response["error"].is_null(), "{method} gave {response}");
        response["result"].take()
    }

    /// Gives the document's version, as `change` does.
    pub fn open(&mut self, name: &str, text: &str) -> i64 {
        self.count += 1;
        let document = json!({ "uri": self.uri(name), "languageId": "flow", "version": self.count, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.count
    }

    pub fn change(&mut self, name: &str, changes: Json) -> i64 {
        self.count += 1;
        let document = json!({ "uri": self.uri(name), "version": self.count });
        self.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }));
        self.count
    }

    /// Waits until what is published for a file satisfies `holds`, and gives its diagnostics.
    #[track_caller]
    pub fn published(&mut self, name: &str, holds: impl Fn(&Json) -> bool) -> Vec<Json> {
        let none = json!({ "diagnostics": [] });
        loop {
            match self.published.get(&self.uri(name)).unwrap_or(&none) {
                params if holds(params) => return params["diagnostics"].as_array().unwrap().clone(),
                _ => drop(self.receive()),
            }
        }
    }

    #[track_caller]
    pub fn diagnostics_of(&mut self, name: &str, version: i64) -> Vec<Json> {
        self.published(name, |params| params["version"] == version)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.kill());
        drop(self.server.wait());
    }
}
