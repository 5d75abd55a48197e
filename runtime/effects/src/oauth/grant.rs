//! One request for tokens, and its answer.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flow_protocol::FlowError;
use reqwest::Method;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde_json::{Value as Json, json};
use url::{Url, form_urlencoded};

use super::account::{Account, Client, Source};
use super::store::{Stored, Token};
use super::{TRANSIENT, jwt, nonce, now_ms};
use crate::net::{self, Body, Download, Net, Request};
use crate::scrub::{Pattern, scrub};

const REQUEST_LIMIT: Duration = Duration::from_secs(30);
/// A token is renewed this long before it expires, or at half its life if that is later.
const EARLY_MS: u64 = 60_000;
const CREDENTIALS: [&str; 6] =
    ["refresh_token", "code", "code_verifier", "assertion", "client_assertion", "client_secret"];
const BAD_KEY: &str = "has a key that is not an unencrypted RSA or P-256 private key in PEM.";

pub(super) enum Grant<'a> {
    /// The client's own credentials, or a service account's.
    Own,
    Refresh(&'a str),
    Code {
        code: &'a str,
        verifier: &'a str,
        redirect_url: &'a str,
    },
}

type Form = Vec<(String, String)>;

/// What an authorization server, or an MCP server that is asked for one, answered.
pub(super) struct Reply {
    pub status: u16,
    /// Read as JSON, or else as a form.
    pub body: Json,
    /// Its `WWW-Authenticate`.
    pub challenge: String,
    retry_after_ms: Option<u64>,
}

/// Asks for tokens, and puts them in `stored`.
pub(super) async fn obtain(
    net: &Net,
    account: &Account,
    stored: &mut Stored,
    grant: Grant<'_>,
) -> Result<Token, FlowError> {
    let (url, client) = endpoint(account, stored)?;
    let form = form(account, stored, &client, &url, &grant)?;
    let started = now_ms();
    let mut in_body = stored.secret_in_body.unwrap_or(false);
    let mut reply = post(net, &url, &client, form.clone(), in_body).await?;
    // Every server should take the secret in a header, and some take it only in the body.
    let may_be_misplaced = client.secret.is_some() && stored.secret_in_body.is_none();
    let is_about_grant = matches!(reply.text("error"), Some("invalid_grant" | "invalid_scope"));
    if reply.access_token().is_none() && may_be_misplaced && !is_about_grant && !reply.is_transient() {
        let second = post(net, &url, &client, form.clone(), true).await?;
        if second.access_token().is_some() || second.text("error") != Some("invalid_client") {
            (reply, in_body) = (second, true);
        }
    }
    let Some(value) = reply.access_token() else { return Err(refusal(account, &url, &grant, &reply)) };
    let seconds = reply.body["expires_in"].as_f64().or_else(|| reply.text("expires_in")?.parse().ok());
    let life_ms = seconds.filter(|seconds| *seconds > 0.0).map(|seconds| (seconds * 1000.0) as u64);
    let token = Token {
        value: value.to_owned(),
        serial: stored.access.as_ref().map_or(0, |last| last.serial.saturating_add(1)).max(started),
        asked: account.asked(),
        renew_at_ms: life_ms.map(|life| started.saturating_add(life - EARLY_MS.min(life / 2))),
        expires_at_ms: life_ms.map(|life| started.saturating_add(life)),
    };
    stored.refresh_token = match grant {
        Grant::Own => None,
        Grant::Refresh(sent) => Some(reply.text("refresh_token").unwrap_or(sent).to_owned()),
        Grant::Code { .. } => reply.text("refresh_token").map(str::to_owned),
    };
    (stored.access, stored.secret_in_body) = (Some(token.clone()), Some(in_body));
    Ok(token)
}

/// Where to ask, and as whom.
fn endpoint(account: &Account, stored: &Stored) -> Result<(Url, Client), FlowError> {
    match &account.source {
        Source::Written { token_url, .. } => Ok((token_url.clone(), account.client.clone())),
        Source::ServiceAccount { token_url, .. } => Ok((token_url.clone(), Client::default())),
        Source::Discovered { .. } => {
            let known = stored.provider.as_ref().and_then(|it| Some((it, net::parse_url(&it.token_url).ok()?)));
            let (provider, url) = known.ok_or_else(|| account.needs_sign_in("has not been made"))?;
            let registered =
                Client { id: provider.client_id.clone(), secret: provider.client_secret.clone(), private_key: None };
            Ok((url, if registered.id.is_some() { registered } else { account.client.clone() }))
        }
    }
}

fn form(account: &Account, stored: &Stored, client: &Client, url: &Url, grant: &Grant) -> Result<Form, FlowError> {
    let mut form = Form::new();
    let mut add = |name: &str, value: &str| {
        if !value.is_empty() && form.iter().all(|(known, _)| known != name) {
            form.push((name.into(), value.into()));
        }
    };
    let scope = if account.is_discovered() { &stored.scopes } else { &account.scopes }.join(" ");
    // A person has agreed to the scopes and parameters already.
    let is_persons = match grant {
        Grant::Own => false,
        Grant::Refresh(_) => account.refresh_token.is_none(),
        Grant::Code { .. } => true,
    };
    match (grant, &account.source) {
        (Grant::Own, Source::ServiceAccount { key, subject, .. }) => {
            let mut claims = json!({ "iss": key.client_email, "scope": scope, "aud": url.as_str() });
            if let Some(subject) = subject {
                claims["sub"] = json!(subject);
            }
            let signed = jwt::sign(&key.private_key, key.private_key_id.as_deref(), claims);
            add("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
            add("assertion", &signed.ok_or_else(|| account.error(BAD_KEY))?);
        }
        (Grant::Own, _) => add("grant_type", "client_credentials"),
        (Grant::Refresh(token), _) => {
            add("grant_type", "refresh_token");
            add("refresh_token", token);
        }
        (Grant::Code { code, verifier, redirect_url }, _) => {
            add("grant_type", "authorization_code");
            add("code", code);
            add("code_verifier", verifier);
            add("redirect_uri", redirect_url);
        }
    }
    if !is_persons && !matches!(account.source, Source::ServiceAccount { .. }) {
        add("scope", &scope);
    }
    // RFC 8707 wants `resource` in every request.
    for (name, value) in account.params.iter().filter(|(name, _)| !is_persons || name == "resource") {
        add(name, value);
    }
    if let Some(provider) = &stored.provider {
        add("resource", &provider.resource);
    }
    if let Some(key) = &client.private_key {
        let audience = stored.provider.as_ref().map_or(url.as_str(), |provider| &provider.issuer);
        let claims = json!({ "iss": client.id, "sub": client.id, "aud": audience, "jti": nonce() });
        add("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
        add("client_assertion", &jwt::sign(key, None, claims).ok_or_else(|| account.error(BAD_KEY))?);
    }
    Ok(form)
}

async fn post(net: &Net, url: &Url, client: &Client, mut form: Form, in_body: bool) -> Result<Reply, FlowError> {
    let mut headers = HeaderMap::from_iter([net::header("content-type", "application/x-www-form-urlencoded", false)?]);
    let mut sent = Vec::from_iter(client.secret.clone());
    match (&client.id, &client.secret) {
        (Some(id), Some(secret)) if !in_body => {
            let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let basic = STANDARD.encode(format!("{}:{}", encode(id), encode(secret)));
            headers.extend([net::header("authorization", &format!("Basic {basic}"), true)?]);
            sent.push(basic);
        }
        (id, secret) => {
            form.extend(id.clone().map(|id| ("client_id".into(), id)));
            form.extend(secret.clone().map(|secret| ("client_secret".into(), secret)));
        }
    }
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&form).finish();
    let mut reply = exchange(net, url, headers, Some(body)).await?;
    sent.extend(form.into_iter().filter(|(name, _)| CREDENTIALS.contains(&name.as_str())).map(|(_, value)| value));
    // A refusal may quote what it was sent.
    for field in ["error", "error_description"] {
        if let Some(Json::String(text)) = reply.body.get_mut(field) {
            let long = sent.iter().filter(|value| value.len() > 2);
            let patterns = Vec::from_iter(long.map(|value| Pattern::new("credential", value)));
            scrub(text, &Vec::from_iter(&patterns), false);
        }
    }
    Ok(reply)
}

/// A POST of `body`, which never follows a redirect to another server, or else a GET.
pub(super) async fn exchange(
    net: &Net,
    url: &Url,
    mut headers: HeaderMap,
    body: Option<String>,
) -> Result<Reply, FlowError> {
    if !headers.contains_key("accept") {
        headers.extend([net::header("accept", "application/json", false)?]);
    }
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let body = body.map(|text| Body::Bytes(text.into()));
    let request = Request { method, url: url.clone(), headers, body, body_is_secret: true };
    let answer = async {
        let mut download = Download::new(net.send(request, TRANSIENT).await?, TRANSIENT);
        let is_stream = download.media_type().is_some_and(|named| named.subtype() == "event-stream");
        let text = if is_stream { String::new() } else { download.text().await? };
        let as_form = || form_urlencoded::parse(text.trim().as_bytes()).into_owned().collect::<Json>();
        let headers = download.response.headers();
        let challenges = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        Ok(Reply {
            status: download.response.status().as_u16(),
            body: serde_json::from_str(&text).unwrap_or_else(|_| as_form()),
            challenge: challenges.collect::<Vec<_>>().join(", "),
            retry_after_ms: net::retry_after(headers),
        })
    };
    tokio::time::timeout(REQUEST_LIMIT, answer).await.map_err(|_| {
        FlowError::new(TRANSIENT, format!("{} did not answer within {}s.", net::shown(url), REQUEST_LIMIT.as_secs()))
    })?
}

impl Reply {
    pub fn text(&self, field: &str) -> Option<&str> {
        self.body[field].as_str().filter(|text| !text.is_empty())
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    fn access_token(&self) -> Option<&str> {
        self.text("access_token").filter(|_| self.is_success())
    }

    /// Only its stated error is quoted, since the rest may hold a token.
    pub fn complaint(&self, url: &Url) -> String {
        let said: Vec<_> = ["error", "error_description"].iter().filter_map(|field| self.text(field)).collect();
        let said = if said.is_empty() { String::new() } else { format!(" ({})", net::quoted(&said.join(": "))) };
        format!("{} answered {}{said}", net::shown(url), self.status)
    }
}

fn refusal(account: &Account, url: &Url, grant: &Grant, reply: &Reply) -> FlowError {
    let complaint = reply.complaint(url);
    let failed = |advice: &str| account.error(&format!("got no token: {complaint}.{advice}"));
    let signs_in = !matches!(account.source, Source::Written { authorize_url: None, .. });
    match (grant, reply.text("error")) {
        _ if reply.is_transient() => {
            FlowError { error_type: TRANSIENT, retry_after_ms: reply.retry_after_ms, ..failed("") }
        }
        (_, Some("invalid_client")) if !account.is_discovered() => failed(" Check its `clientId` and its secret."),
        (_, None) if reply.is_success() => failed(" The reply has no `access_token`. Check the login's `tokenUrl`."),
        (_, None) if !matches!(reply.status, 400 | 401 | 403) => failed(" Check its `tokenUrl`."),
        (Grant::Refresh(_), _) if signs_in => {
            account.needs_sign_in(&format!("has expired or was revoked: {complaint}"))
        }
        (Grant::Refresh(_), _) => account.error(&format!(
            "has expired or was revoked: {complaint}. Give it a new `refreshToken`, or add `authorizeUrl` and run {}.",
            account.command()
        )),
        _ => failed(""),
    }
}
