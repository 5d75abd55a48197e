//! A user's own statements, on PostgreSQL and SQLite.

mod nulls;
mod postgres;
mod sqlite;

use std::time::Duration;

use flow_ir::sql_tokens::{Token, code};
use flow_ir::{Dialect, format_duration};
use flow_os::{SIZE_LIMIT, too_large};
use flow_protocol::{FlowError, SqlCall, SqlMode, SqlReply, Store};
use serde_json::Value as Json;

use crate::{Res, Reveal, Stores, transient};

/// What a cell counts for beside its bytes, as an item of a value does.
const CELL_BYTES: usize = 32;
/// How long a process waits, as it ends, for servers to be told of its cancelled statements.
const CANCEL_LIMIT: Duration = Duration::from_secs(2);
const READ_ONLY: &str = "A query only reads and gives rows. Use `execute` for anything else.";

impl Stores {
    /// Dropping the future stops the statement. Errors may quote a server, so the caller scrubs them.
    pub async fn sql(&self, call: &SqlCall, reveal: &Reveal<'_>) -> Res<SqlReply> {
        let work = async {
            match &call.store {
                Store::Postgres { url } => {
                    refuse_transaction_control(call, Dialect::Postgres)?;
                    let pool = self.shared(&call.store).pool(reveal(url)?.trim())?;
                    Box::pin(postgres::perform(&pool, call, self.at_work.subscribe())).await
                }
                Store::Sqlite { path: Some(path) } => {
                    refuse_transaction_control(call, Dialect::Sqlite)?;
                    sqlite::perform(path.into(), call.clone()).await
                }
                _ => Err(FlowError::configuration("SQL needs a `postgres`, or a `sqlite` with a `path`.")),
            }
        };
        let reply = work.await.map_err(|error| self.named(&call.store, error))?;
        Ok(SqlReply { is_committed: call.mode == SqlMode::Execute, ..reply })
    }

    /// A server goes on with a statement whose client has gone, unless it is told.
    pub async fn finish_cancelling(&self) {
        drop(tokio::time::timeout(CANCEL_LIMIT, self.at_work.closed()).await);
    }
}

/// A `commit` in a list would keep the statements before it, whatever became of the rest.
fn refuse_transaction_control(call: &SqlCall, dialect: Dialect) -> Res<()> {
    for statement in &call.statements {
        let code = code(&statement.sql, dialect);
        let ends_transaction = match Vec::from_iter(code.iter().skip_while(|token| token.is(";")).take(3))[..] {
            [] => return Err(FlowError::validation("The statement is empty.")),
            [first, second, ..] if first.is("prepare") => second.is("transaction"),
            [first, ref rest @ ..] if first.is("rollback") => !rest.iter().any(|token| token.is("to")),
            [first, ..] => first.is_any(&["begin", "start", "commit", "end", "abort"]),
        };
        if ends_transaction {
            return Err(FlowError::validation(match call.mode {
                SqlMode::Execute => "Flow begins and ends the transaction. List its statements in one `execute`.",
                _ => READ_ONLY,
            }));
        }
    }
    Ok(())
}

fn changes_rows(code: &[Token]) -> bool {
    matches!(flow_ir::sql_tokens::verb(code), Some("insert" | "update" | "delete" | "merge" | "replace"))
}

/// Says which statement of several failed.
fn in_statement(call: &SqlCall, position: usize, error: FlowError) -> FlowError {
    match call.statements.len() {
        1 => error,
        all => FlowError { message: format!("Statement {} of {all}: {}", position + 1, error.message), ..error },
    }
}

fn too_slow(call: &SqlCall) -> FlowError {
    let limit = format_duration(i64::try_from(call.timeout_ms).unwrap_or(i64::MAX));
    transient(format!("The statement was stopped at its time limit of {limit}."))
}

fn float(number: f64) -> Json {
    match number {
        _ if number.is_finite() => number.into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => "NaN".into(),
    }
}

/// The rows of one statement so far, against the limits of its call.
struct Tally<'a> {
    call: &'a SqlCall,
    rows: u64,
    bytes: usize,
}

impl<'a> Tally<'a> {
    fn new(call: &'a SqlCall) -> Tally<'a> {
        Tally { call, rows: 0, bytes: 0 }
    }

    /// Whether there is room for a row whose cells have these sizes.
    fn admits(&mut self, cells: impl Iterator<Item = usize>) -> Res<bool> {
        self.rows += 1;
        self.bytes += cells.map(|bytes| bytes + CELL_BYTES).sum::<usize>();
        let most = self.call.max_rows;
        match self.call.cut_at_bytes {
            Some(bytes) => Ok(self.rows <= most && self.bytes as u64 <= bytes),
            None if self.rows > most => Err(FlowError::validation(format!(
                "The statement gives more than the limit of {most} rows. Add a `limit` to it, or raise `maxRows`."
            ))),
            None if self.bytes > SIZE_LIMIT => Err(too_large("The statement's result")),
            None => Ok(true),
        }
    }
}
