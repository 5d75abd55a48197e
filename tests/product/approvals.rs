//! Waiting for a person: `flow approve` and `flow reject`.

use serde_json::{Value as Json, json};

use crate::journal::let_a_day_pass;
use crate::server::{CHAT, Reply, Server};
use crate::support::{Ended, assert_has, wait_until};

const REFUND: &str = r#"
flow main(wait: duration = 1d) -> string {
  node gate: approval { message: "Refund?", details: { amount: 40 }, maxWait: wait }
  node pay: http { method: "POST", url: "URL/pay" }
  node beside: http { url: "URL/beside" }
  gate.approved -> pay
  output: "{{ gate.decision }} {{ gate.by ?? "" }} {{ gate.comment ?? "" }}"
}"#;

fn requests(waiting: Ended) -> Vec<Json> {
    waiting.with_code(3).json()["requests"].as_array().unwrap().clone()
}

fn id(request: &Json) -> &str {
    request["id"].as_str().unwrap()
}

#[test]
fn a_run_waits_with_no_process_and_takes_one_decision() {
    let server = Server::echo();
    let project = server.project(REFUND);
    let waiting = project.run(&["--id", "r"]);
    assert_has(&waiting.stderr, "\"amount\": 40");
    let [request] = &requests(waiting)[..] else { panic!() };
    assert_eq!((&request["message"], &request["details"]), (&json!("Refund?"), &json!({ "amount": 40 })));
    assert_eq!(request["approve"], format!("flow approve r {}", id(request)));
    assert_eq!(server.paths(), ["/beside"], "other branches go on");
    assert_eq!(requests(project.flow(&["resume", "r"])), std::slice::from_ref(request));
    assert_has(&project.flow(&["runs", "--status", "waiting"]).stdout, "waiting");

    project.flow(&["approve", "r", "absent"]).error("NOT_FOUND");
    assert_eq!(project.flow(&["approve", "r", "--by", "ana", "--comment", "fine"]).output(), "approved ana fine");
    assert_has(&project.flow(&["reject", "r"]).error("CONFLICT"), "already approved by ana");
    project.flow(&["approve", "r", id(request)]).error("CONFLICT");
    assert_eq!(server.paths(), ["/beside", "/pay"]);
}

#[test]
fn a_whole_number_past_an_int_keeps_its_digits_across_a_wait() {
    let server = Server::start(|seen| Reply::json(seen.body.clone()));
    let project = server.project(
        r#"flow main(id: json) -> [json] {
          node post: http<json> { method: "POST", url: "URL/echo", body: { id: id } }
          node gate: approval { message: "Go on?" }
          post -> gate
          output: [id, post.value]
        }"#,
    );
    let id = 12_000_000_000_000_000_123_u64;
    project.run(&["--id", "r", "--input", &json!({ "id": id }).to_string()]).with_code(3);
    assert_eq!(project.flow(&["approve", "r"]).output(), json!([id, { "id": id }]));
}

#[test]
fn of_decisions_at_one_moment_exactly_one_counts() {
    let server = Server::echo();
    let project = server.project(REFUND);
    project.run(&["--id", "r"]).with_code(3);
    let racing = ["approve", "reject", "approve", "reject"].map(|verb| project.start(&[verb, "r"]));
    let (won, lost): (Vec<Ended>, Vec<Ended>) =
        racing.map(|it| it.wait()).into_iter().partition(|it| it.code == Some(0));
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|ended| drop(ended.error("CONFLICT")));
    assert_eq!(server.count("/pay"), usize::from(won[0].stdout.contains("approved")));
}

#[test]
fn the_deadline_holds_across_restarts() {
    let server = Server::echo();
    let project = server.project(REFUND);
    for run in ["late", "unanswered"] {
        project.run(&["--id", run, "--set", "wait=20h"]).with_code(3);
    }
    let_a_day_pass(&project);
    project.flow(&["approve", "late"]).error("APPROVAL_TIMEOUT");
    assert_eq!(project.show("late")["error"]["errorType"], "APPROVAL_TIMEOUT");
    project.flow(&["resume", "unanswered"]).error("APPROVAL_TIMEOUT");
    assert_eq!(server.count("/pay"), 0);

    // A failed run can be resumed, and then it asks again.
    project.flow(&["resume", "late"]).with_code(3);
    project.flow(&["approve", "late"]).with_code(0);
    assert_eq!((server.count("/pay"), server.count("/beside")), (1, 2));
}

#[test]
fn a_decision_reaches_the_process_that_has_the_run() {
    let server = Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/beside", 0) => Reply::never(),
        _ => Reply::text(""),
    });
    let project = server.project(REFUND);
    let owner = project.start(&["run", "main.flow", "--id", "r"]);
    server.wait_for("/beside");
    let approver = project.start(&["approve", "r", "--by", "ana"]);
    server.wait_for("/pay");
    wait_until(|| {
        project.show("r")["steps"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == "pay" && it["status"] == "succeeded")
    });
    assert_has(&owner.kill().stderr, "flow approve r ");
    assert_eq!(approver.wait().output(), "approved ana ");
    assert_eq!(server.paths(), ["/beside", "/pay", "/beside"]);
}

#[test]
fn a_cancelled_run_takes_no_decision() {
    let server = Server::echo();
    let project = server.project(REFUND);
    project.run(&["--id", "r"]).with_code(3);
    project.flow(&["cancel", "r"]).with_code(0);
    project.flow(&["approve", "r"]).error("RUN_NOT_RESUMABLE");
    assert_eq!(server.count("/pay"), 0);
}

const TOOLS: &str = r#"
/// Counts.
flow count() -> int { node hit: http { url: "URL/count" }, output: hit.status }
/// Deletes an account.
@destructive
flow erase(name: string) -> int { node hit: http { method: "DELETE", url: "URL/erase/{{ name }}" }, output: hit.status }
resource careful: guardrail { destructive: "ask", onReject: "continue" }
"#;
const AGENT: &str = r#"
flow main() -> string {
  node work: agent { ai <- ai, tools <- [count, erase], guardrails <- [careful], prompt: "Go" }
  output: work.response
}"#;

fn model_that_calls(tools: Vec<(&'static str, Json)>) -> Server {
    Server::start(move |seen| match seen.said_by("tool") {
        _ if seen.path != CHAT => Reply::text(""),
        results if results.is_empty() => Reply::calls(&tools),
        results => Reply::says(&results.join("|")),
    })
}

#[test]
fn a_tool_beside_one_that_waits_runs_once() {
    let server = model_that_calls(vec![("count", json!({})), ("erase", json!({ "name": "a" }))]);
    let project = server.project(&[TOOLS, AGENT].concat());
    let [request] = &requests(project.run(&["--id", "r"]))[..] else { panic!() };
    assert_eq!(request["details"]["arguments"], json!({ "name": "a" }));
    project.flow(&["resume", "r"]).with_code(3);
    assert_eq!(project.flow(&["approve", "r"]).output(), "200|200");
    assert_eq!(server.paths(), [CHAT, "/count", "/erase/a", CHAT]);
}

#[test]
fn of_two_waiting_calls_only_the_approved_one_runs() {
    let server = model_that_calls(vec![("erase", json!({ "name": "a" })), ("erase", json!({ "name": "b" }))]);
    let project = server.project(&[TOOLS, AGENT].concat());
    let [a, b] = &requests(project.run(&["--id", "r"]))[..] else { panic!() };
    assert_ne!(id(a), id(b));
    assert_has(&project.flow(&["approve", "r"]).error("VALIDATION_ERROR"), id(b));
    assert_eq!(requests(project.flow(&["approve", "r", id(b)])), std::slice::from_ref(a));
    let said = project.flow(&["reject", "r", id(a), "--comment", "keep a"]).output();
    assert_has(said.as_str().unwrap(), "keep a");
    assert_eq!(server.paths(), [CHAT, "/erase/b", CHAT]);
}

#[test]
fn approvals_wait_inside_bodies_sub_flows_and_subagents() {
    let server = Server::start(|seen| match (&*seen.path, seen.said_by("user"), seen.said_by("tool").len()) {
        (CHAT, _, 1..) => Reply::says("done"),
        (CHAT, asked, _) if asked == ["Go"] => Reply::calls(&[("helper", json!({ "prompt": "Erase" }))]),
        (CHAT, ..) => Reply::calls(&[("erase", json!({ "name": "deep" }))]),
        _ => Reply::text(""),
    });
    let flows = r#"
    /// Helps.
    resource helper: subagent { tools <- [erase] }
    flow inner(n: int) -> string {
      node gate: approval { message: "Item {{ n }}?" }
      node work: agent { ai <- ai, tools <- [helper], guardrails <- [careful], prompt: "Go" }
      gate.approved -> work
      output: work.response ?? "skipped"
    }
    flow main() -> [string] {
      node all: for n in [0, 1] { node each: inner { n: n }, output: each }
      output: all
    }"#;
    let project = server.project(&[TOOLS, flows].concat());
    let [first, second] = &requests(project.run(&["--id", "r"]))[..] else { panic!() };
    assert_eq!((&first["node"], &second["node"]), (&json!("all[0].each.gate"), &json!("all[1].each.gate")));
    project.flow(&["reject", "r", id(first)]).with_code(3);
    let [deep] = &requests(project.flow(&["approve", "r"]))[..] else { panic!() };
    assert_eq!((&deep["details"]["tool"], server.count("/erase/deep")), (&json!("erase"), 0));
    assert_eq!(project.flow(&["approve", "r"]).output(), json!(["skipped", "done"]));
    assert_eq!((server.count("/erase/deep"), server.count(CHAT)), (1, 4));
}
