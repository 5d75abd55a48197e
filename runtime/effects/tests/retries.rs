//! Retries, fallback, and the limits that calls share.

use std::time::{Duration, Instant, SystemTime};

use flow_effects::Progress;
use flow_protocol::{Api, ErrorType, Model, Retry};
use futures::future::try_join_all;
use serde_json::json;

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

fn waits(world: &World) -> Vec<u64> {
    let wait = |news| if let Progress::Retry { wait_ms, .. } = news { Some(wait_ms) } else { None };
    world.progress().into_iter().filter_map(wait).collect()
}

fn busy() -> Reply {
    Reply::status(429, json!({ "error": { "code": "rate_limit_exceeded", "message": "Slow down" } }))
}

#[tokio::test]
async fn retry_after_is_waited_out() {
    let server = StandIn::replying([busy().header("retry-after", "5"), saying(Api::Chat, "Hi")]).await;
    let started = Instant::now();
    World::new().chat(call(retrying(model(Api::Chat, &server.url)))).await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(5));
    assert_eq!(server.received().len(), 2);
}

#[tokio::test]
async fn retry_after_is_read_in_each_form() {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(500));
    for (reply, expected) in [
        (busy().header("retry-after", "1.5"), Some(1500..=1500)),
        (busy().header("retry-after", "9").header("retry-after-ms", "250"), Some(250..=250)),
        (busy().header("retry-after", &date), Some(400_000..=500_000)),
        (busy().header("retry-after", "soon"), None),
        (busy().header("retry-after", "-1"), None),
    ] {
        match (outcome(Api::Chat, reply).await.unwrap_err().retry_after_ms, expected) {
            (Some(asked), Some(range)) => assert!(range.contains(&asked), "{asked}"),
            (asked, range) => assert_eq!((asked, range), (None, None)),
        }
    }
}

#[tokio::test]
async fn the_provider_can_ask_for_a_retry_or_rule_one_out() {
    for (reply, requests) in [
        (busy().header("x-should-retry", "false"), 1),
        (Reply::text(400, "Try again").header("x-should-retry", "true"), 3),
        (busy().header("retry-after", "86400"), 1),
    ] {
        let server = StandIn::replying([reply]).await;
        World::new().chat(call(retrying(model(Api::Chat, &server.url)))).await.unwrap_err();
        assert_eq!(server.received().len(), requests);
    }
}

#[tokio::test]
async fn backoff_doubles_with_jitter() {
    let (world, server) = (World::new(), StandIn::replying([busy()]).await);
    let model = Model { retry: Retry { attempts: 3, backoff_ms: 100 }, ..model(Api::Chat, &server.url) };
    futures::future::join_all((0..20).map(|_| world.chat(call(model.clone())))).await;
    let (first, second): (Vec<u64>, Vec<u64>) = waits(&world).into_iter().partition(|wait| *wait < 200);
    assert_eq!((first.len(), second.len()), (20, 20));
    assert!(first.iter().all(|wait| (100..=125).contains(wait)) && second.iter().all(|wait| *wait <= 250));
    assert!(first.iter().any(|wait| *wait != first[0]));
}

#[tokio::test]
async fn a_broken_stream_starts_over_and_says_so() {
    let broken = Reply::events(&[delta(json!({ "content": "Half" }))]);
    let server = StandIn::replying([broken, Reply::events(&text_events(Api::Chat, &["Whole"]))]).await;
    let world = World::new();
    let reply = world.chat(streamed(retrying(model(Api::Chat, &server.url)))).await.unwrap();
    assert_eq!(reply.message.content, "Whole");
    assert!(matches!(
        world.progress()[..],
        [Progress::Token(_), Progress::Retry { attempt: 1, .. }, Progress::Token(_)]
    ));
}

#[tokio::test]
async fn fallbacks_are_tried_in_order_once_retries_are_spent() {
    let first = StandIn::replying([busy()]).await;
    let second = StandIn::replying([Reply::text(401, format!("Bad key {KEY}"))]).await;
    let third = StandIn::replying([saying(Api::Messages, "Hi"), Reply::text(503, "Down")]).await;
    let named = |name: &str, api, url| Model { name: name.into(), ..model(api, url) };
    let fallback = vec![named("b", Api::Responses, &second.url), named("c", Api::Messages, &third.url)];
    let model = Model { fallback, ..retrying(named("a", Api::Chat, &first.url)) };
    let world = World::new();
    assert_eq!(world.chat(call(model.clone())).await.unwrap().answered_by, 2);
    assert_eq!([&first, &second, &third].map(|server| server.received().len()), [3, 1, 1]);
    assert!(!format!("{:?}", world.progress()).contains(KEY));

    let error = world.chat(call(model)).await.unwrap_err();
    for words in ["Model a: The provider answered 429", "\nModel b: The provider answered 401", "\nModel c: "] {
        assert_error(&error, ErrorType::UpstreamLlmError, words);
    }
}

#[tokio::test]
async fn max_concurrent_holds_over_all_calls() {
    let server = StandIn::replying([saying(Api::Chat, "Hi").after(Duration::from_millis(50))]).await;
    let (world, model) = (World::new(), Model { max_concurrent: Some(2), ..model(Api::Chat, &server.url) });
    try_join_all((0..12).map(|_| world.chat(call(model.clone())))).await.unwrap();
    assert_eq!((server.received().len(), server.most_open()), (12, 2));
}

#[tokio::test]
async fn a_cancelled_call_gives_up_its_place() {
    let slow = saying(Api::Chat, "Late").after(Duration::from_secs(600));
    let (world, server) = (World::new(), StandIn::replying([slow, saying(Api::Chat, "Hi")]).await);
    let model = Model { max_concurrent: Some(1), ..model(Api::Chat, &server.url) };
    tokio::select! {
        ended = world.chat(call(model.clone())) => panic!("{ended:?}"),
        () = until(|| server.received().len() == 1) => {}
    }
    let next = tokio::time::timeout(Duration::from_secs(60), world.chat(call(model))).await;
    assert_eq!(next.unwrap().unwrap().message.content, "Hi");
}

#[tokio::test]
async fn requests_per_minute_holds_back_only_its_own_resource() {
    let (world, server) = (World::new(), StandIn::replying([saying(Api::Chat, "Hi")]).await);
    let limited = Model { requests_per_minute: Some(3), ..model(Api::Chat, &server.url) };
    try_join_all((0..3).map(|_| world.chat(call(limited.clone())))).await.unwrap();
    let fourth = tokio::time::timeout(Duration::from_millis(500), world.chat(call(limited.clone()))).await;
    assert!(fourth.is_err() && server.received().len() == 3);
    world.chat(call(Model { resource: "test.flow#other".into(), ..limited })).await.unwrap();
}

#[tokio::test]
async fn a_local_model_that_cannot_read_an_image_falls_back() {
    let (world, server) = (World::new(), StandIn::replying([saying(Api::Chat, "A cat")]).await);
    let local = Model { fallback: vec![model(Api::Chat, &server.url)], ..model(Api::Local, "") };
    let image = flow_protocol::Message { image_urls: vec!["data:image/png;base64,UE5H".into()], ..user("Look") };
    assert_eq!(world.chat(conversation(local, [image])).await.unwrap().answered_by, 1);
    let [Progress::Fallback { error, .. }] = &world.progress()[..] else { panic!("no fallback") };
    assert_error(error, ErrorType::ConfigurationError, "reads only text");
}

#[tokio::test]
async fn geminis_retry_delay_is_read_from_the_body() {
    let delay = json!({ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45.8s" });
    let error = json!({ "code": 429, "message": "You exceeded your current quota", "details": [{}, delay] });
    let failed = outcome(Api::Chat, Reply::status(429, json!([{ "error": error }]))).await.unwrap_err();
    assert_eq!((failed.error_type, failed.retry_after_ms), (ErrorType::UpstreamLlmError, Some(45_800)));
}

#[tokio::test]
async fn a_reply_that_the_model_botched_is_asked_for_again() {
    let malformed = "function_call_filter: MALFORMED_FUNCTION_CALL";
    let ended = |text: &str, reason: &str| {
        Reply::json(json!({ "choices": [{ "message": { "content": text }, "finish_reason": reason }] }))
    };
    let routed = json!({ "message": {}, "finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL" });
    let groq = json!({ "error": { "type": "invalid_request_error", "code": "tool_use_failed", "message": "Failed" } });
    for (api, botched) in [
        (Api::Chat, ended("", malformed)),
        (Api::Chat, ended("Let me look.", malformed)),
        (Api::Chat, ended("Half", "abort")),
        (Api::Chat, ended("", "something_new")),
        (Api::Chat, Reply::events(&[finish(malformed)])),
        (Api::Chat, Reply::json(json!({ "choices": [routed] }))),
        (Api::Chat, Reply::status(400, groq.clone())),
        (Api::Chat, Reply::events(&[groq])),
        (Api::Responses, Reply::json(json!({ "status": "cancelled", "output": [] }))),
        (Api::Messages, Reply::json(json!({ "content": [], "stop_reason": "something_new" }))),
    ] {
        let server = StandIn::replying([botched, saying(api, "Hi")]).await;
        let reply = World::new().chat(call(retrying(model(api, &server.url)))).await.unwrap();
        assert_eq!((reply.message.content.as_str(), server.received().len()), ("Hi", 2));
    }
}
