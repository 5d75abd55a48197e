//! `flow serve` as an MCP server. `tests/servers` tries it with MCP's own client.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::serve::client::{JSON, Served, Stream};
use crate::support::{FLOW, Process, Project, assert_has};

const FLOWS: &str = r#"
/// Adds two numbers.
flow add(a: int, b: int = 1) -> { sum: int } { output: { sum: a + b } }
flow greet(name: string) -> string { node t: now {}, output: "Hello, {{ name }}" }
flow note(text: string) -> file { node write: writeText { name: "my note.txt", text: text }, output: write.file }
flow ask() -> string { node gate: approval { message: "May I?" }, output: gate.decision }
flow broken() { node stop: fail { message: "It broke." } }"#;

fn request(method: &str, params: Json) -> Json {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

/// The notifications, and then the answer.
fn exchange(served: &Served, method: &str, params: Json) -> Vec<Json> {
    let headers = [JSON, ("Accept", "application/json, text/event-stream"), ("MCP-Protocol-Version", "2025-11-25")];
    let answer = Stream::of(served.send("POST", "/mcp", &headers, request(method, params).to_string().as_bytes()));
    if answer.header("content-type") == Some("text/event-stream") {
        answer.collect()
    } else {
        vec![answer.read().json()]
    }
}

fn result(served: &Served, method: &str, params: Json) -> Json {
    let mut answer = exchange(served, method, params).pop().unwrap();
    assert!(answer["error"].is_null(), "{answer}");
    answer["result"].take()
}

fn call(served: &Served, name: &str, arguments: Json) -> Json {
    result(served, "tools/call", json!({ "name": name, "arguments": arguments }))
}

fn read(served: &Served, link: &Json) -> String {
    result(served, "resources/read", json!({ "uri": link["uri"] }))["contents"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn arguments_with_too_many_items_are_refused_before_they_are_parsed() {
    let project = Project::new(FLOWS);
    let call = request("tools/call", json!({ "name": "add", "arguments": { "a": "ITEMS" } })).to_string();
    let items = format!("[{}0]", "0,".repeat(flow_machine::MAX_VALUE_BYTES / flow_machine::ITEM_BYTES));
    let body = call.replace("\"ITEMS\"", &items);
    let refusal = Served::start(&project, &[]).request("POST", "/mcp", &[JSON], body.as_bytes()).with(400);
    assert_has(refusal["message"].as_str().unwrap(), "256 MiB");
}

#[test]
fn each_flow_is_a_tool_with_its_types() {
    let project = Project::new(FLOWS);
    let served = Served::start(&project, &[]);
    let tools = result(&served, "tools/list", json!({}))["tools"].take();
    assert_eq!(
        (&tools[0]["description"], &tools[0]["inputSchema"]["required"]),
        (&json!("Adds two numbers."), &json!(["a"]))
    );
    assert_eq!(tools[1]["outputSchema"]["properties"], json!({ "result": { "type": "string" } }));

    assert_eq!(call(&served, "add", json!({ "a": 2 }))["structuredContent"], json!({ "sum": 3 }));
    let greeting = call(&served, "greet", json!({ "name": "Ana" }));
    assert_eq!([&greeting["content"][0]["text"], &greeting["structuredContent"]["result"]], ["Hello, Ana"; 2]);
    assert_eq!(read(&served, &call(&served, "note", json!({ "text": "Milk" }))["content"][1]), "Milk");
    assert_eq!(served.get("/runs?status=succeeded").with(200)["runs"].as_array().unwrap().len(), 3);
}

#[test]
fn a_whole_number_past_an_int_keeps_its_digits() {
    let project = Project::new("flow echo(id: json) -> { id: json } { output: { id: id } }");
    let id = json!({ "id": 12_000_000_000_000_000_123_u64 });
    assert_eq!(call(&Served::start(&project, &[]), "echo", id.clone())["structuredContent"], id);
}

#[test]
fn a_model_can_read_why_a_call_failed() {
    let project = Project::new(FLOWS);
    let served = Served::start(&project, &[]);
    for (name, arguments, reason) in
        [("add", json!({ "a": "two" }), "`a`: expected int"), ("broken", json!({}), "It broke.")]
    {
        let failed = call(&served, name, arguments);
        assert_eq!(failed["isError"], true);
        assert_has(failed["content"][0]["text"].as_str().unwrap(), reason);
    }
    assert_eq!(exchange(&served, "tools/call", json!({ "name": "absent" }))[0]["error"]["code"], -32602);
    for uri in ["file:///main.flow", "flow://files/..%2F..%2F../main.flow", "flow://runs/absent"] {
        assert_eq!(exchange(&served, "resources/read", json!({ "uri": uri }))[0]["error"]["code"], -32002);
    }
}

#[test]
fn a_call_that_needs_a_person_says_where_its_result_will_be() {
    let project = Project::new(FLOWS);
    let served = Served::start(&project, &[]);
    let waiting = call(&served, "ask", json!({}));
    assert_eq!(waiting["isError"], true);
    assert_has(waiting["content"][0]["text"].as_str().unwrap(), "May I?");
    let run = || serde_json::from_str::<Json>(&read(&served, &waiting["content"][1])).unwrap();
    project.flow(&["approve", run()["id"].as_str().unwrap()]).with_code(0);
    assert_eq!(run()["output"], "approved");
}

#[test]
fn stdio_has_only_messages_and_ends_with_its_client() {
    let project = Project::new("flow main() -> int { node rest: sleep { duration: 1d }, output: 1 }");
    let mut server = Process::start(project.command(FLOW).args(["serve", "--stdio"]).stdin(Stdio::piped()));
    let mut stdin = server.child().stdin.take().unwrap();
    let mut lines = BufReader::new(server.child().stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Json>(&lines.next().unwrap().unwrap()).unwrap();
    let client = json!({ "name": "test", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    writeln!(stdin, "{}", request("initialize", hello)).unwrap();
    assert_eq!(next()["result"]["serverInfo"]["name"], "flow");
    writeln!(stdin, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).unwrap();
    writeln!(stdin, "{}", request("tools/call", json!({ "name": "main", "_meta": { "progressToken": 7 } }))).unwrap();
    assert_eq!(next()["params"]["message"], "rest");

    project.flow(&["cancel", project.flow(&["runs", "--json"]).output()[0]["id"].as_str().unwrap()]).with_code(0);
    assert_has(next()["result"]["content"][0]["text"].as_str().unwrap(), "was cancelled");
    drop(stdin);
    server.wait().with_code(0);
}
