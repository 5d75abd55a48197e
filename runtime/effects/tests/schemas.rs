//! Schemas of replies and of tools, as each provider takes them.

use flow_protocol::{Api, ErrorType, FlowError, ModelCall, ToolSpec};
use serde_json::{Value as Json, json};

use crate::dialects::{ANTHROPIC, DEEPSEEK, GEMINI, OPENAI, OWN};
use crate::stand_in::{Reply, StandIn};
use crate::support::*;

fn record(properties: Json, required: &[&str]) -> Json {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn review() -> Json {
    let stars = json!({ "type": "integer", "minimum": 1, "maximum": 5 });
    record(json!({ "stars": stars, "note": { "anyOf": [{ "type": "string" }, { "type": "null" }] } }), &["stars"])
}

fn typed(api: Api, base: &str, schema: &Json) -> ModelCall {
    ModelCall { schema: Some(schema.clone().into()), ..call(model(api, base)) }
}

async fn body(api: Api, base: &str, schema: &Json) -> Json {
    World::new().body(typed(api, base, schema)).await
}

#[track_caller]
fn assert_prompted(system: &Json, schema: &Json) {
    assert!(system.as_str().is_some_and(|text| text.ends_with(&schema.to_string())), "{system}");
}

#[tokio::test]
async fn openai_gets_every_field_required_and_in_order() {
    let strict = record(review()["properties"].take(), &["stars", "note"]);
    let chat = body(Api::Chat, OPENAI, &review()).await;
    let format = json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": strict, "strict": true } });
    assert_eq!(chat["response_format"].to_string(), format.to_string());
    assert_eq!(chat["messages"][0]["role"], "user");
    let format = json!({ "type": "json_schema", "name": "reply", "schema": strict, "strict": true });
    assert_eq!(body(Api::Responses, OPENAI, &review()).await["text"]["format"], format);
}

#[tokio::test]
async fn anthropic_gets_bounds_in_words() {
    let mut schema = review();
    schema["properties"]["stars"] = json!({ "type": "integer", "description": "(minimum: 1, maximum: 5)" });
    let format = json!({ "format": { "type": "json_schema", "schema": schema } });
    assert_eq!(body(Api::Messages, ANTHROPIC, &review()).await["output_config"], format);
}

#[tokio::test]
async fn only_makers_get_a_wrapper_around_a_list() {
    let list = json!({ "type": "array", "items": { "type": "string" } });
    let wrapped = record(json!({ "value": list }), &["value"]);
    assert_eq!(body(Api::Responses, OPENAI, &list).await["text"]["format"]["schema"], wrapped);
    assert_eq!(body(Api::Messages, ANTHROPIC, &list).await["output_config"]["format"]["schema"], wrapped);
    assert_eq!(body(Api::Chat, OWN, &list).await["response_format"]["json_schema"]["schema"], list);
}

#[tokio::test]
async fn what_a_provider_cannot_enforce_goes_into_the_prompt() {
    let map = json!({ "type": "object", "additionalProperties": { "type": "integer" } });
    let sent = body(Api::Responses, OPENAI, &map).await;
    assert_eq!(sent["text"]["format"]["strict"], false);
    assert_prompted(&sent["instructions"], &map);

    let children = json!({ "children": { "type": "array", "items": { "$ref": "#/$defs/Tree" } } });
    let mut tree = record(children, &["children"]);
    tree["$defs"] = json!({ "Tree": tree });
    let many_optional =
        record((0..25).map(|number| (format!("f{number}"), json!({ "type": "string" }))).collect(), &[]);
    for schema in [&map, &tree, &many_optional] {
        let sent = body(Api::Messages, ANTHROPIC, schema).await;
        assert_eq!(sent.get("output_config"), None);
        assert_prompted(&sent["system"], schema);
    }
    assert_eq!(body(Api::Responses, OPENAI, &tree).await["text"]["format"]["strict"], true);

    let sent = body(Api::Chat, DEEPSEEK, &review()).await;
    assert_eq!(sent["response_format"], json!({ "type": "json_object" }));
    assert_prompted(&sent["messages"][0]["content"], &review());
}

#[tokio::test]
async fn a_schema_does_not_keep_a_self_hosted_model_from_its_tools() {
    let sent = World::new().body(ModelCall { tools: [tool("find")].into(), ..typed(Api::Chat, OWN, &review()) }).await;
    assert_eq!(sent.get("response_format"), None);
    assert_prompted(&sent["messages"][0]["content"], &review());
}

#[tokio::test]
async fn a_server_that_refuses_structured_output_is_asked_in_the_prompt() {
    let refusal = Reply::status(400, json!({ "error": { "message": "response_format is not supported" } }));
    let server = StandIn::replying([refusal, saying(Api::Chat, "{}")]).await;
    World::new().chat(typed(Api::Chat, &server.url, &review())).await.unwrap();
    assert_eq!(server.last().json().get("response_format"), None);
    assert_prompted(&server.last().json()["messages"][0]["content"], &review());
}

async fn offered(base: &str, parameters: Json) -> Result<Json, FlowError> {
    let offering =
        ModelCall { tools: [ToolSpec { parameters, ..tool("find") }].into(), ..call(model(Api::Chat, base)) };
    Ok(World::new().effects.preview(&offering).await?.body["tools"][0]["function"]["parameters"].take())
}

#[tokio::test]
async fn a_tools_references_are_inlined() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": { "$schema": { "anyOf": [{ "$ref": "#/$defs/Id" }, { "type": "array" }] } },
        "$defs": { "Id": { "type": "string" } },
    });
    let union = json!({ "anyOf": [{ "type": "string" }, { "type": "array", "items": {} }] });
    assert_eq!(offered(OPENAI, schema).await.unwrap(), json!({ "type": "object", "properties": { "$schema": union } }));
}

#[tokio::test]
async fn a_union_at_the_top_becomes_one_object() {
    let text = json!({ "type": "string" });
    let by_id = record(json!({ "by": { "const": "id" }, "id": text }), &["by", "id"]);
    let by_name = record(json!({ "by": { "const": "name" }, "name": text }), &["by", "name"]);
    let properties = json!({ "by": { "anyOf": [{ "const": "id" }, { "const": "name" }] }, "id": text, "name": text });
    let expected = json!({ "type": "object", "properties": properties, "required": ["by"] });
    assert_eq!(offered(OPENAI, json!({ "oneOf": [by_id, by_name] })).await.unwrap(), expected);
}

#[tokio::test]
async fn gemini_gets_only_its_keywords() {
    let schema = json!({ "properties": { "by": { "const": "id" }, "id": { "type": "string", "pattern": "^A" } } });
    let expected = json!({ "by": { "enum": ["id"] }, "id": { "type": "string", "description": "(pattern: \"^A\")" } });
    assert_eq!(offered(GEMINI, schema).await.unwrap()["properties"], expected);
}

#[tokio::test]
async fn a_schema_that_cannot_be_offered_names_its_tool() {
    let dangling = json!({ "type": "object", "properties": { "id": { "$ref": "#/$defs/Missing" } } });
    for schema in [json!({ "type": "string" }), json!([]), json!({ "$ref": "#" }), dangling] {
        let error = offered(OPENAI, schema).await.unwrap_err();
        assert_error(&error, ErrorType::ConfigurationError, "The tool find cannot be offered");
    }
}

#[tokio::test]
async fn references_that_double_stay_references() {
    let pair = |level: usize| {
        let next = json!({ "$ref": format!("#/$defs/L{}", level + 1) });
        (format!("L{level}"), record(json!({ "a": next, "b": next }), &[]))
    };
    let definitions: Json = (0..40).map(pair).chain([("L40".into(), json!({ "type": "string" }))]).collect();
    let sent = offered(OPENAI, json!({ "$ref": "#/$defs/L0", "$defs": definitions })).await.unwrap();
    assert_eq!(sent["properties"]["a"], json!({ "$ref": "#/$defs/L1" }));
}

#[tokio::test]
async fn a_gateway_that_wants_an_object_gets_a_wrapper_that_no_one_else_sees() {
    let server = StandIn::answering(|request| {
        let refusal = json!({ "error": { "message": "The schema of response_format must be of type object." } });
        match request.json()["response_format"]["json_schema"]["schema"]["type"].as_str() {
            Some("object") => Reply::events(&text_events(Api::Chat, &["{\"value\": [1,", " 2]}"])),
            _ => Reply::status(400, refusal),
        }
    })
    .await;
    let (world, list) = (World::new(), json!({ "type": "array", "items": { "type": "integer" } }));
    for requests in [2, 3] {
        let reply = world.chat(ModelCall { stream: true, ..typed(Api::Chat, &server.url, &list) }).await.unwrap();
        assert_eq!((reply.message.content.as_str(), server.received().len()), ("[1, 2]", requests));
    }
    assert_eq!(world.tokens(), ["[1, 2]"; 2]);
}
