//! Turns a call into the text that the model reads.

use flow_protocol::{FlowError, Message, ModelCall, Role, ToolCall};
use serde_json::{Value as Json, json};

use super::ChatModel;
use super::call_format::{call_id, call_json, tool_json};
use super::template::spaced_json;

const AFTER_RESULT: &str = "Now answer my question in plain words, if you can. Do not make the same call again.";

pub fn render(model: &ChatModel, call: &ModelCall) -> Result<String, FlowError> {
    let tools: Vec<Json> = call.tools.iter().filter(|_| !call.tools_withdrawn).map(tool_json).collect();
    let mut turns = Vec::new();
    let system = system_text(model, call, &tools);
    if !system.is_empty() {
        turns.push(json!({ "role": if model.takes_system_message { "system" } else { "user" }, "content": system }));
    }
    let mut ids = Vec::new();
    for message in &call.messages {
        let turn = if model.calls.native { native_turn(message, &mut ids) } else { plain_turn(model, call, message) };
        push_turn(&mut turns, turn);
    }
    let escaped = |values: &[Json]| values.iter().map(|value| escape(model, value)).collect::<Vec<_>>();
    let tools = if model.calls.native { escaped(&tools) } else { Vec::new() };
    model.template.render(&escaped(&turns), &tools, true).map_err(|error| {
        FlowError::validation(format!("The chat template of `{}` refuses these messages: {error}", call.model.name))
    })
}

fn system_text(model: &ChatModel, call: &ModelCall, tools: &[Json]) -> String {
    let mut parts: Vec<String> = call.system.iter().cloned().collect();
    if !model.calls.native && !tools.is_empty() {
        parts.push(format!(
            "You have access to the following tools:\n<tools>{}</tools>\n\n\
             To call a tool, reply in exactly this format and with no other text:\n{}\n\
             When you have the tool's result, or need no tool, answer the user.",
            spaced_json(&tools),
            model.calls.write("tool_name", r#"{"argument1": "value1", "argument2": "value2"}"#),
        ));
    }
    if let Some(schema) = &call.schema {
        parts.push(format!("Give your answer as JSON that fits this schema:\n{}", spaced_json(schema)));
    }
    parts.join("\n\n")
}

/// `ids` holds those of the calls so far. The template gets their positions, since it may refuse a provider's ids.
fn native_turn<'a>(message: &'a Message, ids: &mut Vec<&'a str>) -> Json {
    let mut turn = json!({ "role": message.role, "content": content(message) });
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().map(|call| {
            ids.push(&call.id);
            call_json(ids.len(), &call.name, &serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({})))
        });
        turn["tool_calls"] = calls.collect();
    }
    if let Some(answered) = &message.tool_call_id {
        turn["tool_call_id"] = json!(call_id(ids.iter().rposition(|id| id == answered).map_or(0, |at| at + 1)));
    }
    turn
}

/// A small model copies what it sees, so a result is worded as a request, and calls lose their format once the tools
/// are withdrawn.
fn plain_turn(model: &ChatModel, call: &ModelCall, message: &Message) -> Json {
    if message.role == Role::Tool {
        let content = format!("The tool's result: {}\n\n{AFTER_RESULT}", content(message));
        return json!({ "role": "user", "content": content });
    }
    let calls = message.tool_calls.iter().map(|ToolCall { name, arguments, .. }| match call.tools_withdrawn {
        true => format!("I asked the tool {name} about {arguments}."),
        false => model.calls.write(name, arguments),
    });
    json!({ "role": message.role, "content": std::iter::once(content(message)).chain(calls).collect::<String>() })
}

fn content(message: &Message) -> String {
    if message.is_error { format!("Error: {}", message.content) } else { message.content.clone() }
}

/// Joins a user's turns that follow each other, since many templates want the roles to alternate.
fn push_turn(turns: &mut Vec<Json>, turn: Json) {
    let last = turns.last_mut().filter(|last| last["role"] == "user" && turn["role"] == "user");
    match (last.map(|last| &mut last["content"]), turn["content"].as_str()) {
        (Some(Json::String(earlier)), Some(later)) => earlier.extend(["\n\n", later]),
        _ => turns.push(turn),
    }
}

fn escape(model: &ChatModel, value: &Json) -> Json {
    flow_ir::with_stack(|| match value {
        Json::String(text) => Json::String(model.vocabulary.escape(text)),
        Json::Array(items) => items.iter().map(|item| escape(model, item)).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, item)| (model.vocabulary.escape(key), escape(model, item))).collect()
        }
        other => other.clone(),
    })
}
