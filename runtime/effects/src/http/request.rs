//! Turns a call into a request, with its secrets revealed.

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_ir::Value;
use flow_protocol::{FlowError, HttpBody, HttpCall};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value as Json;
use url::{Url, form_urlencoded};

use super::multipart;
use crate::CallCx;
use crate::net::{self, Body, Request};
use crate::secrets::holds_secret;

const UNSAFE_IN_KEY: &AsciiSet = &CONTROLS.add(b' ');

pub(super) fn build(cx: &CallCx, call: &HttpCall) -> Result<Request, FlowError> {
    let method = Method::try_from(call.method.as_str())
        .map_err(|_| FlowError::validation(format!("{:?} is not an HTTP method.", call.method)))?;
    let revealed = call.secret_url.as_ref().map(|url| cx.secrets.reveal_url(url)).transpose()?;
    let mut url = net::parse_url(revealed.as_ref().unwrap_or(&call.url))
        .map_err(|problem| FlowError::validation(format!("\"{}\" {problem}.", net::quoted(&call.url))))?;
    let query = pairs(cx, &call.query)?;
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query.iter().map(|pair| (pair.name, &pair.text)));
    }

    let mut given = HeaderMap::new();
    for pair in pairs(cx, &call.headers)? {
        let (name, value) = net::header(pair.name, &pair.text, pair.is_secret)?;
        given.try_append(name, value).map_err(|_| FlowError::validation("The request has too many headers."))?;
    }

    let key = utf8_percent_encode(&cx.context.call_id, UNSAFE_IN_KEY).to_string();
    let mut headers = HeaderMap::from_iter([net::header("idempotency-key", &key, false)?]);
    if let Some(credentials) = take_credentials(&mut url) {
        if call.secret_url.is_some() {
            cx.secrets.hide_in_call("credentials", &credentials);
        }
        headers.extend([net::header(AUTHORIZATION.as_str(), &format!("Basic {credentials}"), true)?]);
    }
    let multipart_type;
    let (body, media_type, body_is_secret) = match &call.body {
        None => (None, None, false),
        Some(HttpBody::Json(value)) => {
            let text = match cx.secrets.reveal_json(value)? {
                Json::String(text) if given.get(CONTENT_TYPE).is_some_and(|named| !is_json(named)) => text,
                json => json.to_string(),
            };
            (Some(Body::Bytes(text.into())), Some("application/json"), holds_secret(value))
        }
        Some(HttpBody::Form(value)) => {
            let text = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs(cx, value)?.iter().map(|pair| (pair.name, &pair.text)))
                .finish();
            (Some(Body::Bytes(text.into())), Some("application/x-www-form-urlencoded"), holds_secret(value))
        }
        Some(HttpBody::Upload(file)) => {
            headers.insert(CONTENT_LENGTH, file.size.into());
            (Some(Body::File(cx.shared.files.path(file)?)), Some(file.media_type.as_str()), false)
        }
        Some(HttpBody::Multipart(parts)) => {
            let form = multipart::encode(cx, parts, given.remove(CONTENT_TYPE).as_ref())?;
            headers.insert(CONTENT_LENGTH, form.length.into());
            multipart_type = form.media_type;
            (Some(form.body), Some(multipart_type.as_str()), parts.iter().any(|part| holds_secret(&part.value)))
        }
    };
    if let Some(media_type) = media_type {
        headers.extend([net::header(CONTENT_TYPE.as_str(), media_type, false)?]);
    } else if matches!(method, Method::POST | Method::PUT | Method::PATCH) {
        // Some servers answer 411 to these methods without a length.
        headers.insert(CONTENT_LENGTH, 0.into());
    }

    headers.extend(given);
    Ok(Request { method, url, headers, body, body_is_secret })
}

/// Takes `user:password@` out of the URL, and gives it in base64.
fn take_credentials(url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let written = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    _ = (url.set_password(None), url.set_username(""));
    Some(BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&written))))
}

fn is_json(content_type: &HeaderValue) -> bool {
    let named = String::from_utf8_lossy(content_type.as_bytes()).to_ascii_lowercase();
    let essence = named.split(';').next().unwrap_or_default().trim();
    essence.ends_with("/json") || essence.ends_with("+json")
}

struct Pair<'a> {
    name: &'a str,
    text: String,
    is_secret: bool,
}

/// The entries of a map as text: a list repeats its key, and `null` leaves it out.
fn pairs<'a>(cx: &CallCx, map: &'a Value) -> Result<Vec<Pair<'a>>, FlowError> {
    let Value::Record(fields) = map else { return Ok(Vec::new()) };
    let mut pairs = Vec::new();
    for (name, value) in fields.iter() {
        let items = match value {
            Value::List(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        for item in items.iter().filter(|item| !item.is_null()) {
            let text = match cx.secrets.reveal_json(item)? {
                Json::String(text) => text,
                other => other.to_string(),
            };
            pairs.push(Pair { name, text, is_secret: holds_secret(item) });
        }
    }
    Ok(pairs)
}
