//! A refusal: its status, and an `Error` as its body.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flow_protocol::{ErrorType, FlowError};
use serde_json::json;

use crate::Server;

const DRAINING_RETRY_MS: u64 = 5000;
const MAX_MESSAGE_BYTES: usize = 64 << 10;

pub(super) type Answer = Result<Response, Problem>;

pub(super) struct Problem(StatusCode, Box<FlowError>);

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Problem {
        let error_type = match status {
            StatusCode::NOT_FOUND => ErrorType::NotFound,
            _ if status.is_server_error() => ErrorType::Internal,
            _ => ErrorType::ValidationError,
        };
        Problem(status, Box::new(FlowError::new(error_type, message)))
    }

    pub fn unreadable(message: impl Into<String>) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unless_draining(server: &Server) -> Result<(), Problem> {
        let later = |error| FlowError { retry_after_ms: Some(DRAINING_RETRY_MS), ..error };
        server.refuse_if_draining().map_err(|error| Problem(StatusCode::SERVICE_UNAVAILABLE, later(error).into()))
    }
}

impl From<FlowError> for Problem {
    fn from(error: FlowError) -> Problem {
        let status = match error.error_type {
            _ if error.retry_after_ms.is_some() => StatusCode::TOO_MANY_REQUESTS,
            ErrorType::ValidationError => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorType::NotFound => StatusCode::NOT_FOUND,
            ErrorType::Conflict | ErrorType::RunNotResumable | ErrorType::ApprovalTimeout => StatusCode::CONFLICT,
            _ => {
                crate::note(format!("a request failed: {error}"));
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Problem(status, Box::new(error))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Problem(status, error) = self;
        let mut body = error.to_json();
        let (error_type, retryable) = match status {
            StatusCode::UNAUTHORIZED => (json!("UNAUTHORIZED"), false),
            StatusCode::FORBIDDEN => (json!("FORBIDDEN"), false),
            StatusCode::TOO_MANY_REQUESTS => (json!("TOO_MANY_RUNS"), true),
            StatusCode::SERVICE_UNAVAILABLE => (json!("UNAVAILABLE"), true),
            _ => (json!(error.error_type), false),
        };
        (body["errorType"], body["retryable"]) = (error_type, json!(retryable));
        let mut response = (status, Json(body)).into_response();
        if let Some(wait_ms) = error.retry_after_ms {
            response.headers_mut().insert(header::RETRY_AFTER, wait_ms.div_ceil(1000).into());
        }
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// Gives the refusals of axum and rmcp, which are plain text, the shape of our own.
pub(super) async fn as_json(response: Response) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == "application/json");
    if response.status().as_u16() < 400 || is_json {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let message = match String::from_utf8_lossy(&text) {
        text if text.is_empty() => head.status.canonical_reason().unwrap_or_default().to_lowercase(),
        text => text.into_owned(),
    };
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let body = Problem::new(head.status, message).into_response().into_body();
    Response::from_parts(head, body)
}
