//! MCP servers on both transports and in both styles, and the life of a server's process.

use flow_ir::{LockedTool, Secret, Value};
use flow_protocol::ErrorType::{ConfigurationError, UpstreamToolError, ValidationError};
use flow_protocol::{Answer, Call, FlowError, McpCall, McpReply, McpServer};
use serde_json::json;

use crate::stand_in::{self, Ending, Received, Reply, StandIn, unreachable};
use crate::support::*;

fn stand_in(style: &str) -> McpServer {
    started_by(&[], style)
}

fn started_by(wrapper: &[&str], style: &str) -> McpServer {
    let program = crate::stand_in::program::command(style);
    command(&[wrapper, &Vec::from_iter(program.iter().map(String::as_str))].concat())
}

fn command(words: &[&str]) -> McpServer {
    let command = words.iter().map(ToString::to_string).collect();
    McpServer::Stdio { command, env: vec![("TOKEN".into(), Secret::variable("KEY"))] }
}

fn at(url: &str) -> McpServer {
    McpServer::Http { url: Secret::text(url), headers: vec![("x-token".into(), Secret::variable("KEY"))], auth: None }
}

/// The modern style answers in JSON. The older one has a session, and answers in events.
fn http_reply(style: &str, request: &Received) -> Reply {
    match request.method.as_str() {
        "POST" => match stand_in::mcp::answer(style, &request.json()) {
            None => Reply::text(202, ""),
            Some(answer) if style == "modern" => Reply::json(answer),
            Some(answer) if request.json()["method"] == "server/discover" => Reply::status(400, answer),
            Some(answer) => Reply::events(&[answer]).header("mcp-session-id", "session-1"),
        },
        "DELETE" => Reply::text(200, ""),
        _ => Reply::text(405, ""),
    }
}

async fn over_http(style: &'static str) -> StandIn {
    StandIn::answering(move |request| http_reply(style, request)).await
}

async fn list(world: &World, server: &McpServer) -> Result<Vec<LockedTool>, FlowError> {
    let Answer::Tools(tools) = world.perform(Call::ListTools(server.clone())).await? else { panic!("no tools") };
    Ok(tools)
}

fn calling(server: &McpServer, tool: &str) -> McpCall {
    McpCall { server: server.clone(), tool: tool.into(), arguments: Value::Null, timeout_ms: 60_000 }
}

async fn send(world: &World, call: McpCall) -> Result<McpReply, FlowError> {
    let Answer::Tool(reply) = world.perform(Call::CallTool(call.into())).await? else { panic!("no result") };
    Ok(reply)
}

async fn pid(world: &World, server: &McpServer) -> String {
    send(world, calling(server, "pid")).await.unwrap().text
}

#[tokio::test]
async fn tools_are_listed_and_called_on_each_transport_in_each_style() {
    let (world, modern, older) = (World::new(), over_http("modern").await, over_http("older").await);
    let programs = ["modern", "older", "brittle", "chatty"].map(stand_in);
    for server in programs.iter().chain(&[at(&modern.url), at(&older.url)]) {
        let tools = list(&world, server).await.unwrap();
        let tools: Vec<_> = tools.iter().map(|tool| (tool.name.as_str(), tool.destructive)).collect();
        assert_eq!(tools, [("echo", false), ("append", false), ("drop", true), ("erase", true)], "{server:?}");

        let arguments = Value::record([("n", Value::Int(1)), ("key", Value::Secret(Secret::variable("KEY")))]);
        let reply = send(&world, McpCall { arguments, ..calling(server, "echo") }).await.unwrap();
        let echoed = json!({ "n": 1, "key": "[secret KEY]" });
        assert_eq!((reply.text, reply.structured, reply.is_error), (echoed.to_string(), Some(echoed), false));

        let reply = send(&world, calling(server, "fail")).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.is_error), ("No such order", true));
        let reply = send(&world, calling(server, "blocks")).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.content.len()), ("A chart:\n[image image/png]\nNotes", 3));
        assert_error(&send(&world, calling(server, "nope")).await.unwrap_err(), ValidationError, "Unknown tool: nope");
    }
    world.effects.shutdown().await;
    assert_eq!((older.last().method.as_str(), older.last().header("mcp-session-id")), ("DELETE", Some("session-1")));
}

#[tokio::test]
async fn a_modern_call_over_http_has_its_headers_even_if_no_one_listed_the_tools() {
    let server = over_http("modern").await;
    let arguments = Value::from_json(&json!({ "region": "eu" }));
    send(&World::new(), McpCall { arguments, ..calling(&at(&server.url), "echo") }).await.unwrap();
    let request = server.last();
    let headers = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region", "x-token"];
    assert_eq!(headers.map(|name| request.header(name).unwrap()), ["2026-07-28", "tools/call", "echo", "eu", KEY]);
}

#[tokio::test]
async fn a_request_for_input_is_not_a_success() {
    let error = send(&World::new(), calling(&stand_in("modern"), "ask")).await.unwrap_err();
    assert_error(&error, ConfigurationError, "wants input for the call of ask");
}

#[tokio::test]
async fn calls_share_one_process() {
    let (world, server) = (World::new(), stand_in("older"));
    let pids = futures::future::join_all((0..20).map(|_| pid(&world, &server))).await;
    assert!(pids.iter().all(|pid| *pid == pids[0]), "{pids:?}");
}

#[tokio::test]
async fn a_server_gets_its_own_variables_and_few_others() {
    let reply = send(&World::new(), calling(&stand_in("older"), "environment")).await.unwrap();
    let variables = reply.structured.unwrap();
    assert_eq!(variables["TOKEN"], "[secret KEY]");
    assert!(variables["PATH"].is_string());
    let own_only = ["CARGO_MANIFEST_DIR", "PWD"];
    assert!(own_only.iter().any(|name| std::env::var(name).is_ok()));
    assert!(own_only.iter().all(|name| variables[name].is_null()), "{variables}");
}

#[tokio::test]
async fn a_server_that_will_not_start_shows_its_stderr() {
    let world = World::new();
    let error = list(&world, &stand_in("broken")).await.unwrap_err();
    assert_error(&error, ConfigurationError, "3. Its stderr:\n  Bad token [secret KEY]");
    let error = list(&world, &command(&["no-such-mcp-server"])).await.unwrap_err();
    assert_error(&error, ConfigurationError, "Cannot start the MCP server `no-such-mcp-server`");
    assert_error(&list(&world, &command(&[])).await.unwrap_err(), ConfigurationError, "`command` is empty");
}

#[tokio::test]
async fn a_server_that_dies_fails_that_call_and_starts_again() {
    let (world, server) = (World::new(), stand_in("older"));
    let first = pid(&world, &server).await;
    let error = send(&world, calling(&server, "die")).await.unwrap_err();
    assert_error(&error, UpstreamToolError, "stopped during the call");
    assert_error(&error, UpstreamToolError, "Out of memory");
    assert_ne!(pid(&world, &server).await, first);
}

#[tokio::test]
async fn a_call_that_hangs_times_out_and_is_cancelled_at_the_server() {
    let (world, server) = (World::new(), stand_in("older"));
    let error = send(&world, McpCall { timeout_ms: 500, ..calling(&server, "hang") }).await.unwrap_err();
    assert_error(&error, UpstreamToolError, "did not answer the call of hang within 500ms");
    let told = async { while send(&world, calling(&server, "cancelled")).await.unwrap().text != r#"{"count":1}"# {} };
    tokio::time::timeout(std::time::Duration::from_secs(60), told).await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stubborn_server_behind_a_launcher_is_stopped() {
    let is_gone =
        |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|stat| stat.contains(") Z"));
    let server = started_by(&["sh", "-c", "trap '' TERM; \"$0\" \"$@\"; true"], "stubborn");
    for is_orderly in [true, false] {
        let world = World::new();
        let pid = pid(&world, &server).await;
        assert!(!is_gone(&pid));
        if is_orderly {
            world.effects.shutdown().await
        } else {
            drop(world)
        }
        until(|| is_gone(&pid)).await;
    }
}

#[tokio::test]
async fn a_url_that_is_down_refuses_or_is_wrong_says_which() {
    let (world, (url, _socket)) = (World::new(), unreachable());
    assert_error(&list(&world, &at(&url)).await.unwrap_err(), UpstreamToolError, "cannot be reached");
    for (reply, error_type, words) in [
        (Reply::text(401, format!("Bad token {KEY}")), ConfigurationError, "Check its `headers`"),
        (Reply::text(401, "").header("www-authenticate", "Bearer"), ConfigurationError, "Check its `headers`"),
        (Reply::text(404, "No such page"), ConfigurationError, "Check its `url`"),
        (Reply::bytes(200, "text/html", vec!["<html>".into()]), ConfigurationError, "Check its `url`"),
        (Reply::text(503, "Down"), UpstreamToolError, "503"),
    ] {
        let server = StandIn::replying([reply]).await;
        assert_error(&list(&world, &at(&server.url)).await.unwrap_err(), error_type, words);
    }
}

#[tokio::test]
async fn an_answer_that_is_huge_or_nonsense_fails_only_its_call() {
    let (world, server) = (World::new(), stand_in("older"));
    for (tool, error_type, words) in
        [("nonsense", UpstreamToolError, "failed the call"), ("flood", ValidationError, "limit of 64 MiB")]
    {
        assert_error(&send(&world, calling(&server, tool)).await.unwrap_err(), error_type, words);
        pid(&world, &server).await;
    }
}

#[tokio::test]
async fn a_url_that_fails_during_a_call_fails_only_that_call() {
    for (reply, error_type, words) in [
        (Reply::events(&[]), UpstreamToolError, "closed the connection during the call"),
        (Reply::events(&[]).ending(Ending::Break), UpstreamToolError, "closed the connection during the call"),
        (Reply::text(500, "Oops"), UpstreamToolError, "HTTP 500"),
        (Reply::text(401, format!("{KEY} has expired")), ConfigurationError, "[secret KEY] has expired"),
    ] {
        let server = StandIn::answering(move |request| match request.method.as_str() {
            "POST" if request.json()["params"]["name"] == "die" => reply.clone(),
            _ => http_reply("older", request),
        })
        .await;
        let (world, server) = (World::new(), at(&server.url));
        assert_error(&send(&world, calling(&server, "die")).await.unwrap_err(), error_type, words);
        pid(&world, &server).await;
    }
}

#[tokio::test]
async fn only_an_explicit_hint_marks_a_tool() {
    let tools = list(&World::new(), &stand_in("older")).await.unwrap();
    let marked = tools.iter().filter(|tool| json!(tool)["markedDestructive"] == true);
    assert_eq!(Vec::from_iter(marked.map(|tool| &tool.name)), ["drop"]);
}

/// The stand-in gives `result` back.
async fn shaped(world: &World, server: &McpServer, result: serde_json::Value) -> Result<McpReply, FlowError> {
    send(world, McpCall { arguments: Value::from_json(&result), timeout_ms: 20_000, ..calling(server, "shaped") }).await
}

#[tokio::test]
async fn half_an_emoji_is_replaced_and_other_bad_json_fails_at_once_on_each_transport() {
    let careless = |style: &'static str| {
        StandIn::answering(move |request| {
            if request.method != "POST" || request.json()["params"]["name"] != "shaped" {
                return http_reply(style, request);
            }
            let answer = stand_in::mcp::carelessly(&stand_in::mcp::answer(style, &request.json()).unwrap());
            match style {
                "modern" => Reply::bytes(200, "application/json", vec![answer.into()]),
                _ => Reply::bytes(200, "text/event-stream", vec![format!("data: {answer}\n\n").into()]),
            }
        })
    };
    let (world, modern, older) = (World::new(), careless("modern").await, careless("older").await);
    for server in [at(&modern.url), at(&older.url), stand_in("older")] {
        let text = r"HALF, OTHER, HALFHALFOTHER, \ud83d, \HALF";
        let reply = shaped(&world, &server, json!({ "content": [{ "type": "text", "text": text }] })).await;
        assert_eq!(reply.unwrap().text, "\u{fffd}, \u{fffd}, \u{fffd}😀, \\ud83d, \\\u{fffd}", "{server:?}");
        let error = shaped(&world, &server, json!({ "content": [], "structuredContent": { "mean": "NAN" } })).await;
        assert_error(&error.unwrap_err(), UpstreamToolError, "is not JSON");
    }
}

#[tokio::test]
async fn a_text_is_a_summary_unless_it_holds_the_structured_result() {
    let (world, server) = (World::new(), stand_in("older"));
    for (texts, structured, is_summary) in [
        (vec!["Found 2."], json!({ "ids": [1, 2] }), true),
        (vec!["2"], json!({ "count": 2, "more": true }), true),
        (vec!["Found:", "{ \"ids\": [1, 2] }"], json!({ "ids": [1, 2] }), false),
        (vec!["A note"], json!({ "content": "A note" }), false),
        (vec!["1", "2"], json!({ "result": [1, 2] }), false),
        (vec![], json!({ "ids": [1, 2] }), false),
    ] {
        let content = Vec::from_iter(texts.iter().map(|text| json!({ "type": "text", "text": text })));
        let reply = shaped(&world, &server, json!({ "content": content, "structuredContent": structured })).await;
        assert_eq!(json!(reply.unwrap())["isSummary"] == true, is_summary, "{texts:?}");
    }
}
