//! Tokens: how they are asked for, renewed, stored and sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use flow_effects::{Context, Effects, SignIn, SignInTo};
use flow_ir::{Secret, Value};
use flow_protocol::ErrorType::{ConfigurationError, UpstreamLlmError, UpstreamToolError, ValidationError};
use flow_protocol::{Call, FlowError, HttpCall, HttpReply, Login, McpCall, McpServer, Model};
use ring::signature::{self, EcdsaKeyPair, KeyPair, UnparsedPublicKey};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::stand_in::{self, Received, Reply, StandIn};
use crate::support::*;

fn text(text: &str) -> Option<Secret> {
    Some(Secret::text(text))
}

fn client(issuer: &StandIn) -> Login {
    Login {
        name: "login".into(),
        token_url: text(&format!("{}/token", issuer.url)),
        client_id: text("my app"),
        client_secret: Some(Secret::variable("KEY")),
        scopes: vec!["read".into(), "write".into()],
        ..Login::default()
    }
}

fn refreshing(issuer: &StandIn) -> Login {
    Login { refresh_token: text("refresh-token-0"), ..client(issuer) }
}

fn personal(issuer: &StandIn) -> Login {
    Login { authorize_url: text("https://example.com/authorize?tenant=7"), client_secret: None, ..client(issuer) }
}

fn tokens(number: usize, seconds: f64) -> Reply {
    let (access, refresh) = (format!("access-token-{number}"), format!("refresh-token-{number}"));
    Reply::json(json!({ "access_token": access, "refresh_token": refresh, "expires_in": seconds }))
}

/// Numbers its tokens from 1.
async fn issuer(seconds: f64, delay_ms: u64) -> StandIn {
    let count = AtomicUsize::new(1);
    let delay = Duration::from_millis(delay_ms);
    StandIn::answering(move |_| tokens(count.fetch_add(1, Ordering::SeqCst), seconds).after(delay)).await
}

/// Echoes the token, and refuses those in `revoked`.
async fn service(revoked: &'static [&str]) -> StandIn {
    StandIn::answering(move |request| {
        let token = request.header("authorization").unwrap_or_default();
        Reply::text(if revoked.iter().any(|end| token.ends_with(end)) { 401 } else { 200 }, token)
    })
    .await
}

async fn get(effects: &Effects, login: &Login, url: &str) -> Result<HttpReply, FlowError> {
    let auth = Some(Arc::new(login.clone()));
    let call = HttpCall { method: "GET".into(), url: url.into(), timeout_ms: 60_000, auth, ..HttpCall::default() };
    effects.call(call, &Context::new("call")).await
}

fn form(encoded: &[u8]) -> Json {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

fn sent(server: &StandIn) -> Vec<String> {
    server.received().iter().map(|request| request.header("authorization").unwrap_or("none").to_owned()).collect()
}

/// The same home, as another process has it.
fn another_process(world: &World) -> Effects {
    Effects::new(world.home.path(), |_| Some(KEY.into()))
}

fn stored_file(world: &World) -> std::path::PathBuf {
    let mut files = std::fs::read_dir(world.home.path().join("logins")).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|ending| ending == "json")).unwrap()
}

#[tokio::test]
async fn a_client_gets_one_token_which_is_private_and_hidden() {
    let (world, issuer, api) = (World::new(), issuer(3600.0, 0).await, service(&[]).await);
    let login = Login { params: vec![("audience".into(), "a&b".into())], ..client(&issuer) };
    for effects in [world.effects.clone(), world.effects.clone(), another_process(&world)] {
        assert_eq!(get(&effects, &login, &api.url).await.unwrap().text, "Bearer [secret access token]");
    }
    assert_eq!(sent(&api), ["Bearer access-token-1"; 3]);
    assert_eq!(sent(&issuer), [format!("Basic {}", STANDARD.encode("my+app:sk-4f9a%2F77%2Bb1%3Dc0"))]);
    let asked = json!({ "grant_type": "client_credentials", "scope": "read write", "audience": "a&b" });
    assert_eq!(form(&issuer.last().body), asked);

    let file = stored_file(&world);
    let stored = std::fs::read_to_string(&file).unwrap();
    assert!(stored.contains("\"version\": 1") && !stored.contains(KEY), "{stored}");
    #[cfg(unix)]
    for (path, mode) in [(&*file, 0o600), (file.parent().unwrap(), 0o700)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, mode);
    }
    std::fs::write(&file, r#"{ "version": 2 }"#).unwrap();
    assert_error(&get(&world.effects, &login, &api.url).await.unwrap_err(), ConfigurationError, "newer Flow");
    std::fs::write(&file, "{ damaged").unwrap();
    get(&world.effects, &login, &api.url).await.unwrap();
}

#[tokio::test]
async fn a_server_that_wants_the_secret_in_the_body_gets_it_there_from_then_on() {
    let issuer = StandIn::answering(|request| match form(&request.body)["client_secret"].as_str() {
        Some(KEY) => Reply::text(200, "access_token=access-token-1&expires_in=3600"),
        _ => Reply::status(401, json!({ "error": "invalid_client" })),
    });
    let (world, issuer, api) = (World::new(), issuer.await, service(&["-1"]).await);
    assert_error(&get(&world.effects, &client(&issuer), &api.url).await.unwrap_err(), ConfigurationError, "401");
    assert_eq!(sent(&issuer)[1..], ["none", "none"]);
    assert_eq!(api.received().len(), 2, "a 401 renews once");
}

#[tokio::test]
async fn calls_in_several_processes_wait_for_one_renewal() {
    let (world, issuer, api) = (World::new(), issuer(3600.0, 50).await, service(&["-1"]).await);
    let (login, processes) = (refreshing(&issuer), [(); 4].map(|()| another_process(&world)));
    let calls = processes.iter().cycle().take(40).map(|effects| get(effects, &login, &api.url));
    futures::future::try_join_all(calls).await.unwrap();
    let used = Vec::from_iter(issuer.received().iter().map(|request| form(&request.body)["refresh_token"].clone()));
    assert_eq!(used, ["refresh-token-0", "refresh-token-1"]);
}

#[tokio::test]
async fn a_rotated_token_outlives_a_cancelled_call_and_an_edit_of_the_scopes() {
    let (world, issuer, api) = (World::new(), issuer(3600.0, 100).await, service(&[]).await);
    let login = refreshing(&issuer);
    let asked = async {
        while issuer.received().is_empty() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        _ = get(&world.effects, &login, &api.url) => {}
        () = asked => {}
    }
    world.effects.shutdown().await;
    get(&another_process(&world), &Login { scopes: vec!["read".into()], ..login }, &api.url).await.unwrap();
    let asked = json!({ "grant_type": "refresh_token", "refresh_token": "refresh-token-1", "scope": "read" });
    assert_eq!(form(&issuer.last().body), asked);
}

#[tokio::test]
async fn an_expired_token_is_renewed_before_it_is_sent() {
    let (world, issuer, api) = (World::new(), issuer(0.001, 2).await, service(&[]).await);
    for _ in 0..2 {
        get(&world.effects, &client(&issuer), &api.url).await.unwrap();
    }
    assert_eq!(sent(&api), ["Bearer access-token-1", "Bearer access-token-2"]);
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_no_credential() {
    let revoked = json!({ "error": "invalid_grant", "error_description": format!("refresh-token-0 of {KEY}") });
    for (reply, error_type, words) in [
        (Reply::status(400, revoked), ConfigurationError, "`flow login login`"),
        (Reply::status(401, json!({ "error": "invalid_client" })), ConfigurationError, "`clientId`"),
        (Reply::json(json!({ "token": "refresh-token-0" })), ConfigurationError, "`tokenUrl`"),
        (Reply::json(json!({ "data": { "access_token": KEY } })), ConfigurationError, "has no `access_token`"),
        (Reply::text(503, "refresh-token-0"), UpstreamToolError, "503"),
    ] {
        let (issuer, api) = (StandIn::replying([reply]).await, service(&[]).await);
        let error = get(&World::new().effects, &refreshing(&issuer), &api.url).await.unwrap_err();
        assert_error(&error, error_type, words);
        assert!(!error.message.contains("refresh-token-0") && !error.message.contains(KEY), "{error}");
        assert!(api.received().is_empty());
    }
}

#[tokio::test]
async fn no_credential_follows_a_redirect_to_another_server() {
    let (world, issuer, other) = (World::new(), issuer(3600.0, 0).await, service(&[""]).await);
    let moved = StandIn::replying([Reply::text(307, "").header("location", &other.url)]).await;
    assert_error(&get(&world.effects, &client(&issuer), &moved.url).await.unwrap_err(), ConfigurationError, "401");
    assert_error(&get(&world.effects, &client(&moved), &other.url).await.unwrap_err(), ConfigurationError, "redirects");
    assert_eq!((sent(&other), issuer.received().len()), (vec!["none".to_owned()], 1));
}

#[tokio::test]
async fn a_service_account_signs_its_claims() {
    let (random, algorithm) = (ring::rand::SystemRandom::new(), &signature::ECDSA_P256_SHA256_FIXED_SIGNING);
    let der = EcdsaKeyPair::generate_pkcs8(algorithm, &random).unwrap();
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", STANDARD.encode(&der));
    let (world, issuer, api) = (World::new(), issuer(3600.0, 0).await, service(&[]).await);
    let audience = format!("{}/token", issuer.url);
    let key = json!({ "client_email": "bot@example.com", "private_key": pem, "token_uri": audience }).to_string();
    let path = world.home.path().join("key.json");
    std::fs::write(&path, &key).unwrap();
    let account = |given: &str| Login {
        service_account: text(given),
        subject: Some("ada@example.com".into()),
        scopes: vec!["mail".into()],
        ..Login::default()
    };
    for given in [key.as_str(), path.to_str().unwrap()] {
        get(&world.effects, &account(given), &api.url).await.unwrap();
    }
    assert_eq!(sent(&issuer), ["none"]);
    let asked = form(&issuer.last().body);
    assert_eq!(asked["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer");
    let (message, signed) = asked["assertion"].as_str().unwrap().rsplit_once('.').unwrap();
    let pair = EcdsaKeyPair::from_pkcs8(algorithm, der.as_ref(), &random).unwrap();
    let public = UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, pair.public_key());
    public.verify(message.as_bytes(), &URL_SAFE_NO_PAD.decode(signed).unwrap()).unwrap();
    let claims: Json =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(message.split_once('.').unwrap().1).unwrap()).unwrap();
    let named = ["iss", "sub", "scope", "aud"].map(|name| claims[name].as_str().unwrap());
    assert_eq!(named, ["bot@example.com", "ada@example.com", "mail", &audience]);

    let error = get(&world.effects, &account(&key[..key.len() - 1]), &api.url).await.unwrap_err();
    assert_error(&error, ConfigurationError, "is not JSON");
    assert!(!error.message.contains("PRIVATE"));
}

#[tokio::test]
async fn a_model_takes_a_token_in_place_of_a_key() {
    for api in APIS {
        let (world, issuer) = (World::new(), issuer(3600.0, 0).await);
        let server = StandIn::replying([Reply::text(401, ""), saying(api, "Hello")]).await;
        let with = |issuer| call(Model { api_key: None, auth: Some(client(issuer).into()), ..model(api, &server.url) });
        assert_eq!(world.chat(with(&issuer)).await.unwrap().message.content, "Hello");
        assert_eq!(sent(&server), ["Bearer access-token-1", "Bearer access-token-2"]);
        let down = StandIn::replying([Reply::text(503, "")]).await;
        assert_error(&world.chat(with(&down)).await.unwrap_err(), UpstreamLlmError, "503");
    }
}

#[tokio::test]
async fn an_mcp_session_goes_on_with_a_renewed_token() {
    let is_call = |request: &Received| request.method == "POST" && request.json()["method"] == "tools/call";
    let server = StandIn::answering(move |request| match request.header("authorization") {
        Some("Bearer access-token-1") if is_call(request) => Reply::text(401, ""),
        _ if request.method != "POST" => Reply::text(405, ""),
        _ => stand_in::mcp::answer("older", &request.json()).map_or(Reply::text(202, ""), Reply::json),
    });
    let (world, issuer, server) = (World::new(), issuer(3600.0, 0).await, server.await);
    let at =
        McpServer::Http { url: Secret::text(&*server.url), headers: Vec::new(), auth: Some(client(&issuer).into()) };
    let call = McpCall { server: at, tool: "echo".into(), arguments: Value::Null, timeout_ms: 60_000 };
    world.perform(Call::CallTool(call.into())).await.unwrap();
    let received = server.received();
    let calls =
        received.iter().filter(|request| is_call(request)).filter_map(|request| request.header("authorization"));
    assert_eq!(Vec::from_iter(calls), ["Bearer access-token-1", "Bearer access-token-2"]);
    let starts = received.iter().filter(|request| request.method == "POST" && request.json()["method"] == "initialize");
    assert_eq!(starts.count(), 1);
}

/// Also gives the query of the address that the person is sent to.
async fn begin(world: &World, login: &Login) -> (SignIn, Json) {
    let waiting = world.effects.sign_in(&SignInTo::Login(login.clone().into())).await.unwrap().unwrap();
    let query = form(waiting.url.split_once('?').unwrap().1.as_bytes());
    (waiting, query)
}

#[tokio::test]
async fn a_person_signs_in_with_pkce_and_only_the_right_state_counts() {
    let issuer = StandIn::replying([tokens(1, 3600.0), Reply::status(400, json!({ "error": "invalid_grant" }))]).await;
    let (world, api, login) = (World::new(), service(&[]).await, personal(&issuer));
    assert_error(&get(&world.effects, &login, &api.url).await.unwrap_err(), ConfigurationError, "`flow login login`");

    let (waiting, query) = begin(&world, &login).await;
    let [back, state] = ["redirect_uri", "state"].map(|name| query[name].as_str().unwrap());
    assert!(back.starts_with("http://127.0.0.1:"));
    assert_eq!([&query["tenant"], &query["scope"], &query["code_challenge_method"]], ["7", "read write", "S256"]);
    let visit = async |query: &str| {
        let call = HttpCall {
            method: "GET".into(),
            url: format!("{back}?{query}"),
            timeout_ms: 60_000,
            ..HttpCall::default()
        };
        world.effects.call(call, &Context::new("browser")).await
    };
    let browser = async {
        assert_error(&visit("code=other&state=other").await.unwrap_err(), ValidationError, "not the sign-in");
        visit(&format!("code=a%2Fb&state={state}")).await.unwrap().text
    };
    let (finished, page) = tokio::join!(waiting.finish(tokio::sync::mpsc::unbounded_channel().1), browser);
    assert!(finished.unwrap() && page.contains("is signed in"));
    let asked = form(&issuer.last().body);
    assert_eq!([&asked["code"], &asked["redirect_uri"], &asked["client_id"]], ["a/b", back, "my app"]);
    assert_eq!(
        query["code_challenge"],
        URL_SAFE_NO_PAD.encode(Sha256::digest(asked["code_verifier"].as_str().unwrap()))
    );

    get(&world.effects, &login, &api.url).await.unwrap();
    // The tokens are not those of another person's login, or of another server's.
    for other in [Login { name: "other".into(), ..login.clone() }, personal(&api)] {
        assert_error(&get(&world.effects, &other, &api.url).await.unwrap_err(), ConfigurationError, "sign in");
    }
    assert_eq!(sent(&api), ["Bearer access-token-1"]);
    let error = get(&world.effects, &login, &service(&["-1"]).await.url).await.unwrap_err();
    assert_error(&error, ConfigurationError, "(invalid_grant). Run `flow login login`.");
}

#[tokio::test]
async fn a_pasted_address_ends_a_sign_in() {
    let (world, issuer) = (World::new(), issuer(3600.0, 0).await);
    let login = Login { redirect_url: Some("https://example.com/back".into()), ..personal(&issuer) };
    for (ending, problem) in [
        ("code=c&state=other", Some("the whole address")),
        ("error=access_denied&state=STATE", Some("access_denied")),
        ("code=c&state=STATE", None),
    ] {
        let ((waiting, query), (paste, pasted)) = (begin(&world, &login).await, tokio::sync::mpsc::unbounded_channel());
        let ending = ending.replace("STATE", query["state"].as_str().unwrap());
        paste.send(format!("https://example.com/back?{ending}\r")).unwrap();
        match (waiting.finish(pasted).await, problem) {
            (Err(error), Some(problem)) => assert!(error.message.contains(problem), "{error}"),
            (finished, problem) => assert_eq!((finished, problem), (Ok(true), None)),
        }
    }
    assert_eq!(issuer.received().len(), 1);
}

#[tokio::test]
async fn a_write_that_was_redirected_to_its_own_url_is_not_made_again() {
    let (world, issuer) = (World::new(), issuer(3600.0, 0).await);
    let api = StandIn::replying([Reply::text(303, "").header("location", "/"), Reply::text(401, "")]).await;
    let (url, auth) = (api.url.clone(), Some(Arc::new(client(&issuer))));
    let call = HttpCall { method: "POST".into(), url, timeout_ms: 60_000, auth, ..HttpCall::default() };
    assert_error(&world.perform(Call::Http(call.into())).await.unwrap_err(), ConfigurationError, "401");
    assert_eq!(api.received().len(), 2);
}

#[tokio::test]
async fn a_failed_discovery_does_not_show_the_path_of_a_secret_url() {
    let server = StandIn::replying([Reply::text(401, ""), Reply::text(503, "")]).await;
    let (home, url) = (tempfile::tempdir().unwrap(), format!("{}/s/hidden-key/mcp", server.url));
    let effects = Effects::new(home.path(), move |_| Some(url.clone()));
    let to = SignInTo::Server(McpServer::Http { url: Secret::variable("URL"), headers: Vec::new(), auth: None });
    let Err(error) = effects.sign_in(&to).await else { panic!("the sign-in began") };
    assert_error(&error, UpstreamToolError, "oauth-protected-resource[secret URL] answered 503");
}
