//! Runs statements on a connection of the store's pool.

mod bind;
mod describe;
mod read;

use std::pin::pin;
use std::time::Duration;

use flow_ir::sql_tokens::{Token, code, verb};
use flow_ir::{Dialect, SqlType};
use flow_protocol::{ErrorType, FlowError, SqlCall, SqlMode, SqlReply, SqlStatement};
use futures::TryStreamExt;
use serde_json::json;
use tokio::sync::watch;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Row};

use super::{READ_ONLY, Tally, changes_rows, in_statement, too_slow};
use crate::postgres::pool::{self, Pool, Pooled};
use crate::{CONNECT_LIMIT, Res, within};

/// Leaves nothing of one call for the next. `DISCARD ALL` would also drop the driver's own statements.
const RESET: &str = "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; UNLISTEN *; DISCARD TEMP; \
    DISCARD SEQUENCES; SELECT pg_catalog.pg_advisory_unlock_all()";

/// A connection in use. Dropped before it is released, it stops its statement and is closed.
struct Session<'a> {
    pooled: Pooled<'a>,
    /// Is held until the server has been told.
    at_work: Option<watch::Receiver<()>>,
    in_transaction: bool,
    /// The server may still be sending rows.
    is_sending: bool,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(at_work) = self.at_work.take() {
            self.pooled.abandon(at_work);
        }
    }
}

#[derive(Default)]
struct Fetched {
    columns: Vec<(String, SqlType)>,
    rows: Vec<Row>,
    count: u64,
}

pub(super) async fn perform(pool: &Pool, call: &SqlCall, at_work: watch::Receiver<()>) -> Res<SqlReply> {
    let mut session = Session::open(pool, &at_work).await?;
    let limit = Duration::from_millis(call.timeout_ms);
    let fetched = tokio::time::timeout(limit, session.run(call)).await.map_err(|_| too_slow(call))?;
    let reply = match fetched {
        // The rest of the rows may never end, and reading those that came can take another statement.
        Ok((fetched, reply)) if reply.is_cut => {
            drop(session);
            session = Session::open(pool, &at_work).await?;
            let rows = tokio::time::timeout(limit, read::rows(session.client(), &fetched.rows)).await;
            rows.map_err(|_| too_slow(call))?.map(|rows| SqlReply { rows, ..reply })
        }
        other => other.map(|(_, reply)| reply),
    };
    session.release().await;
    reply
}

impl<'a> Session<'a> {
    async fn open(pool: &'a Pool, at_work: &watch::Receiver<()>) -> Res<Session<'a>> {
        let pooled = pool.get().await?;
        Ok(Session { pooled, at_work: Some(at_work.clone()), in_transaction: false, is_sending: false })
    }

    fn client(&mut self) -> &Client {
        self.pooled.client()
    }

    async fn release(mut self) {
        let reset = format!("{}{RESET}", if self.in_transaction { "ROLLBACK; " } else { "" });
        if !self.is_sending {
            let client = self.client();
            if within(CONNECT_LIMIT, async { client.batch_execute(&reset).await.map_err(error) }).await.is_ok() {
                self.at_work = None;
            }
        }
    }

    /// A reply that is cut has no rows yet.
    async fn run(&mut self, call: &SqlCall) -> Res<(Fetched, SqlReply)> {
        let codes = Vec::from_iter(call.statements.iter().map(|statement| code(&statement.sql, Dialect::Postgres)));
        // The server's own limit holds if this process is killed.
        let limit = call.timeout_ms.saturating_add(1000).min(i32::MAX as u64);
        let (start, rest) = match (call.mode, &codes[..]) {
            (SqlMode::Execute, [only]) if needs_no_transaction(only) => ("", ""),
            (SqlMode::Execute, _) => ("BEGIN;", ""),
            // After its first query, nothing can make a transaction writable.
            _ => ("BEGIN READ ONLY;", "; SELECT 1"),
        };
        self.in_transaction = !start.is_empty();
        let scope = if self.in_transaction { "LOCAL" } else { "SESSION" };
        let opening = format!("{start} SET {scope} statement_timeout = {limit}{rest}");
        self.client().batch_execute(&opening).await.map_err(error)?;

        let (mut fetched, mut reply) = (Fetched::default(), SqlReply::default());
        for (position, (statement, code)) in call.statements.iter().zip(&codes).enumerate() {
            if call.mode == SqlMode::Describe {
                reply.described = Some(Box::new(describe::statement(self.client(), &statement.sql, code).await?));
                continue;
            }
            let next = self.fetch(call, statement, code).await.map_err(|error| in_statement(call, position, error))?;
            reply.count += next.count;
            if !next.columns.is_empty() {
                fetched = next;
            }
        }
        (reply.columns, reply.is_cut) = (std::mem::take(&mut fetched.columns), self.is_sending);
        if !reply.is_cut {
            reply.rows = read::rows(self.client(), &fetched.rows).await?;
        }
        if call.mode == SqlMode::Execute && std::mem::take(&mut self.in_transaction) {
            self.client().batch_execute("COMMIT").await.map_err(error)?;
        }
        Ok((fetched, reply))
    }

    async fn fetch(&mut self, call: &SqlCall, statement: &SqlStatement, code: &[Token<'_>]) -> Res<Fetched> {
        if code.first().is_some_and(|first| first.is("copy")) && code.iter().any(|it| it.is_any(&["stdin", "stdout"])) {
            return Err(FlowError::validation("`copy` has no stream to use here. Write a `select` or an `insert`."));
        }
        let (prepared, values) = bind::prepare(self.client(), statement, code).await?;
        // A read-only transaction allows `COPY … TO`, `SET`, `LOCK` and `DO`. None of them has columns.
        if call.mode == SqlMode::Query && prepared.columns().is_empty() {
            return Err(FlowError::validation(READ_ONLY));
        }
        let columns = prepared.columns().iter().map(|it| (it.name().to_owned(), read::sql_type(it.type_()))).collect();
        let mut stream = pin!(self.client().query_raw(&prepared, values).await.map_err(error)?);
        let (mut rows, mut tally) = (Vec::new(), Tally::new(call));
        while let Some(row) = stream.try_next().await.map_err(error)? {
            self.is_sending = true;
            if !tally.admits(read::sizes(&row))? {
                break;
            }
            self.is_sending = false;
            rows.push(row);
        }
        let count = stream.rows_affected().filter(|_| changes_rows(code)).unwrap_or(0);
        Ok(Fetched { columns, rows, count })
    }
}

fn needs_no_transaction(code: &[Token]) -> bool {
    let starts = |words: &[&str]| code.first().is_some_and(|first| first.is_any(words));
    let is_concurrent = verb(code).is_none() && code.iter().any(|token| token.is("concurrently"));
    starts(&["vacuum"]) || is_concurrent
}

/// A fault of a statement or its values. The others are the connection's.
fn error(error: tokio_postgres::Error) -> FlowError {
    let Some(refusal) = error.as_db_error().cloned() else { return pool::error(error) };
    let code = refusal.code();
    let kind = match pool::error(error).error_type {
        _ if *code == SqlState::UNIQUE_VIOLATION => ErrorType::Conflict,
        ErrorType::ConfigurationError => ErrorType::ValidationError,
        other => other,
    };
    let is_vague = [SqlState::INDETERMINATE_DATATYPE, SqlState::AMBIGUOUS_FUNCTION].contains(code);
    let advice = match refusal.hint() {
        _ if is_vague => Some("Give the value a type, as in `{{ value }}::int`."),
        _ if *code == SqlState::READ_ONLY_SQL_TRANSACTION => Some(READ_ONLY),
        hint => hint,
    };
    let message = format!("{}.", refusal.message());
    let parts = Vec::from_iter([Some(message.as_str()), refusal.detail(), advice].into_iter().flatten());
    let details = json!({ "code": code.code(), "constraint": refusal.constraint() });
    FlowError::new(kind, parts.join(" ")).with_details(details)
}
