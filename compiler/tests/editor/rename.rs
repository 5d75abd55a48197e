//! In these sources `OLD` stands wherever the rename must reach, and `old` where it must not. Both are `old` before it.

use super::{LOCK, editor};

/// Renames from each place in turn.
#[track_caller]
fn assert_renames(source: &str) {
    let expected = editor(&source.replace("OLD", "renamed"));
    let in_flow_files = source.split("//- flow.lock").next().unwrap();
    for (at, _) in in_flow_files.match_indices("OLD") {
        let editor = editor(&format!("{}$0{}", &source[..at], &source[at..]).replace("OLD", "old"));
        assert!(editor.files.iter().all(|path| editor.compiler.checks(path)), "the source has an error");
        let places = editor.compiler.rename(&editor.path, editor.offset, "renamed", &editor.files);
        let places = places.unwrap_or_else(|refusal| panic!("{refusal} at {}", &source[at..]));
        assert_eq!(places.len(), source.matches("OLD").count(), "from {}", &source[at..]);
        for in_file in places.chunk_by(|a, b| a.path == b.path) {
            let mut text = editor.text(&in_file[0].path).to_owned();
            in_file.iter().rev().for_each(|place| text.replace_range(place.span.range(), "renamed"));
            assert_eq!(text, expected.text(&in_file[0].path));
        }
    }
}

fn refusal(source: &str, new: &str) -> String {
    let editor = editor(source);
    editor.compiler.rename(&editor.path, editor.offset, new, &editor.files).unwrap_err()
}

#[test]
fn a_node_in_edges_templates_and_tests() {
    assert_renames(
        r#"flow f() -> string {
          node OLD: now {}
          node next: for x in [1] { node old: now {}, output: old.iso }
          OLD | OLD.error -> next
          output: """
            old {% if errorOf(OLD) == null %}{{ OLD.iso ?? "old" }}{% endif %} {{ usageOf(OLD) }}
          """
        }
        flow outer() { node inner: f {} }
        //- tests.flow
        use { f, outer } from "./main.flow"
        test "old": f { mock OLD: { iso: "a" }, mock next.old: {}, expect OLD.iso == "a" and len(callsOf(OLD)) == 1 }
        test "deep": outer { mock inner.OLD.error: {} }"#,
    );
}

#[test]
fn an_alias_and_its_original_are_renamed_apart() {
    assert_renames(
        r#"use { first as OLD, first as other } from "./lib.flow"
        flow f() { node a: OLD {}, node b: other {} }
        test "t": OLD { mock at: {} }
        //- second.flow
        use { first as old } from "./lib.flow"
        flow g() { node a: old {} }
        //- lib.flow
        flow first() { node at: now {} }"#,
    );
    assert_renames(
        r#"use { OLD as money } from "./lib.flow"
        const a = money(1)
        //- lib.flow
        fn OLD(cents: int) = cents"#,
    );
}

#[test]
fn each_name_of_a_for_and_a_let_in_a_function() {
    assert_renames("flow f() { node a: for OLD, x in [1] { output: [OLD + y for at, y in [x]] } }");
    assert_renames(r#"const a = "{% for key, OLD in { a: 1 } %}{{ key }}{{ OLD }}{% endfor %}""#);
    assert_renames("const old = 1\nfn f(n: int) { let OLD = n, output: OLD + 1 }");
}

#[test]
fn a_flow_in_use_lists_kinds_tools_and_guardrails() {
    assert_renames(
        r#"use { OLD } from "./lib.flow"
        resource careful: guardrail { blockedTools: ["OLD"] }
        flow f(m: model) { node a: agent { ai <- m, tools <- [OLD], guardrails <- [careful], prompt: "old" } }
        flow g() { node step: OLD {} }
        flow h() { node old: OLD {} }
        test "t": OLD {}
        test "u": g { mock OLD: 1 }
        //- lib.flow
        /// A tool.
        flow OLD() -> int { output: 1 }"#,
    );
}

#[test]
fn a_parameter_at_its_callers() {
    assert_renames(
        r#"@rule(OLD > 0, "old")
        flow f(OLD: int) -> int { output: OLD }
        flow g(old: int) { node n: f { "OLD": old } }
        resource fixed: toolInstance { tool <- f, with: { OLD: 1 } }
        test "t": f { input: { OLD: 1 } }"#,
    );
}

#[test]
fn types_fields_functions_and_variables() {
    assert_renames("type OLD = { more: [OLD] }\nfn f(a: OLD, j: json) -> OLD? = j as OLD\nconst old2: [OLD] = []");
    assert_renames("type T = { OLD: int }\ntype U = { old: int }\nfn f(t: T, u: U) -> T = { OLD: t.OLD + u.old }");
    assert_renames("type T = { OLD: int? }\nfn f(t: T) -> [T] = [t, { OLD: t.OLD }]");
    assert_renames("flow f() -> { OLD: int } { output: { OLD: 1 } }\ntest \"t\": f { expect output.OLD == 1 }");
    assert_renames("fn OLD(old: int = 1) = old\nflow f(n: int = OLD()) -> string { output: \"{{ OLD(n) }}\" }");
    assert_renames("flow f(old: int) { node l: loop OLD = old { max: old, until: OLD > 1, output: OLD + 1 } }");
}

#[test]
fn a_server_keeps_its_place_in_the_lock() {
    let uses = "resource OLD: mcp { command: [\"old\"] }\nflow f() { node n: OLD.read_file { path: \"a\" } }\n";
    assert_renames(&format!("{uses}{}", LOCK.replace("#files", "#OLD")));
    let inside = "flow OUTER() { resource INNER: mcp { command: [\"a\"] }, node n: INNER.read_file { path: \"a\" } }\n";
    let inside = format!("{inside}{}", LOCK.replace("#files", "#OUTER.INNER"));
    assert_renames(&inside.replace("OUTER", "OLD").replace("INNER", "old"));
    assert_renames(&inside.replace("OUTER", "old").replace("INNER", "OLD"));
}

#[test]
fn what_would_change_the_meaning_is_refused() {
    assert!(refusal("const a$0 = 1", "two words").contains("is not a name"));
    assert!(refusal("const a$0 = 1", "for").contains("is not a name"));
    assert!(refusal("const a$0 = 1\nconst b = 2", "b").contains("`b` is declared twice"));
    assert!(refusal("const a$0 = 1\nfn f(b: int) = a + b", "b").contains("would hide"));
    assert!(refusal("const a = 1\nfn f(b$0: int) = a + b", "a").contains("would hide"));
    assert!(refusal("flow f() { node n: no$0w {} }", "b").contains("standard library"));
    assert!(refusal("type T = { a$0: int }\nfn f(u: { a: int }) -> T = u", "b").contains("would make an error"));
    assert!(refusal("type T = { a$0: int? }\nfn f(u: [{ a: int? }]) -> [T] = u", "b").contains("would be lost"));
    assert!(
        refusal("flow g(a$0: int = 1) {}\nflow f(u: { a: int }) { node n: g { ...u } }", "b").contains("would be lost")
    );
    let shared = "/// A tool.\nflow pay$0() {}\n//- rules.flow\nresource g: guardrail { blockedTools: [\"pay\"] }";
    assert_eq!(refusal(shared, "b"), "A guardrail in rules.flow names \"pay\". Change it there first.");
}
