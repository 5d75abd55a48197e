//! Messages as flows hold them, and as calls carry them.

use std::cell::RefCell;
use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_protocol::{Message, Role, ToolCall, ToolImage};

use crate::declared::*;

const NO_RESULT: &str = "This call was interrupted, and has no result.";
/// The field of a tool's `payload` that holds its images.
const IMAGES: &str = "images";

/// The stored images that tools gave in this run. A history may come from anyone, so it can name only these.
#[derive(Default)]
pub(crate) struct OwnImages(RefCell<HashSet<(String, String, u64)>>);

impl OwnImages {
    pub(crate) fn note(&self, message: &Message) {
        let files = message.tool_images.iter().filter_map(ToolImage::file);
        self.0.borrow_mut().extend(files.map(|file| (file.id.clone(), file.name.clone(), file.size)));
    }

    fn drop_others(&self, cx: &Cx, message: &mut Message) {
        let is_own = |file: &FileRef| self.0.borrow().contains(&(file.id.clone(), file.name.clone(), file.size));
        let count = message.tool_images.len();
        message.tool_images.retain(|image| image.file().is_none_or(is_own));
        if message.tool_images.len() < count {
            cx.warn("An image in a history was not shown to the model: no tool gave that file in this run.");
        }
    }
}

pub(crate) fn user(content: impl Into<String>) -> Message {
    Message { content: content.into(), ..Message::default() }
}

pub(crate) fn message_value(message: &Message) -> results::Message {
    let calls = message.tool_calls.iter().map(|call| results::MessageToolCalls {
        id: call.id.as_str().into(),
        name: call.name.as_str().into(),
        arguments: call.arguments.as_str().into(),
    });
    results::Message {
        role: json!(message.role).as_str().unwrap_or_default().into(),
        content: message.content.as_str().into(),
        tool_calls: (!message.tool_calls.is_empty()).then(|| calls.collect()),
        tool_call_id: message.tool_call_id.as_deref().map(Into::into),
        is_error: message.is_error.then_some(true),
        payload: Value::from_json(&json!(message.payload)),
    }
}

/// For a turn that is not finished, so that the next step can show what its tools gave.
pub(crate) fn message_value_with_images(message: &Message) -> results::Message {
    let mut value = message_value(message);
    if !message.tool_images.is_empty() {
        value.payload = Value::from_json(&json!({ IMAGES: message.tool_images }));
    }
    value
}

/// A list of messages, made valid to send: providers refuse a call that has no result, so each gets one.
pub(crate) fn read_messages<'a>(cx: &Cx, messages: List<'a, args::Message<'a>>, name: &str) -> Res<Vec<Message>> {
    let mut history = Vec::new();
    let mut unanswered: Vec<String> = Vec::new();
    let no_result = |id| Message { role: Role::Tool, tool_call_id: Some(id), is_error: true, ..user(NO_RESULT) };
    for (index, given) in messages.iter().enumerate() {
        let invalid = |reason: &str| FlowError::validation(format!("at {name}[{index}]: {reason}"));
        let mut message = read_message(given).map_err(|_| invalid("`payload` is not one that a model's reply had"))?;
        cx.state::<OwnImages>().drop_others(cx, &mut message);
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

fn read_message(given: args::Message) -> serde_json::Result<Message> {
    let call = |call: args::MessageToolCalls| ToolCall {
        id: call.id.to_owned(),
        name: call.name.to_owned(),
        arguments: call.arguments.to_owned(),
    };
    let mut payload = given.payload.map(Value::to_json);
    let images = payload.take_if(|payload| given.tool_call_id.is_some() && payload.get(IMAGES).is_some());
    let images = images.map(|mut payload| serde_json::from_value(payload[IMAGES].take())).transpose()?;
    Ok(Message {
        tool_images: images.unwrap_or_default(),
        role: serde_json::from_value(given.role.as_str().into())?,
        tool_calls: given.tool_calls.into_iter().flatten().map(call).collect(),
        tool_call_id: given.tool_call_id.map(str::to_owned),
        is_error: given.is_error == Some(true),
        payload: payload.map(serde_json::from_value).transpose()?,
        ..user(given.content)
    })
}

/// The URL of an image that was given as a URL or as base64.
pub(crate) fn image_url(given: &str) -> Res<String> {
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
