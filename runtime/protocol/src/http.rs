//! The `http` node's call.

use flow_ir::{FileRef, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// `headers`, `query` and the body are JSON that may hold secrets, and are `null` when not given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpCall {
    pub method: String,
    pub url: String,
    pub headers: Value,
    pub query: Value,
    pub body: Option<HttpBody>,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpBody {
    Json(Value),
    Form(Value),
    Upload(FileRef),
}

/// A reply with a status under 400. Any other is an error with `status` and `body` in its details.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: IndexMap<String, String>,
    pub text: String,
}
