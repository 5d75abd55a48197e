//! Turns a provider's errors into Flow's. The body decides where it can, since one status can mean several things.

use flow_protocol::{ErrorType, FlowError, quoted};
use serde_json::{Value as Json, json};

use crate::json::items_of;

pub const TRANSIENT: ErrorType = ErrorType::UpstreamLlmError;

const OUT_OF_CREDIT: [&str; 8] = [
    "quota_exceeded",
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_error",
];
const BAD_SETTING: [&str; 5] =
    ["invalid_api_key", "authentication_error", "permission_error", "not_found_error", "model_not_found"];
const TOO_LONG: [&str; 3] = ["context_length_exceeded", "exceed_context_size_error", "request_too_large"];
/// Groq's, for what the model wrote and not for the request.
const BOTCHED_REPLY: [&str; 3] = ["tool_use_failed", "json_validate_failed", "output_parse_failed"];
const BAD_REQUEST: [&str; 3] = ["invalid_request_error", "invalid_prompt", "content_filter"];

/// Whether a body or an event is an error, though its status was 200.
pub fn is_error(body: &Json) -> bool {
    let body = body.get(0).unwrap_or(body);
    !body["error"].is_null() || body["type"] == "error" || body["object"] == "error"
}

pub fn classify(status: Option<u16>, body: &Json) -> FlowError {
    let outer = body.get(0).unwrap_or(body);
    let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
    let detail = &error["detail"];
    let said = [&error["message"], error, detail, &detail["message"], &detail[0]["msg"]];
    let said = said.into_iter().find_map(Json::as_str);
    let said = said.map_or_else(|| error.to_string(), str::to_owned);
    let codes = [&error["code"], &error["type"], &error["details"]["error_code"], &detail["status"]].map(Json::as_str);
    let has_code = |known: &[&str]| codes.iter().flatten().any(|code| known.contains(code));
    let lower = said.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));

    let (error_type, advice) = match status.map(u64::from).or(error["code"].as_u64()) {
        _ if has_code(&BOTCHED_REPLY) => (TRANSIENT, ""),
        code if code == Some(402) || has_code(&OUT_OF_CREDIT) || says(&["credit balance is too low"]) => {
            (ErrorType::ConfigurationError, " The account has no credit left, or is at its spending limit.")
        }
        _ if has_code(&TOO_LONG) || says(&["prompt is too long"]) => {
            (ErrorType::ValidationError, " Shorten the prompt, or use a model that reads more.")
        }
        Some(401 | 403) => (ErrorType::ConfigurationError, " Check the model's `apiKey`."),
        Some(300..=399 | 404 | 405) => (ErrorType::ConfigurationError, " Check the model's `name` and `baseUrl`."),
        _ if has_code(&BAD_SETTING) || says(&["api key not valid", "valid api key"]) => {
            (ErrorType::ConfigurationError, "")
        }
        // No retry cures a server that was started without tool support, or whose chat template fails.
        Some(400 | 500) if says(&["jinja", "--enable-auto-tool-choice", "does not support tools"]) => {
            (ErrorType::ConfigurationError, " For a model without tool calls, set `toolMode: \"text\"`.")
        }
        Some(400) if error["param"] == "reasoning_effort" && says(&["tools"]) => {
            (ErrorType::ConfigurationError, " For tools on this model, set `api: \"responses\"`.")
        }
        Some(408 | 409 | 429) => (TRANSIENT, ""),
        Some(400..=499) => (ErrorType::ValidationError, ""),
        // whisper.cpp says the second with status 200.
        None if has_code(&BAD_REQUEST) || says(&["failed to read audio"]) => (ErrorType::ValidationError, ""),
        _ => (TRANSIENT, ""),
    };
    let opening =
        status.map_or("The provider reported an error".into(), |code| format!("The provider answered {code}"));
    let failure = FlowError::new(error_type, format!("{opening}: \"{}\".{advice}", quoted(&said)));
    FlowError { retry_after_ms: retry_delay_ms(error), ..failure }
        .with_details(json!({ "status": status.unwrap_or(200), "body": body }))
}

/// Google gives the wait among an error's details, as in `"retryDelay": "45.8s"`.
fn retry_delay_ms(error: &Json) -> Option<u64> {
    let delay = items_of(&error["details"]).iter().find_map(|detail| detail["retryDelay"].as_str())?;
    let seconds = delay.strip_suffix('s')?.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0)?;
    Some((seconds * 1000.0).round() as u64)
}

/// What the model wrote, if the provider answered with an error in its place.
pub fn failed_generation(error: &FlowError) -> Option<&str> {
    error.details.as_ref()?["body"]["error"]["failed_generation"].as_str()
}

/// A reply that is not of the protocol. `text` is scrubbed already.
pub fn malformed_reply(text: &str) -> FlowError {
    FlowError::new(TRANSIENT, format!("The provider's reply makes no sense in its protocol: \"{}\".", quoted(text)))
}

/// Reads a reply or an event as JSON, and fails if it is an error in spite of its status.
pub fn parse(text: &str) -> Result<Json, FlowError> {
    let json = serde_json::from_str(text).map_err(|_| malformed_reply(text))?;
    if is_error(&json) { Err(classify(None, &json)) } else { Ok(json) }
}
