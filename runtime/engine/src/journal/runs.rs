//! The table of runs: making, finding, claiming and cancelling one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flow_ir::{FileRef, Key, Name, Program, Record, Value};
use flow_machine::{Clock, MACHINE_VERSION, Res, Start};
use flow_protocol::{ErrorType, FlowError};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::{Deserialize, Serialize};

use super::lease::{Lease, Owner, is_alive};
use super::{Blob, Fault, Stored, approvals, blobs};
use crate::flight::Inbox;
use crate::unix_ms;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    /// For a person, with no process.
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
#[derive(Clone, Debug)]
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
    pub program: Blob,
    pub input: Blob,
    pub seed: String,
    pub created_unix_ms: i64,
    pub files: Vec<FileRef>,
}

const SELECT: &str =
    "SELECT id, flow, source, status, created, updated, tokens, cost_usd, num, machine, owner FROM runs";

fn summary(row: &Row) -> rusqlite::Result<Summary> {
    let status = Status::named(&row.get::<_, String>(3)?);
    Ok(Summary {
        id: row.get(0)?,
        flow: row.get(1)?,
        source: row.get(2)?,
        status: status.ok_or(rusqlite::Error::InvalidColumnType(
            3,
            "status".to_owned(),
            rusqlite::types::Type::Text,
        ))?,
        created_unix_ms: row.get(4)?,
        updated_unix_ms: row.get(5)?,
        tokens: row.get(6)?,
        cost_usd: row.get(7)?,
        num: row.get(8)?,
        machine: row.get(9)?,
        owner: row.get(10)?,
    })
}

impl Summary {
    /// A row says `running` until someone changes it, so whether its owner lives is looked up.
    pub(crate) fn observed(self, home: &Path) -> Summary {
        let orphaned = self.status == Status::Running && !self.owner.as_ref().is_some_and(|id| is_alive(home, id));
        Summary { status: if orphaned { Status::Interrupted } else { self.status }, ..self }
    }

    pub(crate) fn is_held(&self, owner: &Owner) -> bool {
        owner.finds_at_work(self.owner.as_deref(), self.num)
    }

    pub(crate) fn not_resumable(&self) -> FlowError {
        let message = format!("run {} cannot go on: its status is `{}`", self.id, self.status.name());
        FlowError::new(ErrorType::RunNotResumable, message)
    }
}

pub(crate) fn unknown(id: &str) -> FlowError {
    FlowError::new(ErrorType::NotFound, format!("there is no run with the id {id:?}; `flow runs` lists them"))
}

pub(crate) fn cancelled(id: &str) -> FlowError {
    FlowError::new(ErrorType::Conflict, format!("run {id} was cancelled"))
}

pub(crate) fn find(db: &Connection, id: &str) -> Stored<Summary> {
    let found = db.prepare_cached(&format!("{SELECT} WHERE id = ?"))?.query_row([id], summary).optional()?;
    found.ok_or_else(|| Fault::Refused(unknown(id)))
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
        let message = format!("a run with the id {0} exists already; see `flow show {0}`", new.id);
        return Err(Fault::refuse(ErrorType::Conflict, message));
    }
    let (program, input) = (new.program.store(db)?, new.input.store(db)?);
    let mut insert = db.prepare_cached(
        "INSERT INTO runs (id, flow, source, program, input, seed, machine, log_started, created, updated, status)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?8, 'running')",
    )?;
    let NewRow { id, flow, source, seed, created_unix_ms, .. } = new;
    let run = insert.insert((id, flow, source, program, input, seed, MACHINE_VERSION, created_unix_ms))?;
    hold_files(db, run, &new.files)?;
    owner.take(db, run, inbox)
}

pub(super) fn hold_files(db: &Connection, run: i64, files: &[FileRef]) -> Stored<()> {
    for file in files {
        db.prepare_cached("INSERT OR IGNORE INTO files VALUES (?, ?, ?)")?.execute((&file.id, &file.name, run))?;
    }
    Ok(())
}

/// All that the run's log starts from.
pub(crate) fn start_of(db: &Connection, run: &Summary) -> Stored<Start> {
    let (program, input, seed, unix_ms) = db
        .prepare_cached("SELECT program, input, seed, log_started FROM runs WHERE num = ?")?
        .query_row([run.num], |row| row.try_into())?;
    let program = Program::from_json(&blobs::load(db, program)?)
        .map_err(|error| Fault::refuse(ErrorType::ConfigurationError, format!("run {}: {error}", run.id)))?;
    let Input { arguments, env } = blobs::decode(&blobs::load(db, input)?)?;
    let clock = Clock { unix_ms, running_ms: 0 };
    Ok(Start { env, seed, clock, ..Start::new(Arc::new(program), run.flow.clone(), arguments) })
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

pub(crate) fn cancel(db: &Connection, owner: &Owner, id: &str) -> Stored<()> {
    let run = find(db, id)?;
    if run.status.has_ended() {
        let message = format!("run {id} has ended already: its status is `{}`", run.status.name());
        return Err(Fault::refuse(ErrorType::Conflict, message));
    }
    db.execute("UPDATE runs SET status = 'cancelled', updated = ? WHERE num = ?", (unix_ms(), run.num))?;
    approvals::withdraw_all(db, run.num)?;
    owner.nudge(db, run.num)
}
