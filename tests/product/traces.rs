//! Runs as OpenTelemetry traces, as a collector receives them.

mod collector;
mod lifetimes;

use serde_json::{Value as Json, json};

use self::collector::{Collector, attributes};
use crate::outside_world::{Outside, assert_no_secret};
use crate::server::{CHAT, Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const KEY: (&str, &str) = ("SHOP_KEY", "sk-very-secret-value");
const PLAIN: &str = "flow main() -> int {\n node clock: now {}\n output: 7 }";

/// Every piece of the user's or the model's text has `private` in it.
fn shop() -> (Server, Project) {
    let server = Server::start(|seen| match (seen.path.as_str(), seen.earlier) {
        (CHAT, 0) => Reply::calls(&[("lookUp", json!({ "id": "private-7" })), ("lookUp", json!({ "private": 1 }))]),
        (CHAT, 1) => Reply::calls(&[("expert", json!({ "prompt": "A private question" }))]),
        (CHAT, _) => Reply::says("A private answer"),
        ("/private-gone", _) => Reply::status(503),
        _ => Reply::text(&format!("private order, with {}", seen.header("authorization"))),
    });
    let project = server.project(
        r#"/// Finds an order.
        flow lookUp(id: string) -> string {
          node fetch: http { url: "URL/orders/{{ id }}", headers: { authorization: secret("SHOP_KEY") } }
          output: fetch.text
        }
        /// Knows everything.
        resource expert: subagent {}
        flow main(question: string = "My private matter") -> string {
          node help: agent {
            ai <- ai, tools <- [lookUp, expert], systemPrompt: "Keep it private", prompt: question, temperature: 0.5
          }
          node log: http { url: "URL/private-gone", retry: { attempts: 2, backoff: 1ms } }
          node idle: now { when: errorOf(log) == null }
          output: help.response
        }"#,
    );
    (server, project)
}

#[test]
fn an_agent_its_calls_and_its_tools_follow_the_conventions_and_hold_no_content() {
    let ((server, project), collector) = (shop(), Collector::start());
    let ended = collector.flow(&project, "run main.flow --id r", &[KEY]).with_code(0);
    assert!(!ended.stderr.contains("warning"), "{}", ended.stderr);
    let expected = "\
invoke_workflow main
  invoke_agent help
    chat stand-in
    chat stand-in
    chat stand-in
    execute_tool expert
      invoke_agent expert
        chat stand-in
    execute_tool lookUp
      node fetch
        GET
    execute_tool lookUp [tool_error]
  node log [UPSTREAM_TOOL_ERROR]
    GET [UPSTREAM_TOOL_ERROR]
    GET [UPSTREAM_TOOL_ERROR]
";
    assert_eq!(collector.outline(), expected);
    let port: i64 = server.url.rsplit(':').next().unwrap().parse().unwrap();
    let chat = json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "stand-in",
        "gen_ai.request.temperature": 0.5, "gen_ai.response.finish_reasons": ["tool_call"],
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5, "server.address": "127.0.0.1",
        "server.port": port, "flow.cost_usd": 0.015, "flow.path": "help.round[1]", "flow.run.id": "r",
    });
    assert_eq!(attributes(&collector.span("chat stand-in").attributes), chat);
    assert_eq!(collector.span("chat stand-in").kind().as_str_name(), "SPAN_KIND_CLIENT");
    let agent = attributes(&collector.span("invoke_agent help").attributes);
    assert_eq!((&agent["gen_ai.agent.name"], &agent["gen_ai.usage.input_tokens"]), (&json!("help"), &json!(40)));
    assert_eq!(attributes(&collector.span("execute_tool expert").attributes)["gen_ai.tool.call.id"], "call_0");
    let failed = collector.span("node log");
    assert_eq!(failed.events.iter().map(|event| &event.name).collect::<Vec<_>>(), ["node.retrying"]);
    assert_eq!(failed.status.unwrap().code().as_str_name(), "STATUS_CODE_ERROR");

    let everything = format!("{:?}", collector.batches());
    assert!(!everything.contains("private") && !everything.contains(KEY.1), "{everything}");
}

#[test]
fn content_is_sent_when_asked_for_but_never_a_secret() {
    let ((server, project), collector) = (shop(), Collector::start());
    collector.flow(&project, "run main.flow", &[KEY, (CAPTURE, "true")]).with_code(0);
    let parsed = |span: &str, key: &str| -> Json {
        serde_json::from_str(attributes(&collector.span(span).attributes)[key].as_str().unwrap()).unwrap()
    };
    let text = |content: &str| json!([{ "type": "text", "content": content }]);
    assert_eq!(parsed("chat stand-in", "gen_ai.system_instructions"), text("Keep it private"));
    assert_eq!(
        parsed("chat stand-in", "gen_ai.input.messages"),
        json!([{ "role": "user", "parts": text("My private matter") }])
    );
    let call = json!({ "type": "tool_call", "id": "call_0", "name": "lookUp", "arguments": { "id": "private-7" } });
    assert_eq!(parsed("chat stand-in", "gen_ai.output.messages")[0]["parts"][0], call);
    assert_eq!(parsed("execute_tool expert", "gen_ai.tool.call.arguments"), json!({ "prompt": "A private question" }));
    assert_eq!(parsed("execute_tool expert", "gen_ai.tool.call.result"), "A private answer");
    assert_eq!(parsed("invoke_workflow main", "flow.result"), "A private answer");
    assert_has(&collector.span("node log").status.unwrap().message, "503");

    assert!(server.seen().iter().any(|seen| seen.header("authorization") == KEY.1));
    let everything = format!("{:?}", collector.batches());
    assert!(everything.contains("private order, with") && !everything.contains(KEY.1), "{everything}");
}

#[test]
fn a_fallback_an_embedding_and_a_store_have_their_spans() {
    let server = Server::start(|seen| match seen.path.as_str() {
        CHAT => Reply::says("Yes"),
        "/v1/embeddings" => {
            Reply::json(json!({ "data": [{ "index": 0, "embedding": [1, 0, 0] }], "usage": { "prompt_tokens": 4 } }))
        }
        _ => Reply::status(503),
    });
    let project = server.project(
        r#"resource down: openai { name: "down", baseUrl: "URL/down", retry: { attempts: 1 }, fallback <- [ai] }
        resource notes: semanticMemory { ai <- ai, collection: "notes" }
        flow main() {
          node ask: llm { ai <- down, prompt: "Well?" }
          node find: notes.search { query: "kettle" }
        }"#,
    );
    let collector = Collector::start();
    collector.flow(&project, "run main.flow", &[]).with_code(0);
    let of = |span: &str, key: &str| attributes(&collector.span(span).attributes)[key].clone();
    assert_eq!(of("chat stand-in", "flow.fallback_for"), "down");
    assert_eq!(of("embeddings stand-in", "gen_ai.embeddings.dimension.count"), 3);
    assert_eq!(of("embeddings stand-in", "gen_ai.usage.input_tokens"), 4);
    assert_eq!(of("search semanticMemory", "db.system.name"), "sqlite");
}

#[test]
fn long_content_is_cut_and_messages_stay_json() {
    let (server, collector) = (Server::start(|_| Reply::says("Yes")), Collector::start());
    let project = server.project("flow main(text: string) { node ask: llm { ai <- ai, prompt: text } }");
    let variables = [(CAPTURE, "SPAN_ONLY"), ("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "401")];
    collector.flow(&project, &format!("run main.flow --set text={}", "€".repeat(5000)), &variables).with_code(0);
    let chat = attributes(&collector.span("chat stand-in").attributes);
    let messages: Json = serde_json::from_str(chat["gen_ai.input.messages"].as_str().unwrap()).unwrap();
    assert_eq!(messages[0]["parts"][0]["content"], "€".repeat(33));
    let input = attributes(&collector.span("invoke_workflow main").attributes)["flow.input"].clone();
    assert_eq!(input, format!("{{\"text\":\"{}", "€".repeat(130)));
}

#[test]
fn each_protocol_carries_the_headers_and_the_resource() {
    let project = Project::new(PLAIN);
    for (protocol, media_type, service) in [
        ("", "application/x-protobuf", ""),
        ("http/json", "application/json", "shop"),
        ("grpc", "application/grpc", "shop"),
    ] {
        let collector = Collector::start();
        let variables = [
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue"),
            ("OTEL_SERVICE_NAME", service),
            ("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=test"),
        ];
        assert_eq!(collector.flow(&project, "run main.flow --quiet", &variables).with_code(0).stderr, "", "{protocol}");
        assert_eq!(collector.outline(), "invoke_workflow main\n  node clock\n");
        let (headers, batch) = collector.batches().remove(0);
        assert_eq!([&headers["content-type"], &headers["x-team"]], [media_type, "blue"]);
        let resource = attributes(&batch.resource_spans[0].resource.as_ref().unwrap().attributes);
        assert_eq!(resource["service.name"], if service.is_empty() { "flow" } else { service });
        assert_eq!(resource["deployment.environment.name"], "test");
    }
}

#[test]
fn the_variables_can_turn_it_off() {
    let (project, collector) = (Project::new(PLAIN), Collector::start());
    let unsampled = format!("00-{}-{}-00", "ab".repeat(16), "cd".repeat(8));
    for variable in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("TRACEPARENT", &unsampled),
    ] {
        assert_eq!(collector.flow(&project, "run main.flow --quiet", &[variable]).with_code(0).stderr, "");
    }
    let ended = collector.flow(&project, "run main.flow", &[("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift")]).with_code(0);
    assert_has(&ended.stderr, "traces are off: the OTLP protocol is `thrift`");
    assert!(collector.batches().is_empty());
}

#[test]
fn a_collector_that_refuses_or_hangs_costs_only_the_spans() {
    let project = Project::new(PLAIN);
    for (server, refuses) in [(Server::start(|_| Reply::status(400)), true), (Server::start(|_| Reply::never()), false)]
    {
        let mut command = project.command(FLOW);
        command.args(["run", "main.flow"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &server.url);
        // A request may take a day, so only the bound on the exit lets this test end.
        command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000");
        command.env("OTEL_BSP_EXPORT_TIMEOUT", if refuses { "120000" } else { "200" });
        let ended = Process::start(&mut command).wait().with_code(0);
        assert_eq!(ended.json(), 7);
        assert_has(&ended.stderr, "2 spans did not reach the trace collector");
        assert_eq!(ended.stderr.contains("cannot send traces"), refuses, "{}", ended.stderr);

        let (reader, unread) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(command.stderr(unread).output().unwrap().status.code(), Some(0));
    }
}

#[test]
fn each_call_to_an_outside_system_has_a_span_and_no_secret() {
    let outside = Outside::new();
    let variables = [&outside.variables()[..], &[(CAPTURE, "true")]].concat();
    let cases: [(&str, &[&str]); 2] = [
        ("main", &["node chart\n    GET", "execute_tool getChart\n      GET", "exec cat", "POST", "smtp send"]),
        ("count", &["node add\n    execute sqlite", "node rows\n    query sqlite"]),
    ];
    for (flow, spans) in cases {
        let collector = Collector::start();
        collector.flow(&outside.project, &format!("run main.flow --flow {flow}"), &variables).with_code(0);
        spans.iter().for_each(|span| assert_has(&collector.outline(), span));
        assert_no_secret(&format!("{:?}", collector.batches()));
    }
}
