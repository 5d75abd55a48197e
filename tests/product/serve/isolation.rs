//! What one run cannot do to its server, or to the runs beside it.

use std::thread::sleep;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value as Json, json};

use super::client::{JSON, Served, Stream};
use super::{id_of, request_of};
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has, wait_until};

fn journal(project: &Project) -> Connection {
    Connection::open(project.path().join(".flow/journal.db")).unwrap()
}

#[test]
fn a_run_that_is_at_work_whenever_its_server_dies_is_set_aside() {
    let web = Server::start(|seen| if seen.earlier < 4 { Reply::never() } else { Reply::text("done") });
    let project = web.project(
        r#"flow fatal() -> string { node get: http { url: "URL/fatal" }, output: get.text }
        flow nap() { node rest: sleep { duration: 1d } }"#,
    );
    let mut served = Served::start(&project, &[]);
    let [fatal, nap] = ["fatal", "nap"].map(|flow| served.begin(flow, json!({})));
    for crashes in 1..=4 {
        wait_until(|| web.count("/fatal") == crashes);
        served.kill();
        served = Served::start(&project, &[]);
    }
    wait_until(|| served.log().contains("set aside") || web.count("/fatal") > 4);
    assert_has(&served.log(), &format!("flow resume {fatal}"));
    served.until(&nap, "running");
    served.kill();

    let served = Served::start(&project, &[]);
    served.until(&nap, "running");
    assert_eq!(served.get(&format!("/runs/{fatal}?wait=true")).with(200)["status"], "interrupted");
    assert_eq!(web.count("/fatal"), 4);
    assert_eq!(served.post(&format!("/runs/{fatal}/resume"), json!({})).with(200)["output"], "done");
}

#[cfg(unix)]
#[test]
fn a_server_leaves_a_run_that_was_stopped_by_hand() {
    let web = Server::start(|seen| if seen.earlier == 0 { Reply::never() } else { Reply::text("done") });
    let project = web.project(r#"flow main(path: string) { node get: http { url: "URL/{{ path }}" } }"#);
    for signal in ["INT", "KILL"] {
        let mut process = project.start(&["run", "main.flow", "--id", signal, "--set", &format!("path={signal}")]);
        web.wait_for(&format!("/{signal}"));
        process.signal(signal);
        process.wait();
    }
    let served = Served::start(&project, &[]);
    for id in ["INT", "KILL"] {
        assert_eq!(served.get(&format!("/runs/{id}?wait=true")).with(200)["status"], "interrupted");
    }
    assert_eq!(web.paths().len(), 2);
}

#[test]
fn a_damaged_result_fails_no_other_run_of_its_commit() {
    let pause = Duration::from_millis(500);
    let web = Server::start(move |seen| Reply::text(&seen.path).after(pause * 3));
    let project = web.project(
        r#"flow good(n: int) -> string { node get: http { url: "URL/{{ n }}" }, output: get.text }
        flow bad() { node no: fail { message: "no" } }"#,
    );
    project.run(&["--flow", "bad", "--id", "damaged"]).with_code(1);
    let journal = journal(&project);
    assert_eq!(journal.execute("UPDATE blobs SET json = '{' WHERE id = (SELECT result FROM runs)", []), Ok(1));
    let served = Served::start(&project, &[]);
    let ids: Vec<String> = (0..5).map(|n| served.begin("good", json!({ "n": n }))).collect();

    // While one write waits for the lock, all later ones gather into one group.
    journal.execute_batch("BEGIN IMMEDIATE").unwrap();
    let first = served.send("POST", "/flows/good/runs", &[JSON], br#"{"n":5}"#);
    sleep(pause);
    let resumed = served.send("POST", "/runs/damaged/resume", &[JSON], b"{}");
    sleep(pause * 4);
    journal.execute_batch("ROLLBACK").unwrap();

    assert_has(&Stream::of(resumed).read().text(), "damaged");
    assert_eq!(Stream::of(first).read().with(200)["output"], "/5");
    for (n, id) in ids.iter().enumerate() {
        assert_eq!(served.until(id, "succeeded")["output"], format!("/{n}"));
        assert_eq!(web.count(&format!("/{n}")), 1);
    }
    // A later run with the same result does not inherit the damage.
    assert_eq!(served.post("/flows/bad/runs", json!({})).with(200)["error"]["message"], "no");
}

const GATES: &str = r#"flow main(n: int, atOnce: int(1..1000)) -> int {
  node all: for i in range(n) { concurrency: atOnce, node gate: approval { message: "{{ i }}?" }, output: 1 }
  output: len(all)
}"#;

#[test]
fn a_decision_neither_replays_a_long_run_nor_lists_all_its_requests() {
    for at_once in [1, 130] {
        let project = Project::new(GATES);
        let served = Served::start(&project, &[]);
        let mut run = served.post("/flows/main/runs", json!({ "n": 130, "atOnce": at_once })).with(202);
        let id = id_of(&run).to_owned();
        for decided in 0..130 {
            if decided == 50 {
                // From here on a replay would fail.
                journal(&project).execute("UPDATE entries SET outcome = '{' WHERE seq = 0", []).unwrap();
            }
            let waiting = |request: &&Json| request["status"] == "waiting";
            let request = run["approvals"].as_array().unwrap().iter().find(waiting).unwrap();
            run = served.post(&format!("/runs/{id}/approvals/{}/approve", id_of(request)), json!({})).json();
            assert!(run["approvals"].as_array().unwrap().len() <= 101);
        }
        assert_eq!(run["output"], 130);
        assert_eq!(served.get(&format!("/runs/{id}")).with(200)["approvals"].as_array().unwrap().len(), 130);
    }
}

#[test]
fn a_run_that_waits_in_memory_hears_of_deadlines_and_of_other_processes() {
    let project = Project::new(
        r#"flow main() -> [string] {
          node ticks: for _ in range(40) { node time: now {} }
          node first: approval { message: "First?" }
          node second: approval { message: "Second?" }
          node late: approval { message: "Late?", maxWait: 100ms }
          node sorry: now {}
          ticks -> first
          first.approved -> second
          second.rejected -> late
          late.error -> sorry
          output: [first.by ?? "", second.by ?? "", errorOf(late).errorType ?? ""]
        }"#,
    );
    let served = Served::start(&project, &[]);
    let run = served.post("/flows/main/runs", json!({})).with(202);
    let id = id_of(&run);
    project.flow(&["approve", id, "--by", "ana"]).with_code(3);
    // As the first release decides, which may share the journal during an upgrade.
    let decide = r#"BEGIN IMMEDIATE;
        UPDATE approvals SET verdict = '{"decided":{"approved":false,"by":"bo","comment":null}}' WHERE verdict IS NULL;
        UPDATE runs SET nudged = 1; COMMIT;"#;
    journal(&project).execute_batch(decide).unwrap();
    assert_eq!(served.until(id, "succeeded")["output"], json!(["ana", "bo", "APPROVAL_TIMEOUT"]));

    let run = served.post("/flows/main/runs", json!({})).with(202);
    project.flow(&["cancel", id_of(&run)]).with_code(0);
    assert_eq!(served.post(&format!("{}/approve", request_of(&run)), json!({})).status, 409);
}
