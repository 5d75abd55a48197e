//! `tool.run`: one call of a tool that a flow holds as a value.

use flow_ir::{Type, Value};
use flow_protocol::FlowError;
use flow_reply::Reader;
use serde_json::json;

use super::tool::Caller;
use super::toolbox;
use super::work::json_value;
use crate::model::{Conversation, Fields, spend_fields, user};
use crate::{Cx, Res};

const REPAIRS: usize = 2;

pub(super) async fn run(cx: &Cx, fields: Fields<'_>) -> Res<Value> {
    let resource = fields.connected("self")?;
    let tools = toolbox::tools(cx, [resource]).await?;
    let [tool] = &tools[..] else {
        let message = format!("`{}` has {} tools, and `run` calls one", resource.name, tools.len());
        return Err(FlowError::configuration(message));
    };
    let model = fields.resource("ai");
    let read = |given| {
        let arguments = tool.read(&Reader { program: cx.program(), files: &[] }, &given);
        arguments
            .map_err(|problems| FlowError::validation(format!("wrong arguments for `{}`: {problems}", resource.name)))
    };
    let arguments = match (fields.text("prompt"), model) {
        (None, _) => read(fields.get("arguments").to_json())?,
        (Some(prompt), _) if tool.is_agent() => read(json!({ "prompt": prompt }))?,
        (Some(_), None) => {
            let message = format!("`{}` is no agent, so a `prompt` needs `ai` to write its arguments", resource.name);
            return Err(FlowError::configuration(message));
        }
        (Some(prompt), Some(model)) => {
            let (cx, spec) = (&cx.child("arguments", 0), tool.spec(cx.program()));
            let mut conversation = Conversation::new(cx, model, fields)?;
            let job = format!("Write the arguments with which the tool `{}` does what the user asks.", spec.name);
            conversation.instruct([job.as_str(), &spec.description]);
            conversation.want(spec.parameters);
            conversation.say(user(prompt));
            let mut reply = conversation.ask(cx).await?;
            let read = |reader: &Reader, text: &str| tool.read(reader, &reader.read(text, &Type::Json)?.to_json());
            conversation.read(cx, &mut reply, REPAIRS, read).await?
        }
    };
    let output = tool.call(&cx.child(&tool.subject.name, 0), arguments, Caller { model, files: &[] }).await?;
    let result = [("response", Value::string(output.text())), ("result", json_value(&output.json))];
    Ok(Value::record(result.into_iter().chain(spend_fields(cx.spend()))))
}
