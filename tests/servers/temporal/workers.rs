//! Workers that die, stop or are missing, and their calls in flight.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Queue, next_line};
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has, wait_until};

/// A server of one request, whose end the test can see.
pub fn one_call(source: &str) -> (TcpListener, Project) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new(&source.replace("URL", &format!("http://{}", listener.local_addr().unwrap())));
    (listener, project)
}

pub fn accept(listener: &TcpListener) -> TcpStream {
    listener.set_nonblocking(true).unwrap();
    let mut accepted = None;
    wait_until(|| listener.accept().map(|(stream, _)| accepted = Some(stream)).is_ok());
    patient(accepted.unwrap())
}

fn patient(stream: TcpStream) -> TcpStream {
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(Duration::from_secs(120)))).unwrap();
    stream
}

#[test]
fn with_one_of_two_workers_killed_every_run_finishes_and_no_finished_call_is_repeated() {
    const RUNS: usize = 6;
    let source = r#"
        flow main(run: int) -> string {
          node before: for n in range(3) {
            node get: http { url: "URL/before/{{ run }}/{{ n }}" }
            output: get.text
          }
          node held: http { url: "URL/held/{{ run }}", requestTimeout: 1h }
          node gate: http { url: "URL/after/{{ run }}" }
          before -> held -> gate
          output: join(before) + held.text + gate.text
        }"#;
    let server = Server::start(|seen| match seen.path.starts_with("/held") && seen.earlier == 0 {
        true => Reply::never(),
        false => Reply::text(&seen.path),
    });
    let (queue, project) = (Queue::new(), server.project(source));
    let doomed = queue.worker();
    let runs = Vec::from_iter((0..RUNS).map(|run| queue.start(&project, &format!("run main.flow --set run={run}"))));
    (0..RUNS).for_each(|run| server.wait_for(&format!("/held/{run}")));
    let _survivor = queue.worker();
    doomed.process.kill();
    for (n, run) in runs.into_iter().enumerate() {
        assert_eq!(run.wait().output(), format!("/before/{n}/0/before/{n}/1/before/{n}/2/held/{n}/after/{n}"));
    }
    let mut keys: HashMap<String, Vec<String>> = HashMap::new();
    for seen in server.seen() {
        keys.entry(seen.path.clone()).or_default().push(seen.header("idempotency-key").to_owned());
    }
    assert_eq!(keys.len(), RUNS * 5);
    for (path, keys) in keys {
        assert_eq!(keys.len(), if path.starts_with("/held") { 2 } else { 1 }, "{path}");
        assert!(keys.iter().all(|key| !key.is_empty() && *key == keys[0]), "{path}: {keys:?}");
    }
}

#[test]
fn a_worker_that_is_stopped_finishes_its_calls() {
    let (listener, project) = one_call(r#"flow main() -> string { node get: http { url: "URL" }, output: get.text }"#);
    let queue = Queue::new();
    let (mut first, run) = (queue.worker_with("worker --drain 2m", &[]), queue.start(&project, "run main.flow"));
    let mut call = accept(&listener);
    first.process.signal("TERM");
    assert_has(&next_line(&mut first.process), "Stopping");
    let _second = queue.worker();
    assert!(call.read(&mut [0; 4096]).unwrap() > 0);
    call.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nonce").unwrap();
    assert_eq!(run.wait().output(), "once");
    first.process.wait().with_code(0);
}

#[test]
fn a_call_is_dropped_when_its_run_is_cancelled() {
    let source = r#"flow main() { node get: http { url: "URL", requestTimeout: 1h } }"#;
    let ((listener, project), queue) = (one_call(source), Queue::new());
    let _worker = queue.worker();
    for (id, how) in [("ID-a", "flow"), ("ID-b", "temporal")] {
        let run = queue.start(&project, &format!("run main.flow --id {id}"));
        let mut call = accept(&listener);
        match how {
            "flow" => queue.flow(&project, &format!("cancel {id}")).with_code(0),
            _ => queue.temporal(&format!("workflow cancel --workflow-id {id}")),
        };
        assert_has(&run.wait().error("CONFLICT"), "was cancelled");
        call.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn a_call_is_dropped_when_it_times_out() {
    let source = r#"
        flow main(limit: duration) -> string? {
          node get: http { url: "URL", requestTimeout: 1h, timeout: limit }
          node gate: approval { message: "Keeps the run open." }
          output: errorOf(get).errorType
        }"#;
    let ((listener, project), queue) = (one_call(source), Queue::new());
    let _worker = queue.worker();
    listener.set_nonblocking(true).unwrap();
    // On a busy machine, a short limit may pass before the call is made.
    let made = ["1s", "4s", "16s", "64s"].into_iter().find_map(|limit| {
        queue.flow(&project, &format!("run main.flow --id ID-{limit} --set limit={limit}")).with_code(3);
        Some((limit, patient(listener.accept().ok()?.0)))
    });
    let (limit, mut call) = made.unwrap();
    call.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(queue.flow(&project, &format!("approve ID-{limit}")).output(), "RUN_TIMEOUT");
}

#[test]
fn a_run_with_no_worker_says_so_and_goes_on_without_its_client() {
    let source = r#"flow main() -> string { node gate: approval { message: "?" }, output: gate.by ?? "" }"#;
    let (queue, project) = (Queue::new(), Project::new(source));
    let mut run = queue.start(&project, "run main.flow --id ID");
    assert_has(
        &next_line(&mut run),
        &format!("`flow worker --temporal {} --temporal-queue {}`", queue.address, queue.name),
    );
    assert_has(&queue.flow(&project, "show ID").with_code(0).stderr, "waits for a worker");
    run.signal("INT");
    assert_has(&run.wait().with_code(130).stderr, "goes on");

    let worker = queue.worker();
    let request = queue.flow(&project, "resume ID").with_code(3).json()["requests"][0]["id"].take();
    worker.process.kill();
    // Any program can decide, with no worker about, and the first decision counts.
    for input in ["17".into(), json!({ "request": request, "approved": true, "by": "ana" })] {
        queue.temporal(&format!("workflow signal --workflow-id ID --name decide --input {input}"));
    }
    assert_has(&queue.flow(&project, "reject ID").error("CONFLICT"), "already approved by ana");
    let _worker = queue.worker();
    wait_until(|| queue.flow(&project, "show ID --json").output()["output"] == "ana");
}

#[test]
fn a_terminated_run_is_interrupted_and_can_be_resumed() {
    let source = r#"
        flow main() -> string {
          node first: http { url: "URL/first" }
          node gate: approval { message: "?" }
          first -> gate
          output: first.text
        }"#;
    let (server, queue) = (Server::echo(), Queue::new());
    let (project, _worker) = (server.project(source), queue.worker());
    queue.flow(&project, "run main.flow --id ID").with_code(3);
    queue.temporal("workflow terminate --workflow-id ID");
    assert_eq!(queue.flow(&project, "show ID --json").output()["status"], "interrupted");
    queue.flow(&project, "resume ID").with_code(3);
    assert_eq!(queue.flow(&project, "approve ID").output(), "/first");
    assert_eq!(server.paths(), ["/first"]);
    wait_until(|| queue.flow(&project, "runs --json").output()[0]["status"] == "succeeded");
    assert_eq!(queue.flow(&project, "runs --json").output().as_array().unwrap().len(), 1);
}

#[test]
fn a_run_of_an_older_flow_waits_until_it_is_moved_and_one_of_a_newer_is_left_alone() {
    let (queue, project) = (Queue::new(), Project::new("flow main() -> int { output: 7 }"));
    let ir = project.flow(&["compile", "main.flow"]).with_code(0).stdout;
    let flow = serde_json::from_str::<Json>(&ir).unwrap()["program"]["entries"][0].take();
    let card = json!({ "flow": flow, "source": "", "asking": false, "waiting": false });
    project.write("arguments.json", "{}");
    project.write("seeds.json", "[]");
    let start = |id: &str, kind: &str, machine: u32, ir: &str| {
        project.write("head.json", json!({ "machine": machine, "card": card }).to_string());
        project.write("main.json", ir);
        let inputs = ["head", "main", "arguments", "seeds"]
            .map(|name| format!("--input-file {}/{name}.json", project.path().display()));
        queue
            .temporal(&format!("workflow start --workflow-id {id} --task-queue ID --type {kind} {}", inputs.join(" ")));
    };
    start("ID-old", "flow.run.v1", 0, &ir);
    start("ID-machine", "flow.run.v1", 9999, &ir);
    start("ID-ir", "flow.run.v1", flow_machine::MACHINE_VERSION, r#"{"flowIr": 9999}"#);
    start("ID-type", "flow.run.v9999", flow_machine::MACHINE_VERSION, &ir);
    let _worker = queue.worker();
    wait_until(|| queue.flow(&project, "show ID-old").stderr.contains("needs version 0 of Flow's machine"));
    assert_eq!(queue.flow(&project, "resume ID-old").output(), 7);

    wait_until(|| queue.flow(&project, "show ID-machine").stderr.contains("upgrade Flow on the workers"));
    let history = || queue.temporal("workflow show --workflow-id ID-ir").stdout;
    wait_until(|| history().contains("needs version 9999"));
    assert!(!history().contains("WORKFLOW_EXECUTION_FAILED"));
    for id in ["ID-machine", "ID-ir", "ID-type"] {
        assert_has(&queue.flow(&project, &format!("resume {id}")).error("CONFIGURATION_ERROR"), "upgrade Flow");
    }
    assert_eq!(queue.flow(&project, "show ID-machine --json").output()["status"], "running");
}

#[test]
fn tokens_reach_the_client_while_the_reply_streams() {
    let source = r#"
        resource ai: openai { name: "stand-in", baseUrl: "URL/v1" }
        flow main() -> string { node say: llm { ai <- ai, prompt: "Hi", stream: true }, output: say.response }"#;
    let ((listener, project), queue) = (one_call(source), Queue::new());
    project.write("events.jsonl", "");
    let (_worker, run) = (queue.worker(), queue.start(&project, "run main.flow --events events.jsonl"));
    let mut call = accept(&listener);
    assert!(call.read(&mut [0; 4096]).unwrap() > 0);
    let piece = |text: &str, end: Json| {
        format!(
            "data: {}\n\n",
            json!({ "choices": [{ "index": 0, "delta": { "content": text }, "finish_reason": end }] })
        )
    };
    write!(call, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{}", piece("Hé, ", Json::Null)).unwrap();
    wait_until(|| project.read("events.jsonl").contains("node.token"));
    write!(call, "{}data: [DONE]\n\n", piece("there", "stop".into())).unwrap();
    call.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(run.wait().output(), "Hé, there");
    let events = project.lines("events.jsonl");
    assert_eq!(events.iter().filter_map(|event| event["text"].as_str()).collect::<String>(), "Hé, there");
}
