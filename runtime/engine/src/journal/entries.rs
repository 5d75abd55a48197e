//! A run's log of outcomes, and the seeds that an earlier log leaves for a new one.

use std::ops::ControlFlow;

use flow_machine::{Clock, Command, MACHINE_VERSION, Outcome};
use rusqlite::{Connection, Row};

use super::runs::Summary;
use super::{Blob, Fault, Stored, approvals, blobs, earlier};
use crate::fingerprint::Fingerprint;
use crate::{PaidCall, unix_ms};

/// An outcome with more bytes is stored by reference. A row that holds this many still fits its page.
const INLINE_BYTES: usize = 768;

pub(crate) struct Entry<O = Outcome> {
    pub seq: i64,
    pub command: u64,
    pub key: String,
    pub node: String,
    pub fingerprint: Option<Fingerprint>,
    pub clock: Clock,
    /// When it came in an earlier log of this run.
    pub first_unix_ms: Option<i64>,
    pub outcome: O,
}

pub(crate) enum Encoded {
    Inline(String),
    Large(Blob),
}

impl Entry<Encoded> {
    pub fn new(seq: i64, command: &Command, seed: &str, clock: Clock, outcome: &Outcome) -> Self {
        let json = blobs::encode(outcome);
        Entry {
            seq,
            command: command.id,
            key: command.key.clone(),
            node: command.node.to_string(),
            fingerprint: crate::fingerprint::of(command, seed),
            clock,
            first_unix_ms: None,
            outcome: if json.len() > INLINE_BYTES { Encoded::Large(Blob::new(json)) } else { Encoded::Inline(json) },
        }
    }

    fn columns(&self, db: &Connection) -> Stored<(Option<&str>, Option<i64>)> {
        Ok(match &self.outcome {
            Encoded::Inline(json) => (Some(json), None),
            Encoded::Large(blob) => (None, Some(blob.store(db)?)),
        })
    }

    pub(super) fn append(&self, db: &Connection, run: i64) -> Stored<()> {
        let (outcome, blob) = self.columns(db)?;
        let Entry { seq, command, key, node, fingerprint, clock: Clock { unix_ms, running_ms }, .. } = self;
        let (command, running_ms) = (command.cast_signed(), running_ms.cast_signed());
        db.prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute((
            run,
            seq,
            command,
            key,
            node,
            fingerprint,
            unix_ms,
            running_ms,
            outcome,
            blob,
        ))?;
        if self.first_unix_ms.is_some() {
            earlier::forget(db, run, *fingerprint)?;
        }
        Ok(())
    }

    pub(super) fn keep_as_seed(&self, db: &Connection, run: i64) -> Stored<()> {
        let (outcome, blob) = self.columns(db)?;
        db.prepare_cached("INSERT OR REPLACE INTO seeds VALUES (?, ?, ?, ?, ?, ?)")?.execute((
            run,
            self.fingerprint,
            self.seq,
            &self.node,
            outcome,
            blob,
        ))?;
        let mut insert = db.prepare_cached("INSERT OR IGNORE INTO first_times VALUES (?, ?, ?)")?;
        insert.execute((run, self.fingerprint, self.clock.unix_ms))?;
        Ok(())
    }
}

/// From the first two columns.
fn outcome(db: &Connection, row: &Row) -> Stored<Outcome> {
    match row.get::<_, Option<String>>(0)? {
        Some(json) => blobs::decode(&json),
        None => blobs::decode(&blobs::load(db, row.get(1)?)?),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    /// From the entry with this number.
    Forwards(i64),
    Backwards,
}

/// Reads the log an entry at a time, and says whether `visit` broke off.
pub(crate) fn scan(
    db: &Connection,
    run: i64,
    direction: Direction,
    mut visit: impl FnMut(Entry) -> ControlFlow<()>,
) -> Stored<ControlFlow<()>> {
    let (order, mut count) = match direction {
        Direction::Forwards(from) => ("ASC", from),
        Direction::Backwards => ("DESC", 0),
    };
    let mut query = db.prepare_cached(&format!(
        "SELECT outcome, blob, seq, command, key, node, fingerprint, at, running_ms, first_at
         FROM entries LEFT JOIN first_times USING (run, fingerprint) WHERE run = ? AND seq >= ? ORDER BY seq {order}"
    ))?;
    let mut rows = query.query([run, count])?;
    while let Some(row) = rows.next()? {
        let entry = Entry {
            outcome: outcome(db, row)?,
            seq: row.get(2)?,
            command: row.get::<_, i64>(3)?.cast_unsigned(),
            key: row.get(4)?,
            node: row.get(5)?,
            fingerprint: row.get(6)?,
            clock: Clock { unix_ms: row.get(7)?, running_ms: row.get::<_, i64>(8)?.cast_unsigned() },
            first_unix_ms: row.get(9)?,
        };
        if direction != Direction::Backwards && entry.seq != count {
            return Err(Fault::Damaged(format!("entry {count} of a run's log is missing")));
        }
        if visit(entry).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        count += 1;
    }
    Ok(ControlFlow::Continue(()))
}

pub(crate) fn has_seeds(db: &Connection, run: i64) -> Stored<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM seeds WHERE run = ?")?.exists([run])?)
}

/// Its position in the old log, the old outcome, and its time if that was a log of this run.
pub(crate) fn seed(db: &Connection, run: i64, fingerprint: Fingerprint) -> Stored<Option<(i64, Outcome, Option<i64>)>> {
    let mut query = db.prepare_cached(
        "SELECT outcome, blob, seq, first_at FROM seeds LEFT JOIN first_times USING (run, fingerprint)
         WHERE run = ? AND fingerprint = ?",
    )?;
    let mut rows = query.query((run, fingerprint))?;
    rows.next()?.map(|row| Ok((row.get(2)?, outcome(db, row)?, row.get(3)?))).transpose()
}

/// Makes every outcome of the run `from`, but those in `except`, a seed of the run `to`.
pub(crate) fn sow(db: &Connection, from: i64, to: i64, except: &[Fingerprint]) -> Stored<()> {
    crate::reuse::renew_fingerprints(db, from, except)?;
    if from != to {
        let copy = "INSERT INTO seeds SELECT ?2, fingerprint, seq, node, outcome, blob FROM seeds WHERE run = ?1";
        db.execute(copy, (from, to))?;
        db.execute("INSERT OR IGNORE INTO files SELECT id, name, ?2 FROM files WHERE run = ?1", (from, to))?;
    }
    db.execute(
        "INSERT OR REPLACE INTO seeds
         SELECT ?2, fingerprint, seq, node, outcome, blob FROM entries WHERE run = ?1 AND fingerprint IS NOT NULL",
        (from, to),
    )?;
    for fingerprint in except {
        db.prepare_cached("DELETE FROM seeds WHERE run = ? AND fingerprint = ?")?.execute((to, fingerprint))?;
    }
    Ok(())
}

/// Removes the seeds of the nodes that must run again.
pub(crate) fn weed(db: &Connection, run: i64, runs_again: impl Fn(&str) -> bool) -> Stored<()> {
    let mut unwanted: Vec<Fingerprint> = Vec::new();
    let mut query = db.prepare("SELECT fingerprint, node FROM seeds WHERE run = ?")?;
    for seed in query.query_map([run], |row| <(Fingerprint, String)>::try_from(row))? {
        unwanted.extend(Some(seed?).filter(|(_, node)| runs_again(node)).map(|(fingerprint, _)| fingerprint));
    }
    for fingerprint in unwanted {
        db.prepare_cached("DELETE FROM seeds WHERE run = ? AND fingerprint = ?")?.execute((run, fingerprint))?;
    }
    Ok(())
}

/// Starts the run's log anew, seeded with the old one.
pub(crate) fn restart(db: &Connection, run: i64, except: &[Fingerprint]) -> Stored<()> {
    sow(db, run, run, except)?;
    db.execute(
        "INSERT OR IGNORE INTO first_times
         SELECT run, fingerprint, at FROM entries WHERE run = ? AND fingerprint IS NOT NULL",
        [run],
    )?;
    for fingerprint in except {
        db.prepare_cached("DELETE FROM first_times WHERE run = ? AND fingerprint = ?")?.execute((run, fingerprint))?;
    }
    db.execute("DELETE FROM entries WHERE run = ?", [run])?;
    let update = "UPDATE runs SET machine = ?, log_started = max(?, log_started + 1), result = NULL, takes_turns = 1,
                  breaks = coalesce(breaks, '[]') WHERE num = ?";
    db.execute(update, (MACHINE_VERSION, unix_ms(), run))?;
    Ok(())
}

/// As [`restart`], for a run that failed: what went wrong is to be tried again. `paid` are the calls of its log.
pub(crate) fn retry(db: &Connection, run: &Summary, error: &flow_protocol::FlowError, paid: &[PaidCall]) -> Stored<()> {
    let blamed = crate::reuse::blamed(db, run.num, error)?;
    approvals::forget_expired(db, run.num)?;
    earlier::keep(db, run.num, paid, &blamed)?;
    restart(db, run.num, &blamed)?;
    let update = "UPDATE runs SET breaks = json_insert(breaks, '$[#]', json_array(updated, log_started)) WHERE num = ?";
    db.execute(update, [run.num])?;
    Ok(())
}
