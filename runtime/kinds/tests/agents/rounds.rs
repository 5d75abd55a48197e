//! The agent's loop: its result, events, limits and failures.

use std::sync::Arc;

use flow_protocol::{Api, Call, ErrorType, FlowError, Payload};
use serde_json::json;

use super::script::*;

const LOOKUP: (&str, &str) = ("lookup", r#"{"id":1}"#);

#[test]
fn a_result_tells_the_whole_story() {
    let thinking = with(calls(&[LOOKUP]), |reply| reply.message.content = "Let me look.".into());
    let run = agent("", "tools <- [lookup]").script([thinking, says("It has shipped.")]);
    let (mut output, found) = (run.output(), r#"{"id":1,"status":"shipped"}"#);
    assert_eq!(run.column("history", "content"), json!(["Help", "Let me look.", found, "It has shipped."]));
    assert_eq!(output["model"]["name"], "main");
    output.as_object_mut().unwrap().retain(|field, _| field != "history" && field != "model");
    let result = json!({ "id": 1, "status": "shipped" });
    assert_eq!(
        output,
        json!({
            "response": "It has shipped.", "success": true, "stopReason": "answered", "iterations": 2,
            "toolsCalled": [{ "iteration": 1, "name": "lookup", "arguments": { "id": 1 }, "result": result, "error": null }],
            "trajectory": [
                { "iteration": 1, "thought": "Let me look.", "action": r#"lookup({"id":1})"#, "observation": found },
                { "iteration": 2, "thought": "", "action": "", "observation": "" },
            ],
            "passages": [], "violations": [], "warnings": [], "turnIndex": 0, "streamed": false,
            "usage": { "promptTokens": 20, "completionTokens": 10, "totalTokens": 30 }, "costUsd": 0.04,
        })
    );
    let events: Vec<_> = run.events.iter().filter(|event| event["node"] == "a").map(|event| &event["type"]).collect();
    let expected = "node.started agent.round agent.tool_call_started tool_call.lookup agent.tool_call_completed \
        agent.round agent.reply node.completed";
    assert_eq!(events, Vec::from_iter(expected.split(' ')));
    assert_eq!(run.events_of("agent.tool_call_completed")[0]["result"], result);
    let keys: Vec<_> = run.commands.iter().map(|command| &command.key).filter(|key| !key.contains("timer")).collect();
    assert_eq!(keys, ["a.round[1]#0", "a.round[1].lookup[0].get#0", "a.round[2]#0"]);
}

#[test]
fn the_calls_of_a_round_run_at_once_and_answer_in_order() {
    let run = agent("", "tools <- [lookup]")
        .latency(|command| {
            [("[0].get", 300), ("[1].get", 100)]
                .iter()
                .find(|(end, _)| command.node.ends_with(end))
                .map_or(0, |(_, ms)| *ms)
        })
        .script([calls(&[LOOKUP, ("lookup", r#"{"id":2}"#)]), says("ok")]);
    assert_eq!(run.elapsed_ms, 300);
    let ids: Vec<_> = run.asked()[1].messages[2..].iter().map(|message| message.tool_call_id.as_deref()).collect();
    assert_eq!(ids, [Some("c0"), Some("c1")]);
    assert_has(run.last_said(1), r#""id":2"#);
}

#[test]
fn the_conversation_is_shared_and_a_payload_goes_back_unchanged() {
    let payload = Payload { api: Api::Chat, model: "main".into(), data: json!({ "thought_signature": "Zm9v" }) };
    let signed = with(calls(&[LOOKUP]), |reply| reply.message.payload = Some(payload.clone()));
    let run = sim(r#"flow main() -> int {
      node a: agent { ai <- m, tools <- [lookup], prompt: "One" }
      node b: agent { ai <- m, tools <- [lookup], prompt: "Two", history: a.history }
      output: b.turnIndex
    }"#)
    .script([signed, says("1"), says("2")]);
    let asked = run.asked();
    assert!(Arc::ptr_eq(&asked[0].messages[0], &asked[1].messages[0]) && Arc::ptr_eq(&asked[0].tools, &asked[1].tools));
    assert_eq!(asked[1].messages[1].payload, Some(payload));
    assert_eq!(asked[2].messages[..3], asked[1].messages[..]);
    assert_eq!((&run.said(2)[3..], run.output()), (&["1", "Two"][..], json!(1)));
}

#[test]
fn each_limit_withdraws_the_tools_and_ends_in_an_answer() {
    for (limit, most) in [("maxIterations", 2), ("maxToolCalls", 2), ("maxTotalTokens", 16)] {
        let run = agent("", &format!("tools <- [lookup], {limit}: {most}")).script([
            calls(&[LOOKUP]),
            calls(&[LOOKUP]),
            says("My best guess."),
        ]);
        assert_eq!(Vec::from_iter(run.asked().iter().map(|asked| asked.tools_withdrawn)), [false, false, true]);
        assert_eq!(run.offered(2), ["lookup"]);
        let facts = ["response", "stopReason", "success", "iterations"].map(|field| run.output()[field].clone());
        assert_eq!(json!(facts), json!(["My best guess.", limit, false, 2]));
        assert_eq!(run.events_of("agent.tool_iteration_limit")[0]["limit"], limit);
    }
}

#[test]
fn withdrawn_tools_are_not_run_and_leave_a_valid_history() {
    let run = agent("", "tools <- [lookup], maxToolCalls: 0").script([calls(&[LOOKUP])]);
    assert!(run.visited().is_empty());
    assert_eq!(run.column("history", "toolCalls"), json!([null, null]));
    assert_has(&run.output()["warnings"], "after they were withdrawn");
}

#[test]
fn a_round_runs_its_first_calls_up_to_the_limit() {
    let run = agent("", "tools <- [lookup], maxToolCalls: 2").script([calls(&[LOOKUP; 3]), says("ok")]);
    assert_eq!(run.visited().len(), 2);
    assert_has(run.said(1)[4], "not run, because the limit on tool calls");
    let run = agent("", "tools <- [lookup]").script([calls(&[LOOKUP; 65]), says("ok")]);
    assert_eq!(run.visited().len(), 64);
    assert_has(run.last_said(1), "at most 64 calls");
}

#[test]
fn a_stop_pattern_ends_the_agent_before_its_tools() {
    let reply = with(calls(&[LOOKUP]), |reply| reply.message.content = "All DONE".into());
    let run = agent("", r#"tools <- [lookup], stopPatterns: ["", "DONE"]"#).script([calls(&[LOOKUP]), reply]);
    let facts = ["response", "stopReason", "success"].map(|field| run.output()[field].clone());
    assert_eq!((json!(facts), run.visited().len()), (json!(["All DONE", "stopPattern", true]), 1));
}

#[test]
fn a_typed_answer_is_repaired_without_tools() {
    let run = node("", "agent<{ ok: bool }>", "tools <- [lookup]").script([
        calls(&[LOOKUP]),
        says("Yes"),
        says("{ok: true}"),
    ]);
    assert_eq!(run.output()["value"], json!({ "ok": true }));
    assert!(run.asked()[0].schema.is_some() && run.asked()[2].tools_withdrawn);
    assert_eq!(run.column("history", "role"), json!(["user", "assistant", "tool", "assistant"]));
    let error = node("", "agent<int>", "tools <- [lookup], repairs: 0").script([calls(&[LOOKUP]), says("No")]).error();
    let details = error.details.unwrap();
    assert_eq!((&details["response"], &details["toolsCalled"][0]["name"]), (&json!("No"), &json!("lookup")));
}

#[test]
fn a_retry_continues_from_the_last_finished_call() {
    let run =
        agent("", "tools <- [lookup], retry: { attempts: 2 }").script([calls(&[LOOKUP]), overloaded(), says("ok")]);
    assert_eq!((run.visited().len(), &run.output()["iterations"]), (1, &json!(2)));
    assert_eq!(run.asked()[1], run.asked()[2]);

    let run =
        agent("", "tools <- [lookup], retry: { attempts: 2 }").script([calls(&[LOOKUP]), overloaded(), overloaded()]);
    assert_eq!((run.visited().len(), run.error().error_type), (1, ErrorType::UpstreamLlmError));
    assert_eq!(run.error().details.unwrap()["toolsCalled"][0]["result"]["status"], "shipped");
}

#[test]
fn subagents_spend_their_parents_budget() {
    let helper = "/// Helps.\nresource helper: subagent { tools <- [lookup] }";
    for budget in ["tokenBudget: 40", "costLimitUsd: 0.05"] {
        let run = agent(helper, &format!("tools <- [helper], {budget}")).script([
            call("helper", r#"{"prompt":"Go"}"#),
            calls(&[LOOKUP]),
            calls(&[LOOKUP]),
        ]);
        assert_eq!((run.error().error_type, run.visited().len()), (ErrorType::BudgetExceeded, 1), "{budget}");
    }
    let run = agent(helper, "tools <- [helper], maxTotalTokens: 30").script([
        call("helper", r#"{"prompt":"Go"}"#),
        says("a"),
        says("b"),
    ]);
    assert_eq!(
        (&run.output()["stopReason"], &run.output()["usage"]["totalTokens"]),
        (&json!("maxTotalTokens"), &json!(45))
    );
}

#[test]
fn an_agent_has_thirty_minutes_and_its_error_keeps_the_work() {
    let run = agent("", "tools <- [lookup]").latency(|_| 20 * 60_000).script([calls(&[LOOKUP])]);
    assert_eq!((run.error().error_type, run.elapsed_ms), (ErrorType::RunTimeout, 30 * 60_000));
    assert_eq!(run.error().details.unwrap()["history"][1]["toolCalls"][0]["name"], "lookup");
}

#[test]
fn mistakes_and_failures_go_back_to_the_model() {
    let refused = FlowError::validation("status 400").with_details(json!({ "status": 400, "body": "no such order" }));
    let asked = [("find", "{}"), ("lookup", ""), ("lookup", "{\"id\":"), ("lookup", r#"{"id":1,"dry":true}"#), LOOKUP];
    let run = agent("", "tools <- [lookup]").script_in([calls(&asked), says("Sorry.")], |call| {
        if let Call::Http(_) = call { Err(refused.clone()) } else { world(call) }
    });
    let expected = [
        r#"There is no tool "find". The tools are ["lookup"]."#,
        "at id: missing; expected int",
        "the JSON ends before it is complete",
        r#"unknown argument "dry""#,
        "status 400\nno such order",
    ];
    for (index, part) in expected.iter().enumerate() {
        assert_has(run.said(1)[2 + index], part);
        assert_has(run.output()["toolsCalled"][index]["error"].as_str().unwrap(), part);
        assert!(run.asked()[1].messages[2 + index].is_error);
    }
    assert_eq!((run.visited().len(), &run.output()["success"]), (1, &json!(true)));
}

#[test]
fn no_arguments_are_an_empty_object_unless_the_reply_was_cut_off() {
    let ping = "/// Pings.\nflow ping() -> string { output: \"pong\" }";
    assert_eq!(agent(ping, "tools <- [ping]").script([call("ping", ""), says("ok")]).last_said(1), "pong");
    for last in [("ping", ""), ("lookup", r#"{"id":12"#)] {
        let run = agent(ping, "tools <- [ping, lookup]").script([cut_off(calls(&[LOOKUP, last])), says("ok")]);
        assert_eq!(run.visited(), ["orders/1/short"]);
        assert_has(run.last_said(1), "not run, because the token limit cut the reply off");
    }
}

#[test]
fn arguments_of_any_depth_do_not_end_the_run() {
    let deep = format!(r#"{{"text":{}{}}}"#, "[".repeat(120), "]".repeat(120));
    let run = agent("", "tools <- [echo]").script([call("echo", &deep), says("ok")]);
    assert_eq!(run.output()["toolsCalled"][0]["arguments"], deep);
}

#[test]
fn a_huge_result_is_cut_and_the_model_is_told() {
    let text = "é".repeat(50_001);
    let run = agent("", "tools <- [echo]").script([call("echo", &json!({ "text": text }).to_string()), says("ok")]);
    let (kept, note) = run.last_said(1).split_once("\n\n").unwrap();
    assert_eq!(kept.chars().count(), 50_000);
    assert_has(note, "has 50001 characters, and the limit is 50000");
    assert_eq!(run.output()["toolsCalled"][0]["result"], text);
    assert_has(&run.output()["warnings"], "maxToolResultChars");
}

#[test]
fn a_last_reply_that_is_cut_or_refused_is_no_success_and_warns() {
    use flow_protocol::FinishReason::{ContentFilter, Length, Refusal};
    for (reason, words) in [(Length, "cut off"), (Refusal, "refused"), (ContentFilter, "refused")] {
        for kind in ["agent", "llm"] {
            let run = node("", kind, "").script([with(says("It is"), |reply| reply.finish_reason = reason)]);
            assert_eq!(run.output()["success"], if kind == "agent" { json!(false) } else { json!(null) });
            assert_eq!(run.output()["warnings"].as_array().unwrap().len(), 1);
            assert_has(json!(run.events_of("node.warning")), words);
        }
    }
}

#[test]
fn a_subagents_cut_reply_is_not_taken_for_a_whole_one() {
    let clerk = "/// Writes.\nresource clerk: subagent {}\n";
    let run = agent(clerk, "tools <- [clerk]").script([
        call("clerk", r#"{"prompt":"Go"}"#),
        cut_off(says("It is")),
        says("ok"),
    ]);
    assert_eq!(run.last_said(2), "It is\n\n[The reply was cut off by the token limit.]");

    let team = format!(
        r#"{clerk}flow main() -> json {{
          node s: supervisor {{ ai <- m, agents <- [clerk], task: "Write", mode: "parallel" }}
          output: [s.success, s.failedAgents]
        }}"#
    );
    let output = |work, summary| sim(&team).script([says(PLAN), work, summary]).output();
    assert_eq!(output(cut_off(says("It is")), says("ok")), json!([false, ["clerk"]]));
    assert_eq!(output(says("ok"), cut_off(says("It is"))), json!([false, []]));
}
