//! Runs statements on a SQLite file. Each call has a connection of its own, so it leaves nothing for the next.

mod describe;
mod parameters;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use flow_ir::sql_tokens::{Token, code, verb};
use flow_ir::{Dialect, SqlType};
use flow_os::{SIZE_LIMIT, blocking, private, too_large};
use flow_protocol::{FlowError, SqlCall, SqlMode, SqlReply, SqlStatement};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, Statement, ffi};
use serde_json::json;

use super::{READ_ONLY, Tally, changes_rows, in_statement, too_slow};
use crate::{Res, transient};

/// Those that only read. Full-text tables use the last two themselves.
const READING_PRAGMAS: [&str; 9] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "data_version",
    "page_size",
];
/// How many steps of SQLite's machine pass between two looks at the clock.
const STEPS_A_CHECK: i32 = 1000;

/// Tells the thread that its call has been dropped.
struct Caller(Arc<AtomicBool>);

impl Drop for Caller {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(super) async fn perform(path: PathBuf, call: SqlCall) -> Res<SqlReply> {
    let caller = Caller(Arc::default());
    let is_gone = Arc::clone(&caller.0);
    blocking(move || {
        let (started, limit) = (Instant::now(), Duration::from_millis(call.timeout_ms));
        let must_stop = move || is_gone.load(Ordering::Relaxed) || started.elapsed() > limit;
        let mut db = open(&path, call.mode)?;
        let keep_waiting = {
            let must_stop = must_stop.clone();
            move |_| {
                std::thread::sleep(Duration::from_millis(1));
                !must_stop()
            }
        };
        db.busy_handler(Some(keep_waiting)).map_err(error)?;
        db.progress_handler(STEPS_A_CHECK, Some(must_stop.clone())).map_err(error)?;
        run(&mut db, &call, &must_stop).map_err(|error| {
            let was_stopped =
                must_stop() && error.details.as_ref().is_some_and(|it| it["code"] == ffi::SQLITE_INTERRUPT);
            if was_stopped { too_slow(&call) } else { error }
        })
    })
    .await
}

fn open(path: &Path, mode: SqlMode) -> Res<Connection> {
    let unusable = |error: std::io::Error| FlowError::configuration(format!("Cannot use it: {error}."));
    // SQLite reads a name that starts with `file:` as a URL with settings.
    let path = std::path::absolute(path).map_err(unusable)?;
    let flags = if mode == SqlMode::Execute {
        path.parent().map(private::create_folder).transpose().map_err(unusable)?;
        private::create_database(&path).map_err(unusable)?;
        OpenFlags::SQLITE_OPEN_READ_WRITE
    } else {
        path.metadata().map_err(unusable)?;
        OpenFlags::SQLITE_OPEN_READ_ONLY
    };
    let db = Connection::open_with_flags(&path, flags).map_err(error)?;
    // Otherwise a misspelt name in double quotes is taken for a string.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false).map_err(error)?;
    db.set_limit(Limit::SQLITE_LIMIT_LENGTH, SIZE_LIMIT as i32).map_err(error)?;
    values::add_base64(&db).map_err(error)?;
    Ok(db)
}

/// A read-only connection could still attach a file, or set a pragma for the whole process.
fn only_reading(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Pragma { pragma_name, .. } if READING_PRAGMAS.contains(&&*pragma_name.to_lowercase()) => {
            Authorization::Allow
        }
        AuthAction::Pragma { .. } | AuthAction::Attach { .. } | AuthAction::Unknown { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }
}

fn run(db: &mut Connection, call: &SqlCall, must_stop: &dyn Fn() -> bool) -> Res<SqlReply> {
    let codes = Vec::from_iter(call.statements.iter().map(|statement| code(&statement.sql, Dialect::Sqlite)));
    let runs_alone = matches!(&codes[..], [only] if only.first().is_some_and(|it| it.is_any(&["vacuum", "pragma"])));
    match call.mode {
        SqlMode::Query => db.authorizer(Some(only_reading)).map_err(error)?,
        SqlMode::Execute if !runs_alone => db.execute_batch("BEGIN IMMEDIATE").map_err(error)?,
        _ => {}
    }
    let mut reply = SqlReply::default();
    for (position, (statement, code)) in call.statements.iter().zip(&codes).enumerate() {
        let done = refuse_several(code, call.mode).and_then(|()| match call.mode {
            SqlMode::Describe => {
                describe::statement(db, &statement.sql, code).map(|it| reply.described = Some(it.into()))
            }
            _ => {
                let types = parameter_types(db, call.mode, statement, code)?;
                fetch(db, call, statement, &types, &mut reply)
            }
        });
        done.map_err(|error| in_statement(call, position, error))?;
        reply.count += if changes_rows(code) { db.changes() } else { 0 };
    }
    // Closing the connection rolls back what is not committed.
    if call.mode == SqlMode::Execute && !db.is_autocommit() {
        if must_stop() {
            return Err(too_slow(call));
        }
        db.execute_batch("COMMIT").map_err(error)?;
    }
    Ok(reply)
}

/// The driver would prepare each of them before it refuses.
fn refuse_several(code: &[Token], mode: SqlMode) -> Res<()> {
    let has_body = mode == SqlMode::Execute && code.iter().take(3).any(|token| token.is("trigger"));
    let is_several = code.windows(2).any(|pair| pair[0].is(";") && !pair[1].is(";"));
    if is_several && !has_body { Err(error(Error::MultipleStatement)) } else { Ok(()) }
}

/// Empty where they change nothing. No other statement is prepared here, since preparing a pragma may run it.
fn parameter_types(db: &mut Connection, mode: SqlMode, statement: &SqlStatement, code: &[Token]) -> Res<Vec<SqlType>> {
    let has_rows = matches!(verb(code), Some("select" | "insert" | "replace" | "update" | "delete"));
    if !has_rows || !statement.values.iter().any(values::differs_as_json) {
        return Ok(Vec::new());
    }
    let types = describe::parameter_types(db, &statement.sql, code)?;
    if mode == SqlMode::Query {
        db.authorizer(Some(only_reading)).map_err(error)?;
    }
    Ok(types)
}

fn fetch(
    db: &Connection,
    call: &SqlCall,
    statement: &SqlStatement,
    types: &[SqlType],
    reply: &mut SqlReply,
) -> Res<()> {
    let mut prepared: Statement = db.prepare(&statement.sql).map_err(error)?;
    let width = prepared.column_count();
    if call.mode == SqlMode::Query && (!prepared.readonly() || width == 0) {
        return Err(FlowError::validation(READ_ONLY));
    }
    if prepared.parameter_count() != statement.values.len() {
        return Err(FlowError::validation("The statement has a placeholder with no value."));
    }
    if width > 0 {
        reply.columns = prepared.columns().map(|it| (it.name().to_owned(), values::sql_type(it.decl_type()))).collect();
        reply.rows.clear();
    }
    let bound = statement.values.iter().enumerate().map(|(at, value)| values::bound(value, types.get(at)));
    let mut rows = prepared.query(rusqlite::params_from_iter(bound)).map_err(error)?;
    let mut tally = Tally::new(call);
    while let Some(row) = rows.next().map_err(error)? {
        let (mut cells, mut bytes) = (Vec::with_capacity(width), 0);
        for at in 0..width {
            let cell = values::read(row.get_ref(at).map_err(error)?, &reply.columns[at].0)?;
            bytes += cell.as_str().map_or(0, str::len);
            cells.push(cell);
            if bytes > SIZE_LIMIT {
                break;
            }
        }
        if !tally.admits(cells.iter().map(|cell| cell.as_str().map_or(0, str::len)))? {
            reply.is_cut = true;
            break;
        }
        reply.rows.push(cells);
    }
    Ok(())
}

fn error(error: Error) -> FlowError {
    let (failure, message) = match error {
        Error::SqliteFailure(failure, message) => (failure, message.unwrap_or_else(|| failure.to_string())),
        Error::SqlInputError { error, msg, .. } => (error, msg),
        Error::MultipleStatement => {
            return FlowError::validation("A text holds one statement. Give `execute` a list of them.");
        }
        other => return FlowError::validation(format!("{other}.")),
    };
    let is_duplicate =
        [ffi::SQLITE_CONSTRAINT_UNIQUE, ffi::SQLITE_CONSTRAINT_PRIMARYKEY].contains(&failure.extended_code.get());
    let error = match failure.code {
        ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => transient("Another process keeps it locked."),
        ErrorCode::AuthorizationForStatementDenied => FlowError::validation(READ_ONLY),
        ErrorCode::TooBig => too_large("A value"),
        ErrorCode::CannotOpen | ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::ReadOnly => {
            FlowError::configuration(format!("Cannot use it: {message}."))
        }
        _ if is_duplicate => FlowError::conflict(format!("{message}.")),
        _ => FlowError::validation(format!("{message}.")),
    };
    error.with_details(json!({ "code": failure.extended_code.get() }))
}
