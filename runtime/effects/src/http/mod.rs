//! The `http` node.

mod body;
mod file_name;
mod multipart;
mod request;
mod text;

use std::time::Duration;

use flow_protocol::{ErrorType, FlowError, HttpCall, HttpReply};
use indexmap::IndexMap;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LINK};
use serde_json::json;

use crate::net::{self, Download, Request};
use crate::{CallCx, Progress};

const TRANSIENT: ErrorType = ErrorType::UpstreamToolError;
/// How much of a failed reply's body an error's details keep.
const ERROR_BODY_BYTES: usize = 64 * 1024;
/// How often a request is sent while the answer is 429.
const ATTEMPTS: u32 = 5;
/// The first wait after a 429 that names none. Each later one doubles.
const BACKOFF_MS: u64 = 1000;
/// A longer wait is left to the node's `retry`, which holds across restarts.
const WAIT_LIMIT_MS: u64 = 120_000;

/// Waits out a 429. Only the request that got it is sent again, and not a write that was redirected to it.
pub(crate) async fn perform(cx: &CallCx<'_>, call: &HttpCall) -> Result<HttpReply, FlowError> {
    let mut request = request::build(cx, call)?;
    let what = format!("{} {}", request.method, net::shown(&request.url));
    let (mut attempt, mut is_redirected) = (1, false);
    loop {
        let exchange = async {
            // A redirected request has kept the token if it may have it.
            let login = call.auth.as_deref().filter(|_| !is_redirected);
            let mut response = crate::oauth::send(cx, login, request.clone(), TRANSIENT).await?;
            if let Some(last) = response.extensions_mut().remove::<Request>() {
                (request, is_redirected) = (last, true);
            }
            reply(cx, call, Download::new(response, TRANSIENT), &what, is_redirected).await
        };
        let error = match tokio::time::timeout(Duration::from_millis(call.timeout_ms), exchange).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => error,
            Err(_) => {
                let limit = net::duration_text(call.timeout_ms);
                let message = format!("{what} did not answer within its `requestTimeout` of {limit}.");
                return Err(FlowError::new(TRANSIENT, message));
            }
        };
        let is_busy = error.details.as_ref().is_some_and(|details| details["status"] == 429);
        let wait_ms = error.retry_after_ms.unwrap_or(BACKOFF_MS << (attempt - 1));
        if !is_busy || attempt == ATTEMPTS || wait_ms > WAIT_LIMIT_MS {
            return Err(error);
        }
        // Jitter only adds, so the server's wait is always kept.
        let wait_ms = wait_ms + rand::random_range(0..=wait_ms / 8);
        cx.context.report(Progress::Retry { attempt, wait_ms, error: cx.secrets.scrub_error(error) });
        tokio::time::sleep(Duration::from_millis(wait_ms)).await;
        attempt += 1;
    }
}

/// `what` names the request in errors.
async fn reply(
    cx: &CallCx<'_>,
    call: &HttpCall,
    mut download: Download,
    what: &str,
    is_redirected: bool,
) -> Result<HttpReply, FlowError> {
    let scrubbed = |mut text: String| {
        cx.secrets.scrub(&mut text);
        text
    };
    let status = download.response.status();
    if status.as_u16() >= 400 {
        let mut text = scrubbed(download.text().await?);
        let message = format!("{what} answered {status}. {}", net::quoted(&text));
        text.truncate(text.floor_char_boundary(ERROR_BODY_BYTES));
        let error = FlowError::new(error_type(status), message.trim_end())
            .with_details(json!({ "status": status.as_u16(), "body": text }));
        return Err(FlowError { retry_after_ms: net::retry_after(download.response.headers()), ..error });
    }
    let headers = shown_headers(cx, download.response.headers());
    let has_moved = is_redirected && headers.contains_key(LINK.as_str());
    let link_base = has_moved.then(|| scrubbed(net::shown(download.response.url())));
    let body::Content { text, file } = body::read(cx, download, call.keeps_file).await?;
    let unreadable = text.as_ref().err().cloned();
    Ok(HttpReply { status: status.as_u16(), headers, text: text.unwrap_or_default(), unreadable, file, link_base })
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
