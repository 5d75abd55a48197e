//! When a node runs: edges, merges, switches, failures, bodies and sub-flows.

use flow_machine::{Command, Res};
use flow_protocol::{Answer, Call, ErrorType, FlowError};
use serde_json::json;

use crate::support::{Sim, decision, http_reply};

/// Answers with the URL's last part, or fails if that begins with `bad`.
fn echo(call: &Call) -> Res<Answer> {
    let Call::Http(call) = call else { panic!("{call:?}") };
    match call.url.rsplit('/').next().unwrap() {
        name if name.starts_with("bad") => Err(FlowError::new(ErrorType::NotFound, name)),
        name => http_reply(name),
    }
}

/// A flow with these lines, in which `GET(x)` is an `http` node's kind and URL.
fn flow(signature: &str, body: &str) -> Sim {
    let body = regex::Regex::new(r"GET\((.*?)\)").unwrap().replace_all(body, r#"http { url: "http://localhost/$1" }"#);
    Sim::new(&format!("flow main{signature} {{\n{body}\n}}"))
}

fn slow(node: &'static str) -> impl FnMut(&Command) -> u64 {
    move |command| if &*command.node == node { 100 } else { 1 }
}

fn refusal(source: &str) -> String {
    flow_compiler::compile_source(source).expect_err("the checker refuses it")
}

#[test]
fn a_join_of_uneven_branches_runs_once_after_both() {
    for last in ["a2", "b3"] {
        let body = "node a1: GET(a1), node a2: GET(a2), node b1: GET(b1), node b2: GET(b2), node b3: GET(b3)
            node meet: GET({{ a2.text }}{{ b3.text }})
            a1 -> a2 -> meet
            b1 -> b2 -> b3 -> meet
            output: meet.text";
        let run = flow("() -> string", body).latency(slow(last)).run(echo);
        assert_eq!(run.output(), "a2b3");
        assert_eq!(run.nodes("node.completed")[4..], [last, "meet"]);
        assert!(run.elapsed_ms < 105, "the branches run at the same time");
    }
}

#[test]
fn an_output_cannot_read_a_bypassed_node() {
    let source = "flow main(go: bool) -> int {
      node route: switch { on: go }
      node clock: now {}
      route.true -> clock
      output: clock.unixMs
    }";
    assert!(refusal(source).contains("may-be-absent"));
    let run = Sim::new(&source.replace("clock.unixMs", "clock.unixMs ?? -1")).input(json!({ "go": false })).run_alone();
    assert_eq!((run.output(), run.nodes("node.skipped")), (json!(-1), vec!["clock"]));
}

#[test]
fn a_template_is_not_an_int() {
    assert!(refusal(r#"flow main(n: int) -> int { output: "{{ n }}" }"#).contains("type-mismatch"));
}

#[test]
fn another_edge_never_gets_around_an_approval() {
    let body = r#"node gate: approval { message: "Go?" }, node other: GET(other), node pay: GET(pay), node after: GET(after)
        gate.approved -> pay -> after
        other -> pay
        output: after.text ?? "unpaid""#;
    for (approved, expected) in [(true, "after"), (false, "unpaid")] {
        let run = flow("() -> string", body).decide(move |_| Some((10, decision(approved)))).run(echo);
        assert_eq!(run.output(), expected);
    }
}

#[test]
fn a_switch_passes_on_its_data_and_a_merge_gives_whichever_fired() {
    let body = r#"node first: GET(first), node route: switch { on: size }
        node small: GET(small-{{ data.text }}), node rest: GET(rest), node merged: GET({{ data.text }})
        first -> route
        route.s -> small
        route.default -> rest
        small | rest -> merged
        output: merged.text"#;
    for (size, expected) in [("s", "small-first"), ("m", "rest"), ("l", "rest")] {
        let run = flow(r#"(size: "s" | "m" | "l") -> string"#, body).input(json!({ "size": size })).run(echo);
        assert_eq!(run.output(), expected);
    }
}

#[test]
fn a_merge_waits_for_all_its_sources() {
    let body = "node a: GET(a), node b: GET(b), node c: GET(c)\n a | b -> c\n output: 0";
    assert_eq!(flow("() -> int", body).latency(slow("b")).run(echo).nodes("node.completed"), ["a", "b", "c"]);
}

#[test]
fn a_failure_is_handled_by_its_port_or_by_error_of() {
    let wired = "node a: GET(bad), node h: GET({{ data.errorType }}-{{ data.node ?? \"\" }})\n a.error -> h\n output: a.text ?? h.text";
    assert_eq!(flow("() -> string", wired).run(echo).output(), "NOT_FOUND-a");
    let error = flow("() -> json", "node a: GET(bad)\n output: errorOf(a)").run(echo).output();
    let expected = json!({
        "status": "failure", "errorType": "NOT_FOUND", "message": "bad", "retryable": false, "node": "a", "details": null,
    });
    assert_eq!(error, expected);
}

#[test]
fn an_unhandled_failure_cancels_its_graph_and_fails_the_node_around_it() {
    let body = r#"node outside: GET(outside)
        node all: for name in ["slow", "bad", "unstarted"] {
          concurrency: 2
          node get: GET({{ name }}), node handler: GET(handler)
          get -> handler
          output: 1
        }
        output: "{{ errorOf(all).node ?? "" }} {{ outside.text }}""#;
    let run = flow("() -> string", body).latency(slow("all[0].get")).run(echo);
    assert_eq!(run.output(), "all[1].get outside");
    assert_eq!((run.nodes("node.cancelled"), run.cancelled.len(), run.calls().len()), (vec!["all[0].get"], 1, 3));
}

#[test]
fn a_failing_when_fails_the_graph_even_if_the_node_has_a_handler() {
    let body = "node a: now { when: 1 / n > 0 }, node h: now {}\n a.error -> h\n output: 0";
    let error = flow("(n: int) -> int", body).input(json!({ "n": 0 })).run_alone().error();
    assert_eq!((&*error.message, error.node.as_deref()), ("`when`: division by zero", Some("a")));
}

#[test]
fn fail_gives_its_type_and_message() {
    let body = r#"node stop: fail { when: n > 0, message: "n is {{ n }}", errorType: "CONFLICT" }, output: n"#;
    let error = flow("(n: int) -> int", body).input(json!({ "n": 2 })).run_alone().error();
    assert_eq!((error.error_type, &*error.message), (ErrorType::Conflict, "n is 2"));
}

#[test]
fn a_let_fails_only_where_it_is_used() {
    let body = "let ratio = 1 / n\n node a: GET({{ ratio }})\n output: errorOf(a).message ?? \"fine\"";
    assert_eq!(flow("(n: int) -> string", body).input(json!({ "n": 0 })).run(echo).output(), "`url`: division by zero");
}

#[test]
fn for_keeps_its_order_and_its_concurrency() {
    let body = "node all: for n in [0, 1, 2, 3, 4, 5] { concurrency: 2, node get: GET({{ n }}), output: get.text }\n output: all";
    let run =
        flow("() -> [string]", body).latency(|command| if &*command.node == "all[0].get" { 25 } else { 10 }).run(echo);
    assert_eq!((run.output(), run.elapsed_ms), (json!(["0", "1", "2", "3", "4", "5"]), 40));
}

#[test]
fn a_loop_tests_until_after_each_pass_and_ends_at_max() {
    let run = |options: &str| {
        flow("() -> int", &format!("node n: loop s = 1 {{ {options}, output: s * 2 }}\n output: n")).run_alone()
    };
    assert_eq!(run("max: 9, until: s > 0").output(), 2);
    assert_eq!(run("max: 3, until: s >= 8").output(), 8);
    assert_eq!(run("max: 3").output(), 8);
    assert_eq!(run("max: 3, until: s > 8, onMax: \"stop\"").output(), 8);
    assert_eq!(run("max: 3, until: s > 8").error().error_type, ErrorType::BudgetExceeded);
}

#[test]
fn a_sub_flow_fills_defaults_and_drops_extra_fields_at_every_depth() {
    let source = "flow inner(item: { parts: [{ n: float, note: string? }] }, scale: int = 2) -> json {
      output: { item: item, scale: scale }
    }
    flow main() -> json {
      let wide = { id: 1, parts: [{ n: 1, private: true }] }
      node x: inner { item: wide }
      output: x
    }";
    let expected = json!({ "item": { "parts": [{ "n": 1.0, "note": null }] }, "scale": 2 });
    assert_eq!(Sim::new(source).run_alone().output(), expected);
}

#[test]
fn a_long_chain_and_deep_sub_flows_need_no_deep_stack() {
    let chain: String = (1..=3000).map(|n| format!("node n{n}: f0 {{ n: n{} }}\n", n - 1)).collect();
    let nested: String = (1..=400)
        .map(|n| format!("flow f{n}(n: int) -> int {{ node x: f{} {{ n: n }}, output: x }}\n", n - 1))
        .collect();
    let source = format!(
        "flow f0(n: int) -> int {{ node t: now {{}}, output: n + 1 }}\n{nested}
         flow main(n0: int) -> int {{ {chain} node deep: f400 {{ n: n3000 }}, output: deep }}"
    );
    assert_eq!(Sim::new(&source).input(json!({ "n0": 0 })).run_alone().output(), 3001);
}
