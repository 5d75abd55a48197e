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
    /// The reply's bytes go to the file store.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_file: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpBody {
    /// A string is sent as it is if the headers give a type that is not JSON.
    Json(Value),
    Form(Value),
    Upload(FileRef),
}

/// A reply with a status under 400. Any other is an error with `status` and `body` in its details.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: IndexMap<String, String>,
    pub text: String,
    /// What the reply is, if it cannot be read as text. `text` is then empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileRef>,
}
