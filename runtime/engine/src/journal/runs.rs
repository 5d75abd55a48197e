//! The table of runs: making, finding, claiming and cancelling one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flow_ir::{FileRef, Key, Name, Record, Value};
use flow_machine::{Clock, MACHINE_VERSION, Past, Res, Start};
use flow_protocol::{ErrorType, FlowError};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::{Deserialize, Serialize};

use super::lease::{LEFT, Lease, Owner, SERVER, is_alive};
use super::{Blob, Fault, Stored, approvals, blobs, execute, programs};
use crate::tasks::Inbox;
use crate::unix_ms;

/// How many times in a row servers resume a run after a crash.
pub(crate) const MOST_CRASHES: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Running,
    /// For a person. No process works on it.
    Waiting,
    /// Its process was stopped or died.
    Interrupted,
    Succeeded,
    Failed,
    Cancelled,
}

impl Status {
    pub const ALL: [Status; 6] =
        [Status::Running, Status::Waiting, Status::Interrupted, Status::Succeeded, Status::Failed, Status::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Waiting => "waiting",
            Status::Interrupted => "interrupted",
            Status::Succeeded => "succeeded",
            Status::Failed => "failed",
            Status::Cancelled => "cancelled",
        }
    }

    pub fn named(name: &str) -> Option<Status> {
        Status::ALL.into_iter().find(|status| status.name() == name)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Status::Succeeded | Status::Failed | Status::Cancelled)
    }
}

/// A run's row.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub id: String,
    pub flow: Key,
    /// Where its program came from, for people to read.
    pub source: String,
    pub status: Status,
    pub created_unix_ms: i64,
    pub updated_unix_ms: i64,
    /// As of when it last ended or began to wait.
    pub tokens: Option<i64>,
    pub cost_usd: Option<f64>,
    pub(crate) num: i64,
    pub(crate) machine: u32,
    /// There is a decision that the run has not read.
    pub(crate) nudged: bool,
    /// How many times in a row it has been resumed after its server died.
    pub(crate) crashes: u32,
    owner: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Input {
    pub arguments: Record,
    pub env: BTreeMap<Name, String>,
}

pub(crate) struct NewRow {
    pub id: String,
    pub flow: Key,
    pub source: String,
    pub program: Arc<Blob>,
    pub input: Blob,
    pub id_prefix: String,
    pub created_unix_ms: i64,
    pub files: Vec<FileRef>,
}

pub(super) const SELECT: &str = "SELECT id, flow, source, status, created, updated, tokens, cost_usd, num, machine,
    owner, nudged, crashes FROM runs";

pub(super) fn summary(row: &Row) -> rusqlite::Result<Summary> {
    let unknown_status = || rusqlite::Error::InvalidColumnType(3, "status".to_owned(), rusqlite::types::Type::Text);
    Ok(Summary {
        id: row.get(0)?,
        flow: row.get(1)?,
        source: row.get(2)?,
        status: Status::named(&row.get::<_, String>(3)?).ok_or_else(unknown_status)?,
        created_unix_ms: row.get(4)?,
        updated_unix_ms: row.get(5)?,
        tokens: row.get(6)?,
        cost_usd: row.get(7)?,
        num: row.get(8)?,
        machine: row.get(9)?,
        owner: row.get(10)?,
        nudged: row.get(11)?,
        crashes: row.get(12)?,
    })
}

impl Summary {
    /// Of a run that is not in a journal.
    pub fn new(id: String, flow: Key, source: String, status: Status, created_unix_ms: i64) -> Summary {
        Summary { id, flow, source, status, created_unix_ms, updated_unix_ms: created_unix_ms, ..Summary::default() }
    }

    /// A row says `running` until someone changes it, so whether its owner lives is looked up.
    pub(crate) fn observed(self, home: &Path) -> Summary {
        let has_owner = || self.owner.as_ref().is_some_and(|id| is_alive(home, id));
        let status = match self.status {
            Status::Running if !has_owner() => Status::Interrupted,
            // The server that keeps it is about to take it up.
            Status::Waiting if self.nudged && has_owner() => Status::Running,
            status => status,
        };
        Summary { status, ..self }
    }

    /// It waits, and nobody has decided since.
    pub(crate) fn is_asking(&self) -> bool {
        self.status == Status::Waiting && !self.nudged
    }

    pub(crate) fn is_owned_elsewhere(&self, home: &Path, here: Option<&str>) -> bool {
        self.owner.as_deref().is_some_and(|id| Some(id) != here && is_alive(home, id))
    }

    /// A server may take it up by itself, since it is a server's or waits, or someone has decided a request of it.
    pub(crate) fn is_for_servers(&self) -> bool {
        self.status == Status::Waiting || self.nudged || self.owner.as_ref().is_some_and(|id| id.starts_with(SERVER))
    }

    /// Whether a server died with it at work. Nobody must hold it.
    pub(crate) fn has_crashed(&self, here: &Owner) -> bool {
        let died = |id: &String| id.starts_with(SERVER) && !id.ends_with(LEFT) && *id != here.id;
        self.status == Status::Running && self.owner.as_ref().is_some_and(died)
    }

    pub(crate) fn waits_for(&self, keeper: &Owner) -> bool {
        self.status == Status::Waiting && self.owner.as_ref() == Some(&keeper.id)
    }

    pub(crate) fn is_held(&self, owner: &Owner) -> bool {
        owner.finds_at_work(self.owner.as_deref(), self.num)
    }

    pub fn has_ended_already(&self) -> FlowError {
        FlowError::conflict(format!("run {} has ended already: its status is `{}`", self.id, self.status.name()))
    }

    pub fn not_resumable(&self) -> FlowError {
        let message = format!("run {} cannot go on: its status is `{}`", self.id, self.status.name());
        FlowError::new(ErrorType::RunNotResumable, message)
    }
}

pub fn unknown(id: &str) -> FlowError {
    FlowError::new(ErrorType::NotFound, format!("there is no run with the id {id:?}; `flow runs` lists them"))
}

pub fn exists(id: &str) -> FlowError {
    FlowError::conflict(format!("a run with the id {id} exists already; see `flow show {id}`"))
}

pub fn cancelled(id: &str) -> FlowError {
    FlowError::conflict(format!("run {id} was cancelled"))
}

pub(crate) fn find(db: &Connection, id: &str) -> Stored<Summary> {
    let found = db.prepare_cached(&format!("{SELECT} WHERE id = ?"))?.query_row([id], summary).optional()?;
    found.ok_or_else(|| Fault::Refused(unknown(id)))
}

pub(crate) fn with_number(db: &Connection, num: i64) -> Stored<Summary> {
    Ok(db.query_row(&format!("{SELECT} WHERE num = ?"), [num], summary)?)
}

/// Newest first.
pub(crate) fn list(
    db: &Connection,
    home: &Path,
    keep: impl Fn(&Summary) -> bool,
    limit: usize,
) -> Stored<Vec<Summary>> {
    let mut query = db.prepare_cached(&format!("{SELECT} ORDER BY num DESC"))?;
    let runs = query.query_map([], |row| Ok(summary(row)?.observed(home)))?;
    Ok(runs.filter(|run| run.as_ref().map_or(true, &keep)).take(limit).collect::<Result<_, _>>()?)
}

pub(crate) fn create(db: &Connection, owner: &Arc<Owner>, new: &NewRow, inbox: Inbox) -> Stored<Lease> {
    if db.prepare_cached("SELECT 1 FROM runs WHERE id = ?")?.exists([&new.id])? {
        return Err(Fault::Refused(exists(&new.id)));
    }
    let (program, input) = (new.program.store(db)?, new.input.store(db)?);
    let mut insert = db.prepare_cached(
        "INSERT INTO runs (id, flow, source, program, input, seed, machine, log_started, created, updated, status,
         takes_turns) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?8, 'running', 1)",
    )?;
    let NewRow { id, flow, source, id_prefix, created_unix_ms, .. } = new;
    let run = insert.insert((id, flow, source, program, input, id_prefix, MACHINE_VERSION, created_unix_ms))?;
    hold_files(db, run, &new.files)?;
    owner.take(db, run, inbox)
}

pub(crate) fn set_crashes(db: &Connection, run: i64, crashes: u32) -> Stored<()> {
    execute(db, "UPDATE runs SET crashes = ? WHERE num = ?", (crashes, run))
}

pub(crate) fn clear_crashes(db: &Connection, owner: &Owner, run: i64) -> Stored<()> {
    execute(db, "UPDATE runs SET crashes = 0 WHERE num = ? AND owner = ?", (run, &owner.id))
}

/// Leaves the run interrupted, and no server's.
pub(crate) fn set_aside(db: &Connection, run: i64) -> Stored<()> {
    execute(db, "UPDATE runs SET owner = NULL, nudged = 0 WHERE num = ?", [run])
}

/// If its log does not replay so, it begins anew from its results.
pub(crate) fn take_turns(db: &Connection, run: i64) -> Stored<()> {
    execute(db, "UPDATE runs SET takes_turns = 1 WHERE num = ? AND NOT takes_turns", [run])
}

pub(super) fn hold_files(db: &Connection, run: i64, files: &[FileRef]) -> Stored<()> {
    for file in files {
        execute(db, "INSERT OR IGNORE INTO files VALUES (?, ?, ?)", (&file.id, file.base_name(), run))?;
    }
    Ok(())
}

/// All that the run's log starts from.
pub(crate) fn start_of(db: &Connection, run: &Summary) -> Stored<Start> {
    let (program, input, id_prefix, unix_ms, takes_turns, breaks): (_, _, _, _, _, Option<String>) = db
        .prepare_cached("SELECT program, input, seed, log_started, takes_turns, breaks FROM runs WHERE num = ?")?
        .query_row([run.num], |row| row.try_into())?;
    let program = programs::load(db, program, &run.id)?;
    let Input { arguments, env } = blobs::decode(&blobs::load(db, input)?)?;
    let clock = Clock { unix_ms, running_ms: 0 };
    let past = match breaks {
        Some(breaks) => Past { started_unix_ms: Some(run.created_unix_ms), breaks: blobs::decode(&breaks)? },
        None => Past::default(),
    };
    Ok(Start {
        env,
        id_prefix,
        run_id: run.id.as_str().into(),
        clock,
        past,
        takes_turns,
        ..Start::new(flow_kinds::STANDARD, program, run.flow.clone(), arguments)
    })
}

pub(crate) fn arguments_of(db: &Connection, run: &Summary) -> Stored<Record> {
    let blob = db.prepare_cached("SELECT input FROM runs WHERE num = ?")?.query_row([run.num], |row| row.get(0))?;
    Ok(blobs::decode::<Input>(&blobs::load(db, blob)?)?.arguments)
}

/// `None` unless the run has ended.
pub(crate) fn result_of(db: &Connection, run: &Summary) -> Stored<Option<Res<Value>>> {
    match run.status {
        Status::Cancelled => Ok(Some(Err(cancelled(&run.id)))),
        Status::Succeeded | Status::Failed => {
            let blob = db.query_row("SELECT result FROM runs WHERE num = ?", [run.num], |row| row.get(0))?;
            blobs::decode(&blobs::load(db, blob)?).map(Some)
        }
        Status::Running | Status::Waiting | Status::Interrupted => Ok(None),
    }
}

/// Gives whether a process was working on the run.
pub(crate) fn cancel(db: &Connection, owner: &Owner, id: &str) -> Stored<bool> {
    let run = find(db, id)?;
    if run.status.has_ended() {
        return Err(Fault::Refused(run.has_ended_already()));
    }
    db.execute("UPDATE runs SET status = 'cancelled', updated = ? WHERE num = ?", (unix_ms(), run.num))?;
    approvals::withdraw_all(db, run.num)?;
    if run.status == Status::Waiting {
        db.execute("UPDATE runs SET owner = NULL, nudged = 0 WHERE num = ?", [run.num])?;
        return Ok(false);
    }
    owner.nudge(db, run.num).map(|()| run.is_held(owner))
}
