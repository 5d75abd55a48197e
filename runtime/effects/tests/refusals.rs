//! A request that a server refuses, saying why, is sent again in a form that it takes. The refusals are in the
//! providers' own words.

use flow_protocol::{Api, ErrorType, Message, Model, ModelCall, ModelReply, Payload};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

/// A server that refuses a request if `objection` has words for it.
async fn strict(api: Api, objection: impl Fn(&Json) -> Option<&'static str> + Send + Sync + 'static) -> StandIn {
    StandIn::answering(move |request| match objection(&request.json()) {
        Some(message) => {
            Reply::status(400, json!({ "error": { "type": "invalid_request_error", "message": message } }))
        }
        None => saying(api, "Done"),
    })
    .await
}

/// Makes the call twice. The second time, nothing may be refused. Gives the body that was taken, and the warnings.
async fn accepted(server: &StandIn, call: ModelCall) -> (Json, String) {
    let world = World::new();
    let first = world.chat(call.clone()).await.unwrap();
    let requests = server.received().len();
    let second = world.chat(call).await.unwrap();
    assert_eq!((first.message.content.as_str(), server.received().len()), ("Done", requests + 1));
    assert_eq!(warnings(&first), warnings(&second));
    (server.last().json(), warnings(&first))
}

fn warnings(reply: &ModelReply) -> String {
    reply.warnings.join(" ")
}

fn sampled(api: Api, server: &StandIn, sampling: Json) -> ModelCall {
    ModelCall { sampling: serde_json::from_value(sampling).unwrap(), ..call(model(api, &server.url)) }
}

fn messages(body: &Json) -> &[Json] {
    body["messages"].as_array().unwrap()
}

/// A round that another model made, and then a user's turn.
fn after_a_round(server: &StandIn) -> ModelCall {
    let asked = asking(vec![tool_call("toolu_01AbC", "find", "{\"id\":7}"), tool_call("toolu_01AbD", "find", "{}")]);
    let turns = [user("Hi"), asked, result("toolu_01AbC", "Found"), result("toolu_01AbD", "Lost"), user("Answer")];
    ModelCall { tools: [tool("find")].into(), ..conversation(model(Api::Chat, &server.url), turns) }
}

#[tokio::test]
async fn thinking_that_cannot_be_turned_off_is_turned_down() {
    let sonnet = r#"To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}."#;
    let opus = r#""thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior."#;
    for (words, expected) in [(sonnet, json!(["between_tools", null])), (opus, json!(["adaptive", "low"]))] {
        let server = strict(Api::Messages, move |body| (body["thinking"]["type"] == "disabled").then_some(words)).await;
        let (body, warned) = accepted(&server, sampled(Api::Messages, &server, json!({ "reasoning": "off" }))).await;
        assert_eq!(json!([body["thinking"]["type"], body["output_config"]["effort"]]), expected);
        assert!(warned.contains("`reasoning"), "{warned}");
    }
}

#[tokio::test]
async fn a_level_becomes_a_budget_where_thinking_is_not_adaptive() {
    let server = strict(Api::Messages, |body| {
        let budget = body["thinking"]["budget_tokens"].as_u64();
        match () {
            () if body["output_config"]["effort"].is_string() => {
                Some("This model does not support the effort parameter.")
            }
            () if body["thinking"]["type"] == "adaptive" => Some("adaptive thinking is not supported on this model"),
            () if budget >= body["max_tokens"].as_u64() => {
                Some("`max_tokens` must be greater than `thinking.budget_tokens`.")
            }
            () => budget.is_some_and(|budget| budget < 1024).then_some("Input should be greater than or equal to 1024"),
        }
    })
    .await;
    for (sampling, budget) in [
        (json!({ "reasoning": "high" }), json!(16_000)),
        (json!({ "reasoning": "high", "maxTokens": 3000 }), json!(1500)),
        (json!({ "reasoning": "low", "maxTokens": 500 }), Json::Null),
    ] {
        let (body, warned) = accepted(&server, sampled(Api::Messages, &server, sampling)).await;
        assert_eq!(body["thinking"]["budget_tokens"], budget);
        assert!(warned.contains("`reasoning"), "{warned}");
    }
}

#[tokio::test]
async fn a_budget_becomes_a_level_where_thinking_is_only_adaptive() {
    let words = r#""thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior."#;
    let server = strict(Api::Messages, move |body| (body["thinking"]["type"] == "enabled").then_some(words)).await;
    let (body, warned) = accepted(&server, sampled(Api::Messages, &server, json!({ "thinkingBudget": 2000 }))).await;
    assert_eq!(json!([body["thinking"], body["output_config"]]), json!([{ "type": "adaptive" }, { "effort": "low" }]));
    assert!(warned.contains("`thinkingBudget"), "{warned}");
}

#[tokio::test]
async fn a_level_that_a_model_lacks_becomes_the_nearest_that_it_has() {
    let listed = "Unsupported value: 'reasoning_effort' does not support 'none' with this model. Supported values are: 'minimal', 'low', 'medium', and 'high'.";
    let lacks_top = "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium.";
    let mandatory = "Reasoning is mandatory for this endpoint and cannot be disabled.";
    let never = "Unsupported parameter: 'reasoning.effort' is not supported with this model.";
    for (api, at, asked, words, expected) in [
        (Api::Chat, "/reasoning_effort", "none", listed, Some("minimal")),
        (Api::Chat, "/reasoning_effort", "none", mandatory, Some("low")),
        (Api::Messages, "/output_config/effort", "xhigh", lacks_top, Some("high")),
        (Api::Responses, "/reasoning/effort", "high", never, None),
    ] {
        let is_refused = move |sent: &Json| sent == asked || expected.is_none();
        let server = strict(api, move |body| body.pointer(at).is_some_and(is_refused).then_some(words)).await;
        let (body, warned) = accepted(&server, sampled(api, &server, json!({ "reasoning": asked }))).await;
        assert_eq!(body.pointer(at).and_then(Json::as_str), expected);
        assert!(warned.contains("`reasoning"), "{warned}");
    }
}

#[tokio::test]
async fn a_refused_temperature_is_left_out_with_a_warning() {
    for (api, words) in [
        (
            Api::Chat,
            "Unsupported value: 'temperature' does not support 0.5 with this model. Only the default (1) value is supported.",
        ),
        (Api::Responses, "Unsupported parameter: 'temperature' is not supported with this model."),
        (Api::Messages, "`temperature` is deprecated for this model."),
    ] {
        let reasons = |body: &Json| !body.to_string().contains("none") && !body.to_string().contains("disabled");
        let server = strict(api, move |body| (reasons(body) && body["temperature"].is_number()).then_some(words)).await;
        let (body, warned) = accepted(&server, sampled(api, &server, json!({ "temperature": 0.5, "topK": 4 }))).await;
        assert_eq!((&body["temperature"], &body["top_k"]), (&Json::Null, &json!(4)));
        assert!(warned.contains("`temperature`") && !warned.contains("topK"), "{warned}");

        // The lesson does not reach a call that turns reasoning off.
        let world = World::new();
        world.chat(sampled(api, &server, json!({ "temperature": 0.5 }))).await.unwrap();
        let reply = world.chat(sampled(api, &server, json!({ "temperature": 0.5, "reasoning": "off" }))).await.unwrap();
        assert_eq!((&server.last().json()["temperature"], warnings(&reply).as_str()), (&json!(0.5), ""));
    }
}

#[tokio::test]
async fn a_mistake_in_a_setting_stays_an_error() {
    let typo = "Invalid value: 'hgih'. Supported values for 'reasoning_effort' are: 'low', 'medium', and 'high'.";
    for (sampling, words) in
        [(json!({ "temperature": 1.5 }), "temperature: range: 0..1"), (json!({ "reasoning": "hgih" }), typo)]
    {
        let server = strict(Api::Chat, move |_| Some(words)).await;
        let error = World::new().chat(sampled(Api::Chat, &server, sampling)).await.unwrap_err();
        assert_error(&error, ErrorType::ValidationError, words);
        assert_eq!(server.received().len(), 1);
    }
}

#[tokio::test]
async fn a_server_that_refuses_every_form_ends_the_call() {
    let words =
        "thinking.type.enabled, adaptive, disabled, between_tools, the effort parameter and temperature: not supported";
    for (api, level) in APIS.into_iter().flat_map(|api| [(api, "off"), (api, "high")]) {
        let server = strict(api, move |_| Some(words)).await;
        let sampling = json!({ "reasoning": level, "temperature": 0.5 });
        let error = World::new().chat(sampled(api, &server, sampling)).await.unwrap_err();
        assert_error(&error, ErrorType::ValidationError, "not supported");
        assert!(server.received().len() < 8);
    }
}

fn with_pdf(world: &World, model: Model) -> ModelCall {
    let attachments = vec![world.effects.files().put("b.pdf", &b"PDF"[..]).unwrap()];
    conversation(model, [Message { attachments, ..user("Look") }])
}

#[tokio::test]
async fn a_pdf_goes_to_gemini_as_an_image_url() {
    let part = json!({ "type": "image_url", "image_url": { "url": "data:application/pdf;base64,UERG" } });
    let world = World::new();
    let body = world.body(with_pdf(&world, model(Api::Chat, crate::dialects::GEMINI))).await;
    assert_eq!(body["messages"][0]["content"][1], part);

    let is_file = |body: &Json| body["messages"][0]["content"][1]["type"] == "file";
    let gateway = strict(Api::Chat, move |body| is_file(body).then_some("Invalid content part type: file")).await;
    world.chat(with_pdf(&world, model(Api::Chat, &gateway.url))).await.unwrap();
    assert_eq!(gateway.last().json()["messages"][0]["content"][1], part);
}

#[tokio::test]
async fn a_pdf_goes_to_azure_through_responses() {
    let (world, azure) = (World::new(), "https://shop.openai.azure.com/openai/v1");
    let request = world.effects.preview(&with_pdf(&world, model(Api::Chat, azure))).await.unwrap();
    assert_eq!(request.url, format!("{azure}/responses"));
    assert_eq!(request.body["input"][0]["content"][1]["type"], "input_file");

    let words = "Invalid Value: 'file'. This model does not support file content types.";
    let gateway = StandIn::answering(move |request| match request.target.as_str() {
        "/v1/responses" => saying(Api::Responses, "A PDF"),
        _ if request.json().to_string().contains("file_data") => {
            Reply::status(400, json!({ "error": { "message": words } }))
        }
        _ => saying(Api::Chat, "No PDF"),
    })
    .await;
    let pasted = model(Api::Chat, &format!("{}/v1/chat/completions", gateway.url));
    assert_eq!(world.chat(with_pdf(&world, pasted.clone())).await.unwrap().message.content, "A PDF");
    assert_eq!(world.chat(call(pasted)).await.unwrap().message.content, "No PDF");
}

#[tokio::test]
async fn mistral_gets_its_own_form_of_ids_and_no_user_right_after_a_result() {
    let server = strict(Api::Chat, |body| {
        let is_valid = |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !messages(body).iter().filter_map(|message| message["tool_call_id"].as_str()).all(is_valid) {
            return Some("Tool call id was toolu_01AbC but must be a-z, A-Z, 0-9, with a length of 9.");
        }
        let is_abrupt = |pair: &[Json]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
        messages(body).windows(2).any(is_abrupt).then_some("Unexpected role 'user' after role 'tool'")
    })
    .await;
    for tools_withdrawn in [false, true] {
        let (body, warned) = accepted(&server, ModelCall { tools_withdrawn, ..after_a_round(&server) }).await;
        let (sent, asked) = (messages(&body), &body["messages"][1]["tool_calls"]);
        assert_eq!([&asked[0]["id"], &asked[1]["id"]], [&sent[2]["tool_call_id"], &sent[3]["tool_call_id"]]);
        assert_ne!(asked[0]["id"], asked[1]["id"]);
        assert_eq!((&sent[sent.len() - 1]["content"], warned.as_str()), (&json!("Answer"), ""));
    }
}

#[tokio::test]
async fn gemini_gets_a_placeholder_signature_on_another_models_calls() {
    let signature = "/messages/1/tool_calls/0/extra_content/google/thought_signature";
    let words = "Function call is missing a thought_signature in functionCall parts.";
    let server = strict(Api::Chat, move |body| body.pointer(signature).is_none().then_some(words)).await;
    let (body, _) = accepted(&server, after_a_round(&server)).await;
    assert_eq!(body.pointer(signature).unwrap(), "skip_thought_signature_validator");
}

#[tokio::test]
async fn a_bedrock_gateway_gets_calls_as_text_once_the_tools_are_withdrawn() {
    let words = "The toolConfig field must be defined when using toolUse and toolResult content blocks.";
    let server = strict(Api::Chat, move |body| {
        let has_calls =
            messages(body).iter().any(|message| message["role"] == "tool" || message["tool_calls"].is_array());
        (has_calls && body["tools"].is_null()).then_some(words)
    })
    .await;
    let (body, _) = accepted(&server, ModelCall { tools_withdrawn: true, ..after_a_round(&server) }).await;
    let said: String = messages(&body).iter().map(|message| message["content"].as_str().unwrap()).collect();
    assert!(["find", "{\"id\":7}", "Found", "Lost", "Answer"].iter().all(|part| said.contains(part)), "{said}");
    assert_eq!(body["tools"], Json::Null);
}

#[tokio::test]
async fn a_field_that_a_server_sent_and_will_not_take_back_is_left_out() {
    let words = "'messages.1' : for 'role:assistant' the following must be satisfied[('messages.1' : property 'trace' is unsupported)]";
    let server = strict(Api::Chat, move |body| body["messages"][1].get("trace").map(|_| words)).await;
    let payload = Payload { api: Api::Chat, model: "m".into(), data: json!({ "message": { "trace": "a" } }) };
    let turn = Message { payload: Some(payload), ..asking(vec![tool_call("1", "find", "{}")]) };
    accepted(&server, conversation(model(Api::Chat, &server.url), [user("Hi"), turn, result("1", "Found")])).await;
}

#[tokio::test]
async fn what_flow_adds_of_its_own_accord_is_dropped_when_it_is_refused() {
    for (api, field, words) in [
        (Api::Messages, "cache_control", "messages.0.content.0.text.cache_control: Extra inputs are not permitted"),
        (Api::Responses, "include", "Encrypted content is not supported with this model."),
    ] {
        let server = strict(api, move |body| body.to_string().contains(field).then_some(words)).await;
        let (_, warned) =
            accepted(&server, ModelCall { tools: [tool("find")].into(), ..call(model(api, &server.url)) }).await;
        assert_eq!((server.received().len(), warned.as_str()), (3, ""));
    }
}
