//! An answer as a recording holds it: without times, ids and the like, which would differ each time.

use std::collections::BTreeMap;

use flow_ir::{FileRef, LockedTool};
use flow_machine::Res;
use flow_protocol::{
    Answer, BrowserReply, Call, Charge, EmbedReply, ExecReply, FinishReason, FlowError, HttpReply, McpReply,
    MediaReply, Message, ModelReply, Role, SqlReply, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::request::{HIDDEN, is_credential};
use super::text::{Text, arguments};
use crate::model;

const PASSING_HEADERS: [&str; 8] =
    ["date", "age", "expires", "connection", "keep-alive", "server-timing", "cf-ray", "x-runtime"];
const PASSING_HEADER_WORDS: [&str; 5] = ["request-id", "requestid", "trace", "ratelimit", "response-time"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Saved {
    Reply {
        text: Text,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<SavedToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<Text>,
        finish_reason: FinishReason,
        usage: Usage,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model_id: Option<String>,
        #[serde(default, skip_serializing_if = "is_zero")]
        fallback: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        charges: Vec<Charge>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    Embeddings {
        /// Each on one line.
        vectors: Vec<String>,
        usage: Usage,
        #[serde(default, skip_serializing_if = "is_zero")]
        fallback: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        charges: Vec<Charge>,
    },
    Response {
        status: u16,
        headers: BTreeMap<String, String>,
        text: Text,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unreadable: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<FileRef>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        link_base: Option<String>,
    },
    Stdout(Text),
    Tools(Vec<LockedTool>),
    Rows(SqlReply),
    Result(McpReply),
    Sent(flow_protocol::MailReply),
    Media(Box<MediaReply>),
    Browser(Box<BrowserReply>),
    Error(FlowError),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedToolCall {
    name: String,
    arguments: Json,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Saved {
    /// `None` for the answers about files, which are never recorded.
    pub fn of(answer: Res<Answer>) -> Option<Saved> {
        Some(match answer {
            Ok(Answer::Model(reply)) => Saved::Reply {
                text: Text::of(&reply.message.content),
                tool_calls: (reply.message.tool_calls.into_iter())
                    .map(|call| SavedToolCall { arguments: arguments(&call.arguments), name: call.name })
                    .collect(),
                reasoning: reply.reasoning.as_deref().map(Text::of),
                finish_reason: reply.finish_reason,
                usage: reply.usage,
                model_id: reply.model_id,
                fallback: reply.answered_by,
                charges: reply.charges,
                warnings: reply.warnings,
            },
            Ok(Answer::Embed(reply)) => Saved::Embeddings {
                vectors: reply.embeddings.iter().map(|vector| format!("{vector:?}")).collect(),
                usage: reply.usage,
                fallback: reply.answered_by,
                charges: reply.charges,
            },
            Ok(Answer::Http(HttpReply { status, headers, text, unreadable, file, link_base })) => {
                let lasting = headers.into_iter().filter(|(name, _)| !is_passing(name));
                let headers = lasting.map(|(name, value)| {
                    let value = if is_credential(&name) { HIDDEN.to_owned() } else { value };
                    (name, value)
                });
                Saved::Response {
                    status,
                    headers: headers.collect(),
                    text: Text::of(&text),
                    unreadable,
                    file,
                    link_base,
                }
            }
            Ok(Answer::Exec(reply)) => Saved::Stdout(Text::of(&reply.stdout)),
            Ok(Answer::Sql(reply)) => Saved::Rows(reply),
            Ok(Answer::Tools(tools)) => Saved::Tools(tools),
            Ok(Answer::Tool(reply)) => Saved::Result(reply),
            Ok(Answer::Mail(reply)) => Saved::Sent(reply),
            Ok(Answer::Media(reply)) => Saved::Media(reply),
            Ok(Answer::Browser(reply)) => Saved::Browser(reply),
            Ok(Answer::Text(_) | Answer::File(_) | Answer::Store(_) | Answer::Split(_) | Answer::Document(_)) => {
                return None;
            }
            Err(error) => Saved::Error(error),
        })
    }

    /// `None` if it cannot be an answer to this call, which takes an edit of the file.
    pub fn answer(self, call: &Call) -> Option<Res<Answer>> {
        Some(Ok(match (self, call) {
            (
                Saved::Reply {
                    text,
                    tool_calls,
                    reasoning,
                    finish_reason,
                    usage,
                    model_id,
                    fallback,
                    charges,
                    warnings,
                },
                Call::Model(call),
            ) => {
                let calls = tool_calls.into_iter().map(|call| (call.name, call.arguments));
                let (content, tool_calls) = (text.whole(), model::tool_calls(call, calls));
                Answer::Model(Box::new(ModelReply {
                    message: Message { role: Role::Assistant, content, tool_calls, ..Message::default() },
                    reasoning: reasoning.map(Text::whole),
                    finish_reason,
                    usage,
                    answered_by: fallback,
                    model_id,
                    response_time_ms: 0,
                    charges,
                    warnings,
                }))
            }
            (Saved::Embeddings { vectors, usage, fallback, charges }, Call::Embed(_)) => {
                let embeddings = vectors.iter().map(|line| serde_json::from_str(line).ok()).collect::<Option<_>>()?;
                Answer::Embed(EmbedReply { embeddings, usage, answered_by: fallback, response_time_ms: 0, charges })
            }
            (Saved::Response { status, headers, text, unreadable, file, link_base }, Call::Http(call)) => {
                let file = if call.keeps_file { Some(file?) } else { None };
                let headers = headers.into_iter().collect();
                Answer::Http(HttpReply { status, headers, text: text.whole(), unreadable, file, link_base })
            }
            (Saved::Stdout(text), Call::Exec(_)) => Answer::Exec(ExecReply { stdout: text.whole() }),
            (Saved::Rows(reply), Call::Sql(_)) => Answer::Sql(reply),
            (Saved::Tools(tools), Call::ListTools(_)) => Answer::Tools(tools),
            (Saved::Result(reply), Call::CallTool(_)) => Answer::Tool(reply),
            (Saved::Sent(reply), Call::Mail(_)) => Answer::Mail(reply),
            (Saved::Media(reply), Call::Media(_)) => Answer::Media(reply),
            (Saved::Browser(reply), Call::Browser(_)) => Answer::Browser(reply),
            (Saved::Error(error), _) => return Some(Err(error)),
            _ => return None,
        }))
    }
}

fn is_passing(header: &str) -> bool {
    PASSING_HEADERS.contains(&header) || PASSING_HEADER_WORDS.iter().any(|word| header.contains(word))
}
