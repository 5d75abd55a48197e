//! `flow resume`, `flow cancel`, `--reuse` and signals.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

use crate::journal::let_a_day_pass;
use crate::server::{CHAT, Reply, Seen, Server};
use crate::support::{FLOW, Process, Project, assert_has, wait_until};

const CHAIN: &str = r#"
flow main() -> string {
  node a: http { url: "URL/a" }
  node b: http { method: "POST", url: "URL/b" }
  node c: http { url: "URL/c" }
  a -> b -> c
  output: a.text + b.text + c.text + (env("FLOW_TEST_SUFFIX") ?? "")
}"#;

/// The first request for `/b` gets `first`.
fn chain_server(first: fn() -> Reply) -> Server {
    Server::start(move |seen| if (&*seen.path, seen.earlier) == ("/b", 0) { first() } else { Reply::text(&seen.path) })
}

#[test]
fn a_signal_stops_a_run_and_resume_keeps_its_program_and_environment() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let server = chain_server(Reply::never);
        let project = server.project(CHAIN);
        let arguments = ["run", "main.flow", "--id", "r", "--events", "events.jsonl"];
        let mut process = Process::start(project.command(FLOW).args(arguments).env("FLOW_TEST_SUFFIX", "!"));
        server.wait_for("/b");
        assert_has(&project.flow(&["resume", "r"]).error("CONFLICT"), "another process");
        assert_eq!(project.show("r")["status"], "running");
        process.signal(signal);
        let stopped = process.wait().with_code(code);
        assert_eq!(stopped.stdout, "");
        assert_has(&stopped.stderr, "flow resume r");
        assert_eq!(project.show("r")["status"], "interrupted");

        project.write("main.flow", "broken");
        assert_eq!(project.flow(&["resume", "r", "--events", "events.jsonl"]).output(), "/a/b/c!");
        assert_eq!(server.paths(), ["/a", "/b", "/b", "/c"]);
        assert_eq!(project.lines("events.jsonl").len(), 6, "each node starts and completes once");
        project.flow(&["resume", "r"]).error("RUN_NOT_RESUMABLE");
    }
}

#[test]
fn an_unknown_run_is_not_found() {
    let server = Server::echo();
    let project = server.project(CHAIN);
    for _with_and_without_a_journal in 0..2 {
        for command in ["show", "resume", "approve", "reject", "cancel", "prune"] {
            project.flow(&[command, "absent"]).error("NOT_FOUND");
        }
        project.run(&["--reuse", "absent"]).error("NOT_FOUND");
    }
}

#[test]
fn cancel_ends_a_run_that_another_process_has() {
    let server = chain_server(Reply::never);
    let project = server.project(CHAIN);
    let process = project.start(&["run", "main.flow", "--id", "r"]);
    server.wait_for("/b");
    project.flow(&["prune", "r"]).error("CONFLICT");
    assert_eq!(project.flow(&["cancel", "r"]).output()["status"], "cancelled");
    assert_has(&process.wait().error("CONFLICT"), "cancelled");
    project.flow(&["resume", "r"]).error("RUN_NOT_RESUMABLE");
    project.flow(&["cancel", "r"]).error("CONFLICT");
    assert_eq!(server.paths(), ["/a", "/b"]);
}

#[test]
fn a_run_that_commits_without_a_pause_lets_others_write_and_can_be_stopped() {
    let project = Project::new(
        "flow main(n: int) { node rows: for _ in range(n) { concurrency: 1
           node cells: for _ in range(n) { concurrency: 1, node time: now {} } } }",
    );
    let is_running = |id| project.flow(&["show", id, "--json"]).stdout.contains("running");
    let endless = project.start(&["run", "main.flow", "--set", "n=10000", "--id", "cancelled"]);
    wait_until(|| is_running("cancelled"));
    project.run(&["--set", "n=3"]).with_code(0);
    project.flow(&["cancel", "cancelled"]).with_code(0);
    assert_has(&endless.wait().error("CONFLICT"), "cancelled");

    #[cfg(unix)]
    {
        let mut endless = project.start(&["run", "main.flow", "--set", "n=10000", "--id", "stopped"]);
        wait_until(|| is_running("stopped"));
        endless.signal("INT");
        endless.wait().with_code(130);
    }
}

#[test]
fn a_failed_run_goes_on_from_the_call_that_failed() {
    let server = chain_server(|| Reply::status(503));
    let project = server.project(CHAIN);
    project.run(&["--id", "r"]).error("UPSTREAM_TOOL_ERROR");
    assert_eq!(project.flow(&["resume", "r"]).output(), "/a/b/c");
    assert_eq!(server.paths(), ["/a", "/b", "/b", "/c"]);
    let seen = server.seen();
    assert_eq!(seen[1].header("idempotency-key"), seen[2].header("idempotency-key"));
    assert_ne!(seen[1].header("idempotency-key"), "");
}

#[test]
fn resuming_keeps_handled_failures_and_asks_again_for_a_reply_that_did_not_fit() {
    let server = Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/primary", _) => Reply::status(500),
        (CHAT, 0..2) => Reply::says("no idea"),
        (CHAT, _) => Reply::says(r#"{"n": 7}"#),
        _ => Reply::text("ok"),
    });
    let project = server.project(
        r#"flow main() -> int {
          node primary: http { url: "URL/primary" }
          node backup: http { url: "URL/backup" }
          node read: llm<{ n: int }> { ai <- ai, prompt: primary.text ?? backup.text, repairs: 1 }
          primary.error -> backup
          output: read.value.n
        }"#,
    );
    project.run(&["--id", "r"]).error("VALIDATION_ERROR");
    assert_eq!(project.flow(&["resume", "r"]).output(), 7);
    assert_eq!(server.paths(), ["/primary", "/backup", CHAT, CHAT, CHAT]);
}

#[test]
fn resuming_tries_again_a_call_whose_handler_only_fails() {
    let server = Server::start(|seen| match seen.earlier {
        0 | 1 => Reply::status(503),
        2 => Reply::text("not a number"),
        _ => Reply::text("7"),
    });
    let project = server.project(
        r#"flow main() -> int {
          node get: http<int> { url: "URL/get", retry: { attempts: 2, backoff: 1ms } }
          node stop: fail { when: data.retryable, message: "gave up" }
          get.error -> stop
          node parsed: fail { when: errorOf(get).retryable == false, message: "unreadable" }
          output: get.value ?? 0
        }"#,
    );
    let failed = project.run(&["--id", "r"]);
    assert_has(&failed.stderr, "flow resume r");
    assert_eq!(failed.error("VALIDATION_ERROR"), "gave up");
    assert_eq!(project.flow(&["resume", "r"]).error("VALIDATION_ERROR"), "unreadable");
    // That call succeeded and the flow judged it, so only `--from` makes it again.
    assert_eq!(project.flow(&["resume", "r"]).error("VALIDATION_ERROR"), "unreadable");
    assert_eq!(project.run(&["--reuse", "r", "--from", "get"]).output(), 7);
    assert_eq!(server.count("/get"), 4);
}

#[test]
fn a_failed_agent_repeats_no_round_and_no_tool() {
    // The first round succeeds only when it is retried, and the third fails for good.
    let server = Server::start(|seen| match (&*seen.path, seen.earlier) {
        (CHAT, 0 | 3) => Reply::status(503),
        (CHAT, 1 | 2) => Reply::calls(&[("count", json!({}))]),
        _ => Reply::says("done"),
    });
    let project = server.project(
        r#"/// Counts.
        flow count() -> int { node hit: http { url: "URL/count" }, output: hit.status }
        flow main() -> string {
          node work: agent { ai <- ai, tools <- [count], prompt: "Go", retry: { attempts: 2, backoff: 1ms } }
          output: work.response
        }"#,
    );
    project.run(&["--id", "r"]).error("UPSTREAM_LLM_ERROR");
    assert_eq!(project.flow(&["resume", "r"]).output(), "done");
    assert_eq!((server.count(CHAT), server.count("/count")), (5, 2));
}

#[test]
fn a_sleep_keeps_its_deadline_and_a_timeout_does_not_count_the_crash() {
    let server = chain_server(Reply::never);
    let project = server.project(
        r#"flow main() -> int {
          node nap: sleep { duration: 20h }
          node b: http { url: "URL/b", timeout: 1h }
          output: b.status
        }"#,
    );
    let process = project.start(&["run", "main.flow", "--id", "r"]);
    server.wait_for("/b");
    process.kill();
    let_a_day_pass(&project);
    let mut resumed = project.start(&["resume", "r"]);
    wait_until(|| resumed.child().try_wait().unwrap().is_some());
    assert_eq!(resumed.wait().output(), 200);
}

#[test]
fn reuse_pays_only_for_what_changed_or_is_named() {
    let server = Server::start(|seen| match &*seen.path {
        CHAT => Reply::says(&format!("re:{}", seen.said_by("user")[0])),
        path => Reply::text(path),
    });
    let source = r#"flow main(topic: string) -> string {
      node order: http { method: "POST", url: "URL/order", body: { key: callId() } }
      node facts: llm { ai <- ai, prompt: "facts {{ topic }}" }
      node draft: llm { ai <- ai, prompt: "draft {{ facts.response }}" }
      node send: http { url: "URL/send" }
      order -> facts
      draft -> send
      output: draft.response
    }"#;
    let project = server.project(source);
    let calls_of = |arguments: &[&str], expected: &str| {
        let before = server.paths().len();
        assert_eq!(project.flow(arguments).output(), expected);
        server.paths().split_off(before)
    };
    let first = calls_of(&["run", "main.flow", "--id", "one", "--set", "topic=x"], "re:draft re:facts x");
    assert_eq!(first, ["/order", CHAT, CHAT, "/send"]);
    assert_eq!(calls_of(&["run", "main.flow", "--reuse", "one"], "re:draft re:facts x"), [""; 0]);
    let again = calls_of(&["run", "main.flow", "--reuse", "one", "--from", "draft"], "re:draft re:facts x");
    assert_eq!(again, [CHAT, "/send"]);

    project.write("copy.flow", server.source(&source.replace("\"draft ", "\"poem ")));
    assert_eq!(calls_of(&["run", "copy.flow", "--reuse", "one", "--id", "two"], "re:poem re:facts x"), [CHAT]);
    project.flow(&["prune", "one"]).with_code(0);
    assert_eq!(
        calls_of(&["run", "copy.flow", "--reuse", "two", "--set", "topic=y"], "re:poem re:facts y"),
        [CHAT, CHAT]
    );
    assert_has(&project.run(&["--reuse", "two", "--from", "drat"]).error("NOT_FOUND"), "order, facts, draft, send");
    project.run(&["--from", "draft"]).with_code(2);
}

#[test]
fn from_reaches_into_a_body() {
    let server = Server::echo();
    let project = server.project(
        r#"flow main() -> int {
          node all: for n in [1, 2] {
            node get: http { url: "URL/get/{{ n }}" }
            node put: http { url: "URL/put/{{ n }}" }
            get -> put
            output: n
          }
          node beside: http { url: "URL/beside" }
          node after: http { url: "URL/after/{{ len(all) }}" }
          output: 0
        }"#,
    );
    project.run(&["--id", "r"]).with_code(0);
    project.run(&["--reuse", "r", "--from", "all.put"]).with_code(0);
    let again: BTreeSet<String> = server.paths().split_off(6).into_iter().collect();
    assert_eq!(again, ["/put/1", "/put/2", "/after/2"].map(String::from).into());
}

const BRANCHES: &str = r#"
/// Takes a step.
flow step(n: int) -> string { node tool: http { method: "POST", url: "URL/tool/{{ n }}" }, output: tool.text }
flow main() -> json {
  node left: for n in range(150) { concurrency: 3, node call: http { method: "POST", url: "URL/left/{{ n }}" }, output: call.text }
  node right: loop n = 0 { max: 50, node call: http { method: "POST", url: "URL/right/{{ n }}" }, output: n + 1 }
  node work: agent { ai <- ai, tools <- [step], prompt: "Go", maxIterations: 30 }
  output: { left: left, right: right, tools: [call.result for call in work.toolsCalled], said: work.response }
}"#;

/// What sets a call apart: its path, or for the model its round.
fn name_of(seen: &Seen) -> String {
    if seen.path == CHAT { format!("round {}", seen.said_by("tool").len() / 2) } else { seen.path.clone() }
}

/// The calls whose results `flow show` finds in the journal, named as by [`name_of`].
fn finished(step: &Json, names: &mut BTreeSet<String>) {
    if step["status"] == "succeeded" && step["kind"] == "http" {
        names.insert(step["result"]["text"].as_str().unwrap().to_owned());
    } else if step["status"] == "succeeded" && step["kind"] == "model" {
        names.insert(step["result"]["response"].as_str().filter(|text| !text.is_empty()).map_or_else(
            || {
                let arguments: Json =
                    serde_json::from_str(step["result"]["toolCalls"][0]["arguments"].as_str().unwrap()).unwrap();
                format!("round {}", arguments["n"].as_u64().unwrap() / 2)
            },
            |_| "round 25".to_owned(),
        ));
    }
    step["steps"].as_array().unwrap().iter().for_each(|inner| finished(inner, names));
}

#[test]
fn a_hundred_kills_repeat_only_the_calls_in_flight() {
    let server = Server::start(|seen| {
        let reply = match seen.said_by("tool").len() {
            _ if seen.path != CHAT => Reply::text(&seen.path),
            50 => Reply::says("done"),
            n => Reply::calls(&[("step", json!({ "n": n })), ("step", json!({ "n": n + 1 }))]),
        };
        reply.after(Duration::from_millis(2))
    });
    let project = server.project(BRANCHES);
    let expected = project.run(&["--no-journal"]).output();
    let mut random = StdRng::seed_from_u64(4);
    let (mut kills, mut repeats, mut run) = (0, 0, 0);
    while kills < 100 {
        run += 1;
        let id = &format!("r{run}");
        let run_began = server.paths().len();
        let mut done = BTreeSet::new();
        let mut command = vec!["run", "main.flow", "--id", id];
        let output = loop {
            let began = server.paths().len();
            let mut process = project.start(&command);
            // One kill in four comes while the process starts, opens the journal or replays.
            let calls = if random.random_ratio(1, 4) { 0 } else { random.random_range(1..25) };
            wait_until(|| server.paths().len() >= began + calls || process.child().try_wait().unwrap().is_some());
            std::thread::sleep(Duration::from_micros(random.random_range(0..if calls == 0 { 30_000 } else { 3000 })));
            let ended = process.kill();
            kills += usize::from(ended.code.is_none());
            assert!(matches!(ended.code, None | Some(0)), "{ended:?}");
            let shown = project.flow(&["show", id, "--json"]).json();
            let again: Vec<String> =
                server.seen()[began..].iter().map(name_of).filter(|it| done.contains(it)).collect();
            assert_eq!(again, [""; 0], "finished calls were made again");
            if shown["status"] == "succeeded" {
                break shown["output"].clone();
            } else if shown["errorType"] != "NOT_FOUND" {
                assert_eq!(shown["status"], "interrupted");
                finished(&shown, &mut done);
                command = vec!["resume", id];
            }
            // The run has at most six calls in flight, so a kill loses no more.
            let made: BTreeSet<String> = server.seen()[run_began..].iter().map(name_of).collect();
            assert!(made.difference(&done).count() <= 6, "{:?}", made.difference(&done));
        };
        assert_eq!(output, expected);

        let mut keys: BTreeMap<String, String> = BTreeMap::new();
        for seen in server.seen()[run_began..].iter().filter(|seen| seen.path != CHAT) {
            if let Some(earlier) = keys.insert(seen.path.clone(), seen.header("idempotency-key").to_owned()) {
                assert_eq!(earlier, seen.header("idempotency-key"));
                repeats += 1;
            }
        }
        assert_eq!(keys.values().collect::<BTreeSet<_>>().len(), 250, "each call has a key of its own");
    }
    assert!(repeats > 0, "no kill came while a call was in flight");
}

#[test]
fn a_resumed_run_keeps_its_times_and_what_its_failed_attempts_cost() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = mended.clone();
    let server = Server::start(move |seen| match seen.earlier {
        0 => Reply::says("first").after(Duration::from_millis(150)),
        _ if is_mended.load(Ordering::SeqCst) => Reply::says(r#"{"n": 1}"#),
        _ => Reply::says("no number"),
    });
    let project = server.project(
        r#"flow main() -> int {
          node first: llm { ai <- ai, prompt: "One" }
          node second: llm<{ n: int }> { ai <- ai, prompt: first.response, repairs: 0 }
          output: second.value.n
        }"#,
    );
    project.run(&["--id", "r"]).with_code(1);
    let first = project.show("r")["steps"][0].clone();
    assert!(first["elapsedMs"].as_u64().unwrap() >= 150);
    for (is_mended, code) in [(false, 1), (true, 0)] {
        mended.store(is_mended, Ordering::SeqCst);
        project.flow(&["resume", "r"]).with_code(code);
        let (run, calls) = (project.show("r"), server.count(CHAT));
        assert_eq!(run["steps"][0], first);
        assert_eq!(run["totalTokens"], 15 * calls);
        assert_eq!(project.flow(&["runs", "--json"]).output()[0]["totalTokens"], 15 * calls);
        let second = &run["steps"][1];
        assert_eq!(second["usage"]["totalTokens"], 15 * (calls - 1));
        let attempts = second["steps"].as_array().unwrap();
        assert_eq!((attempts.len(), &attempts[0]["status"]), (calls - 1, &json!("failed")));
        assert!(attempts.is_sorted_by(|a, b| a["startedAt"] != b["startedAt"]), "each has its own time");
    }
    project.run(&["--id", "again", "--reuse", "r"]).with_code(0);
    assert_ne!(project.show("again")["steps"][0]["startedAt"], first["startedAt"]);
}
