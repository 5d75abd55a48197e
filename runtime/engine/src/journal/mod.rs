//! The journal: one SQLite file that several processes can share.
//!
//! Each read has a connection to itself. Every write goes through [`writer`], which commits in groups.

pub(crate) mod approvals;
mod blobs;
pub(crate) mod commit;
pub(crate) mod earlier;
pub(crate) mod entries;
mod fault;
pub(crate) mod lease;
pub(crate) mod programs;
pub(crate) mod prune;
pub(crate) mod queries;
pub(crate) mod runs;
pub(crate) mod space;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use flow_machine::Res;
use flow_os::{poll_while_busy, private};
use rusqlite::{Connection, Params};

pub(crate) use self::blobs::Blob;
pub(crate) use self::fault::{Fault, Stored};
use self::lease::Owner;
pub(crate) use self::writer::WriteOn;
use self::writer::Writer;
use crate::locked;

/// Changes only when an older Flow could no longer use the journal.
const JOURNAL_VERSION: i32 = 1;
/// `Flow` in ASCII.
const APPLICATION_ID: i32 = 0x466c_6f77;
const FILE_NAME: &str = "journal.db";
/// How long to wait for another process's write.
const PATIENCE_MS: i32 = 10_000;
/// A commit syncs sooner over old pages of the log than past its end, so the log is kept short.
const LOG_PAGES: u32 = 256;

pub(crate) struct Journal {
    home: PathBuf,
    is_server: bool,
    /// Those that are not in use.
    readers: Mutex<Vec<Connection>>,
    /// Started by the first write, so that looking at a journal changes nothing.
    writer: Mutex<Option<Writer>>,
    /// A write has failed for lack of space, and no trial has succeeded since.
    was_full: AtomicBool,
}

impl Journal {
    /// Opens the journal in `home`, or makes one.
    pub fn open(home: &Path) -> Res<Journal> {
        let made = private::claim_home(home).and_then(|()| private::create_database(&home.join(FILE_NAME)));
        let reader = made.map_err(Fault::from).and_then(|()| space::connect_on_reserve(home));
        let reader = reader.map_err(|fault| fault.explain(&home.join(FILE_NAME)))?;
        Ok(Journal {
            home: home.to_owned(),
            is_server: false,
            readers: Mutex::new(vec![reader]),
            writer: Mutex::default(),
            was_full: AtomicBool::new(false),
        })
    }

    /// Call it before the first write.
    pub fn for_server(self) -> Journal {
        Journal { is_server: true, ..self }
    }

    pub fn exists(home: &Path) -> bool {
        !matches!(home.join(FILE_NAME).try_exists(), Ok(false))
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// This process's name in the runs that it owns, once it has written.
    pub fn owner_id(&self) -> Option<String> {
        locked(&self.writer).as_ref().map(|writer| writer.owner.id.clone())
    }

    /// `work` sees the journal as it was at one moment.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Stored<T>) -> Res<T> {
        let mut reader = self.connection().map_err(|fault| self.explain(fault))?;
        let result = reader.transaction().map_err(Fault::from).and_then(|snapshot| work(&snapshot));
        locked(&self.readers).push(reader);
        result.map_err(|fault| self.explain(fault))
    }

    /// Ends once the changes are on disk. `work` must change nothing before it refuses.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &Arc<Owner>) -> Stored<T> + Send + 'static,
    ) -> Res<T> {
        self.write_on(WriteOn::WriterThread, work).await
    }

    pub async fn write_on<T: Send + 'static>(
        &self,
        thread: WriteOn,
        work: impl FnOnce(&Connection, &Arc<Owner>) -> Stored<T> + Send + 'static,
    ) -> Res<T> {
        let (job, done) = writer::job(work);
        match &mut *locked(&self.writer) {
            Some(writer) => writer.submit(thread, job),
            none => {
                let writer = self.connection().and_then(|db| Writer::start(db, &self.home, self.is_server));
                none.insert(writer.map_err(|fault| self.explain(fault))?).submit(thread, job)
            }
        }
        done.await.unwrap_or(Err(Fault::Stopped)).map_err(|fault| self.explain(fault))
    }

    fn connection(&self) -> Stored<Connection> {
        let idle = locked(&self.readers).pop();
        idle.map_or_else(|| connect(&self.home), Ok)
    }

    fn explain(&self, fault: Fault) -> flow_protocol::FlowError {
        self.was_full.fetch_or(fault.is_full(), Ordering::Relaxed);
        fault.explain(&self.home.join(FILE_NAME))
    }
}

/// Runs a statement that gives no rows, and keeps it prepared.
fn execute(db: &Connection, statement: &str, params: impl Params) -> Stored<()> {
    Ok(db.prepare_cached(statement)?.execute(params).map(drop)?)
}

fn connect(home: &Path) -> Stored<Connection> {
    // An absolute path, which SQLite cannot take for a URI.
    let mut db = Connection::open(std::path::absolute(home.join(FILE_NAME))?)?;
    db.busy_handler(Some(poll_while_busy::<PATIENCE_MS>))?;
    db.set_prepared_statement_cache_capacity(64);
    if layout(&db)? != Layout::Whole {
        // SQLite does not wait for its locks while two processes both turn a file to WAL.
        let lock = private::file_options().append(true).create(true).open(home.join("journal.lock"))?;
        lock.lock()?;
        let (schema, additions) = (include_str!("schema.sql"), include_str!("additions.sql"));
        match layout(&db)? {
            Layout::Blank => db.execute_batch(&format!(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {schema} {additions}
                 PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {JOURNAL_VERSION}; COMMIT;"
            ))?,
            Layout::WithoutAdditions => db.execute_batch(&format!("BEGIN IMMEDIATE; {additions} COMMIT;"))?,
            Layout::Whole => {}
        }
    }
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216;")?;
    db.pragma_update(None, "wal_autocheckpoint", LOG_PAGES)?;
    Ok(db)
}

#[derive(PartialEq)]
enum Layout {
    Blank,
    WithoutAdditions,
    Whole,
}

/// Fails unless the file is empty or a journal that this version can read.
fn layout(db: &Connection) -> Stored<Layout> {
    let query = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema),
                 EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'first_times')
                 FROM pragma_application_id, pragma_user_version";
    match db.query_row(query, [], |row| <(i32, i32, bool, bool)>::try_from(row))? {
        (0, 0, false, _) => Ok(Layout::Blank),
        (APPLICATION_ID, JOURNAL_VERSION, true, false) => Ok(Layout::WithoutAdditions),
        (APPLICATION_ID, JOURNAL_VERSION, true, true) => Ok(Layout::Whole),
        (APPLICATION_ID, version, ..) if version > JOURNAL_VERSION => Err(Fault::Newer(version)),
        _ => Err(Fault::Damaged("it is not a journal of Flow's".to_owned())),
    }
}
