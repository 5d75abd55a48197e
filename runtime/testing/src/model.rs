//! Mocked models: a call as `callsOf` shows it, and a `MockReply` as a provider would have sent it.

use std::sync::Arc;

use flow_ir::{Port, Target, Value};
use flow_machine::Res;
use flow_protocol::{
    Answer, Call, EmbedCall, EmbedReply, FinishReason, FlowError, MediaCall, Message, Model, ModelCall, ModelReply,
    Role, ToolCall, Usage,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::mocks::Script;
use crate::{Failure, media};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MockReply {
    response: String,
    value: Json,
    tool_calls: Vec<MockToolCall>,
    usage: MockUsage,
    finish_reason: FinishReason,
}

#[derive(Deserialize)]
struct MockToolCall {
    name: String,
    arguments: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MockUsage {
    prompt_tokens: i64,
    completion_tokens: i64,
    total_tokens: i64,
}

/// Goes through the model and its fallbacks as a real call would. The first that has no mock is left to `unmocked`.
pub fn answer(
    script: &Script,
    call: &Call,
    model: &Model,
    unmocked: impl FnOnce(&Call) -> Result<Res<Answer>, Failure>,
) -> Result<Res<Answer>, Failure> {
    let mut last_error = FlowError::internal("a model has no candidates");
    for (position, candidate) in model.candidates().into_iter().enumerate() {
        match script.call(&Target::Item(candidate.resource.as_str().into()), || inputs(call)) {
            Some((Port::Error, error)) => last_error = read_error(&error),
            Some((_, reply)) => return Ok(Ok(answered_by(reply_to(call, &reply)?, position))),
            None => return Ok(unmocked(&addressed_to(call, candidate))?.map(|answer| answered_by(answer, position))),
        }
    }
    Ok(Err(last_error))
}

pub fn read_error(error: &Value) -> FlowError {
    FlowError::deserialize(error.to_json()).unwrap_or_else(|reason| FlowError::internal(reason.to_string()))
}

/// For a reply whose provider gave no ids, or whose ids were not kept.
pub fn tool_calls(call: &ModelCall, calls: impl IntoIterator<Item = (String, Json)>) -> Vec<ToolCall> {
    let earlier: usize = call.messages.iter().map(|message| message.tool_calls.len()).sum();
    let numbered = (earlier + 1..).zip(calls).map(|(number, (name, arguments))| {
        // A string stands for the arguments as they were written, which may not be JSON.
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        ToolCall { id: format!("call_{number}"), name, arguments }
    });
    numbered.collect()
}

fn addressed_to(call: &Call, model: &Model) -> Call {
    let model = Arc::new(model.clone());
    match call {
        Call::Model(call) => Call::Model(Box::new(ModelCall { model, ..*call.clone() })),
        Call::Embed(call) => Call::Embed(Box::new(EmbedCall { model, ..*call.clone() })),
        Call::Media(call) => Call::Media(Box::new(MediaCall { model, ..*call.clone() })),
        other => other.clone(),
    }
}

fn answered_by(mut answer: Answer, position: usize) -> Answer {
    match &mut answer {
        Answer::Model(reply) => reply.answered_by = reply.answered_by.saturating_add(position),
        Answer::Embed(reply) => reply.answered_by = reply.answered_by.saturating_add(position),
        Answer::Media(reply) => reply.answered_by = reply.answered_by.saturating_add(position),
        _ => {}
    }
    answer
}

/// As the `ModelCall` of the standard library. Each text to embed counts as a user's message.
fn inputs(call: &Call) -> Value {
    let as_message = |text: &String| Arc::new(Message { content: text.clone(), ..Message::default() });
    let (system, messages, tools) = match call {
        Call::Model(call) => {
            (call.system.as_ref(), call.messages.clone(), if call.tools_withdrawn { &[][..] } else { &call.tools })
        }
        Call::Embed(call) => (None, call.texts.iter().map(as_message).collect(), &[][..]),
        Call::Media(call) => (None, vec![as_message(&media::prompt(&call.task))], &[][..]),
        _ => return Value::Null,
    };
    let shown = messages.iter().map(|message| {
        json!({
            "role": message.role,
            "content": message.content,
            "toolCalls": Some(&message.tool_calls).filter(|calls| !calls.is_empty()),
            "toolCallId": message.tool_call_id,
            "isError": message.is_error.then_some(true),
            "payload": null,
        })
    });
    Value::from_json(&json!({
        "systemPrompt": system,
        "prompt": messages.iter().rfind(|message| message.role == Role::User).map_or("", |message| &message.content),
        "messages": shown.collect::<Json>(),
        "tools": tools.iter().map(|tool| &*tool.name).collect::<Json>(),
    }))
}

fn reply_to(call: &Call, mock: &Value) -> Result<Answer, Failure> {
    let reply = MockReply::deserialize(mock.to_json())
        .map_err(|reason| Failure::new(format!("A model's mock cannot be read: {reason}.")))?;
    let MockUsage { prompt_tokens, completion_tokens, total_tokens } = reply.usage;
    // A mock that gives only the total still spends it.
    let prompt_tokens = prompt_tokens.max(total_tokens.saturating_sub(completion_tokens));
    let count = |tokens: i64| tokens.max(0).unsigned_abs();
    let usage = Usage { prompt_tokens: count(prompt_tokens), completion_tokens: count(completion_tokens) };
    if let Call::Media(call) = call {
        return media::reply_to(&call.task, mock, reply.response, usage);
    }
    let Call::Model(call) = call else {
        let embeddings = Vec::deserialize(reply.value).map_err(|_| {
            Failure::new("The mock of a model that embeds has no vectors.")
                .help("Give one for each text, as in `{ value: [[0.6, 0.8]] }`.")
        })?;
        return Ok(Answer::Embed(EmbedReply { embeddings, usage, ..EmbedReply::default() }));
    };
    let content = if reply.value.is_null() { reply.response } else { reply.value.to_string() };
    let tool_calls = tool_calls(
        call,
        reply.tool_calls.into_iter().map(|MockToolCall { name, arguments }| match arguments {
            Json::Null => (name, json!({})),
            arguments => (name, arguments),
        }),
    );
    Ok(Answer::Model(Box::new(ModelReply {
        finish_reason: match reply.finish_reason {
            FinishReason::Stop if !tool_calls.is_empty() => FinishReason::ToolCalls,
            given => given,
        },
        message: Message { role: Role::Assistant, content, tool_calls, ..Message::default() },
        usage,
        ..ModelReply::default()
    })))
}
