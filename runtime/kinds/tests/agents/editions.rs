//! A stored run computes what it computed before, or it would make its calls again with other values.

use std::sync::Arc;

use serde_json::json;

use super::script::*;
use crate::support::{Sim, compile};

#[test]
fn the_first_edition_rounds_as_it_did() {
    let flow = r#"flow main(price: float) -> string {
      node post: http { url: "https://shop.test/pay/{{ round(price, 2) }}" }
      output: post.text
    }"#;
    let paying = || sim(flow).input(json!({ "price": 1.255 }));
    assert_eq!(paying().in_first_edition().script([]).visited(), ["pay/1.25"]);
    assert_eq!(paying().script([]).visited(), ["pay/1.26"]);
}

#[test]
fn the_first_edition_reads_backslashes_as_it_did() {
    let written = r#"{"text":"\$5\nnet"}"#;
    let run = agent("", "tools <- [echo]").in_first_edition().script([call("echo", written), says("ok")]);
    assert_eq!(run.last_said(1), "\\$5\nnet");
    let run = agent("", "tools <- [echo]").script([call("echo", written), says("ok")]);
    assert_has(run.last_said(1), "backslash");

    for reply in [written.to_owned(), format!("Here: {written}")] {
        let run = node("type Note = { text: string }", "llm<Note>", "").in_first_edition().script([says(&reply)]);
        assert_eq!(run.output()["value"], json!({ "text": "\\$5\nnet" }));
    }
}

#[test]
fn the_first_edition_finds_the_words_that_it_did() {
    let flow = r#"flow main() -> json {
      resource notes: workingMemory {}
      node kept: notes.set { key: "a", value: "회의는 금요일에 열립니다" }
      node found: retrieve { from <- [notes], query: "회의" }
      kept -> found
      output: found
    }"#;
    assert!(!sim(flow).in_first_edition().script([]).output().to_string().contains("금요일"));
    assert_has(sim(flow).script([]).output(), "금요일");
}

#[test]
fn an_agents_result_has_only_the_fields_of_the_runs_own_ir() {
    let flow = r#"resource m: openai { name: "m" }
    flow main() -> string { node a: agent { ai <- m, prompt: "Hi" }, output: "{{ a }}" }"#;
    assert_has(Sim::new(flow).script([says("ok")]).output(), "passages");
    let mut stored = json!(*compile(flow));
    stored["kinds"]["agent"]["result"]["record"].as_array_mut().unwrap().retain(|field| field["name"] != "passages");
    let run = Sim::of(Arc::new(serde_json::from_value(stored).unwrap())).script([says("ok")]);
    assert!(!run.output().to_string().contains("passages"));
}
