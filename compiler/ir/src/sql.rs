//! What a database says of a statement, and the types of its values.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Type;

/// A statement as its database describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedStatement {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<SqlType>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<LockedColumn>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: SqlType,
    /// Only a column that is sure never to be `NULL` lacks this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nullable: bool,
    /// The database's own name for its type, and its comment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub doc: String,
}

/// The types of the databases, by how their values are read and bound.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SqlType {
    Bool,
    Int,
    Float,
    /// An exact number, as its digits.
    Decimal,
    /// Also every type that has no case of its own, as the database writes it.
    Text,
    /// In base64.
    Bytes,
    Time,
    Date,
    Interval,
    Json,
    Array(Box<SqlType>),
    /// The database does not say, as with SQLite's expressions.
    Unknown,
}

impl SqlType {
    /// What it is read as where no `<T>` says.
    pub fn read_as(&self) -> Type {
        match self {
            SqlType::Bool => Type::Bool,
            SqlType::Int => Type::INT,
            SqlType::Float => Type::FLOAT,
            SqlType::Decimal | SqlType::Text | SqlType::Bytes | SqlType::Date | SqlType::Interval => Type::String,
            SqlType::Time => Type::Time,
            SqlType::Json | SqlType::Unknown => Type::Json,
            SqlType::Array(item) => Type::list(item.read_or_null()),
        }
    }

    /// `json` has `null` among its values already.
    pub fn read_or_null(&self) -> Type {
        match self.read_as() {
            Type::Json => Type::Json,
            other => other.optional(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Sqlite,
}

impl Dialect {
    /// Of a kind of resource, if it is a SQL database.
    pub fn of(kind: &str) -> Option<Dialect> {
        match kind {
            "postgres" => Some(Dialect::Postgres),
            "sqlite" => Some(Dialect::Sqlite),
            _ => None,
        }
    }

    /// The first is number 1.
    pub fn placeholder(self, number: usize) -> impl fmt::Display {
        format!("{}{number}", if self == Dialect::Postgres { '$' } else { '?' })
    }
}
