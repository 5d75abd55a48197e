//! MCP servers: each is started on first use and shared by all runs, until it dies or the process ends.

mod connection;
mod dedicated;
mod http;
mod process;
mod repair;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_ir::LockedTool;
use flow_protocol::{ErrorType, FlowError, McpCall, McpReply, McpServer};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode, PaginatedRequestParams, Tool};
use serde_json::{Value as Json, json};
use tokio::sync::Notify;
use tokio::time::timeout;

use self::connection::{Address, Connection, START_LIMIT};
pub(crate) use self::dedicated::DedicatedServer;
use crate::{CallCx, locked, net, too_large};

const TRANSIENT: ErrorType = ErrorType::UpstreamToolError;
const PAGE_LIMIT: usize = 1000;

/// Locked while its server starts.
type Slot = tokio::sync::Mutex<Option<Arc<Connection>>>;

#[derive(Default)]
pub(crate) struct Servers {
    slots: Mutex<HashMap<McpServer, Arc<Slot>>>,
    stopping: Notify,
}

impl Servers {
    pub async fn stop(&self) {
        self.stopping.notify_waiters();
        let slots = std::mem::take(&mut *locked(&self.slots));
        let closing = slots.into_values().map(|slot| async move {
            if let Some(connection) = slot.lock().await.take() {
                connection.close(process::GRACE).await;
            }
        });
        futures::future::join_all(closing).await;
    }
}

/// One call's use of a server.
struct Session<'a> {
    cx: &'a CallCx<'a>,
    label: String,
    connection: Arc<Connection>,
}

pub(crate) async fn list_tools(cx: &CallCx<'_>, server: &McpServer) -> Result<Vec<LockedTool>, FlowError> {
    let tools = Session::open(cx, server).await?.tools().await?;
    let locked = tools.into_iter().map(|tool| {
        let hints = tool.annotations.unwrap_or_default();
        let writes = hints.read_only_hint != Some(true);
        let mut locked = LockedTool {
            name: tool.name.into_owned(),
            description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
            input_schema: Json::Object((*tool.input_schema).clone()),
            output_schema: tool.output_schema.map(|schema| Json::Object((*schema).clone())),
            destructive: writes && hints.destructive_hint != Some(false),
            marked_destructive: writes && hints.destructive_hint == Some(true),
        };
        let secrets = cx.secrets.distinctive_only();
        secrets.scrub(&mut locked.description);
        secrets.scrub_json(&mut locked.input_schema);
        locked.output_schema.iter_mut().for_each(|schema| secrets.scrub_json(schema));
        locked
    });
    Ok(locked.collect())
}

pub(crate) async fn call_tool(cx: &CallCx<'_>, call: &McpCall) -> Result<McpReply, FlowError> {
    let session = Session::open(cx, &call.server).await?;
    let request = request(&call.tool, cx.secrets.reveal_json(&call.arguments)?)?;
    session.call(request, Duration::from_millis(call.timeout_ms)).await
}

fn request(tool: &str, arguments: Json) -> Result<CallToolRequestParams, FlowError> {
    let mut request = CallToolRequestParams::new(tool.to_owned());
    request.arguments = Some(match arguments {
        Json::Object(arguments) => arguments,
        Json::Null => Default::default(),
        _ => return Err(FlowError::validation(format!("The arguments of {tool} must be a record."))),
    });
    Ok(request)
}

fn block_text(block: &Json) -> String {
    let inner = block.get("resource").unwrap_or(block);
    if let Some(text) = inner["text"].as_str() {
        return text.into();
    }
    let facts: Vec<&str> =
        [&block["type"], &inner["uri"], &inner["mimeType"]].into_iter().filter_map(Json::as_str).collect();
    format!("[{}]", facts.join(" "))
}

/// Whether the blocks hold `structured`. Servers wrap a result that is no object in one with a single key.
fn repeats(content: &[Json], structured: &Json) -> bool {
    let says = |block: &Json, value: &Json| {
        let is_written = |text: &str| *value == text || text.parse::<Json>().is_ok_and(|read| read == *value);
        block == value || block["text"].as_str().is_some_and(is_written)
    };
    let is_held = |value: &Json| {
        let is_listed = |items: &Vec<Json>| {
            items.len() == content.len() && content.iter().zip(items).all(|(block, item)| says(block, item))
        };
        content.iter().any(|block| says(block, value)) || value.as_array().is_some_and(is_listed)
    };
    is_held(structured)
        || structured.as_object().is_some_and(|fields| fields.len() <= 1 && fields.values().all(is_held))
}

impl<'a> Session<'a> {
    async fn open(cx: &'a CallCx<'a>, server: &McpServer) -> Result<Session<'a>, FlowError> {
        // Also for a running server, so that this call knows which secrets to scrub.
        let address = Address::new(server, &cx.secrets)?;
        let servers = &cx.shared.servers;
        let stopping = servers.stopping.notified();
        let slot = Arc::clone(locked(&servers.slots).entry(server.clone()).or_default());
        let session = |connection| Session { cx, label: address.label.clone(), connection };
        let opening = async {
            let mut slot = slot.lock().await;
            if let Some(running) = slot.as_ref().filter(|connection| connection.is_open()) {
                return Ok(session(running.clone()));
            }
            *slot = None;
            let session = session(Arc::new(Box::pin(address.connect(&cx.secrets)).await?));
            if session.connection.needs_schemas() {
                session.tools().await?;
            }
            *slot = Some(session.connection.clone());
            Ok(session)
        };
        tokio::select! {
            biased;
            () = stopping => Err(FlowError::new(TRANSIENT, format!("{} was stopped as it started.", address.label))),
            opened = opening => opened,
        }
    }

    async fn call(&self, request: CallToolRequestParams, limit: Duration) -> Result<McpReply, FlowError> {
        let what = format!("the call of {}", request.name);
        let result = self.request(&what, limit, self.connection.service.call_tool(request)).await?;
        let mut content: Vec<Json> = result.content.iter().map(|block| json!(block)).collect();
        let mut structured = result.structured_content;
        content.iter_mut().chain(&mut structured).for_each(|json| self.cx.secrets.scrub_json(json));
        let text = match &structured {
            Some(structured) if content.is_empty() => structured.to_string(),
            _ => content.iter().map(block_text).collect::<Vec<_>>().join("\n"),
        };
        let is_summary = !content.is_empty() && structured.as_ref().is_some_and(|data| !repeats(&content, data));
        Ok(McpReply { text, content, structured, is_error: result.is_error.unwrap_or(false), is_summary })
    }

    async fn tools(&self) -> Result<Vec<Tool>, FlowError> {
        let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut cursor = None;
        for _ in 0..PAGE_LIMIT {
            let page = self.connection.service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)));
            let page = self.request("the list of tools", START_LIMIT, page).await?;
            tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())));
            cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(FlowError::configuration(format!("{} lists tools for more than {PAGE_LIMIT} pages.", self.label)))
    }

    async fn request<T>(
        &self,
        what: &str,
        limit: Duration,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, FlowError> {
        let (label, secrets) = (&self.label, &self.cx.secrets);
        let Ok(answer) = timeout(limit, request).await else {
            let limit = net::duration_text(limit.as_millis() as u64);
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
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                self.connection.broken(label, &error, secrets).await
            }
            other => FlowError::new(TRANSIENT, format!("{label} failed {what}: {}.", secrets.quote(other.to_string()))),
        })
    }
}
