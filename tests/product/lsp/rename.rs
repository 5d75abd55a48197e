//! `OLD` stands wherever the rename must reach, and `old` where it must not. Both are `old` before it.

use serde_json::json;

use super::{apply, marked};
use crate::support::assert_has;

/// Renames from each place in turn.
#[track_caller]
fn assert_renames(source: &str) {
    let (expected, ..) = marked(&source.replace("OLD", "renamed"), json!({}));
    expected.flow(&["check"]).with_code(0);
    let others = source.split("//- ").skip(1).map(|file| file.lines().next().unwrap());
    let names: Vec<&str> = others.chain(["main.flow"]).collect();
    for (at, _) in source.match_indices("OLD") {
        let text = format!("{}$0{}", &source[..at], &source[at..]).replace("OLD", "old");
        let (project, mut client, mut params) = marked(&text, json!({}));
        params["newName"] = "renamed".into();
        apply(&project, &client.request("textDocument/rename", params));
        names.iter().for_each(|name| assert_eq!(project.read(name), expected.read(name), "from {}", &source[at..]));
    }
}

#[track_caller]
fn assert_refuses(source: &str, reason: &str) {
    let (_project, mut client, mut params) = marked(source, json!({}));
    params["newName"] = "renamed".into();
    let response = client.attempt("textDocument/rename", params);
    assert_has(response["error"]["message"].as_str().unwrap_or_else(|| panic!("{response}")), reason);
}

#[test]
fn a_field_that_strings_name() {
    assert_renames(
        r#"type T = { OLD: int, inner: { old: int } }
        fn a(t: T) = [pick(t, ["OLD", "inner.old"]), t["OLD"], "old"]
        fn b(ts: [T]) = [len(sortBy(ts, "OLD")), len(groupBy(ts, "OLD")), len(sortBy(ts, "inner.old"))]
        fn c(t: T) = "{% if "OLD" in t %}{{ t.OLD }}{% endif %}"
        fn d(m: map<int>) = "old" in m"#,
    );
    assert_renames("type I = { OLD: int }\nfn f(ts: [{ old: I, n: int }]) = sortBy(ts, \"old.OLD\")");
}

#[test]
fn a_parameter_that_a_test_names() {
    assert_renames(
        r#"/// A tool.
        flow f(OLD: int) -> { old: int } { output: { old: OLD } }
        resource ai: local { name: "m" }
        flow g() -> int { node n: f { OLD: 1 }, node a: agent { ai <- ai, tools <- [f], prompt: "" }, output: n.old }
        test "t": g {
          mock ai: { toolCalls: [{ name: "f", arguments: { OLD: 2 } }] }
          expect callsOf(f)[0].OLD == 1 and callsOf(n) == [{ OLD: 1 }] and n.old == 1
        }"#,
    );
}

#[test]
fn a_tag_in_every_case_and_in_a_type_test() {
    assert_renames(
        r#"type A = { OLD: "refund", cents: int } | { OLD: "reply", text: string }
        fn f(a: A) -> int = if a.OLD == "refund" then a.cents else 0
        fn g(a: A) -> bool = a is { OLD: "reply" }
        const one: A = { OLD: "reply", text: "old" }"#,
    );
    assert_renames(
        "type A = { OLD: \"a\", n: int }\ntype B = { OLD: \"b\", n: int }\ntype C = A | B\nconst c: C = { OLD: \"b\", n: 1 }",
    );
    assert_renames(
        "use { A } from \"./lib.flow\"\nfn f(a: A) -> int = if a.kind == \"a\" then a.OLD else 0\n\
         //- lib.flow\ntype A = { kind: \"a\", OLD: int } | { kind: \"b\" }",
    );
}

#[test]
fn either_side_of_an_alias() {
    assert_renames("use { OLD as money } from \"./lib.flow\"\nconst a = money(1)\n//- lib.flow\nfn OLD(n: int) = n");
    assert_renames(
        "use { format as OLD } from \"./lib.flow\"\nconst a = OLD(1)\n//- lib.flow\nfn format(n: int) = n\n\
         //- other.flow\nuse { format as old } from \"./lib.flow\"\nconst a = old(1)",
    );
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let ty = "type T = { $0id: int, n: int }\n";
    assert_refuses(&format!("{ty}fn f(t: T, paths: [string]) = pick(t, paths)"), "computed string");
    assert_refuses(&format!("{ty}fn f(t: T, key: string) = t[key]"), "computed string");
    assert_refuses(&format!("{ty}fn f(t: T) -> map<int> = t"), "key of a map");
    assert_refuses(&format!("{ty}fn f(t: T) = pick(t, [\"id\"]) as {{ id: int }}"), "from JSON");
    assert_refuses(&format!("{ty}fn f(t: T) = t.n && t.id"), "line 2 of main.flow");
    let user = "//- user.flow\nuse { T } from \"./main.flow\"\nfn f(t: T) = [t.n t.id]";
    assert_refuses(&format!("{ty}{user}"), "line 2 of user.flow");

    let (_project, mut client, mut params) = marked(&format!("{ty}//- apart.flow\nconst id = [1 2]"), json!({}));
    params["newName"] = "renamed".into();
    assert_eq!(client.request("textDocument/rename", params)["changes"].as_object().unwrap().len(), 1);
}
