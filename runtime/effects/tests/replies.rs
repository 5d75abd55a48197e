//! What is read from a whole reply, and what of it goes back with the next turn.

use flow_ir::Secret;
use flow_protocol::{Api, FinishReason, Message, Model, ModelReply, Usage};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

async fn read(api: Api, body: Json) -> ModelReply {
    outcome(api, Reply::json(body)).await.unwrap()
}

/// The body of the next request, after the turn has been through a journal.
async fn sent_back(turn: &Message, model: Model) -> Json {
    let resumed = serde_json::from_str(&serde_json::to_string(turn).unwrap()).unwrap();
    World::new().body(conversation(model, [resumed])).await
}

#[tokio::test]
async fn usage_counts_cached_and_reasoning_tokens_once() {
    let choices = json!([{ "message": { "content": "Hi" } }]);
    let chat = json!({
        "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 80 },
        "completion_tokens": 30, "completion_tokens_details": { "reasoning_tokens": 20 }, "total_tokens": 130,
    });
    let gemini = json!({ "prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 130 });
    let responses =
        json!({ "input_tokens": 100, "input_tokens_details": { "cached_tokens": 80 }, "output_tokens": 30 });
    let messages = json!({
        "input_tokens": 5, "cache_creation_input_tokens": 15, "cache_read_input_tokens": 80, "output_tokens": 30,
    });
    for (api, body) in [
        (Api::Chat, json!({ "model": "m-1", "choices": choices, "usage": chat })),
        (Api::Chat, json!({ "model": "m-1", "choices": choices, "usage": gemini })),
        (Api::Responses, json!({ "model": "m-1", "output": [], "usage": responses })),
        (Api::Messages, json!({ "model": "m-1", "content": [], "usage": messages })),
    ] {
        let reply = read(api, body).await;
        assert_eq!(reply.usage, Usage { prompt_tokens: 100, completion_tokens: 30 });
        assert_eq!(reply.model_id.unwrap(), "m-1");
    }
}

#[tokio::test]
async fn each_way_to_end_has_its_finish_reason() {
    let chat = |message: Json, reason| json!({ "choices": [{ "message": message, "finish_reason": reason }] });
    let incomplete =
        |reason| json!({ "status": "incomplete", "incomplete_details": { "reason": reason }, "output": [] });
    let refused = json!({ "output": [{ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] }] });
    let stopped = |reason| json!({ "content": [], "stop_reason": reason });
    for (api, body, reason, text) in [
        (Api::Chat, chat(json!({ "content": null }), "length"), FinishReason::Length, ""),
        (Api::Chat, chat(json!({ "content": "Some" }), "content_filter"), FinishReason::ContentFilter, "Some"),
        (Api::Chat, chat(json!({ "content": null, "refusal": "No." }), "stop"), FinishReason::Refusal, "No."),
        (Api::Chat, chat(json!({ "content": [{ "text": "Parts" }] }), "tool_calls"), FinishReason::Stop, "Parts"),
        (Api::Responses, incomplete("max_output_tokens"), FinishReason::Length, ""),
        (Api::Responses, incomplete("content_filter"), FinishReason::ContentFilter, ""),
        (Api::Responses, refused, FinishReason::Refusal, "No."),
        (Api::Messages, stopped("model_context_window_exceeded"), FinishReason::Length, ""),
        (Api::Messages, stopped("refusal"), FinishReason::Refusal, ""),
        (Api::Chat, chat(json!({ "content": "All" }), "eos"), FinishReason::Stop, "All"),
        (Api::Chat, chat(json!({ "content": "Some" }), "model_length"), FinishReason::Length, "Some"),
        (Api::Chat, chat(json!({}), "content_filter: PROHIBITED_CONTENT"), FinishReason::ContentFilter, ""),
        (Api::Chat, chat(json!({ "content": "Some" }), "something_new"), FinishReason::Other, "Some"),
    ] {
        let reply = read(api, body.clone()).await;
        assert_eq!((reply.finish_reason, reply.message.content.as_str()), (reason, text), "{body}");
    }
}

#[tokio::test]
async fn chats_opaque_fields_go_back_unchanged() {
    let asked = json!({
        "id": "1", "type": "function", "function": { "name": "find", "arguments": "{}" },
        "extra_content": { "google": { "thought_signature": "c2ln" } },
    });
    let message = json!({ "role": "assistant", "content": null, "reasoning_content": "Hmm.", "tool_calls": [asked] });
    let mut fragments = message.clone();
    fragments["reasoning_content"] = json!("mm.");
    let whole = Reply::json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }));
    let stream = Reply::events(&[delta(json!({ "reasoning_content": "H" })), delta(fragments), finish("stop")]);
    for form in [whole, stream] {
        let reply = outcome(Api::Chat, form).await.unwrap();
        assert_eq!((reply.finish_reason, reply.reasoning.as_deref()), (FinishReason::ToolCalls, Some("Hmm.")));
        assert_eq!(sent_back(&reply.message, model(Api::Chat, "http://127.0.0.1")).await["messages"][0], message);
    }
}

#[tokio::test]
async fn responses_items_go_back_unchanged() {
    let mut commentary = output_message("Looking.");
    commentary["phase"] = json!("commentary");
    let output = json!([
        { "type": "reasoning", "id": "rs_1", "summary": [{ "text": "Hmm." }], "encrypted_content": "c2ln" },
        commentary,
        { "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "find", "arguments": "" },
    ]);
    let reply = read(Api::Responses, json!({ "status": "completed", "output": output })).await;
    assert_eq!(reply.message.tool_calls, [tool_call("call_1", "find", "")]);
    assert_eq!(reply.reasoning.as_deref(), Some("Hmm."));
    assert_eq!(sent_back(&reply.message, model(Api::Responses, "http://127.0.0.1")).await["input"], output);
}

fn thinking_blocks() -> Json {
    json!([
        { "type": "thinking", "thinking": "", "signature": "c2ln" },
        { "type": "redacted_thinking", "data": "ZGF0YQ==" },
        { "type": "text", "text": "Hi" },
    ])
}

#[tokio::test]
async fn thinking_blocks_go_back_only_to_the_model_that_wrote_them() {
    let reply = read(Api::Messages, json!({ "content": thinking_blocks() })).await;
    let same = model(Api::Messages, "http://127.0.0.1");
    let other = Model { name: "other".into(), ..same.clone() };
    assert_eq!(sent_back(&reply.message, same).await["messages"][0]["content"], thinking_blocks());
    assert_eq!(sent_back(&reply.message, other).await["messages"][0]["content"], json!([thinking_blocks()[2]]));
}

#[tokio::test]
async fn thinking_blocks_are_dropped_once_an_edited_history_is_refused() {
    let turn = read(Api::Messages, json!({ "content": thinking_blocks() })).await.message;
    let error = json!({ "type": "invalid_request_error", "message": "The block is bound to a different conversation" });
    let server = StandIn::replying([Reply::status(400, json!({ "error": error })), saying(Api::Messages, "Hi")]).await;
    World::new().chat(conversation(model(Api::Messages, &server.url), [turn, user("Again")])).await.unwrap();
    assert_eq!(server.last().json()["messages"][0]["content"], json!([thinking_blocks()[2]]));
}

#[tokio::test]
async fn a_paused_reply_is_continued() {
    let part = |text, reason| {
        let usage = json!({ "input_tokens": 10, "output_tokens": 1 });
        Reply::json(json!({ "content": [{ "type": "text", "text": text }], "stop_reason": reason, "usage": usage }))
    };
    let server = StandIn::replying([part("One, ", "pause_turn"), part("two.", "end_turn")]).await;
    let reply = World::new().chat(call(model(Api::Messages, &server.url))).await.unwrap();
    assert_eq!((reply.message.content.as_str(), reply.usage.total()), ("One, two.", 22));
    assert_eq!(server.last().json()["messages"][1]["content"][0]["text"], "One, ");
    let next = sent_back(&reply.message, model(Api::Messages, &server.url)).await;
    let blocks = next["messages"][0]["content"].as_array().unwrap();
    assert_eq!(blocks.iter().map(|block| block["text"].as_str().unwrap()).collect::<String>(), "One, two.");
}

#[tokio::test]
async fn a_key_is_hidden_in_a_reply_unless_it_is_a_short_word() {
    let server = StandIn::replying([saying(Api::Chat, &format!("Run ollama with {KEY}"))]).await;
    let headers = vec![("x-word".into(), Secret::variable("SHORT"))];
    let reply = World::new().chat(call(Model { headers, ..model(Api::Chat, &server.url) })).await.unwrap();
    assert_eq!(reply.message.content, "Run ollama with [secret KEY]");
}

#[tokio::test]
async fn reasoning_that_cannot_be_read_again_does_not_go_back() {
    let call = json!({ "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "find", "arguments": "{}" });
    let mut alone = call.clone();
    alone.as_object_mut().unwrap().shift_remove("id");
    let bare = json!({ "type": "reasoning", "id": "rs_1", "summary": [] });
    let in_the_clear = json!({ "type": "reasoning", "id": "rs_1", "content": [{ "text": "Hmm." }] });
    for (item, expected) in [(bare, json!([alone])), (in_the_clear.clone(), json!([in_the_clear, call]))] {
        let reply = read(Api::Responses, json!({ "status": "completed", "output": [item, call] })).await;
        assert_eq!(sent_back(&reply.message, model(Api::Responses, "http://127.0.0.1")).await["input"], expected);
    }
}

#[tokio::test]
async fn streamed_reasoning_details_go_back_whole_and_groqs_channel_does_not() {
    let text = |index: u8, text: &str| json!({ "type": "reasoning.text", "index": index, "text": text });
    let sealed = |id: &str| json!({ "type": "reasoning.encrypted", "index": 0, "id": id, "data": "ZGF0YQ==" });
    let signed = json!({ "type": "reasoning.text", "index": 0, "signature": "c2ln" });
    let fragments = [text(0, "Let"), text(1, "Then"), text(0, " me see."), signed, sealed("a"), sealed("b")];
    let events = fragments.map(|fragment| delta(json!({ "reasoning_details": [fragment], "channel": "analysis" })));
    let reply = outcome(Api::Chat, Reply::events(&[&events[..], &text_events(Api::Chat, &["Hi"])].concat())).await;
    let mut whole = text(0, "Let me see.");
    whole["signature"] = json!("c2ln");
    assert_eq!(
        sent_back(&reply.unwrap().message, model(Api::Chat, "http://127.0.0.1")).await["messages"][0],
        json!({ "role": "assistant", "content": "Hi", "reasoning_details": [whole, text(1, "Then"), sealed("a"), sealed("b")] })
    );
}

#[tokio::test]
async fn usage_that_a_server_leaves_out_is_estimated() {
    let (question, answer) = ("word ".repeat(400), "word ".repeat(100));
    for api in APIS {
        for reply in [saying(api, &answer), Reply::events(&text_events(api, &[&answer]))] {
            let server = StandIn::replying([reply]).await;
            let usage =
                World::new().chat(conversation(model(api, &server.url), [user(&question)])).await.unwrap().usage;
            assert!(
                (400..600).contains(&usage.prompt_tokens) && (100..150).contains(&usage.completion_tokens),
                "{usage:?}"
            );
        }
    }
}
