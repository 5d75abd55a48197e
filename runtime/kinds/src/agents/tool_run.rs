//! `tool.run`: one call of a tool that a flow holds as a value.

use flow_eval::IMPLICIT_REPAIRS;
use flow_reply::Reader;

use super::tool::Caller;
use super::{json_value, toolbox};
use crate::declared::*;
use crate::models::{Conversation, Settings, usage, user};

pub(crate) async fn tool_run(cx: &Cx, args: args::ToolRun<'_>) -> Res<results::ToolRun> {
    let args::ToolRun { this: resource, ai: model, arguments, prompt } = args;
    let tools = toolbox::tools(cx, [resource]).await?;
    let [tool] = &tools[..] else {
        let message = format!("`{}` has {} tools, and `run` calls one", resource.name, tools.len());
        return Err(FlowError::configuration(message));
    };
    let read = |given| {
        let arguments = tool.read(&Reader { program: cx.program(), files: &[] }, &given);
        arguments
            .map_err(|problems| FlowError::validation(format!("wrong arguments for `{}`: {problems}", resource.name)))
    };
    let arguments = match (prompt, model) {
        (None, _) => read(arguments.map_or(Json::Null, Value::to_json))?,
        (Some(prompt), _) if tool.is_agent() => read(json!({ "prompt": prompt }))?,
        (Some(_), None) => {
            let message = format!("`{}` is no agent, so a `prompt` needs `ai` to write its arguments", resource.name);
            return Err(FlowError::configuration(message));
        }
        (Some(prompt), Some(model)) => {
            let (cx, spec) = (&cx.child("arguments", 0), tool.spec(cx.program()));
            let mut conversation = Conversation::new(cx, model, Settings::default())?;
            let job = format!("Write the arguments with which the tool `{}` does what the user asks.", spec.name);
            conversation.instruct([job.as_str(), &spec.description]);
            conversation.want(spec.parameters);
            conversation.say(user(prompt));
            let mut reply = conversation.ask(cx).await?;
            let read = |reader: &Reader, text: &str| tool.read(reader, &reader.read(text, &Type::Json)?.to_json());
            conversation.read(cx, &mut reply, IMPLICIT_REPAIRS, read).await?
        }
    };
    let output = tool.call(&cx.child(&tool.subject.name, 0), arguments, Caller { model, files: &[] }).await?;
    let (response, result) = (output.text().into(), json_value(&output.json));
    Ok(results::ToolRun { response, result, usage: usage(cx), cost_usd: cx.spend().cost_usd })
}
