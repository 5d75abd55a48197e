//! `inquire`: a typed question whose type is completed during the run, and the kinds that read a type.

use flow_ir::{Field, Program, Type, Value};
use flow_protocol::FlowError;

use super::{int, optional, strings};
use crate::model::Fields;
use crate::{Cx, Res, agent};

/// The type that stands for one of the `choices`.
const CHOICE: &str = "std#Choice";

pub(super) async fn run(cx: &Cx, fields: Fields<'_>, ty: Option<&Type>) -> Res<Value> {
    let ty = ty.map(|ty| completed(ty, cx.program(), fields));
    let is_assisted = !fields.list("tools").is_empty() || !fields.list("memory").is_empty();
    let mut input = fields.0.clone();
    if let Some(most) = fields.number::<usize>("maxCalls") {
        // One call is the answer. An agent needs the others for its rounds more than for repairs.
        let spare = most.saturating_sub(1);
        let within = |name, most: usize| most.min(fields.number(name).unwrap_or_default());
        let repairs = within("repairs", if is_assisted { spare / 3 } else { spare });
        input.insert("repairs".into(), int(repairs));
        input.insert("maxIterations".into(), int(within("maxIterations", spare - repairs)));
    }
    let answer = Box::pin(agent::run_builtin(cx, if is_assisted { "agent" } else { "llm" }, &input, ty.as_ref())).await;
    answer.map_err(|error| match fields.text("about") {
        Some(about) => FlowError { message: format!("{about}: {error}"), ..error },
        None => error,
    })
}

/// The standard library's reply types do not hold themselves, so this ends.
fn completed(ty: &Type, program: &Program, fields: Fields) -> Type {
    let names = |name| fields.list(name).iter().filter_map(Value::as_str);
    let complete = |ty| completed(ty, program, fields);
    match ty {
        Type::Named(key) if **key == *CHOICE => {
            let mut cases = Vec::from_iter(names("choices").map(|name| Type::StringLiteral(name.into())));
            if cases.len() == 1 { cases.remove(0) } else { Type::Union(cases.into()) }
        }
        Type::Named(key) => program.types.get(key).map_or(Type::Never, complete),
        Type::List(item) => Type::list(complete(item)),
        Type::Optional(inner) => complete(inner).optional(),
        Type::Map(item) => Type::record(names("keys").map(|key| Field::new(key, complete(item)))),
        Type::Record(own) => {
            let asked = own.iter().filter(|field| names("omit").all(|name| *name != *field.name));
            Type::record(asked.map(|field| Field { ty: complete(&field.ty), ..field.clone() }))
        }
        other => other.clone(),
    }
}

pub(super) fn labels(program: &Program, ty: Option<&Type>) -> Res<Value> {
    let (mut labels, mut pending) = (Vec::new(), vec![ty.unwrap_or(&Type::Json)]);
    while let Some(ty) = pending.pop() {
        match program.resolve(ty) {
            Type::StringLiteral(label) if labels.contains(label) => {}
            Type::StringLiteral(label) => labels.push(label.clone()),
            Type::Union(cases) => pending.extend(cases.iter().rev()),
            _ => {
                let example = r#"classifyDocuments<"invoice" | "receipt">"#;
                return Err(FlowError::configuration(format!("the labels must be string literals, as in `{example}`")));
            }
        }
    }
    Ok(Value::record([("labels", strings(labels))]))
}

pub(super) fn fields(program: &Program, ty: Option<&Type>) -> Res<Value> {
    let Some(Type::Record(fields)) = ty.map(|ty| program.resolve(ty)) else {
        let example = "mapColumns<{ id: string, amount: float }>";
        return Err(FlowError::configuration(format!("the target must be a record, as in `{example}`")));
    };
    let describe = |field: &Field| {
        let ty = program.resolve(&field.ty);
        Value::record([
            ("name", Value::String(field.name.clone())),
            ("type", Value::string(program.resolve(ty.required()).to_string())),
            ("required", Value::Bool(!matches!(ty, Type::Optional(_)))),
            ("description", optional(field.doc.clone())),
        ])
    };
    Ok(Value::record([("fields", Value::list(fields.iter().map(describe)))]))
}
