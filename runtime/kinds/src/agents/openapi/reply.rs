//! From an operation's reply to a node's result.

use flow_eval::{Mismatch, Step, parse_json};
use flow_ir::{ApiFormat, Program, with_stack};
use flow_protocol::HttpReply;

use super::Operation;
use crate::control::BODY_EXCERPT;
use crate::declared::*;

/// The reply's content. Text that should have been JSON is an error.
pub(crate) fn parsed(operation: &Operation, reply: &HttpReply) -> Res<Value> {
    let format = operation.locked.operation.result.as_ref().map(|result| result.format);
    match (&reply.unreadable, format) {
        (Some(what), _) => Err(FlowError::validation(format!("it is {what}"))),
        (None, Some(ApiFormat::Text)) => Ok(Value::string(reply.text.as_str())),
        // An empty reply, as with status 204, is no value at all.
        (None, _) if reply.text.trim().is_empty() => Ok(Value::Null),
        (None, _) => parse_json(&reply.text),
    }
}

/// `ty` is the node's own, whose records list only the fields that the flow reads.
pub(crate) fn for_node(cx: &Cx, operation: &Operation, reply: HttpReply, ty: &Type) -> Res<Value> {
    let Type::Record(fields) = cx.program().resolve(ty) else { return Err(damaged("an operation with no result")) };
    let wanted = fields.iter().find(|field| &*field.name == "value").map(|field| &field.ty);
    let value = wanted.map(|ty| read_value(cx.program(), operation, &reply, ty)).transpose().map_err(|error| {
        let body: String = reply.text.chars().take(BODY_EXCERPT).collect();
        FlowError::validation(format!("the reply to `{}` does not fit flow.lock: {error}", operation.title()))
            .with_details(json!({ "status": reply.status, "body": body }))
    })?;
    let headers = reply.headers.into_iter().map(|(name, value)| (name, Value::string(value)));
    let fields = [
        ("status", Some(Value::Int(reply.status.into()))),
        ("headers", Some(Value::record(headers))),
        ("value", value),
        ("file", reply.file.map(|file| Value::File(Arc::new(file)))),
    ];
    cx.evaluator().sizes.check(Value::record(fields.into_iter().filter_map(|(name, value)| Some((name, value?)))))
}

fn read_value(program: &Program, operation: &Operation, reply: &HttpReply, ty: &Type) -> Res<Value> {
    let value = match (parsed(operation, reply), ty.required()) {
        // A write has been made by now, so it does not fail over a reply of which the flow may read nothing.
        (Err(_), Type::Json) if reply.unreadable.is_some() => Value::Null,
        (Err(_), Type::Json | Type::String) if reply.unreadable.is_none() => Value::string(reply.text.as_str()),
        (value, _) => value?,
    };
    Ok(hold(program, &value, ty).map_err(|mismatch| mismatch.under(Step::Key("value".into())))?)
}

/// Fits the fields that `ty` lists, and keeps the others as they came.
fn hold(program: &Program, value: &Value, ty: &Type) -> Result<Value, Mismatch> {
    let part = |value: &Value, ty: &Type, step: Step| hold(program, value, ty).map_err(|error| error.under(step));
    with_stack(|| match (program.resolve(ty), value) {
        (Type::Json, _) | (Type::Optional(_), Value::Null) => Ok(value.clone()),
        (Type::Optional(inner), _) => hold(program, value, inner),
        (Type::List(item), Value::List(items)) => {
            let each = items.iter().enumerate().map(|(index, value)| part(value, item, Step::Index(index)));
            Ok(Value::List(Arc::new(each.collect::<Result<_, _>>()?)))
        }
        (Type::Map(item), Value::Record(entries)) => {
            let mut held = Record::clone(entries);
            for (index, (key, value)) in entries.iter().enumerate() {
                held[index] = part(value, item, Step::Key(key.clone()))?;
            }
            Ok(Value::Record(held.into()))
        }
        (Type::Record(fields), Value::Record(given)) => {
            let mut held = Record::clone(given);
            for field in fields.iter() {
                let step = || Step::Key(field.name.clone());
                let value = match given.get(&field.name) {
                    Some(value) => part(value, &field.ty, step())?,
                    None => hold(program, &Value::Null, &field.ty)
                        .map_err(|_| Mismatch::missing(&field.ty).under(step()))?,
                };
                held.insert(field.name.clone(), value);
            }
            Ok(Value::Record(held.into()))
        }
        (Type::Union(cases), Value::List(_) | Value::Record(_)) => {
            let first = cases.iter().find_map(|case| hold(program, value, case).ok());
            first.map_or_else(|| validate(program, value, ty, None), Ok)
        }
        _ => validate(program, value, ty, None),
    })
}
