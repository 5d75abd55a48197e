//! Messages as flows hold them, and as calls carry them.

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_ir::Value;
use flow_protocol::{FlowError, Message, Role, ToolCall};
use serde_json::json;

use super::Fields;
use crate::Res;

const NO_RESULT: &str = "This call was interrupted, and has no result.";

pub(crate) fn user(content: impl Into<String>) -> Message {
    Message { content: content.into(), ..Message::default() }
}

pub(crate) fn message_value(message: &Message) -> Value {
    let calls = message.tool_calls.iter().map(|ToolCall { id, name, arguments }| {
        Value::record(
            [("id", id), ("name", name), ("arguments", arguments)].map(|(key, text)| (key, Value::string(&**text))),
        )
    });
    Value::record([
        ("role", Value::from_json(&json!(message.role))),
        ("content", Value::string(message.content.as_str())),
        ("toolCalls", if message.tool_calls.is_empty() { Value::Null } else { Value::list(calls) }),
        ("toolCallId", message.tool_call_id.as_deref().map(Value::string).unwrap_or_default()),
        ("isError", if message.is_error { Value::Bool(true) } else { Value::Null }),
        ("payload", Value::from_json(&json!(message.payload))),
    ])
}

/// A list of messages, made valid to send: providers refuse a call that has no result, so each gets one.
pub(crate) fn read_messages(fields: Fields, name: &str) -> Res<Vec<Message>> {
    let mut history = Vec::new();
    let mut unanswered: Vec<String> = Vec::new();
    let no_result = |id| Message { role: Role::Tool, tool_call_id: Some(id), is_error: true, ..user(NO_RESULT) };
    for (index, given) in fields.records(name).enumerate() {
        let invalid = |reason: &str| FlowError::validation(format!("at {name}[{index}]: {reason}"));
        let message = read_message(given).map_err(|_| invalid("`payload` is not one that a model's reply had"))?;
        if message.role == Role::Tool {
            let position = unanswered.iter().position(|id| Some(id) == message.tool_call_id.as_ref());
            unanswered.remove(position.ok_or_else(|| invalid("`toolCallId` names no open call of the turn before"))?);
        } else if message.role != Role::Assistant && !message.tool_calls.is_empty() {
            return Err(invalid("only an assistant's message can have `toolCalls`"));
        } else {
            history.extend(unanswered.drain(..).map(no_result));
            unanswered.extend(message.tool_calls.iter().map(|call| call.id.clone()));
        }
        history.push(message);
    }
    history.extend(unanswered.into_iter().map(no_result));
    Ok(history)
}

fn read_message(fields: Fields) -> serde_json::Result<Message> {
    let call = |call: Fields| ToolCall {
        id: call.string("id"),
        name: call.string("name"),
        arguments: call.string("arguments"),
    };
    Ok(Message {
        role: serde_json::from_value(fields.get("role").to_json())?,
        tool_calls: fields.records("toolCalls").map(call).collect(),
        tool_call_id: fields.text("toolCallId").map(str::to_owned),
        is_error: fields.flag("isError"),
        payload: serde_json::from_value(fields.get("payload").to_json())?,
        ..user(fields.string("content"))
    })
}

/// The URL of an image that was given as a URL or as base64.
pub(super) fn image_url(given: &str) -> Res<String> {
    let given = given.trim();
    if ["https://", "http://", "data:"].iter().any(|scheme| given.starts_with(scheme)) {
        return Ok(given.to_owned());
    }
    let encoded: String = given.split_whitespace().collect();
    let format = match BASE64_STANDARD.decode(&encoded).as_deref() {
        Ok([0x89, b'P', b'N', b'G', ..]) => "png",
        Ok([0xff, 0xd8, 0xff, ..]) => "jpeg",
        Ok([b'G', b'I', b'F', b'8', ..]) => "gif",
        Ok([b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..]) => "webp",
        _ => {
            return Err(FlowError::validation(
                "an image given as text must be a URL, or a PNG, JPEG, GIF or WebP in base64; for a path, use a `file`",
            ));
        }
    };
    Ok(format!("data:image/{format};base64,{encoded}"))
}
