//! Calls to MCP servers.

use std::sync::Arc;

use flow_ir::Secret;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Login;

/// How to reach a server. Equal values share one connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum McpServer {
    Stdio {
        command: Vec<String>,
        env: Vec<(String, Secret)>,
    },
    Http {
        url: Secret,
        headers: Vec<(String, Secret)>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        auth: Option<Arc<Login>>,
    },
    /// The Rust program that embeds Flow. Its functions take any JSON, and answer in `structured` alone.
    Host,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct McpCall {
    pub server: McpServer,
    /// The server's own name for it.
    pub tool: String,
    /// A record, which may hold secrets that a `toolInstance` bound.
    pub arguments: flow_ir::Value,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct McpReply {
    /// The text of its blocks, with a short note in place of each that has none.
    pub text: String,
    pub content: Vec<Json>,
    pub structured: Option<Json>,
    /// The tool ran and reports a failure.
    pub is_error: bool,
    /// `structured` holds more than `text` says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_summary: bool,
}

impl McpReply {
    /// All that it says, for a model to read.
    pub fn whole_text(&self) -> String {
        match &self.structured {
            Some(structured) if self.is_summary => format!("{}\n{structured}", self.text),
            _ => self.text.clone(),
        }
    }
}
