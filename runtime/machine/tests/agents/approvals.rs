//! `destructive: "ask"`.

use flow_machine::Decision;
use flow_protocol::ErrorType;
use serde_json::json;

use super::guardrails::{AMOUNT, ROUTES, guarded};
use super::script::*;
use crate::support::decision;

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
