//! The same commands on the embedded engine and on Temporal print the same, and make the same calls.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Queue;
use crate::server::{CHAT, Reply, Seen, Server};
use crate::support::{Ended, Process, Project, assert_has};

/// What differs between any two runs.
const TIMES: [&str; 8] =
    ["responseTimeMs", "startedAt", "updatedAt", "elapsedMs", "unixMs", "deadline", "deadlineUnixMs", "date"];

struct Session<'a> {
    queue: &'a Queue,
    on_temporal: bool,
    server: Server,
    project: Project,
    transcript: Vec<Json>,
}

impl Session<'_> {
    fn unrecorded(&self, line: &str) -> Ended {
        let mut command = self.queue.command(&self.project, line);
        if !self.on_temporal {
            command.env_remove("FLOW_TEMPORAL");
        }
        Process::start(&mut command).wait()
    }

    fn flow(&mut self, line: &str) -> Ended {
        let ended = self.unrecorded(line);
        self.record(json!({ "command": line, "code": ended.code, "stdout": ended.json() }));
        ended
    }

    fn run(&mut self, arguments: &str) -> Ended {
        let ended = self.flow(format!("run main.flow --id ID --events events.jsonl {arguments}").trim());
        self.record_events();
        ended
    }

    fn record_events(&mut self) {
        self.record(self.project.lines("events.jsonl").into());
    }

    fn record(&mut self, json: Json) {
        let folder = self.project.path().canonicalize().unwrap().display().to_string();
        let text = json.to_string().replace(self.server.url.trim_start_matches("http://"), "HOST").replace(&folder, "");
        self.transcript.push(timeless(serde_json::from_str(&text).unwrap()));
    }
}

/// Steps and events are sorted, since branches race.
fn timeless(json: Json) -> Json {
    match json {
        Json::Object(fields) => fields
            .into_iter()
            .filter(|(name, _)| !TIMES.contains(&&**name))
            .map(|(name, it)| (name, timeless(it)))
            .collect(),
        Json::Array(items) => {
            let mut items: Vec<Json> = items.into_iter().map(timeless).collect();
            if items.iter().all(|item| item["steps"].is_array() || item["run"].is_string()) {
                items.sort_by_cached_key(Json::to_string);
            }
            items.into()
        }
        other => other,
    }
}

/// Plays `script` on each engine. It asserts what is right, and the transcripts show that all else is the same too.
#[track_caller]
fn alike(source: &str, answer: fn(&Seen) -> Reply, script: fn(&mut Session)) {
    let queue = Queue::new();
    let _worker = queue.worker();
    let [embedded, temporal] = [false, true].map(|on_temporal| {
        let server = Server::start(answer);
        let project = server.project(source);
        let mut session = Session { queue: &queue, on_temporal, server, project, transcript: Vec::new() };
        script(&mut session);
        session.flow("show ID --json").with_code(0);
        let mut paths = session.server.paths();
        paths.sort();
        session.record(json!(paths));
        assert_eq!(session.project.path().join(".flow/journal.db").exists(), !on_temporal);
        session.transcript
    });
    for (embedded, temporal) in embedded.iter().zip(&temporal) {
        assert_eq!(embedded.to_string(), temporal.to_string());
    }
}

fn echo(seen: &Seen) -> Reply {
    match &*seen.path {
        "/broken" => Reply::status(404),
        "/flaky" if seen.earlier < 2 => Reply::status(503),
        "/never" => Reply::never(),
        CHAT => Reply::says("fine"),
        path => Reply::text(path),
    }
}

#[test]
fn branches_and_handled_failures() {
    let source = r#"
        flow main(urgent: bool) -> [string] {
          node route: switch { on: urgent }
          node page: http { url: "URL/page" }
          node mail: http { url: "URL/mail" }
          node broken: http { url: "URL/broken" }
          node sorry: http { url: "URL/sorry/{{ data.errorType }}" }
          route.true -> page
          route.false -> mail
          broken.error -> sorry
          output: [page.text ?? mail.text, broken.text ?? sorry.text]
        }"#;
    alike(source, echo, |session| {
        let output = session.run("--set urgent=true").output();
        assert_eq!(output[0], "/page");
        assert_has(output[1].as_str().unwrap(), "/sorry/");
        assert_has(&session.flow("run main.flow --id ID --set urgent=true").error("CONFLICT"), "exists already");
        session.flow("resume ID").error("RUN_NOT_RESUMABLE");
        session.flow("approve ID").error("RUN_NOT_RESUMABLE");
        session.flow("cancel ID").error("CONFLICT");
        session.flow("show nothing-ID").error("NOT_FOUND");
        session.flow("run main.flow --set urgent=7").error("VALIDATION_ERROR");
    });
}

#[test]
fn a_resumed_run_keeps_its_times_and_spending() {
    let source = r#"
        flow main() -> int {
          node first: llm { ai <- ai, prompt: "One" }
          node second: llm<{ n: int }> { ai <- ai, prompt: first.response }
          output: second.value.n
        }"#;
    alike(source, echo, |session| {
        session.run("").with_code(1);
        let first = session.unrecorded("show ID --json").output()["steps"][0].clone();
        for _ in 0..2 {
            session.flow("resume ID").with_code(1);
            let run = session.flow("show ID --json").output();
            assert_eq!((&run["steps"][0], &run["totalTokens"]), (&first, &json!(15 * session.server.count(CHAT))));
        }
    });
}

#[test]
fn pure_work_takes_turns_and_meets_its_timeout() {
    let source = r#"
        flow main(n: int) -> int {
          let xs = range(n)
          node each: for x in xs { timeout: 1m, output: len([y for y in xs if y == x]) }
          output: sum(each) + len([x for x in xs if len([y for y in xs if y == x]) == 1])
        }
        flow endless(n: int) {
          let xs = range(n)
          node each: for x in xs { timeout: 100ms, output: len([y for y in xs if y == x]) }
        }"#;
    alike(source, echo, |session| {
        assert_eq!(session.run("--set n=600").output(), 1200);
        session.unrecorded("run main.flow --flow endless --set n=5000").error("RUN_TIMEOUT");
    });
}

#[test]
fn a_failed_run_is_resumed_from_the_call_that_failed() {
    let source = r#"
        flow main() -> string {
          node first: http { url: "URL/first" }
          node flaky: http { url: "URL/flaky", retry: { attempts: 2, backoff: 10ms } }
          first -> flaky
          output: first.text + flaky.text
        }"#;
    alike(source, echo, |session| {
        session.run("").error("UPSTREAM_TOOL_ERROR");
        assert_eq!(session.flow("show ID --json").output()["status"], "failed");
        assert_eq!(session.flow("resume ID --events events.jsonl").output(), "/first/flaky");
        session.record_events();
        let seen = session.server.seen();
        assert_eq!(session.server.paths(), ["/first", "/flaky", "/flaky", "/flaky"]);
        assert_eq!(seen[1].header("idempotency-key"), seen[3].header("idempotency-key"));
    });
}

#[test]
fn reuse_pays_only_for_what_runs_again() {
    let source = r#"
        flow main(word: string) -> string {
          node first: http { url: "URL/first/{{ word }}" }
          node second: http { url: "URL/second" }
          first -> second
          output: first.text + second.text
        }"#;
    alike(source, echo, |session| {
        session.run("--set word=a").output();
        assert_eq!(session.flow("run main.flow --reuse ID --from second").output(), "/first/a/second");
        assert_eq!(session.server.paths(), ["/first/a", "/second", "/second"]);
    });
}

#[test]
fn timeouts_sleeps_and_the_clock() {
    let source = r#"
        flow main() -> { error: string?, slept: bool } {
          node slow: sleep { duration: 1h, timeout: 300ms }
          node nap: sleep { duration: 1200ms }
          node before: now {}
          node after: now {}
          before -> nap -> after
          output: { error: errorOf(slow).errorType, slept: after.unixMs - before.unixMs >= 1200 }
        }"#;
    let queue = Queue::new();
    let (_worker, project) = (queue.worker(), Project::new(source));
    let expected = json!({ "error": "RUN_TIMEOUT", "slept": true });
    assert_eq!(project.run(&[]).output(), expected);
    assert_eq!(queue.flow(&project, "run main.flow --id ID").output(), expected);
    assert!(queue.history("ID").iter().any(|event| event["eventType"] == "EVENT_TYPE_TIMER_FIRED"));
}

#[test]
fn times_and_the_run_id() {
    let source = r#"
        flow main(since: time) -> { id: string, next: time, isPast: bool } {
          node clock: now {}
          output: { id: runId(), next: addTime(since, 1, "day", "Europe/Paris"), isPast: since < clock.time }
        }"#;
    let queue = Queue::new();
    let (_worker, project) = (queue.worker(), Project::new(source));
    let output = queue.flow(&project, "run main.flow --id ID --set since=2024-03-30T12:00:00+01:00").output();
    assert_eq!((&output["next"], &output["isPast"]), (&json!("2024-03-31T10:00:00Z"), &json!(true)));
    assert_eq!(output["id"], queue.flow(&project, "show ID --json").output()["id"]);
}

#[test]
fn a_budget_ends_a_loop() {
    let source = r#"
        flow main() -> string {
          node talk: loop text = "go" {
            max: 10
            tokenBudget: 40
            node say: llm { ai <- ai, prompt: text }
            output: say.response
          }
          output: talk
        }"#;
    alike(source, echo, |session| {
        assert_has(&session.run("").error("BUDGET_EXCEEDED"), "45 tokens");
        assert_eq!(session.server.count(CHAT), 3);
    });
}

#[test]
fn loops_in_a_for() {
    let source = r#"
        flow main() -> [string] {
          node all: for n in range(6) {
            concurrency: 4
            node grown: loop text = "{{ n }}" {
              max: 3
              until: len(text) > 4
              node get: http { url: "URL/x{{ len(text) }}-{{ n }}" }
              output: get.text
            }
            output: grown
          }
          output: all
        }"#;
    alike(source, echo, |session| assert_eq!(session.run("").output()[5], "/x1-5"));
}

const GATES: &str = r#"
    flow main() -> string {
      node look: http { url: "URL/look" }
      node first: approval { message: "First?", details: { amount: 40 } }
      node pay: http { url: "URL/pay" }
      node second: approval { message: "Second?" }
      look -> first
      first.approved -> pay -> second
      output: "{{ first.by ?? "" }} {{ second.decision ?? "" }} {{ second.comment ?? "" }}"
    }"#;

#[test]
fn approvals_take_one_decision_each() {
    alike(GATES, echo, |session| {
        let waiting = session.run("").with_code(3).json();
        let first = waiting["requests"][0]["id"].as_str().unwrap();
        assert_eq!(session.flow("show ID --json").output()["status"], "waiting");
        session.flow("resume ID").with_code(3);
        session.flow("approve ID other").error("NOT_FOUND");
        session.flow(&format!("approve ID {first} --by ana --events events.jsonl")).with_code(3);
        assert_has(&session.flow(&format!("reject ID {first}")).error("CONFLICT"), "already approved by ana");
        let ended = session.flow("reject ID --by ben --comment no --events events.jsonl");
        assert_eq!(ended.output(), "ana rejected no");
        session.record_events();
    });
}

#[test]
fn a_waiting_run_is_listed_and_cancelled() {
    alike(GATES, echo, |session| {
        let listed = |session: &mut Session, status: &str| {
            let line = format!("runs --json --status {status}");
            crate::support::wait_until(|| session.unrecorded(&line).output() != json!([]));
            assert_eq!(session.flow(&line).output()[0]["flow"], "main");
        };
        session.run("").with_code(3);
        listed(session, "waiting");
        session.flow("cancel ID").with_code(0);
        listed(session, "cancelled");
        session.flow("approve ID").error("RUN_NOT_RESUMABLE");
        session.flow("resume ID").error("RUN_NOT_RESUMABLE");
    });
}

#[test]
fn a_late_decision_does_not_count() {
    let source = r#"
        flow main() -> string {
          node gate: approval { message: "Now?", maxWait: 200ms }
          output: gate.decision ?? errorOf(gate).errorType ?? ""
        }"#;
    let queue = Queue::new();
    let (_worker, project) = (queue.worker(), Project::new(source));
    assert_ne!(queue.flow(&project, "run main.flow --id ID").code, Some(1));
    std::thread::sleep(Duration::from_millis(300));
    assert_has(&queue.flow(&project, "approve ID").error("APPROVAL_TIMEOUT"), "does not count");
    assert_eq!(queue.flow(&project, "show ID --json").output()["output"], "APPROVAL_TIMEOUT");
}

#[test]
fn an_agent_with_tools_and_a_guardrail() {
    let source = r#"
        /// Looks an order up.
        flow lookUp(id: int) -> string {
          node get: http { url: "URL/orders/{{ id }}" }
          output: get.text
        }

        /// Refunds an order.
        @destructive
        flow refund(id: int) -> string {
          node post: http { method: "POST", url: "URL/refunds/{{ id }}" }
          output: post.text
        }

        resource careful: guardrail { destructive: "ask" }

        flow main() -> { reply: string, tokens: int } {
          node help: agent { ai <- ai, tools <- [lookUp, refund], guardrails <- [careful], prompt: "Refund 1 or 2." }
          output: { reply: help.response, tokens: help.usage.totalTokens }
        }"#;
    let answer = |seen: &Seen| match (&*seen.path, seen.earlier) {
        (CHAT, 0) => Reply::calls(&[("lookUp", json!({ "id": 1 })), ("lookUp", json!({ "id": 2 }))]),
        (CHAT, 1) => Reply::calls(&[("refund", json!({ "id": 2 }))]),
        (CHAT, _) => Reply::says(&seen.said_by("tool").join(" ")),
        (path, _) => Reply::text(path),
    };
    alike(source, answer, |session| {
        session.run("").with_code(3);
        let output = session.flow("approve ID --by ana").output();
        assert_eq!(output, json!({ "reply": "/orders/1 /orders/2 /refunds/2", "tokens": 45 }));
    });
}

#[test]
fn files_in_and_out() {
    let source = r#"
        flow main(letter: file) -> file {
          node read: readText { file: letter }
          node loud: writeText { name: "loud letter.txt", text: upper(read.text) }
          node again: readText { file: loud.file }
          node twice: writeText { name: "twice.txt", text: again.text + again.text }
          output: twice.file
        }"#;
    alike(source, echo, |session| {
        session.project.write("letter.txt", "héllo ");
        let output = session.run("--set letter=letter.txt").output();
        assert_eq!(std::fs::read_to_string(output["path"].as_str().unwrap()).unwrap(), "HÉLLO HÉLLO ");
    });
}
