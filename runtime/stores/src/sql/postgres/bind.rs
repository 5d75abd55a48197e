//! Values as parameters. They go as text, which the server reads as it would a constant of the parameter's type.

use std::error::Error;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::BytesMut;
use flow_ir::Value;
use flow_ir::sql_tokens::{Token, TokenKind};
use flow_protocol::{FlowError, SqlStatement};
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::error;
use crate::Res;

#[derive(Debug)]
pub(super) struct Parameter {
    bytes: Option<Vec<u8>>,
    is_binary: bool,
}

impl Parameter {
    pub fn binary(bytes: Vec<u8>) -> Parameter {
        Parameter { bytes: Some(bytes), is_binary: true }
    }
}

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(bytes) = &self.bytes else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if self.is_binary { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}

/// `unknown` leaves a type to the server. It finds none for the `$1` of `$1 is null`, where any will do.
pub(super) fn first_types(code: &[Token]) -> Vec<Type> {
    let is_tested = |at: usize| {
        let stands_alone = at > 0 && (code[at - 1].kind == TokenKind::Word || code[at - 1].is_any(&["(", ","]));
        let mut after = code[at + 1..].iter().filter(|token| !token.is("not"));
        stands_alone && after.next().is_some_and(|it| it.is("is")) && after.next().is_some_and(|it| it.is("null"))
    };
    let places = (0..code.len()).filter(|at| code[*at].kind == TokenKind::Placeholder);
    places.map(|at| if is_tested(at) { Type::TEXT } else { Type::UNKNOWN }).collect()
}

pub(super) async fn prepare(
    client: &Client,
    SqlStatement { sql, values }: &SqlStatement,
    code: &[Token<'_>],
) -> Res<(Statement, Vec<Parameter>)> {
    let mut prepared = client.prepare_typed(sql, &first_types(code)).await.map_err(error)?;
    if prepared.params().len() != values.len() {
        return Err(FlowError::validation("The statement has a placeholder with no value."));
    }
    // `text` is also the server's choice where nothing says, as in `select $1`, and a number must stay one.
    let own_type = |(ty, value): (&Type, &Value)| match value {
        _ if *ty != Type::TEXT => ty.clone(),
        Value::Bool(_) => Type::BOOL,
        Value::Int(_) => Type::INT8,
        Value::Float(_) => Type::FLOAT8,
        Value::Time(_) => Type::TIMESTAMPTZ,
        Value::Duration(_) => Type::INTERVAL,
        Value::List(_) | Value::Record(_) => Type::JSONB,
        _ => Type::TEXT,
    };
    let types = Vec::from_iter(prepared.params().iter().zip(values).map(own_type));
    if types != prepared.params() {
        prepared = client.prepare_typed(sql, &types).await.map_err(error)?;
    }
    let parameter = |(at, (ty, value)): (usize, (&Type, &Value))| match text(ty, value) {
        Ok(text) => Ok(Parameter { bytes: text.map(String::into_bytes), is_binary: false }),
        Err(reason) => Err(FlowError::validation(format!("Value {} {reason}.", at + 1))),
    };
    let parameters = types.iter().zip(values).enumerate().map(parameter).collect::<Res<_>>()?;
    Ok((prepared, parameters))
}

fn text(ty: &Type, value: &Value) -> Result<Option<String>, &'static str> {
    Ok(Some(match (ty.kind(), value) {
        (_, Value::Null) => return Ok(None),
        (Kind::Domain(inner), _) => return text(inner, value),
        _ if [Type::JSON, Type::JSONB].contains(ty) => value.to_json().to_string(),
        (Kind::Array(item), Value::List(items)) => array(item, items)?,
        (_, Value::String(text)) if *ty == Type::BYTEA => {
            let bytes = BASE64_STANDARD.decode(&**text).map_err(|_| "is for bytes, and is not in base64")?;
            format!("\\x{}", const_hex::encode(bytes))
        }
        (_, Value::String(text)) if text.contains('\0') => {
            return Err("has a NUL, which PostgreSQL's text cannot hold");
        }
        (_, Value::String(text)) => text.to_string(),
        (_, Value::Time(time)) => time.to_string(),
        (_, Value::Duration(millis)) => format!("{millis} milliseconds"),
        (_, other) => other.to_json().to_string(),
    }))
}

fn array(ty: &Type, items: &[Value]) -> Result<String, &'static str> {
    let each = items.iter().map(|item| match item {
        Value::List(inner) if ![Type::JSON, Type::JSONB].contains(ty) => array(ty, inner),
        _ => Ok(match text(ty, item)? {
            Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
            None => "NULL".to_owned(),
        }),
    });
    let delimiter = if *ty == Type::BOX { ";" } else { "," };
    Ok(format!("{{{}}}", each.collect::<Result<Vec<_>, _>>()?.join(delimiter)))
}
