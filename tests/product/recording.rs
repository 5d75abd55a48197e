//! `flow test --record`, and tests that are answered from what it saved.

use serde_json::{Value as Json, json};

use crate::server::{CHAT, Reply, Seen, Server};
use crate::support::{Ended, FLOW, Process, Project, assert_has};

const RECORDING: &str = "main.recording.json";

const SHOP: &str = r#"
/// Finds an order.
flow lookUp(order: string) -> string {
  node get: http { url: "URL/orders/{{ order }}" }
  output: get.text
}
/// Refunds an order.
@destructive
flow refund(order: string) -> int {
  node pay: send { path: "refunds" }
  output: pay
}
flow send(path: string) -> int {
  node post: http { method: "POST", url: "URL/{{ path }}" }
  output: post.status
}
flow main(text: string) -> string {
  node help: agent { ai <- ai, tools <- [lookUp, refund], systemPrompt: "Be brief.\nBe kind.", prompt: text }
  output: help.response
}
test "an order is found": main {
  input: { text: "lookUp" }
  expect output == "It has shipped."
}
"#;

/// The model calls the tool that the user names, and then answers.
fn shop(seen: &Seen) -> Reply {
    match (seen.path.as_str(), &seen.said_by("user")[..], &seen.said_by("tool")[..]) {
        (CHAT, [tool], []) => Reply::calls(&[(tool, json!({ "order": "A-1" }))]),
        (CHAT, ..) => Reply::says("It has shipped."),
        ("/orders/missing", ..) => Reply::status(404),
        _ => Reply::json(json!({ "state": "shipped" })),
    }
}

fn record(project: &Project) -> Ended {
    project.flow(&["test", "--record"])
}

fn edit(project: &Project, file: &str, old: &str, new: &str) {
    assert_has(&project.read(file), old);
    project.write(file, project.read(file).replace(old, new));
}

#[test]
fn a_recording_answers_offline_and_is_stable() {
    let server = Server::start(shop);
    let project = server.project(SHOP);
    let report = project.flow(&["test"]).with_code(1).stdout;
    assert_has(&report, "`help.round[1]` makes a call that has no mock and no recording");
    assert_has(&report, "\"content\": \"lookUp\"");
    assert_eq!(server.paths(), [""; 0]);

    assert_has(&record(&project).with_code(0).stdout, "an order is found (recorded 3 calls)");
    assert_eq!(server.paths(), [CHAT, "/orders/A-1", CHAT]);
    let first = project.read(RECORDING);
    insta::assert_snapshot!(first.replace(&server.url, "URL"));
    record(&project).with_code(0);
    assert_eq!(project.read(RECORDING), first);
    assert_eq!(server.paths().len(), 6);

    drop(server);
    project.write(RECORDING, format!("\u{feff}{}", first.replace('\n', "\r\n")));
    project.flow(&["test"]).with_code(0);
}

#[test]
fn a_changed_request_shows_the_difference() {
    let server = Server::start(shop);
    let project = server.project(SHOP);
    record(&project).with_code(0);
    edit(&project, "main.flow", "Be kind.", "Be firm.");
    let report = project.flow(&["test"]).with_code(1).stdout;
    assert_has(&report, "makes another request than the one that was recorded");
    assert_has(&report, "     \"Be brief.\",\n    -    \"Be kind.\"\n    +    \"Be firm.\"\n");

    edit(&project, "main.flow", "Be firm.", "Be kind.");
    edit(&project, "main.flow", "output: get.text", "output: upper(get.text)");
    assert_has(&project.flow(&["test"]).with_code(1).stdout, "`help.round[2]` makes another request");
    assert_eq!(server.paths().len(), 3);
}

#[test]
fn a_destructive_flow_is_never_run() {
    let server = Server::start(shop);
    let tests = "test \"by an agent\": main { input: { text: \"refund\" } }\ntest \"alone\": refund { input: { order: \"A\" } }";
    let project = server.project(&[SHOP, tests].concat());
    let report = project.flow(&["test", "--record", "--allow-writes"]).with_code(1).stdout;
    assert_eq!(report.matches("inside the destructive flow `refund`, which a test never runs").count(), 2, "{report}");

    edit(&project, "main.flow", "{ text: \"refund\" } }", "{ text: \"refund\" }, mock refund: 200 }");
    edit(&project, "main.flow", "{ order: \"A\" } }", "{ order: \"A\" }, mock pay.post: { status: 200 } }");
    record(&project).with_code(0);
    assert_eq!(server.count("/refunds"), 0);
}

#[test]
fn only_requests_that_read_are_sent_unless_writes_are_allowed() {
    let server = Server::echo();
    let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let each = methods.map(|method| {
        format!(
            "flow by{method}() {{ node call: http {{ method: \"{method}\", url: \"URL/{method}\" }} }}\n\
             test \"{method}\": by{method} {{}}\n"
        )
    });
    let project = server.project(&each.concat());
    let report = record(&project).stdout;
    assert_eq!(server.paths(), ["/GET", "/HEAD"]);
    assert_has(&report, "`call` would send `POST`");
    assert_has(&report, "record with `--allow-writes`");

    project.flow(&["test", "--record", "--allow-writes"]).with_code(0);
    assert_eq!(server.paths()[2..], methods.map(|method| format!("/{method}")));
    drop(server);
    project.flow(&["test"]).with_code(0);
}

/// An MCP server whose tool `erase` has no hints.
fn mcp(seen: &Seen) -> Reply {
    let result = match seen.body["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "s", "version": "1" },
        }),
        Some("tools/list") => json!({ "tools": [
            { "name": "peek", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } },
            { "name": "erase", "inputSchema": { "type": "object" } },
        ] }),
        Some("tools/call") => json!({ "content": [{ "type": "text", "text": "seen" }] }),
        Some("server/discover") => return Reply::status(400),
        Some(_) => return Reply::status(202),
        None => return Reply::status(405),
    };
    Reply::json(json!({ "jsonrpc": "2.0", "id": seen.body["id"], "result": result }))
}

#[test]
fn only_mcp_tools_that_are_marked_safe_are_recorded() {
    let server = Server::start(mcp);
    let test = |tool: &str| {
        format!(
            "test \"{tool}\": main {{\n mock ai: {{ toolCalls: [{{ name: \"{tool}\" }}] }}\n mock ai: {{}}\n \
             expect help.toolsCalled[0].result == \"seen\"\n}}\n"
        )
    };
    let flow = r#"resource disk: mcp { url: "URL/mcp" }
flow main() -> string {
  node help: agent { ai <- ai, tools <- [disk], prompt: "Go" }
  output: help.response
}
"#;
    let project = server.project(&[flow, &test("peek"), &test("erase")].concat());
    for _ in ["without a lock", "with one"] {
        let report = record(&project).with_code(1).stdout;
        assert_has(&report, "ok   peek (recorded");
        assert_has(&report, "calls the destructive tool `erase`, which a test never runs");
        let requests = server.seen().len();
        project.flow(&["test", "--filter", "peek"]).with_code(0);
        assert_eq!(server.seen().len(), requests);
        project.flow(&["lock", "main.flow"]).with_code(0);
    }
    let calls = server.seen().into_iter().filter(|seen| seen.body["method"] == "tools/call");
    assert_eq!(calls.map(|seen| seen.body["params"]["name"].clone()).collect::<Json>(), json!(["peek", "peek"]));
}

#[test]
fn a_locked_tool_that_is_never_called_needs_no_mock() {
    let server = Server::start(mcp);
    let project = server.project(
        r#"resource disk: mcp { url: "URL/mcp", allow: ["peek", "erase"] }
flow main() -> string {
  node all: agent { ai <- ai, tools <- [disk], prompt: "Go" }
  node one: agent { ai <- ai, tools <- [disk.erase], prompt: all.response }
  output: one.response
}
test "answers": main {
  mock ai: { response: "Done" }
  expect output == "Done"
}
"#,
    );
    let warnings = || project.flow(&["check", "--format", "json"]).with_code(0).stdout;
    assert_has(&warnings(), "Run `flow lock`");
    project.flow(&["lock", "main.flow"]).with_code(0);
    assert_eq!(warnings(), "");
    let requests = server.seen().len();
    project.flow(&["test"]).with_code(0);
    assert_eq!(server.seen().len(), requests);
}

#[test]
fn a_recording_holds_no_secret_and_only_the_variables_that_it_needs() {
    let server = Server::start(|seen| match seen.path.as_str() {
        CHAT => Reply::says("Hi"),
        _ => Reply::text(&format!("You sent {} to {}", seen.header("authorization"), seen.path)),
    });
    let project = server.project(
        r#"
resource other: openai { name: env("MODEL") ?? "usual", baseUrl: env("BASE"), apiKey: secret("TOKEN") }
flow main() -> string {
  // By a way that the checker does not follow, or it would refuse this.
  let plain = parseJson(toJson(env("PLAIN_KEY") ?? "none")) as string
  node get: http {
    url: "URL/echo"
    headers: { Authorization: "Bearer {{ secret("TOKEN") }}", "X-Api-Key": plain }
    query: { key: secret("TOKEN") }
  }
  node ask: llm { ai <- other, prompt: get.text }
  output: ask.response
}
test "t": main { expect output == "Hi" }
"#,
    );
    assert_has(&record(&project).with_code(1).stdout, "The secret TOKEN is not set");
    assert!(!project.path().join(RECORDING).exists());

    let base = format!("{}/v1", server.url);
    let variables = [("TOKEN", "hush/hush+123"), ("PLAIN_KEY", "hush-plain-456"), ("MODEL", "chosen"), ("BASE", &base)];
    Process::start(project.command(FLOW).args(["test", "--record"]).envs(variables)).wait().with_code(0);
    assert_eq!(server.seen()[0].header("authorization"), "Bearer hush/hush+123");
    let recording = project.read(RECORDING);
    assert!(!recording.contains("hush"), "{recording}");
    assert_has(&recording, "You sent Bearer [secret TOKEN]");
    assert_eq!(recording.parse::<Json>().unwrap()["tests"]["t"]["env"], json!({ "MODEL": "chosen" }));
    project.flow(&["test"]).with_code(0);
}

#[test]
fn a_token_that_a_server_hands_out_is_used_and_not_saved() {
    let server = Server::start(|seen| match seen.path.as_str() {
        "/login" => Reply::text(r#"{ "data": { "access_token": "hush\/hush+0123456789" } }"#),
        _ => Reply::text("Welcome"),
    });
    let project = server.project(
        r#"
flow main() -> string {
  node login: http<{ data: { access_token: string } }> { url: "URL/login" }
  let given = login.value.data.access_token
  node get: http { url: "URL/me/{{ given }}", query: { again: given } }
  output: get.text
}
test "t": main { expect output == "Welcome" }
"#,
    );
    record(&project).with_code(0);
    assert_has(&server.paths()[1], "/me/hush%2Fhush%2B0123456789");
    assert!(!project.read(RECORDING).contains("hush"), "{}", project.read(RECORDING));
    project.flow(&["test"]).with_code(0);
}

#[test]
fn recording_keeps_what_it_did_not_make_and_drops_what_is_gone() {
    let server = Server::start(shop);
    let missing =
        "test \"missing\": lookUp { input: { order: \"missing\" }, expect error.errorType == \"NOT_FOUND\" }\n";
    let project = server.project(&[SHOP, missing].concat());
    record(&project).with_code(0);
    let both = project.read(RECORDING);
    project.flow(&["test", "--record", "--filter", "missing"]).with_code(0);
    assert_eq!((server.count("/orders/missing"), server.count(CHAT)), (2, 2));
    let keys: Vec<_> = server
        .seen()
        .iter()
        .filter(|seen| seen.path == "/orders/missing")
        .map(|seen| seen.header("idempotency-key").to_owned())
        .collect();
    assert_ne!(keys[0], keys[1]);

    drop(server);
    assert_has(&record(&project).with_code(1).stdout, "Recording failed");
    assert_eq!(project.read(RECORDING), both);

    edit(&project, "main.flow", missing, "");
    record(&project).with_code(1);
    assert!(!project.read(RECORDING).contains("missing"));
    project.flow(&["test"]).with_code(0);
}

#[test]
fn a_damaged_or_newer_recording_is_refused_and_kept() {
    let server = Server::start(shop);
    let project = server.project(SHOP);
    let deep = "[".repeat(100_000);
    let cases = [
        ("<<<<<<< HEAD", "is damaged"),
        ("", "is damaged"),
        (&deep, "is damaged"),
        (r#"{"flowRecording":2}"#, "upgrade Flow"),
    ];
    for (text, complaint) in cases {
        project.write(RECORDING, text);
        assert_has(&record(&project).with_code(1).stderr, complaint);
        assert_eq!(project.read(RECORDING), text);
    }
    assert_eq!(server.paths(), [""; 0]);
}
