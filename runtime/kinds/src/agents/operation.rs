//! An operation of an `openapi` resource as a tool: what a model is told of it, and what it gets back.

use flow_ir::{Expr, Param, Program, Target};

use super::guardrail::Subject;
use super::openapi::{self, Operation};
use super::policy;
use crate::declared::*;

/// Anthropic's limit on an argument's name.
const NAME_CHARS: usize = 64;
/// Azure's limit on a tool's description.
const DESCRIPTION_CHARS: usize = 1024;

/// Runs a node that calls one operation.
pub(super) async fn call_from_node(cx: &Cx, operation: &Operation, arguments: &Record, ty: &Type) -> Res<Value> {
    let cx = policy::admit(cx, &Subject::operation(operation)?, arguments).await?;
    if let Some(result) = cx.mocked(|| target(operation), arguments) {
        return result;
    }
    openapi::for_node(&cx, operation, operation.call(&cx, arguments).await?, ty)
}

pub(super) fn target(operation: &Operation) -> Target {
    Target::McpTool(operation.service.key.clone(), operation.name.clone())
}

pub(super) fn description(operation: &Operation) -> String {
    let locked = &operation.locked.operation;
    let described = if locked.description.is_empty() { locked.route() } else { locked.description.clone() };
    let warning = if locked.deprecated { "Deprecated. " } else { "" };
    warning.chars().chain(described.chars()).take(DESCRIPTION_CHARS).collect()
}

/// Without those that the resource gives, which a model must not replace.
pub(super) fn params(operation: &Operation) -> Res<Vec<Param>> {
    let mut params = Vec::new();
    for field in operation.locked.fields.iter() {
        let default = matches!(field.ty, Type::Optional(_)).then_some(Expr::NULL);
        // A model gives no secret.
        let ty = match field.ty.required() {
            Type::Union(cases) if cases.contains(&Type::Secret) && default.is_some() => Type::String.optional(),
            Type::Union(cases) if cases.contains(&Type::Secret) => Type::String,
            _ => field.ty.clone(),
        };
        if !operation.is_given(&field.name)? {
            params.push(Param { name: field.name.clone(), ty, default, doc: field.doc.clone() });
        }
    }
    Ok(params)
}

/// The parameters under names that every provider takes: `filter[name]` is `filter_name_`.
pub(super) fn renamed(params: &[Param]) -> Vec<Param> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    let mut taken: IndexSet<String> = params.iter().map(|param| param.name.to_string()).collect();
    let rename = |param: &Param| {
        if (1..=NAME_CHARS).contains(&param.name.len()) && param.name.chars().all(is_allowed) {
            return param.clone();
        }
        let stem = param.name.chars().map(|character| if is_allowed(character) { character } else { '_' });
        let stem: String = stem.take(NAME_CHARS - 6).collect();
        let (mut name, mut number) = (stem.clone(), 1);
        while name.is_empty() || !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        Param { name: name.into(), ..param.clone() }
    };
    params.iter().map(rename).collect()
}

/// Undoes [`renamed`] in a model's arguments.
pub(super) fn restore_names(params: &[Param], given: &mut serde_json::Map<String, Json>) {
    for (shown, param) in renamed(params).iter().zip(params).filter(|(shown, param)| shown.name != param.name) {
        if let Some(value) = given.remove(&*shown.name) {
            given.insert(param.name.to_string(), value);
        }
    }
}

/// A value that a `toolInstance` fixes. It may have a secret wherever the document wants a string.
pub(super) fn fixed(program: &Program, value: &Value, ty: &Type) -> Result<Value, flow_eval::Mismatch> {
    fn shown(value: &Value) -> Value {
        flow_ir::with_stack(|| match value {
            Value::Secret(secret) => Value::string(secret.to_string()),
            Value::List(items) => Value::list(items.iter().map(shown)),
            Value::Record(fields) => Value::record(fields.iter().map(|(name, item)| (name.clone(), shown(item)))),
            other => other.clone(),
        })
    }
    validate(program, &shown(value), ty, None).map(|_| value.clone())
}

/// What the service said, with the text for a model where that is not the value's own.
pub(super) async fn call(cx: &Cx, operation: &Operation, arguments: &Record) -> Res<(Value, Option<String>)> {
    let reply = operation.call(cx, arguments).await?;
    let status = reply.status;
    Ok(match (openapi::parsed(operation, &reply), reply.file, reply.unreadable) {
        (_, Some(file), _) => (Value::File(Arc::new(file)), None),
        (_, None, Some(what)) => {
            (Value::Null, Some(format!("The service answered {status}, and the reply is {what}.")))
        }
        _ if reply.text.trim().is_empty() => {
            (Value::Null, Some(format!("The service answered {status}, with no content.")))
        }
        (Ok(value), ..) => (value, None),
        (Err(_), ..) => (Value::string(reply.text), None),
    })
}
