//! Agents and their tools, and the way in to every kind that calls a model, a tool or a memory.

mod calls;
mod guardrail;
mod instructions;
mod mcp;
mod mcp_arguments;
mod policy;
mod react;
mod rounds;
mod skills;
mod task;
mod tool;
mod tool_run;
mod toolbox;
mod web;
mod work;

use flow_ir::{Key, Name, Record, Target, Type, Value};
use flow_protocol::FlowError;

use self::guardrail::Subject;
pub(crate) use self::mcp::Listings;
pub use self::mcp::address as mcp_server;
pub use self::policy::Policy;
use self::task::Task;
use crate::eval::unexpected;
use crate::model::{self, Fields};
use crate::{Cx, Res, memory, validate};

pub async fn run_builtin(cx: &Cx, kind: &str, input: &Record, ty: Option<&Type>) -> Res<Value> {
    let fields = Fields(input);
    match kind {
        "llm" => Box::pin(model::llm(cx, fields, ty)).await,
        "embeddings" => Box::pin(model::embeddings(cx, fields)).await,
        "model.info" => model::info(fields),
        "agent" => {
            let (model, prompt) = (fields.connected("ai")?, fields.string("prompt"));
            let name = cx.node_name();
            task::run(cx, Task { name, fields, model, prompt, ty, files: &[], is_node: true, browser: None }).await
        }
        "webAgent" => Box::pin(web::run(cx, fields)).await,
        "agent.run" => {
            let agent = fields.connected("self")?;
            let arguments = Record::from_iter([("prompt".into(), fields.get("prompt").clone())]);
            let cx = policy::admit(cx, &Subject::agent(agent), &arguments).await?;
            if let Some(result) = cx.mocked(|| Target::Item(agent.key.clone()), &arguments) {
                return result;
            }
            let task = Task::for_subagent(agent, fields.resource("ai"), fields.string("prompt"))?;
            task::run(&cx, Task { ty, is_node: true, ..task }).await
        }
        "tool.run" => Box::pin(tool_run::run(cx, fields)).await,
        _ => Box::pin(memory::run(cx, kind, fields, ty)).await,
    }
}

/// The calls that a text makes with `Action:` and `Action Input:`.
pub(crate) fn calls_in_text(text: &str) -> Vec<flow_protocol::ToolCall> {
    react::parse(text, 0).calls
}

/// Runs a node that calls one locked tool.
pub async fn call_mcp_tool(cx: &Cx, server: &Value, name: &Name, arguments: &Record, ty: &Type) -> Res<Value> {
    let Value::Resource(server) = server else { return Err(unexpected(server, "an MCP server")) };
    let tool = mcp::offered(cx, server, 0).await?.find(name)?;
    let arguments =
        mcp_arguments::read(cx.program(), &tool, &Value::Record(arguments.clone().into()).to_json(), &Record::new())
            .map_err(|problems| FlowError::validation(format!("wrong arguments for `{name}`: {problems}")))?;
    let cx = policy::admit(cx, &Subject::mcp(server, &tool.described), &arguments).await?;
    if let Some(result) = cx.mocked(|| Target::McpTool(server.key.clone(), name.clone()), &arguments) {
        return result;
    }
    let reply = mcp::call(&cx, server, name, arguments).await?;
    let structured = reply.structured.as_ref().map(work::json_value).unwrap_or_default();
    let mut fields = Record::from_iter([
        ("text".into(), Value::string(reply.text)),
        ("content".into(), Value::list(reply.content.iter().map(work::json_value))),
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
pub async fn before_flow(cx: &Cx, key: &Key, arguments: &Record) -> Res<Cx> {
    let subject = Subject::flow(key, &cx.flow(key)?.signature);
    policy::admit(cx, &Subject { is_helper: !subject.destructive, ..subject }, arguments).await
}
