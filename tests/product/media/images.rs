//! `imageGeneration` through OpenAI's protocol.

use serde_json::json;

use super::{KEY, PNG, PNG_BASE64, bytes_of, model, pick, project, run};
use crate::journal::let_a_day_pass;
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has};

const PATH: &str = "/v1/images/generations";

fn draw(server: &Server, settings: &str, fields: &str) -> Project {
    project(server, &model("m", "openai", &format!("name: \"painter\", {settings}")), "imageGeneration", fields)
}

fn one_image() -> Reply {
    Reply::json(json!({ "data": [{ "b64_json": PNG_BASE64 }] }))
}

#[test]
fn every_field_is_sent_and_every_result_is_read() {
    let server = Server::start(|_| {
        let images = json!([{ "b64_json": PNG_BASE64, "revised_prompt": "A tabby" }, { "b64_json": "/9j/4A==" }]);
        Reply::json(json!({ "data": images, "usage": { "input_tokens": 10, "output_tokens": 100 } }))
    });
    let fields = r#"prompt: "A cat", negativePrompt: "dogs", style: "ink", size: "1024x1536", quality: "high",
        format: "png", count: 2"#;
    let project = draw(&server, r#"extra: { background: "opaque" }, price: { input: 1000, output: 2000 }"#, fields);
    let output = run(&project, &[]).output();
    let [seen] = &server.seen()[..] else { panic!("{:?}", server.paths()) };
    assert_eq!((seen.path.as_str(), seen.header("authorization")), (PATH, &*format!("Bearer {KEY}")));
    let body = json!({
        "model": "painter", "prompt": "A cat\n\nStyle: ink\n\nDo not show: dogs", "n": 2, "size": "1024x1536",
        "quality": "high", "output_format": "png", "background": "opaque",
    });
    assert_eq!(seen.body, body);
    assert_eq!(bytes_of(&output["images"][0]), PNG);
    assert_eq!(
        pick(
            &output,
            "/images/0/name /images/1/mediaType /jobId /revisedPrompt /model/type /usage/totalTokens /costUsd"
        ),
        json!(["image-1.png", "image/jpeg", null, "A tabby", "image", 110, 0.21])
    );
}

#[test]
fn only_what_is_set_is_sent_and_an_image_without_tokens_is_priced_as_one() {
    let server = Server::start(|_| one_image());
    let project = draw(&server, "price: { input: 5, output: 40000 }", "prompt: \"A cat\"");
    assert_eq!(pick(&run(&project, &[]).output(), "/usage/totalTokens /costUsd"), json!([0, 0.04]));
    assert_eq!(server.seen()[0].body, json!({ "model": "painter", "prompt": "A cat" }));

    let project = draw(&server, "price: { input: 5, output: 40000 }", "prompt: \"A cat\", costLimitUsd: 0.01");
    run(&project, &[]).error("BUDGET_EXCEEDED");
    let project = draw(&server, "", "prompt: \"A cat\", count: 3");
    assert_has(&run(&project, &[]).with_code(0).stderr, "3 images were asked for, and the model gave 1");
    assert_has(&run(&draw(&server, "", "prompt: \" \""), &[]).error("VALIDATION_ERROR"), "`prompt` is empty");
}

#[test]
fn a_url_is_fetched_alone_and_gets_the_key_only_on_the_models_own_server() {
    let other =
        Server::start(|seen| if seen.earlier == 0 { Reply::status(503) } else { Reply::bytes("image/png", PNG) });
    let elsewhere = other.url.clone();
    let server = Server::start(move |seen| match seen.path.as_str() {
        PATH => {
            let own = format!("http://{}", seen.header("host"));
            let urls = [format!("{elsewhere}/a"), format!("{own}/own"), format!("{own}/moved")];
            Reply::json(json!({ "data": urls.map(|url| json!({ "url": url })) }))
        }
        "/own" => Reply::bytes("image/png", PNG),
        _ => Reply::redirect(&format!("{elsewhere}/a")),
    });
    let project = draw(&server, "headers: { \"X-Team\": \"t\" }", "prompt: \"A cat\", count: 3");
    let output = run(&project, &[]).output();
    assert_eq!(bytes_of(&output["images"][2]), PNG);
    assert_eq!((server.count(PATH), other.count("/a")), (1, 3));
    assert_has(server.seen()[1].header("authorization"), KEY);
    for seen in other.seen() {
        assert_eq!((seen.header("authorization"), seen.header("x-team")), ("", ""));
    }
}

#[test]
fn a_model_is_retried_and_then_its_fallback_is_asked() {
    let server = Server::start(|seen| if seen.body["model"] == "spare" { one_image() } else { Reply::status(429) });
    let models =
        model("spare", "openai", "name: \"spare\"") + &model("m", "openai", "name: \"busy\", fallback <- [spare]");
    let output = run(&project(&server, &models, "imageGeneration", "prompt: \"A cat\""), &[]).output();
    assert_eq!((&output["model"]["name"], server.count(PATH)), (&json!("spare"), 3));
}

#[test]
fn a_bad_reply_is_a_clear_error_without_the_key() {
    let cases: [(fn() -> Reply, _, _); 6] = [
        (|| Reply::json(json!({ "data": [] })), "UPSTREAM_LLM_ERROR", "makes no sense"),
        (|| Reply::json(json!({ "data": [{ "b64_json": "%%" }] })), "UPSTREAM_LLM_ERROR", "makes no sense"),
        (|| Reply::json(json!({ "data": [{ "b64_json": "PGh0bWw+" }] })), "UPSTREAM_LLM_ERROR", "image: \"<html>\""),
        (|| Reply::json(json!({ "data": [{ "url": "file:///a.png" }] })), "UPSTREAM_LLM_ERROR", "cannot be fetched"),
        (Reply::never, "UPSTREAM_LLM_ERROR", "`requestTimeout`"),
        (|| Reply::text(&format!("Bad key {KEY}")).with_status(401), "CONFIGURATION_ERROR", "Bad key [secret KEY]"),
    ];
    for (reply, error_type, message) in cases {
        let server = Server::start(move |_| reply());
        let limit = if message == "`requestTimeout`" { "requestTimeout: 20ms" } else { "" };
        assert_has(&run(&draw(&server, limit, "prompt: \"A cat\""), &[]).error(error_type), message);
    }
}

#[test]
fn a_run_holds_its_images_until_it_is_pruned() {
    let server = Server::start(|_| one_image());
    let source = "flow main() -> int { node n: imageGeneration { ai <- ai, prompt: \"A cat\" }, output: 1 }";
    let project = server.project(source);
    let stored = || std::fs::read_dir(project.path().join(".flow/files/v1")).unwrap().count();
    project.run(&["--id", "a"]).output();
    project.run(&["--id", "b"]).output();
    let_a_day_pass(&project);
    project.flow(&["prune", "a"]).with_code(0);
    assert_eq!(stored(), 1);
    project.flow(&["prune", "b"]).with_code(0);
    assert_eq!(stored(), 0);
}
