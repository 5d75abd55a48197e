//! A run's trace, when workers come and go.

#[allow(dead_code, reason = "this test needs only a part of it")]
#[path = "../../product/traces/collector.rs"]
mod collector;

use self::collector::Collector;
use super::Queue;
use crate::server::Server;
use crate::support::wait_until;

#[test]
fn a_worker_that_replays_a_run_continues_its_trace_and_repeats_no_span() {
    let (server, collector, queue) = (Server::echo(), Collector::start(), Queue::new());
    let project = server.project(
        r#"flow main() {
          node first: http { url: "URL/first" }
          node gate: approval { message: "Go?" }
          node last: http { url: "URL/last" }
          first -> gate
          gate.approved -> last
        }"#,
    );
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
    let first = queue.worker_with("worker", &variables);
    queue.flow(&project, "run main.flow --id ID").with_code(3);
    wait_until(|| collector.spans().len() == 2);
    first.process.kill();

    let _second = queue.worker_with("worker", &variables);
    queue.flow(&project, "approve ID").with_code(0);
    wait_until(|| collector.spans().iter().any(|span| span.name == "invoke_workflow main"));
    let expected = "invoke_workflow main\n  node first\n    GET\n  node gate\n    approval\n  node last\n    GET\n";
    assert_eq!(collector.outline(), expected);
}
