//! Events over SSE.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value as Json, json};

use super::client::{Served, Stream};
use super::{id_of, request_of};
use crate::server::{Reply, Server};
use crate::support::Project;

/// Such as `node.started get`, or `run.status waiting`.
fn brief(event: &Json) -> String {
    let what = event["node"].as_str().or(event["status"].as_str()).unwrap_or_default();
    format!("{} {what}", event["type"].as_str().unwrap()).trim().to_owned()
}

fn up_to(events: &mut Stream, last: &str) -> Vec<Json> {
    let mut seen = Vec::new();
    while seen.last().is_none_or(|event| brief(event) != last) {
        seen.push(events.next().unwrap_or_else(|| panic!("no {last} in {seen:#?}")));
    }
    seen
}

fn stored(events: impl IntoIterator<Item = Json>) -> Vec<Json> {
    events.into_iter().filter(|event| event["sseId"].is_string() && event["type"] != "run.status").collect()
}

fn last_id(events: &[Json]) -> &str {
    events.iter().rev().find_map(|event| event["sseId"].as_str()).unwrap()
}

#[test]
fn a_client_that_rejoins_after_a_crash_misses_and_repeats_nothing() {
    let web =
        Server::start(|seen| if seen.path == "/b" && seen.earlier == 0 { Reply::never() } else { Reply::text("") });
    let project = web.project(
        r#"flow main() -> int {
          node a: http { url: "URL/a" }, node b: http { url: "URL/b" }, node gate: approval { message: "?" }
          a -> b -> gate
          output: 7
        }"#,
    );
    let served = Served::start(&project, &[]);
    let id = served.begin("main", json!({}));
    let mut seen = up_to(&mut served.events(&id, None), "node.started b");
    web.wait_for("/b");
    served.kill();

    let served = Served::start(&project, &[]);
    let mut events = served.events(&id, Some(last_id(&seen)));
    seen.extend(up_to(&mut events, "run.status waiting"));
    served.post(&(request_of(&served.until(&id, "waiting")) + "/approve?wait=false"), json!({})).json();
    seen.extend(events);
    let end = seen.last().unwrap().clone();
    assert_eq!((brief(&end), &end["output"]), ("run.status succeeded".to_owned(), &json!(7)));

    let whole = stored(served.events(&id, None));
    assert_eq!(stored(seen), whole);
    let expected = "node.started a, node.completed a, node.started b, node.completed b, node.started gate, \
                    approval.requested gate, approval.decided gate, node.completed gate";
    assert_eq!(Vec::from_iter(whole.iter().map(brief)).join(", "), expected);
    for count in 1..=whole.len() {
        assert_eq!(stored(served.events(&id, Some(last_id(&whole[..count])))), whole[count..]);
    }
    let after = served.send("GET", &format!("/runs/{id}/events?after={}", last_id(&whole[..2])), &[], b"");
    assert_eq!(stored(Stream::of(after)), whole[2..]);
    assert_eq!(served.events(&id, end["sseId"].as_str()).status, 204);
    served.events(&id, Some("soon")).read().error(400, "VALIDATION_ERROR");
}

#[test]
fn tokens_stream_and_a_late_client_gets_the_text_so_far() {
    let model = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new(&format!(
        r#"resource ai: openai {{ name: "m", baseUrl: "http://{}/v1" }}
        flow main() -> string {{ node say: llm {{ ai <- ai, prompt: "Hi", stream: true }}, output: say.response }}"#,
        model.local_addr().unwrap()
    ));
    let served = Served::start(&project, &[]);
    let id = served.begin("main", json!({}));
    let mut early = served.events(&id, None);
    up_to(&mut early, "node.started say");
    let (mut call, _) = model.accept().unwrap();
    assert!(call.read(&mut [0; 4096]).unwrap() > 0);
    call.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n").unwrap();
    let mut write = |choice: Json| write!(call, "data: {}\n\n", json!({ "choices": [choice] })).unwrap();
    let token = |events: &mut Stream| {
        let token = up_to(events, "node.token say").pop().unwrap();
        json!([token["text"], token["reset"], token["sseId"]])
    };
    for (text, reset) in [("One", true), (",two", false)] {
        write(json!({ "index": 0, "delta": { "content": text } }));
        assert_eq!(token(&mut early), json!([text, reset, null]));
    }
    let mut late = served.events(&id, None);
    assert_eq!(token(&mut late), json!(["One,two", true, null]));
    write(json!({ "index": 0, "delta": { "content": "." }, "finish_reason": "stop" }));
    assert_eq!(token(&mut late), json!([".", false, null]));
    call.write_all(b"data: [DONE]\n\n").unwrap();
    call.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(early.last().unwrap()["output"], "One,two.");
}

#[test]
fn a_resumed_failure_tells_its_events_anew() {
    let web = Server::start(|seen| if seen.earlier == 0 { Reply::status(400) } else { Reply::text("") });
    let project = web.project(r#"flow main() { node get: http { url: "URL/a" } }"#);
    let served = Served::start(&project, &[]);
    let run = served.post("/flows/main/runs", json!({})).with(200);
    let failed: Vec<Json> = served.events(id_of(&run), None).collect();
    assert_eq!(failed.last().unwrap()["error"], run["error"]);
    served.post(&format!("/runs/{}/resume", id_of(&run)), json!({})).with(200);
    let again = Vec::from_iter(served.events(id_of(&run), Some(last_id(&failed))).map(|event| brief(&event)));
    assert_eq!(again, ["run.restarted", "node.started get", "node.completed get", "run.status succeeded"]);
}

#[test]
fn a_client_that_reads_nothing_holds_up_no_run_and_later_gets_all() {
    const ITEMS: usize = 3000;
    let project = Project::new(
        r#"flow same(text: string) -> string { output: text }
        flow main(items: [int], text: string) -> int {
          node gate: approval { message: "?" }
          node all: for item in items { node copy: same { text: text }, output: item + len(copy) }
          gate.approved -> all
          output: len(all ?? [])
        }"#,
    );
    let served = Served::start(&project, &[]);
    let run = served.post("/flows/main/runs", json!({ "items": vec![0; ITEMS], "text": "a".repeat(1000) })).with(202);
    let mut stalled = served.events(id_of(&run), None);
    let mut seen = up_to(&mut stalled, "run.status waiting");
    assert_eq!(served.post(&(request_of(&run) + "/approve"), json!({})).with(200)["output"], ITEMS);
    seen.extend(stalled);
    let numbers =
        stored(seen).into_iter().map(|it| last_id(&[it]).split_once('-').unwrap().1.parse::<usize>().unwrap());
    assert!(numbers.eq(1..=2 * ITEMS + 6));
}

#[cfg(target_os = "linux")]
#[test]
fn clients_that_never_read_take_bounded_memory_and_are_dropped() {
    const ITEMS: usize = 20_000;
    let project = Project::new(
        r#"flow same(text: string) -> string { output: text }
        flow main(count: int) -> int {
          node all: for n in range(count) { node copy: same { text: "{{ n }} of many" }, output: len(copy) }
          output: len(all)
        }"#,
    );
    let mut served = Served::start(&project, &[]);
    let process = format!("/proc/{}", served.process.child().id());
    let sockets = || {
        let files = std::fs::read_dir(format!("{process}/fd")).unwrap().flatten();
        files.filter(|file| file.path().read_link().is_ok_and(|it| it.to_string_lossy().starts_with("socket"))).count()
    };
    let peak_mib = || {
        let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    };
    let idle = sockets();
    let run = served.post("/flows/main/runs", json!({ "count": ITEMS })).with(200);
    let before = peak_mib();
    let stalled = Vec::from_iter((0..20).map(|_| served.events(id_of(&run), None)));
    assert_eq!(stored(served.events(id_of(&run), None)).len(), 2 * ITEMS + 2);
    assert!(peak_mib() < before + 100, "{before} and {} MiB", peak_mib());
    crate::support::wait_until(|| sockets() == idle);
    drop(stalled);
}
