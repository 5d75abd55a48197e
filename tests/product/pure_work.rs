//! Runs that compute: they can be stopped, they let others go on, and they replay as they ran.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::serve::client::Served;
use crate::server::Server;
use crate::support::{Process, Project, assert_has, wait_until};

/// Each would take hours once its call is answered. The first is many short expressions, and the second long ones.
const ENDLESS: &str = r#"
flow items() -> int {
  node go: http { url: "URL/go" }
  let xs = range(500 * go.status)
  node each: for x in xs { output: len([y for y in xs if y == x]) }
  output: len(each)
}
flow expressions() -> int {
  node go: http { url: "URL/go" }
  let xs = range(20 * go.status)
  node each: for i in xs { output: len([x for x in xs if len([y for y in xs if y == x]) > i]) }
  output: len(each)
}
flow trivial() -> int { output: 1 }"#;
const KINDS: [&str; 2] = ["items", "expressions"];

fn until_computing(server: &Server, runs: usize) {
    wait_until(|| server.count("/go") == runs);
    sleep(Duration::from_millis(300));
}

fn until_exit(mut process: Process) -> crate::support::Ended {
    wait_until(|| process.child().try_wait().unwrap().is_some());
    process.wait()
}

#[test]
fn a_timeout_ends_items_passes_and_one_long_expression() {
    let long = "len([x for x in xs if len([y for y in xs if y == x]) > 0])";
    for work in [
        "for x in xs { timeout: 20ms, output: len([y for y in xs if y == x]) }".to_owned(),
        "loop i = 0 { timeout: 20ms, max: n, output: i + len([y for y in xs if y == i]) }".to_owned(),
        format!("for _ in [0] {{ timeout: 20ms, output: {long} }}"),
        format!("for _ in [0] {{ timeout: 20ms, node no: switch {{ on: true, when: {long} < 0 }} }}"),
    ] {
        let project = Project::new(&format!("flow main(n: int) {{ let xs = range(n)\n node work: {work} }}"));
        assert_has(&project.run(&["--set", "n=2500"]).error("RUN_TIMEOUT"), "`work` ran for longer than 20ms");
    }
}

#[test]
fn a_long_expression_gives_the_value_and_the_error_of_a_short_one() {
    let project = Project::new(
        r#"const step = 2
        flow main(n: int, by: int) -> [{ id: bool, sum: int }] {
          let xs = range(n)
          node each: for i in [1, 2] {
            node time: now {}
            let own = [x * step for x in xs if len([y for y in xs if y == x]) == 1]
            output: { id: time.unixMs > 0, sum: sum(own) * i + n % by }
          }
          output: each
        }"#,
    );
    for n in [5, 600] {
        let (size, sum) = (format!("n={n}"), n * (n - 1));
        let output = project.run(&["--set", &size, "--set", "by=1"]).output();
        assert_eq!(output, json!([{ "id": true, "sum": sum }, { "id": true, "sum": 2 * sum }]));
        assert_has(&project.run(&["--set", &size, "--set", "by=0"]).error("VALIDATION_ERROR"), "`output.sum`: ");
    }
}

#[test]
fn a_replay_meets_a_timeout_at_the_same_item() {
    let project = Project::new(
        r#"flow count(x: int, n: int) -> int { output: len([y for y in range(n) if y == x]) }
        flow main(n: int) -> string {
          node each: for x in range(n) { timeout: 200ms, node one: count { x: x, n: n }, output: one }
          node gate: approval { message: "Go on?" }
          each.error -> gate
          output: errorOf(each).errorType ?? "none"
        }"#,
    );
    project.run(&["--id", "r", "--set", "n=12000", "--events", "events.jsonl"]).with_code(3);
    let ran = project.lines("events.jsonl");
    assert_eq!(project.flow(&["approve", "r", "--events", "events.jsonl"]).output(), "RUN_TIMEOUT");
    assert_eq!(project.lines("events.jsonl").len(), ran.len() + 2, "the log goes on, and does not begin anew");

    let completed = ran.iter().filter(|event| event["type"] == "node.completed").count();
    let succeeded = |item: &&Json| item["steps"][0]["status"] == "succeeded";
    let replayed = project.show("r")["steps"][0]["steps"].as_array().unwrap().iter().filter(succeeded).count();
    assert!(completed > 0 && replayed == completed, "{completed} ran, and {replayed} were replayed");
}

#[cfg(unix)]
#[test]
fn a_signal_or_a_cancel_stops_a_command_that_computes() {
    for flow in KINDS {
        let server = Server::echo();
        let project = server.project(ENDLESS);
        let start = |id| project.start(&["run", "main.flow", "--flow", flow, "--id", id]);
        for (earlier, (signal, code)) in [("INT", 130), ("TERM", 143)].into_iter().enumerate() {
            let mut process = start(signal);
            until_computing(&server, earlier + 1);
            process.signal(signal);
            until_exit(process).with_code(code);
        }
        let process = start("cancelled");
        until_computing(&server, 3);
        project.flow(&["cancel", "cancelled"]).with_code(0);
        assert_has(&until_exit(process).error("CONFLICT"), "cancelled");
    }
}

#[cfg(unix)]
#[test]
fn a_server_answers_cancels_and_stops_while_runs_compute() {
    let server = Server::echo();
    let project = server.project(ENDLESS);
    let mut served = Served::start(&project, &["--drain", "1h"]);
    // More than the server has threads at first.
    let ids: Vec<String> = KINDS.iter().cycle().take(10).map(|flow| served.begin(flow, json!({}))).collect();
    until_computing(&server, ids.len());
    for _ in 0..10 {
        assert_eq!(served.post("/flows/trivial/runs", json!({})).with(200)["output"], 1);
    }
    for id in &ids[2..] {
        served.post(&format!("/runs/{id}/cancel"), json!({})).with(200);
        assert_eq!(served.get(&format!("/runs/{id}?wait=true")).with(200)["status"], "cancelled");
    }
    served.process.signal("TERM");
    until_exit(served.process).with_code(0);
    assert_eq!(project.flow(&["runs", "--json", "--status", "interrupted"]).output().as_array().unwrap().len(), 2);
}
