//! `is` at run time, and the values that narrowing reads.

use serde_json::{Value as Json, json};

use crate::support::Sim;

const TYPES: &str = r#"
    type Action = { kind: "refund", cents: int } | { kind: "reply", text: string }
    type Tree = { n: int, kids: [Tree] }"#;

fn run(ty: &str, value: &Json, expression: &str) -> Json {
    let source = format!("{TYPES}\nflow main(x: {ty}) -> json {{ output: {expression} }}");
    Sim::new(&source).input(json!({ "x": value })).run_alone().output()
}

#[test]
fn is_agrees_with_as() {
    let values = json!([
        null, true, 1, 2.0, 2.5, 7, "a", "30s", "2026-01-02T03:04:05Z", [], [1], ["a"], {}, { "n": 1, "kids": [] },
        { "kind": "refund", "cents": 1, "more": 2 }, { "kind": "reply", "cents": 1 }, { "n": 1, "kids": [{ "n": "a" }] },
    ]);
    let cases: [(&str, &[usize]); 13] = [
        ("null", &[0]),
        ("bool?", &[0, 1]),
        ("int", &[2, 3, 5]),
        ("int(1..5)", &[2, 3]),
        ("float", &[2, 3, 4, 5]),
        ("string", &[6, 7, 8]),
        ("\"a\" | 7", &[5, 6]),
        ("duration", &[7]),
        ("time", &[8]),
        ("[int]", &[9, 10]),
        ("map<int>", &[12]),
        ("Action", &[14]),
        ("Tree", &[13]),
    ];
    for (ty, passing) in cases {
        assert_eq!(run("[json]", &values, &format!("[i for i, v in x if v is {ty}]")), json!(passing), "{ty}");
        let cast = run("[json]", &values, &format!("[[v] == [v as {ty}] or true for v in x if v is {ty}]"));
        assert_eq!(cast, json!(vec![true; passing.len()]), "{ty}");
    }
}

#[test]
fn narrowed_json_is_read_as_its_type() {
    let cases = [
        (json!(2.0), "if x is int then range(x) else []", json!([0, 1])),
        (json!("30s"), "if x is duration then x * 2 else null", json!("1m")),
        (
            json!({ "at": "2026-01-02T03:04:05Z" }),
            "if x is { at: time } then x.at + 1h else null",
            json!("2026-01-02T04:04:05Z"),
        ),
        (json!({ "a": 1, "b": 2 }), "if x is { a: int } and x is { b: int } then x.a + x.b else 0", json!(3)),
        (json!({ "a": 1, "b": 2 }), "if x is { a: int } then x else null", json!({ "a": 1, "b": 2 })),
        (json!({ "a": 1, "b": 2 }), "if x is { a: int } then (x as { b: int }).b else 0", json!(2)),
        (
            json!({ "a": { "b": 1, "c": 2 } }),
            "x is { a: { b: int } } and x.a is { c: int } and x.a.c > x.a.b",
            json!(true),
        ),
        (
            json!({ "kind": "reply", "text": "Hi" }),
            "if x is Action and x.kind != \"refund\" then x.text else null",
            json!("Hi"),
        ),
        (json!([1.0, 2]), "if x is [int] then range(x[0] ?? 0) else []", json!([0])),
    ];
    for (value, expression, expected) in cases {
        assert_eq!(run("json", &value, expression), expected, "{expression}");
    }
}

#[test]
fn a_union_keeps_the_case_that_came_in() {
    let read = "[if a.kind == \"refund\" then a.cents else a.text for a in x]";
    let both = json!([{ "kind": "reply", "text": "Hi", "cents": 1 }, { "kind": "refund", "text": "Hi", "cents": 1 }]);
    assert_eq!(run("[Action]", &both, read), json!(["Hi", 1]));
    let read = "[if n is int then len(range(n)) else n for n in x]";
    assert_eq!(run("[int | float]", &json!([1, 2.0, 2.5]), read), json!([1, 2, 2.5]));
}

#[test]
fn a_number_that_a_tag_shows_to_be_an_int_stays_exact() {
    let (ty, x) = (r#"{ k: "a", n: int } | { k: "b", n: float }"#, json!({ "k": "a", "n": 1_i64 << 62 }));
    assert_eq!(run(ty, &x, r#"if x.k == "a" then x.n + 1 else 0"#), json!((1_i64 << 62) + 1));
}

#[test]
fn narrowed_and_whole_reads_prove_presence_together() {
    let ty = r#"{ k: "a", n: int } | { k: "b", n: int? }"#;
    let read = r#"if (x.k == "a" and x.n != null) or (x.k == "b" and x.n != null) then x.n + 1 else 0"#;
    for (x, expected) in [(json!({ "k": "a", "n": 1 }), 2), (json!({ "k": "b", "n": 2 }), 3), (json!({ "k": "b" }), 0)]
    {
        assert_eq!(run(ty, &x, read), json!(expected));
    }
}
