//! A prompt that a server cuts to its window, saying nothing, is an error.

use flow_protocol::{Api, ErrorType, Message, Role};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

#[tokio::test]
async fn a_prompt_that_the_server_cut_is_an_error() {
    let reading = |tokens: u64| json!({ "choices": [{ "message": {} }], "usage": { "prompt_tokens": tokens } });
    for (words, tokens, is_cut) in [(5000, 4096, true), (5000, 2050, true), (3000, 4096, false), (5000, 10, false)] {
        let server = StandIn::replying([Reply::json(reading(tokens))]).await;
        let long = conversation(model(Api::Chat, &server.url), [user(&"word ".repeat(words))]);
        match World::new().chat(long).await {
            Err(error) if is_cut => {
                assert_error(&error, ErrorType::ValidationError, &format!("read only {tokens} tokens"))
            }
            other => assert!(other.is_ok() && !is_cut, "{other:?}"),
        }
    }
}

/// Reads a character as a token, and drops old turns, and then the start of the last, until 1,000 are left.
async fn ollama(tells_its_window: bool) -> StandIn {
    StandIn::answering(move |request| {
        if request.target == "/api/ps" {
            let models = json!({ "models": [{ "name": "m:latest", "context_length": 1000 }] });
            return if tells_its_window { Reply::json(models) } else { Reply::text(404, "Not found") };
        }
        let body = request.json();
        let mut texts: Vec<_> =
            body["messages"].as_array().unwrap().iter().filter_map(|it| it["content"].as_str()).collect();
        while texts.len() > 1 && texts.concat().chars().count() > 1000 {
            texts.remove(0);
        }
        let rendered =
            body.get("_debug_render_only").map_or(Json::Null, |_| json!({ "rendered_template": texts.concat() }));
        Reply::json(json!({
            "system_fingerprint": "fp_ollama",
            "choices": [{ "message": { "content": "Hi" } }],
            "usage": { "prompt_tokens": texts.concat().chars().count().min(1000), "completion_tokens": 1 },
            "_debug_info": rendered,
        }))
    })
    .await
}

#[tokio::test]
async fn ollama_is_asked_whether_it_dropped_anything() {
    let turns =
        |first: String, last: String| [user(&first), Message { role: Role::Assistant, ..user("Yes") }, user(&last)];
    for (tells_its_window, turns, is_cut) in [
        (true, turns("a".repeat(100), "b".repeat(950)), true),
        (true, turns("a".repeat(100), "b".repeat(850)), false),
        (true, turns(String::new(), "字".repeat(1001)), true),
        (false, turns("word ".repeat(2000), "And?".into()), true),
        (false, turns("word ".repeat(150), "And?".into()), false),
    ] {
        let server = ollama(tells_its_window).await;
        match World::new().chat(conversation(model(Api::Chat, &format!("{}/v1", server.url)), turns)).await {
            Err(error) if is_cut => assert_error(&error, ErrorType::ValidationError, "OLLAMA_CONTEXT_LENGTH"),
            other => assert!(other.is_ok() && !is_cut, "{other:?}"),
        }
    }
}

#[tokio::test]
async fn a_gateway_with_ids_like_ollamas_gets_the_prompt_once() {
    let server = StandIn::answering(|request| {
        if request.target == "/api/ps" {
            return Reply::text(404, "Not found");
        }
        Reply::json(json!({
            "id": "msg_0123456789abcdef01234567",
            "content": [{ "type": "text", "text": "Hi" }],
            "stop_reason": "end_turn",
            "usage": { "input_tokens": 10, "output_tokens": 1 },
        }))
    })
    .await;
    let turns = [user(&"word ".repeat(50)), Message { role: Role::Assistant, ..user("Yes") }, user("And?")];
    let reply = World::new().chat(conversation(model(Api::Messages, &format!("{}/v1", server.url)), turns)).await;
    assert_eq!(
        Vec::from_iter(server.received().into_iter().map(|request| request.target)),
        ["/v1/messages", "/api/ps"]
    );
    assert!(reply.is_ok(), "{reply:?}");
}
