//! The selection goes from `$0` to `$1`.

use serde_json::{Value as Json, json};

use super::{apply, marked};
use crate::support::{Project, assert_has};

const STEP: &str = "\nflow twice(n: int) -> { n: int, text: string } { output: { n: n * 2, text: \"{{ n }}\" } }\n";

fn action(source: &str) -> (Project, Json) {
    let capabilities = json!({ "textDocument": { "codeAction": { "disabledSupport": true } } });
    let (project, mut client, mut params) = marked(&format!("{source}{STEP}"), capabilities);
    params["context"] = json!({ "diagnostics": [], "only": ["refactor"] });
    let action = client.request("textDocument/codeAction", params)[0].clone();
    (project, action)
}

/// Gives the new text, which has the same outcome for each `n` and passes the same tests.
#[track_caller]
fn extracted(source: &str) -> String {
    let (project, action) = action(source);
    let outputs = || [0, 3].map(|n| project.run(&["--input", &json!({ "n": n }).to_string()]).output());
    let before = outputs();
    assert!(action["edit"].is_object(), "{action}");
    apply(&project, &action["edit"]);
    assert_eq!(outputs(), before);
    if source.contains("test \"") {
        project.flow(&["test"]).with_code(0);
    }
    project.read("main.flow")
}

#[test]
fn one_result_keeps_its_name() {
    let source = "flow main(n: int) -> int {\n  node a: twice { n: n }\n  let more = a.n + 1\n\
        $0  // Twice more.\n  node b: twice { n: more }\n  node c: twice { n: b.n }\n$1  a -> b -> c\n  output: c.n\n}\n";
    let expected = "flow main(n: int) -> int {\n  node a: twice { n: n }\n  node c: extracted { a: a }\n  a -> c\n  output: c.n\n}\n\n\
        flow extracted(a: { n: int }) -> { n: int } {\n  let more = a.n + 1\n  // Twice more.\n  node b: twice { n: more }\n  \
        node c: twice { n: b.n }\n  b -> c\n  output: c\n}\n";
    assert_eq!(extracted(source), format!("{expected}{STEP}"));
    assert_eq!(extracted(&source.replace('\n', "\r\n")), format!("{}{STEP}", expected.replace('\n', "\r\n")));
}

#[test]
fn several_results_data_and_tests_follow() {
    let text = extracted(
        r#"flow main(n: int) -> [int] {
          node a: twice { n: n }
          $0node b: twice { n: data.n }, node c: twice { n: data.n + 1 }$1
          node d: twice { n: data.n }
          a -> b -> c -> d
          output: [b.n, d.n]
        }
        test "t": main { input: { n: 1 }, mock b: { n: 7 }, expect b.n == 7 and output[1] == 32 and len(callsOf(c)) == 1 }"#,
    );
    assert_has(&text, "mock part.b:");
}

#[test]
fn a_let_that_can_fail_is_still_computed_only_where_it_is_used() {
    extracted(
        "flow main(n: int) -> int {\n let rest = 10 % n\n $0node a: twice { n: rest, when: n > 0 }$1\n\
         output: if n > 0 then rest + (a.n ?? 0) else 0 }",
    );
}

#[test]
fn branches_and_bodies() {
    let branches = "flow main(n: int) -> int {\n $0node s: switch { on: n > 0 }\n node a: twice { n: n }\n\
        node b: twice { n: 5 }$1\n s.true -> a\n s.false -> b\n output: (a.n ?? b.n) }";
    assert_has(&extracted(branches), "output: part");
    extracted(
        "flow main(n: int) -> [int] { node all: for i, x in [n, 2] { $0node a: twice { n: x + i }$1, output: a.n }, output: all }",
    );
    extracted(
        "flow main(n: int) -> [int] { $0node all: for x in [n] { node a: twice { n: x }, output: a.n }$1, output: all }",
    );
}

#[test]
fn resources_become_connectors() {
    let (project, action) = action(
        "flow main(ai: model, timeout: int) -> string {\n resource chat: session { key: \"k\" }\n\
         $0node a: agent { ai <- ai, memory <- [chat], prompt: \"{{ timeout }}\" }$1\n output: a.response }",
    );
    apply(&project, &action["edit"]);
    assert_has(&project.read("main.flow"), "node a: extracted { ai <- ai, chat <- chat, \"timeout\": timeout }");
    project.flow(&["check"]).with_code(0);
}

#[test]
fn what_would_run_at_other_times_is_refused() {
    for (body, reason) in [
        ("node s: switch { on: go }, $0node a: now {}, node b: now {}$1, s.true -> a", "also hold back `b`"),
        ("$0node a: now {}$1, node b: now {}, a.error -> b", "Select `b` too"),
        ("$0node a: now { when: go }$1, node b: now {}, a -> b", "does not always fire"),
        ("$0node a: now {}$1, node b: now {}, node c: now {}, a | b -> c", "Select `b` too"),
        ("$0node a: now {}$1, node b: now { when: errorOf(a) != null }", "`errorOf(a)`"),
        ("$0node a: now {}, node c: now {}$1, node b: now {}, a -> b -> c", "hold back `a`"),
        ("$0node a: twice { n: 1 }, node c: twice { n: b.n }$1, node b: twice { n: a.n }", "wait for each other"),
        ("$0node a: now {}$1, node b: nothing {}", "has an error"),
    ] {
        let (_project, action) = action(&format!("flow main(go: bool) {{ {body} }}"));
        assert_has(&action["disabled"]["reason"].to_string(), reason);
    }
    assert_eq!(action("flow main() { node $0a$1: now {} }").1, Json::Null);
}
