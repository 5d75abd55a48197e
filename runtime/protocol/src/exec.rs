//! The `exec` node's call.

use flow_ir::{Secret, Value};
use serde::{Deserialize, Serialize};

/// Runs a program to its end. Any exit status but 0 is an error with `exitCode` and `stderr` in its details.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecCall {
    pub command: Vec<String>,
    pub env: Vec<(String, Secret)>,
    /// JSON that may hold secrets. With `null`, stdin is empty.
    pub input: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecReply {
    pub stdout: String,
}
