//! Streamed replies: captures from real servers, the ways that servers differ, and the tokens passed on.

use flow_protocol::{Api, FinishReason, Markers, ModelCall, Sampling, Usage};
use flow_providers::{StreamReader, WireReply};
use serde_json::{Value as Json, json};

use crate::stand_in::{Ending, Reply, StandIn, sse};
use crate::support::*;

/// The reply, and the text that was passed on.
fn read<'a>(api: Api, pieces: impl IntoIterator<Item = &'a [u8]>) -> (WireReply, String) {
    let (mut reader, mut shown) = (StreamReader::new(api, &|_| {}), String::new());
    for piece in pieces {
        reader.push(piece, &mut |text| shown.push_str(text)).unwrap();
    }
    (reader.finish(&mut |text| shown.push_str(text)).unwrap(), shown)
}

/// Reads the stream split in two at every byte, and a byte at a time, with each kind of line end.
fn read_every_way(api: Api, stream: &str) -> (WireReply, String) {
    let whole = read(api, [stream.as_bytes()]);
    for form in [stream.to_owned(), stream.replace('\n', "\r\n"), format!("\u{feff}{}", stream.replace('\n', "\r"))] {
        for position in 0..form.len() {
            let (start, end) = form.as_bytes().split_at(position);
            assert_eq!(read(api, [start, end]), whole, "split at byte {position}");
        }
        assert_eq!(read(api, form.as_bytes().chunks(1)), whole);
    }
    whole
}

fn calls_of(fragments: &[Json]) -> Vec<(String, String)> {
    let events = fragments.iter().map(|fragment| delta(json!({ "tool_calls": [fragment] })));
    let (draft, _) = read(Api::Chat, [sse(&events.chain([finish("stop")]).collect::<Vec<_>>()).as_bytes()]);
    assert_eq!(draft.finish, FinishReason::ToolCalls);
    assert!(!draft.calls[0].id.is_empty() && !draft.calls[1].id.is_empty() && draft.calls[0].id != draft.calls[1].id);
    draft.calls.into_iter().map(|call| (call.name, call.arguments)).collect()
}

#[test]
fn captures_give_their_call_however_they_are_split() {
    let (ollama, llamacpp) = ((r#"{"city":"Paris"}"#, 154), (r#"{"city": "Paris"}"#, 265));
    for (name, api, id, (arguments, prompt_tokens)) in [
        ("ollama-chat", Api::Chat, "call_14derrk5", ollama),
        ("ollama-responses", Api::Responses, "call_b8kbfujj", ollama),
        ("ollama-messages", Api::Messages, "call_kd7p5glj", ollama),
        ("llamacpp-chat", Api::Chat, "4lzEuvm0FzZk9dXkF9QFgO2rveaUCAgz", llamacpp),
        ("llamacpp-responses", Api::Responses, "fc_eynGMkev7Y0AHEqNLMcjK9hgPH9fd7kQ", llamacpp),
        ("llamacpp-messages", Api::Messages, "A2nqJwWC3CO4n17tjiu4A3zEhwG9YaMC", (ollama.0, llamacpp.1)),
    ] {
        let path = format!("{}/tests/captures/{name}.sse", env!("CARGO_MANIFEST_DIR"));
        let (draft, shown) = read_every_way(api, &std::fs::read_to_string(path).unwrap());
        assert_eq!(draft.calls, [tool_call(id, "get_weather", arguments)], "{name}");
        assert_eq!(draft.usage, Usage { prompt_tokens, completion_tokens: 31 }, "{name}");
        assert_eq!((draft.finish, draft.text, shown), (FinishReason::ToolCalls, String::new(), String::new()));
    }
}

#[test]
fn an_emoji_split_at_each_byte_is_the_same_text() {
    for api in APIS {
        let (draft, shown) = read_every_way(api, &sse(&text_events(api, &["Hi 👩‍🚀", " 世界"])));
        assert_eq!([draft.text, shown], ["Hi 👩‍🚀 世界"; 2]);
    }
}

#[test]
fn comments_and_chunks_without_choices_are_passed_over_and_their_usage_is_kept() {
    let events = [
        json!({ "choices": [], "prompt_filter_results": [] }),
        delta(json!({ "content": "Hi" })),
        json!({ "choices": [{ "content_filter_results": {} }], "usage": null }),
        finish("stop"),
        json!({ "choices": [], "usage": { "prompt_tokens": 7, "completion_tokens": 2 } }),
        json!("[DONE]"),
    ];
    let (draft, _) = read_every_way(Api::Chat, &format!(": OPENROUTER PROCESSING\n\n{}", sse(&events)));
    assert_eq!((draft.text.as_str(), draft.usage), ("Hi", Usage { prompt_tokens: 7, completion_tokens: 2 }));
}

#[test]
fn tool_call_fragments_join_in_every_dialect() {
    let start = |name: &str, arguments: &str| json!({ "name": name, "arguments": arguments });
    let more = |arguments: &str| json!({ "arguments": arguments });
    let interleaved_by_index = [
        json!({ "index": 0, "id": "1", "function": start("a", "{\"n\"") }),
        json!({ "index": 1, "id": "2", "function": start("b", "") }),
        json!({ "index": 0, "function": more(":1}") }),
        json!({ "index": 1, "function": more("{}") }),
    ];
    let without_index = [
        json!({ "id": "1", "function": start("a", "{\"n\"") }),
        json!({ "function": more(":1}") }),
        json!({ "id": "2", "function": start("b", "{}") }),
    ];
    let all_at_index_zero = [
        json!({ "index": 0, "id": "1", "function": start("a", "{\"n\":1}") }),
        json!({ "index": 0, "id": "2", "function": start("b", "{") }),
        json!({ "index": 0, "function": more("}") }),
    ];
    let without_index_or_id =
        [json!({ "id": "", "function": start("a", "{\"n\":1}") }), json!({ "id": "", "function": start("b", "{}") })];
    for fragments in [&interleaved_by_index[..], &without_index, &all_at_index_zero, &without_index_or_id] {
        assert_eq!(calls_of(fragments), [("a".into(), "{\"n\":1}".into()), ("b".into(), "{}".into())]);
    }
}

#[test]
fn arguments_that_were_cut_off_stay_as_they_came() {
    let cut = r#"{"path": "/home"#;
    let chat = [
        delta(json!({ "tool_calls": [{ "id": "1", "function": { "name": "erase", "arguments": cut } }] })),
        finish("length"),
    ];
    let item = json!({ "type": "function_call", "call_id": "1", "name": "erase", "arguments": cut });
    let response =
        json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" }, "output": [item] });
    let responses = [json!({ "type": "response.incomplete", "response": response })];
    let block = json!({ "type": "tool_use", "id": "1", "name": "erase", "input": {} });
    let messages = [
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "partial_json": cut } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "max_tokens" } }),
        json!({ "type": "message_stop" }),
    ];
    for (api, events) in APIS.into_iter().zip([&chat[..], &responses, &messages]) {
        let (draft, _) = read(api, [sse(events).as_bytes()]);
        assert_eq!((draft.calls, draft.finish), (vec![tool_call("1", "erase", cut)], FinishReason::Length));
    }
}

#[test]
fn streamed_thinking_is_kept_with_its_signature_and_usage_is_not_added_up() {
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 1 });
    let piece = |delta: Json| json!({ "type": "content_block_delta", "index": 0, "delta": delta });
    let call = json!({ "type": "tool_use", "id": "1", "name": "now", "input": {} });
    let events = [
        json!({ "type": "message_start", "message": { "usage": usage } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking", "thinking": "" } }),
        piece(json!({ "type": "thinking_delta", "thinking": "Let me " })),
        json!({ "type": "ping" }),
        piece(json!({ "type": "thinking_delta", "thinking": "see." })),
        piece(json!({ "type": "signature_delta", "signature": "c2ln" })),
        json!({ "type": "content_block_start", "index": 1, "content_block": call }),
        json!({ "type": "content_block_delta", "index": 1, "delta": { "partial_json": "" } }),
        json!({ "type": "message_delta", "usage": { "output_tokens": 9, "cache_read_input_tokens": null } }),
        json!({ "type": "message_stop" }),
    ];
    let (draft, shown) = read_every_way(Api::Messages, &sse(&events));
    let thinking = json!({ "type": "thinking", "thinking": "Let me see.", "signature": "c2ln" });
    assert_eq!(draft.payload, Some(json!([thinking, call])));
    assert_eq!((draft.reasoning.as_str(), shown.as_str()), ("Let me see.", ""));
    assert_eq!(draft.calls, [tool_call("1", "now", "{}")]);
    assert_eq!(draft.usage, Usage { prompt_tokens: 105, completion_tokens: 9 });
}

/// The reply's text, and its tokens.
async fn stream(api: Api, pieces: &[&str], change: impl Fn(ModelCall) -> ModelCall) -> (String, Vec<String>) {
    let (world, server) = (World::new(), StandIn::replying([Reply::events(&text_events(api, pieces))]).await);
    let reply = world.chat(change(streamed(model(api, &server.url)))).await.unwrap();
    assert_eq!(server.last().json()["stream"], true);
    (reply.message.content, world.tokens())
}

#[tokio::test]
async fn tokens_are_passed_on_before_the_reply_ends() {
    let open = Reply::events(&[delta(json!({ "content": "Hello" }))]).ending(Ending::Hang);
    let (world, server) = (World::new(), StandIn::replying([open]).await);
    tokio::select! {
        ended = world.chat(streamed(model(Api::Chat, &server.url))) => panic!("no token before {ended:?}"),
        () = until(|| world.tokens() == ["Hello"]) => {}
    }
}

#[tokio::test]
async fn a_split_marker_is_restored_in_tokens_and_kept_in_the_reply() {
    let markers = Markers([("[EMAIL_1]".to_owned(), "ann@example.com".to_owned())].into());
    for api in APIS {
        let masked = |call| ModelCall { markers: Some(markers.clone().into()), ..call };
        let (text, tokens) = stream(api, &["Write to [EM", "AIL", "_1] now ["], masked).await;
        assert_eq!(text, "Write to [EMAIL_1] now [");
        assert_eq!(tokens, ["Write to ", "ann@example.com now ", "["]);
    }
}

#[tokio::test]
async fn personal_data_is_redacted_in_tokens() {
    let (_, tokens) =
        stream(Api::Chat, &["It is ann@exa", "mple.com, yes"], |call| ModelCall { redact: true, ..call }).await;
    let shown = tokens.concat();
    assert!(shown.starts_with("It is [") && shown.ends_with("], yes") && !shown.contains("ann"), "{shown}");
}

#[tokio::test]
async fn a_secret_split_over_events_is_in_no_token() {
    for api in APIS {
        let (text, tokens) = stream(api, &["Use ", &KEY[..5], &KEY[5..], " or sk-"], |call| call).await;
        assert_eq!([text, tokens.concat()], ["Use [secret KEY] or sk-"; 2]);
    }
}

#[tokio::test]
async fn stop_sequences_are_applied_here_for_responses() {
    let sampling = Sampling { stop: Some(vec!["END".into()]), ..Sampling::default() };
    let stopping = |call| ModelCall { sampling: sampling.clone(), ..call };
    let (text, tokens) = stream(Api::Responses, &["One E", "gg E", "ND two"], stopping).await;
    assert_eq!([text, tokens.concat()], ["One Egg "; 2]);
}

#[tokio::test]
async fn a_server_that_does_not_stream_gives_one_token() {
    let (world, server) = (World::new(), StandIn::replying([saying(Api::Chat, "All at once")]).await);
    world.chat(streamed(model(Api::Chat, &server.url))).await.unwrap();
    assert_eq!(world.tokens(), ["All at once"]);
}

#[tokio::test]
async fn a_finished_reply_does_not_wait_for_its_stream_to_close() {
    for api in APIS {
        let events = [text_events(api, &["Hi"]), vec![json!("[DONE]")]].concat();
        let reply = outcome(api, Reply::events(&events).ending(Ending::Hang)).await.unwrap();
        assert_eq!(reply.message.content, "Hi");
    }
}
