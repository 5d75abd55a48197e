//! Agents and their tools: the kinds of `agents.flow` and `tools.flow`. The loop is explained in [`rounds`].

mod calls;
mod guardrail;
mod images;
mod instructions;
mod mcp;
mod mcp_arguments;
mod openapi;
mod operation;
mod policy;
mod progress;
mod react;
mod rounds;
mod skills;
mod task;
mod tool;
mod tool_run;
mod toolbox;

use flow_ir::Target;

use self::guardrail::Subject;
pub use self::mcp::address as mcp_server;
pub(crate) use self::mcp_arguments::schema_problems;
pub(crate) use self::policy::Policy;
use self::progress::json_value;
pub(crate) use self::task::{BrowserTools, Task};
pub(crate) use self::tool_run::tool_run;
use crate::declared::*;

pub(crate) async fn agent(cx: &Cx, args: args::Agent<'_>, ty: Option<&Type>) -> Res<results::Agent> {
    Task { ty, ..Task::new(cx.node_name(), args.agent_fields, args.ai, args.prompt) }.run(cx).await
}

pub(crate) async fn agent_run(cx: &Cx, args: args::AgentRun<'_>, ty: Option<&Type>) -> Res<OrMock<results::AgentRun>> {
    let arguments = Record::from_iter([("prompt".into(), Value::string(args.prompt))]);
    let cx = policy::admit(cx, &Subject::agent(args.this), &arguments).await?;
    if let Some(result) = cx.mocked(|| Target::Item(args.this.key.clone()), &arguments) {
        return result.map(OrMock::Mock);
    }
    Task { ty, ..Task::for_subagent(args.this, args.ai, args.prompt)? }.run(&cx).await.map(OrMock::Real)
}

/// The calls that a text makes with `Action:` and `Action Input:`.
pub(crate) fn calls_in_text(text: &str) -> Vec<flow_protocol::ToolCall> {
    react::parse(text, 0).calls
}

/// Runs a node that calls one locked tool or operation.
pub(crate) async fn call_mcp_tool(cx: &Cx, server: &Value, name: &Name, arguments: &Record, ty: &Type) -> Res<Value> {
    let Value::Resource(server) = server else { return Err(unexpected(server, "an MCP server")) };
    if openapi::is_service(server) {
        let found = openapi::Operation::find(cx.program(), server, name)?;
        return operation::call_from_node(cx, &found, arguments, ty).await;
    }
    let tool = mcp::offered(cx, server, 0).await?.find(name)?;
    let arguments =
        mcp_arguments::read(cx.program(), &tool, &Value::Record(arguments.clone().into()).to_json(), &Record::new())
            .map_err(|problems| FlowError::validation(format!("wrong arguments for `{name}`: {problems}")))?;
    let cx = policy::admit(cx, &Subject::mcp(server, &tool.described)?, &arguments).await?;
    if let Some(result) = cx.mocked(|| Target::McpTool(server.key.clone(), name.clone()), &arguments) {
        return result;
    }
    let reply = mcp::call(&cx, server, name, arguments).await?;
    let structured = reply.structured.as_ref().map(json_value).unwrap_or_default();
    let mut fields = Record::from_iter([
        ("text".into(), Value::string(reply.text)),
        ("content".into(), Value::list(reply.content.iter().map(json_value))),
        ("value".into(), structured.clone()),
    ]);
    if let Value::Record(own) = structured {
        fields.extend(std::sync::Arc::unwrap_or_clone(own));
    }
    validate(cx.program(), &Value::Record(fields.into()), ty, None).map_err(|mismatch| {
        FlowError::validation(format!("the result of `{name}` does not fit its schema in flow.lock: {mismatch}"))
    })
}

/// Holds a flow that a node calls to the guardrails of the agents around it. Gives the context to run it in.
pub(crate) async fn before_flow(cx: &Cx, key: &Key, arguments: &Record) -> Res<Cx> {
    let subject = Subject::flow(key, &cx.flow(key)?.signature);
    policy::admit(cx, &Subject { is_helper: !subject.destructive, ..subject }, arguments).await
}
