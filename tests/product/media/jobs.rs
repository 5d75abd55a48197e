//! `imageGeneration` as a job on fal's queue.

use serde_json::{Value as Json, json};

use super::{KEY, PNG, PNG_BASE64, bytes_of, model, pick, project, run, start};
use crate::server::{Reply, Seen, Server};
use crate::support::{Project, assert_has, wait_until};

const SUBMIT: &str = "/maker/painter";

fn draw(server: &Server, settings: &str, fields: &str) -> Project {
    let spare = model("spare", "openai", "name: \"spare\"");
    let models = model("m", "fal", &format!("name: \"maker/painter\", {settings}"));
    let models = if settings.contains("spare") { spare + &models } else { models };
    project(server, &models, "imageGeneration", &format!("prompt: \"A cat\", pollInterval: 10ms, {fields}"))
}

fn state(status: &str) -> Reply {
    Reply::json(json!({ "status": status }))
}

fn job(id: usize, host: &str) -> Reply {
    let url = |part| format!("{host}/{id}/{part}");
    let (status, result, cancel) = (url("status"), url("result"), url("cancel"));
    Reply::json(
        json!({ "request_id": format!("job-{id}"), "status_url": status, "response_url": result, "cancel_url": cancel }),
    )
}

/// A queue whose jobs are done at the first poll.
pub fn queue(seen: &Seen) -> Reply {
    let own = format!("http://{}", seen.header("host"));
    match seen.path.rsplit('/').next().unwrap() {
        "painter" => job(seen.earlier, &own),
        "status" => state("COMPLETED"),
        "result" => Reply::json(json!({ "images": [{ "url": format!("{own}/cat") }] })),
        "cat" => Reply::bytes("image/png", PNG),
        "cancel" => state("CANCELLATION_REQUESTED").with_status(202),
        _ => Reply::json(json!({ "data": [{ "b64_json": PNG_BASE64 }] })),
    }
}

#[test]
fn a_job_is_submitted_polled_through_an_outage_and_fetched() {
    let server = Server::start(|seen| match (seen.path.as_str(), seen.earlier) {
        ("/0/status", 0) => state("IN_QUEUE").with_status(202),
        ("/0/status", 1..=3) => Reply::status(503),
        ("/0/status", 4) => state("IN_PROGRESS"),
        ("/0/result", _) => {
            let urls = [format!("http://{}/cat", seen.header("host")), format!("data:image/png;base64,{PNG_BASE64}")];
            Reply::json(json!({ "images": urls.map(|url| json!({ "url": url })) }))
        }
        _ => queue(seen),
    });
    let fields = r#"negativePrompt: "dogs", size: "640x480", quality: "high", style: "ink", format: "png", count: 2"#;
    let project = draw(&server, "price: 0.025, extra: { seed: 7 }", fields);
    let output = run(&project, &[]).output();
    let body = json!({
        "prompt": "A cat", "negative_prompt": "dogs", "num_images": 2, "image_size": { "width": 640, "height": 480 },
        "quality": "high", "style": "ink", "output_format": "png", "seed": 7,
    });
    let seen = server.seen();
    assert_eq!(seen[0].body, body);
    let requests = Vec::from_iter(seen.iter().map(|seen| format!("{} {}", seen.method, seen.path)));
    assert_eq!(
        requests,
        [&["POST /maker/painter"][..], &["GET /0/status"; 6], &["GET /0/result", "GET /cat"]].concat()
    );
    assert!(seen.iter().all(|seen| seen.header("authorization") == format!("Key {KEY}")));
    assert_eq!([bytes_of(&output["images"][0]), bytes_of(&output["images"][1])], [PNG, PNG]);
    assert_eq!(pick(&output, "/jobId /model/provider /costUsd"), json!(["job-0", "fal", 0.05]));

    run(&draw(&server, "", "size: \"square_hd\""), &[]).output();
    assert_eq!(server.seen()[seen.len()].body, json!({ "prompt": "A cat", "image_size": "square_hd" }));
}

#[test]
fn a_run_that_is_killed_while_it_polls_resumes_the_same_job() {
    let server = Server::start(|seen| match (seen.path.as_str(), seen.earlier) {
        ("/0/status", 0 | 1) => state("IN_PROGRESS"),
        ("/0/status", 2) => Reply::never(),
        _ => queue(seen),
    });
    let project = draw(&server, "", "");
    let process = start(&project, &["run", "main.flow", "--id", "r"]);
    wait_until(|| server.count("/0/status") == 3);
    process.kill();
    // A resume that fails for want of the key does not give the job up either.
    project.flow(&["resume", "r"]).error("CONFIGURATION_ERROR");
    let output = start(&project, &["resume", "r"]).wait().output();
    assert_eq!((&output["jobId"], bytes_of(&output["images"][0])), (&json!("job-0"), PNG.to_vec()));
    assert_eq!((server.count(SUBMIT), server.count("/0/status")), (1, 4));
}

#[test]
fn the_key_does_not_go_to_the_hosts_that_a_job_names() {
    let other = Server::start(queue);
    let elsewhere = other.url.clone();
    let server = Server::start(move |_| job(0, &elsewhere));
    run(&draw(&server, "headers: { \"X-Team\": \"t\" }", ""), &[]).output();
    assert_eq!(other.paths(), ["/0/status", "/0/result", "/cat"]);
    assert!(
        other.seen().iter().all(|seen| seen.header("authorization").is_empty() && seen.header("x-team").is_empty())
    );
}

#[test]
fn a_job_past_max_wait_is_cancelled_and_a_resume_submits_another() {
    let server = Server::start(|seen| if seen.path == "/0/status" { state("IN_QUEUE") } else { queue(seen) });
    let project = draw(&server, "", "maxWait: 50ms");
    let message = run(&project, &["--id", "r"]).error("RUN_TIMEOUT");
    assert_has(&message, "job job-0: It did not finish within its `maxWait` of 50ms, and was cancelled.");
    let last = server.seen().pop().unwrap();
    assert_eq!((last.method.as_str(), last.path.as_str()), ("PUT", "/0/cancel"));
    assert_eq!(start(&project, &["resume", "r"]).wait().output()["jobId"], "job-1");
}

#[test]
fn a_job_that_fails_says_why_and_the_fallback_takes_over() {
    let failed = json!({ "status": "COMPLETED", "error": "It broke" });
    let refusal = json!({ "detail": [{ "msg": "The prompt is not allowed" }] });
    let cases = [
        ((200, failed.clone()), (422, refusal), "VALIDATION_ERROR", "The prompt is not allowed"),
        ((200, failed), (500, Json::Null), "UPSTREAM_LLM_ERROR", "It broke"),
        ((404, Json::Null), (200, Json::Null), "UPSTREAM_LLM_ERROR", "no longer has it"),
        ((200, json!({ "status": "COMPLETED" })), (200, json!({ "video": {} })), "CONFIGURATION_ERROR", "no `images`"),
    ];
    for (status, result, error_type, message) in cases {
        let server = Server::start(move |seen| match seen.path.rsplit('/').next().unwrap() {
            "status" => Reply::json(status.1.clone()).with_status(status.0),
            "result" => Reply::json(result.1.clone()).with_status(result.0),
            _ => queue(seen),
        });
        assert_has(&run(&draw(&server, "", ""), &[]).error(error_type), message);
        let output = run(&draw(&server, "fallback <- [spare]", ""), &[]).output();
        assert_eq!(pick(&output, "/model/name /jobId"), json!(["spare", null]));
    }
}

#[test]
fn a_job_that_a_fallback_took_is_polled_with_that_models_key() {
    let server = Server::start(|seen| if seen.path.starts_with("/v1") { Reply::status(500) } else { queue(seen) });
    let models =
        model("spare", "fal", "name: \"maker/painter\"") + &model("m", "openai", "name: \"a\", fallback <- [spare]");
    let output =
        run(&project(&server, &models, "imageGeneration", "prompt: \"A cat\", pollInterval: 0s"), &[]).output();
    assert_eq!(pick(&output, "/model/provider /jobId"), json!(["fal", "job-0"]));
    assert_eq!(server.seen()[3].header("authorization"), format!("Key {KEY}"));
}

#[test]
fn a_flagged_image_is_left_out_and_paid_for() {
    let flagging = |flags: [bool; 2]| {
        Server::start(move |seen| match seen.path.as_str() {
            "/0/result" => {
                let image = json!({ "url": format!("data:image/png;base64,{PNG_BASE64}") });
                Reply::json(json!({ "images": [image, image], "has_nsfw_concepts": flags }))
            }
            _ => queue(seen),
        })
    };
    let ended = run(&draw(&flagging([true, false]), "price: 0.025", "count: 2"), &[]);
    assert_has(&ended.stderr, "flagged 1 of 2 images");
    let output = ended.output();
    assert_eq!((output["images"].as_array().unwrap().len(), &output["costUsd"]), (1, &json!(0.05)));
    assert_has(
        &run(&draw(&flagging([true, true]), "", "count: 2"), &[]).error("VALIDATION_ERROR"),
        "flagged every image",
    );
}

#[test]
fn a_job_that_is_left_to_run_counts_towards_the_cost_limit() {
    let server = Server::start(|seen| if seen.path.ends_with("/status") { state("IN_PROGRESS") } else { queue(seen) });
    let source = model("m", "fal", "name: \"maker/painter\", price: 1")
        + r#"flow main() -> json {
          node all: for n in range(0, 5) {
            concurrency: 1
            costLimitUsd: 1.5
            node draw: imageGeneration { ai <- m, prompt: "A cat", pollInterval: 10ms, timeout: 200ms }
            output: errorOf(draw).message
          }
          output: all
        }"#;
    assert_has(&run(&server.project(&source), &[]).error("BUDGET_EXCEEDED"), "cost $2.0");
}
