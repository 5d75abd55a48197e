//! The PII kinds. Their modes are tested in Flow, and what the checker says of them here.

use crate::support::{Project, assert_has};

const MODEL: &str = r#"resource ai: openai { name: "any" }"#;

#[test]
fn each_mode_of_each_kind_sends_and_gives_what_its_script_expects() {
    let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/pii");
    assert_has(&Project::new("").flow(&["test", scripts]).with_code(0).stdout, " passed, 0 failed");
}

#[test]
fn settings_that_cannot_work_do_not_compile() {
    let cases = [
        (r#"detectPii { text: t, patterns: [{ type: "id", regex: "[a" }] }"#, "not a regex: unclosed character class"),
        (r#"redactPii { text: t, patterns: [{ type: "id", regex: "(?<=a)b" }] }"#, "not a regex: look-around"),
        (r#"detectPii { text: t, mode: "both" }"#, "needs a model"),
        (r#"redactPii { ai <- ai, text: t, mode: "model", detections: [] }"#, "nothing is searched for"),
        ("validatePii { ai <- ai, detections: [] }", "that the detections are of"),
    ];
    for (node, message) in cases {
        let project = Project::new(&format!(
            "{MODEL}\nflow main(t: string) -> [string] {{ node n: {node}, output: n.warnings }}"
        ));
        assert_has(&project.flow(&["check"]).with_code(1).stderr, message);
    }
}

#[test]
fn the_worst_case_follows_max_chunks() {
    let cases = [
        ("redactPii { text: t }", "none"),
        ("redactPii { ai <- ai, text: t, maxChunks: 10 }", "at most 30"),
        (r#"redactPii { ai <- ai, text: t, mode: "regex" }"#, "none"),
        (r#"redactPii { ai <- ai, text: t, mode: "both", maxChunks: 10 }"#, "at most 30"),
        (
            r#"validatePii { ai <- ai, text: t, detections: [], replyFormat: "tagged", recall: true, maxChunks: 10 }"#,
            "at most 180",
        ),
    ];
    for (node, calls) in cases {
        let project = Project::new(&format!(
            "{MODEL}\nflow main(t: string) -> [string] {{ node n: {node}, output: n.warnings }}"
        ));
        assert_has(&project.flow(&["check", "--cost"]).with_code(0).stdout, &format!("model calls:   {calls}\n"));
    }
}

#[test]
fn positions_are_right_all_through_a_long_text() {
    let project = Project::new(
        r#"flow main(text: string) -> { values: [string], text: string } {
          node found: detectPii { text: text }
          node clean: redactPii { text: text, detections: found.detections, action: "label" }
          output: { values: [slice(text, d.start, d.end) for d in found.detections], text: clean.text }
        }"#,
    );
    let with = |value: &str| String::from_iter((0..130).map(|count| "é語🙂".repeat(count % 7) + " " + value));
    let output = project.run(&["--set", &format!("text={}", with("zoë@example.com, "))]).output();
    assert_eq!(output["values"], serde_json::json!(vec!["zoë@example.com"; 130]));
    assert_eq!(output["text"], with("[EMAIL], "));
}
