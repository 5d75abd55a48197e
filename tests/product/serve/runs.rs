//! Starting runs and reading them.

use serde_json::{Value as Json, json};

use super::client::{JSON, Served};
use super::id_of;
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has};

const FETCH: &str = r#"
flow fetch(path: string) -> string {
  node get: http { url: "URL/{{ path }}" }
  output: get.text
}"#;

/// `/slow` never answers, and `/flaky` fails once.
fn web() -> Server {
    Server::start(|seen| match (&*seen.path, seen.earlier) {
        ("/slow", _) => Reply::never(),
        ("/flaky", 0) => Reply::status(400),
        (path, _) => Reply::text(path),
    })
}

#[test]
fn a_run_is_waited_for_or_left_in_the_background() {
    let web = web();
    let project = web.project(FETCH);
    let served = Served::start(&project, &[]);
    let answer = served.post("/flows/fetch/runs", json!({ "path": "a" }));
    let run = answer.with(200);
    assert_eq!((&run["status"], &run["output"], &run["flow"]), (&json!("succeeded"), &json!("/a"), &json!("fetch")));
    assert_eq!((&run["input"], &run["error"]), (&json!({ "path": "a" }), &Json::Null));
    assert_eq!(served.get(answer.header("location").unwrap()).with(200), run);
    assert_eq!(project.show(id_of(&run))["output"], "/a");

    for wait in ["false", "20ms"] {
        let slow = served.post(&format!("/flows/fetch/runs?wait={wait}"), json!({ "path": "slow" })).with(202);
        assert_eq!(slow["status"], "running");
        let path = format!("/runs/{}", id_of(&slow));
        let waiter = served.send("GET", &format!("{path}?wait=true"), &[], b"");
        assert_eq!(served.post(&format!("{path}/cancel"), json!({})).with(200)["status"], "cancelled");
        assert_eq!(super::client::Stream::of(waiter).read().with(200)["status"], "cancelled");
        served.post(&format!("{path}/cancel"), json!({})).error(409, "CONFLICT");
        served.post(&format!("{path}/resume"), json!({})).error(409, "RUN_NOT_RESUMABLE");
    }
}

#[test]
fn a_failed_run_is_an_answer_and_can_be_resumed() {
    let web = web();
    let project = web.project(FETCH);
    let served = Served::start(&project, &[]);
    let run = served.post("/flows/fetch/runs", json!({ "path": "flaky" })).with(200);
    assert_eq!((&run["status"], &run["error"]["node"]), (&json!("failed"), &json!("get")));
    let resumed = served.post(&format!("/runs/{}/resume", id_of(&run)), json!({})).with(200);
    assert_eq!((&resumed["output"], &resumed["error"]), (&json!("/flaky"), &Json::Null));
}

#[test]
fn a_key_starts_one_run_even_at_once_and_across_restarts() {
    let web = web();
    let project = web.project(&format!("{FETCH}\nflow other(path: string) -> int {{ output: len(path) }}"));
    let post = |served: &Served, flow: &str, body: &str| {
        served.request(
            "POST",
            &format!("/flows/{flow}/runs"),
            &[JSON, ("Idempotency-Key", "order 17")],
            body.as_bytes(),
        )
    };
    let served = Served::start(&project, &[]);
    let answers = std::thread::scope(|scope| {
        [(); 12].map(|()| scope.spawn(|| post(&served, "fetch", r#"{"path":"a"}"#))).map(|it| it.join().unwrap())
    });
    let first = answers[0].with(200);
    assert!(answers.iter().all(|answer| answer.with(200) == first));
    assert_eq!(answers.iter().filter(|answer| answer.header("idempotent-replayed").is_none()).count(), 1);
    served.kill();

    let served = Served::start(&project, &[]);
    assert_eq!(post(&served, "fetch", r#"{ "path": "a" }"#).with(200), first);
    assert_has(&post(&served, "fetch", r#"{"path":"b"}"#).error(409, "CONFLICT"), id_of(&first));
    assert_eq!(post(&served, "other", r#"{"path":"b"}"#).with(200)["output"], 1);
    assert_eq!(web.paths(), ["/a"]);
}

#[test]
fn past_the_limit_a_new_run_is_told_when_to_retry() {
    let web = web();
    let project = web.project(&format!("{FETCH}\nflow ask() {{ node gate: approval {{ message: \"?\" }} }}"));
    let served = Served::start(&project, &["--max-runs", "2"]);
    for _ in 0..3 {
        assert_eq!(served.post("/flows/ask/runs", json!({})).with(202)["status"], "waiting");
    }
    let keyed = || {
        served.request("POST", "/flows/fetch/runs?wait=false", &[JSON, ("Idempotency-Key", "k")], br#"{"path":"slow"}"#)
    };
    let first = keyed().with(202);
    served.begin("fetch", json!({ "path": "slow" }));
    let refused = served.post("/flows/fetch/runs", json!({ "path": "a" }));
    assert_has(&refused.error(429, "TOO_MANY_RUNS"), "limit of 2 runs");
    assert_eq!((refused.header("retry-after"), &refused.json()["retryable"]), (Some("1"), &json!(true)));
    assert_eq!(keyed().with(202)["id"], first["id"], "a repeated request needs no room");

    served.post(&format!("/runs/{}/cancel", id_of(&first)), json!({})).with(200);
    assert_eq!(served.post("/flows/fetch/runs", json!({ "path": "a" })).with(200)["output"], "/a");
}

#[test]
fn a_client_that_hangs_up_or_sends_half_holds_up_no_run() {
    let web =
        Server::start(|seen| Reply::text("ok").after(std::time::Duration::from_millis(seen.path.len() as u64 * 20)));
    let project = web.project(FETCH);
    let served = Served::start(&project, &["--max-runs", "1"]);
    let _half = served.send("POST", "/flows/fetch/runs", &[JSON, ("Content-Length", "100")], br#"{"pa"#);
    let leaving = served.send("POST", "/flows/fetch/runs", &[JSON], br#"{"path":"abandoned"}"#);
    web.wait_for("/abandoned");
    drop(leaving);
    let runs = served.get("/runs").with(200);
    assert_eq!(runs["runs"].as_array().unwrap().len(), 1);
    assert_eq!(served.until(id_of(&runs["runs"][0]), "succeeded")["output"], "ok");
}

#[test]
fn runs_are_listed_by_page_status_and_flow() {
    let web = web();
    let project = web.project(&format!("{FETCH}\nflow ask() {{ node gate: approval {{ message: \"?\" }} }}"));
    let served = Served::start(&project, &[]);
    let run = |flow: &str, input| served.post(&format!("/flows/{flow}/runs"), input).json()["id"].take();
    let [a, flaky, b] = ["a", "flaky", "b"].map(|path| run("fetch", json!({ "path": path })));
    let (ask, slow) = (run("ask", json!({})), json!(served.begin("fetch", json!({ "path": "slow" }))));
    let list = |query: &str| {
        let page = served.get(&format!("/runs?{query}")).with(200);
        json!([page["runs"].as_array().unwrap().iter().map(|run| &run["id"]).collect::<Vec<_>>(), page["next"]])
    };
    assert_eq!(list("limit=3"), json!([[slow, ask, b], b]));
    assert_eq!(list(&format!("limit=2&before={}", b.as_str().unwrap())), json!([[flaky, a], null]));
    assert_eq!(list("status=failed,waiting"), json!([[ask, flaky], null]));
    assert_eq!(list("status=running,waiting&flow=fetch"), json!([[slow], null]));
    served.get("/runs?flow=absent").error(404, "NOT_FOUND");

    let metrics = served.get("/metrics").text();
    let ended = r#"flow_runs_ended_total{flow="fetch",status="succeeded"} 2"#;
    for line in [ended, "flow_runs_running 1", "flow_runs_waiting 1", r#"flow_http_responses_total{status="404"} 1"#] {
        assert!(metrics.lines().any(|own| own == line), "{line} is not in\n{metrics}");
    }
}

#[test]
fn the_steps_have_each_round_s_input_result_and_cost() {
    let model = Server::start(|seen| match seen.earlier {
        0 => Reply::calls(&[("double", json!({ "n": 21 }))]),
        _ => Reply::says("It is 42."),
    });
    let project = model.project(
        r#"/// Doubles.
        flow double(n: int) -> int { output: n * 2 }
        flow main() -> string { node help: agent { ai <- ai, tools <- [double], prompt: "Go" }, output: help.response }"#,
    );
    let served = Served::start(&project, &[]);
    let run = served.request("POST", "/flows/main/runs", &[], b"").with(200);
    assert_eq!((&run["totalTokens"], &run["costUsd"]), (&json!(30), &json!(0.03)));
    let path = format!("/runs/{}/steps", id_of(&run));
    let tree = served.get(&path).with(200);
    let [first, second] = &tree["steps"][0]["steps"].as_array().unwrap()[..] else { panic!("{tree}") };
    let tool = &first["steps"][1];
    assert_eq!((&tool["kind"], &tool["input"], &tool["result"]), (&json!("tool"), &json!({ "n": 21 }), &json!(42)));
    assert_eq!(
        (&second["usage"]["costUsd"], &second["steps"][0]["result"]["response"]),
        (&json!(0.015), &json!("It is 42."))
    );
    assert!(second["elapsedMs"].is_u64() && tree["usage"]["totalTokens"] == 30);

    assert!(!served.get(&format!("{path}?values=false")).text().contains("It is 42."));
    assert_eq!(served.get(&format!("{path}/{}", tool["index"])).with(200)["result"], 42);
    served.get(&format!("{path}/99")).error(404, "NOT_FOUND");
    assert_has(&served.get("/metrics").text(), "flow_run_tokens_total{flow=\"main\"} 30\n");
}

#[test]
fn bad_input_is_refused_with_its_place_and_starts_nothing() {
    let project = Project::new(
        "flow main(items: [{ count: int(1..9) }], note: string = \"\") -> int { output: len(items) + len(note) }",
    );
    let served = Served::start(&project, &["--max-body", "1"]);
    let misfits = [
        (json!({ "items": [{ "count": 1 }, { "count": 10 }] }), "items[1].count", "outside int(1..9)"),
        (json!({}), "items", "missing"),
        (json!({ "items": [], "nite": 1 }), "nite", "unknown parameter"),
        (json!([]), "", "expected an object"),
    ];
    for (input, path, reason) in misfits {
        let answer = served.post("/flows/main/runs", input);
        assert_has(&answer.error(422, "VALIDATION_ERROR"), reason);
        assert_eq!(answer.json()["details"]["path"], path);
    }
    let post = |headers: &[(&str, &str)], body: &[u8]| served.request("POST", "/flows/main/runs", headers, body);
    let large = json!({ "items": [], "note": "a".repeat(3 << 20) }).to_string();
    let refusals = [
        (post(&[JSON], b"{\"items\": ["), 400, "not JSON"),
        (post(&[JSON], &[b'['; 100_000]), 400, "not JSON"),
        (post(&[JSON], b"\"\xff\""), 400, "UTF-8"),
        (post(&[JSON, ("Idempotency-Key", &"k".repeat(256))], b"{}"), 400, "255"),
        (post(&[("Content-Type", "text/plain")], b"{\"items\": []}"), 415, "application/json"),
        (post(&[("Content-Type", "multipart/form-data; boundary=cut")], b"--cut\r\nbroken"), 400, "form"),
        (post(&[JSON], large.as_bytes()), 413, "1 MiB"),
        (post(&[JSON, ("Content-Length", "99999999999")], b""), 413, "1 MiB"),
        (served.post("/flows/main/runs?wait=soon", json!({})), 400, "`wait`"),
        (served.post("/flows/main/runs?wiat=false", json!({})), 400, "wiat"),
        (served.get("/runs?limit=0"), 400, "1000"),
        (served.get("/runs?status=done"), 400, "succeeded"),
        (served.get("/flows/main/runs"), 405, "method"),
    ];
    for (answer, status, reason) in refusals {
        assert_has(&answer.error(status, "VALIDATION_ERROR"), reason);
    }
    assert_has(&served.post("/flows/mian/runs", json!({})).error(404, "NOT_FOUND"), "this server has main");
    for path in ["/absent", "/runs/absent", "/runs/absent/events", "/runs/absent/steps", "/runs/absent/graph"] {
        served.get(path).error(404, "NOT_FOUND");
    }
    assert_eq!(served.get("/runs").with(200)["runs"], json!([]));
    assert_eq!(post(&[JSON], "\u{feff}{\"items\": []}\r\n".as_bytes()).with(200)["output"], 0);
}

#[test]
fn a_number_that_was_rounded_is_no_int() {
    let project = Project::new("flow main(n: int) -> int { output: n }");
    let served = Served::start(&project, &[]);
    let post = |n: &str| served.request("POST", "/flows/main/runs", &[JSON], format!("{{\"n\": {n}}}").as_bytes());
    for (written, read) in [("-9223372036854775808", i64::MIN), ("9007199254740993", (1 << 53) + 1), ("2e3", 2000)] {
        assert_eq!(post(written).with(200)["output"], read);
    }
    for written in ["-9223372036854775809", "9223372036854775808", "9007199254740993.0"] {
        assert_has(&post(written).error(422, "VALIDATION_ERROR"), "`n`: expected int");
    }
}
