//! What the checker's types promise of a run, where the two could part.

use flow_protocol::{Call, ErrorType};
use serde_json::{Value as Json, json};

use crate::support::{Sim, http_reply};

#[track_caller]
fn output(source: &str, input: Json) -> Json {
    Sim::new(source).input(input).run_alone().output()
}

#[track_caller]
fn refusal(source: &str) -> String {
    flow_compiler::compile_source(source).map(drop).expect_err("it is refused")
}

#[test]
fn an_index_of_null_is_absent() {
    let flow = |body: &str| format!("const cfg = {{ tags: null }}\nflow main() -> json {{ {body} }}");
    for body in [
        "output: upper(cfg.tags[0])",
        r#"node get: http { url: "https://a.example/{{ cfg.tags[0] }}" }, output: 1"#,
        "output: cfg.tags[0].name + 1",
        "output: [1 + [][0][0]]",
    ] {
        assert!(refusal(&flow(body)).contains("may-be-absent"), "{body}");
    }
    assert_eq!(output(&flow(r#"output: cfg.tags[0] ?? "none""#), json!({})), "none");
    assert!(refusal(&flow(r#"output: upper(cfg.tags[0] ?? 1)"#)).contains("type-mismatch"));
}

#[test]
fn an_item_of_an_empty_list_hides_no_mistake() {
    let flow = |value: &str| format!("flow main(on: bool = false) -> [string] {{ let all = {value}, output: all }}");
    for item in ["-x", "x[0]", "{ ...x }", "indexOf(x, 1)"] {
        assert_eq!(output(&format!("flow main() -> json {{ output: [{item} for x in []] }}"), json!({})), json!([]));
        assert!(refusal(&flow(&format!("[{item} for x in []] + [1]"))).contains("type-mismatch"), "{item}");
    }
}

#[test]
fn a_generic_flow_with_no_type_reads_json() {
    let get = r#"node h: http<T> { url: "https://a.example" }"#;
    for (result, value, expected) in [
        ("T", "h.value", json!({ "a": 1 })),
        ("[T]", "[h.value]", json!([{ "a": 1 }])),
        ("json", "h.value", json!({ "a": 1 })),
        ("string", r#""{{ h.value }}""#, json!(r#"{"a":1}"#)),
        ("int", "(h.value as { a: int }).a", json!(1)),
        ("bool", "h.value != null", json!(true)),
        ("{ value: T, text: string }", "{ value: h.value, text: toJson(h.value) }", json!({ "text": r#"{"a":1}"# })),
    ] {
        let generic = format!("flow get<T>() -> {result} {{ {get}, output: {value} }}");
        for source in [format!("{generic}\nflow main() -> json {{ node g: get {{}}, output: g }}"), generic] {
            assert_eq!(Sim::new(&source).run(|_| http_reply(r#"{"a":1}"#)).output(), expected, "{source}");
        }
    }
}

#[test]
fn a_value_that_is_only_left_out_is_not_read() {
    let source = r#"flow get<T>() -> { value: T, text: string } {
      node h: http<T> { url: "https://a.example" }
      let value = h.value
      output: { value: value, text: h.text }
    }"#;
    assert_eq!(Sim::new(source).run(|_| http_reply("no JSON")).output(), json!({ "text": "no JSON" }));
}

#[test]
fn a_parameter_keeps_its_fields_of_the_missing_type() {
    let open = "flow open<T>(box: { value: T }) -> T { output: box.value }";
    let caller =
        format!("{open}\nflow main() -> json {{ let box = {{ value: 1 }}, node o: open {{ box: box }}, output: o }}");
    assert_eq!(output(&caller, json!({})), 1);
    assert_eq!(output(open, json!({ "box": { "value": 1 } })), 1);
}

#[test]
fn an_optional_type_makes_its_union_optional() {
    let source = "flow either<T>(x: T) -> T | int { output: x }
                  flow main() -> int { node e: either<int?> { x: null }, output: e + 1 }";
    assert!(refusal(source).contains("may-be-absent"));
}

#[test]
fn a_converted_constant_has_its_new_type() {
    for body in [
        "let n = 3, let f: float = n, output: range(f)",
        "let n = [3], let f: [float] = n, output: range(f[0] ?? 0)",
        "let n = { a: 3, b: p }, let f: { a: float } = n, output: range(f.a)",
    ] {
        assert!(refusal(&format!("flow main(p: int) -> [int] {{ {body} }}")).contains("type-mismatch"), "{body}");
    }
    // The field is dropped, and then filled in as `null`.
    let dropped = "flow main() -> int(1..5)? {
      let all = { a: 1, b: 9 }, let some: { a: int } = all, let again: { a: int, b: int? } = some
      output: again.b
    }";
    assert_eq!(output(dropped, json!({})), Json::Null);
}

#[test]
fn a_constant_has_one_value() {
    for (claim, holds) in [
        ("9007199254740993 == 9007199254740992", false),
        ("9007199254740993 > 9007199254740992.0", true),
        ("9007199254740993 in [9007199254740992]", false),
        (r#"upper("a") + "{{ 2.0 }}" == "A2""#, true),
        ("sum([n * n for n in range(4) if n != 2]) == 10", true),
    ] {
        let flow = |ty: bool| format!("const claim: {ty} = {claim}\nflow main() -> bool {{ output: claim }}");
        assert_eq!(output(&flow(holds), json!({})), holds, "{claim}");
        assert!(refusal(&flow(!holds)).contains("type-mismatch"), "{claim}");
    }
}

#[test]
fn an_inner_for_does_not_take_an_outer_variable_for_its_own() {
    let source = "flow main(all: [int]) -> [[int(1..5)]] { output: [[x for y in [9]] + [] for x in all] }";
    assert_eq!(output(source, json!({ "all": [1] })), json!([[1]]));
}

#[test]
fn a_large_constant_is_left_to_the_run() {
    assert!(refusal("const many: true = len(range(100000)) > 0").contains("type-mismatch"));
    assert_eq!(output("flow main() -> int { output: len(range(100000)) }", json!({})), 100_000);
}

#[test]
fn a_field_that_is_left_out_equals_null_on_either_side() {
    let source = "type Point = { x: int, y: int? }
    flow main(a: Point, n: int = 9, small: { x: int(1..5) } = { x: 1 }) -> [[bool]] {
      let b = { x: 1 }
      output: [
        [a == { x: 1 }, { x: 1 } == a, a in [{ x: 1 }], { x: 1 } in [a], a == b, b == a, [b] == [a], { p: b } == { p: a }],
        [indexOf([{ x: 2, y: 1 }, b], a) == 1, not (b != a)],
        [small != { x: n }, parseJson(r\"{}\") != { y: null }],
      ]
    }";
    assert_eq!(output(source, json!({ "a": { "x": 1 } })), json!([vec![true; 8], vec![true; 2], vec![true; 2]]));
    assert_eq!(
        output(source, json!({ "a": { "x": 1, "y": 2 } })),
        json!([vec![false; 8], vec![false; 2], vec![true; 2]])
    );
}

#[test]
fn a_field_that_is_left_out_equals_null_within_one_list() {
    let source = "flow main(a: { x: int, y: int? }) -> [bool] {
      let both = [a, { x: 1 }]
      output: [both[0] == both[1], both == reverse(both), indexOf(both, both[1]) == 0, len(unique(both)) == 1]
    }";
    assert_eq!(output(source, json!({ "a": { "x": 1 } })), json!([true, true, true, true]));
    assert_eq!(output(source, json!({ "a": { "x": 1, "y": 2 } })), json!([false, false, false, false]));
}

#[test]
fn a_spread_keeps_the_fields_that_only_some_cases_have() {
    let source = r#"flow main(c: bool) -> json {
      let all = { a: "none", ...(if c then { a: 1, b: 2 } else {}), n: 3 }
      let typed: { b: int?, n: int } = all
      output: [all, all.a, typed.b, keys(all), values(all)]
    }"#;
    let with = json!([{ "a": 1, "b": 2, "n": 3 }, 1, 2, ["a", "b", "n"], [1, 2, 3]]);
    assert_eq!(output(source, json!({ "c": true })), with);
    let without = json!([{ "a": "none", "n": 3 }, "none", null, ["a", "n"], ["none", 3]]);
    assert_eq!(output(source, json!({ "c": false })), without);
    assert!(refusal(&source.replace("all.a", "upper(all.a)")).contains("type-mismatch"));

    let spreads = |count: usize| {
        let each: Vec<String> = (0..count).map(|n| format!("...(if c then {{ f{n}: 1 }} else {{}})")).collect();
        format!("flow main(c: bool = true) -> int {{ output: len(keys({{ {} }})) }}", each.join(", "))
    };
    assert_eq!(output(&spreads(8), json!({})), 8);
    assert!(refusal(&spreads(9)).contains("too-large"));
}

#[test]
fn an_int_beside_a_float_is_computed_with_as_a_float() {
    for value in [
        "if c then 4000000000 else 0.5",
        "[4000000000, 0.5][0] ?? 0.5",
        "max(4000000000, 0.5)",
        "(if c then { a: 4000000000 } else { a: 0.5 }).a",
        "either",
        "abs(-either)",
        "sum([either])",
        "sum(none) + 4000000000",
    ] {
        let params = "c: bool = true, either: int | float = 4000000000, none: [float] = []";
        let source = format!("flow main({params}) -> float {{ let x = {value}, output: x * x }}");
        assert_eq!(output(&source, json!({})), 1.6e19, "{value}");
    }
}

#[test]
fn a_cast_tests_the_sort_of_a_resource() {
    let flow = |index: usize| {
        format!(
            r#"resource m: openai {{ name: "m" }}
               flow t() {{}}
               flow main() -> string {{ output: ([m, t][{index}] as tool).name }}"#
        )
    };
    assert_eq!(output(&flow(1), json!({})), "t");
    let error = Sim::new(&flow(0)).run_alone().error();
    assert_eq!(error.error_type, ErrorType::ValidationError);
    assert!(error.message.contains("expected tool, found the resource `m`"), "{error}");
}

#[test]
fn a_node_with_no_result_cannot_be_tested_for_one() {
    for test in ["x != null", "null == x", "done != null"] {
        let source = format!(
            "flow quiet() {{}}\nflow main() {{ node x: quiet {{}}, let done = x, node y: now {{ when: {test} }} }}"
        );
        let refusal = refusal(&source);
        assert!(refusal.contains("`x` has no result") && refusal.contains("`x -> y`"), "{refusal}");
    }
}

#[test]
fn a_loops_state_has_no_range_unless_it_is_written() {
    let flow = |state: &str, next: &str| {
        format!(
            "type Small = int(1..5)
             flow main(n: int(1..5) = 5, m: Small = 5, f: float(0..1) = 1) -> json {{
               node count: loop {state} {{ max: 2, output: {next} }}
               output: count
             }}"
        )
    };
    for (state, next, last) in [
        ("s = n", "s + 1", json!(7)),
        ("s = m", "s + 1", json!(7)),
        ("s = f", "s + 1", json!(3.0)),
        ("s = { all: [n] }", "{ all: [sum(s.all) + 1] }", json!({ "all": [7] })),
    ] {
        assert_eq!(output(&flow(state, next), json!({})), last, "{state}");
    }
    assert!(Sim::new(&flow("s: Small = n", "s + 1")).run_alone().error().message.contains("6 is outside"));
}

#[test]
fn a_secret_does_not_let_its_union_render() {
    let flow = |other: &str| {
        format!(
            r#"flow main(c: bool, f: file) {{
                 node get: http {{ url: "https://a.example", headers: {{ a: "{{{{ if c then secret("K") else {other} }}}}" }} }}
               }}"#
        )
    };
    assert!(refusal(&flow("f")).contains("a file cannot be written as text"));
    assert!(refusal(&flow(r#"[secret("K")]"#)).contains("secret-leak"));
    assert!(flow_compiler::compile_source(&flow("f.name")).is_ok());
}

#[test]
fn round_reads_a_float_as_it_is_written() {
    for (arguments, expected) in [
        ("1.005, 2", 1.01),
        ("-1.005, 2", -1.01),
        ("1.255, 2", 1.26),
        ("1.0049999999, 2", 1.0),
        ("9.995, 2", 10.0),
        ("0.5, 0", 1.0),
        ("0.04, 0", 0.0),
        ("1250, -2", 1300.0),
        ("49, -2", 0.0),
        ("0.1, 400", 0.1),
        ("1e300, 9223372036854775807", 1e300),
        ("1e300, -9223372036854775808", 0.0),
    ] {
        let source = format!("flow main() -> float {{ output: round({arguments}) }}");
        assert_eq!(output(&source, json!({})), expected, "{arguments}");
    }
}

#[test]
fn a_whole_number_past_an_int_keeps_its_digits_as_json() {
    let source = r#"flow main(given: json) -> json {
      node post: http<json> { method: "POST", url: "https://a.example", body: given }
      output: [post.value, "{{ given }}", parseJson(toJson(given)) == given, given == 1.2e19, given as float]
    }"#;
    let id = 12_000_000_000_000_000_123_u64;
    let run = Sim::new(source).input(json!({ "given": id })).run(|call| {
        assert!(matches!(call, Call::Http(_)) && format!("{call:?}").contains(&id.to_string()), "{call:?}");
        http_reply(&format!(r#"{{"id": {id}}}"#))
    });
    assert_eq!(run.output(), json!([{ "id": id }, id.to_string(), true, false, 1.2e19]));
}

#[test]
fn a_whole_number_that_cannot_be_kept_is_refused_where_it_is_wanted() {
    let reply = r#"{"n": 1, "wei": [123456789012345678901234567890], "round": 1000000000000000000000}"#;
    let read = |ty: &str| {
        let source = format!(
            r#"flow main() -> json {{ node get: http<{ty}> {{ url: "https://a.example" }}, output: get.value }}"#
        );
        Sim::new(&source).run(|_| http_reply(reply))
    };
    assert_eq!(read("{ n: int, round: json }").output(), json!({ "n": 1, "round": 1e21 }));
    assert_eq!(read("{ wei: [float] }").output(), json!({ "wei": [1.234_567_890_123_456_8e29] }));
    let error = read("json").error();
    assert!(error.message.contains("`wei[0]`: 123456789012345678901234567890 has too many digits"), "{error}");

    let parse = |then: &str| {
        let source = format!("flow main(text: string) -> json {{ output: parseJson(text){then} }}");
        Sim::new(&source).input(json!({ "text": reply })).run_alone()
    };
    assert_eq!(parse(" as { n: int }").output(), json!({ "n": 1 }));
    assert_eq!(parse("").error().error_type, ErrorType::ValidationError);
}
