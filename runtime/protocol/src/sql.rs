//! Statements for a user's own tables.

use flow_ir::{LockedStatement, SqlType, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Store;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SqlCall {
    pub store: Store,
    pub mode: SqlMode,
    pub statements: Vec<SqlStatement>,
    pub max_rows: u64,
    /// With this, rows past it or past `max_rows` are left out. Without it, too many rows fail the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_at_bytes: Option<u64>,
    pub timeout_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SqlMode {
    /// Runs one statement, and the database refuses any change.
    Query,
    /// Runs the statements in one transaction.
    Execute,
    /// Runs nothing.
    Describe,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlStatement {
    pub sql: String,
    /// One for each placeholder. None is a secret, a file or a resource.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SqlReply {
    /// Of the last statement that has any, by name.
    pub columns: Vec<(String, SqlType)>,
    /// What JSON would round is text: a decimal, a float that is not finite, and the document of a JSON column.
    pub rows: Vec<Vec<Json>>,
    /// The rows that were inserted, changed or deleted.
    pub count: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
    /// It is the reply to a write, which a resumed run must not make again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_committed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub described: Option<Box<LockedStatement>>,
}

impl SqlCall {
    pub fn new(store: Store, mode: SqlMode, statements: Vec<SqlStatement>, timeout_ms: u64) -> SqlCall {
        SqlCall { store, mode, statements, max_rows: 0, cut_at_bytes: None, timeout_ms }
    }
}
