//! MCP's conformance suite, with `flow lock` and then `flow run` as its client.
//!
//! Those on OAuth are in `conformance_oauth.rs`. The others need elicitation or skills, which Flow does not offer.

use crate::support::{FLOW, Process, Project};

pub const OLDER: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

#[track_caller]
fn passes(scenario: &str, revision: &str, nodes: &str) -> Project {
    let source =
        format!("resource server: mcp {{ url: secret(\"URL\") }}\nflow main() -> bool {{\n{nodes}\noutput: true\n}}");
    let project = Project::new(&source);
    run(&project, scenario, revision, "\"$FLOW\" lock && \"$FLOW\" run main.flow");
    project
}

#[track_caller]
pub fn run(project: &Project, scenario: &str, revision: &str, client: &str) {
    // The suite adds the server's URL as the last argument, and runs an extension's scenario only with `--force`.
    let client = format!("sh -c 'export URL=$0; {client}'");
    let arguments = ["client", "--scenario", scenario, "--spec-version", revision, "--force", "--command", &client];
    let ended = Process::start(project.command("conformance").args(arguments).env("FLOW", FLOW)).wait().with_code(0);
    assert!(ended.stderr.contains("OVERALL: PASSED") && !ended.stderr.contains("Passed: 0/"), "{ended:?}");
}

#[test]
fn initialize() {
    passes("initialize", OLDER, "");
}

#[test]
fn tools_call() {
    for revision in ["2025-06-18", OLDER, MODERN] {
        passes("tools_call", revision, "node sum: server.add_numbers { a: 2, b: 3 }");
    }
}

#[test]
fn sse_retry() {
    passes("sse-retry", OLDER, "node call: server.test_reconnection {}");
}

#[test]
fn request_metadata() {
    passes("request-metadata", MODERN, "");
}

#[test]
fn http_standard_headers() {
    passes("http-standard-headers", MODERN, "node call: server.test_headers {}");
}

#[test]
fn http_custom_headers() {
    let nodes = r#"node all: server.test_custom_headers {
      region: "us-west1", priority: 42, verbose: false, debug: true, empty_val: "", method_val: "test-method"
      float_val: 3.14159, non_ascii_val: "Hello, 世界", whitespace_val: " padded ", leading_space_val: " us-west1"
      trailing_space_val: "us-west1 ", internal_space_val: "us west 1", control_char_val: "line1\nline2"
      crlf_val: "line1\r\nline2", tab_val: "\tindented", query: "SELECT * FROM users"
    }
    node some: server.test_custom_headers_null { region: "us-east1", priority: 1, verbose: null, query: "SELECT 1" }"#;
    passes("http-custom-headers", MODERN, nodes);
}

#[test]
fn http_invalid_tool_headers() {
    let project = passes("http-invalid-tool-headers", MODERN, "node call: server.valid_tool { region: \"eu\" }");
    assert!(!project.read("flow.lock").contains("invalid_"));
}

#[test]
fn json_schema_ref_no_deref() {
    passes("json-schema-ref-no-deref", MODERN, "");
}

/// The scenario wants a tool's schema sent back, so the flow is given it from the lock.
#[test]
fn json_schema_2020_12_preservation() {
    let project = Project::new(
        r#"resource server: mcp { url: secret("URL") }
        flow main(version: int, servers: map<[{ name: string, inputSchema: map<json> }]>) -> bool {
          node echo: server.json_schema_echo { schema: servers["main.flow#server"][0].inputSchema ?? {} }
          output: true
        }"#,
    );
    for revision in [OLDER, MODERN] {
        let client = "\"$FLOW\" lock && \"$FLOW\" run main.flow --input @flow.lock";
        run(&project, "json-schema-2020-12-preservation", revision, client);
    }
}
