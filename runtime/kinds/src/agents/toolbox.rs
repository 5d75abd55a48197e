//! From the resources on a connector to the tools that they stand for.

use rustc_hash::FxHashSet;

use super::openapi::{self, Operation};
use super::skills::SkillFiles;
use super::tool::Tool;
use super::{Task, mcp};
use crate::args::AgentFieldsMode as Mode;
use crate::declared::*;
use crate::retrieval::MemoryTool;
use crate::sql::DatabaseTool;

const ABOUT_DELEGATE: &str = "Hands one part of the task to a helper, and gives the helper's answer. \
    The helper sees only the prompt that you give it. Several can work at once.";

/// The resources and those inside each that `opens`, in the order of the source and without repeats.
pub(super) fn reachable<'a>(
    roots: impl IntoIterator<Item = &'a Arc<Resource>>,
    opens: impl Fn(&Resource) -> bool,
) -> Res<Vec<&'a Arc<Resource>>> {
    let mut pending: Vec<_> = roots.into_iter().collect();
    pending.reverse();
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(resource) = pending.pop() {
        if !seen.insert(Arc::as_ptr(resource)) {
            continue;
        }
        found.push(resource);
        if opens(resource) {
            let (fields, before) = (&resource.fields, pending.len());
            match &*resource.kind {
                args::Toolset::KIND => pending.extend(args::Toolset::read(fields)?.tools),
                args::Subagent::KIND => pending.extend(args::Subagent::read(fields)?.agent_fields.tools),
                args::ToolInstance::KIND => pending.push(args::ToolInstance::read(fields)?.tool),
                _ => {}
            }
            pending[before..].reverse();
        }
    }
    Ok(found)
}

pub(super) fn is_toolset(resource: &Resource) -> bool {
    &*resource.kind == args::Toolset::KIND
}

/// What toolsets hold, at any depth. A tool that is in two of them is one tool.
fn members<'a>(roots: impl IntoIterator<Item = &'a Arc<Resource>>) -> Res<Vec<&'a Arc<Resource>>> {
    let mut members: Vec<&Arc<Resource>> = Vec::new();
    for resource in reachable(roots, is_toolset)? {
        if !is_toolset(resource) && !members.iter().any(|other| other.key == resource.key && *other == resource) {
            members.push(resource);
        }
    }
    Ok(members)
}

pub(super) async fn tools<'a>(cx: &Cx, resources: impl IntoIterator<Item = &'a Arc<Resource>>) -> Res<Vec<Tool<'a>>> {
    let each = members(resources)?.into_iter().enumerate().map(|(position, member)| expand(cx, member, position));
    let mut tools: Vec<Tool> = Vec::new();
    for tool in try_join_all(each).await?.into_iter().flatten() {
        let same = |other: &Tool| other.subject.mcp_tool.is_some() && other.subject.keys == tool.subject.keys;
        if !tools.iter().any(|other| other.subject.name == tool.subject.name && same(other)) {
            add(&mut tools, tool.without_closed_params(cx.program())?)?;
        }
    }
    Ok(tools)
}

fn add<'a>(tools: &mut Vec<Tool<'a>>, tool: Tool<'a>) -> Res<()> {
    if tools.iter().any(|other| other.subject.name == tool.subject.name) {
        let kind = if tool.is_operation() { args::Openapi::KIND } else { args::Mcp::KIND };
        return Err(FlowError::configuration(format!(
            "two tools are named `{}`; give an `{kind}` resource a `prefix`, or rename one with a `toolInstance`",
            tool.subject.name
        )));
    }
    tools.push(tool);
    Ok(())
}

/// The tools of a resource that is no toolset.
async fn expand<'a>(cx: &Cx, mut resource: &'a Arc<Resource>, position: usize) -> Res<Vec<Tool<'a>>> {
    let not_one = |instance: &Resource| {
        FlowError::configuration(format!("the `tool` of `{}` must be one tool, and not a group", instance.name))
    };
    let mut instances = Vec::new();
    while &*resource.kind == args::ToolInstance::KIND {
        instances.push(resource);
        let tool = args::ToolInstance::read(&resource.fields)?.tool;
        let [inner] = members([tool])?[..] else { return Err(not_one(resource)) };
        resource = inner;
    }
    let mut tools = match &*resource.kind {
        Resource::FLOW => vec![Tool::flow(cx, &resource.key)?],
        Resource::MCP_TOOL => {
            let server: &Arc<Resource> = field(&resource.fields, "server")?;
            vec![match openapi::is_service(server) {
                true => Tool::operation(Operation::find(cx.program(), server, &resource.name)?)?,
                false => Tool::mcp(server, &mcp::offered(cx, server, position).await?.find(&resource.name)?)?,
            }]
        }
        args::Openapi::KIND => {
            Operation::all(cx.program(), resource)?.into_iter().map(Tool::operation).collect::<Res<_>>()?
        }
        args::Mcp::KIND => mcp::offered(cx, resource, position)
            .await?
            .all()
            .map(|tool| Tool::mcp(resource, tool))
            .collect::<Res<_>>()?,
        args::Subagent::KIND => vec![Tool::agent(resource)],
        kind if let Some(dialect) = flow_ir::Dialect::of(kind) => {
            DatabaseTool::all(resource, dialect).map(Tool::database).into()
        }
        other => return Err(damaged(&format!("a `{other}` as a tool"))),
    };
    for instance in instances.into_iter().rev() {
        let Ok([tool]) = <[Tool; 1]>::try_from(tools) else { return Err(not_one(instance)) };
        tools = vec![tool.wrapped_in(cx.program(), instance)?];
    }
    Ok(tools)
}

/// The tools of an agent, by its `mode`.
pub(super) async fn for_agent<'a>(cx: &Cx, task: &'a Task<'a>) -> Res<Vec<Tool<'a>>> {
    let mut own = tools(cx, task.fields.tools).await?;
    for (name, tool) in MemoryTool::of_agent(&task.fields) {
        add(&mut own, Tool::memory(&name, tool))?;
    }
    if let Some(files) = SkillFiles::of_agent(&task.fields)? {
        add(&mut own, Tool::skill_files(files))?;
    }
    if let Some(browser) = task.browser {
        let actions = browser.actions().into_iter();
        own.extend(actions.map(|(name, description, params)| Tool::browser(browser, name, description, params)));
    }
    match task.fields.mode {
        Mode::Single => Ok(own),
        Mode::Auto => add(&mut own, Tool::delegate(task, ABOUT_DELEGATE)).map(|()| own),
        Mode::Subagents if own.is_empty() => Ok(vec![Tool::delegate(task, ABOUT_DELEGATE)]),
        Mode::Subagents => {
            let names = Vec::from_iter(own.iter().map(|tool| tool.subject.name.as_str())).join(", ");
            Ok(vec![Tool::delegate(task, &format!("{ABOUT_DELEGATE} A helper has these tools: {names}."))])
        }
    }
}
