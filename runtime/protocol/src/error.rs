//! The one error that a run knows.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::Charge;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorType {
    ConfigurationError,
    ValidationError,
    NotFound,
    Conflict,
    RunNotResumable,
    BudgetExceeded,
    RunTimeout,
    ApprovalTimeout,
    UpstreamLlmError,
    UpstreamToolError,
    Internal,
}

impl ErrorType {
    pub fn retryable(self) -> bool {
        matches!(self, ErrorType::UpstreamLlmError | ErrorType::UpstreamToolError)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct FlowError {
    pub error_type: ErrorType,
    pub message: String,
    /// The path of the node where it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Json>>,
    /// How long the other side asked us to wait before trying again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// What a failed call to a model is to be paid for. The machine takes them off when it counts them.
    #[serde(default, skip_serializing_if = "<[Charge]>::is_empty")]
    pub charges: Box<[Charge]>,
}

impl FlowError {
    pub fn new(error_type: ErrorType, message: impl Into<String>) -> FlowError {
        FlowError {
            error_type,
            message: message.into(),
            node: None,
            details: None,
            retry_after_ms: None,
            charges: Box::default(),
        }
    }

    pub fn configuration(message: impl Into<String>) -> FlowError {
        FlowError::new(ErrorType::ConfigurationError, message)
    }

    pub fn validation(message: impl Into<String>) -> FlowError {
        FlowError::new(ErrorType::ValidationError, message)
    }

    pub fn conflict(message: impl Into<String>) -> FlowError {
        FlowError::new(ErrorType::Conflict, message)
    }

    pub fn internal(message: impl Into<String>) -> FlowError {
        FlowError::new(ErrorType::Internal, message)
    }

    /// For a command that was given another sort of outcome than it takes.
    pub fn wrong_outcome() -> FlowError {
        FlowError::internal("the host gave an outcome that does not fit the command")
    }

    pub fn with_details(self, details: Json) -> FlowError {
        FlowError { details: Some(Box::new(details)), ..self }
    }

    /// As the language's `Error` record.
    pub fn to_json(&self) -> Json {
        json!({
            "status": "failure",
            "errorType": self.error_type,
            "message": self.message,
            "retryable": self.error_type.retryable(),
            "node": self.node,
            "details": self.details,
        })
    }
}
