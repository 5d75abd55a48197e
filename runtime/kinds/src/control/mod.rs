//! The built-in kinds of `control.flow`.

use std::sync::Arc;

use flow_ir::{FileRef, Record, Type, Value};
use flow_protocol::{FlowError, HttpBody, HttpCall, HttpReply, McpCall, McpServer, ReadText, WriteText};
use serde_json::json;

use crate::documents::text_file;
use crate::eval::{parse_json, unexpected};
use crate::{Cx, Outcome, Request, Res, validate};

/// The most characters of a reply that an error's `details` keep.
const BODY_EXCERPT: usize = 10_000;

/// Gives `None` for a kind that is declared elsewhere.
pub(super) async fn run(cx: &Cx, kind: &str, input: &Record, type_argument: Option<&Type>) -> Res<Option<Value>> {
    Ok(Some(match kind {
        "fail" => return Err(failure(input)?),
        "approval" => approval(cx, input).await?,
        "hostCall" => host_call(cx, input, type_argument).await?,
        "sleep" => cx.sleep(amount_of(input, "duration")?).await.map(|()| Value::Record(Arc::default()))?,
        "now" => now(cx).await?,
        "readText" => {
            let text = cx.call(ReadText(text_file(file_of(input, "file")?, input))).await?;
            Value::record([("text", Value::string(text))])
        }
        "writeText" => {
            let (name, text) = (text_of(input, "name")?.to_owned(), text_of(input, "text")?.to_owned());
            Value::record([("file", Value::File(Arc::new(cx.call(WriteText { name, text }).await?)))])
        }
        _ => return Ok(None),
    }))
}

fn failure(input: &Record) -> Res<FlowError> {
    let error_type = field(input, "errorType");
    let error_type =
        serde_json::from_value(error_type.to_json()).map_err(|_| unexpected(error_type, "an ErrorType"))?;
    Ok(FlowError::new(error_type, text_of(input, "message")?))
}

/// The result has `value` only with a type, and `file` only with `keeps_file`.
pub(super) async fn http(cx: &Cx, input: &Record, type_argument: Option<&Type>, keeps_file: bool) -> Res<Value> {
    let given = |name| Some(field(input, name)).filter(|value| !value.is_null()).cloned();
    let upload = given("upload").map(|_| file_of(input, "upload")).transpose()?;
    let call = HttpCall {
        method: text_of(input, "method")?.to_owned(),
        url: text_of(input, "url")?.to_owned(),
        headers: field(input, "headers").clone(),
        query: field(input, "query").clone(),
        body: given("body").map(HttpBody::Json).or(given("form").map(HttpBody::Form)).or(upload.map(HttpBody::Upload)),
        timeout_ms: amount_of(input, "requestTimeout")?,
        keeps_file,
    };
    let HttpReply { status, headers, text, unreadable, file } = cx.call(call).await?;
    let unreadable = unreadable.map(|what| format!("the reply is {what}, so read its `file` instead"));
    if let Some(reason) = unreadable.as_ref().filter(|_| type_argument.is_some()) {
        return Err(FlowError::validation(reason).with_details(json!({ "status": status })));
    }
    let value = type_argument.map(|ty| read_body(cx, &text, ty)).transpose().map_err(|error| {
        let body: String = text.chars().take(BODY_EXCERPT).collect();
        FlowError::validation(format!("the reply does not fit: {error}"))
            .with_details(json!({ "status": status, "body": body }))
    })?;
    let fields = [
        ("status", Some(Value::Int(status.into()))),
        ("headers", Some(Value::record(headers.into_iter().map(|(name, value)| (name, Value::string(value)))))),
        ("text", Some(unreadable.map_or_else(|| Value::string(text), |reason| Value::Unreadable(reason.into())))),
        ("file", file.map(|file| Value::File(Arc::new(file)))),
        ("value", value),
    ];
    cx.run.evaluator.sizes.check(Value::record(fields.into_iter().filter_map(|(name, value)| Some((name, value?)))))
}

fn read_body(cx: &Cx, text: &str, ty: &Type) -> Res<Value> {
    // An empty reply, as with status 204, is no value at all.
    let json = if text.trim().is_empty() { Value::Null } else { parse_json(text)? };
    Ok(validate(cx.program(), &json, ty, None)?)
}

async fn host_call(cx: &Cx, input: &Record, type_argument: Option<&Type>) -> Res<Value> {
    let (name, arguments) = (text_of(input, "name")?, field(input, "input").clone());
    // Only the node's own `timeout` limits it.
    let call = McpCall { server: McpServer::Host, tool: name.to_owned(), arguments, timeout_ms: 0 };
    let result = cx.call(call).await?.structured.unwrap_or_default();
    let value = type_argument.map(|ty| read_body(cx, &result.to_string(), ty)).transpose();
    let value =
        value.map_err(|error| FlowError::validation(format!("the result of `{name}` does not fit: {error}")))?;
    Ok(Value::record([("value", value.unwrap_or_default())]))
}

async fn approval(cx: &Cx, input: &Record) -> Res<Value> {
    let (message, details) = (text_of(input, "message")?.to_owned(), field(input, "details").to_json());
    let decision = cx.ask(message, details, amount_of(input, "maxWait")?).await?;
    Ok(Value::record([
        ("decision", Value::string(if decision.approved { "approved" } else { "rejected" })),
        ("by", decision.by.map(Value::string).unwrap_or_default()),
        ("comment", decision.comment.map(Value::string).unwrap_or_default()),
    ]))
}

async fn now(cx: &Cx) -> Res<Value> {
    let unix_ms = match cx.request(Request::Now).await {
        Outcome::Time(unix_ms) => unix_ms,
        other => return Err(other.into_error()),
    };
    let time = jiff::Timestamp::from_millisecond(unix_ms).map_err(|error| FlowError::validation(error.to_string()))?;
    Ok(Value::record([("iso", Value::string(format!("{time:.3}"))), ("unixMs", Value::Int(unix_ms))]))
}

pub(super) fn field<'a>(input: &'a Record, name: &str) -> &'a Value {
    input.get(name).unwrap_or(&Value::Null)
}

/// A count, or a duration in milliseconds.
pub(super) fn amount(value: &Value) -> Option<u64> {
    match *value {
        Value::Int(amount) | Value::Duration(amount) => amount.try_into().ok(),
        _ => None,
    }
}

pub(super) fn amount_of(input: &Record, name: &str) -> Res<u64> {
    amount(field(input, name)).ok_or_else(|| unexpected(field(input, name), &format!("`{name}`")))
}

pub(super) fn text_of<'a>(input: &'a Record, name: &str) -> Res<&'a str> {
    field(input, name).as_str().ok_or_else(|| unexpected(field(input, name), &format!("`{name}`")))
}

fn file_of(input: &Record, name: &str) -> Res<FileRef> {
    match field(input, name) {
        Value::File(file) => Ok(FileRef::clone(file)),
        other => Err(unexpected(other, &format!("`{name}`"))),
    }
}
