//! `pii`, on every way to a model and back.

use flow_protocol::{Api, Payload};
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
    assert_has(run.output(), "Images and PDFs were sent as they are");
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
