//! MCP servers: each is started on first use and shared by all runs, until it dies or the process ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_ir::{LockedTool, Secret};
use flow_mcp::{Authorization, Server, ToolResult, Transport};
use flow_protocol::{ErrorType, FlowError, McpCall, McpReply, McpServer};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::redirect;
use serde_json::Value as Json;
use tokio::sync::Notify;

use crate::oauth::{self, Account};
use crate::{CallCx, locked, net};

#[derive(Default)]
struct Slot {
    /// Locked while it starts.
    server: tokio::sync::Mutex<Option<Arc<dyn Server>>>,
    authorization: Arc<Authorization>,
}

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
            if let Some(connection) = slot.server.lock().await.take() {
                connection.close(flow_mcp::GRACE).await;
            }
        });
        futures::future::join_all(closing).await;
    }
}

/// A server's settings, with their secrets revealed.
pub(crate) struct Address<'a> {
    /// Names the server in messages, with no secret's value.
    label: String,
    target: Target<'a>,
    /// The login that it has, or that `flow login` would make.
    pub account: Option<Account>,
    authorization: Arc<Authorization>,
}

enum Target<'a> {
    Command { command: &'a [String], env: Vec<(&'a str, String)> },
    Url { url: url::Url, headers: HeaderMap },
}

impl<'a> Address<'a> {
    pub fn new(cx: &CallCx<'_>, server: &'a McpServer) -> Result<Address<'a>, FlowError> {
        let reveal = |pairs: &'a [(String, Secret)]| -> Result<Vec<_>, FlowError> {
            pairs.iter().map(|(name, value)| Ok((name.as_str(), cx.secrets.reveal(value)?))).collect()
        };
        Ok(match server {
            McpServer::Stdio { command, env } => Address {
                label: format!("The MCP server `{}`", net::quoted(&command.join(" "))),
                target: Target::Command { command, env: reveal(env)? },
                account: None,
                authorization: Arc::default(),
            },
            McpServer::Http { url, headers, auth } => {
                let label = format!("The MCP server at {url}");
                // Discovery puts the server's path into other URLs, which its errors show.
                let is_discovered = auth.as_ref().is_some_and(|login| login.token_url.is_none());
                let text = if is_discovered { cx.secrets.reveal_url(url)? } else { cx.secrets.reveal(url)? };
                let url = net::parse_url(&text)
                    .map_err(|problem| FlowError::configuration(format!("An MCP server's `url`, {url}, {problem}.")))?;
                let mut revealed = HeaderMap::new();
                for (name, value) in reveal(headers)? {
                    revealed.extend([net::header(name, &value, true)?]);
                }
                let has_login = auth.is_some() || !revealed.contains_key(AUTHORIZATION);
                let account = has_login.then(|| Account::of_server(cx, auth.as_deref(), &url, revealed.clone()));
                let target = Target::Url { url, headers: revealed };
                Address { label, target, account: account.transpose()?, authorization: Arc::default() }
            }
            McpServer::Host => {
                return Err(FlowError::configuration(
                    "A `hostCall` needs the Rust program that has its function. In a test, mock the node.",
                ));
            }
        })
    }

    /// The caller has the server to itself, and must close it.
    pub async fn connect(&self, cx: &CallCx<'_>) -> Result<Arc<dyn Server>, FlowError> {
        let transport = match &self.target {
            Target::Command { command, env } => Transport::Command { command, env },
            Target::Url { url, headers } => http_transport(url, headers, self.authorization.clone())?,
        };
        flow_mcp::connect(&self.label, &transport, &cx.secrets).await
    }
}

fn http_transport<'a>(
    url: &'a url::Url,
    headers: &HeaderMap,
    authorization: Arc<Authorization>,
) -> Result<Transport<'a>, FlowError> {
    // Its headers are all secrets, so a redirect is followed only on the same server.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let is_near = attempt.url().origin() == origin && attempt.previous().len() <= net::REDIRECT_LIMIT;
        if is_near { attempt.follow() } else { attempt.stop() }
    });
    let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    Ok(Transport::Url { url: url.as_str(), headers, client: net::client_for(url, redirects)?, authorization })
}

/// Does `work` on the server that all runs share, with its login's token. After a 401 it renews that and tries again.
async fn with_server<T, Work: Future<Output = Result<T, FlowError>>>(
    cx: &CallCx<'_>,
    server: &McpServer,
    work: impl Fn(Arc<dyn Server>) -> Work,
) -> Result<T, FlowError> {
    let slot = Arc::clone(locked(&cx.shared.servers.slots).entry(server.clone()).or_default());
    // Also for a running server, so that this call knows which secrets to scrub.
    let address = Address { authorization: slot.authorization.clone(), ..Address::new(cx, server)? };
    let mut rejected = None;
    loop {
        let login = match &address.account {
            Some(account) if account.name.is_some() || cx.shared.logins.has(account).await? => {
                let bearer = oauth::bearer(cx, account, rejected).await?;
                slot.authorization.set(bearer.serial, bearer.header);
                Some((account, bearer.serial))
            }
            _ => {
                slot.authorization.clear();
                None
            }
        };
        let mut error = match async { work(open(cx, &slot, &address).await?).await }.await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let Some(refusal) = error.details.take_if(|details| details.get("challenge").is_some()) else {
            return Err(error);
        };
        let challenge = refusal["challenge"].as_str().unwrap_or_default();
        error.message += &match (login, &address.account) {
            (Some((_, serial)), _) if refusal["status"] == 401 && rejected.is_none() => {
                rejected = Some(serial);
                continue;
            }
            (Some((account, _)), _) if challenge.contains("insufficient_scope") && account.is_discovered() => {
                cx.shared.logins.want(account, challenge).await?;
                format!(" It wants more scopes. Run {}.", account.command())
            }
            (Some((account, _)), _) if account.is_discovered() => format!(" Run {}.", account.command()),
            (Some(_), _) => " Check the `scopes` of its `auth`.".into(),
            (None, Some(account)) => format!(" Check its `headers`, or sign in with {}.", account.command()),
            (None, None) => " Check its `headers`.".into(),
        };
        return Err(error);
    }
}

/// Starts the slot's server if it is not running.
async fn open(cx: &CallCx<'_>, slot: &Slot, address: &Address<'_>) -> Result<Arc<dyn Server>, FlowError> {
    let stopping = cx.shared.servers.stopping.notified();
    let opening = async {
        let mut slot = slot.server.lock().await;
        let running = match slot.take().filter(|running| running.is_open()) {
            Some(running) => running,
            None => address.connect(cx).await?,
        };
        *slot = Some(Arc::clone(&running));
        Ok(running)
    };
    tokio::select! {
        biased;
        () = stopping => {
            Err(FlowError::new(ErrorType::UpstreamToolError, format!("{} was stopped as it started.", address.label)))
        }
        opened = opening => opened,
    }
}

pub(crate) async fn list_tools(cx: &CallCx<'_>, server: &McpServer) -> Result<Vec<LockedTool>, FlowError> {
    let mut tools = with_server(cx, server, |server| async move { server.tools(&cx.secrets).await }).await?;
    let secrets = cx.secrets.distinctive_only();
    for tool in &mut tools {
        secrets.scrub(&mut tool.description);
        secrets.scrub_json(&mut tool.input_schema);
        tool.output_schema.iter_mut().for_each(|schema| secrets.scrub_json(schema));
    }
    Ok(tools)
}

pub(crate) async fn call_tool(cx: &CallCx<'_>, call: &McpCall) -> Result<McpReply, FlowError> {
    let result = with_server(cx, &call.server, |server| async move {
        let (arguments, limit) = (cx.secrets.reveal_json(&call.arguments)?, Duration::from_millis(call.timeout_ms));
        server.call(&call.tool, arguments, limit, &cx.secrets).await
    });
    Ok(reply(cx, result.await?))
}

pub(crate) fn reply(cx: &CallCx<'_>, ToolResult { mut content, mut structured, is_error }: ToolResult) -> McpReply {
    content.iter_mut().chain(&mut structured).for_each(|json| cx.secrets.scrub_json(json));
    let text = match &structured {
        Some(structured) if content.is_empty() => structured.to_string(),
        _ => content.iter().map(block_text).collect::<Vec<_>>().join("\n"),
    };
    let is_summary = !content.is_empty() && structured.as_ref().is_some_and(|data| !repeats(&content, data));
    McpReply { text, content, structured, is_error, is_summary }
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
