//! `pii`, on every way to a model and back.

use flow_protocol::{Answer, Api, Call, DocumentReply, Payload};
use serde_json::json;

use super::script::*;
use crate::support::Finished;

const CONTACT: &str =
    "/// Gives a contact.\nflow contact() -> json { output: { email: \"bob@example.com\", phone: \"4155550132\" } }";

fn all_sent(run: &Finished) -> String {
    run.asked().iter().map(|asked| json!([asked.system, asked.messages]).to_string()).collect()
}

#[test]
fn redact_cleans_input_results_and_output_and_says_so() {
    let fields = r#"tools <- [contact], pii: "redact", systemPrompt: "Boss: eve@example.com", prompt: "Card 4111 1111 1111 1111""#;
    let run = agent(CONTACT, fields).script([call("contact", ""), says("Try 078-05-1120.")]);
    for private in ["example.com", "4111", "4155550132", "078-05"] {
        assert!(!all_sent(&run).contains(private) && !run.output().to_string().contains(private), "{private}");
    }
    assert_eq!((&run.output()["response"], run.asked()[0].redact), (&json!("Try [REDACTED_SSN]."), true));
    let counts = "email address (2), phone number (1), card number (1), social security number (1)";
    assert_has(&run.output()["warnings"], counts);
}

#[test]
fn mask_sends_markers_and_restores_them_for_tools_and_the_reply() {
    let run = agent(CONTACT, r#"tools <- [echo, contact], pii: "mask", prompt: "I am ada@example.com""#).script([
        calls(&[("echo", r#"{"text":"to [EMAIL_1]"}"#), ("contact", "")]),
        says("Told [EMAIL_1] about [EMAIL_2], [PHONE_1]."),
    ]);
    assert!(!all_sent(&run).contains("example.com"));
    assert_eq!(run.output()["toolsCalled"][0]["result"], "to ada@example.com");
    assert_eq!(run.output()["response"], "Told ada@example.com about bob@example.com, 4155550132.");
    assert_eq!(run.asked()[1].markers.as_ref().unwrap().0["[EMAIL_2]"], "bob@example.com");
    assert_eq!(run.output()["history"][0]["content"], "I am ada@example.com");
}

#[test]
fn a_repair_does_not_show_what_was_masked() {
    let run = node("", "llm<{ to: string, n: int }>", r#"pii: "mask", prompt: "Mail ada@example.com""#)
        .script([says(r#"{"to":"a","n":"[EMAIL_1]"}"#), says(r#"{"to":"[EMAIL_1]","n":1}"#)]);
    assert!(!all_sent(&run).contains("example.com"));
    assert_eq!(run.output()["value"]["to"], "ada@example.com");
}

#[test]
fn text_attachments_are_cleaned_and_images_are_warned_of() {
    let run = sim(r#"flow main() -> [string] {
      node f: writeText { name: "a.txt", text: "ada@example.com" }
      node g: writeText { name: "b.png", text: "pixels" }
      node a: llm { ai <- m, attachments: [f.file, g.file], prompt: "Read", pii: "mask" }
      output: a.warnings
    }"#)
    .script([says("ok")]);
    assert_eq!(run.said(0), ["Read\n\n<file name=\"a.txt\">\n[EMAIL_1]\n</file>"]);
    assert_eq!(run.asked()[0].messages[0].attachments.len(), 1);
    assert_has(run.output(), "Images were sent as they are");
}

#[test]
fn the_setting_holds_in_subagents_and_in_flows_and_the_strictest_wins() {
    let items = r#"
      /// Helps.
      resource helper: subagent { tools <- [draft] }
      /// Drafts.
      flow draft() -> string { node l: llm { ai <- m, prompt: "For bob@example.com" }, output: l.response }
      resource strict: guardrail { pii: "redact" }"#;
    for (fields, marker) in [("", "[EMAIL_1]"), ("guardrails <- [strict]", "[REDACTED_EMAIL]")] {
        let run = agent(items, &format!(r#"tools <- [helper], pii: "mask", prompt: "ada@example.com", {fields}"#))
            .script([call("helper", r#"{"prompt":"[EMAIL_1]"}"#), call("draft", ""), says("a"), says("b"), says("c")]);
        assert!(!all_sent(&run).contains("example.com"));
        assert_eq!(run.last_said(2), format!("For {marker}"));
    }
}

#[test]
fn neither_a_cut_nor_an_old_payload_lets_a_value_through() {
    let long =
        format!("/// Long.\nflow long() -> string {{ output: \"{} ada.lovelace@example.com\" }}", "x".repeat(85));
    let run =
        agent(&long, r#"tools <- [long], pii: "mask", maxToolResultChars: 100"#).script([call("long", ""), says("ok")]);
    assert_has(run.last_said(1), "x \n\n[Cut here");

    let payload =
        Payload { api: Api::Messages, model: "main".into(), data: json!([{ "thinking": "ada@example.com" }]) };
    let run = sim(r#"flow main() -> string {
      node a: agent { ai <- m, prompt: "One" }
      node b: agent { ai <- m, prompt: "Two", history: a.history, pii: "mask" }
      output: b.response
    }"#)
    .script([with(says("1"), |reply| reply.message.payload = Some(payload)), says("2")]);
    assert!(!all_sent(&run).contains("example.com"));
}

#[test]
fn accounts_keys_and_wide_digits_are_hidden_too() {
    let key = format!("sk-proj-{}", "aB3".repeat(12));
    let prompt = format!("To GB82 WEST 1234 5698 7654 32 from ４１１１ １１１１ １１１１ １１１１ with {key}.");
    let run = agent("", &format!("pii: \"redact\", prompt: \"{prompt}\"")).script([says("ok")]);
    assert_eq!(run.said(0), ["To [REDACTED_IBAN] from [REDACTED_CARD] with [REDACTED_API_KEY]."]);
    let masked = "To [IBAN_1] from [CARD_1] with [API_KEY_1].";
    let run = agent("", &format!("pii: \"mask\", prompt: \"{prompt}\"")).script([says(masked)]);
    assert_eq!((run.said(0), &run.output()["response"]), (vec![masked], &json!(prompt)));
}

fn redacting(nodes: &str) -> crate::support::Sim {
    sim(&format!("flow main(text: string) -> string {{\n{nodes}\noutput: clean.text\n}}"))
}

#[test]
fn redact_pii_reads_wide_characters_as_their_ascii_forms() {
    let text =
        "番号４１１１　１１１１　１１１１　１１１１、ａｄａ＠ｅｘａｍｐｌｅ．ｃｏｍ、電話０３ー１２３４ー５６７８";
    let run = redacting(r#"node clean: redactPii { text: text, action: "label" }"#).input(json!({ "text": text }));
    assert_eq!(run.script([]).output(), "番号[CARD]、[EMAIL]、電話[PHONE]");
}

#[test]
fn a_connected_model_is_asked_beside_the_patterns() {
    let run = redacting("node clean: redactPii { ai <- m, text: text }").input(json!({ "text": "Ada: a@b.co" }));
    assert_eq!(run.script([says(r#"[{"type":"person","value":"Ada"}]"#)]).output(), "[REDACTED]: [REDACTED]");
}

#[test]
fn a_name_is_found_across_a_line_break_and_in_the_case_of_the_text() {
    let redacted = |fields: &str| {
        redacting(&format!(
            r#"node clean: redactPii {{ ai <- m, text: text, mode: "model", action: "pseudonymize", {fields} }}"#
        ))
        .input(json!({ "text": "Ada King, Ada\r\n  King, BO LIND and Will will" }))
        .script([says(
            &json!(["Ada King", "Bo Lind", "Will"].map(|name| json!({ "type": "person", "value": name }))).to_string(),
        )])
        .output()
    };
    assert_eq!(redacted(""), "[PERSON_1], [PERSON_1], [PERSON_2] and [PERSON_3] will");
    let exactly = redacted("ignoreCase: false, normalizeWhitespace: false");
    assert_eq!(exactly, "[PERSON_1], Ada\r\n  King, BO LIND and [PERSON_2] will");
}

#[test]
fn a_detection_with_no_verdict_is_still_redacted() {
    let nodes = "node found: detectPii { text: text }
      node checked: validatePii { ai <- m, text: text, detections: found.detections }
      node clean: redactPii { text: text, detections: checked.detections }";
    let run = redacting(nodes).input(json!({ "text": "help@b.co, ada@b.co" }));
    assert_eq!(run.script([says(r#"[{"id":1,"isPii":false}]"#)]).output(), "help@b.co, [REDACTED]");
}

/// Each file is a PDF whose text is what was written to it.
fn with_pdfs(call: &Call) -> flow_machine::Res<Answer> {
    Ok(match call {
        Call::Document(call) => {
            Answer::Document(DocumentReply::Text(json!(call)["text"]["id"].as_str().unwrap().into()))
        }
        other => match world(other)? {
            Answer::File(file) => Answer::File(flow_ir::FileRef { media_type: "application/pdf".into(), ..file }),
            answer => answer,
        },
    })
}

#[test]
fn a_pdf_goes_to_the_model_as_its_redacted_text() {
    let run = sim(r#"flow main() -> json {
      node f: writeText { name: "a.pdf", text: "ada@example.com" }
      node a: llm { ai <- m, attachments: [f.file], prompt: "Read", pii: "redact" }
      output: a.response
    }"#)
    .script_in([says("ok")], with_pdfs);
    assert_eq!(run.said(0), ["Read\n\n<file name=\"a.pdf\">\n[REDACTED_EMAIL]\n</file>"]);
    assert!(run.asked()[0].messages[0].attachments.is_empty());
}

#[test]
fn the_name_of_a_redacted_file_gives_nothing_away() {
    let flow = r#"flow main(name: string) -> string {
      node f: writeText { name: name, text: "Ada King" }
      node clean: redactPii { file: f.file, detections: [{ type: "person", value: "Ada King", start: 0, end: 8 }] }
      output: clean.filename
    }"#;
    for (name, stem) in
        [("CV_ada_king.pdf", "document"), ("bo@example.com.pdf", "document"), ("nevada_kings.pdf", "nevada_kings")]
    {
        let run = sim(flow).input(json!({ "name": name })).script_in([], with_pdfs);
        assert_eq!(run.output(), format!("{stem}.redacted.txt"));
    }
}
