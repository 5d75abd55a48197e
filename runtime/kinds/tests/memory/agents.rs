//! An agent's `memory` and `knowledge`.

use serde_json::json;

use super::home::*;
use crate::support::Sim;

const DOCS: &str = r#"
/// About pets.
resource docs: semanticMemory { ai <- e, collection: "docs", scope: "ada" }
resource hidden: semanticMemory { ai <- e, collection: "docs", scope: "bob" }
resource chat: session { key: "k" }
resource board: blackboard<int> {}
"#;

fn library() -> Home {
    let body = r#"node a: docs.store { text: "cat food", metadata: { source: "a.md" } }
        node b: docs.store { text: "cat and dog" }
        node c: docs.store { text: "fish" }
        node d: hidden.store { text: "cat secret" }
        output: null"#;
    let mut home = Home::new();
    home.run(flow(DOCS, body), []).output();
    home
}

fn asking(items: &str, fields: &str) -> Sim {
    agent(&format!("{EMBEDDER}{DOCS}{items}"), fields)
}

fn passages(text: &str) -> Vec<&str> {
    text.split("<passage ").skip(1).map(|rest| rest.lines().nth(1).unwrap()).collect()
}

#[test]
fn the_best_passages_of_its_own_scope_go_before_the_prompt() {
    let mut home = library();
    let cases: [(&str, &[&str]); 5] = [
        ("", &["cat food", "cat and dog", "fish"]),
        ("retrieveTopK: 1", &["cat food"]),
        ("minSimilarity: 0.7", &["cat food", "cat and dog"]),
        ("maxKnowledgeChars: 11", &["cat food", "cat"]),
        ("autoRetrieve: false", &[]),
    ];
    for (fields, expected) in cases {
        let run = home.run(asking("", &format!("knowledge <- [docs], prompt: \"cat?\", {fields}")), [says("ok")]);
        assert_eq!((&*passages(run.last_said(0)), run.offered(0)), (expected, vec!["searchKnowledge"]), "{fields}");
        assert!(run.last_said(0).ends_with("cat?"));
        assert_eq!(run.column("history", "content"), json!(["cat?", "ok"]));
    }
}

#[test]
fn the_search_tool_cannot_leave_its_scope() {
    let fields = "knowledge <- [docs], autoRetrieve: false, minSimilarity: 0.9";
    let asks = calls(&[
        ("searchKnowledge", r#"{"query": "cat secret"}"#),
        ("searchKnowledge", r#"{"query": "cat", "scope": "bob"}"#),
        ("searchKnowledge", r#"{"query": "dog"}"#),
    ]);
    let run = library().run(asking("", fields), [asks, says("ok")]);
    assert_has(&run.asked()[0].tools[0].description, "About pets.");
    assert_eq!(run.said(1)[2], "<passage source=\"a.md\">\ncat food\n</passage>");
    assert_eq!(run.said(1)[4], "Nothing was found.");
    assert!(!run.said(1).concat().contains("cat secret"));
    assert_eq!(run.output()["toolsCalled"][0]["result"][0]["source"], "a.md");
}

#[test]
fn a_guardrail_knows_the_built_in_tools() {
    let guard = r#"resource g: guardrail { blockedTools: ["writeBlackboard"] }
        resource second: blackboard { board: "second" }"#;
    let write = call("writeBlackboard_second", r#"{"section": "s", "key": "k", "value": 1}"#);
    let run = Home::new().run(asking(guard, "memory <- [board, second], guardrails <- [g]"), [write, says("ok")]);
    assert_eq!(run.offered(0).len(), 4);
    assert_eq!(run.column("violations", "tool"), json!(["writeBlackboard_second"]));
}

#[test]
fn agents_share_a_typed_blackboard_through_tools() {
    let mut home = Home::new();
    let writes = calls(&[
        ("writeBlackboard", r#"{"section": "s", "key": "k", "value": 7}"#),
        ("writeBlackboard", r#"{"section": "t", "key": "k", "value": 8}"#),
        ("writeBlackboard", r#"{"section": "s", "key": "bad", "value": "seven"}"#),
    ]);
    assert_has(home.run(asking("", "memory <- [board]"), [writes, says("ok")]).last_said(1), "expected int");
    let run = home.run(asking("", "memory <- [board]"), [call("readBlackboard", r#"{"section": "s"}"#), says("ok")]);
    assert_eq!(run.system(0), "<memory name=\"board\">\nt / k: 8\ns / k: 7\n</memory>");
    assert_eq!(run.last_said(1), r#"[{"section":"s","key":"k","value":7}]"#);
}

#[test]
fn a_turn_is_recorded_once_without_its_context_and_passages() {
    let mut home = library();
    let fields = r#"knowledge <- [docs], memory <- [chat, chat], context: "A VIP", prompt: "cat?""#;
    home.run(asking("", fields), [says("Meow.")]);
    assert_eq!(home.run(asking("", "memory <- [chat]"), [says("ok")]).said(0), ["cat?", "Meow.", "Help"]);
}

#[test]
fn semantic_episodic_and_buffer_memories_record_and_recall() {
    let items = r#"resource past: episodicMemory { collection: "c" }
        resource recent: contextBuffer { key: "k" }"#;
    let mut home = Home::new();
    let turn = |prompt| asking(items, &format!("memory <- [docs, past, recent], tools <- [echo], prompt: {prompt:?}"));
    home.run(turn("Name my cat"), [call("echo", r#"{"text":"x"}"#), says("Tom")]);
    let run = home.run(turn("My cat?"), [says("Tom")]);
    assert_eq!(run.system(0), "<memory name=\"recent\">\nuser: Name my cat\nassistant: Tom\n</memory>");
    assert_has(run.last_said(0), "<passage source=\"conversation\">\nUser: Name my cat\nAssistant: Tom\n");
    assert_has(run.last_said(0), "Task: Name my cat\nDecisions: echo({\"text\":\"x\"})\nSucceeded: Tom\n");
    assert_eq!(run.offered(0), ["echo"]);
}

#[test]
fn a_working_memory_carries_one_agent_s_answer_to_the_next() {
    let body = r#"resource w: workingMemory<int> {}
        node count: agent<int> { ai <- m, memory <- [w], prompt: "Count" }
        node tell: agent { ai <- m, memory <- [w], prompt: "Tell" }
        node got: w.get { key: "count" }
        count -> tell -> got
        output: got.value"#;
    let run = Home::new().run(flow("", body), [says("3"), says("Three")]);
    assert_eq!((run.output(), run.system(1)), (json!(3), "<memory name=\"w\">\ncount: 3\n</memory>"));
    assert_has(run.warnings(), "the agent's answer does not fit its type");
}

#[test]
fn a_subagent_has_its_own_memory_and_a_delegate_only_the_blackboard() {
    let mut home = library();
    let helper = "/// Helps.\nresource helper: subagent { memory <- [chat], knowledge <- [docs], retrieveTopK: 1 }";
    let ask = || [call("helper", r#"{"prompt": "fish?"}"#), says("Yes."), says("ok")];
    home.run(asking(helper, "tools <- [helper]"), ask());
    let run = home.run(asking(helper, "tools <- [helper]"), ask());
    assert_eq!((&run.said(1)[..2], passages(run.last_said(1))), (&["fish?", "Yes."][..], vec!["fish"]));

    let mut home = Home::new();
    let parent = || asking("", r#"memory <- [chat, board], mode: "auto""#);
    home.run(parent(), [says("One.")]);
    let run = home.run(parent(), [call("delegate", r#"{"prompt": "Part"}"#), says("Done."), says("Two.")]);
    assert_eq!((run.said(1), run.offered(1)), (vec!["Part"], vec!["readBlackboard", "writeBlackboard"]));
    assert_eq!(home.run(parent(), [says("ok")]).said(0), ["Help", "One.", "Help", "Two.", "Help"]);
}

#[test]
fn a_flow_recalls_and_appends_whatever_memory_it_is_given() {
    let items = r#"resource g: knowledgeGraph { name: "g" }
        flow twice(any: memory) -> json {
          node first: any.append { prompt: "A cat?", response: "Tom" }
          node second: any.append { prompt: "A dog?", response: "Rex" }
          node past: any.recall { query: "cat", retrieveTopK: 1 }
          first -> second -> past
          output: [len(past.history), past.context]
        }"#;
    let run = |name: &str| {
        let body = format!("node n: twice {{ any <- {name} }}\noutput: n");
        Home::new().run(flow(&format!("{DOCS}{items}"), &body), [])
    };
    assert_eq!(run("chat").output(), json!([4, ""]));
    assert_eq!(passages(run("docs").output()[1].as_str().unwrap()), ["User: A cat?"]);
    assert_has(run("g").warnings(), "Could not update `g`: it has no model");
}

#[test]
fn steps_in_a_loop_record_one_turn() {
    let body = r#"node all: loop s: { history: [Message], done: bool } = { history: [], done: false } {
          until: s.done
          max: 5
          node a: agent { ai <- m, tools <- [echo], memory <- [chat], prompt: "Go", history: s.history, step: true }
          output: { history: a.history, done: a.success }
        }
        output: null"#;
    let mut home = Home::new();
    home.run(flow(DOCS, body), [call("echo", "{text: 'a'}"), says("One.")]);
    let run = home.run(flow(DOCS, body), [call("echo", "{text: 'b'}"), says("Two.")]);
    assert_eq!(run.said(1), ["Go", "One.", "Go", "", "b"]);
}

#[test]
fn personal_data_reaches_no_model_and_with_redact_no_store() {
    for (pii, stored) in [("mask", "cat ada@example.com"), ("redact", "cat [REDACTED_EMAIL]")] {
        let items = r#"resource facts: session<{ mail: string }> { key: "f", recentTurns: 1 }"#;
        let fields = format!(r#"memory <- [facts, docs], pii: "{pii}", prompt: "cat ada@example.com""#);
        let mut home = Home::new();
        home.run(asking(items, &fields), [says("ok"), says("{mail: 'x'}")]);
        let run = home.run(asking(items, &fields), [says("ok"), says("Summary"), says("{mail: 'x'}")]);
        let sent = [run.said(0), run.said(1), run.said(2), run.embedded()].concat().concat();
        assert!(sent.contains("EMAIL") && !sent.contains("ada@"), "{sent}");
        let recall = flow(&format!("{DOCS}{items}"), "node r: facts.recall {}\noutput: r.history[0].content");
        assert_eq!(home.run(recall, []).output(), stored);
    }
}

#[test]
fn the_result_lists_each_passage_that_the_model_was_given_once() {
    let mut home = library();
    let asks = calls(&[("searchKnowledge", r#"{"query": "fish"}"#), ("searchKnowledge", r#"{"query": "cat"}"#)]);
    let run = home.run(asking("", r#"knowledge <- [docs], prompt: "cat?", retrieveTopK: 1"#), [asks, says("ok")]);
    assert_eq!(run.column("passages", "text"), json!(["cat food", "fish"]));
    assert_eq!(run.column("passages", "source"), json!(["a.md", "docs"]));

    // The third is past the cut.
    let fields = "knowledge <- [docs], autoRetrieve: false, maxToolResultChars: 100";
    let run = home.run(asking("", fields), [calls(&[("searchKnowledge", r#"{"query": "cat"}"#)]), says("ok")]);
    assert_eq!(run.column("passages", "text"), json!(["cat food", "cat and dog"]));
}

#[test]
fn the_passages_of_an_agent_that_redacts_are_redacted() {
    let body = r#"node a: docs.store { text: "cat of ann@example.com", metadata: { source: "bo@example.com", n: 1 } }
        output: null"#;
    let mut home = Home::new();
    home.run(flow(DOCS, body), []).output();
    let run = home.run(asking("", r#"knowledge <- [docs], prompt: "cat?", pii: "redact""#), [says("ok")]);
    assert_eq!(run.column("passages", "text"), json!(["cat of [REDACTED_EMAIL]"]));
    assert_eq!(run.column("passages", "metadata"), json!([{ "source": "[REDACTED_EMAIL]", "n": 1 }]));
    assert!(!run.output().to_string().contains("example.com"));
}

#[test]
fn a_session_keeps_no_image_of_a_tool() {
    let items = r#"resource whole: session { key: "k", keepToolCalls: true }
        /// Draws.
        flow draw() -> file {
          node chart: writeText { name: "chart.png", text: "a" }
          output: chart.file
        }"#;
    let (mut home, fields) = (Home::new(), "memory <- [whole], tools <- [draw]");
    let run = home.run(asking(items, fields), [calls(&[("draw", "{}")]), says("ok")]);
    assert_eq!(run.asked()[1].messages[2].tool_images.len(), 1);
    let run = home.run(asking(items, fields), [says("ok")]);
    assert_has(run.said(0)[2], "chart.png");
    assert!(run.asked()[0].messages[2].tool_images.is_empty());
}
