//! How providers differ. A hosted one's request is previewed, and never sent.

use flow_protocol::{Api, ErrorType, Model, ModelCall, Role, Sampling};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

pub const OPENAI: &str = "https://api.openai.com/v1";
pub const ANTHROPIC: &str = "https://api.anthropic.com";
pub const GEMINI: &str = "https://generativelanguage.googleapis.com/v1beta/openai/";
pub const DEEPSEEK: &str = "https://api.deepseek.com";
pub const OWN: &str = "http://127.0.0.1:11434/v1";
pub const OPENROUTER: &str = "https://openrouter.ai/api/v1";

/// The body's fields, but for the model and the conversation.
async fn settings(api: Api, base: &str, sampling: Json) -> Json {
    let sampling: Sampling = serde_json::from_value(sampling).unwrap();
    let mut body = World::new().body(ModelCall { sampling, ..call(model(api, base)) }).await;
    body.as_object_mut().unwrap().retain(|key, _| !["model", "messages", "input", "store"].contains(&key.as_str()));
    body
}

#[tokio::test]
async fn each_provider_has_its_url_and_its_key_header() {
    let azure = "https://shop.openai.azure.com/openai/v1/";
    for (api, base, url, header, value) in [
        (Api::Responses, None, format!("{OPENAI}/responses"), "authorization", "Bearer [secret KEY]"),
        (Api::Messages, None, format!("{ANTHROPIC}/v1/messages"), "x-api-key", "[secret KEY]"),
        (Api::Chat, Some(azure), format!("{azure}chat/completions"), "api-key", "[secret KEY]"),
    ] {
        let (world, model) = (World::new(), Model { base_url: base.map(Into::into), ..model(api, "") });
        let request = world.effects.preview(&call(model.clone())).await.unwrap();
        assert_eq!((request.url, request.headers[header].as_str()), (url, value));
        let error = world.effects.preview(&call(Model { api_key: None, ..model })).await.unwrap_err();
        assert_error(&error, ErrorType::ConfigurationError, "needs a key");
    }
}

#[tokio::test]
async fn caps_and_reasoning_have_each_providers_spelling() {
    let (cap, high) = (json!({ "maxTokens": 9 }), json!({ "reasoning": "high", "temperature": 0.5 }));
    let (off, budget) = (json!({ "reasoning": "off", "temperature": 0.5 }), json!({ "thinkingBudget": 8000 }));
    let disabled = json!({ "type": "disabled" });
    let adaptive =
        json!({ "max_tokens": 16000, "thinking": { "type": "adaptive" }, "output_config": { "effort": "high" } });
    let enabled =
        json!({ "max_tokens": 24000, "thinking": { "type": "enabled", "budget_tokens": 8000 }, "stream": true });
    let google = json!({ "extra_body": { "google": { "thinking_config": { "thinking_budget": 8000 } } } });
    for (api, base, sampling, expected) in [
        (Api::Chat, OPENAI, &cap, json!({ "max_completion_tokens": 9 })),
        (Api::Chat, OWN, &cap, json!({ "max_tokens": 9 })),
        (Api::Responses, OPENAI, &cap, json!({ "max_output_tokens": 9 })),
        (Api::Messages, ANTHROPIC, &cap, json!({ "max_tokens": 9 })),
        (Api::Chat, OPENAI, &high, json!({ "reasoning_effort": "high" })),
        (Api::Chat, OWN, &high, json!({ "reasoning_effort": "high", "temperature": 0.5 })),
        (Api::Chat, OPENROUTER, &high, json!({ "reasoning": { "effort": "high" }, "temperature": 0.5 })),
        (Api::Responses, OPENAI, &high, json!({ "reasoning": { "effort": "high" } })),
        (Api::Messages, ANTHROPIC, &high, adaptive),
        (Api::Responses, OPENAI, &off, json!({ "reasoning": { "effort": "none" }, "temperature": 0.5 })),
        (Api::Chat, DEEPSEEK, &off, json!({ "thinking": disabled, "temperature": 0.5 })),
        (Api::Messages, ANTHROPIC, &off, json!({ "max_tokens": 16000, "thinking": disabled, "temperature": 0.5 })),
        (Api::Messages, ANTHROPIC, &budget, enabled),
        (Api::Chat, GEMINI, &budget, google),
        (Api::Chat, OPENROUTER, &budget, json!({ "reasoning": { "max_tokens": 8000 } })),
    ] {
        assert_eq!(settings(api, base, sampling.clone()).await, expected, "{base} {sampling}");
    }
}

#[tokio::test]
async fn withdrawn_tools_stay_listed_where_the_server_obeys_tool_choice() {
    for (api, base, choice) in [
        (Api::Chat, OPENAI, json!("none")),
        (Api::Responses, OPENAI, json!("none")),
        (Api::Messages, ANTHROPIC, json!({ "type": "none" })),
        (Api::Chat, OWN, Json::Null),
    ] {
        let withdrawn = ModelCall { tools: [tool("find")].into(), tools_withdrawn: true, ..call(model(api, base)) };
        let body = World::new().body(withdrawn).await;
        assert_eq!((&body["tool_choice"], body["tools"].is_null()), (&choice, choice.is_null()));
    }
}

#[tokio::test]
async fn another_providers_turn_is_made_acceptable() {
    let id = format!("functions.find:{}", "0".repeat(40));
    let turns = [asking(vec![tool_call(&id, "find", "{cut")]), result(&id, "Found")];
    let round = |api, base| ModelCall { tools: [tool("find")].into(), ..conversation(model(api, base), turns.clone()) };
    let world = World::new();

    let sent = &world.body(round(Api::Chat, OPENAI)).await["messages"];
    let (asked, answered) = (&sent[0]["tool_calls"][0], sent[1]["tool_call_id"].as_str().unwrap());
    assert!(asked["id"] == answered && answered.len() <= 40 && asked["function"]["arguments"] == "{}");
    let sent = &world.body(round(Api::Messages, ANTHROPIC)).await["messages"];
    let answered = sent[1]["content"][0]["tool_use_id"].as_str().unwrap();
    assert!(sent[0]["content"][0]["id"] == answered && !answered.contains(['.', ':']));
    assert_eq!(world.body(round(Api::Chat, DEEPSEEK)).await["messages"][0]["reasoning_content"], "");
}

#[tokio::test]
async fn system_turns_move_to_the_top_for_messages() {
    let summary = flow_protocol::Message { role: Role::System, ..user("Earlier: a refund.") };
    let call = conversation(model(Api::Messages, ANTHROPIC), [summary, user("Hi")]);
    let body = World::new().body(ModelCall { system: Some("Be brief.".into()), ..call }).await;
    assert_eq!(body["system"], "Be brief.\n\nEarlier: a refund.");
    assert_eq!(body["messages"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn openai_takes_128_tools() {
    let tools = (0..129).map(|number| tool(&format!("tool{number}"))).collect();
    let error = World::new().effects.preview(&ModelCall { tools, ..call(model(Api::Responses, OPENAI)) }).await;
    assert_error(&error.unwrap_err(), ErrorType::ConfigurationError, "128 tools at most, and was given 129");
}

#[tokio::test]
async fn a_gateways_refusals_are_met_once() {
    let server = StandIn::answering(|request| {
        let refusal = |message: &str| Reply::status(400, json!({ "error": { "message": message } }));
        match request.json() {
            body if body["max_tokens"].is_u64() => refusal("Use 'max_completion_tokens' instead."),
            body if body["stop"].is_array() => refusal("Unsupported parameter: 'stop'."),
            _ => saying(Api::Chat, "One END two"),
        }
    })
    .await;
    let world = World::new();
    let sampling = Sampling { max_tokens: Some(9), stop: Some(vec![" END".into()]), ..Sampling::default() };
    for requests in [3, 4] {
        let capped = ModelCall { sampling: sampling.clone(), ..call(model(Api::Chat, &server.url)) };
        assert_eq!(world.chat(capped).await.unwrap().message.content, "One");
        assert_eq!(server.received().len(), requests);
        assert_eq!(server.last().json()["max_completion_tokens"], 9);
    }
}
