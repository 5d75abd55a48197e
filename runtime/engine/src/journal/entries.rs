//! A run's log of outcomes, and the outcomes of earlier logs that it may reuse, which are in the table `seeds`.

use flow_driver::{Completion, Downstream, Entries, Entry, Fingerprint, PaidCall, Reusable, outdated_fingerprints};
use flow_machine::{Clock, MACHINE_VERSION, Outcome, Start};
use flow_protocol::{Answer, FlowError};
use rusqlite::{Connection, Row};

use super::runs::{self, Status, Summary};
use super::{Blob, Fault, Stored, approvals, blobs, earlier, execute};
use crate::unix_ms;

/// An outcome with more bytes is stored by reference. A row that holds this many still fits its page.
const INLINE_BYTES: usize = 768;

pub(crate) struct NewEntry {
    seq: i64,
    entry: Entry<Encoded>,
}

enum Encoded {
    Inline(String),
    Large(Blob),
}

impl NewEntry {
    pub fn new(completion: &Completion) -> NewEntry {
        let json = blobs::encode(completion.outcome);
        let outcome = if json.len() > INLINE_BYTES { Encoded::Large(Blob::new(json)) } else { Encoded::Inline(json) };
        NewEntry { seq: completion.position as i64, entry: completion.entry(outcome) }
    }

    fn columns(&self, db: &Connection) -> Stored<(Option<&str>, Option<i64>)> {
        Ok(match &self.entry.outcome {
            Encoded::Inline(json) => (Some(json), None),
            Encoded::Large(blob) => (None, Some(blob.store(db)?)),
        })
    }

    pub(super) fn append(&self, db: &Connection, run: i64) -> Stored<()> {
        let (outcome, blob) = self.columns(db)?;
        let Entry { command, key, node, fingerprint, clock: Clock { unix_ms, running_ms }, .. } = &self.entry;
        let (command, running_ms) = (command.cast_signed(), running_ms.cast_signed());
        let row = (run, self.seq, command, key, &**node, fingerprint, unix_ms, running_ms, outcome, blob);
        execute(db, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        if self.entry.first_unix_ms.is_some() {
            earlier::forget(db, run, *fingerprint)?;
        }
        Ok(())
    }

    pub(super) fn keep_for_reuse(&self, db: &Connection, run: i64) -> Stored<()> {
        let (outcome, blob) = self.columns(db)?;
        let Entry { node, fingerprint, clock, .. } = &self.entry;
        let row = (run, fingerprint, self.seq, &**node, outcome, blob);
        execute(db, "INSERT OR REPLACE INTO seeds VALUES (?, ?, ?, ?, ?, ?)", row)?;
        execute(db, "INSERT OR IGNORE INTO first_times VALUES (?, ?, ?)", (run, fingerprint, clock.unix_ms))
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

/// Gives `work` the log, which is read an entry at a time. A fault ends the entries early, and is then the result.
pub(crate) fn read<T>(db: &Connection, run: i64, direction: Direction, work: impl FnOnce(Entries) -> T) -> Stored<T> {
    let (order, mut count) = match direction {
        Direction::Forwards(from) => ("ASC", from),
        Direction::Backwards => ("DESC", 0),
    };
    let mut query = db.prepare_cached(&format!(
        "SELECT outcome, blob, seq, command, key, node, fingerprint, at, running_ms, first_at
         FROM entries LEFT JOIN first_times USING (run, fingerprint) WHERE run = ? AND seq >= ? ORDER BY seq {order}"
    ))?;
    let mut rows = query.query([run, count])?;
    let mut next = || -> Stored<Option<Entry>> {
        let Some(row) = rows.next()? else { return Ok(None) };
        if direction != Direction::Backwards && row.get::<_, i64>(2)? != count {
            return Err(Fault::Damaged(format!("entry {count} of a run's log is missing")));
        }
        count += 1;
        Ok(Some(Entry {
            outcome: outcome(db, row)?,
            command: row.get::<_, i64>(3)?.cast_unsigned(),
            key: row.get(4)?,
            node: row.get(5)?,
            fingerprint: row.get(6)?,
            clock: Clock { unix_ms: row.get(7)?, running_ms: row.get::<_, i64>(8)?.cast_unsigned() },
            first_unix_ms: row.get(9)?,
        }))
    };
    let mut fault = None;
    let result = work(&mut std::iter::from_fn(|| next().map_err(|it| fault = Some(it)).ok().flatten()).fuse());
    fault.map_or(Ok(result), Err)
}

fn blamed(db: &Connection, run: i64, error: &FlowError) -> Stored<Vec<Fingerprint>> {
    read(db, run, Direction::Backwards, |log| flow_driver::blamed(error, log))
}

pub(crate) fn has_reusable(db: &Connection, run: i64) -> Stored<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM seeds WHERE run = ?")?.exists([run])?)
}

/// With its position in the old log.
pub(crate) fn find_reusable(db: &Connection, run: i64, fingerprint: Fingerprint) -> Stored<Option<(usize, Reusable)>> {
    let mut query = db.prepare_cached(
        "SELECT outcome, blob, seq, node, first_at FROM seeds LEFT JOIN first_times USING (run, fingerprint)
         WHERE run = ? AND fingerprint = ?",
    )?;
    let mut rows = query.query((run, fingerprint))?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let reusable = Reusable { fingerprint, node: row.get(3)?, outcome: outcome(db, row)?, first_unix_ms: row.get(4)? };
    Ok(Some((row.get::<_, i64>(2)? as usize, reusable)))
}

/// Brings up to date the fingerprints of a log that the first release began, so that its outcomes are found.
fn renew_fingerprints(db: &Connection, run: i64, except: &[Fingerprint]) -> Stored<()> {
    let is_old = |entry: Entry| match entry.outcome {
        Outcome::Answer(Answer::Store(reply)) => Some(reply.is_of_first_release()),
        _ => None,
    };
    if read(db, run, Direction::Forwards(0), |log| log.filter_map(is_old).next())? != Some(true) {
        return Ok(());
    }
    let start = Start { takes_turns: false, ..runs::start_of(db, &runs::with_number(db, run)?)? };
    let outdated = read(db, run, Direction::Forwards(0), |log| outdated_fingerprints(start, log))?;
    for (seq, _, new) in outdated.into_iter().filter(|(_, old, _)| !except.contains(old)) {
        execute(db, "UPDATE entries SET fingerprint = ? WHERE run = ? AND seq = ?", (new, run, seq as i64))?;
    }
    Ok(())
}

/// Lets the new run `to` reuse the outcomes of `old`, but for those that made it fail and those of the nodes in `again`.
pub(crate) fn reuse(db: &Connection, old: &Summary, to: i64, again: Option<&Downstream>) -> Stored<()> {
    let except = match (old.status == Status::Failed).then(|| runs::result_of(db, old)).transpose()? {
        Some(Some(Err(error))) => blamed(db, old.num, &error)?,
        _ => Vec::new(),
    };
    copy_for_reuse(db, old.num, to, &except)?;
    let Some(again) = again else { return Ok(()) };
    let mut query = db.prepare("SELECT fingerprint, node FROM seeds WHERE run = ?")?;
    let all: Vec<(Fingerprint, String)> = query.query_map([to], |row| row.try_into())?.collect::<Result<_, _>>()?;
    all.iter().filter(|(_, node)| again.holds(node)).try_for_each(|(it, _)| forget_reusable(db, to, it))
}

/// Lets the run `to` reuse every outcome of the run `from`, but those in `except`.
fn copy_for_reuse(db: &Connection, from: i64, to: i64, except: &[Fingerprint]) -> Stored<()> {
    renew_fingerprints(db, from, except)?;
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
    except.iter().try_for_each(|fingerprint| forget_reusable(db, to, fingerprint))
}

fn forget_reusable(db: &Connection, run: i64, fingerprint: &Fingerprint) -> Stored<()> {
    execute(db, "DELETE FROM seeds WHERE run = ? AND fingerprint = ?", (run, fingerprint))
}

/// Starts the run's log anew. It may reuse the outcomes of the old one.
pub(crate) fn restart(db: &Connection, run: i64, except: &[Fingerprint]) -> Stored<()> {
    copy_for_reuse(db, run, run, except)?;
    db.execute(
        "INSERT OR IGNORE INTO first_times
         SELECT run, fingerprint, at FROM entries WHERE run = ? AND fingerprint IS NOT NULL",
        [run],
    )?;
    for fingerprint in except {
        execute(db, "DELETE FROM first_times WHERE run = ? AND fingerprint = ?", (run, fingerprint))?;
    }
    db.execute("DELETE FROM entries WHERE run = ?", [run])?;
    let update = "UPDATE runs SET machine = ?, log_started = max(?, log_started + 1), result = NULL, takes_turns = 1,
                  breaks = coalesce(breaks, '[]') WHERE num = ?";
    execute(db, update, (MACHINE_VERSION, unix_ms(), run))
}

/// As [`restart`], for a run that failed: what went wrong is to be tried again. `paid` are the calls of its log.
pub(crate) fn retry(db: &Connection, run: &Summary, error: &FlowError, paid: &[PaidCall]) -> Stored<()> {
    let blamed = blamed(db, run.num, error)?;
    approvals::forget_expired(db, run.num)?;
    earlier::keep(db, run.num, paid, &blamed)?;
    restart(db, run.num, &blamed)?;
    let update = "UPDATE runs SET breaks = json_insert(breaks, '$[#]', json_array(updated, log_started)) WHERE num = ?";
    execute(db, update, [run.num])
}
