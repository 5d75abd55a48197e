//! Crashes, restarts and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::client::{JSON, Served, Stream};
use super::id_of;
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has, wait_until};

const TWO_CALLS: &str = r#"
flow main(n: int) -> string {
  node first: http { url: "URL/first/{{ n }}" }
  node second: http { url: "URL/second/{{ n }}" }
  first -> second
  output: second.text
}
flow nap() { node rest: sleep { duration: 1d } }"#;

/// Never answers the first request for each `/second`.
fn web() -> Server {
    Server::start(|seen| match seen.path.starts_with("/second") && seen.earlier == 0 {
        true => Reply::never(),
        false => Reply::text(&seen.path),
    })
}

#[test]
fn every_accepted_run_ends_after_a_crash_and_no_finished_call_is_repeated() {
    let web = web();
    let project = web.project(TWO_CALLS);
    let served = Served::start(&project, &[]);
    let ids: Vec<String> = (0..20).map(|n| served.begin("main", json!({ "n": n }))).collect();
    (0..20).for_each(|n| web.wait_for(&format!("/second/{n}")));
    served.kill();

    let served = Served::start(&project, &["--max-runs", "1"]);
    for (n, id) in ids.iter().enumerate() {
        assert_eq!(served.get(&format!("/runs/{id}?wait=true")).with(200)["output"], format!("/second/{n}"));
        assert_eq!((web.count(&format!("/first/{n}")), web.count(&format!("/second/{n}"))), (1, 2));
    }
}

#[test]
fn a_server_takes_over_from_one_that_has_gone_but_not_from_a_stopped_command() {
    let web = web();
    let project = web.project(TWO_CALLS);
    let new = Served::start(&project, &[]);
    let others = [(1, "KILL"), (2, "TERM")].map(|(n, signal)| (n, signal, Served::start(&project, &["--drain", "0s"])));
    let by_hand = project.start(&["run", "main.flow", "--id", "by-hand", "--set", "n=0"]);
    web.wait_for("/second/0");
    by_hand.kill();
    for (n, signal, mut old) in others {
        let id = old.begin("main", json!({ "n": n }));
        web.wait_for(&format!("/second/{n}"));
        assert_eq!(new.get(&format!("/runs/{id}?wait=300ms")).with(200)["status"], "running");
        assert_eq!(web.count(&format!("/second/{n}")), 1);
        old.process.signal(signal);
        assert_eq!(new.until(&id, "succeeded")["output"], format!("/second/{n}"));
    }
    assert_eq!(new.get("/runs/by-hand?wait=true").with(200)["status"], "interrupted");
    assert_eq!(new.post("/runs/by-hand/resume", json!({})).with(200)["output"], "/second/0");
}

#[test]
fn sigterm_lets_runs_finish_and_takes_no_new_one() {
    let released = Arc::new(AtomicBool::new(false));
    let gate = released.clone();
    let web = Server::start(move |_| Reply::text(if gate.load(Ordering::SeqCst) { "done" } else { "not yet" }));
    let project = web.project(&format!(
        r#"{TWO_CALLS}
        flow poll() -> string {{
          node all: loop state = "" {{
            node get: http {{ url: "URL/poll" }}, node rest: sleep {{ duration: 20ms }}
            output: get.text
            until: state == "done"
            max: 100000
          }}
          output: all
        }}"#
    ));
    let mut served = Served::start(&project, &["--drain", "1h"]);
    let napping = served.begin("nap", json!({}));
    let watcher = served.events(&napping, None);
    let waiter = served.send("POST", "/flows/poll/runs", &[JSON], b"{}");
    web.wait_for("/poll");
    served.process.signal("TERM");
    wait_until(|| served.get("/health").status == 503);
    let refused = served.post("/flows/nap/runs", json!({}));
    refused.error(503, "UNAVAILABLE");
    assert!(refused.header("retry-after").is_some());

    released.store(true, Ordering::SeqCst);
    assert_eq!(Stream::of(waiter).read().with(200)["output"], "done");
    assert!(watcher.count() > 0);
    // It would take an hour if it waited for the run that sleeps.
    served.process.wait().with_code(0);
    assert_eq!(project.show(&napping)["status"], "interrupted");
}

#[test]
fn a_run_that_outlasts_the_drain_goes_on_in_the_next_server() {
    let web = web();
    let project = web.project(TWO_CALLS);
    let served = Served::start(&project, &["--drain", "50ms"]);
    let waiter = served.send("POST", "/flows/main/runs", &[JSON], br#"{"n":1}"#);
    web.wait_for("/second/1");
    served.stop().with_code(0);
    let run = Stream::of(waiter).read().with(202);

    let mut served = Served::start(&project, &["--drain", "1h"]);
    assert_eq!(served.until(id_of(&run), "succeeded")["output"], "/second/1");
    served.begin("main", json!({ "n": 2 }));
    web.wait_for("/second/2");
    served.process.signal("INT");
    wait_until(|| served.get("/health").status == 503);
    served.stop().with_code(143);
}

#[cfg(unix)]
#[test]
fn it_is_not_healthy_while_its_journal_cannot_grow() {
    let project = Project::new("flow main(text: string) -> int { output: len(text) }");
    // A cap on the size of files acts as a quota does, which no count of free space shows.
    let capped = r#"trap '' XFSZ; ulimit -f 1000; exec "$0" serve --listen 127.0.0.1:0"#;
    let served = Served::of(project.command("sh").args(["-c", capped, crate::support::FLOW]).env_remove("FLOW_TOKEN"));
    assert_eq!(served.get("/health").status, 200);
    let start = |n: usize| served.post("/flows/main/runs", json!({ "text": format!("{n:50000}") }));
    assert_has(&(0..100).map(start).find(|run| run.status != 200).unwrap().error(500, "CONFIGURATION_ERROR"), "full");
    served.get("/health").error(503, "UNAVAILABLE");
    project.flow(&["prune", "--older-than", "0s"]).with_code(0);
    assert_eq!((served.get("/health").status, start(0).status), (200, 200));
}
