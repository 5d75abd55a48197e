//! Each quick fix mends its mistake.

use flow_compiler::Code;

use crate::support::{MAIN, compiler, rendered};

fn fixed(text: &str, title: &str) -> String {
    let compiler = compiler(text);
    let mut fixes = compiler.diagnostics(MAIN).iter().flat_map(|found| &found.fixes);
    let fix = fixes.find(|fix| fix.title.contains(title)).unwrap_or_else(|| panic!("{}", rendered(&compiler, MAIN)));
    let text = fix.applied_to(text);
    assert_eq!(rendered(&crate::support::compiler(&text), MAIN), "", "{text}");
    text
}

#[test]
fn the_examples_are_mended_by_their_fixes() {
    for (code, title, result) in [
        (Code::UnknownName, "Change", "{{ customer }}"),
        (Code::UnknownKind, "Change", "answer: agent {"),
        (Code::UnknownField, "Change", "data.response"),
        (Code::MissingField, "Add", "{ ai <- ai, prompt: \"\" }"),
        (Code::MissingConnector, "Add", "{ prompt: \"Hello\", ai <- tiny }"),
        (Code::MayBeAbsent, "??", "deploy.status ?? 0"),
        (Code::NeverRuns, "|", "now {}\n  page | wait -> done\n  gate.true -> page\n  gate.false -> wait\n"),
        (Code::WrongWire, "<-", "{ ai <- fast,"),
        (Code::ExposedCredential, "Change", "apiKey: secret(\"OPENAI_API_KEY\") }"),
        (Code::UnfilledPlaceholder, "Change", "\"Hello {{ name }}\""),
        (Code::UnfilledPlaceholder, "Escape", "\"Hello $\\{name}\""),
        (Code::TemplateComment, "Remove", "\"Hello {{ name }}\""),
        (Code::TemplateComment, "Escape", "\"\\{# Keep"),
        (Code::UnhandledCase, "Add", "Unhandled: fail {"),
        (Code::Unused, "Remove", "{\n  output"),
    ] {
        let text = fixed(code.example(), title);
        assert!(text.contains(result), "{text}");
    }
}

#[test]
fn a_missing_edge_is_added_with_the_file_s_own_indent_and_line_ends() {
    let text =
        "flow f(go: bool) {\r\n\tnode a: now { when: go }\r\n\tnode b: writeText { name: a.iso, text: \"\" }\r\n}\r\n";
    assert!(fixed(text, "edge").ends_with("text: \"\" }\r\n\ta -> b\r\n}\r\n"));
}

#[test]
fn a_default_inside_arithmetic_gets_brackets() {
    assert!(fixed("fn f(n: int?) -> int = n + 1", "??").ends_with("(n ?? 0) + 1"));
}

#[test]
fn only_what_can_mean_nothing_else_is_safe() {
    let text = "flow f(m: model) { node a: llm { ai: m, prompt: \"\", max_tokens: 1, temprature: 1 } }";
    let mended = compiler(text).with_safe_fixes(MAIN).unwrap();
    assert_eq!(mended, "flow f(m: model) { node a: llm { ai <- m, prompt: \"\", maxTokens: 1, temprature: 1 } }");
    assert_eq!(compiler(&mended).with_safe_fixes(MAIN), None);
}

#[test]
fn a_string_is_mended_to_a_string() {
    let header = r#"fn f(r: { score: int, by: { id: int } }, tag: "a{{b}}'" | "c") = "#;
    for (wrong, right) in [
        (r#"r["Score"]"#, r#"r["score"]"#),
        (r#"sortBy([r], "Score")"#, r#"sortBy([r], "score")"#),
        (r#"tag == "A\{{b}}'""#, r#"tag == "a\{{b}}'""#),
    ] {
        assert_eq!(fixed(&format!("{header}{wrong}"), "Change"), format!("{header}{right}"));
    }
    assert_eq!(compiler(&format!(r#"{header}sortBy([r], "by.Id")"#)).with_safe_fixes(MAIN), None);
}
