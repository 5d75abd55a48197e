//! How an agent is asked and how it works: prompts, text mode, steps and modes.

use flow_protocol::Role;
use serde_json::json;

use super::script::*;

#[test]
fn role_skills_and_context_shape_the_prompts() {
    let skill = "/// For money.\nresource refunds: skill { instructions: \"Check the order first.\" }";
    let fields = r#"role: "copilot", systemPrompt: "Be brief.", skills <- [refunds], context: "A VIP", stream: true"#;
    let run = agent(skill, fields).script([says("ok")]);
    assert!(run.system(0).starts_with("You work beside the user"));
    assert!(run.system(0).ends_with("Be brief.\n\n# Skill: refunds\n\nFor money.\n\nCheck the order first."));
    assert_eq!((run.said(0), &run.output()["streamed"]), (vec!["<context>\nA VIP\n</context>\n\nHelp"], &json!(true)));
    assert_has(agent("", r#"role: "chatbot""#).script([says("ok")]).system(0), "in a conversation");
}

#[test]
fn the_vision_model_serves_only_a_turn_with_images() {
    for (name, model) in [("a.png", "other"), ("a.txt", "main")] {
        let run = sim(&format!(
            r#"flow main() -> string {{
              node f: writeText {{ name: "{name}", text: "bytes" }}
              node a: agent {{ ai <- m, vision <- other, attachments: [f.file], prompt: "What?" }}
              output: a.model.name
            }}"#
        ))
        .script([says("ok")]);
        assert_eq!((run.output(), run.asked()[0].messages[0].attachments.len()), (json!(model), 1));
    }
}

#[test]
fn the_thinking_prompt_follows_each_rounds_results() {
    let run = agent("", r#"tools <- [echo], thinkingPrompt: "Think.""#).script([
        calls(&[("echo", "{text: 'a'}"), ("echo", "{text: 'b'}")]),
        call("echo", "{text: 'c'}"),
        says("ok"),
    ]);
    assert_eq!(run.said(2), ["Help", "", "a", "b", "Think.", "", "c", "Think."]);
    assert!(!run.output()["history"].to_string().contains("Think."));
}

#[test]
fn steps_in_a_loop_send_what_one_agent_would() {
    for method in [r#"thinkingPrompt: "Think.""#, r#"pii: "mask""#, r#"pii: "redact""#] {
        let fields = format!(r#"tools <- [echo], prompt: "Help ada@example.com", {method}"#);
        let replies = || [call("echo", r#"{"text":"a"}"#), call("echo", r#"{"text":"[EMAIL_1]"}"#), says("Done")];
        let stepped = sim(&format!(
            r#"flow main() -> json {{
              node all: loop s: {{ history: [Message], reasons: [StopReason] }} = {{ history: [], reasons: [] }} {{
                until: "answered" in s.reasons
                max: 5
                node a: agent {{ ai <- m, {fields}, history: s.history, step: true }}
                output: {{ history: a.history, reasons: s.reasons + [a.stopReason] }}
              }}
              output: all
            }}"#
        ))
        .script(replies());
        let whole = agent("", &fields).script(replies());
        assert_eq!(stepped.asked(), whole.asked(), "{method}");
        assert_eq!(stepped.output()["reasons"], json!(["step", "step", "answered"]));
        assert_eq!(stepped.output()["history"], whole.output()["history"]);
    }
}

#[test]
fn text_mode_reads_actions_and_ends_on_the_final_answer() {
    let action = "Thought: I need the order.\nAction: lookup\nAction Input: {\"id\": 1}";
    let run = agent("", r#"tools <- [lookup], toolMode: "text", stop: ["END"]"#)
        .script([says(action), says("Thought: I know it. FINAL ANSWER: Shipped.\nAction: none needed")]);
    assert!(run.offered(0).is_empty());
    assert_has(run.system(0), "lookup: Finds an order.\nArguments: {");
    assert_eq!(run.asked()[0].sampling.stop, Some(vec!["END".into(), "\nObservation:".into()]));
    assert_eq!(run.said(1), ["Help", action, r#"Observation: {"id":1,"status":"shipped"}"#]);
    assert!(run.asked()[1].messages.iter().all(|message| message.role != Role::Tool && message.tool_calls.is_empty()));
    assert_eq!(run.output()["response"], "Shipped.\nAction: none needed");
    assert_eq!(run.column("trajectory", "thought"), json!(["I need the order.", "I know it."]));
}

#[test]
fn text_mode_takes_actions_as_models_write_them() {
    for (reply, results) in [
        ("**Action:** `echo`\r\n**Action Input:** ```json\r\n{\"text\": \"a\"}\r\n```", json!(["a"])),
        ("action: echo\naction input: {\"text\": \"say FINAL ANSWER: b\"}", json!(["say FINAL ANSWER: b"])),
        ("Action: echo\nAction Input: {text: 'a'}\nAction: echo\nAction Input: {text: 'b'}", json!(["a", "b"])),
        ("Action: echo\nAction Input: {text: 'a'}\nObservation: invented\nFINAL ANSWER: invented", json!(["a"])),
    ] {
        let run = agent("", r#"tools <- [echo], toolMode: "text""#).script([says(reply), says("Plain words.")]);
        assert_eq!((run.column("toolsCalled", "result"), &run.output()["response"]), (results, &json!("Plain words.")));
        assert!(!run.said(1).concat().contains("invented"));
    }
}

#[test]
fn text_mode_reminds_a_model_that_only_thinks_and_can_be_typed() {
    let run = node("", "agent<{ n: int }>", r#"tools <- [echo], toolMode: "text""#)
        .script([says("Thought: hm."), says("Final Answer: {\"n\": 4}")]);
    assert_has(run.last_said(1), "Go on with");
    assert_has(run.system(0), "as JSON that fits this schema: {");
    assert_eq!((&run.asked()[0].schema, &run.output()["value"]), (&None, &json!({ "n": 4 })));
    let run =
        node("", "agent<string>", r#"toolMode: "text""#).script([cut_off(says("FINAL")), says("FINAL ANSWER: \"a\"")]);
    assert_eq!((run.asked()[1].schema.is_some(), &run.output()["value"]), (true, &json!("a")));
}

#[test]
fn in_auto_mode_a_copy_has_the_tools_and_cannot_delegate_again() {
    let fields =
        r#"tools <- [lookup], mode: "auto", systemPrompt: "Be brief.", history: [{ role: "user", content: "Old" }]"#;
    let run = agent("", fields).script([call("delegate", r#"{"prompt":"Part"}"#), says("Part done"), says("All done")]);
    assert_eq!((run.offered(0), run.offered(1)), (vec!["lookup", "delegate"], vec!["lookup"]));
    assert_eq!((run.system(1), run.said(1), run.last_said(2)), ("Be brief.", vec!["Part"], "Part done"));
    assert_eq!(run.output()["usage"]["totalTokens"], 45);
}

#[test]
fn in_subagents_mode_the_agent_must_delegate() {
    let fields = r#"tools <- [lookup], mode: "subagents""#;
    let run = agent("", fields).script([says("Easy"), call("delegate", r#"{"prompt":"Part"}"#), says("a"), says("b")]);
    assert_eq!((run.offered(0), run.offered(2)), (vec!["delegate"], vec!["lookup"]));
    assert_has(run.last_said(1), "Do not do the task yourself");
    assert_eq!((&run.output()["response"], &run.output()["warnings"]), (&json!("b"), &json!([])));
    assert_has(
        &agent("", fields).script([says("Easy"), says("Still easy")]).output()["warnings"],
        "without delegating",
    );
}
