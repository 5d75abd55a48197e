//! The tools of an MCP server: which it offers, how that differs from the lock, and calling one.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use flow_ir::LockedTool;
use flow_protocol::{ListTools, McpCall, McpReply, McpServer, name_login};
use rustc_hash::FxHashMap;

use crate::declared::*;
use crate::oauth::read_auth;

/// What each resource's server has listed, so that a run asks once.
#[derive(Default)]
struct Listings(RefCell<FxHashMap<(Key, McpServer), Listing>>);

type Listing = Rc<[Rc<McpTool>]>;

pub(super) struct McpTool {
    /// As in the lock, if there is one, so a server cannot change what a model is told.
    pub described: LockedTool,
    drift: Option<Drift>,
    /// Made on first use. `None` for a schema that cannot be used, which leaves the checking to the server.
    pub validator: OnceCell<Option<jsonschema::Validator>>,
}

#[derive(PartialEq)]
enum Drift {
    Gone,
    Changed,
}

/// The tools of one resource that its `allow` lets through.
pub(super) struct ServerTools<'a> {
    cx: &'a Cx,
    server: &'a Resource,
    tools: Vec<Rc<McpTool>>,
}

/// How to reach the server of an `mcp` resource.
pub fn address(server: &Resource) -> Res<McpServer> {
    let args::Mcp { command, env, url, headers, auth, .. } = args::Mcp::read(&server.fields)?;
    Ok(match url {
        Some(url) => McpServer::Http { url: url.clone(), headers: secrets(headers), auth: read_auth(auth)? },
        None => McpServer::Stdio { command: command.map(List::to_strings).unwrap_or_default(), env: secrets(env) },
    })
}

fn secrets<'a>(map: Option<Map<'a, &'a Secret>>) -> Vec<(String, Secret)> {
    map.unwrap_or_default().iter().map(|(name, secret)| (name.to_string(), secret.clone())).collect()
}

/// `position` sets this question apart from the others of the same node.
pub(super) async fn offered<'a>(cx: &'a Cx, server: &'a Resource, position: usize) -> Res<ServerTools<'a>> {
    let (key, listings) = ((server.key.clone(), address(server)?), cx.state::<Listings>());
    let known = listings.0.borrow().get(&key).cloned();
    let all = match known {
        Some(all) => all,
        None => {
            // In a place of its own, as whether it is asked depends on what other nodes did first.
            let all = list(&cx.child("listTools", position), server, &key.1).await?;
            listings.0.borrow_mut().entry(key).or_insert(all).clone()
        }
    };
    let mut offer = ServerTools { cx, server, tools: all.to_vec() };
    if let Some(allowed) = args::Mcp::read(&server.fields)?.allow {
        allowed.iter().try_for_each(|name| offer.position(name).map(drop))?;
        offer.tools.retain(|tool| allowed.iter().any(|name| name == tool.described.name));
    }
    Ok(offer)
}

async fn list(cx: &Cx, server: &Resource, address: &McpServer) -> Res<Listing> {
    let tool = |described, drift| Rc::new(McpTool { described, drift, validator: OnceCell::new() });
    let lock = cx.program().locks.get(&server.key);
    if let Some(lock) = lock.filter(|_| cx.testing()) {
        return Ok(lock.iter().map(|locked| tool(locked.clone(), None)).collect());
    }
    let listed =
        cx.retrying(|| cx.call(ListTools(address.clone()))).await.map_err(|error| name_login(error, &server.name))?;
    let Some(lock) = lock else { return Ok(listed.into_iter().map(|live| tool(live, None)).collect()) };
    let compare = |locked: &LockedTool| match listed.iter().find(|live| live.name == locked.name) {
        None => tool(locked.clone(), Some(Drift::Gone)),
        Some(live) => {
            let mut described = LockedTool { marked_destructive: live.marked_destructive, ..locked.clone() };
            let drift = (*live != described).then_some(Drift::Changed);
            described.destructive |= live.destructive;
            tool(described, drift)
        }
    };
    Ok(lock.iter().map(compare).collect())
}

impl ServerTools<'_> {
    fn position(&self, name: &str) -> Res<usize> {
        self.tools.iter().position(|tool| tool.described.name == name).ok_or_else(|| {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.described.name.as_str()).collect();
            FlowError::configuration(format!(
                "`{}` has no tool `{name}`; it has {}",
                self.server.name,
                names.join(", ")
            ))
        })
    }

    fn drift(&self, tool: &McpTool) -> Option<String> {
        let how = if *tool.drift.as_ref()? == Drift::Gone { "no longer has" } else { "has changed" };
        let (server, name) = (&self.server.name, &tool.described.name);
        Some(format!("The server `{server}` {how} the tool `{name}` since flow.lock was written. Run `flow lock`."))
    }

    pub fn find(&self, name: &str) -> Res<Rc<McpTool>> {
        let tool = &self.tools[self.position(name)?];
        match self.drift(tool) {
            Some(drift) if tool.drift == Some(Drift::Gone) => return Err(FlowError::configuration(drift)),
            Some(drift) => self.cx.warn(&drift),
            None => {}
        }
        Ok(tool.clone())
    }

    /// Those that the server still has.
    pub fn all(&self) -> impl Iterator<Item = &Rc<McpTool>> {
        self.tools.iter().filter_map(|tool| self.drift(tool)).for_each(|drift| self.cx.warn(&drift));
        self.tools.iter().filter(|tool| tool.drift != Some(Drift::Gone))
    }
}

/// A result that says `isError` is an error.
pub(super) async fn call(cx: &Cx, server: &Resource, tool: &str, arguments: Record) -> Res<McpReply> {
    let call = McpCall {
        server: address(server)?,
        tool: tool.to_string(),
        arguments: Value::Record(arguments.into()),
        timeout_ms: args::Mcp::read(&server.fields)?.request_timeout,
    };
    let reply = cx.call(call).await.map_err(|error| name_login(error, &server.name))?;
    if reply.is_error {
        return Err(FlowError::new(ErrorType::UpstreamToolError, format!("`{tool}` failed: {}", reply.whole_text())));
    }
    Ok(reply)
}
