//! Destructive calls that wait for a person: by default, and with `destructive: "ask"`.

use flow_machine::Decision;
use flow_protocol::ErrorType;
use serde_json::json;

use super::guardrails::{AMOUNT, ROUTES, guarded};
use super::script::*;
use crate::support::{Finished, decision};

const ASK: &str = r#"destructive: "ask""#;
const TWO: [(&str, &str); 2] = [("refund", r#"{"amount":1}"#), ("refund", r#"{"amount":2}"#)];

#[test]
fn a_person_is_asked_at_any_depth_with_the_real_arguments() {
    let first =
        [("small", ""), ("settle", ""), ("viaRun", ""), ("lookup", r#"{"id":1}"#), ("clerk", r#"{"prompt":"Pay"}"#)];
    let run = guarded(ASK, "tools <- [small, settle, viaRun, lookup, clerk], timeout: 1s")
        .decide(|_| Some((60_000, decision(true))))
        .script([calls(&first), call("refund", AMOUNT), says("paid"), says("ok")]);
    let asked = run.events_of("approval.requested");
    assert_eq!(
        Vec::from_iter(asked.iter().map(|event| &event["details"]["tool"])),
        ["small", "refund", "refund", "refund"]
    );
    assert!(asked.iter().all(|event| event["details"]["arguments"] == json!({ "amount": 500 })));
    assert_eq!(run.visited(), ["orders/1/short", "refund/500", "refund/500", "refund/500", "refund/500"]);
    assert_eq!(run.output()["response"], "ok");
}

#[test]
fn each_call_has_its_own_decision_and_a_comment_goes_to_the_model() {
    let run = guarded(r#"destructive: "ask", onReject: "continue""#, "tools <- [refund]")
        .decide(|question| {
            let approved = question.details["arguments"]["amount"] == 2;
            Some((5, Decision { approved, by: Some("Ann".into()), comment: Some("Too early.".into()) }))
        })
        .script([calls(&TWO), says("ok")]);
    let asked = run.events_of("approval.requested");
    assert_ne!(asked[0]["request"], asked[1]["request"]);
    assert_eq!(run.visited(), ["refund/2"]);
    assert_eq!(run.said(1)[2..], ["Error: Ann rejected the call of `refund`: Too early.", "refunded 2"]);
    assert_eq!(run.column("violations", "arguments"), json!([{ "amount": 1 }]));
}

#[test]
fn a_rejection_stops_the_agent_even_if_a_flow_or_a_subagent_is_between() {
    let reject = |tool| guarded(ASK, &format!("tools <- [{tool}]")).decide(|_| Some((5, decision(false))));
    let runs = [
        reject("quietly").script([call("quietly", "")]),
        reject("clerk").script([call("clerk", r#"{"prompt":"Pay"}"#), call("refund", AMOUNT)]),
        reject("office").script([call("office", ""), call("refund", AMOUNT)]),
    ];
    for run in runs {
        assert_eq!((run.error().error_type, run.visited().len()), (ErrorType::Conflict, 0));
    }
}

#[test]
fn a_rejection_lets_running_calls_finish_and_withdraws_other_questions() {
    let run = guarded(ASK, "tools <- [refund]")
        .latency(|_| 100)
        .decide(|question| match question.details["arguments"]["amount"].as_i64() {
            Some(1) => Some((1, decision(true))),
            Some(2) => Some((2, decision(false))),
            _ => None,
        })
        .script([calls(&[TWO[0], TWO[1], ("refund", AMOUNT)])]);
    assert_eq!((run.error().error_type, run.elapsed_ms, run.visited()), (ErrorType::Conflict, 201, vec!["refund/1"]));
    assert_eq!(run.error().details.unwrap()["toolsCalled"][0]["result"], "refunded 1");
}

#[test]
fn nobody_decides() {
    let run = guarded(r#"destructive: "ask", onReject: "continue", maxWait: 1m"#, "tools <- [quietly]")
        .script([call("quietly", "")]);
    assert_eq!((run.error().error_type, run.elapsed_ms), (ErrorType::ApprovalTimeout, 60_001));
}

#[test]
fn an_approval_covers_a_flows_own_nodes_but_not_an_agents_choices() {
    let close = r#"
      /// Closes an account.
      @destructive
      flow close() -> string { node s: settle {}, node o: office {}, output: s + o }
      resource g: guardrail { destructive: "ask" }"#;
    let run = agent(&format!("{ROUTES}{close}"), "tools <- [close], guardrails <- [g]")
        .decide(|_| Some((1, decision(true))))
        .script([call("close", ""), call("refund", r#"{"amount":9}"#), says("a"), says("b")]);
    let asked: Vec<_> =
        run.events_of("approval.requested").iter().map(|event| event["details"]["arguments"].clone()).collect();
    assert_eq!((asked, run.visited()), (vec![json!({}), json!({ "amount": 9 })], vec!["refund/500", "refund/9"]));
}

fn questions(run: &Finished) -> usize {
    run.events_of("approval.requested").len()
}

#[test]
fn by_default_a_person_is_asked_on_every_route() {
    let first =
        [("small", ""), ("settle", ""), ("viaRun", ""), ("lookup", r#"{"id":1}"#), ("clerk", r#"{"prompt":"Pay"}"#)];
    let run = agent(ROUTES, "tools <- [small, settle, viaRun, lookup, clerk]")
        .decide(|_| Some((3_600_000, decision(true))))
        .script([calls(&first), call("refund", AMOUNT), says("paid"), says("ok")]);
    assert_eq!(questions(&run), 4);
    assert_eq!(run.visited(), ["orders/1/short", "refund/500", "refund/500", "refund/500", "refund/500"]);
}

#[test]
fn by_default_a_rejection_or_silence_stops_the_outermost_agent() {
    let run = |approved: Option<bool>| {
        agent(ROUTES, "tools <- [clerk]")
            .decide(move |_| Some((1, decision(approved?))))
            .script([call("clerk", r#"{"prompt":"Pay"}"#), call("refund", AMOUNT)])
    };
    for (run, error) in [(run(Some(false)), ErrorType::Conflict), (run(None), ErrorType::ApprovalTimeout)] {
        assert_eq!((run.error().error_type, run.visited().len()), (error, 0));
    }
}

#[test]
fn a_guardrail_that_does_not_set_destructive_asks_on_its_own_terms() {
    let run = guarded(r#"onReject: "continue""#, "tools <- [refund]")
        .decide(|_| Some((1, decision(false))))
        .script([call("refund", AMOUNT), says("ok")]);
    assert_eq!((questions(&run), run.visited().len(), &run.output()["response"]), (1, 0, &json!("ok")));
}

#[test]
fn allow_holds_for_all_inside_its_agent_and_for_nothing_else() {
    let items = r#"
      resource free: guardrail { destructive: "allow" }
      resource brief: guardrail { maxIterations: 5 }
      /// Pays.
      resource trusted: subagent { tools <- [refund], guardrails <- [free] }
      /// Pays too.
      resource limited: subagent { tools <- [refund], guardrails <- [brief] }"#;
    let asked = |name, fields| {
        let run = agent(items, fields).decide(|_| Some((1, decision(true)))).script([
            call(name, r#"{"prompt":"Pay"}"#),
            call("refund", AMOUNT),
            says("paid"),
            call("refund", AMOUNT),
            says("ok"),
        ]);
        assert_eq!(run.visited().len(), 2);
        questions(&run)
    };
    assert_eq!(asked("limited", "tools <- [limited, refund], guardrails <- [free]"), 0);
    assert_eq!(asked("trusted", "tools <- [trusted, refund]"), 1);
}

#[test]
fn a_flow_that_no_agent_chose_asks_nobody() {
    let run = sim("flow main() -> string { node r: refund { amount: 5 }, output: r }").script([]);
    assert_eq!((questions(&run), run.visited()), (0, vec!["refund/5"]));
}

#[test]
fn a_member_of_a_team_asks_too() {
    let persona = r#"personas: [{ name: "clerk", role: "Pays.", systemPrompt: "" }], tools <- [refund]"#;
    let allowed = format!("{persona}, guardrails <- [free]");
    for (team, expected) in [("agents <- [clerk]", 1), (persona, 1), (&allowed, 0)] {
        let flow = format!(
            r#"{ROUTES}resource free: guardrail {{ destructive: "allow" }}
            flow main() -> bool {{
              node s: supervisor {{ ai <- m, task: "Pay", mode: "parallel", synthesize: false, {team} }}
              output: s.success
            }}"#
        );
        let run =
            sim(&flow).decide(|_| Some((1, decision(true)))).script([says(PLAN), call("refund", AMOUNT), says("ok")]);
        assert_eq!((questions(&run), run.visited().len(), run.output()), (expected, 1, json!(true)), "{team}");
    }
}
