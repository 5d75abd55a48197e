//! A call as a recording shows it. Two calls are the same if these forms are.
//!
//! It holds what decides the answer, and nothing of how to reach a model or a server, or of what a provider makes up
//! anew each time.

use std::collections::HashMap;
use std::sync::Arc;

use flow_ir::{FileRef, SecretPart, Value};
use flow_machine::Command;
use flow_protocol::{Call, ExecCall, HttpBody, HttpCall, Message, ModelCall};
use serde_json::{Value as Json, json};

use super::text::{Text, arguments};

pub const HIDDEN: &str = "[hidden]";
const CREDENTIAL_WORDS: [&str; 7] = ["auth", "cookie", "api-key", "apikey", "token", "secret", "password"];

/// Remembers each node's conversations, so that a round is shown by what it adds.
#[derive(Default)]
pub struct Requests(HashMap<Arc<str>, Vec<Conversation>>);

struct Conversation {
    key: String,
    settings: Json,
    messages: Vec<Json>,
}

impl Requests {
    pub fn describe(&mut self, command: &Command, call: &Call) -> Json {
        without_empty(match call {
            Call::Model(call) => self.round(command, call),
            Call::Embed(call) => {
                json!({ "model": call.model.name, "embed": call.texts, "dimensions": call.dimensions })
            }
            Call::Media(call) => json!({ "model": call.model.name, "extra": call.model.extra, "task": call.task }),
            Call::Browser(call) => json!({ "browser": call.step }),
            Call::Http(call) => http(call),
            Call::Exec(call) => json!({ "exec": call.command, "input": call.input.to_json(), "env": variables(call) }),
            Call::Mail(call) => mail(&call.mail),
            Call::Sql(call) => {
                let values = call.statements.iter().flat_map(|it| &it.values).map(Value::to_json).collect::<Json>();
                json!({ "sql": Vec::from_iter(call.statements.iter().map(|it| &it.sql)), "values": values })
            }
            Call::ListTools(_) => json!({ "listTools": true }),
            Call::CallTool(call) => json!({ "tool": call.tool, "arguments": call.arguments.to_json() }),
            Call::ReadText(_) | Call::WriteText(_) | Call::Store(_) | Call::Split(_) | Call::Document(_) => {
                json!(call)
            }
        })
    }

    fn round(&mut self, command: &Command, call: &ModelCall) -> Json {
        let settings = without_empty(json!({
            "model": call.model.name,
            "sampling": without_empty(json!(call.sampling.or(&call.model.sampling))),
            "maxOutputTokens": call.model.max_output_tokens,
            "extra": call.model.extra,
            "system": call.system.as_deref().map(Text::of),
            "tools": call.tools,
            "schema": call.schema,
        }));
        let messages: Vec<Json> = call.messages.iter().map(|turn| message(turn)).collect();
        let conversations = self.0.entry(command.node.clone()).or_default();
        let continued = conversations.iter().position(|earlier| {
            earlier.settings == settings
                && earlier.messages.len() < messages.len()
                && messages.starts_with(&earlier.messages)
        });
        let (mut request, known) = match continued.map(|index| conversations.remove(index)) {
            Some(earlier) => (json!({ "continues": earlier.key }), earlier.messages.len()),
            None => (settings.clone(), 0),
        };
        request["toolsWithdrawn"] = json!(call.tools_withdrawn.then_some(true));
        request["messages"] = json!(messages[known..]);
        conversations.push(Conversation { key: command.key.clone(), settings, messages });
        request
    }
}

fn message(message: &Message) -> Json {
    let calls =
        message.tool_calls.iter().map(|call| json!({ "name": call.name, "arguments": arguments(&call.arguments) }));
    without_empty(json!({
        "role": message.role,
        "content": Text::of(&message.content),
        "attachments": message.attachments.iter().map(file).collect::<Json>(),
        "images": message.image_urls,
        "toolCalls": calls.collect::<Json>(),
        "isError": message.is_error.then_some(true),
    }))
}

fn http(call: &HttpCall) -> Json {
    let headers = match &call.headers {
        Value::Record(headers) => headers.iter().map(|(name, value)| (&**name, header(name, value))).collect(),
        _ => Json::Null,
    };
    let mut request =
        json!({ "method": call.method, "url": call.url, "query": call.query.to_json(), "headers": headers });
    match &call.body {
        Some(HttpBody::Json(body)) => request["body"] = body.to_json(),
        Some(HttpBody::Form(form)) => request["form"] = form.to_json(),
        Some(HttpBody::Upload(upload)) => request["upload"] = file(upload),
        Some(HttpBody::Multipart(parts)) => {
            let parts = parts.iter().map(|it| json!([it.name, it.file().map_or_else(|| it.value.to_json(), file)]));
            request["multipart"] = parts.collect();
        }
        None => {}
    }
    request
}

fn variables(call: &ExecCall) -> Json {
    call.env.iter().map(|(name, value)| (name.as_str(), header(name, &Value::Secret(value.clone())))).collect()
}

fn mail(mail: &flow_protocol::Mail) -> Json {
    let mut request = json!(mail);
    request["text"] = json!(mail.text.as_deref().map(Text::of));
    request["html"] = json!(mail.html.as_deref().map(Text::of));
    request["attachments"] = mail.attachments.iter().map(file).collect();
    request
}

/// A secret is shown by its name. A credential that is plain text, such as one from a login, is not shown at all.
fn header(name: &str, value: &Value) -> Json {
    let named = |part: &SecretPart| matches!(part, SecretPart::Variable(_));
    match value {
        Value::Secret(secret) if secret.0.iter().any(named) => value.to_json(),
        _ if is_credential(name) => json!(HIDDEN),
        _ => value.to_json(),
    }
}

pub fn is_credential(header: &str) -> bool {
    let header = header.to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| header.contains(word))
}

fn file(file: &FileRef) -> Json {
    json!({ "name": file.name, "sha256": file.id })
}

fn without_empty(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, value| !(value.is_null() || *value == json!([]) || *value == json!({})));
    }
    object
}
