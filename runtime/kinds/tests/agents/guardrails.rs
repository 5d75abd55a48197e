//! What a guardrail blocks and limits, and the ways around it that do not work.

use flow_protocol::ErrorType;
use serde_json::json;

use super::script::*;
use crate::support::Sim;

/// Every way to reach `refund`.
pub const ROUTES: &str = r#"
resource admin: toolset { tools <- [refund] }
resource small: toolInstance { tool <- refund, with: { amount: 500 } }
/// Settles a case.
flow settle() -> string { node r: refund { amount: 500 }, output: r }
/// Settles a case, and hides any error.
flow quietly() -> string { node s: settle {}, output: s ?? errorOf(s).message ?? "" }
/// Runs a tool.
flow runner(t: tool) -> string { node r: t.run { arguments: { amount: 500 } }, output: r.response }
resource viaRun: toolInstance { tool <- runner, with: { t <- refund } }
/// Handles money.
resource clerk: subagent { tools <- [refund] }
/// Has an agent of its own.
flow office() -> string { node a: agent { ai <- m, tools <- [refund], prompt: "Pay" }, output: a.response }
"#;
pub const AMOUNT: &str = r#"{"amount":500}"#;

pub fn guarded(guardrail: &str, fields: &str) -> Sim {
    agent(&format!("{ROUTES}resource g: guardrail {{ {guardrail} }}"), &format!("guardrails <- [g], {fields}"))
}

#[test]
fn no_route_leads_around_a_guardrail() {
    let others = r#"allowedTools: ["settle", "quietly", "viaRun", "clerk", "office"]"#;
    let rule = r#"rules: [{ text: "Nothing big.", tool: "refund", argumentsMatch: r":\d{3}" }]"#;
    for guardrail in
        [r#"blockedTools: ["refund"]"#, r#"blockedTools: ["admin"]"#, r#"destructive: "deny""#, others, rule]
    {
        let fields = r#"tools <- [admin, small, settle, quietly, viaRun, clerk, office], mode: "auto""#;
        let direct = [("refund", AMOUNT), ("small", ""), ("settle", ""), ("quietly", ""), ("viaRun", "")];
        let nested = [("clerk", r#"{"prompt":"Pay"}"#), ("office", ""), ("delegate", r#"{"prompt":"Pay"}"#)];
        let (pay, done) = (|| call("refund", AMOUNT), || says("done"));
        let run = guarded(guardrail, fields).script([
            calls(&direct),
            calls(&nested),
            pay(),
            pay(),
            pay(),
            done(),
            done(),
            done(),
            done(),
        ]);
        assert!(run.visited().is_empty(), "{guardrail}");
        assert_eq!(run.column("violations", "iteration"), json!([1, 1, 1, 1, 1, 2, 2, 2]), "{guardrail}");
        assert_eq!(run.column("violations", "arguments"), json!(vec![json!({ "amount": 500 }); 8]), "{guardrail}");
        assert_has(run.said(1)[2], "Error: The guardrail `g` blocked `refund`");
    }
}

#[test]
fn what_is_allowed_runs_with_its_helper_flows() {
    let wrapper = "/// Looks twice.\nflow twice() -> string { node l: lookup { id: 1 }, output: l.status }
        resource g: guardrail { allowedTools: [\"twice\", \"admin\"], destructive: \"allow\" }";
    let run = agent(&format!("{ROUTES}{wrapper}"), "guardrails <- [g], tools <- [twice, admin, echo]")
        .script([calls(&[("twice", ""), ("refund", AMOUNT), ("echo", "bad arguments")]), says("ok")]);
    assert_eq!(run.visited(), ["orders/1/short", "refund/500"]);
    assert_eq!(run.column("violations", "tool"), json!(["echo"]));
    assert_eq!(run.events_of("agent.violation").len(), 1);
}

#[test]
fn a_rule_reads_the_arguments_that_the_tool_would_get() {
    let rules =
        r#"rules: [{ text: "No drops.", argumentsMatch: "DROP" }, { text: "Be long.", argumentsMatch: "short" }]"#;
    let asked =
        [("echo", r#"{"text":"\u0044ROP"}"#), ("lookup", r#"{"id":1}"#), ("lookup", r#"{"id":1,"detail":"long"}"#)];
    let run = guarded(rules, "tools <- [echo, lookup]").script([calls(&asked), says("ok")]);
    assert_eq!(run.visited(), ["orders/1/long"]);
    assert_has(&run.column("violations", "reason")[0], "it breaks the rule: No drops.");
}

#[test]
fn rules_are_told_to_the_model_and_to_subagents_unless_switched_off() {
    let replies = || [call("clerk", r#"{"prompt":"Go"}"#), says("a"), says("b")];
    let run = guarded(r#"rules: [{ text: "Be kind." }]"#, "tools <- [clerk]").script(replies());
    assert_eq!([run.system(0), run.system(1)], ["Follow these rules:\n- Be kind."; 2]);
    assert_eq!(
        guarded(r#"rules: [{ text: "Be kind." }], injectRules: false"#, "tools <- [clerk]").script(replies()).system(0),
        ""
    );
}

#[test]
fn limits_only_lower_and_are_inherited() {
    let limits = r#"maxIterations: 1, maxTokensPerResponse: 100, destructive: "allow""#;
    let run = guarded(limits, "tools <- [clerk], maxTokens: 50").script([
        call("clerk", r#"{"prompt":"Go"}"#),
        call("refund", AMOUNT),
        says("a"),
        says("b"),
    ]);
    let sent: Vec<_> = run.asked().iter().map(|asked| (asked.sampling.max_tokens, asked.tools_withdrawn)).collect();
    assert_eq!(sent, [(Some(50), false), (Some(100), false), (Some(100), true), (Some(50), true)]);
    let run = guarded("maxIterations: 9", "tools <- [lookup], maxIterations: 1")
        .script([call("lookup", r#"{"id":1}"#), says("a")]);
    assert_eq!(run.output()["stopReason"], "maxIterations");
}

#[test]
fn the_shortest_time_wins() {
    let both = "resource g: guardrail { maxTime: 5s }\nresource h: guardrail { maxTime: 2s }";
    let run = agent(both, "guardrails <- [g, h]").latency(|_| 3000).script([says("late")]);
    assert_eq!((run.error().error_type, run.elapsed_ms), (ErrorType::RunTimeout, 2000));
}
