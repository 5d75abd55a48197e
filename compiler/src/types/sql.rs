//! Which of Flow's types go with which of a database's.

use flow_ir::{Dialect, SqlType, Type};

use super::{Class, cases, class};
use crate::db::Db;

/// Whether every value of `found` can be bound to such a parameter. SQLite keeps times and JSON as text.
pub(crate) fn binds_as(db: &dyn Db, found: &Type, parameter: &SqlType, dialect: Dialect) -> bool {
    let is_sqlite = dialect == Dialect::Sqlite;
    cases(db, found).into_iter().all(|case| match (parameter, class(db, case)) {
        (SqlType::Unknown | SqlType::Json, _)
        | (_, Class::Vague(_))
        | (SqlType::Bool, Class::Bool)
        | (SqlType::Int, Class::Int)
        | (SqlType::Float | SqlType::Decimal, Class::Int | Class::Float)
        | (SqlType::Decimal | SqlType::Text | SqlType::Date | SqlType::Interval, Class::String)
        | (SqlType::Time, Class::Time)
        | (SqlType::Interval, Class::Duration) => true,
        (SqlType::Bytes, Class::String) | (SqlType::Date, Class::Time) => !is_sqlite,
        (SqlType::Array(item), Class::List(own)) => {
            binds_as(db, &own, item, dialect) || matches!(case, Type::List(inner) if is_nested(inner))
        }
        (SqlType::Int, Class::Bool | Class::Duration)
        | (SqlType::Bool, Class::Int)
        | (SqlType::Time, Class::String | Class::Int | Class::Float)
        | (SqlType::Text, Class::Time | Class::List(_) | Class::Map(_) | Class::Other) => is_sqlite,
        _ => false,
    })
}

/// PostgreSQL's type of an array does not say how many dimensions it has.
fn is_nested(item: &Type) -> bool {
    matches!(item.required(), Type::List(_))
}

/// What [`binds_as`] accepts, for a message.
pub(crate) fn takes(parameter: &SqlType, dialect: Dialect) -> String {
    match parameter {
        SqlType::Decimal => "a number or its digits".to_owned(),
        SqlType::Bytes if dialect == Dialect::Sqlite => "bytes, as from `base64({{ text }})`,".to_owned(),
        SqlType::Date => "a date such as \"2026-03-01\"".to_owned(),
        SqlType::Interval => "`duration`".to_owned(),
        SqlType::Array(item) => format!("`[{}]`", item.read_as()),
        other => format!("`{}`", other.read_as()),
    }
}

/// Whether some value of such a column can be read as `wanted`.
pub(crate) fn reads_as(db: &dyn Db, column: &SqlType, wanted: &Type, dialect: Dialect) -> bool {
    let is_sqlite = dialect == Dialect::Sqlite;
    cases(db, wanted).into_iter().any(|case| match (column, class(db, case)) {
        _ if matches!(case, Type::Json | Type::Param | Type::Any) => true,
        (SqlType::Unknown | SqlType::Json, _)
        | (SqlType::Bool, Class::Bool)
        | (SqlType::Int | SqlType::Decimal, Class::Int | Class::Float)
        | (SqlType::Float, Class::Float)
        | (SqlType::Decimal | SqlType::Text | SqlType::Bytes | SqlType::Interval, Class::String)
        | (SqlType::Time | SqlType::Date, Class::Time | Class::String) => true,
        (SqlType::Array(item), Class::List(own)) => reads_as(db, item, &own, dialect) || is_nested(&own),
        (SqlType::Int, Class::Bool)
        | (SqlType::Bool, Class::Int)
        | (SqlType::Time | SqlType::Date, Class::Int | Class::Float)
        | (SqlType::Text, Class::Time | Class::List(_) | Class::Map(_) | Class::Other) => is_sqlite,
        _ => false,
    })
}
