//! `http`.

use flow_eval::parse_json;
use flow_protocol::{FormPart, HttpBody, HttpCall, HttpReply};

use super::links::links;
use crate::declared::*;

/// The most characters of a reply that an error's `details` keep.
pub(crate) const BODY_EXCERPT: usize = 10_000;

/// The result has `value` only with a type, `file` only with `keeps_file`, and `links` only with `keeps_links`.
pub(crate) async fn http(
    cx: &Cx,
    args: args::Http<'_>,
    ty: Option<&Type>,
    keeps_file: bool,
    keeps_links: bool,
) -> Res<Value> {
    let form = args.form.map(|form| HttpBody::Form(form.to_value()));
    let upload = args.upload.map(|file| HttpBody::Upload(FileRef::clone(file)));
    let multipart = args.multipart.map(|form| {
        HttpBody::Multipart(form.record().iter().flat_map(|(name, value)| FormPart::of(name, value)).collect())
    });
    let call = HttpCall {
        method: args.method.as_str().to_owned(),
        headers: args.headers.to_value(),
        query: args.query.to_value(),
        body: args.body.cloned().map(HttpBody::Json).or(form).or(upload).or(multipart),
        auth: crate::oauth::read_auth(args.auth)?,
        timeout_ms: args.request_timeout,
        keeps_file,
        ..HttpCall::default()
    };
    let call = match args.url {
        Value::Secret(url) => call.at(url),
        Value::String(url) => HttpCall { url: url.to_string(), ..call },
        other => return Err(unexpected(other, "`url`")),
    };
    let asked = keeps_links.then(|| call.url.clone());
    let HttpReply { status, headers, text, unreadable, file, link_base } = cx.call(call).await?;
    let links = asked.map(|asked| links(headers.get("link").map_or("", String::as_str), &link_base.unwrap_or(asked)));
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
        ("links", links),
        ("value", value),
    ];
    cx.evaluator().sizes.check(Value::record(fields.into_iter().filter_map(|(name, value)| Some((name, value?)))))
}

pub(super) fn read_body(cx: &Cx, text: &str, ty: &Type) -> Res<Value> {
    // An empty reply, as with status 204, is no value at all.
    let json = if text.trim().is_empty() { Value::Null } else { parse_json(text)? };
    Ok(validate(cx.program(), &json, ty, None)?)
}
