//! What calls to models cost, and that `costLimitUsd` and `tokenBudget` see all of it.

use serde_json::{Value as Json, json};

use crate::server::{CHAT, Reply, Server};
use crate::support::{Ended, assert_has};

/// Runs one `llm` on a model of this kind, and gives its result.
fn ask(server: &Server, kind: &str, fields: &str) -> Ended {
    let source = format!(
        "resource m: {kind} {{ name: \"m\", baseUrl: \"URL/v1\", retry: {{ attempts: 2, backoff: 1ms }}, {fields} }}
        flow main() -> json {{ node ask: llm {{ ai <- m, prompt: \"Hi\" }}, output: ask }}"
    );
    server.project(&source).run(&[])
}

fn chat(text: &str, reason: &str, usage: Json) -> Json {
    json!({ "choices": [{ "message": { "content": text }, "finish_reason": reason }], "usage": usage })
}

#[test]
fn cached_tokens_have_their_own_prices_and_a_reported_cost_wins() {
    let messages = json!({
        "content": [{ "type": "text", "text": "Hi" }],
        "usage": { "input_tokens": 100, "cache_creation_input_tokens": 400, "cache_read_input_tokens": 1000, "output_tokens": 10 },
    });
    let counted =
        json!({ "prompt_tokens": 1500, "prompt_tokens_details": { "cached_tokens": 1000 }, "completion_tokens": 10 });
    let with = |more: Json| {
        let mut usage = counted.clone();
        usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        chat("Hi", "stop", usage)
    };
    let own_key = json!({ "cost": 0.25, "is_byok": true, "cost_details": { "upstream_inference_cost": 5 } });
    for (kind, cache_prices, reply, cost) in [
        ("anthropic", "", messages.clone(), 0.75),
        ("anthropic", "cacheRead: 50, cacheWrite: 2000", messages, 1.0),
        ("openai", "", with(json!({})), 1.55),
        ("openai", "cacheRead: 500", with(json!({})), 1.05),
        ("openai", "", with(json!({ "cost": 0.125 })), 0.125),
        ("openai", "", with(own_key), 5.25),
        ("openai", "", with(json!({ "cost": 0 })), 1.55),
    ] {
        let server = Server::start(move |_| Reply::json(reply.clone()));
        let output = ask(&server, kind, &format!("price: {{ input: 1000, output: 5000, {cache_prices} }}")).output();
        assert_eq!((&output["costUsd"], &output["usage"]["promptTokens"]), (&json!(cost), &json!(1500)));
    }
}

#[test]
fn an_attempt_that_failed_is_paid_for_at_its_own_models_price() {
    let server = Server::start(|seen| match seen.body["model"].as_str() {
        Some("m") => Reply::json(chat("", "error", json!({ "prompt_tokens": 100, "completion_tokens": 25 }))),
        _ => Reply::says("Hi"),
    });
    let output = ask(&server, "openai", "price: { input: 2000, output: 2000 }, fallback <- [ai]").output();
    assert_eq!((&output["costUsd"], &output["usage"]["totalTokens"]), (&json!(0.515), &json!(265)));
}

#[test]
fn a_limit_binds_when_replies_have_no_usage_or_all_fail() {
    let broken = format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": "word ".repeat(100) } }] }));
    let silent = chat(&"word ".repeat(100), "stop", Json::Null).to_string();
    for (media_type, body) in [("application/json", silent), ("text/event-stream", broken)] {
        for limit in ["costLimitUsd: 0.3", "tokenBudget: 300"] {
            let body = body.clone();
            let server = Server::start(move |_| Reply::bytes(media_type, body.clone()));
            let source = format!(
                "flow main() -> json {{
                  node all: for n in range(0, 10) {{
                    concurrency: 1
                    {limit}
                    node ask: llm {{ ai <- ai, prompt: \"Hi {{{{ n }}}}\", retry: {{ attempts: 10, backoff: 1ms }} }}
                    output: ask.response
                  }}
                  output: all
                }}"
            );
            server.project(&source).run(&[]).error("BUDGET_EXCEEDED");
            assert_eq!(server.count(CHAT), 3);
        }
    }
}

#[test]
fn a_limit_binds_when_every_call_is_given_up() {
    let server = Server::start(|_| Reply::never());
    let source = format!(
        "flow main() -> json {{
          node all: for n in range(0, 10) {{
            concurrency: 1
            costLimitUsd: 0.3
            node ask: llm {{ ai <- ai, prompt: \"{}\", timeout: 20ms }}
            output: errorOf(ask).message
          }}
          output: all
        }}",
        "word ".repeat(100)
    );
    assert_has(&server.project(&source).run(&[]).error("BUDGET_EXCEEDED"), "cost $0.375");
}

#[test]
fn a_setting_that_was_left_out_and_an_unknown_ending_are_warned_of() {
    let server = Server::start(|seen| match seen.body.get("temperature") {
        Some(_) => {
            Reply::json(json!({ "error": { "message": "Unsupported parameter: 'temperature'" } })).with_status(400)
        }
        None => Reply::json(chat("Some", "something_new", Json::Null)),
    });
    let ended = ask(&server, "openai", "temperature: 0.5");
    let (stderr, output) = (ended.stderr.clone(), ended.output());
    for words in ["does not take `temperature`", "something_new"] {
        assert_has(&stderr, words);
        assert_has(&output["warnings"].to_string(), words);
    }
}
