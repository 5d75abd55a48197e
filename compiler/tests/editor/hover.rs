use flow_compiler::Span;

use super::{LOCK, editor};

fn hover(source: &str) -> String {
    let editor = editor(source);
    editor.compiler.hover(&editor.path, editor.offset).map(|hover| hover.markdown).unwrap_or_default()
}

#[track_caller]
fn assert_shows(source: &str, parts: &[&str]) {
    let shown = hover(source);
    parts.iter().for_each(|part| assert!(shown.contains(part), "{part:?} is not in:\n{shown}"));
}

#[test]
fn a_field_has_its_type_range_default_and_doc() {
    assert_eq!(
        hover("flow f() { node n: for x in [1] { concurr$0ency: 2 } }"),
        "```flow\nconcurrency: int(1..10000) = 8\n```\n\nHow many items run at once."
    );
    assert_shows("flow f() { node n: now { time$0out: 1s } }", &["timeout: duration?", "The most running time"]);
    assert_shows("flow f(m: model) { node n: llm { a$0i <- m } }", &["ai <- model"]);
}

#[test]
fn values_inside_templates() {
    let types = "type T = {\n /// Who wrote.\n by: string }\n";
    assert_shows(&format!("{types}fn f(t: T) = \"é {{{{ t.b$0y }}}}\""), &["by: string", "Who wrote."]);
    assert_shows(&format!("{types}fn f(t: T) = \"{{{{ t$0.by }}}}\""), &["t: T", "type T = { by: string }"]);
    assert_shows("fn f(n: int?) = if n != null then n$0 else 0", &["n: int\n"]);
    assert_shows("const c = le$0n([1])", &["fn len(", "The number of"]);
    assert_eq!(hover("const c = 1 +$0 2"), "");
}

#[test]
fn a_node_that_may_not_have_run_names_its_branch() {
    let flow = "flow f(go: bool) -> string {\n node s: switch { on: go }\n node t: now {}\n node u: now {}\n s.true -> t -> u\n";
    let branch = "**May be absent:** `u` runs only when `s` takes `true` (line 5).";
    assert_shows(&format!("{flow} output: u$0.iso ?? \"\" }}"), &["unixMs: int, time: time }?", branch]);
    assert_shows(&format!("{flow} output: u.is$0o ?? \"\" }}"), &["iso: string?", branch]);
    assert_shows(&flow.replace("node u", "node u$0"), &[branch]);
    assert!(!hover(&format!("{flow} u -> v, node v: fail {{ message: t$0.iso }} }}")).contains("absent"));
    assert_shows(&format!("{flow} u -> v, node v: fail {{ message: da$0ta.iso }} }}"), &["data: { iso", "from `u`"]);
}

#[test]
fn a_flow_has_its_worst_case() {
    let source =
        "resource m: local { name: \"m\", maxTokens: 10 }\n/// Sums up.\nflow su$0m(docs: [string], n: int = 2) {
        node all: for d in docs { node one: llm { ai <- m, prompt: d } } }";
    assert_shows(source, &["flow sum(docs: [string], n: int = 2)", "Sums up.", "at most len(docs)", "10 * len(docs)"]);
}

#[test]
fn a_narrowed_value_has_its_narrower_type() {
    assert_shows("fn f(x: int | string) = if x is int then 0 else len(x$0)", &["x: string\n"]);
    assert_shows("fn f(j: json) = if j is { n: int } then j.n$0 else 0", &["n: int\n"]);
}

#[test]
fn kinds_and_locked_tools() {
    assert_shows("flow f() { node n: sle$0ep {} }", &["kind sleep(duration: duration) -> {}", "Waits."]);
    let server = "resource files: mcp { command: [\"server\"] }";
    assert_shows(&format!("{server}\nflow f() {{ node n: files.read$0_file {{}} }}\n{LOCK}"), &["Reads one."]);
}

#[test]
fn hints_for_let_and_data() {
    let editor =
        editor("const a = 1\nflow f() { let n = \"a\", let m: int = 1\n node t: now {}, t -> s, node s: now {} }");
    let hints = editor.compiler.hints(&editor.path, Span::new(0, 1000));
    let shown: Vec<_> =
        hints.iter().map(|h| (editor.at(Span { start: h.offset - 5, end: h.offset }), &*h.text)).collect();
    assert_eq!(shown, [("let n", ": string"), ("now {", "data: { iso: string, unixMs: int, time: time }")]);
    assert_eq!(editor.compiler.hints(&editor.path, Span::new(0, 40)).len(), 1);
}

#[test]
fn signatures_follow_the_cursor() {
    let active = |source: &str| {
        let editor = editor(source);
        let help = editor.compiler.signature_help(&editor.path, editor.offset)?;
        assert!(help.params.iter().all(|(param, _)| help.label.contains(param)));
        Some(help.params[help.active].0.clone())
    };
    let own = "fn greet(name: string, times: int = 1) = name\nconst c = ";
    assert_eq!(active(&format!("{own}greet($0)")).unwrap(), "name: string");
    assert_eq!(active(&format!("{own}greet(\"a, b\"$0, 2)")).unwrap(), "name: string");
    assert_eq!(active(&format!("{own}greet(upper(\"a\"), $0")).unwrap(), "times: int = 1");
    assert_eq!(active("const c = \"{{ slice([1], 0, $0) }}\"").unwrap(), "end: int?");
    assert_eq!(active("const c = len([1])$0"), None);
}
