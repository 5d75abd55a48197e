//! Opens the SQLite file, and makes its tables.

use std::path::Path;
use std::time::{Duration, Instant};

use flow_os::{poll_while_busy, private};
use flow_protocol::FlowError;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::{Res, transient};

/// "FlwM"
const APPLICATION_ID: i64 = 0x466c_774d;
const VERSION: i64 = 1;
const BUSY_LIMIT: Duration = Duration::from_secs(30);

/// `removals` counts the writes that removed an entry, so that a reader knows when its cached vectors are stale.
const TABLES: &str = "
    CREATE TABLE shelves (
        shelf INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, collection TEXT NOT NULL, scope TEXT NOT NULL,
        removals INTEGER NOT NULL DEFAULT 0, UNIQUE (kind, collection, scope));
    CREATE TABLE spaces (
        kind TEXT, collection TEXT, model TEXT NOT NULL, dimensions INTEGER NOT NULL, PRIMARY KEY (kind, collection));
    CREATE TABLE entries (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, shelf INTEGER NOT NULL, id TEXT NOT NULL, stamp TEXT NOT NULL,
        entry TEXT NOT NULL, UNIQUE (shelf, id));
    CREATE INDEX entries_in_order ON entries (shelf);
    CREATE TABLE tags (
        seq INTEGER REFERENCES entries ON DELETE CASCADE, tag TEXT, PRIMARY KEY (seq, tag)) WITHOUT ROWID;
    CREATE INDEX entries_by_tag ON tags (tag);
    CREATE TABLE vectors (seq INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, vector BLOB NOT NULL);";

pub(super) fn open(path: &Path, is_at_home: bool) -> Res<Connection> {
    let path = std::path::absolute(path).map_err(unusable)?;
    let create_folder = if is_at_home { private::claim_home } else { private::create_folder };
    path.parent().map(create_folder).transpose().map_err(unusable)?;
    private::create_database(&path).map_err(unusable)?;
    let mut db = Connection::open(&path).map_err(error)?;
    db.busy_handler(Some(poll_while_busy::<{ BUSY_LIMIT.as_millis() as i32 }>)).map_err(error)?;
    if !has_tables(&db)? {
        make_tables(&mut db)?;
    }
    private::restrict_database(&path);
    // What is forgotten is overwritten, and a write is on disk before its run goes on.
    let settings = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;";
    db.execute_batch(settings).map_err(error)?;
    Ok(db)
}

/// Fails for a file that is not this program's to write.
fn has_tables(db: &Connection) -> Res<bool> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match db.query_row(query, [], |row| <(i64, i64, i64)>::try_from(row)).map_err(error)? {
        (0, 0, 0) => Ok(false),
        (APPLICATION_ID, VERSION, _) => Ok(true),
        (APPLICATION_ID, version, _) => Err(FlowError::configuration(format!(
            "It has version {version}, and this program reads {VERSION}. Upgrade Flow."
        ))),
        _ => Err(FlowError::configuration("It is some other database. Give the store a `path` of its own.")),
    }
}

fn make_tables(db: &mut Connection) -> Res<()> {
    // SQLite does not wait by itself when two processes switch the journal at once.
    let started = Instant::now();
    while let Err(failure) = db.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;") {
        if failure.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > BUSY_LIMIT {
            return Err(error(failure));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(error)?;
    if !has_tables(&db)? {
        let marks = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};");
        db.execute_batch(&(marks + TABLES)).map_err(error)?;
    }
    db.commit().map_err(error)
}

fn unusable(error: impl std::fmt::Display) -> FlowError {
    FlowError::configuration(format!("Cannot use it: {error}."))
}

pub(super) fn error(error: rusqlite::Error) -> FlowError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => transient("Another process keeps it locked."),
        _ => unusable(error),
    }
}
