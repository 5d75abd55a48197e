//! A world in which each model gives the replies that a test lists for it.

use std::collections::VecDeque;

use flow_ir::FileRef;
use flow_machine::Res;
use flow_protocol::{
    Answer, Call, ErrorType, FinishReason, FlowError, Message, ModelCall, ModelReply, Role, ToolCall, Usage,
};
use serde_json::Value as Json;

use crate::support::{Finished, Sim, http_reply};

/// What most tests connect. Each tool makes one HTTP call, which shows that it ran.
const PRELUDE: &str = r#"
resource m: openai { name: "main", price: { input: 1000, output: 2000 } }
resource other: anthropic { name: "other" }

/// Finds an order.
flow lookup(
  /// Its number.
  id: int
  detail: "short" | "long" = "short"
) -> { id: int, status: string } {
  node get: http { url: "https://shop.test/orders/{{ id }}/{{ detail }}" }
  output: { id: id, status: get.text }
}

/// Pays money back.
@destructive
flow refund(amount: int) -> string {
  node post: http { url: "https://shop.test/refund/{{ amount }}" }
  output: "refunded {{ amount }}"
}

/// Gives its text back.
flow echo(text: string) -> string { output: text }
"#;

/// A supervisor's plan with one assignment, for `clerk`.
pub const PLAN: &str = r#"{"assignments":[{"id":"t1","agent":"clerk","task":"Pay","dependsOn":[]}]}"#;

pub fn sim(source: &str) -> Sim {
    Sim::new(&format!("{PRELUDE}{source}"))
}

/// A flow of one agent with these fields, after these items.
pub fn agent(items: &str, fields: &str) -> Sim {
    node(items, "agent", fields)
}

pub fn node(items: &str, kind: &str, fields: &str) -> Sim {
    let prompt = if fields.contains("prompt:") { "" } else { "prompt: \"Help\"" };
    sim(&format!("{items}\nflow main() -> json {{\nnode a: {kind} {{\nai <- m\n{prompt}\n{fields}\n}}\noutput: a\n}}"))
}

/// Every reply uses 10 tokens of prompt and 5 of its own.
pub fn says(text: &str) -> Res<ModelReply> {
    Ok(ModelReply {
        message: Message { role: Role::Assistant, content: text.to_owned(), ..Message::default() },
        finish_reason: FinishReason::Stop,
        usage: Usage { prompt_tokens: 10, completion_tokens: 5 },
        response_time_ms: 7,
        ..ModelReply::default()
    })
}

pub fn calls(calls: &[(&str, &str)]) -> Res<ModelReply> {
    let call = |(index, (name, arguments)): (usize, &(&str, &str))| ToolCall {
        id: format!("c{index}"),
        name: (*name).to_owned(),
        arguments: (*arguments).to_owned(),
    };
    with(says(""), |reply| {
        reply.message.tool_calls = calls.iter().enumerate().map(call).collect();
        reply.finish_reason = FinishReason::ToolCalls;
    })
}

pub fn call(name: &str, arguments: &str) -> Res<ModelReply> {
    calls(&[(name, arguments)])
}

pub fn with(reply: Res<ModelReply>, change: impl FnOnce(&mut ModelReply)) -> Res<ModelReply> {
    reply.map(|mut reply| {
        change(&mut reply);
        reply
    })
}

pub fn cut_off(reply: Res<ModelReply>) -> Res<ModelReply> {
    with(reply, |reply| reply.finish_reason = FinishReason::Length)
}

pub fn overloaded() -> Res<ModelReply> {
    Err(FlowError::new(ErrorType::UpstreamLlmError, "overloaded"))
}

/// HTTP answers "shipped". A file's id is its text.
pub fn world(call: &Call) -> Res<Answer> {
    match call {
        Call::Http(_) => http_reply("shipped"),
        Call::ReadText(call) => Ok(Answer::Text(call.file.id.clone())),
        Call::WriteText(flow_protocol::WriteText { name, text }) => {
            let media_type = if name.ends_with(".png") { "image/png" } else { "text/plain" }.to_owned();
            Ok(Answer::File(FileRef {
                id: text.clone(),
                name: name.clone(),
                media_type,
                size: text.len() as u64,
                origin: None,
            }))
        }
        other => panic!("an unexpected call: {other:?}"),
    }
}

impl Sim {
    /// Model calls take `replies` in the order in which they start, and must use them all.
    #[track_caller]
    pub fn script<const N: usize>(self, replies: [Res<ModelReply>; N]) -> Finished {
        self.script_in(replies, world)
    }

    #[track_caller]
    pub fn script_in<const N: usize>(
        self,
        replies: [Res<ModelReply>; N],
        mut world: impl FnMut(&Call) -> Res<Answer>,
    ) -> Finished {
        let mut replies = VecDeque::from(replies);
        let run = self.run(|call| match call {
            Call::Model(call) => match replies.pop_front() {
                Some(reply) => Ok(Answer::Model(Box::new(reply?))),
                None => panic!("one model call too many: {:?}", call.messages),
            },
            other => world(other),
        });
        assert!(replies.is_empty(), "{} replies were not asked for: {:?}", replies.len(), run.result);
        run
    }
}

impl Finished {
    pub fn asked(&self) -> Vec<&ModelCall> {
        let asked = self.calls().into_iter().filter_map(|call| match call {
            Call::Model(call) => Some(&**call),
            _ => None,
        });
        asked.collect()
    }

    /// The text of each message of this model call.
    pub fn said(&self, call: usize) -> Vec<&str> {
        self.asked()[call].messages.iter().map(|message| message.content.as_str()).collect()
    }

    pub fn last_said(&self, call: usize) -> &str {
        self.said(call).pop().expect("a message")
    }

    pub fn system(&self, call: usize) -> &str {
        self.asked()[call].system.as_deref().unwrap_or_default()
    }

    pub fn offered(&self, call: usize) -> Vec<&str> {
        self.asked()[call].tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    /// The path of each HTTP call.
    pub fn visited(&self) -> Vec<&str> {
        let urls = self.calls().into_iter().filter_map(|call| match call {
            Call::Http(call) => call.url.strip_prefix("https://shop.test/"),
            _ => None,
        });
        urls.collect()
    }

    /// One field of each entry of a list in the output.
    pub fn column(&self, list: &str, field: &str) -> Json {
        self.output()[list].as_array().expect("a list").iter().map(|entry| entry[field].clone()).collect()
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} does not have {part:?}");
}
