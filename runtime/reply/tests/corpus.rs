//! Every reply in `corpus/` gives its value or its error.
//!
//! A line's `origin` is the model that sent the reply, or `made up`. The expected results are model-labelled.

use serde::Deserialize;
use serde_json::Value as Json;

use crate::types::read;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    origin: String,
    #[serde(rename = "type")]
    ty: String,
    reply: String,
    #[serde(default)]
    value: Json,
    /// A part of the message.
    error: Option<String>,
}

fn check(corpus: &str) {
    let mut wrong = Vec::new();
    for line in corpus.lines() {
        let case: Case = serde_json::from_str(line).expect(line);
        let result = read(&case.reply, &case.ty).map(|value| value.to_json()).map_err(|problems| problems.to_string());
        match (&result, &case.error) {
            (Ok(value), None) if *value == case.value => {}
            (Err(message), Some(part)) if message.contains(part) => {}
            _ => wrong.push(format!("{} ({}) as {}: {result:?}", case.reply, case.origin, case.ty)),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn made_up_replies() {
    check(include_str!("corpus/made-up.jsonl"));
}

/// Every reply to eleven prompts, from `llm` on a `local` model with no schema, greedy and with at most 110 tokens.
#[test]
fn replies_of_real_small_models() {
    check(include_str!("corpus/smollm2.jsonl"));
}
