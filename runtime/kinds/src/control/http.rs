//! `http`.

use flow_eval::parse_json;
use flow_protocol::{HttpBody, HttpCall, HttpReply};

use crate::declared::*;

/// The most characters of a reply that an error's `details` keep.
const BODY_EXCERPT: usize = 10_000;

/// The result has `value` only with a type, and `file` only with `keeps_file`.
pub(crate) async fn http(cx: &Cx, args: args::Http<'_>, ty: Option<&Type>, keeps_file: bool) -> Res<Value> {
    let form = args.form.map(|form| HttpBody::Form(form.to_value()));
    let upload = args.upload.map(|file| HttpBody::Upload(FileRef::clone(file)));
    let call = HttpCall {
        method: args.method.as_str().to_owned(),
        url: args.url.to_owned(),
        headers: args.headers.to_value(),
        query: args.query.to_value(),
        body: args.body.cloned().map(HttpBody::Json).or(form).or(upload),
        timeout_ms: args.request_timeout,
        keeps_file,
    };
    let HttpReply { status, headers, text, unreadable, file } = cx.call(call).await?;
    let unreadable = unreadable.map(|what| format!("the reply is {what}, so read its `file` instead"));
    if let Some(reason) = unreadable.as_ref().filter(|_| ty.is_some()) {
        return Err(FlowError::validation(reason).with_details(json!({ "status": status })));
    }
    let value = ty.map(|ty| read_body(cx, &text, ty)).transpose().map_err(|error| {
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
    cx.evaluator().sizes.check(Value::record(fields.into_iter().filter_map(|(name, value)| Some((name, value?)))))
}

pub(super) fn read_body(cx: &Cx, text: &str, ty: &Type) -> Res<Value> {
    // An empty reply, as with status 204, is no value at all.
    let json = if text.trim().is_empty() { Value::Null } else { parse_json(text)? };
    Ok(validate(cx.program(), &json, ty, None)?)
}
