//! `flow lsp`, through the protocol. What each query answers is tested in the compiler.

mod bad_input;
mod client;
mod diagnostics;
mod requests;

use serde_json::{Value as Json, json};

use crate::support::{FLOW, Project};
use client::{Client, position};

/// A project whose `main.flow` is open with `text`.
fn editing(text: &str) -> (Project, Client) {
    let project = Project::new("const onDisk = 1");
    let mut client = Client::start(FLOW, project.path());
    client.open("main.flow", text);
    (project, client)
}

/// The range of the first `part` in `text`.
fn range_of(text: &str, part: &str) -> Json {
    let start = text.find(part).unwrap();
    json!({ "start": position(text, start), "end": position(text, start + part.len()) })
}

impl Client {
    /// Waits until a file has just these diagnostics.
    #[track_caller]
    fn wait_for(&mut self, name: &str, codes: &[&str]) -> Vec<Json> {
        self.published(name, |params| params["diagnostics"].as_array().unwrap().iter().map(|d| &d["code"]).eq(codes))
    }
}
