//! A failed attempt at a model, and whether another may follow.

use flow_protocol::{FlowError, Model};
pub(super) use flow_providers::errors::{TRANSIENT, classify, failed_generation, is_error, malformed_reply, parse};
use reqwest::header::HeaderMap;
use serde_json::json;

use crate::net;

pub(super) struct Failure {
    pub error: FlowError,
    pub retry: bool,
}

impl From<FlowError> for Failure {
    fn from(error: FlowError) -> Failure {
        Failure { retry: error.error_type.retryable(), error }
    }
}

impl Failure {
    /// A reply with a failing status. `body` is scrubbed already.
    pub fn of_status(status: u16, headers: &HeaderMap, body: &str) -> Failure {
        let body = serde_json::from_str(body).unwrap_or_else(|_| json!(net::quoted(body)));
        let mut error = classify(Some(status), &body);
        error.retry_after_ms = error.retry_after_ms.max(net::retry_after(headers));
        match headers.get("x-should-retry").map(|value| value.as_bytes()) {
            Some(b"true") => Failure { error, retry: true },
            Some(b"false") => Failure { error, retry: false },
            _ => error.into(),
        }
    }
}

/// For a model whose kind was not known when the flow was checked.
pub(super) fn cannot(model: &Model, work: &str, others: &str) -> FlowError {
    FlowError::configuration(format!("A model of the kind `{}` cannot {work}. Use {others}.", model.api.provider()))
}

pub(super) fn timed_out(timeout_ms: u64) -> FlowError {
    let limit = net::duration_text(timeout_ms);
    FlowError::new(TRANSIENT, format!("It did not finish within its `requestTimeout` of {limit}."))
}
