//! The flows as MCP tools, over HTTP and stdio.

mod resources;
mod tools;

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourceTemplatesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::{Server, note};

pub(crate) struct Handler(Arc<Server>);

/// It keeps no sessions, so a client notices neither a restart nor which of several servers answers.
pub(crate) fn over_http(
    server: Arc<Server>,
    max_body_bytes: usize,
) -> StreamableHttpService<Handler, NeverSessionManager> {
    // `Host` and `Origin` are checked for the whole server.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_legacy_session_mode(false);
    let config = config.with_max_request_body_bytes(max_body_bytes);
    StreamableHttpService::new(move || Ok(Handler(server.clone())), Arc::default(), config)
}

impl Server {
    /// Answers on stdin and stdout until the client leaves or `stop` ends, and then drains.
    pub fn serve_stdio(self: Arc<Self>, stop: LocalBoxFuture<'_, ()>) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let handler = Handler(self.clone());
            let conversation = tokio::spawn(async {
                match rmcp::serve_server(handler, rmcp::transport::stdio()).await {
                    Ok(running) => drop(running.waiting().await),
                    Err(error) => note(format!("no MCP session began: {error}")),
                }
            });
            tokio::select! {
                _ = conversation => {}
                () = stop => {}
            }
            self.drain().await;
        })
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new("flow", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.catalog().flows.iter().map(tools::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        tools::call(&self.0, request, context).await.map(Into::into)
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(resources::templates()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        resources::read(&self.0, &request.uri).await.map(Into::into)
    }
}
