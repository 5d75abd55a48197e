//! `flow run`: choosing a flow, its input, its result, its events and its exit status.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::server::{CHAT, Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const ORDER: &str = r#"
type Order = { id: string, lines: [{ quantity: int(1..9) }] }
flow main(order: Order, note: string = "none", rush: bool = false) -> string {
  node post: http { method: "POST", url: "URL/orders/{{ order.id }}" }
  output: "{{ post.text }} {{ note }} {{ rush }}"
}"#;

#[test]
fn input_comes_from_text_a_file_or_stdin_and_set_wins() {
    let server = Server::echo();
    let project = server.project(ORDER);
    let input = r#"{"order": {"id": "a/b", "lines": []}, "note": "first"}"#;
    let ended = project.run(&["--input", input]);
    assert_eq!((&*ended.stdout, &*ended.stderr), ("\"/orders/a%2Fb first false\"\n", ""));

    project.write("input.json", format!("\u{feff}{}\r\n", input.replace(", ", ",\r\n")));
    let output = project.run(&["--input", "@input.json", "--set", "note=007", "--set", "rush=true"]).output();
    assert_eq!(output, "/orders/a%2Fb 007 true");

    let mut process =
        Process::start(project.command(FLOW).args(["run", "main.flow", "--input", "-"]).stdin(Stdio::piped()));
    process.child().stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert_eq!(process.wait().output(), "/orders/a%2Fb first false");
}

#[test]
fn bad_input_starts_nothing_and_calls_nothing() {
    let server = Server::echo();
    let project = server.project(ORDER);
    let misfit = r#"{"order": {"id": "1", "lines": [{"quantity": 1}, {"quantity": 12}]}}"#;
    assert_has(&project.run(&["--input", misfit]).error("VALIDATION_ERROR"), "`order.lines[1].quantity`");
    assert_has(
        &project.run(&[]).error("VALIDATION_ERROR"),
        "`order`: missing; expected Order. Give it with --set order=",
    );
    assert_has(&project.run(&["--set", "ordr=1"]).error("VALIDATION_ERROR"), "the parameters are `order: Order`");

    project.write("deep.json", "[".repeat(50_000));
    project.write("binary.json", [0xff, 0x00, 0xfe]);
    for input in ["{", "", "@deep.json", "@binary.json", "@absent.json", "deep.json"] {
        let ended = project.run(&["--input", input]).with_code(2);
        assert_eq!(ended.stdout, "");
        assert_has(&ended.stderr, "error:");
    }
    project.run(&["--set", "order"]).with_code(2);
    project.run(&["--set", r#"order={"id":"1","lines":[]}"#, "--id", "a b"]).error("VALIDATION_ERROR");

    project.write("main.flow", server.source(&ORDER.replace("post.text", "post.txt")));
    assert_has(&project.run(&[]).with_code(1).stderr, "txt");
    assert_eq!(server.paths(), [""; 0]);
    assert_eq!(project.flow(&["runs", "--json"]).output(), json!([]));
}

#[test]
fn the_flow_is_the_named_one_or_main_or_the_only_one() {
    let one = "flow one() -> int { output: 1 }\n";
    let two = format!("{one}flow two() -> int {{ output: 2 }}\n");
    assert_eq!(Project::new(one).run(&[]).output(), 1);
    assert_eq!(Project::new(&two).run(&["--flow", "two"]).output(), 2);
    assert_eq!(Project::new(&two.replace("two", "main")).run(&[]).output(), 2);
    assert_has(&Project::new(&two).run(&[]).with_code(2).stderr, "--flow: one, two");
    assert_has(&Project::new(&two).run(&["--flow", "three"]).with_code(2).stderr, "one, two");
    let connected = Project::new("flow f(ai: model) -> int { output: 1 }");
    assert_has(&connected.run(&[]).with_code(2).stderr, "the connector `ai: model`");
}

#[test]
fn compiled_ir_runs_like_its_source() {
    let project = Project::new("flow main(n: int) -> int { output: n + 1 }");
    project.flow(&["compile", "main.flow", "-o", "main.json"]).with_code(0);
    assert_eq!(project.flow(&["run", "main.json", "--set", "n=1"]).output(), 2);
    project.write("main.json", [0xff, 0xfe, b'{', 0]);
    assert_has(&project.flow(&["run", "main.json"]).with_code(2).stderr, "cannot read main.json: it is not UTF-8");
}

#[test]
fn a_failed_run_prints_its_error() {
    let server = Server::start(|_| Reply::status(404));
    let project = server.project(r#"flow main() -> int { node get: http { url: "URL/gone" }, output: get.status }"#);
    let error = project.run(&[]).with_code(1).json();
    assert_eq!((&error["status"], &error["errorType"]), (&json!("failure"), &json!("NOT_FOUND")));
    assert_eq!((&error["node"], &error["details"]["status"]), (&json!("get"), &json!(404)));
}

#[test]
fn an_unset_secret_is_named_first_and_a_set_one_is_stored_nowhere() {
    let server = Server::start(|seen| Reply::text(&format!("{} {}", seen.header("x-a"), seen.header("x-b"))));
    let project = server.project(
        r#"flow main(token: secret) -> string {
          node first: http { url: "URL/first" }
          node second: http { url: "URL/second", headers: { "x-a": secret("FLOW_TEST_A"), "x-b": token } }
          first -> second
          output: second.text
        }"#,
    );
    let arguments = ["run", "main.flow", "--set", r#"token={"env":"FLOW_TEST_B"}"#, "--events", "events.jsonl"];
    assert_has(&project.flow(&arguments).error("CONFIGURATION_ERROR"), "FLOW_TEST_A, FLOW_TEST_B");
    assert_has(&project.run(&["--set", "token=plain"]).error("VALIDATION_ERROR"), r#"{"env": "NAME"}"#);
    assert_eq!(server.paths(), [""; 0]);

    let secrets = [("FLOW_TEST_A", "hunter2-alpha"), ("FLOW_TEST_B", "hunter2-beta")];
    let ended = Process::start(project.command(FLOW).args(arguments).envs(secrets)).wait().with_code(0);
    assert_eq!(server.seen()[1].header("x-b"), "hunter2-beta");
    let journal = std::fs::read(project.path().join(".flow/journal.db")).unwrap();
    let stored = [&*String::from_utf8_lossy(&journal), &project.read("events.jsonl"), &ended.stdout].concat();
    assert!(stored.contains("FLOW_TEST_B") && !stored.contains("hunter2"));
}

#[test]
fn a_file_goes_in_as_a_path_and_comes_out_with_one() {
    let project = Project::new(
        r#"flow main(source: file) -> file {
          node read: readText { file: source }
          node write: writeText { name: "loud-{{ source.name }}", text: upper(read.text) }
          output: write.file
        }"#,
    );
    project.write("note.txt", "hello");
    let file = project.run(&["--set", "source=note.txt"]).output();
    assert_eq!((&file["name"], &file["size"]), (&json!("loud-note.txt"), &json!(5)));
    assert_eq!(project.read(file["path"].as_str().unwrap()), "HELLO");
    assert_has(&project.run(&["--set", "source=absent.txt"]).error("VALIDATION_ERROR"), "absent.txt");
}

#[test]
fn a_folder_may_have_a_number_for_a_name() {
    let project = Project::new("flow main(pages: [file]) -> [string] { output: [page.name for page in pages] }");
    project.write("2024/a.txt", "a");
    assert_eq!(project.run(&["--set", "pages=2024"]).output(), json!(["2024/a.txt"]));
    assert_eq!(project.run(&["--set", r#"pages=["2024/a.txt"]"#]).output(), json!(["a.txt"]));
}

#[test]
fn events_come_in_order_with_streamed_tokens() {
    let server = Server::start(|_| Reply::streams(&["Hel", "lo"]));
    let project = server.project(
        r#"flow main() -> string {
          node greet: llm { ai <- ai, prompt: "Hi", stream: true }
          node never: now { when: greet.response == "" }
          output: greet.response
        }"#,
    );
    project.write("events.jsonl", "left over\n");
    assert_eq!(project.run(&["--id", "r", "--events", "events.jsonl"]).output(), "Hello");
    let events = project.lines("events.jsonl");
    assert!(events.iter().all(|event| event["run"] == "r" && event["format"] == 1));
    let tokens: String = events.iter().filter_map(|event| event["text"].as_str()).collect();
    let mut kinds: Vec<Json> = events.iter().map(|event| json!([event["type"], event["node"]])).collect();
    kinds.dedup();
    let expected =
        [["node.started", "greet"], ["node.token", "greet"], ["node.completed", "greet"], ["node.skipped", "never"]];
    assert_eq!((json!(kinds), &*tokens), (json!(expected), "Hello"));
    assert_eq!(server.count(CHAT), 1);
}

#[test]
fn an_id_is_used_once() {
    let project = Project::new("flow main() -> int { output: 1 }");
    project.run(&["--id", "once"]).with_code(0);
    assert_has(&project.run(&["--id", "once"]).error("CONFLICT"), "once");
}

#[test]
fn no_journal_leaves_nothing_behind_and_cannot_wait() {
    let project = Project::new(
        r#"flow main(ask: bool) -> int { node gate: approval { when: ask, message: "Go?" }, node t: now {}, output: 1 }"#,
    );
    assert_eq!(project.run(&["--no-journal", "--set", "ask=false"]).output(), 1);
    assert_has(&project.run(&["--no-journal", "--set", "ask=true"]).error("CONFIGURATION_ERROR"), "no journal");
    project.flow(&["runs"]).with_code(0);
    assert!(!project.path().join(".flow").exists());
}

#[test]
fn flow_home_moves_the_journal() {
    let project = Project::new("flow main() -> int { output: 1 }");
    let flow =
        |arguments: &[&str]| Process::start(project.command(FLOW).args(arguments).env("FLOW_HOME", "a/b")).wait();
    flow(&["run", "main.flow", "--id", "there"]).with_code(0);
    assert_has(&flow(&["runs"]).stdout, "there");
    assert_eq!(project.read("a/b/.gitignore"), "*\n");
    project.flow(&["show", "there"]).error("NOT_FOUND");
}

#[test]
fn a_timeout_stops_a_flow_that_only_computes() {
    let project = Project::new(
        r#"flow main() -> int {
          node outer: loop a = 0 {
            max: 1000000
            timeout: 50ms
            node inner: loop b = 0 { max: 1000000, output: b + 1 }
            output: inner
          }
          output: outer
        }"#,
    );
    project.run(&[]).error("RUN_TIMEOUT");
}
