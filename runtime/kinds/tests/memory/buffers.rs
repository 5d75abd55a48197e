//! Context buffers. In `o200k_base`, each of the short words here is one token, with or without its leading space,
//! and so is a line break.

use flow_machine::Res;
use flow_protocol::ModelReply;
use serde_json::{Value as Json, json};

use super::home::*;
use crate::support::Finished;

/// Stores `[data, metadata]` pairs in order, and then retrieves.
fn fill<const N: usize>(fields: &str, items: Json, ask: &str, replies: [Res<ModelReply>; N]) -> Finished {
    let body = format!(
        r#"resource b: contextBuffer {{ {fields} }}
        node all: for item in parseJson(text) as [[json]] {{
          concurrency: 1
          node s: b.store {{ data: item[0], metadata: item[1] as map<json> ?? {{}} }}
        }}
        node r: b.retrieve {{ {ask} }}
        all -> r
        output: r"#
    );
    Home::new().run(flow("", &body).input(json!({ "text": items.to_string() })), replies)
}

fn context(fields: &str, items: Json, ask: &str) -> Json {
    fill(fields, items, ask, []).output()["context"].clone()
}

fn words(word: &str, count: usize) -> String {
    vec![word; count].join(" ")
}

#[test]
fn items_are_rendered_by_their_shape() {
    let items =
        json!([["plain"], [{ "role": "user", "content": "Hi" }], [{ "n": 1 }], ["Yes", { "role": "assistant" }]]);
    assert_eq!(context("", items, ""), "plain\nuser: Hi\n{\"n\":1}\nassistant: Yes");
}

#[test]
fn the_token_limit_is_exact() {
    let run = |last| fill("maxTokens: 100", json!([[words("one", 50)], [words("two", last)]]), "", []).output();
    let fits = run(49);
    assert_eq!(
        (&fits["tokenCount"], &fits["messagesIncluded"], &fits["compressed"]),
        (&json!(100), &json!(2), &json!(false))
    );
    assert_eq!(
        run(50),
        json!({ "context": words("two", 50), "tokenCount": 50, "messagesIncluded": 1, "compressed": true })
    );
}

#[test]
fn one_item_past_the_limit_is_cut_to_it() {
    let cut = fill("maxTokens: 3000", json!([[words("one", 9000)]]), "", []).output();
    assert_eq!(
        cut,
        json!({ "context": words("one", 3000), "tokenCount": 3000, "messagesIncluded": 1, "compressed": true })
    );
    for text in ["x".repeat(1_000_000), " ".repeat(1_000_000), "語🙂".repeat(100_000)] {
        let cut = fill("maxTokens: 100", json!([[text]]), "", []).output();
        assert!((90..=100).contains(&cut["tokenCount"].as_i64().unwrap()), "{}", cut["tokenCount"]);
    }
}

#[test]
fn a_window_drops_the_oldest_but_a_system_item_last() {
    let items = json!([["rules", { "role": "system" }], ["a"], ["b"], ["c"]]);
    assert_eq!(context("maxItems: 3", items.clone(), ""), "system: rules\nb\nc");
    assert_eq!(context("maxItems: 3, keepSystem: false", items, ""), "a\nb\nc");
}

#[test]
fn important_drops_the_least_important_that_is_not_recent() {
    let items = json!([["high", { "importance": 0.9 }], ["usual"], ["low", { "importance": 0.1 }], ["lowest", { "importance": 0 }]]);
    let with =
        |recent| context(&format!("maxItems: 3, strategy: \"important\", keepRecent: {recent}"), items.clone(), "");
    assert_eq!([with(0), with(1), with(2)], ["high\nusual\nlow", "high\nusual\nlowest", "high\nlow\nlowest"]);
}

#[test]
fn summarize_replaces_old_items_by_their_share_of_tokens() {
    let fields = r#"maxItems: 2, keepRecent: 1, strategy: "summarize", compression: 0.25, ai <- m"#;
    let items = json!([[words("one", 20)], [words("two", 20)], ["three"], ["four"], ["five"]]);
    // 40 tokens give 10. Then those 10 and two more give 3.
    let run = fill(fields, items, "", [says(&words("sum", 30)), says(&words("all", 30))]);
    assert_has(run.system(0), "at most 7 words");
    assert_eq!(run.last_said(0), format!("{}\n{}", words("one", 20), words("two", 20)));
    assert_eq!(run.last_said(1), format!("{}\nthree\nfour", words("sum", 10)));
    assert_eq!(
        run.output(),
        json!({ "context": "all all all\nfive", "tokenCount": 5, "messagesIncluded": 1, "compressed": true })
    );
}

#[test]
fn the_limits_hold_when_a_summary_fails() {
    let fields = r#"maxItems: 1, keepRecent: 1, strategy: "summarize", ai <- m"#;
    let run = fill(fields, json!([["a"], ["b"]]), "", [overloaded()]);
    assert_eq!(run.output()["context"], "b");
    assert_has(run.warnings(), "the summary of `b`");
}

#[test]
fn a_query_and_last_n_choose_among_the_items() {
    let items = json!([["rules", { "role": "system" }], ["Refunds take a week"], ["The sky"], ["My refund"], ["Bye"]]);
    assert_eq!(context("", items.clone(), r#"query: "the refund""#), "system: rules\nRefunds take a week\nMy refund");
    assert_eq!(context("", items.clone(), "lastN: 2"), "system: rules\nMy refund\nBye");
    assert_eq!(context("", items, r#"query: "refund", lastN: 1"#), "system: rules\nMy refund");
}

#[test]
fn only_a_buffer_with_a_key_outlives_its_run() {
    for (fields, expected) in [("", json!(["b", 1, ""])), (r#"key: "k""#, json!(["a\nb", 2, ""]))] {
        let body = format!(
            r#"resource b: contextBuffer {{ {fields} }}
            node s: b.store {{ data: text }}, node r: b.retrieve {{}}
            node wipe: b.clear {{ when: text == "b" }}, node after: b.retrieve {{}}
            s -> r -> wipe -> after
            output: [r.context, wipe.deleted, after.context]"#
        );
        let mut home = Home::new();
        let [_, second] = ["a", "b"].map(|text| home.run(flow("", &body).input(json!({ "text": text })), []).output());
        assert_eq!(second, expected);
    }
}
