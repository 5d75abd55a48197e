//! The MCP client, on a process's pipes or over HTTP.
//!
//! rmcp's generic code is large, and slow to optimise. This crate is built unoptimised and gives out only `dyn` values,
//! so that no other crate compiles that code.

mod connection;
mod http;
mod process;
mod program;
mod repair;
mod requests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flow_ir::LockedTool;
use flow_protocol::{FlowError, quoted};
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value as Json;

pub use connection::connect;
pub use http::Authorization;
pub use process::GRACE;
pub use program::run_program;

/// How to reach a server, with its secrets revealed.
pub enum Transport<'a> {
    Command {
        command: &'a [String],
        env: &'a [(&'a str, String)],
    },
    Url {
        url: &'a str,
        headers: HashMap<HeaderName, HeaderValue>,
        client: reqwest::Client,
        authorization: Arc<Authorization>,
    },
}

/// Hides secrets in what a server says, before an error's message shortens it.
pub trait Scrub: Sync {
    fn scrub(&self, text: &mut String);

    /// The server's text, fit for a message.
    fn quote(&self, mut text: String) -> String {
        self.scrub(&mut text);
        quoted(&text)
    }
}

pub struct ToolResult {
    pub content: Vec<Json>,
    pub structured: Option<Json>,
    pub is_error: bool,
}

/// A running server. Only the messages of its errors are scrubbed. When it refuses access, the error's details have its
/// `status` and the `challenge` of its `WWW-Authenticate`.
#[async_trait]
pub trait Server: Send + Sync {
    fn is_open(&self) -> bool;

    async fn tools(&self, secrets: &dyn Scrub) -> Result<Vec<LockedTool>, FlowError>;

    async fn call(
        &self,
        tool: &str,
        arguments: Json,
        limit: Duration,
        secrets: &dyn Scrub,
    ) -> Result<ToolResult, FlowError>;

    /// A process has `grace` to end by itself.
    async fn close(self: Arc<Self>, grace: Duration);
}
