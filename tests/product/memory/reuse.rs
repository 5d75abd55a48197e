//! Memories under `--reuse`: a read follows the run's writes, and no write is made twice.

use serde_json::{Value as Json, json};

use crate::server::{Reply, Server};
use crate::support::Project;

/// Embeds every text alike, and answers a chat with the number of its messages.
fn model() -> Server {
    Server::start(|seen| match seen.body["messages"].as_array() {
        Some(messages) => Reply::says(&format!("{} messages", messages.len())),
        None => Reply::json(json!({ "data": [{ "index": 0, "embedding": [0.6, 0.8] }] })),
    })
}

fn main_with(server: &Server, body: &str) -> Project {
    server.project(&format!("flow main(t: string) -> json {{\n{body}\n}}"))
}

fn first(project: &Project) -> Json {
    project.run(&["--id", "first", "--set", "t=old"]).output()
}

fn export(project: &Project) -> String {
    project.flow(&["memory", "export"]).with_code(0).stdout
}

#[test]
fn a_read_sees_the_changed_write_and_an_unchanged_run_writes_nothing() {
    let server = model();
    for (memory, write, read, output, expected) in [
        (r#"contextBuffer { key: "k" }"#, "store { data: t }", "retrieve {}", "r.context", json!("old\nnew")),
        (r#"session { key: "k" }"#, r#"append { prompt: t, response: "." }"#, "recall {}", "r.turns", json!(2)),
        (
            "blackboard {}",
            r#"write { section: "s", key: "k", value: t }"#,
            r#"read { section: "s", key: "k" }"#,
            "r.value",
            json!("new"),
        ),
        (
            r#"semanticMemory { ai <- ai, collection: "c", halfLife: 1d }"#,
            "store { text: t }",
            r#"search { query: "any" }"#,
            "[it.text for it in r.results]",
            json!(["new", "old"]),
        ),
        (
            r#"episodicMemory { collection: "c" }"#,
            r#"record { task: t, outcome: ".", success: true }"#,
            "recent { limit: 1 }",
            "[it.task for it in r.episodes]",
            json!(["new"]),
        ),
        (
            r#"knowledgeGraph { name: "g" }"#,
            r#"store { entity: { id: "ann", name: t } }"#,
            r#"query { text: "ann" }"#,
            "[it.name for it in r.results]",
            json!(["new"]),
        ),
    ] {
        let body =
            format!("resource m: {memory}\nnode w: m.{write}\nnode r: m.{read}\nw -> r\noutput: [w.id, {output}]");
        let project = main_with(&server, &body);
        let (before, stored) = (first(&project), export(&project));
        assert_eq!(project.run(&["--reuse", "first", "--id", "same"]).output(), before, "{memory}");
        assert_eq!(export(&project), stored, "{memory}");
        assert_eq!(project.run(&["--reuse", "same", "--set", "t=new"]).output()[1], expected, "{memory}");
    }
}

#[test]
fn a_buffer_with_no_key_holds_this_runs_items_alone() {
    let body = r#"resource buf: contextBuffer {}
        node a: buf.store { data: "same" }, node b: buf.store { data: t }, node r: buf.retrieve {}
        a -> b -> r
        output: r.context"#;
    let project = main_with(&model(), body);
    assert_eq!(first(&project), "same\nold");
    assert_eq!(project.run(&["--reuse", "first", "--set", "t=new"]).output(), "same\nnew");
    assert_eq!(project.run(&["--reuse", "first"]).output(), "same\nold");
}

#[test]
fn a_clear_is_made_again_only_for_a_changed_write_after_it() {
    let body = r#"resource buf: contextBuffer { key: "k" }
        node wipe: buf.clear {}
        node a: buf.store { data: "before" }, node b: buf.store { data: t }, node c: buf.store { data: "after" }
        node r: buf.retrieve {}
        wipe -> a -> b -> c -> r
        output: r.context"#;
    let project = main_with(&model(), body);
    first(&project);
    project.run(&["--set", "t=other"]).with_code(0);
    let stored = export(&project);
    assert_eq!(project.run(&["--reuse", "first"]).output(), "before\nold\nafter");
    assert_eq!(export(&project), stored);
    assert_eq!(project.run(&["--reuse", "first", "--set", "t=new"]).output(), "before\nnew\nafter");
}

#[test]
fn a_write_that_overwrites_a_changed_one_is_made_again() {
    let body = r#"resource board: blackboard {}
        node a: board.write { section: "s", key: "k", value: t }
        node b: board.write { section: "s", key: "k", value: "done" }
        node r: board.read { section: "s", key: "k" }
        a -> b -> r
        output: r.value"#;
    let project = main_with(&model(), body);
    first(&project);
    assert_eq!(project.run(&["--reuse", "first", "--set", "t=new"]).output(), "done");
    assert_eq!(export(&project).lines().filter(|line| line.contains("k: done")).count(), 3);
}

#[test]
fn an_unchanged_run_of_agents_asks_and_stores_nothing() {
    let server = model();
    let body = r#"resource chat: session { key: "k" }
        resource buf: contextBuffer { key: "k", maxItems: 3, keepRecent: 0 }
        resource notes: semanticMemory { ai <- ai, collection: "c", halfLife: 1d }
        node talk: for n in range(4) {
          concurrency: 1
          node say: agent { ai <- ai, memory <- [chat, buf, notes], prompt: "{{ t }} {{ n }}" }
          output: say.response
        }
        node kept: notes.store { text: t }
        node told: llm { ai <- ai, prompt: kept.id }
        talk -> kept
        output: [talk, told.response]"#;
    let project = main_with(&server, body);
    let (before, stored, calls) = (first(&project), export(&project), server.seen().len());
    assert_eq!(project.run(&["--reuse", "first"]).output(), before);
    assert_eq!((export(&project), server.seen().len()), (stored, calls));
}

#[test]
fn a_run_of_the_first_release_is_reused_with_no_turn_added() {
    let project = Project::new("");
    for name in ["main.flow", "tools.flow", "flow.lock", "home/journal.db", "home/memory.sqlite"] {
        let bytes = std::fs::read(format!("{}/tests/fixtures/1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        project.write(&name.replace("home", ".flow"), bytes);
    }
    let stored = export(&project);
    // A call that is not reused meets this stand-in, as the proxy for the flow's hosts.
    let (proxy, mut command) = (model(), project.command(crate::support::FLOW));
    command.env_clear().env("HTTP_PROXY", &proxy.url).args(["run", "main.flow", "--reuse", "finished"]);
    assert_eq!(crate::support::Process::start(&mut command).wait().output(), "learnt");
    assert_eq!(export(&project), stored);
}
