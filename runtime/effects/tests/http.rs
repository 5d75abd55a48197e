//! The `http` node's call, and the scrubbing of secrets from what comes back.

use std::time::Duration;

use flow_ir::{Secret, SecretPart, Value};
use flow_protocol::ErrorType::{ConfigurationError, Conflict, NotFound, UpstreamToolError, ValidationError};
use flow_protocol::{Answer, Call, FlowError, HttpBody, HttpCall, HttpReply};
use serde_json::json;

use crate::stand_in::{Ending, Reply, StandIn, unreachable};
use crate::support::*;

fn get(url: &str) -> HttpCall {
    HttpCall { method: "GET".into(), url: url.into(), timeout_ms: 60_000, ..HttpCall::default() }
}

fn post(url: &str, body: HttpBody) -> HttpCall {
    HttpCall { method: "POST".into(), body: Some(body), ..get(url) }
}

fn with_secret(key: &str, name: &str) -> Value {
    Value::record([(key, Value::Secret(Secret::variable(name)))])
}

async fn send(world: &World, call: HttpCall) -> Result<HttpReply, FlowError> {
    let Answer::Http(reply) = world.perform(Call::Http(call.into())).await? else { panic!("not a reply") };
    Ok(reply)
}

async fn fetch(reply: Reply) -> Result<HttpReply, FlowError> {
    send(&World::new(), get(&StandIn::replying([reply]).await.url)).await
}

#[tokio::test]
async fn a_request_has_its_query_headers_body_and_idempotency_key() {
    let server = StandIn::replying([Reply::text(201, "Made").header("X-Tag", "a").header("X-Tag", "b")]).await;
    let bearer = Secret([SecretPart::Text("Bearer ".into()), SecretPart::Variable("KEY".into())].into());
    let call = HttpCall {
        headers: Value::record([("Authorization", Value::Secret(bearer)), ("X-Count", Value::Int(2))]),
        query: Value::from_json(&json!({ "q": "a&b=c #", "tag": [1, true], "none": null })),
        ..post(&format!("{}/orders?page=1", server.url), HttpBody::Json(with_secret("token", "KEY")))
    };
    let reply = send(&World::new(), call).await.unwrap();
    assert_eq!((reply.status, reply.text.as_str(), reply.headers["x-tag"].as_str()), (201, "Made", "a, b"));
    let request = server.last();
    assert_eq!(request.target, "/orders?page=1&q=a%26b%3Dc+%23&tag=1&tag=true");
    assert_eq!(request.json(), json!({ "token": KEY }));
    let headers =
        ["authorization", "x-count", "content-type", "idempotency-key"].map(|name| request.header(name).unwrap());
    assert_eq!(headers, [&format!("Bearer {KEY}"), "2", "application/json", "run-1/node"]);
}

#[tokio::test]
async fn forms_and_uploads_have_their_types_and_given_headers_win() {
    let (world, server) = (World::new(), StandIn::replying([Reply::text(200, "")]).await);
    let form = HttpBody::Form(Value::from_json(&json!({ "text": "a b&c" })));
    let upload = HttpBody::Upload(world.effects.files().put("a.png", b"PNG").unwrap());
    for (body, bytes, media_type) in
        [(form, "text=a+b%26c", "application/x-www-form-urlencoded"), (upload, "PNG", "image/png")]
    {
        let headers = Value::from_json(&json!({ "Idempotency-Key": "mine" }));
        send(&world, HttpCall { headers, ..post(&server.url, body) }).await.unwrap();
        let request = server.last();
        assert_eq!((&request.body[..], request.header("content-type")), (bytes.as_bytes(), Some(media_type)));
        assert_eq!(request.headers.get_all("idempotency-key").iter().collect::<Vec<_>>(), ["mine"]);
    }
}

#[tokio::test]
async fn each_status_has_its_error_type_with_the_body_in_its_details() {
    for (statuses, error_type) in [
        (&[400, 422][..], ValidationError),
        (&[401, 403], ConfigurationError),
        (&[404, 410], NotFound),
        (&[409], Conflict),
        (&[408, 429, 500, 503], UpstreamToolError),
    ] {
        for &status in statuses {
            // A 429 with a shorter wait would be waited for.
            let error = fetch(Reply::text(status, "Their words").header("retry-after", "200")).await.unwrap_err();
            assert_error(&error, error_type, "Their words");
            assert_eq!(error.retry_after_ms, Some(200_000));
            assert_eq!(*error.details.unwrap(), json!({ "status": status, "body": "Their words" }));
        }
    }
}

#[tokio::test]
async fn an_echoed_secret_is_scrubbed_however_it_is_escaped() {
    let echo = format!(r"{KEY} sk-4f9a%2F77%2Bb1%3Dc0 sk-4f9a%2f77%2bb1%3dc0 sk-4f9a\/77\u002Bb1=c0 sk-4f9a");
    let clean = "[secret KEY] [secret KEY] [secret KEY] [secret KEY] sk-4f9a";
    let server = StandIn::replying([Reply::text(200, &echo).header("x-echo", KEY), Reply::text(400, &echo)]).await;
    let world = World::new();
    let reply = send(&world, HttpCall { query: with_secret("key", "KEY"), ..get(&server.url) }).await.unwrap();
    assert_eq!([&reply.text, &reply.headers["x-echo"]], [clean, "[secret KEY]"]);
    // Also from a later call that did not send it.
    let error = send(&world, get(&server.url)).await.unwrap_err();
    assert_error(&error, ValidationError, clean);
    assert_eq!(error.details.unwrap()["body"], clean);
}

#[tokio::test]
async fn a_short_secret_is_scrubbed_only_from_the_answer_to_its_own_call() {
    let (world, server) = (World::new(), StandIn::replying([Reply::text(200, "ollama")]).await);
    let sending = HttpCall { headers: with_secret("x-key", "SHORT"), ..get(&server.url) };
    assert_eq!(send(&world, sending).await.unwrap().text, "[secret SHORT]");
    assert_eq!(send(&world, get(&server.url)).await.unwrap().text, "ollama");
}

#[tokio::test]
async fn secrets_do_not_follow_a_redirect_to_another_server() {
    let other = StandIn::replying([Reply::text(200, "Moved here")]).await;
    let elsewhere = other.url.clone();
    let first = StandIn::answering(move |request| {
        Reply::text(307, "").header("location", if request.target == "/" { "/near" } else { &elsewhere })
    })
    .await;
    let world = World::new();
    let reply = send(&world, HttpCall { headers: with_secret("x-key", "KEY"), ..get(&first.url) }).await.unwrap();
    assert_eq!(reply.text, "Moved here");
    assert_eq!([first.last().header("x-key"), other.last().header("x-key")], [Some(KEY), None]);

    let error = send(&world, post(&first.url, HttpBody::Json(with_secret("key", "KEY")))).await.unwrap_err();
    assert_error(&error, ConfigurationError, "the body holds a secret");
    assert_eq!(other.received().len(), 1);
}

#[tokio::test]
async fn see_other_is_followed_with_get_and_a_loop_ends() {
    let server = StandIn::replying([Reply::text(303, "").header("location", "/again")]).await;
    let error = send(&World::new(), post(&server.url, HttpBody::Json(Value::Int(1)))).await.unwrap_err();
    assert_error(&error, ValidationError, "redirects more than 10 times");
    assert_eq!((server.last().method.as_str(), server.last().body.len()), ("GET", 0));
}

#[tokio::test]
async fn a_reply_is_read_in_its_charset() {
    let latin = Reply::bytes(200, "text/plain; charset=ISO-8859-1", vec![b"caf\xe9"[..].into()]);
    for reply in [latin, Reply::text(200, "\u{feff}café")] {
        assert_eq!(fetch(reply).await.unwrap().text, "café");
    }
}

#[tokio::test]
async fn a_download_is_named_by_its_server_and_one_that_breaks_off_leaves_no_file() {
    let world = World::new();
    let download = async |reply: Reply| {
        send(&world, HttpCall { keeps_file: true, ..get(&StandIn::replying([reply]).await.url) }).await
    };
    let broken = Reply::bytes(200, "video/mp4", vec![vec![0; 1 << 20].into(); 66]).ending(Ending::Break);
    assert_error(&download(broken).await.unwrap_err(), UpstreamToolError, "broke off");
    assert_eq!(world.effects.files().list().count(), 0);

    for (disposition, name) in [
        (r#"attachment; filename="a; b.jpeg""#, "a; b.jpeg"),
        ("attachment; filename=x.jpg; filename*=UTF-8''%C3%A9.jpg", "é.jpg"),
        (r#"attachment; filename="../../up""#, "up.jpg"),
        (r#"inline; filename="..""#, "download.jpg"),
    ] {
        let reply = Reply::bytes(200, "image/jpeg", vec![b"\xff\xd8"[..].into()]);
        let file = download(reply.header("content-disposition", disposition)).await.unwrap().file.unwrap();
        assert_eq!((file.name.as_str(), file.size), (name, 2));
    }
}

#[tokio::test]
async fn a_server_that_is_down_slow_or_endless_gives_an_error() {
    let (world, (url, _socket)) = (World::new(), unreachable());
    let error = send(&world, HttpCall { query: with_secret("key", "KEY"), ..get(&url) }).await.unwrap_err();
    assert_error(&error, UpstreamToolError, &format!("Cannot reach {url}/: "));

    for reply in [Reply::text(200, "").after(Duration::from_secs(600)), Reply::text(200, "a").ending(Ending::Hang)] {
        let server = StandIn::replying([reply]).await;
        let error = send(&world, HttpCall { timeout_ms: 200, ..get(&server.url) }).await.unwrap_err();
        assert_error(&error, UpstreamToolError, "within its `requestTimeout` of 200ms");
    }
    assert_error(
        &fetch(Reply::text(200, "a").ending(Ending::Break)).await.unwrap_err(),
        UpstreamToolError,
        "broke off",
    );
    let endless = Reply::bytes(200, "text/plain", vec![vec![b'x'; 1 << 20].into(); 65]).ending(Ending::Hang);
    assert_error(&fetch(endless).await.unwrap_err(), ValidationError, "larger than the limit of 64 MiB");
}

#[tokio::test]
async fn a_malformed_request_is_not_sent() {
    let (world, server) = (World::new(), StandIn::replying([Reply::text(200, "")]).await);
    let with_headers = |headers| HttpCall { headers, ..get(&server.url) };
    for (call, error_type, words) in [
        (get("file:///notes.txt"), ValidationError, "starts with http:// or https://"),
        (with_headers(Value::from_json(&json!({ "x-name": "a\r\nx-more: b" }))), ValidationError, "a line break"),
        (with_headers(Value::from_json(&json!({ "x name": "a" }))), ValidationError, "not a valid name"),
        (with_headers(with_secret("x-key", "UNSET")), ConfigurationError, "The secret UNSET is not set"),
    ] {
        assert_error(&send(&world, call).await.unwrap_err(), error_type, words);
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn only_harmless_headers_follow_a_redirect_to_another_server() {
    let other = StandIn::replying([Reply::text(200, "")]).await;
    let first = StandIn::replying([Reply::text(302, "").header("location", &other.url)]).await;
    let headers = Value::from_json(&json!({ "x-session": "plain", "cookie": "a=b", "accept": "text/csv" }));
    send(&World::new(), HttpCall { headers, ..get(&first.url.replace("//", "//me:p%40ss@")) }).await.unwrap();
    let names = ["x-session", "cookie", "authorization", "accept"];
    let (asked, moved) = (first.last(), other.last());
    assert_eq!(names.map(|it| asked.header(it)), ["plain", "a=b", "Basic bWU6cEBzcw==", "text/csv"].map(Some));
    assert_eq!(names.map(|it| moved.header(it)), [None, None, None, Some("text/csv")]);
}

#[tokio::test]
async fn a_redirect_that_copies_a_secret_into_another_server_s_url_is_refused() {
    let other = StandIn::replying([Reply::text(200, "")]).await;
    let elsewhere = other.url.clone();
    let moved = move |target: &str| Reply::text(302, "").header("location", &format!("{elsewhere}{target}"));
    let first = StandIn::answering(move |request| moved(&request.target)).await;
    let call = HttpCall { query: with_secret("key", "KEY"), ..get(&first.url) };
    assert_error(&send(&World::new(), call).await.unwrap_err(), ConfigurationError, "the new URL holds a secret");
    assert!(other.received().is_empty());
}

#[tokio::test]
async fn a_short_secret_stops_a_redirect_only_as_a_whole_word() {
    for (target, is_followed) in [("/x?sig=9follama3", true), ("/x?key=ollama", false), ("/x?to=%3Fk%3Dollama", false)]
    {
        let other = StandIn::replying([Reply::text(200, "")]).await;
        let moved = Reply::text(302, "").header("location", &format!("{}{target}", other.url));
        let first = StandIn::replying([moved]).await;
        let call = HttpCall { query: with_secret("key", "SHORT"), ..get(&first.url) };
        assert_eq!(send(&World::new(), call).await.is_ok(), is_followed, "{target}");
        assert_eq!(other.received().len(), usize::from(is_followed), "{target}");
    }
}

#[tokio::test]
async fn a_429_is_waited_for_and_only_its_own_request_is_repeated() {
    let busy = |seconds| Reply::text(429, "Slow down").header("retry-after", seconds);
    let made = Reply::text(303, "").header("location", "/made");
    let server = StandIn::replying([busy("0"), made, busy("0.01"), Reply::text(200, "Done")]).await;
    let reply = send(&World::new(), post(&server.url, HttpBody::Json(Value::Int(1)))).await.unwrap();
    assert_eq!(reply.text, "Done");
    let asked = server.received().into_iter().map(|it| format!("{} {}", it.method, it.target));
    assert_eq!(Vec::from_iter(asked), ["POST /", "POST /", "GET /made", "GET /made"]);

    for (seconds, requests) in [("0", 5), ("121", 1)] {
        let server = StandIn::replying([busy(seconds)]).await;
        assert_error(&send(&World::new(), get(&server.url)).await.unwrap_err(), UpstreamToolError, "Slow down");
        assert_eq!(server.received().len(), requests);
    }
}

#[tokio::test]
async fn a_form_with_files_is_sent_whole_each_time_and_no_name_leaves_its_quotes() {
    let world = World::new();
    let server = StandIn::replying([Reply::text(307, "").header("location", "/there"), Reply::text(200, "")]).await;
    let fields = [
        ("tag\"\r\nx", Value::from_json(&json!(["é", 2, null]))),
        ("file", Value::File(world.effects.files().put("a\".png", b"PNG\r\n").unwrap().into())),
        ("meta", with_secret("key", "KEY")),
    ];
    let parts = fields.iter().flat_map(|(name, value)| flow_protocol::FormPart::of(name, value)).collect();
    let headers = Value::from_json(&json!({ "Content-Type": "multipart/form-data" }));
    send(&world, HttpCall { headers, ..post(&server.url, HttpBody::Multipart(parts)) }).await.unwrap();
    assert_eq!(server.received().len(), 2);
    for request in server.received() {
        let boundary = request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
        let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
        let expected = format!(
            "{part}\"tag%22%0D%0Ax\"\r\n\r\né\r\n{part}\"tag%22%0D%0Ax\"\r\n\r\n2\r\n\
             {part}\"file\"; filename=\"a%22.png\"\r\nContent-Type: image/png\r\n\r\nPNG\r\n\r\n\
             {part}\"meta\"\r\nContent-Type: application/json\r\n\r\n{{\"key\":\"{KEY}\"}}\r\n--{boundary}--\r\n"
        );
        assert_eq!(String::from_utf8_lossy(&request.body), expected);
        assert_eq!(request.header("content-length"), Some(&*expected.len().to_string()));
    }
}

#[tokio::test]
async fn a_download_that_waited_on_disk_is_still_text() {
    let (world, text) = (World::new(), "0123456789é".repeat(300_000));
    let server = StandIn::replying([Reply::text(200, &text)]).await;
    let reply = send(&world, HttpCall { keeps_file: true, ..get(&server.url) }).await.unwrap();
    let stored = std::fs::read_to_string(world.effects.files().path(&reply.file.unwrap()).unwrap()).unwrap();
    assert!(reply.text == text && stored == text);
}

#[tokio::test]
async fn a_secret_in_a_url_is_hidden_without_its_query_and_as_basic_credentials() {
    let server = StandIn::answering(|request| Reply::text(400, request.header("authorization").unwrap_or_default()));
    let (server, home) = (server.await, tempfile::tempdir().unwrap());
    let effects = flow_effects::Effects::new(home.path(), |name| {
        Some(if name == "HOOK" { "hooks/hidden-key?v=1" } else { "pass-word" }.into())
    });
    let url = Secret(std::sync::Arc::new([
        SecretPart::Text("http://me:".into()),
        SecretPart::Variable("PASSWORD".into()),
        SecretPart::Text(format!("{}/", server.url.replace("http://", "@")).into()),
        SecretPart::Variable("HOOK".into()),
    ]));
    let error = effects.call(get("").at(&url), &flow_effects::Context::new("call")).await.unwrap_err();
    assert_error(&error, ValidationError, "/[secret HOOK] answered 400 Bad Request. Basic [secret credentials]");
}
