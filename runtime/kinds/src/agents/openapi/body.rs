//! A request's body, in the format that its operation takes.

use flow_ir::{ApiBody, ApiFormat, ApiStyle};
use flow_protocol::{FormPart, HttpBody};

use super::styles::{self, present};
use super::text::Text;
use super::{Operation, nulls};
use crate::declared::*;

/// The body, and its media type where the call would not choose the right one.
pub(super) fn build<'a>(operation: &'a Operation, arguments: &Record) -> Res<Option<(HttpBody, Option<&'a str>)>> {
    let Some(body) = &operation.locked.operation.body else { return Ok(None) };
    let value = match arguments.get("body").filter(|value| !value.is_null()) {
        Some(value) => nulls::as_sent(value, &body.schema, &operation.api.schemas),
        None if body.required => Value::Record(Arc::default()),
        None => return Ok(None),
    };
    let named = Some(body.media_type.as_str()).filter(|named| !named.contains('*'));
    Ok(Some(match (body.format, value) {
        (ApiFormat::Bytes, Value::File(file)) => (HttpBody::Upload(FileRef::clone(&file)), named),
        (ApiFormat::Json, value) | (ApiFormat::Text, value @ (Value::String(_) | Value::Secret(_))) => {
            (HttpBody::Json(value), named)
        }
        (ApiFormat::Form, Value::Record(fields)) => (HttpBody::Form(form(body, &fields)?), None),
        (ApiFormat::Multipart, Value::Record(fields)) => (HttpBody::Multipart(multipart(body, &fields)?), None),
        (format, value) => {
            let wanted = match format {
                ApiFormat::Bytes => "a file",
                ApiFormat::Text => "a string",
                _ => "a record",
            };
            return Err(FlowError::validation(format!("expected {wanted}, found {}", flow_eval::describe(&value))));
        }
    }))
}

/// A field as the document's `encoding` writes it. `None` is the default: a list repeats its name, and a record is JSON.
fn styled(body: &ApiBody, name: &str, value: &Value) -> Res<Option<Vec<(String, Value)>>> {
    let Some(encoding) = body.encoding.get(name) else { return Ok(None) };
    let is_json = encoding.media_type.as_ref().is_some_and(|named| named.ends_with("json"));
    let (style, explode) = match (encoding.style, encoding.explode) {
        _ if holds_file(value) => return Ok(None),
        _ if is_json && matches!(value, Value::List(_) | Value::Record(_)) => (ApiStyle::Json, false),
        (ApiStyle::Form, true) => return Ok(None),
        written => written,
    };
    let pairs = styles::pairs(name, value, style, explode)?.into_iter();
    pairs.map(|pair| Ok((pair.name.clone(), pair.value()?.into_value()))).collect::<Res<_>>().map(Some)
}

fn holds_file(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(|item| matches!(item, Value::File(_))),
        other => matches!(other, Value::File(_)),
    }
}

fn form(body: &ApiBody, fields: &Record) -> Res<Value> {
    let mut sent: IndexMap<String, Vec<Value>> = IndexMap::new();
    for (name, value) in present(fields) {
        match (styled(body, name, value)?, value) {
            (Some(pairs), _) => pairs.into_iter().for_each(|(name, value)| sent.entry(name).or_default().push(value)),
            (None, value) => {
                let items = if let Value::List(items) = value { &items[..] } else { std::slice::from_ref(value) };
                for item in items.iter().filter(|item| !item.is_null()) {
                    sent.entry(name.to_string()).or_default().push(Text::of(item)?.into_value());
                }
            }
        }
    }
    Ok(Value::record(sent.into_iter().map(|(name, values)| (name, Value::list(values)))))
}

fn multipart(body: &ApiBody, fields: &Record) -> Res<Vec<FormPart>> {
    let mut parts = Vec::new();
    for (name, value) in present(fields) {
        let media_type = body.encoding.get(&**name).and_then(|encoding| encoding.media_type.clone());
        for (name, value) in styled(body, name, value)?.unwrap_or_else(|| vec![(name.to_string(), value.clone())]) {
            for part in FormPart::of(&name, &value) {
                parts.push(FormPart { media_type: media_type.clone().or(part.media_type), ..part });
            }
        }
    }
    Ok(parts)
}
