//! A reply's rows as records. Where a database has no type for what `<T>` wants, the value is read from the one it has.

use flow_eval::parse_json;
use flow_ir::{Program, SqlType, Time};
use flow_protocol::SqlReply;

use crate::declared::*;

pub(super) fn read(cx: &Cx, reply: &SqlReply, ty: Option<&Type>) -> Res<Vec<Value>> {
    let program = cx.program();
    let names = || reply.columns.iter().map(|(name, _)| name.as_str());
    let wanted: Vec<(Name, &Type)> = match ty.map(|ty| program.resolve(ty)) {
        Some(Type::Record(fields)) => fields.iter().map(|field| (field.name.clone(), &field.ty)).collect(),
        Some(Type::Map(item)) => names().map(|name| (name.into(), &**item)).collect(),
        _ => names().map(|name| (name.into(), &Type::Json)).collect(),
    };
    let place = |(name, _): &(Name, &Type)| {
        let mut places = names().enumerate().filter(|(_, own)| *own == &**name).map(|(at, _)| at);
        match (places.next(), places.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), _) => Err(format!("two columns are named `{name}`; rename one with `as`")),
            (None, _) => Err(format!("there is no column `{name}` among [{}]", Vec::from_iter(names()).join(", "))),
        }
    };
    let places = wanted.iter().map(place).collect::<Result<Vec<_>, _>>().map_err(FlowError::validation)?;
    cx.count_steps((reply.rows.len() * wanted.len()) as u64);
    // Its copies share its keys.
    let blank = Record::from_iter(wanted.iter().map(|(name, _)| (name.clone(), Value::Null)));
    let mut rows = Vec::with_capacity(reply.rows.len());
    for row in &reply.rows {
        let mut record = blank.clone();
        for ((field, (name, ty)), at) in record.values_mut().zip(&wanted).zip(&places) {
            let own = row.get(*at).ok_or_else(FlowError::wrong_outcome)?;
            *field = cell(program, own, &reply.columns[*at].1, ty)
                .map_err(|error| FlowError::validation(format!("`{name}` of row {}: {error}", rows.len() + 1)))?;
        }
        rows.push(Value::Record(Arc::new(record)));
    }
    fitted(cx, rows, ty)
}

pub(super) fn fitted(cx: &Cx, rows: Vec<Value>, ty: Option<&Type>) -> Res<Vec<Value>> {
    let fit = |(at, row): (usize, Value)| {
        validate(cx.program(), &row, ty.unwrap_or(&Type::Json), None)
            .map_err(|mismatch| FlowError::validation(format!("row {} does not fit its type: {mismatch}", at + 1)))
    };
    rows.into_iter().enumerate().map(fit).collect()
}

/// What cannot be read as `wanted` stays as it is, and validation then names it.
fn cell(program: &Program, cell: &Json, column: &SqlType, wanted: &Type) -> Res<Value> {
    let wanted = program.resolve(program.resolve(wanted).required());
    let read = match (cell, column, wanted) {
        (Json::Array(items), SqlType::Array(inner), _) => {
            let wanted = if let Type::List(item) = wanted { &**item } else { &Type::Json };
            let item = |it: &Json| self::cell(program, it, if it.is_array() { column } else { inner }, wanted);
            Some(Value::list(items.iter().map(item).collect::<Res<Vec<_>>>()?))
        }
        (Json::String(text), SqlType::Json, Type::String) => parse_json(text).ok().filter(|it| it.as_str().is_some()),
        (Json::String(text), SqlType::Json, _)
        | (Json::String(text), SqlType::Text | SqlType::Unknown, Type::Record(_) | Type::List(_) | Type::Map(_)) => {
            Some(parse_json(text)?)
        }
        (Json::String(digits), SqlType::Decimal, Type::Int(_)) => {
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits.as_str(), ""));
            whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0')).map(Value::Int)
        }
        (Json::String(digits), SqlType::Decimal, Type::Float(_)) => {
            digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)
        }
        (Json::Number(number), SqlType::Decimal, Type::String) => Some(Value::string(number.to_string())),
        (Json::Number(number), _, Type::Bool) | (Json::Number(number), SqlType::Bool, Type::Json) => {
            number.as_u64().filter(|number| *number <= 1).map(|number| Value::Bool(number == 1))
        }
        (Json::String(text), _, Type::Time) => time(text).map(Value::Time),
        _ => None,
    };
    Ok(read.unwrap_or_else(|| Value::from_json(cell)))
}

/// As for SQLite's own functions, a time with no offset is in UTC, and a date is its midnight.
fn time(text: &str) -> Option<Time> {
    let text = text.replacen(' ', "T", 1);
    ["", "Z", ":00Z", "T00:00:00Z"].into_iter().find_map(|rest| Time::parse(&format!("{text}{rest}")))
}
