//! Which requests ask for their prompt to be cached, and where.

use flow_protocol::{Api, Message, Model, ModelCall, Role};
use serde_json::{Value as Json, json};

use crate::dialects::{ANTHROPIC, OPENROUTER};
use crate::support::*;

/// The JSON pointer of each part that has a `cache_control`.
fn marks(json: &Json, at: &str) -> Vec<String> {
    let parts: Vec<(String, &Json)> = match json {
        Json::Object(fields) => fields.iter().map(|(key, part)| (key.clone(), part)).collect(),
        Json::Array(items) => items.iter().enumerate().map(|(index, part)| (index.to_string(), part)).collect(),
        _ => Vec::new(),
    };
    let own = json.get("cache_control").map(|_| at.to_owned());
    own.into_iter().chain(parts.into_iter().flat_map(|(key, part)| marks(part, &format!("{at}/{key}")))).collect()
}

fn rounds(model: Model, count: usize) -> ModelCall {
    let round = |_| [asking(vec![tool_call("a", "find", "{}")]), result("a", "Found")];
    let turns = [user("Hi")].into_iter().chain((0..count).flat_map(round));
    ModelCall { system: Some("Be brief.".into()), tools: [tool("find")].into(), ..conversation(model, turns) }
}

#[tokio::test]
async fn anthropic_caches_the_instructions_the_last_round_and_the_one_before() {
    let (world, claude) = (World::new(), model(Api::Messages, ANTHROPIC));
    let answer = Message { role: Role::Assistant, ..user("Hello") };
    let (first, third) = ("/messages/0/content/0", "/messages/2/content/0");
    for (call, expected) in [
        (rounds(claude.clone(), 0), vec!["/system/0", first]),
        (rounds(claude.clone(), 9), vec!["/system/0", "/messages/16/content/0", "/messages/18/content/0"]),
        (ModelCall { system: None, ..rounds(claude.clone(), 0) }, vec!["/tools/0", first]),
        (conversation(claude.clone(), [user("Hi"), answer, user("More")]), vec![first, third]),
        (ModelCall { tools_withdrawn: true, ..rounds(claude.clone(), 2) }, vec!["/system/0"]),
        (ModelCall { system: Some("Be brief.".into()), ..call(claude.clone()) }, vec![]),
        (rounds(Model { extra: Some(json!({ "cache_control": null })), ..claude.clone() }, 2), vec![]),
    ] {
        assert_eq!(marks(&world.body(call).await, ""), expected);
    }
}

#[tokio::test]
async fn openrouter_is_asked_to_cache_for_anthropics_models() {
    for (name, expected) in [("anthropic/claude", json!({ "type": "ephemeral" })), ("openai/gpt", Json::Null)] {
        let routed = Model { name: name.into(), ..model(Api::Chat, OPENROUTER) };
        assert_eq!(World::new().body(rounds(routed, 1)).await["cache_control"], expected);
    }
}
