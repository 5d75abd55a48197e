//! One trace across processes: waiting, crashing, failing, being cancelled, and having a parent.

use serde_json::json;

use super::collector::{Collector, attributes};
use crate::serve::client::Served;
use crate::server::{Reply, Server};
use crate::support::{Process, wait_until};

const TRACE: [u8; 16] = [0xab; 16];
const PARENT: [u8; 8] = [0xcd; 8];
const TRACEPARENT: &str = "00-abababababababababababababababab-cdcdcdcdcdcdcdcd-01";
const GATED: &str = r#"flow main() -> string {
  node pick: switch { on: true }
  node first: http { url: "URL/first" }
  node gate: approval { message: "Go?" }
  node last: http { url: "URL/last" }
  first -> gate
  gate.approved -> last
  output: gate.decision
}"#;
const GATED_OUTLINE: &str = "\
invoke_workflow main
  node first
    GET
  node gate
    approval
  node last
    GET
  node pick
";
const CHAIN: &str = r#"flow main() {
  node first: http { url: "URL/first" }
  node second: http { url: "URL/second" }
  first -> second
}"#;

#[test]
fn a_run_that_waits_stays_in_its_parents_trace() {
    let (server, collector) = (Server::echo(), Collector::start());
    let project = server.project(GATED);
    collector.flow(&project, "run main.flow --id r", &[("TRACEPARENT", TRACEPARENT)]).with_code(3);
    assert_eq!(collector.spans().len(), 3);
    collector.flow(&project, "resume r", &[]).with_code(3);
    collector.flow(&project, "show r", &[]).with_code(0);
    assert_eq!(collector.spans().len(), 3);
    collector.flow(&project, "approve r", &[("TRACEPARENT", &TRACEPARENT.replace("ab", "12"))]).with_code(0);

    assert_eq!(collector.outline(), GATED_OUTLINE);
    let run = collector.span("invoke_workflow main");
    assert_eq!((run.trace_id, run.parent_span_id), (TRACE.to_vec(), PARENT.to_vec()));
    assert_eq!(attributes(&collector.span("approval").attributes)["flow.approval.approved"], json!(true));
}

#[test]
fn what_ends_before_the_first_call_is_sent_once() {
    let (server, collector) = (Server::echo(), Collector::start());
    let project = server.project(&GATED.replace("first -> gate", "gate.approved -> first"));
    collector.flow(&project, "run main.flow --id r", &[("TRACEPARENT", "nonsense")]).with_code(3);
    collector.flow(&project, "resume r", &[]).with_code(3);
    collector.flow(&project, "approve r", &[]).with_code(0);
    assert_eq!(collector.outline(), GATED_OUTLINE);
    assert!(collector.span("invoke_workflow main").parent_span_id.is_empty());
}

#[test]
fn a_crash_repeats_no_span() {
    let server =
        Server::start(
            |seen| if (&*seen.path, seen.earlier) == ("/second", 0) { Reply::never() } else { Reply::text("") },
        );
    let (project, collector) = (server.project(CHAIN), Collector::start());
    let process =
        Process::start(collector.command(&project, "run main.flow --id r").env("OTEL_BSP_SCHEDULE_DELAY", "10"));
    wait_until(|| collector.spans().len() == 2 && server.count("/second") == 1);
    process.kill();
    let resumed = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    collector.flow(&project, "resume r", &[]).with_code(0);

    assert_eq!(collector.outline(), "invoke_workflow main\n  node first\n    GET\n  node second\n    GET\n");
    let repeated = collector.spans().into_iter().rfind(|span| span.name == "GET").unwrap();
    assert!(repeated.start_time_unix_nano / 1_000_000 >= resumed, "the call's time includes the crash");
}

#[test]
fn a_failed_run_that_is_resumed_adds_only_its_new_work_to_the_trace() {
    let server =
        Server::start(
            |seen| if (&*seen.path, seen.earlier) == ("/second", 0) { Reply::status(503) } else { Reply::text("") },
        );
    let (project, collector) = (server.project(CHAIN), Collector::start());
    collector.flow(&project, "run main.flow --id r", &[]).with_code(1);
    collector.flow(&project, "resume r", &[]).with_code(0);
    let expected = "\
invoke_workflow main [UPSTREAM_TOOL_ERROR]
  node first
    GET
  node second [UPSTREAM_TOOL_ERROR]
    GET [UPSTREAM_TOOL_ERROR]
invoke_workflow main
  node second
    GET
";
    assert_eq!(collector.outline(), expected);
}

#[test]
fn a_timeout_ends_the_spans_inside_it() {
    let (server, collector) = (Server::start(|_| Reply::never()), Collector::start());
    let source = "flow outer() { node inner: main { timeout: 1s } }\n".to_owned() + CHAIN;
    collector.flow(&server.project(&source), "run main.flow --flow outer", &[]).with_code(1);
    let expected = "\
invoke_workflow outer [RUN_TIMEOUT]
  node inner [RUN_TIMEOUT]
    node first [cancelled]
      GET [cancelled]
";
    assert_eq!(collector.outline(), expected);
}

#[test]
fn cancelling_a_run_that_waits_ends_its_spans() {
    let (server, collector) = (Server::echo(), Collector::start());
    let project = server.project(GATED);
    collector.flow(&project, "run main.flow --id r", &[]).with_code(3);
    collector.flow(&project, "cancel r", &[]).with_code(0);
    let expected = "\
invoke_workflow main [cancelled]
  node first
    GET
  node gate [cancelled]
    approval [cancelled]
  node pick
";
    assert_eq!(collector.outline(), expected);
}

#[test]
fn a_server_takes_the_parent_from_a_request_and_sends_its_last_spans_when_stopped() {
    let (server, collector) = (Server::echo(), Collector::start());
    let project = server.project(GATED);
    let serve = || {
        let mut command = collector.command(&project, "serve --listen 127.0.0.1:0");
        Served::of(command.env("OTEL_BSP_SCHEDULE_DELAY", "3600000"))
    };
    let served = serve();
    let run = served.request("POST", "/flows/main/runs", &[("traceparent", TRACEPARENT)], b"").with(202);
    served.stop();
    assert_eq!(collector.spans().len(), 3);

    let (served, id) = (serve(), run["id"].as_str().unwrap());
    let request = run["approvals"][0]["id"].as_str().unwrap();
    served.post(&format!("/runs/{id}/approvals/{request}/approve"), json!({})).with(200);
    served.get(&format!("/runs/{id}/steps")).with(200);
    served.get(&format!("/runs/{id}/events"));
    served.stop();
    assert_eq!(collector.outline(), GATED_OUTLINE);
    assert_eq!(collector.span("invoke_workflow main").parent_span_id, PARENT);
}
