//! Decisions on served runs: over HTTP, from the command line, and by the clock.

use serde_json::{Value as Json, json};

use super::client::Served;
use super::{id_of, request_of};
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has, wait_until};

const REFUND: &str = r#"
flow main(wait: duration = 1d) -> string {
  node gate: approval { message: "Refund?", details: { amount: 40 }, maxWait: wait }
  node pay: http { method: "POST", url: "URL/pay", headers: { key: secret("PAY_KEY") } }
  gate.approved -> pay
  output: "{{ gate.decision }} {{ gate.by ?? "" }} {{ gate.comment ?? "" }}"
}"#;

/// Only the server has the secret.
fn serve(project: &Project) -> Served {
    Served::of(Served::command(project).env("PAY_KEY", "the server's key"))
}

fn ask(served: &Served) -> Json {
    let run = served.post("/flows/main/runs", json!({})).with(202);
    assert_eq!(run["status"], "waiting");
    run
}

#[test]
fn a_request_is_listed_and_takes_one_decision() {
    let web = Server::echo();
    let project = web.project(REFUND);
    let served = serve(&project);
    let (first, second) = (ask(&served), ask(&served));
    let waiting = served.get("/approvals").with(200)["approvals"].take();
    assert_eq!(waiting, json!([first["approvals"][0], second["approvals"][0]]));
    assert_eq!((&waiting[0]["run"], &waiting[0]["details"]), (&first["id"], &json!({ "amount": 40 })));

    let approve = request_of(&first) + "/approve";
    assert_eq!(served.post(&approve, json!({ "by": 7 })).with(422)["details"]["path"], "by");
    served.post(&format!("/runs/{}/approvals/absent/approve", id_of(&first)), json!({})).error(404, "NOT_FOUND");
    let run = served.post(&approve, json!({ "by": "ana", "comment": "fine" })).with(200);
    assert_eq!((&run["output"], &run["approvals"][0]["status"]), (&json!("approved ana fine"), &json!("approved")));
    assert_has(&served.post(&(request_of(&first) + "/reject"), json!({})).error(409, "CONFLICT"), "approved by ana");

    let rejected = served.request("POST", &(request_of(&second) + "/reject"), &[], b"").with(200);
    assert_eq!(rejected["output"], "rejected  ");
    assert_eq!((web.count("/pay"), served.get("/approvals").with(200)), (1, json!({ "approvals": [] })));
}

#[test]
fn the_command_line_decides_and_the_server_goes_on_with_its_own_secrets() {
    let web = Server::echo();
    let project = web.project(REFUND);
    let served = serve(&project);
    let (before_restart, pruned) = (ask(&served), ask(&served));
    served.kill();
    let served = serve(&project);
    for run in [before_restart, ask(&served)] {
        project.flow(&["resume", id_of(&run)]).error("CONFLICT");
        assert_eq!(project.flow(&["approve", id_of(&run), "--by", "ana"]).output(), "approved ana ");
    }
    assert_eq!(Vec::from_iter(web.seen().iter().map(|seen| seen.header("key").to_owned())), ["the server's key"; 2]);

    let cancelled = ask(&served);
    project.flow(&["cancel", id_of(&cancelled)]).with_code(0);
    served.post(&(request_of(&cancelled) + "/approve"), json!({})).error(409, "RUN_NOT_RESUMABLE");
    let deleted = project.flow(&["prune", id_of(&cancelled), id_of(&pruned)]).with_code(0);
    assert_eq!(deleted.stdout.lines().count(), 2);
}

#[test]
fn the_command_line_is_told_when_the_run_asks_again() {
    let project = Project::new(
        r#"flow main() { node one: approval { message: "One?" }, node two: approval { message: "Two?" }, one.approved -> two }"#,
    );
    let served = Served::start(&project, &[]);
    let run = ask(&served);
    assert_eq!(project.flow(&["approve", id_of(&run)]).with_code(3).json()["requests"][0]["message"], "Two?");
}

#[test]
fn the_command_line_reaches_a_run_that_is_at_work() {
    let web = Server::start(|seen| if seen.path == "/slow" { Reply::never() } else { Reply::text("") });
    let project =
        web.project(&REFUND.replace("  gate.approved", "  node slow: http { url: \"URL/slow\" }\n  gate.approved"));
    let served = serve(&project);
    let id = served.begin("main", json!({}));
    web.wait_for("/slow");
    assert_eq!(served.get("/approvals").with(200)["approvals"][0]["run"], id);
    let approver = project.start(&["approve", &id]);
    web.wait_for("/pay");
    project.flow(&["cancel", &id]).with_code(0);
    assert_has(&approver.wait().error("CONFLICT"), "was cancelled");
    assert_eq!(served.events(&id, None).last().unwrap()["status"], "cancelled");
}

#[test]
fn a_request_expires_by_itself_even_if_no_server_began_it() {
    let web = Server::echo();
    let project = web.project(REFUND);
    let mut command = project.command(crate::support::FLOW);
    crate::support::Process::start(command.args(["run", "main.flow", "--id", "old"]).env("PAY_KEY", "k"))
        .wait()
        .with_code(3);
    crate::journal::let_a_day_pass(&project);
    let served = serve(&project);
    for id in ["old".to_owned(), served.begin("main", json!({ "wait": "300ms" }))] {
        let run = served.until(&id, "failed");
        assert_eq!(
            (&run["error"]["errorType"], &run["approvals"][0]["status"]),
            (&json!("APPROVAL_TIMEOUT"), &json!("expired"))
        );
        served.post(&(request_of(&run) + "/approve"), json!({})).error(409, "APPROVAL_TIMEOUT");
    }
    assert_eq!(web.count("/pay"), 0);
}

#[test]
fn a_server_without_the_secret_says_so_and_loses_nothing() {
    let web = Server::echo();
    let project = web.project(REFUND);
    let served = serve(&project);
    let (waiting, decided) = (ask(&served), ask(&served));
    served.kill();

    let served = Served::start(&project, &[]);
    assert_has(&served.post("/flows/main/runs", json!({})).error(500, "CONFIGURATION_ERROR"), "PAY_KEY");
    served.post(&(request_of(&waiting) + "/approve"), json!({})).error(500, "CONFIGURATION_ERROR");
    let approver = project.start(&["approve", id_of(&decided)]);
    wait_until(|| served.log().contains(&format!("run {} cannot go on", id_of(&decided))));
    approver.kill();
    served.kill();

    let served = serve(&project);
    served.until(id_of(&decided), "succeeded");
    assert_eq!(served.post(&(request_of(&waiting) + "/approve"), json!({})).with(200)["status"], "succeeded");
}

#[test]
fn a_request_that_is_a_run_s_first_step_is_told_once() {
    let project = Project::new(r#"flow main() { node gate: approval { message: "?" } }"#);
    project.run(&["--id", "r", "--events", "events"]).with_code(3);
    project.flow(&["approve", "r", "--events", "events"]).with_code(0);
    let told = Vec::from_iter(project.lines("events").iter().map(|event| event["type"].clone()));
    assert_eq!(told, ["node.started", "approval.requested", "approval.decided", "node.completed"]);
    let served = Served::start(&project, &[]);
    assert_eq!(Vec::from_iter(served.events("r", None).map(|event| event["type"].clone()))[..4], told);
}
