//! Starts each MCP server once, and lists its tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_compiler::LangItem;
use flow_effects::{Context, Effects};
use flow_ir::LockedTool;
use flow_kinds::mcp_server;
use flow_protocol::{ListTools, name_login};

use super::declared::{Declared, unusable};
use crate::exit::Stop;

pub(super) async fn describe(
    programs: &[Declared],
    effects: &Effects,
) -> Result<BTreeMap<String, Arc<[LockedTool]>>, Stop> {
    let mut servers = BTreeMap::new();
    for declared in programs {
        for server in declared.resources(|kind| LangItem::of(kind) == Some(LangItem::Mcp))? {
            let address = mcp_server(&server).map_err(|error| unusable(&server.key, &error.message))?;
            servers.insert(server.key.to_string(), (server.name.clone(), address));
        }
    }
    let mut listed = BTreeMap::new();
    for (key, (name, server)) in servers {
        let mut tools = effects.call(ListTools(server), &Context::new("lock")).await.map_err(|mut error| {
            error.message = format!("`{key}`: {}", error.message);
            name_login(error, &name)
        })?;
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        // Each run asks the server for the mark, and a lock without it stays as it was written.
        tools.iter_mut().for_each(|tool| tool.marked_destructive = false);
        listed.insert(key, tools.into());
    }
    Ok(listed)
}
