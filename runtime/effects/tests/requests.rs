//! Exactly what each protocol sends.

use flow_ir::Secret;
use flow_protocol::{Api, ErrorType, Message, Model, ModelCall, Sampling};
use serde_json::{Value as Json, json};

use crate::stand_in::{Received, Reply, StandIn};
use crate::support::*;

async fn sent(world: &World, api: Api, make: impl FnOnce(Model) -> ModelCall) -> Received {
    let server = StandIn::replying([saying(api, "Done")]).await;
    let reply = world.chat(make(model(api, &format!("{}/v1", server.url)))).await.unwrap();
    assert_eq!(reply.message.content, "Done");
    server.last()
}

/// A round of two calls, of which one had no arguments and failed.
fn round(model: Model) -> ModelCall {
    let asked = asking(vec![tool_call("a", "find", r#"{"id":7}"#), tool_call("b", "find", "")]);
    let failed = Message { is_error: true, ..result("b", "No id") };
    ModelCall {
        system: Some("Be brief.".into()),
        tools: [tool("find")].into(),
        ..conversation(model, [user("Hi"), asked, result("a", "Found"), failed, user("Go on")])
    }
}

#[tokio::test]
async fn chat_completions() {
    let request = sent(&World::new(), Api::Chat, round).await;
    assert_eq!(request.target, "/v1/chat/completions");
    assert_eq!(request.header("authorization").unwrap(), format!("Bearer {KEY}"));
    let asked =
        |id, arguments| json!({ "id": id, "type": "function", "function": { "name": "find", "arguments": arguments } });
    let function = json!({ "name": "find", "description": "A tool.", "parameters": no_parameters() });
    let expected = json!({
        "model": "m",
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Hi" },
            { "role": "assistant", "content": null, "tool_calls": [asked("a", "{\"id\":7}"), asked("b", "{}")] },
            { "role": "tool", "content": "Found", "tool_call_id": "a" },
            { "role": "tool", "content": "No id", "tool_call_id": "b" },
            { "role": "user", "content": "Go on" },
        ],
        "tools": [{ "type": "function", "function": function }],
    });
    assert_eq!(request.json(), expected);
}

#[tokio::test]
async fn responses() {
    let request = sent(&World::new(), Api::Responses, round).await;
    assert_eq!(request.target, "/v1/responses");
    let expected = json!({
        "model": "m",
        "store": false,
        "instructions": "Be brief.",
        "include": ["reasoning.encrypted_content"],
        "input": [
            { "role": "user", "content": "Hi" },
            { "type": "function_call", "call_id": "a", "name": "find", "arguments": "{\"id\":7}" },
            { "type": "function_call", "call_id": "b", "name": "find", "arguments": "{}" },
            { "type": "function_call_output", "call_id": "a", "output": "Found" },
            { "type": "function_call_output", "call_id": "b", "output": "No id" },
            { "role": "user", "content": "Go on" },
        ],
        "tools": [{
            "type": "function", "name": "find", "description": "A tool.",
            "parameters": no_parameters(), "strict": false,
        }],
    });
    assert_eq!(request.json(), expected);
}

#[tokio::test]
async fn messages() {
    let request = sent(&World::new(), Api::Messages, round).await;
    assert_eq!(request.target, "/v1/messages");
    let headers = ["x-api-key", "anthropic-version", "authorization"].map(|name| request.header(name));
    assert_eq!(headers, [Some(KEY), Some("2023-06-01"), None]);
    let cached = |text| json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } });
    let expected = json!({
        "model": "m",
        "max_tokens": 16000,
        "system": [cached("Be brief.")],
        "messages": [
            { "role": "user", "content": [cached("Hi")] },
            { "role": "assistant", "content": [
                { "type": "tool_use", "id": "a", "name": "find", "input": { "id": 7 } },
                { "type": "tool_use", "id": "b", "name": "find", "input": {} },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "a", "content": "Found" },
                { "type": "tool_result", "tool_use_id": "b", "content": "No id", "is_error": true },
                cached("Go on"),
            ] },
        ],
        "tools": [{ "name": "find", "description": "A tool.", "input_schema": no_parameters() }],
    });
    assert_eq!(request.json(), expected);
}

#[tokio::test]
async fn a_nodes_sampling_wins_over_its_models_and_stays_under_the_cap() {
    let defaults = Sampling { temperature: Some(1.0), top_p: Some(0.5), top_k: Some(4), ..Sampling::default() };
    let sampling = Sampling {
        temperature: Some(0.0),
        max_tokens: Some(500),
        seed: Some(3),
        stop: Some(vec!["END".into()]),
        frequency_penalty: Some(0.25),
        presence_penalty: Some(-0.25),
        reasoning: Some("off".into()),
        ..Sampling::default()
    };
    let model = Model { sampling: defaults, max_output_tokens: Some(100), ..model(Api::Chat, "http://127.0.0.1") };
    let expected = json!({
        "model": "m", "messages": [{ "role": "user", "content": "Hi" }],
        "temperature": 0.0, "top_p": 0.5, "top_k": 4, "seed": 3, "frequency_penalty": 0.25, "presence_penalty": -0.25,
        "stop": ["END"], "max_tokens": 100, "reasoning_effort": "none",
        "stream": true, "stream_options": { "include_usage": true },
    });
    assert_eq!(World::new().body(ModelCall { sampling, ..streamed(model) }).await, expected);
}

#[tokio::test]
async fn extra_is_merged_and_headers_replace() {
    let request = sent(&World::new(), Api::Responses, |model| {
        let sampling = Sampling { reasoning: Some("low".into()), ..Sampling::default() };
        let extra = Some(json!({ "store": null, "reasoning": { "summary": "auto" } }));
        let headers = vec![("Authorization".into(), Secret::variable("PASTED"))];
        call(Model { sampling, extra, headers, ..model })
    })
    .await;
    assert_eq!(request.json().get("store"), None);
    assert_eq!(request.json()["reasoning"], json!({ "effort": "low", "summary": "auto" }));
    assert_eq!(request.headers.get_all("authorization").iter().collect::<Vec<_>>(), ["sk-with-a-newline"]);
}

#[tokio::test]
async fn a_base_url_works_in_each_form_that_people_paste() {
    for (api, base, path) in [
        (Api::Chat, "/v1/", "/v1/chat/completions"),
        (Api::Chat, "/v1/chat/completions", "/v1/chat/completions"),
        (Api::Responses, "/openai/v1?api-version=1", "/openai/v1/responses?api-version=1"),
        (Api::Messages, "", "/v1/messages"),
        (Api::Messages, "/v1/messages", "/v1/messages"),
    ] {
        let server = StandIn::replying([saying(api, "Hi")]).await;
        World::new().chat(call(model(api, &format!("{}{base}", server.url)))).await.unwrap();
        assert_eq!(server.last().target, path);
    }
    let error = World::new().effects.preview(&call(model(Api::Chat, "localhost:11434"))).await.unwrap_err();
    assert_error(&error, ErrorType::ConfigurationError, "starts with http:// or https://");
}

#[tokio::test]
async fn attachments_take_each_protocols_form() {
    let world = World::new();
    let stored = [("a.png", "PNG"), ("b.pdf", "PDF"), ("c.md", "Notes")];
    let attachments = stored.map(|(name, bytes)| world.effects.files().put(name, bytes.as_bytes()).unwrap()).into();
    let link = "https://example.com/c.jpg";
    let message = Message { attachments, image_urls: vec![link.into()], ..user("Look") };
    let (png, pdf) = ("data:image/png;base64,UE5H", "data:application/pdf;base64,UERG");
    let text = "Look\n\n<file name=\"c.md\">\nNotes\n</file>";
    let chat = json!([
        { "type": "text", "text": text },
        { "type": "image_url", "image_url": { "url": png } },
        { "type": "file", "file": { "filename": "b.pdf", "file_data": pdf } },
        { "type": "image_url", "image_url": { "url": link } },
    ]);
    let responses = json!([
        { "type": "input_text", "text": text },
        { "type": "input_image", "image_url": png },
        { "type": "input_file", "filename": "b.pdf", "file_data": pdf },
        { "type": "input_image", "image_url": link },
    ]);
    let source = |media_type, data| json!({ "type": "base64", "media_type": media_type, "data": data });
    let messages = json!([
        { "type": "image", "source": source("image/png", "UE5H") },
        { "type": "document", "title": "b.pdf", "source": source("application/pdf", "UERG") },
        { "type": "image", "source": { "type": "url", "url": link } },
        { "type": "text", "text": text },
    ]);
    for (api, expected) in APIS.into_iter().zip([chat, responses, messages]) {
        let body = sent(&world, api, |model| conversation(model, [message.clone()])).await.json();
        assert_eq!(body[if api == Api::Responses { "input" } else { "messages" }][0]["content"], expected);
    }
}

#[tokio::test]
async fn tool_names_are_valid_and_distinct_on_the_wire_and_come_back_as_written() {
    let long = "x".repeat(64);
    let names = ["查询订单", "取消订单", "a&b", "a.b", "a_b", "9lives", &format!("{long}1"), &format!("{long}2")];
    let server = StandIn::answering(|request| {
        let tools = request.json()["tools"].take();
        let calls: Json =
            tools.as_array().unwrap().iter().map(|tool| json!({ "function": tool["function"] })).collect();
        Reply::json(json!({ "choices": [{ "message": { "tool_calls": calls } }] }))
    })
    .await;
    let world = World::new();
    let offering = |call| ModelCall { tools: names.map(tool).into(), ..call };
    let reply = world.chat(offering(call(model(Api::Chat, &server.url)))).await.unwrap();
    assert_eq!(reply.message.tool_calls.iter().map(|call| &call.name).collect::<Vec<_>>(), names);

    let next = world.body(offering(conversation(model(Api::Chat, &server.url), [reply.message]))).await;
    let mut seen = std::collections::HashSet::new();
    for position in 0..names.len() {
        let name = next["tools"][position]["function"]["name"].as_str().unwrap();
        assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{name}");
        assert!(!name.starts_with(char::is_numeric) && seen.insert(name), "{name}");
        assert_eq!(next["messages"][0]["tool_calls"][position]["function"]["name"], name);
    }
    assert!(seen.contains("a_b"));
}

#[tokio::test]
async fn nothing_is_sent_without_the_secret_or_past_the_context_window() {
    let (world, server) = (World::new(), StandIn::replying([saying(Api::Chat, "Hi")]).await);
    for name in ["UNSET", "EMPTY"] {
        let keyless = Model { api_key: Some(Secret::variable(name)), ..model(Api::Chat, &server.url) };
        let error = world.chat(call(keyless)).await.unwrap_err();
        assert_error(&error, ErrorType::ConfigurationError, &format!("The secret {name} is not set"));
    }
    let small = Model { context_window: Some(100), ..model(Api::Chat, &server.url) };
    let error = world.chat(conversation(small, [user(&"word ".repeat(101))])).await.unwrap_err();
    assert_error(&error, ErrorType::ValidationError, "at least 101 tokens, and its `contextWindow` is 100");
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn calls_share_one_connection() {
    for api in APIS {
        let events = [text_events(api, &["Hi"]), vec![json!("[DONE]")]].concat();
        let (world, server) = (World::new(), StandIn::replying([saying(api, "Hi"), Reply::events(&events)]).await);
        for _ in 0..20 {
            world.chat(call(model(api, &server.url))).await.unwrap();
        }
        // The pool may open another while the last is still on its way back.
        let peers: std::collections::HashSet<_> = server.received().iter().map(|request| request.peer).collect();
        assert!(peers.len() <= 5, "{peers:?}");
    }
}

#[tokio::test]
async fn the_tools_of_extra_go_beside_an_agents() {
    let (world, search) = (World::new(), json!({ "type": "web_search" }));
    for api in APIS {
        let stricter = match api {
            Api::Chat => json!({ "type": "function", "function": { "name": "b", "strict": true } }),
            _ => json!({ "name": "b", "strict": true }),
        };
        let model = Model { extra: Some(json!({ "tools": [search, stricter] })), ..model(api, "https://a.test/v1") };
        let body = world.body(ModelCall { tools: [tool("a"), tool("b")].into(), ..call(model.clone()) }).await;
        let own = &body["tools"][0];
        assert_eq!(own.get("function").unwrap_or(own)["name"], "a");
        assert_eq!(body["tools"], json!([own, search, stricter]));
        assert_eq!(world.body(call(model)).await["tools"], json!([search, stricter]));
    }
}
