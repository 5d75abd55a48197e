//! A server that one node has to itself, and that ends when its owner says so.

use std::sync::Arc;
use std::time::Duration;

use flow_protocol::{FlowError, McpReply, McpServer};
use serde_json::Value as Json;

use super::Session;
use super::connection::{Address, Connection};
use crate::CallCx;

#[derive(Clone)]
pub(crate) struct DedicatedServer {
    label: String,
    connection: Arc<Connection>,
}

impl DedicatedServer {
    pub async fn start(cx: &CallCx<'_>, server: &McpServer) -> Result<DedicatedServer, FlowError> {
        let address = Address::new(server, &cx.secrets)?;
        let connection = Arc::new(Box::pin(address.connect(&cx.secrets)).await?);
        Ok(DedicatedServer { label: address.label, connection })
    }

    pub fn is_open(&self) -> bool {
        self.connection.is_open()
    }

    pub async fn call(
        &self,
        cx: &CallCx<'_>,
        tool: &str,
        arguments: Json,
        limit: Duration,
    ) -> Result<McpReply, FlowError> {
        let session = Session { cx, label: self.label.clone(), connection: self.connection.clone() };
        session.call(super::request(tool, arguments)?, limit).await
    }

    /// It has `grace` to end by itself.
    pub async fn close(self, grace: Duration) {
        self.connection.close(grace).await;
    }
}
