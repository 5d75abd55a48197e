//! The kinds of `control.flow`, but for `switch`, which the machine's core runs.

mod exec;
mod http;
mod links;
mod text;

use flow_protocol::{McpCall, McpServer};

pub(crate) use self::exec::exec;
pub(crate) use self::http::{BODY_EXCERPT, http};
pub(crate) use self::text::{encoding_of, read_text, text_file, write_text};
use crate::declared::*;

pub(crate) async fn fail(_: &Cx, args: args::Fail<'_>) -> Res<()> {
    let error_type = serde_json::from_value(args.error_type.as_str().into());
    Err(FlowError::new(error_type.map_err(|_| damaged("an unknown `errorType`"))?, args.message))
}

pub(crate) async fn approval(cx: &Cx, args: args::Approval<'_>) -> Res<results::Approval> {
    let details = args.details.map(|details| details.to_json()).unwrap_or_default();
    let decision = cx.ask(args.message.to_owned(), details, args.max_wait).await?;
    Ok(results::Approval {
        decision: if decision.approved { "approved" } else { "rejected" }.into(),
        by: decision.by.map(Into::into),
        comment: decision.comment.map(Into::into),
    })
}

pub(crate) async fn sleep(cx: &Cx, args: args::Sleep) -> Res<()> {
    cx.sleep(args.duration).await
}

pub(crate) async fn now(cx: &Cx) -> Res<OrMock<results::Now>> {
    let unix_ms = cx.now().await?;
    let time = jiff::Timestamp::from_millisecond(unix_ms).map_err(|error| FlowError::validation(error.to_string()))?;
    let iso = format!("{time:.3}");
    if cx.program().edition.is_first() {
        // Its result has no `time`, which would show wherever the whole of it is sent.
        return Ok(OrMock::Mock(Value::record([("iso", Value::string(iso)), ("unixMs", Value::Int(unix_ms))])));
    }
    let time = flow_ir::Time::from_millis(unix_ms).ok_or_else(|| FlowError::validation("the clock is out of range"))?;
    Ok(OrMock::Real(results::Now { iso: iso.into(), unix_ms, time: Value::Time(time) }))
}

pub(crate) async fn host_call(cx: &Cx, args: args::HostCall<'_>, ty: Option<&Type>) -> Res<results::HostCall> {
    let (name, arguments) = (args.name, args.input.cloned().unwrap_or_default());
    // Only the node's own `timeout` limits it.
    let call = McpCall { server: McpServer::Host, tool: name.to_owned(), arguments, timeout_ms: 0 };
    let result = cx.call(call).await?.structured.unwrap_or_default();
    let value = ty.map(|ty| http::read_body(cx, &result.to_string(), ty)).transpose();
    let value =
        value.map_err(|error| FlowError::validation(format!("the result of `{name}` does not fit: {error}")))?;
    Ok(results::HostCall { value: value.unwrap_or_default() })
}
