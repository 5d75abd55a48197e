//! A copy of what a release stored, and the stand-in for the hosts that its flows call.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::server::{Reply, Seen, Server};
use crate::support::{Ended, FLOW, Process, Project};

pub const RELEASES: [&str; 1] = ["1"];
pub const CHAT: &str = "http://model.invalid/v1/chat/completions";
pub const REFUNDS: &str = "http://shop.invalid/refunds";
pub const AFTER: &str = "http://shop.invalid/after";

pub struct Stored {
    pub project: Project,
    pub proxy: Server,
}

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match to.join(entry.file_name()) {
            to if entry.path().is_dir() => copy(&entry.path(), &to),
            to => drop(std::fs::copy(entry.path(), to).unwrap()),
        }
    }
}

/// The output of `onCluster` in `kinds/main.flow`.
pub fn work_done() -> Json {
    let before = json!({
        "rows": ["a/1 a/2", "b%2Fc/1 b%2Fc/2"],
        "count": 4,
        "missing": "NOT_FOUND",
        "help": "It is paid.",
        "found": ["415-555-0132"],
        // The run keeps its program, in which a detection with no verdict is dropped.
        "judged": 0,
        "names": ["Acme"],
        "cleaned": [{ "id": "7", "amount": "1234.50" }],
    });
    json!({ "before": before, "after": "done" })
}

fn answer(seen: &Seen) -> Reply {
    match (seen.path.as_str(), &seen.said_by("tool")[..]) {
        (CHAT, _) if seen.body["tools"].is_null() => Reply::says(dictated(seen).unwrap_or("A teapot.")),
        (CHAT, []) => Reply::calls(&[("refund", json!({ "dollars": 40 }))]),
        (CHAT, [result, ..]) => Reply::says(&format!("It is {result}.")),
        ("http://model.invalid/v1/embeddings", _) => {
            Reply::json(json!({ "data": [{ "index": 0, "embedding": [0.6, 0.8] }] }))
        }
        ("http://shop.invalid/orders/A-17", _) => Reply::text("lost"),
        (REFUNDS, _) => Reply::text("paid"),
        (AFTER, _) => Reply::text("done"),
        (url, _) => match url.strip_prefix("http://shop.invalid/cells/").and_then(|rest| rest.split('?').next()) {
            Some(cell) => Reply::text(cell),
            None => Reply::status(404),
        },
    }
}

fn dictated(seen: &Seen) -> Option<&str> {
    let mut texts = seen.said_by("system").into_iter().chain(seen.said_by("user"));
    texts.find_map(|text| Some(text.split_once("<<")?.1.split_once(">>")?.0))
}

impl Stored {
    /// `name` is a folder in `tests/fixtures`.
    pub fn of(name: &str) -> Stored {
        let project = Project::new("");
        copy(&folder(name), project.path());
        Stored { project, proxy: Server::start(answer) }
    }

    pub fn flow(&self, arguments: &[&str]) -> Ended {
        let mut command = self.project.command(FLOW);
        command.env_clear().env("PATH", Path::new(FLOW).parent().unwrap()).env("FLOW_HOME", "home");
        Process::start(command.env("HTTP_PROXY", &self.proxy.url).args(arguments)).wait()
    }
}
