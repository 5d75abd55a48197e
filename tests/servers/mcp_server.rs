//! `flow serve` against MCP's own client, the Python SDK, which also checks each result by the tool's output schema.

use serde_json::json;

use crate::service::client::Served;
use crate::service::{FLOWS, TOKEN};
use crate::support::{FLOW, Process, Project};

const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/service/mcp_client.py");

/// `server` is a URL, or a command with its arguments.
#[track_caller]
fn lists_and_calls(project: &Project, server: &[&str]) {
    let mut python = project.command(&crate::address("MCP_PYTHON"));
    let seen = Process::start(python.arg(CLIENT).args(server).env("TOKEN", TOKEN)).wait().output();
    let expected = json!({
        "tools": ["echo", "inventory", "small", "ask"],
        "shape": { "kind": "square", "side": 2 },
        "file": "a.txt",
        "progress": ["list"],
        "small": { "result": 2 },
        "largeIsError": true,
    });
    assert_eq!(seen, json!({ "2025-11-25": expected, "2026-07-28": expected }));
}

#[test]
fn over_http() {
    let project = Project::new(FLOWS);
    let served = Served::of(Served::command(&project).env("FLOW_TOKEN", TOKEN));
    lists_and_calls(&project, &[&format!("{}/mcp", served.url)]);
}

#[test]
fn over_stdio() {
    lists_and_calls(&Project::new(FLOWS), &[FLOW, "serve", "main.flow", "--stdio"]);
}
