//! `inquire`: a typed question whose type is completed during the run.

use flow_ir::{Field, Program};

use crate::agents::Task;
use crate::declared::*;
use crate::models;

/// The type that stands for one of the `choices`.
const CHOICE: &str = "std#Choice";

pub(crate) async fn inquire(cx: &Cx, args: args::Inquire<'_>, ty: Option<&Type>) -> Res<results::Inquire> {
    let ty = ty.map(|ty| completed(ty, cx.program(), &args));
    let args::Inquire { ai, prompt, complete, agent_fields: mut fields, .. } = args;
    let is_assisted = !fields.tools.is_empty() || !fields.memory.is_empty();
    if let Some(most) = args.max_calls {
        // One call is the answer. An agent needs the others for its rounds more than for repairs.
        let spare = (most as u64).saturating_sub(1);
        fields.repairs = fields.repairs.min(if is_assisted { spare / 3 } else { spare });
        fields.max_iterations = fields.max_iterations.min(spare - fields.repairs);
    }
    let value = if is_assisted {
        let agent = Task { ty: ty.as_ref(), complete, ..Task::new(cx.node_name(), fields, ai, prompt) };
        Box::pin(agent.run(cx)).await.map(|result| result.value)
    } else {
        let args::AgentFields { system_prompt, history, attachments, sampling, stream, pii, repairs, .. } = fields;
        let llm =
            args::Llm { ai, prompt, system_prompt, history, attachments, images: None, sampling, stream, pii, repairs };
        Box::pin(models::ask(cx, llm, ty.as_ref(), complete)).await.map(|result| result.value)
    };
    value.map(|value| results::Inquire { value }).map_err(|error| match args.about {
        Some(about) => FlowError { message: format!("{about}: {error}"), ..error },
        None => error,
    })
}

/// The standard library's reply types do not hold themselves, so this ends.
fn completed(ty: &Type, program: &Program, args: &args::Inquire) -> Type {
    let complete = |ty| completed(ty, program, args);
    match ty {
        Type::Named(key) if **key == *CHOICE => {
            let mut cases = Vec::from_iter(args.choices.iter().map(|name| Type::StringLiteral(name.into())));
            if cases.len() == 1 { cases.remove(0) } else { Type::Union(cases.into()) }
        }
        Type::Named(key) => program.types.get(key).map_or(Type::Never, complete),
        Type::List(item) => Type::list(complete(item)),
        Type::Optional(inner) => complete(inner).optional(),
        Type::Map(item) => Type::record(args.keys.iter().map(|key| Field::new(key, complete(item)))),
        Type::Record(own) => {
            let asked = own.iter().filter(|field| args.omit.iter().all(|name| *name != *field.name));
            Type::record(asked.map(|field| Field { ty: complete(&field.ty), ..field.clone() }))
        }
        other => other.clone(),
    }
}
