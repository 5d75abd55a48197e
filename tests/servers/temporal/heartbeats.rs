//! Heartbeats, as the server counts them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Queue;
use super::workers::{accept, one_call};
use crate::address;

/// In the namespace that only this file uses.
fn heartbeats() -> u64 {
    let (mut server, mut metrics) = (TcpStream::connect(address("TEMPORAL_METRICS_URL")).unwrap(), String::new());
    server.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    server.read_to_string(&mut metrics).unwrap();
    let parts = ["service_requests{", r#"namespace="counted""#, r#""RecordActivityTaskHeartbeat""#, r#""frontend""#];
    let counts = metrics.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
    counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn a_long_call_sends_few_heartbeats_whether_it_streams_or_is_silent() {
    let source = r#"
        resource ai: openai { name: "stand-in", baseUrl: "URL/v1" }
        flow main() -> int { node say: llm { ai <- ai, prompt: "Hi", stream: true }, output: len(say.response) }"#;
    let ((listener, project), queue) = (one_call(source), Queue::new().with("TEMPORAL_NAMESPACE", "counted"));
    let _worker = queue.worker();
    let piece = |text: &str, end: Json| {
        let chunk = json!({ "choices": [{ "index": 0, "delta": { "content": text }, "finish_reason": end }] });
        format!("data: {chunk}\n\n")
    };
    let mut calls = [true, false].map(|streams| {
        let run = queue.start(&project, "run main.flow");
        let mut call = accept(&listener);
        assert!(call.read(&mut [0; 4096]).unwrap() > 0);
        call.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
        (run, call, streams)
    });
    // For longer than a worker may be silent.
    for _ in 0..140 {
        for (_, call, _) in calls.iter_mut().filter(|(_, _, streams)| *streams) {
            call.write_all(piece("a", Json::Null).as_bytes()).unwrap();
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    for (run, mut call, streams) in calls {
        write!(call, "{}data: [DONE]\n\n", piece(".", "stop".into())).unwrap();
        call.shutdown(Shutdown::Write).unwrap();
        assert_eq!(run.wait().output(), if streams { 141 } else { 1 });
    }
    // Four and two, and a few more on a slow machine.
    assert!((4..=10).contains(&heartbeats()), "{}", heartbeats());
}
