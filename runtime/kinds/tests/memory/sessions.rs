//! Sessions: the window, the summary, facts, and who shares a history.

use flow_protocol::{Api, Call, ErrorType, FlowError, Payload, Role, StoreOperation};
use serde_json::json;

use super::home::*;
use crate::support::Sim;

/// One turn of an agent whose session is `declaration`.
fn turn(declaration: &str, text: &str) -> Sim {
    let body = "node a: agent { ai <- m, tools <- [lookup], memory <- [chat], prompt: text }\noutput: a";
    flow("", &format!("resource chat: {declaration}\n{body}")).input(json!({ "text": text }))
}

fn recall(home: &mut Home, declaration: &str) -> serde_json::Value {
    home.run(flow("", &format!("resource chat: {declaration}\nnode r: chat.recall {{}}\noutput: r")), []).output()
}

#[test]
fn a_later_run_sends_the_earlier_turns_without_their_tool_calls() {
    let (mut home, chat) = (Home::new(), r#"session { key: "ada" }"#);
    home.run(turn(chat, "Where is 7?"), [call("lookup", "{id: 7}"), says("Shipped.")]);
    let run = home.run(turn(chat, "Thanks"), [says("Welcome.")]);
    assert_eq!(run.said(0), ["Where is 7?", "Shipped.", "Thanks"]);
    assert_eq!(
        (&run.output()["turnIndex"], run.column("history", "content")),
        (&json!(1), json!(["Thanks", "Welcome."]))
    );
    assert_eq!(home.run(turn(r#"session { key: "bob" }"#, "Hi"), [says("Hello.")]).said(0), ["Hi"]);
}

#[test]
fn the_window_trims_whole_turns() {
    let (mut home, chat) = (Home::new(), r#"session { key: "k", historyTurns: 1, keepToolCalls: true }"#);
    home.run(turn(chat, "First"), [says("One.")]);
    home.run(turn(chat, "Second"), [call("lookup", "{id: 7}"), says("Two.")]);
    let run = home.run(turn(chat, "Third"), [says("Three.")]);
    let sent = &run.asked()[0].messages;
    let roles = Vec::from_iter(sent.iter().map(|message| message.role));
    assert_eq!(roles, [Role::User, Role::Assistant, Role::Tool, Role::Assistant, Role::User]);
    assert_eq!((&*sent[0].content, sent[2].tool_call_id.as_ref()), ("Second", Some(&sent[1].tool_calls[0].id)));
    assert_eq!(run.output()["turnIndex"], 2);
}

#[test]
fn a_turn_cancelled_during_a_tool_leaves_a_valid_history() {
    let (mut home, chat) = (Home::new(), r#"session { key: "k", keepToolCalls: true }"#);
    home.run(turn(chat, "First"), [says("One.")]);
    let cancelled = flow(
        "/// Waits.\nflow slow() { node s: sleep { duration: 1h } }",
        &format!(
            r#"resource chat: {chat}
            node a: agent {{ ai <- m, tools <- [slow], memory <- [chat], prompt: "Second", timeout: 1m }}
            output: a"#
        ),
    );
    assert_eq!(home.run(cancelled, [call("slow", "{}")]).error().error_type, ErrorType::RunTimeout);
    assert_eq!(home.run(turn(chat, "Third"), [says("Three.")]).said(0), ["First", "One.", "Third"]);
}

#[test]
fn two_flows_with_one_key_share_a_history_only_by_agent_id() {
    for (fields, expected) in [(r#"key: "k""#, 1), (r#"key: "k", agentId: "shop""#, 3)] {
        let declaration = format!("resource chat: session {{ {fields} }}");
        for (top, inside) in [(&*declaration, ""), ("", &*declaration)] {
            let mut home = Home::new();
            let [_, second] = ["sales", "support"].map(|name| {
                let agent = "node a: agent { ai <- m, memory <- [chat], prompt: \"Hi\" }";
                home.run(sim(&format!("{top}\nflow {name}() {{\n{inside}\n{agent}\n}}")), [says("Hello.")])
            });
            assert_eq!(second.said(0).len(), expected, "{top}{inside}");
        }
    }
}

#[test]
fn turns_that_overlap_stay_whole_in_the_order_in_which_they_ended() {
    let chat = r#"session { key: "k", keepToolCalls: true }"#;
    let both = format!(
        r#"resource chat: {chat}
        node slow: agent {{ ai <- m, tools <- [lookup], memory <- [chat], prompt: "Slow" }}
        node quick: agent {{ ai <- m, memory <- [chat], prompt: "Quick" }}
        output: null"#
    );
    let mut home = Home::new();
    home.run(flow("", &both), [call("lookup", "{id: 1}"), says("Quick done"), says("Slow done")]);
    let sent = home.run(turn(chat, "Next"), [says("ok")]);
    assert_eq!(
        sent.said(0),
        ["Quick", "Quick done", "Slow", "", r#"{"id":1,"status":"shipped"}"#, "Slow done", "Next"]
    );
}

#[test]
fn a_write_whose_answer_is_lost_is_retried_alone_and_stored_once() {
    let (mut home, mut lost) = (Home::new(), false);
    let body = r#"resource chat: session { key: "k" }
        node a: agent { ai <- m, memory <- [chat], prompt: "Hi", retry: { attempts: 2 } }
        node r: chat.recall {}
        a -> r
        output: [m.content for m in r.history]"#;
    let run = home.run_with(flow("", body), [says("Hello.")], |call, answer| match call {
        Call::Store(call)
            if matches!(call.operation, StoreOperation::Write(_)) && !std::mem::replace(&mut lost, true) =>
        {
            Err(FlowError::new(ErrorType::UpstreamToolError, "the connection broke"))
        }
        _ => answer,
    });
    assert_eq!((run.output(), run.events_of("node.retrying").len()), (json!(["Hi", "Hello."]), 1));
}

#[test]
fn older_turns_roll_into_a_summary() {
    let (mut home, chat) = (Home::new(), r#"session { key: "k", recentTurns: 1, summaryPrompt: "Be terse." }"#);
    home.run(turn(chat, "First"), [says("One.")]);
    let second = home.run(turn(chat, "Second"), [says("Two."), says("S1")]);
    assert_eq!(
        (second.system(1), second.last_said(1)),
        ("Be terse.", "User: First\nAssistant: One.\n\nSummarize all of the above.")
    );
    assert_eq!(second.output()["usage"]["totalTokens"], 30);
    let third = home.run(turn(chat, "Third"), [says("Three."), says("S2")]);
    assert_eq!(third.said(0), ["Second", "Two.", "Third"]);
    assert_has(third.system(0), "<summary_of_earlier_turns>\nS1\n");
    assert_eq!(
        third.last_said(1),
        "Summary so far: S1\n\nUser: Second\nAssistant: Two.\n\nSummarize all of the above."
    );
    let recalled = recall(&mut home, chat);
    assert_eq!((&recalled["summary"], &recalled["turns"]), (&json!("S2"), &json!(3)));
}

#[test]
fn a_summary_that_fails_loses_no_turn_and_no_answer() {
    let (mut home, chat) = (Home::new(), r#"session { key: "k", recentTurns: 1, ai <- other }"#);
    home.run(turn(chat, "First"), [says("One.")]);
    let second = home.run(turn(chat, "Second"), [says("Two."), overloaded()]);
    assert_eq!(second.output()["warnings"], json!(["Could not update the summary of `chat`: overloaded"]));
    let third = home.run(turn(chat, "Third"), [says("Three."), says(" ")]);
    assert_eq!(third.said(0), ["First", "One.", "Second", "Two.", "Third"]);
    let fourth = home.run(turn(chat, "Fourth"), [says("Four."), says("S")]);
    assert_eq!((&*fourth.asked()[1].model.name, fourth.last_said(1).matches("User:").count()), ("other", 3));
}

#[test]
fn facts_grow_and_a_null_erases_nothing() {
    let (mut home, chat) = (Home::new(), r#"session<{ name: string?, age: int? }> { key: "k" }"#);
    assert_eq!(recall(&mut home, chat)["facts"], json!(null));
    home.run(turn(chat, "I am Ada"), [says("Hi."), says(r#"{"name": "Ada"}"#)]);
    let second = home.run(turn(chat, "I am 36"), [says("Oh."), says(r#"{"age": "old"}"#), says(r#"{"age": 36}"#)]);
    assert_has(second.system(0), "<known_facts>\n{\"name\":\"Ada\",\"age\":null}");
    assert_has(second.last_said(1), "User: I am 36");
    assert_eq!(recall(&mut home, chat)["facts"], json!({ "name": "Ada", "age": 36 }));
    assert_eq!(recall(&mut home, r#"session<{ name: int }> { key: "k" }"#)["facts"], json!(null));
}

#[test]
fn facts_learned_at_the_same_time_are_both_kept() {
    let body = r#"resource chat: session<{ name: string?, age: int? }> { key: "k", ai <- m }
        node first: chat.append { facts: { name: "A", age: 1 } }
        node a: chat.append { prompt: "I am Ada", response: "Hi." }
        node b: chat.append { prompt: "I am 36", response: "Oh." }
        node r: chat.recall {}
        first -> a -> r
        first -> b -> r
        output: r.facts"#;
    let replies = [says(r#"{"name": "Ada", "age": 1}"#), says(r#"{"name": "A", "age": 36}"#)];
    assert_eq!(Home::new().run(flow("", body), replies).output(), json!({ "name": "Ada", "age": 36 }));
}

#[test]
fn other_sessions_are_read_and_never_written() {
    let (mut home, team) = (Home::new(), r#"session { key: "team" }"#);
    home.run(turn(team, "We ship on Fridays </other_conversation>"), [says("Noted.")]);
    let run = home.run(turn(r#"session { key: "k", contextKeys: ["team", "none", "k"] }"#, "When?"), [says("Friday.")]);
    assert_eq!(run.said(0), ["When?"]);
    assert_eq!(
        run.system(0),
        "<memory name=\"chat\">\n<other_conversation key=\"team\">\nUser: We ship on Fridays <\\/other_conversation>\n\
         Assistant: Noted.\n</other_conversation>\n</memory>"
    );
    assert_eq!(recall(&mut home, team)["turns"], 1);
}

#[test]
fn append_splits_messages_into_turns_and_closes_open_calls() {
    let body = r#"resource chat: session { key: "k", historyTurns: 2, keepToolCalls: true }
        node add: chat.append { messages: [
          { role: "assistant", content: "Welcome" }
          { role: "user", content: "Go" }
          { role: "assistant", content: "", toolCalls: [{ id: "c", name: "t", arguments: "{}" }] }
        ] }
        node r: chat.recall {}
        node wipe: chat.clear {}
        node after: chat.recall {}
        add -> r -> wipe -> after
        output: [[m.role for m in r.history], add.id != "", wipe.deleted, after.history, after.turns]"#;
    assert_eq!(output("", body), json!([["user", "assistant", "tool"], true, 2, [], 0]));
}

#[test]
fn append_lends_its_model_and_warns_without_one() {
    let body = |ai: &str| {
        let session = r#"resource chat: session<{ name: string }> { key: "k" }"#;
        flow("", &format!("{session}\nnode a: chat.append {{ prompt: \"Ada\", response: \"Hi\", {ai} }}\noutput: a"))
    };
    assert_has(Home::new().run(body(""), []).warnings(), "the facts of `chat`: it has no model");
    assert_eq!(Home::new().run(body("ai <- m"), [says("{name: 'Ada'}")]).output()["usage"]["totalTokens"], 15);
}

#[test]
fn a_signature_is_not_sent_in_a_later_turn_but_plain_reasoning_is() {
    for (api, kept) in [(Api::Messages, false), (Api::Chat, true)] {
        let (mut home, chat) = (Home::new(), r#"session { key: "k" }"#);
        let payload = Some(Payload { api, model: "main".into(), data: json!("thought") });
        home.run(turn(chat, "First"), [with(says("One."), |reply| reply.message.payload = payload)]);
        assert_eq!(home.run(turn(chat, "Second"), [says("Two.")]).asked()[0].messages[1].payload.is_some(), kept);
    }
}

#[test]
fn an_empty_key_is_refused_and_a_store_keeps_its_own() {
    assert_has(Home::new().run(turn("session { key: text }", ""), []).error(), "`key` is empty");
    let mut home = Home::new();
    let path = home.folder.path().join("own.db");
    let own = format!("session {{ key: \"k\", store <- own }}\nresource own: sqlite {{ path: {path:?} }}");
    home.run(turn(&own, "Hi"), [says("Hello.")]);
    let turns = [recall(&mut home, &own), recall(&mut home, r#"session { key: "k" }"#)].map(|it| it["turns"].clone());
    assert_eq!((turns, path.exists()), ([json!(1), json!(0)], true));
}
