//! From the resources on a connector to the tools that they stand for.

use std::sync::Arc;

use flow_ir::{Record, Resource, Value};
use flow_protocol::FlowError;
use rustc_hash::FxHashSet;

use super::mcp;
use super::skills::SkillFiles;
use super::tool::Tool;
use crate::eval::damaged;
use crate::memory::MemoryTool;
use crate::model::Fields;
use crate::{Cx, Res};

const ABOUT_DELEGATE: &str = "Hands one part of the task to a helper, and gives the helper's answer. \
    The helper sees only the prompt that you give it. Several can work at once.";

/// The resources and those inside each that `opens`, in the order of the source and without repeats.
pub(super) fn reachable<'a>(
    roots: impl IntoIterator<Item = &'a Arc<Resource>>,
    opens: impl Fn(&Resource) -> bool,
) -> Vec<&'a Arc<Resource>> {
    let mut pending: Vec<_> = roots.into_iter().collect();
    pending.reverse();
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(resource) = pending.pop() {
        if !seen.insert(Arc::as_ptr(resource)) {
            continue;
        }
        found.push(resource);
        if opens(resource) {
            let (fields, before) = (Fields(&resource.fields), pending.len());
            pending.extend(fields.resources("tools").chain(fields.resource("tool")));
            pending[before..].reverse();
        }
    }
    found
}

/// What toolsets hold, at any depth. A tool that is in two of them is one tool.
fn members<'a>(roots: impl IntoIterator<Item = &'a Arc<Resource>>) -> Vec<&'a Arc<Resource>> {
    let is_toolset = |resource: &Resource| &*resource.kind == "toolset";
    let mut members: Vec<&Arc<Resource>> = Vec::new();
    for resource in reachable(roots, is_toolset) {
        if !is_toolset(resource) && !members.iter().any(|other| other.key == resource.key && *other == resource) {
            members.push(resource);
        }
    }
    members
}

pub(super) async fn tools<'a>(cx: &Cx, resources: impl IntoIterator<Item = &'a Arc<Resource>>) -> Res<Vec<Tool>> {
    let each = members(resources).into_iter().enumerate().map(|(position, member)| expand(cx, member, position));
    let mut tools: Vec<Tool> = Vec::new();
    for tool in crate::try_join_all(each).await?.into_iter().flatten() {
        let same = |other: &Tool| other.subject.mcp_tool.is_some() && other.subject.keys == tool.subject.keys;
        if !tools.iter().any(|other| other.subject.name == tool.subject.name && same(other)) {
            add(&mut tools, tool.sealed(cx.program())?)?;
        }
    }
    Ok(tools)
}

fn add(tools: &mut Vec<Tool>, tool: Tool) -> Res<()> {
    if tools.iter().any(|other| other.subject.name == tool.subject.name) {
        return Err(FlowError::configuration(format!(
            "two tools are named `{}`; give an `mcp` resource a `prefix`, or rename one with a `toolInstance`",
            tool.subject.name
        )));
    }
    tools.push(tool);
    Ok(())
}

/// The tools of a resource that is no toolset.
async fn expand(cx: &Cx, mut resource: &Arc<Resource>, position: usize) -> Res<Vec<Tool>> {
    let not_one = |instance: &Resource| {
        FlowError::configuration(format!("the `tool` of `{}` must be one tool, and not a group", instance.name))
    };
    let mut instances = Vec::new();
    while &*resource.kind == "toolInstance" {
        instances.push(resource);
        let [inner] = members(Fields(&resource.fields).resource("tool"))[..] else { return Err(not_one(resource)) };
        resource = inner;
    }
    let mut tools = match &*resource.kind {
        Resource::FLOW => vec![Tool::flow(cx, &resource.key)?],
        Resource::MCP_TOOL => {
            let server = Fields(&resource.fields).connected("server")?;
            vec![Tool::mcp(server, &mcp::offered(cx, server, position).await?.find(&resource.name)?)]
        }
        "mcp" => mcp::offered(cx, resource, position).await?.all().map(|tool| Tool::mcp(resource, tool)).collect(),
        "subagent" => vec![Tool::agent(resource)],
        other => return Err(damaged(&format!("a `{other}` as a tool"))),
    };
    for instance in instances.into_iter().rev() {
        let Ok([tool]) = <[Tool; 1]>::try_from(tools) else { return Err(not_one(instance)) };
        tools = vec![tool.wrapped_in(cx.program(), instance)?];
    }
    Ok(tools)
}

/// The tools of an agent, by its `mode`.
pub(super) async fn for_agent(cx: &Cx, fields: Fields<'_>) -> Res<Vec<Tool>> {
    let mut own = tools(cx, fields.resources("tools")).await?;
    for (name, tool) in MemoryTool::of_agent(fields) {
        add(&mut own, Tool::memory(&name, tool))?;
    }
    if let Some(files) = SkillFiles::of_agent(fields) {
        add(&mut own, Tool::skill_files(files))?;
    }
    match fields.text("mode") {
        Some("auto") => add(&mut own, delegate(fields, ABOUT_DELEGATE.to_owned())).map(|()| own),
        Some("subagents") if own.is_empty() => Ok(vec![delegate(fields, ABOUT_DELEGATE.to_owned())]),
        Some("subagents") => {
            let names: Vec<_> = own.iter().map(|tool| tool.subject.name.as_str()).collect();
            Ok(vec![delegate(fields, format!("{ABOUT_DELEGATE} A helper has these tools: {}.", names.join(", ")))])
        }
        _ => Ok(own),
    }
}

/// A copy of the agent that starts afresh and does the work itself. Its guardrails come with the policy.
fn delegate(fields: Fields, description: String) -> Tool {
    let mut copy: Record = fields.0.clone();
    for name in ["prompt", "history", "step", "stream", "mode", "guardrails", "stopPatterns"] {
        copy.swap_remove(name);
    }
    // A part of a task is no turn of the conversation.
    let boards = fields.resources("memory").filter(|memory| &*memory.kind == "blackboard");
    copy.insert("memory".into(), Value::list(boards.cloned().map(Value::Resource)));
    let mut tool = Tool::agent(&Arc::new(Resource {
        kind: "subagent".into(),
        key: "std#delegate".into(),
        name: "delegate".into(),
        doc: Some(description.into()),
        fields: copy,
        type_argument: None,
    }));
    tool.subject.is_helper = true;
    tool
}
