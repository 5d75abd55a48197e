//! Memory through the real binary: between processes, through crashes, and in `flow test`.

mod projects;
mod reuse;

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::{Project, assert_has, wait_until};

const CHAT: &str = r#"
resource chat: session { agentId: "a", key: "k", historyTurns: 1000 }

flow main(texts: [string]) {
  node all: for text in texts {
    concurrency: 1
    node say: agent { ai <- ai, memory <- [chat], prompt: text }
  }
}

flow history() -> [string] {
  node past: chat.recall {}
  output: [message.content for message in past.history]
}"#;

fn parrot() -> Server {
    Server::start(|seen| Reply::says(&format!("re {}", seen.said_by("user").last().unwrap())))
}

/// The questions in the history, each of which must be followed by its own answer.
fn questions(project: &Project) -> Vec<String> {
    let history: Vec<String> = serde_json::from_value(project.run(&["--flow", "history"]).output()).unwrap();
    let turns = history.chunks(2).inspect(|turn| assert_eq!(turn[1], format!("re {}", turn[0])));
    turns.map(|turn| turn[0].clone()).collect()
}

#[test]
fn processes_that_share_a_key_add_whole_turns_in_their_own_order() {
    let server = parrot();
    let project = server.project(CHAT);
    let texts = |name: &str| Vec::from_iter((0..5).map(|n| format!("{name}{n}")));
    let running = ["a", "b", "c"]
        .map(|name| project.start(&["run", "main.flow", "--set", &format!("texts={}", json!(texts(name)))]));
    for process in running {
        process.wait().with_code(0);
    }
    let all = questions(&project);
    for name in ["a", "b", "c"] {
        assert_eq!(Vec::from_iter(all.iter().filter(|text| text.starts_with(name)).cloned()), texts(name));
    }
}

#[test]
fn however_a_run_is_killed_each_turn_is_stored_once() {
    let server = parrot();
    let project = server.project(CHAT);
    let texts = Vec::from_iter((0..30).map(|n| format!("t{n}")));
    let input = format!("texts={}", json!(texts));
    let mut command = vec!["run", "main.flow", "--id", "r", "--set", &input];
    let mut random = StdRng::seed_from_u64(6);
    loop {
        let began = server.paths().len();
        let mut process = project.start(&command);
        // The second call shows progress. The turn is stored within the next few milliseconds.
        wait_until(|| server.paths().len() >= began + 2 || process.child().try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_micros(random.random_range(0..15_000)));
        process.kill();
        if project.show("r")["status"] == "succeeded" {
            break;
        }
        command = vec!["resume", "r"];
    }
    assert_eq!(questions(&project), texts);
}

#[test]
fn resuming_a_failed_run_neither_asks_nor_stores_again() {
    let server = Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/send", 0) => Reply::status(503),
        _ => Reply::says("Hello."),
    });
    let project = server.project(
        r#"flow main() -> int {
          resource chat: session { key: "k" }
          node a: agent { ai <- ai, memory <- [chat], prompt: "Hi" }
          node send: http { url: "URL/send" }
          node past: chat.recall {}
          a -> send -> past
          output: len(past.history)
        }"#,
    );
    project.run(&["--id", "r"]).error("UPSTREAM_TOOL_ERROR");
    assert_eq!(project.flow(&["resume", "r"]).output(), 2);
    assert_eq!(server.paths().len(), 3);
}

#[test]
fn each_test_has_empty_memory_and_reaches_no_store() {
    let project = Project::new(
        r#"resource server: postgres { url: secret("UNSET_URL") }
        resource own: sqlite { path: "own.db" }

        flow count(place: store?) -> int {
          resource chat: session { key: "k", store <- place }
          node add: chat.append { prompt: "a", response: "b" }
          node past: chat.recall {}
          add -> past
          output: past.turns
        }

        flow main() -> [int] {
          node plain: count {}, node filed: count { place <- own }
          output: [plain, filed]
        }

        flow everywhere() -> [int] {
          node near: main {}, node far: count { place <- server }
          output: [...near, far]
        }

        test "first": everywhere { expect output == [1, 1, 1] }
        test "second": everywhere { expect output == [1, 1, 1] }"#,
    );
    assert_eq!(project.run(&[]).output(), json!([1, 1]));
    for arguments in [&["test"][..], &["test", "--record"]] {
        assert_has(&project.flow(arguments).with_code(0).stdout, "2 passed, 0 failed");
    }
    assert_eq!(project.run(&[]).output(), json!([2, 2]));
    assert_has(&project.run(&["--flow", "everywhere"]).error("CONFIGURATION_ERROR"), "UNSET_URL");
}

#[test]
fn the_chat_example_remembers_with_a_real_model() {
    let (project, chat) = (Project::new(""), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/chat.flow"));
    let say = |message: &str| project.flow(&["run", chat, "--set", &format!("message={message}")]).output();
    say("My name is Ada, and I live in Oslo.");
    let second = say("Which city do I live in?");
    assert_eq!(second["turn"], 2);
    assert_has(&second["reply"].as_str().unwrap().to_lowercase(), "oslo");
    assert_eq!(project.flow(&["run", chat, "--flow", "forget"]).output(), 2);
}

#[test]
fn an_answer_longer_than_the_embedding_model_reads_is_stored_whole_and_found() {
    let answer = "Refunds of 12, 34 or 56 euros take a week. ".repeat(100)[..4000].to_owned();
    let said = answer.clone();
    let server = Server::start(move |_| Reply::says(&said));
    let project = server.project(
        r#"resource embedder: local { name: "sentence-transformers/all-MiniLM-L6-v2" }
        resource notes: semanticMemory { ai <- embedder, collection: "notes" }
        resource past: episodicMemory { ai <- embedder, collection: "past" }
        flow main() -> [string] {
          node say: agent { ai <- ai, memory <- [notes, past], prompt: "When do I get my money?" }
          node found: notes.search { query: say.response, minSimilarity: 0.5 }
          output: [it.text for it in found.results]
        }"#,
    );
    assert_eq!(project.run(&[]).output(), json!([format!("User: When do I get my money?\nAssistant: {answer}")]));
}

#[test]
fn a_refusal_that_no_shorter_text_mends_is_the_error() {
    let server = Server::start(|_| Reply::json(json!({ "error": { "message": "No such option" } })).with_status(400));
    let project = server.project(
        r#"resource notes: semanticMemory { ai <- ai, collection: "notes" }
        flow main(text: string) { node save: notes.store { text: text } }"#,
    );
    assert_has(
        &project.run(&["--set", &format!("text={}", "word ".repeat(90))]).error("VALIDATION_ERROR"),
        "No such option",
    );
    let lengths = Vec::from_iter(server.seen().iter().map(|seen| seen.body["input"][0].as_str().unwrap().len()));
    assert_eq!(lengths, [450, 225, 112]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_session_is_recalled_with_no_more_reading_than_a_short_one() {
    let bytes_read = |turns: u32| {
        let project = Project::new(
            r#"resource chat: session { agentId: "a", key: "k" }
            flow fill(turns: int) {
              node all: chat.append { messages: [{ role: "user", content: "Turn {{ n }}" } for n in range(turns)] }
            }
            flow main() -> int { node past: chat.recall {}, output: past.turns }"#,
        );
        project.run(&["--no-journal", "--flow", "fill", "--set", &format!("turns={turns}")]).with_code(0);
        // A process's counts take in those of the children that it has waited for.
        let script = r#""$0" run main.flow --no-journal && grep rchar /proc/$$/io; true"#;
        let said = crate::support::Process::start(project.command("sh").args(["-c", script, crate::support::FLOW]))
            .wait()
            .stdout;
        let (recalled, bytes) = said.split_once("rchar:").unwrap();
        assert_eq!(recalled.trim(), turns.to_string());
        bytes.trim().parse::<u64>().unwrap()
    };
    let (short, long) = (bytes_read(100), bytes_read(10_000));
    assert!(long < short * 2, "{long} bytes against {short}");
}

#[test]
fn an_old_entry_with_every_word_is_found_behind_a_thousand_with_one() {
    let project = Project::new(
        r#"resource chat: session { agentId: "a", key: "k" }
        flow main() -> bool {
          let texts = ["The teapot order", ...["Order {{ n }}" for n in range(1100)]]
          node all: chat.append { messages: [{ role: "user", content: text } for text in texts] }
          node find: retrieve { from <- [chat], query: "teapot order", limit: 1 }
          all -> find
          output: "teapot" in (find.results[0].text ?? "")
        }"#,
    );
    assert_eq!(project.run(&[]).output(), true);
}
