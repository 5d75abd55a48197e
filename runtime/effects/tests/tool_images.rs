//! The images in tools' results, on the wire.

use flow_protocol::{Api, ErrorType, Message, Model, ModelCall, ToolImage};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

const GIF: &str = "data:image/gif;base64,R0lGODlh";
const JPEG: &str = "data:image/jpeg;base64,/9j/";

/// Two results. The first has a JPEG that is named as a PNG, a file that is no image, and a GIF.
fn round(world: &World, model: Model) -> ModelCall {
    let file = |bytes: &[u8]| ToolImage::File(world.effects.files().put("a.png", bytes).unwrap());
    let tool_images = vec![file(&[0xff, 0xd8, 0xff]), file(b"text"), ToolImage::DataUrl(GIF.into())];
    let asked = asking(vec![tool_call("c1", "snap", "{}"), tool_call("c2", "snap", "{}")]);
    let turns = [user("Hi"), asked, Message { tool_images, ..result("c1", "[image]") }, result("c2", "None")];
    ModelCall { tools: [tool("snap")].into(), ..conversation(model, turns) }
}

async fn turns(api: Api, base_url: &str) -> Vec<Json> {
    let world = World::new();
    let body = world.body(round(&world, model(api, base_url))).await;
    body[if api == Api::Responses { "input" } else { "messages" }].as_array().unwrap().clone()
}

#[tokio::test]
async fn each_protocol_takes_them_in_its_own_way() {
    let label = "The images in tool result 1 of 2:";
    let image = |url| json!({ "type": "image_url", "image_url": { "url": url } });
    let expected = json!([
        { "role": "tool", "content": "[image]", "tool_call_id": "c1" },
        { "role": "tool", "content": "None", "tool_call_id": "c2" },
        { "role": "user", "content": [{ "type": "text", "text": label }, image(JPEG), image(GIF)] },
    ]);
    assert_eq!(json!(turns(Api::Chat, "https://api.openai.com/v1").await[2..]), expected);

    let image = |url| json!({ "type": "input_image", "image_url": url });
    let parts = |text| json!([{ "type": "input_text", "text": text }, image(JPEG), image(GIF)]);
    let output = |id: &str, output: Json| json!({ "type": "function_call_output", "call_id": id, "output": output });
    let expected = [output("c1", parts("[image]")), output("c2", json!("None"))];
    assert_eq!(turns(Api::Responses, "https://api.openai.com/v1").await[3..], expected);
    let after = json!({ "role": "user", "content": parts(label) });
    let expected = [output("c1", json!("[image]")), output("c2", json!("None")), after];
    assert_eq!(turns(Api::Responses, "https://gateway.test/v1").await[3..], expected);

    let image =
        |sort, data| json!({ "type": "image", "source": { "type": "base64", "media_type": sort, "data": data } });
    let blocks =
        json!([{ "type": "text", "text": "[image]" }, image("image/jpeg", "/9j/"), image("image/gif", "R0lGODlh")]);
    let results = &turns(Api::Messages, "https://api.anthropic.com/v1").await[2]["content"];
    assert_eq!((&results[0]["content"], &results[1]["content"]), (&blocks, &json!("None")));
}

#[tokio::test]
async fn a_result_that_is_a_users_turn_holds_its_images() {
    for api in APIS {
        let observed = Message { tool_images: vec![ToolImage::DataUrl(GIF.into())], ..user("Observation: [image]") };
        let body = World::new().body(conversation(model(api, "https://gateway.test/v1"), [observed])).await;
        let turns = body[if api == Api::Responses { "input" } else { "messages" }].as_array().unwrap();
        assert!(turns.len() == 1 && turns[0]["content"][1].to_string().contains("R0lGODlh"), "{body}");
    }
}

#[tokio::test]
async fn a_model_that_refuses_them_gets_their_notes_and_one_that_cannot_see_is_asked_once() {
    let cases = [
        (Api::Chat, 400, "Invalid content type. image_url is only supported by certain models.", 3),
        (Api::Responses, 404, "No endpoints found that support image input", 3),
        (Api::Messages, 400, "this model does not support image input", 3),
        (Api::Messages, 400, "Could not process image", 4),
    ];
    for (api, status, message, requests) in cases {
        let server = StandIn::answering(move |request| match request.json().to_string().contains("R0lGODlh") {
            true => Reply::status(status, json!({ "error": { "message": message } })),
            false => saying(api, "Done"),
        });
        let (server, world) = (server.await, World::new());
        for _ in 0..2 {
            let reply = world.chat(round(&world, model(api, &server.url))).await.unwrap();
            assert!(reply.warnings.concat().contains("got only their notes"), "{message}");
        }
        assert!(server.last().json().to_string().contains("[image]"));
        assert_eq!(server.received().len(), requests, "{message}");
    }
}

#[tokio::test]
async fn a_passing_fault_costs_no_image() {
    let server = StandIn::replying([Reply::status(503, json!({ "error": { "message": "Busy" } }))]).await;
    let world = World::new();
    let error = world.chat(round(&world, model(Api::Chat, &server.url))).await.unwrap_err();
    assert_error(&error, ErrorType::UpstreamLlmError, "Busy");
    assert_eq!(server.received().len(), 1);
}
