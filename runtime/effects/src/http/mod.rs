//! The `http` node.

mod body;
mod file_name;
mod text;

use std::time::Duration;

use flow_ir::Value;
use flow_protocol::{ErrorType, FlowError, HttpBody, HttpCall, HttpReply};
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};
use url::form_urlencoded;

use crate::CallCx;
use crate::net::{self, Body, Download, Request};
use crate::secrets::holds_secret;

const TRANSIENT: ErrorType = ErrorType::UpstreamToolError;
/// How much of a failed reply's body an error's details keep.
const ERROR_BODY_BYTES: usize = 64 * 1024;
const UNSAFE_IN_KEY: &AsciiSet = &CONTROLS.add(b' ');

pub(crate) async fn perform(cx: &CallCx<'_>, call: &HttpCall) -> Result<HttpReply, FlowError> {
    let request = request(cx, call)?;
    let what = format!("{} {}", request.method, net::shown(&request.url));
    let exchange = async {
        let mut download = Download::new(cx.shared.net.send(request, TRANSIENT).await?, TRANSIENT);
        let status = download.response.status();
        if status.as_u16() >= 400 {
            let mut text = download.text().await?;
            cx.secrets.scrub(&mut text);
            let message = format!("{what} answered {status}. {}", net::quoted(&text));
            text.truncate(text.floor_char_boundary(ERROR_BODY_BYTES));
            let error = FlowError::new(error_type(status), message.trim_end())
                .with_details(json!({ "status": status.as_u16(), "body": text }));
            return Err(FlowError { retry_after_ms: net::retry_after(download.response.headers()), ..error });
        }
        let headers = shown_headers(cx, download.response.headers());
        let body::Content { text, file } = body::read(cx, download, call.keeps_file).await?;
        let unreadable = text.as_ref().err().cloned();
        Ok(HttpReply { status: status.as_u16(), headers, text: text.unwrap_or_default(), unreadable, file })
    };
    tokio::time::timeout(Duration::from_millis(call.timeout_ms), exchange).await.map_err(|_| {
        let limit = net::duration_text(call.timeout_ms);
        FlowError::new(TRANSIENT, format!("{what} did not answer within its `requestTimeout` of {limit}."))
    })?
}

fn shown_headers(cx: &CallCx, headers: &HeaderMap) -> IndexMap<String, String> {
    let mut shown = IndexMap::new();
    for name in headers.keys() {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let mut value = values.collect::<Vec<_>>().join(", ");
        cx.secrets.scrub(&mut value);
        shown.insert(name.to_string(), value);
    }
    shown
}

fn error_type(status: StatusCode) -> ErrorType {
    match status.as_u16() {
        401 | 403 | 407 => ErrorType::ConfigurationError,
        404 | 410 => ErrorType::NotFound,
        409 | 412 => ErrorType::Conflict,
        408 | 429 | 500.. => TRANSIENT,
        _ => ErrorType::ValidationError,
    }
}

fn request(cx: &CallCx, call: &HttpCall) -> Result<Request, FlowError> {
    let method = Method::try_from(call.method.as_str())
        .map_err(|_| FlowError::validation(format!("{:?} is not an HTTP method.", call.method)))?;
    let mut url = net::parse_url(&call.url)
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
