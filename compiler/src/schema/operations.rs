//! The fields and the result of a web service's operation.

use std::sync::Arc;

use flow_ir::{ApiBody, ApiFormat, ApiOperation, Field, Type};

use super::FindSchema;
use super::shared::{Purpose, type_of};

/// The parts that the result may have, and the body, and the parameters together.
const PARTS: usize = 2_500;

/// Its parameters, and then its `body`.
pub fn operation_fields<'a>(operation: &'a ApiOperation, find: FindSchema<'a>) -> Arc<[Field]> {
    let field = |name: &str, ty: Type, required: bool, description: &str| Field {
        name: name.into(),
        ty: if required { ty } else { ty.optional() },
        doc: (!description.is_empty()).then(|| description.into()),
    };
    let share = PARTS / operation.parameters.len().max(1);
    let parameters = operation.parameters.iter().map(|parameter| {
        let ty = type_of(&parameter.schema, Purpose::Request, share, find);
        let takes_secret = *ty.required() == Type::String && may_be_credential(&parameter.name);
        let ty = if takes_secret { Type::union(&[Type::String, Type::Secret]) } else { ty };
        // A parameter that is `null` is left out, which a required one may not be.
        field(parameter.field(), ty.required().clone(), parameter.required, &parameter.description)
    });
    let body = operation.body.iter().map(|it| field("body", body(it, find), it.required, &it.description));
    parameters.chain(body).collect()
}

fn body<'a>(body: &'a ApiBody, find: FindSchema<'a>) -> Type {
    let form = |purpose: Purpose, anything: Type| {
        let ty = type_of(&body.schema, purpose, PARTS, find);
        let has_fields = |ty: &Type| matches!(ty, Type::Record(_)) || matches!(ty, Type::Map(it) if **it != Type::Json);
        match ty.required() {
            Type::Union(cases) if cases.iter().all(has_fields) => Type::Union(cases.clone()),
            ty if has_fields(ty) => ty.clone(),
            _ => Type::Map(Arc::new(anything)),
        }
    };
    match body.format {
        ApiFormat::Json => type_of(&body.schema, Purpose::Request, PARTS, find),
        ApiFormat::Form => form(Purpose::Request, Type::Json),
        ApiFormat::Multipart => with_open_files(form(Purpose::Upload, plain_part())),
        ApiFormat::Text => Type::String,
        ApiFormat::Bytes => Type::File,
    }
}

/// Many documents have a key as an ordinary parameter, such as Slack's `token`.
fn may_be_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["token", "key", "secret", "password"].iter().any(|word| name.ends_with(word))
}

fn plain_part() -> Type {
    Type::union(&[Type::File, Type::String, Type::INT, Type::FLOAT, Type::Bool])
}

/// A part that may be anything may be a file, as Telegram's `document` is.
fn with_open_files(form: Type) -> Type {
    let Type::Record(fields) = &form else { return form };
    let open = Type::union(&[plain_part(), Type::list(Type::Json), Type::Map(Arc::new(Type::Json))]);
    Type::record(fields.iter().map(|field| match &field.ty {
        Type::Json => Field { ty: open.clone(), ..field.clone() },
        Type::Optional(inner) if **inner == Type::Json => Field { ty: open.clone().optional(), ..field.clone() },
        _ => field.clone(),
    }))
}

/// `status` and `headers`, with `value`, or with `file` for bytes.
pub fn operation_result<'a>(operation: &'a ApiOperation, find: FindSchema<'a>) -> Type {
    let content = match &operation.result {
        None => Field::new("value", Type::Json.optional()),
        Some(result) if result.format == ApiFormat::Bytes => Field::new("file", Type::File),
        Some(result) => {
            let ty = type_of(&result.schema, Purpose::Reply, PARTS, find);
            Field::new("value", if result.optional { ty.optional() } else { ty })
        }
    };
    Type::record([Field::new("status", Type::INT), Field::new("headers", Type::Map(Arc::new(Type::String))), content])
}
