//! Large values and long runs.

use std::collections::HashSet;
use std::time::Instant;

use serde_json::json;

use super::{Queue, next_line};
use crate::address;
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has, wait_until};

const FIVE_MB: usize = 5_000_000;

/// The text goes into the run, out in a call, back in its result, through a file and out of the run.
const ROUND_TRIP: &str = r#"
    flow main(text: string) -> { text: string, copy: file } {
      node post: http { method: "POST", url: "URL/mirror", body: { text: text } }
      node save: writeText { name: "copy.txt", text: post.text }
      output: { text: post.text, copy: save.file }
    }"#;

const MANY_CALLS: &str = r#"
    flow main(count: int, concurrency: int(1..10000)) -> int {
      node all: for n in range(count) {
        concurrency: concurrency
        node get: http<int> { url: "URL/{{ n }}", requestTimeout: 10m }
        output: get.value
      }
      output: sum(all)
    }"#;

fn mirror() -> Server {
    Server::start(|seen| Reply::text(&seen.body["text"].as_str().unwrap().to_uppercase()))
}

fn numbers() -> Server {
    Server::start(|seen| Reply::text(&seen.path[1..]))
}

fn round_trip(queue: &Queue, bytes: usize) -> Project {
    let (server, text) = (mirror(), "abcde".repeat(bytes / 5));
    let (project, _worker) = (server.project(ROUND_TRIP), queue.worker());
    project.write("input.json", json!({ "text": text }).to_string());
    let output = queue.flow(&project, "run main.flow --id ID --input @input.json").output();
    assert!(output["text"] == text.to_uppercase());
    assert!(std::fs::read_to_string(output["copy"]["path"].as_str().unwrap()).unwrap() == text.to_uppercase());
    assert_eq!(server.seen().len(), 1);
    assert!(json!(queue.history("ID")).to_string().len() < 100_000);
    project
}

fn on_s3(key: &str) -> Queue {
    let queue = Queue::without_store();
    let store = format!("s3://flows/{}", queue.name);
    let queue = queue.with("FLOW_TEMPORAL_STORE", &store).with("AWS_ENDPOINT", &address("S3_URL"));
    queue.with("AWS_ALLOW_HTTP", "true").with("AWS_ACCESS_KEY_ID", "flow").with("AWS_SECRET_ACCESS_KEY", key)
}

/// Each of `count` calls was made once.
fn sums(queue: &Queue, count: usize, concurrency: usize) {
    let server = numbers();
    let (project, _workers) = (server.project(MANY_CALLS), [queue.worker(), queue.worker()]);
    let run =
        queue.flow(&project, &format!("run main.flow --id ID --set count={count} --set concurrency={concurrency}"));
    assert_eq!(run.output(), count * (count - 1) / 2);
    assert_eq!((server.paths().len(), HashSet::<String>::from_iter(server.paths()).len()), (count, count));
}

#[test]
fn a_value_of_five_megabytes_goes_by_reference() {
    let queue = Queue::new();
    let project = round_trip(&queue, FIVE_MB);
    let storeless = Queue { name: queue.name.clone(), ..Queue::without_store() };
    assert_has(&storeless.flow(&project, "show ID").error("CONFIGURATION_ERROR"), "--temporal-store");
    let elsewhere = Queue { name: queue.name.clone(), ..Queue::new() };
    assert_has(&elsewhere.flow(&project, "show ID").error("NOT_FOUND"), &queue.store.path().display().to_string());
    for value in std::fs::read_dir(queue.store.path().join("v1/values")).unwrap() {
        std::fs::write(value.unwrap().path(), "{}").unwrap();
    }
    assert_has(&queue.flow(&project, "show ID").error("CONFIGURATION_ERROR"), "does not match its checksum");
}

#[test]
fn a_run_waits_for_a_worker_that_has_the_store() {
    let (queue, project) = (Queue::new(), Project::new("flow main(text: string) -> int { output: len(text) }"));
    project.write("input.json", json!({ "text": "x".repeat(100_000) }).to_string());
    let storeless = queue.worker_with("worker", &[("FLOW_TEMPORAL_STORE", "")]);
    let mut run = queue.start(&project, "run main.flow --input @input.json");
    while !next_line(&mut run).contains("give every worker and client the same --temporal-store") {
        assert!(run.child().try_wait().unwrap().is_none());
    }
    drop(storeless);
    let _worker = queue.worker();
    assert_eq!(run.wait().output(), 100_000);
}

#[test]
fn values_and_files_go_through_s3() {
    let queue = on_s3(&address("S3_KEY"));
    // Over 10 MiB, a file is uploaded in parts.
    round_trip(&queue, 11_000_000);
    let kept =
        |folder| std::fs::read_dir(format!("{}/{}/v1/{folder}", address("S3_FOLDER"), queue.name)).unwrap().count();
    assert_eq!((kept("files"), kept("values")), (1, 5));
    let refusal = on_s3("wrong").flow(&Project::new(""), "worker").error("CONFIGURATION_ERROR");
    assert_has(&refusal, "the store s3://flows/");
    assert_has(&refusal, "403");
}

#[test]
fn without_a_store_what_needs_one_says_what_to_set() {
    let source = r#"
        flow given(text: string) {}
        flow read(letter: file) {}
        flow written() { node save: writeText { name: "a.txt", text: "a" } }
        flow fetched() -> int { node get: http { url: "URL/large" }, output: len(get.text) }
        flow sent() { node post: http { method: "POST", url: "URL", body: large() } }
        flow made() -> string { output: large() }
        fn large() -> string = join([join(range(2000)) for n in range(200)])"#;
    let (server, queue) = (Server::start(|_| Reply::text(&"x".repeat(2_000_000))), Queue::without_store());
    let (project, worker) = (server.project(source), queue.worker());
    project.write("input.json", json!({ "text": "x".repeat(2_000_000) }).to_string());
    let cases = [
        ("given --input @input.json", "the program with its input takes 1.9 MiB"),
        ("read --set letter=main.flow", "the file main.flow"),
        ("written", "the file a.txt"),
        ("fetched --id ID", "this call's result takes 1.9 MiB"),
        ("sent", "this call takes"),
        ("made", "the run's output takes"),
    ];
    for (arguments, what) in cases {
        let refusal = queue.flow(&project, &format!("run main.flow --flow {arguments}")).error("CONFIGURATION_ERROR");
        assert_has(&refusal, what);
        assert_has(&refusal, "--temporal-store FOLDER or s3://BUCKET/PREFIX");
    }
    drop(worker);
    let queue = queue.with_folder();
    let _worker = queue.worker();
    assert_eq!(queue.flow(&project, "resume ID").output(), 2_000_000);
}

#[test]
fn calls_that_together_pass_the_limit_of_a_message_start_in_turns() {
    let source = r#"
        flow main(text: string) -> int {
          node all: for n in range(12) {
            concurrency: 12
            node post: http { method: "POST", url: "URL/{{ n }}", body: text }
            output: 1
          }
          output: sum(all)
        }"#;
    let (server, queue) = (numbers(), Queue::without_store());
    let (project, _worker) = (server.project(source), queue.worker());
    project.write("input.json", json!({ "text": "x".repeat(500_000) }).to_string());
    assert_eq!(queue.flow(&project, "run main.flow --input @input.json").output(), 12);
    assert_eq!(server.seen().len(), 12);
}

#[test]
fn a_long_run_continues_as_new_with_its_requests_and_timers() {
    let source = r#"
        flow main() -> { length: int, by: string?, expired: string? } {
          node gate: approval { message: "Open all along." }
          node brief: approval { message: "Expires.", maxWait: 4s }
          node nap: sleep { duration: 4s }
          node all: for n in range(100) {
            concurrency: 5
            node get: http { url: "URL/{{ n }}" }
            output: get.text
          }
          output: { length: len(join(all)), by: gate.by, expired: errorOf(brief).errorType }
        }"#;
    let (server, queue) = (Server::start(|_| Reply::text(&"x".repeat(2000))), Queue::new().with_short_histories());
    let (project, _worker) = (server.project(source), queue.worker());
    let waiting = queue.flow(&project, "run main.flow --id ID --events events.jsonl").with_code(3).json();
    assert_eq!(waiting["requests"].as_array().unwrap().len(), 1);
    let done = project.lines("events.jsonl").into_iter().filter(|event| event["type"] == "node.completed");
    assert_eq!(done.count(), 102);
    let output = queue.flow(&project, "approve ID --by ana").output();
    assert_eq!(output, json!({ "length": 200_000, "by": "ana", "expired": "APPROVAL_TIMEOUT" }));
    assert_eq!((server.paths().len(), HashSet::<String>::from_iter(server.paths()).len()), (100, 100));
    wait_until(|| queue.executions() > 4);
    assert!(queue.history("ID")[0].to_string().len() < 100_000, "the log is carried by reference");
    let shown = queue.flow(&project, "show ID --json").output();
    let all = shown["steps"].as_array().unwrap().iter().find(|step| step["name"] == "all").unwrap();
    assert_eq!(all["steps"].as_array().unwrap().len(), 100);
    assert_eq!(queue.flow(&project, "runs --json").output().as_array().unwrap().len(), 1);
}

#[test]
fn a_short_log_is_carried_without_a_store() {
    sums(&Queue::without_store().with_short_histories(), 60, 2);
}

#[test]
#[ignore = "takes minutes"]
fn twenty_thousand_calls() {
    let count = std::env::var("CALLS").map_or(20_000, |count| count.parse().unwrap());
    let (queue, start) = (Queue::new(), Instant::now());
    // All at once, which is more than Temporal lets a workflow have pending.
    sums(&queue, count, 10_000);
    println!("{count} calls in {:.0?}, over {} executions", start.elapsed(), queue.executions());
}
