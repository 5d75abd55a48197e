//! What is asked of a running server, and the errors that it can give.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flow_ir::{LockedTool, format_duration};
use flow_os::too_large;
use flow_protocol::{ErrorType, FlowError};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode, PaginatedRequestParams, Tool};
use serde_json::{Value as Json, json};
use tokio::time::timeout;

use crate::connection::{Connection, START_LIMIT};
use crate::{Scrub, Server, ToolResult};

const TRANSIENT: ErrorType = ErrorType::UpstreamToolError;
const PAGE_LIMIT: usize = 1000;
/// How long a server at a URL has to end its session.
const CLOSE_LIMIT: Duration = Duration::from_secs(1);

#[async_trait]
impl Server for Connection {
    fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    async fn tools(&self, secrets: &dyn Scrub) -> Result<Vec<LockedTool>, FlowError> {
        let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut cursor = None;
        for _ in 0..PAGE_LIMIT {
            let page = self.service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)));
            let page = self.request("the list of tools", START_LIMIT, page, secrets).await?;
            tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())).map(locked_tool));
            cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(FlowError::configuration(format!("{} lists tools for more than {PAGE_LIMIT} pages.", self.label)))
    }

    async fn call(
        &self,
        tool: &str,
        arguments: Json,
        limit: Duration,
        secrets: &dyn Scrub,
    ) -> Result<ToolResult, FlowError> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = Some(match arguments {
            Json::Object(arguments) => arguments,
            Json::Null => Default::default(),
            _ => return Err(FlowError::validation(format!("The arguments of {tool} must be a record."))),
        });
        let what = format!("the call of {tool}");
        let result = self.request(&what, limit, self.service.call_tool(request), secrets).await?;
        let content = result.content.iter().map(|block| json!(block)).collect();
        Ok(ToolResult { content, structured: result.structured_content, is_error: result.is_error.unwrap_or(false) })
    }

    async fn close(self: Arc<Self>, grace: Duration) {
        self.service.cancellation_token().cancel();
        if let Some(process) = &self.process {
            process.lock().await.stop(grace).await;
        } else if let Some(mut connection) = Arc::into_inner(self) {
            _ = timeout(CLOSE_LIMIT, connection.service.close()).await;
        }
    }
}

fn locked_tool(tool: Tool) -> LockedTool {
    let hints = tool.annotations.unwrap_or_default();
    let writes = hints.read_only_hint != Some(true);
    LockedTool {
        name: tool.name.into_owned(),
        description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
        input_schema: Json::Object(Arc::unwrap_or_clone(tool.input_schema)),
        output_schema: tool.output_schema.map(|schema| Json::Object(Arc::unwrap_or_clone(schema))),
        destructive: writes && hints.destructive_hint != Some(false),
        marked_destructive: writes && hints.destructive_hint == Some(true),
    }
}

impl Connection {
    async fn request<T>(
        &self,
        what: &str,
        limit: Duration,
        request: impl Future<Output = Result<T, ServiceError>>,
        secrets: &dyn Scrub,
    ) -> Result<T, FlowError> {
        let label = &self.label;
        let Ok(answer) = timeout(limit, request).await else {
            let limit = format_duration(limit.as_millis().try_into().unwrap_or(i64::MAX));
            return Err(FlowError::new(TRANSIENT, format!("{label} did not answer {what} within {limit}.")));
        };
        let error = match answer {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let wants_input =
            || FlowError::configuration(format!("{label} wants input for {what}, which Flow cannot give."));
        Err(match error {
            // rmcp raises this itself, for a question that the client has not offered to answer.
            ServiceError::McpError(error) if error.message.starts_with("client does not support") => wants_input(),
            ServiceError::InputRequiredRoundsExceeded { .. } => wants_input(),
            ServiceError::McpError(error) => {
                let error_type = match error.code {
                    ErrorCode::INVALID_PARAMS | ErrorCode::INVALID_REQUEST => ErrorType::ValidationError,
                    ErrorCode::METHOD_NOT_FOUND | ErrorCode::RESOURCE_NOT_FOUND => ErrorType::NotFound,
                    _ => TRANSIENT,
                };
                FlowError::new(
                    error_type,
                    format!("{label} refused {what}: {}", secrets.quote(error.message.into_owned())),
                )
                .with_details(json!({ "code": error.code.0, "data": error.data }))
            }
            ServiceError::ResponseTooLarge { .. } => too_large(&format!("The answer to {what}")),
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => self.broken(&error, secrets).await,
            other => FlowError::new(TRANSIENT, format!("{label} failed {what}: {}.", secrets.quote(other.to_string()))),
        })
    }
}
