//! What every node takes (`retry`, `timeout`, budgets), and the control kinds.

use flow_machine::{Request, Res};
use flow_protocol::{Answer, Call, ErrorType, FinishReason, FlowError, Message, ModelReply, Role, Usage};
use serde_json::json;

use crate::support::{Sim, decision, http_reply};

fn get(options: &str) -> Sim {
    Sim::new(&format!(
        r#"flow main() -> string {{ node get: http {{ url: "http://localhost/{{{{ callId() }}}}", {options} }}, output: get.text }}"#
    ))
}

fn transient(_: &Call) -> Res<Answer> {
    Err(FlowError::new(ErrorType::UpstreamToolError, "later"))
}

/// Costs 15 tokens.
fn reply(_: &Call) -> Res<Answer> {
    Ok(Answer::Model(Box::new(ModelReply {
        message: Message { role: Role::Assistant, content: "ok".to_owned(), ..Message::default() },
        finish_reason: FinishReason::Stop,
        usage: Usage { prompt_tokens: 10, completion_tokens: 5 },
        ..ModelReply::default()
    })))
}

#[test]
fn retry_counts_the_first_attempt_doubles_its_wait_and_keeps_the_call_id() {
    let run = get("retry: { attempts: 3, backoff: 2s }").run(transient);
    assert_eq!((run.error().error_type, run.elapsed_ms), (ErrorType::UpstreamToolError, 6003));
    let ids = run.commands.iter().filter_map(|command| match &command.request {
        Request::Call { call: Call::Http(call), call_id } => Some((call.url.clone(), call_id.clone())),
        _ => None,
    });
    let ids: Vec<_> = ids.collect();
    assert_eq!(ids, vec![(format!("http://localhost/{}", ids[0].1), ids[0].1.clone()); 3]);
}

#[test]
fn retry_honours_retry_after_and_leaves_lasting_errors_alone() {
    let busy = |call: &Call| transient(call).map_err(|error| FlowError { retry_after_ms: Some(5000), ..error });
    assert_eq!(get("retry: { attempts: 2 }").run(busy).elapsed_ms, 5002);
    assert_eq!(get("retry: { attempts: 2 }").run(|_| Err(FlowError::validation("no"))).calls().len(), 1);
}

#[test]
fn a_timeout_covers_all_attempts_and_cancels_the_call() {
    let run = get("retry: { attempts: 9, backoff: 1s }, timeout: 10s").latency(|_| 4000).run(transient);
    assert_eq!((run.error().error_type, run.elapsed_ms, run.calls().len()), (ErrorType::RunTimeout, 10_000, 2));
    let run = get("timeout: 1s").latency(|_| 4000).run(|_| http_reply(""));
    assert_eq!((run.error().error_type, run.cancelled.len()), (ErrorType::RunTimeout, 1));
}

#[test]
fn a_timeout_does_not_count_a_wait_for_a_person() {
    let source = r#"flow inner() -> int {
      node before: sleep { duration: 6s }, node gate: approval { message: "Go?" }, node after: sleep { duration: NAP }
      before -> gate
      gate.approved -> after
      output: 1
    }
    flow main() -> int { node x: inner { timeout: 10s }, output: x }"#;
    let run = |nap| Sim::new(&source.replace("NAP", nap)).decide(|_| Some((3_600_000, decision(true)))).run_alone();
    assert_eq!(run("3s").output(), 1);
    assert_eq!((run("5s").error().error_type, run("5s").elapsed_ms), (ErrorType::RunTimeout, 3_610_000));
}

#[test]
fn budgets_cover_all_inside_and_cannot_be_handled_from_there() {
    let source = r#"resource ai: openai { name: "m", price: { input: 1000, output: 1000 } }
    flow main() -> json {
      node all: for n in range(5) {
        concurrency: 1, LIMIT
        node ask: llm { ai <- ai, prompt: "Hi" }
        output: errorOf(ask)
      }
      output: [errorOf(all).errorType, usageOf(all).totalTokens, round(usageOf(all).costUsd ?? 0, 3)]
    }"#;
    let run = |limit| Sim::new(&source.replace("LIMIT", limit)).run(reply).output();
    assert_eq!(run("tokenBudget: 75"), json!([null, 75, 0.075]));
    assert_eq!(run("tokenBudget: 30"), json!(["BUDGET_EXCEEDED", 30, 0.03]));
    assert_eq!(run("costLimitUsd: 0.04"), json!(["BUDGET_EXCEEDED", 45, 0.045]));
}

#[test]
fn an_approval_that_nobody_decides_times_out() {
    let run = Sim::new(r#"flow main() -> int { node gate: approval { message: "Go?", maxWait: 2h }, output: 0 }"#)
        .run_alone();
    assert_eq!((run.error().error_type, run.elapsed_ms), (ErrorType::ApprovalTimeout, 7_200_000));
}

#[test]
fn now_reads_the_clock_after_a_sleep() {
    let source =
        "flow main() -> string { node nap: sleep { duration: 90s }, node t: now {}\n nap -> t\n output: t.iso }";
    assert_eq!(Sim::new(source).run_alone().output(), "2026-01-31T09:31:30.000Z");
}

#[test]
fn a_typed_reply_is_validated_with_the_path_of_the_bad_value() {
    let source =
        r#"flow main() -> json { node get: http<[{ n: int }]> { url: "http://localhost/" }, output: get.value }"#;
    let run = |text: &'static str| Sim::new(source).run(|_| http_reply(text));
    assert_eq!(run("\u{feff}[{\"n\": 1.0, \"extra\": 2}]").output(), json!([{ "n": 1 }]));
    let error = run(r#"[{"n": 1}, {"n": "x"}]"#).error();
    assert_eq!(error.message, r#"the reply does not fit: `[1].n`: expected int, found "x""#);
    assert_eq!((error.error_type, &error.details.unwrap()["status"]), (ErrorType::ValidationError, &json!(200)));
    assert!(run("<html>").error().message.contains("not JSON"));
}

#[test]
fn values_in_a_url_stay_in_their_place() {
    let source = r#"flow main(base: string, part: string) -> int {
      node get: http { url: "{{ base }}/items/{{ part }}?q={{ part }}" }
      output: get.status
    }"#;
    let run =
        |part| Sim::new(source).input(json!({ "base": "http://localhost/v1", "part": part })).run(|_| http_reply(""));
    let encoded = run("a/b?c&é");
    let [Call::Http(call)] = encoded.calls()[..] else { panic!() };
    assert_eq!(call.url, "http://localhost/v1/items/a%2Fb%3Fc%26%C3%A9?q=a%2Fb%3Fc%26%C3%A9");
    assert_eq!(run("..").error().error_type, ErrorType::ValidationError);
}

#[test]
fn a_url_does_not_encode_again_what_url_encode_gave() {
    let source = r#"flow main(part: string) -> int {
      let encoded = urlEncode(part)
      let request = { url: "http://localhost/{{ encoded }}" }
      node direct: http { url: "http://localhost/{{ urlEncode(part) }}" }
      node passed: http { url: request.url }
      output: direct.status + passed.status
    }"#;
    let run = |part| Sim::new(source).input(json!({ "part": part })).run(|_| http_reply(""));
    let encoded = run("a b%");
    let [Call::Http(direct), Call::Http(passed)] = encoded.calls()[..] else { panic!() };
    assert_eq!([&*direct.url, &*passed.url], ["http://localhost/a%20b%25"; 2]);
    assert_eq!(run("..").error().error_type, ErrorType::ValidationError);
}

#[test]
fn a_generic_flow_called_without_a_type_has_no_value() {
    let source = r#"resource ai: openai { name: "m" }
    flow ask<T>(ai: model) -> { value: T, r: string } {
      node a: llm<T> { ai <- ai, prompt: "Hi" }
      output: { value: a.value, r: a.response }
    }
    flow main() -> json { node x: ask { ai <- ai }, output: x }"#;
    assert_eq!(Sim::new(source).run(reply).output(), json!({ "r": "ok" }));
}

#[test]
fn raw_text_and_secrets_go_into_a_url_as_they_are_and_the_values_around_them_do_not() {
    for (url, expected) in [
        (r#""http://localhost/{{ raw(part) }}/{{ part }}""#, "http://localhost/a/b/a%2Fb"),
        ("passed", "http://localhost/a/b/a%2Fb"),
        (r#""http://localhost/{{ part }}/{{ secret("K") }}/{{ part }}""#, "http://localhost/a%2Fb/[secret K]/a%2Fb"),
        (r#""http://localhost/{{ bot }}""#, "http://localhost/x/a%2Fb/[secret K]/a%2Fb"),
        (r#""{{ secret("BASE") }}/{{ bot }}""#, "[secret BASE]/x/a%2Fb/[secret K]/a%2Fb"),
        ("whole", "http://localhost/x/a%2Fb/[secret K]/a%2Fb"),
    ] {
        let source = r#"flow main(part: string) -> int {
          let passed = "http://localhost/{{ raw(part) }}/{{ part }}"
          let bot = "x/{{ part }}/{{ secret("K") }}/{{ part }}"
          let whole = "http://localhost/{{ bot }}"
          node get: http { url: URL }
          output: get.status
        }"#;
        let run = Sim::new(&source.replace("URL", url)).input(json!({ "part": "a/b" })).run(|_| http_reply(""));
        let [Call::Http(call)] = run.calls()[..] else { panic!("{url}") };
        assert_eq!((&*call.url, call.secret_url.is_some()), (expected, expected.contains("[secret")), "{url}");
    }
}

#[test]
fn text_that_could_have_been_a_secret_is_encoded_once() {
    let source = r#"flow fetch(key: string | secret) -> int {
      node get: http { url: "http://localhost/{{ key }}" }
      output: get.status
    }
    flow main(part: string) -> int { node got: fetch { key: "v{{ part }}/y" }, output: got }"#;
    let run = Sim::new(source).input(json!({ "part": "p/q" })).run(|_| http_reply(""));
    let [Call::Http(call)] = run.calls()[..] else { panic!("one request") };
    assert_eq!(&*call.url, "http://localhost/vp%2Fq%2Fy");
}

#[test]
fn links_come_from_the_header_and_are_there_only_if_they_are_read() {
    let run = |output: &str, header: &'static str| {
        let source =
            r#"flow main() -> json { node get: http<{ links: int }> { url: "http://localhost/a/b" }, output: X }"#;
        let reply = flow_protocol::HttpReply {
            headers: [("link".to_owned(), header.to_owned())].into(),
            text: r#"{"links": 1}"#.into(),
            ..Default::default()
        };
        Sim::new(&source.replace('X', output)).run(|_| Ok(flow_protocol::Answer::Http(reply.clone()))).output()
    };
    for (header, next) in [
        (r#"<http://h/1>; rel="prev", <http://h/3?a=1,2;3>; rel="next""#, json!("http://h/3?a=1,2;3")),
        (r#"<1>; title="a, \"; rel=next"; rel=first,<c?p=2> ;REL="last Next""#, json!("http://localhost/a/c?p=2")),
        ("</c?key=[secret KEY]&p=2>; rel=next", json!("http://localhost/c?p=2")),
        (r#"<http://h/1>; rel="nextish", <broken; rel=next"#, json!(null)),
    ] {
        assert_eq!(run("get.links.next", header), next, "{header}");
    }
    assert_eq!(run("{ whole: get, own: get.value.links }", "<c>; rel=next")["whole"].get("links"), None);
}
