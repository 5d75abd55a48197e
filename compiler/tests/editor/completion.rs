use super::{LOCK, editor};

const MODEL: &str = "resource fast: local { name: \"m\" }\n";
const SERVER: &str = "resource files: mcp { command: [\"server\"] }\n";

/// What each completion inserts where there are no snippets, in order.
fn offered(source: &str) -> Vec<String> {
    editor(source).completions().into_iter().map(|item| item.text).collect()
}

#[track_caller]
fn assert_starts(source: &str, first: &[&str]) {
    let found = offered(source);
    assert_eq!(found[..first.len().min(found.len())], *first, "in {source}\nof {found:?}");
}

fn snippet(source: &str, label: &str) -> Option<String> {
    editor(source).completions().into_iter().find(|item| item.label == label).unwrap().snippet
}

/// `written` is inside a node whose `data` has the fields `iso`, `unixMs` and `time`.
fn after_clock(written: &str) -> String {
    format!(
        "flow f() {{\n  node t: now {{}}\n  t -> w\n  node w: writeText {{\n    text: {written}\n  }}\n}}\nconst c = 1"
    )
}

#[test]
fn paths_after_data_in_whole_and_broken_code() {
    for written in [
        "data.$0",
        "data.i$0s",
        "data.$0\n name: \"a\"",
        "\"At {{ data.$0 }}\"",
        "\"At {{ data.$0\"",
        "\"At {{ data.$0",
        "\"\"\"\n é {% if data.$0 %}\n\"\"\"",
        "\"{% for x in [1] %}{% if x > data.$0",
        "upper(data.$0",
        "join([trim(data.$0",
        "if data.$0",
        "\"a\" + (data.$0",
    ] {
        assert_eq!(offered(&after_clock(written)), ["iso", "unixMs", "time"], "in {written}");
    }
    assert_eq!(
        offered("flow f() {\n node t: now {}\n t -> w\n node w: sleep { duration: data.$0"),
        ["iso", "unixMs", "time"]
    );
}

#[test]
fn paths_follow_the_port_and_the_type_argument() {
    let source = "type T = { a: { b: int, \"c-d\": bool } }\nflow f() { node h: http<T> { url: \"http://a\" }\n";
    assert_eq!(offered(&format!("{source} h -> s, node s: switch {{ on: data.value.a.$0 }} }}")), ["b", "\"c-d\""]);
    assert_starts(&format!("{source} h.error -> s, node s: fail {{ message: data.$0 }} }}"), &["status", "errorType"]);
}

#[test]
fn a_completion_replaces_what_is_typed_of_it() {
    for (written, typed) in [("data.un$0", "un"), ("data.$0", ""), ("data.\"u-n$0\"", "u-n"), ("da$0ta", "da")] {
        let editor = editor(&after_clock(written));
        assert_eq!(editor.at(editor.compiler.completions(&editor.path, editor.offset, &[]).span), typed);
    }
}

#[test]
fn names_that_fit_come_first_and_a_node_never_reads_itself() {
    let source = "const top = \"a\"\nflow f(n: int, s: string) {\n node w: fail { message: $0 }\n let later = \"b\" }";
    assert_starts(source, &["s", "later", "top", "n"]);
    assert!(!offered(source).contains(&"w".to_owned()));
    assert_starts("flow f(n: int) { let own = $0 }", &["n", "len"]);
    assert_starts("const c = [$0 for item in [1]]", &["item"]);
    assert_starts("const c = \"{% for row in [1] %}{{ $0 }}{% endfor %}\"", &["row"]);
    assert_eq!(snippet("const c = $0", "len").unwrap(), "len($0)");
    assert_eq!(offered("flow f(x: int) { node t: now {}, let e = errorOf($0) }"), ["t"]);
}

#[test]
fn kinds_bring_their_required_fields() {
    let source = format!("{MODEL}flow add(a: int, b: int = 1) {{}}\nflow f() {{\n  node x: $0\n}}");
    assert_eq!(snippet(&source, "add").unwrap(), "add {\n\ta: $1\n}");
    assert_eq!(snippet(&source, "http").unwrap(), "http {\n\turl: \"$1\"\n}");
    assert!(snippet(&source, "llm").unwrap().starts_with("llm {\n\tai <- ${1:fast}\n"));
    let kinds = offered(&source);
    assert!(kinds.contains(&"for".into()) && !kinds.contains(&"openai".into()) && !kinds.contains(&"f".into()));
    assert_eq!(snippet("flow f() { node x: h$0 { url: \"\" } }", "http"), None);
    let kinds = offered("resource r: $0");
    assert!(kinds.contains(&"openai".into()) && !kinds.contains(&"llm".into()));
}

#[test]
fn fields_leave_out_those_that_are_written() {
    let found = offered("flow f() { node x: writeText {\n $0\n name: \"a\"\n when: true } }");
    assert_eq!(found, ["text: ", "retry: ", "timeout: ", "tokenBudget: ", "costLimitUsd: "]);
    assert_starts("flow f() { node x: llm { $0 } }", &["ai <- "]);
    assert_starts("flow f() { node x: sleep { d$0: 1s } }", &["duration"]);
    assert_eq!(snippet("flow f() { node x: agent { $0 } }", "tools").unwrap(), "tools <- [$0]");
    assert_starts("flow g(timeout: int) {}\nflow f() { node x: g { $0 } }", &["\"timeout\": "]);
    assert_eq!(offered("flow f() { node x: now { retry: { $0 } } }"), ["attempts: ", "backoff: "]);
    assert_eq!(offered("flow f() -> { a: int?, b: int, c: int } { output: { c: 1, $0 } }"), ["b: ", "a: "]);
}

#[test]
fn ports_after_a_nodes_name() {
    let flow = "flow f(p: \"low\" | \"very high\" | \"error\") {\n node s: switch { on: p }\n node t: now {}\n";
    let ports = ["low", "\"very high\"", "\"error\"", "default", "error"];
    for edge in ["s.$0", "s.$0 -> t", "t | s.l$0"] {
        assert_eq!(offered(&format!("{flow} {edge}\n}}")), ports, "in {edge}");
    }
    assert_eq!(offered(&format!("{flow} t.$0\n s.low -> t }}")), ["error"]);
    assert_eq!(offered(&format!("{flow} s.low -> $0\n}}")), ["s", "t"]);
}

#[test]
fn a_connector_takes_only_what_fits() {
    let items =
        format!("{MODEL}{SERVER}const n = 1\n/// A tool.\nflow look() {{}}\nflow f(big: model, s: string) {{\n");
    assert_eq!(offered(&format!("{items} node a: agent {{ ai <- $0 }} }}")), ["big", "fast"]);
    assert_eq!(offered(&format!("{items} node a: agent {{ tools <- [look, $0] }} }}")), ["files", "look"]);
    let local = format!("{items} node a: agent {{ guardrails <- [$0\n }}\n resource g: guardrail {{}} }}");
    assert_eq!(offered(&local), ["g"]);
}

#[test]
fn literal_choices() {
    assert_starts("flow f() { node h: http { method: $0 } }", &["\"GET\"", "\"POST\""]);
    assert_starts("flow f() { node h: http { method: \"P$0\" } }", &["GET", "POST"]);
    assert_starts("flow f() { node h: http { method: \"$0\n} }", &["GET", "POST"]);
    assert_eq!(offered("fn f(p: \"a\" | \"b\") = p == \"$0\""), ["a", "b"]);
}

#[test]
fn locked_tools() {
    let with = |text: &str| offered(&format!("{SERVER}{text}\n{LOCK}"));
    assert_eq!(with("flow f() { node a: agent { tools <- [files.$0] } }"), ["read_file", "\"get-size\""]);
    assert_eq!(with("flow f() { node a: files.$0 }"), ["read_file", "\"get-size\""]);
    assert_eq!(with("flow f() { node a: files.\"$0\" {} }"), ["read_file", "get-size"]);
    assert_eq!(with("flow f() { node a: files.read_file { $0 } }")[0], "path: ");
    assert_eq!(with("flow f() {}\ntest \"t\": f { mock files.$0 }"), ["read_file", "\"get-size\""]);
    assert_eq!(offered(&format!("resource files: mcp {{ allow: [\"$0\"] }}\n{LOCK}")), ["read_file", "get-size"]);
    assert_eq!(offered("flow f(a: agent) { node x: a.$0 }"), ["run"]);
}

#[test]
fn statements_items_types_and_tags() {
    assert_eq!(offered("flow f() {\n node t: now {}\n $0\n}"), ["node", "let", "resource", "output", "t"]);
    assert_starts("flow f() { node l: loop s = 1 {\n output: s\n $0\n} }", &["node", "let", "resource", "max: "]);
    for source in ["$0", "const a = 1\nfl$0\nconst b = 2"] {
        assert_starts(source, &["flow", "resource"]);
    }
    assert_starts("type Own = int\nflow f<T>(a: [$0]) {}", &["T", "Own", "string"]);
    assert_starts("type Own = { a: $0", &["Own", "string"]);
    assert_starts("const c = \"{% $0 %}\"", &["if", "for"]);
    assert_eq!(offered("@$0\nflow f() {}"), ["destructive", "rule"]);
}

#[test]
fn imports() {
    let others = "\n//- lib/a.flow\nconst one = 1\ntype Two = int\nflow three() {}\ntest \"t\": three {}";
    assert_eq!(offered(&format!("use {{ one, $0 }} from \"./lib/a.flow\"{others}")), ["Two", "three"]);
    assert_eq!(offered(&format!("use {{ one }} from \"./$0\"{others}")), ["./lib/a.flow"]);
}

#[test]
fn inside_tests() {
    let flow = "flow f(n: int) -> { a: int } {\n node ask: approval { message: \"\" }\n\
                node each: for x in [1] { node t: now {} }\n output: { a: n } }\n";
    let with = |text: &str| offered(&format!("{flow}test \"t\": {text}"));
    assert_eq!(with("$0"), ["f"]);
    assert_eq!(with("f { $0 }"), ["input", "env", "mock", "expect"]);
    assert_eq!(with("f { input: { $0 } }"), ["n: "]);
    assert_eq!(with("f { mock $0 }"), ["ask", "each", "f"]);
    assert_eq!(with("f { mock ask.$0 }"), ["approved", "rejected", "error"]);
    assert_eq!(with("f { mock each.$0 }"), ["t", "error"]);
    assert_eq!(with("f { mock each.t: { $0 } }"), ["iso: ", "unixMs: ", "time: "]);
    assert_eq!(with("f { expect output.$0 }"), ["a"]);
    assert_eq!(with("f { expect $0 }")[..3], ["output", "error", "ask"]);
}

#[test]
fn nothing_in_prose_numbers_or_new_names() {
    for source in [
        "// a $0",
        "const c = \"a.$0\"",
        "const c = 1$0",
        "const c = 1.$0",
        "flow f() { node $0 }",
        "flow f() { output: \"a\"$0 }",
        "flow f($0) {}",
    ] {
        assert_eq!(offered(source), [""; 0], "in {source}");
    }
}

#[test]
fn the_calendars_units_and_zones_are_offered() {
    let has = |source: &str, wanted: &str| offered(source).iter().any(|offer| offer.contains(wanted));
    assert!(has("fn f(t: time) = startOf(t, \"$0\")", "week"));
    assert!(has("fn f(t: time) = startOf(t, \"day\", \"$0\")", "Europe/Paris"));
}
