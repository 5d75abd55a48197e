//! What a server asks of the journal, across runs.

use std::path::Path;

use rusqlite::Connection;
use serde_json::json;

use super::lease::{Owner, SERVER, is_alive};
use super::runs::{self, SELECT, Summary};
use super::{Fault, Stored, approvals};
use crate::{Approval, Counts, Filter, unix_ms};

/// Newest first. `indexed` says that a server has added the indexes of [`inherit`].
pub(crate) fn page(db: &Connection, home: &Path, filter: &Filter, indexed: bool) -> Stored<Vec<Summary>> {
    let Filter { statuses, flow, before, limit } = filter;
    let before = before.as_ref().map_or(Ok(i64::MAX), |id| runs::find(db, id).map(|run| run.num))?;
    // A row may say something else than is observed, so this only narrows the search.
    let narrowed = match indexed && !statuses.is_empty() && !statuses.iter().any(|status| status.has_ended()) {
        true => "INDEXED BY unfinished_runs WHERE status IN ('running', 'waiting') AND",
        false => "WHERE",
    };
    let mut query =
        db.prepare_cached(&format!("{SELECT} {narrowed} num < ?1 AND (?2 IS NULL OR flow = ?2) ORDER BY num DESC"))?;
    let runs = query.query_map((before, flow.as_deref()), |row| Ok(runs::summary(row)?.observed(home)))?;
    let wanted = |run: &Summary| statuses.is_empty() || statuses.contains(&run.status);
    Ok(runs.filter(|run| run.as_ref().map_or(true, wanted)).take(*limit).collect::<Result<_, _>>()?)
}

pub(crate) fn counts(db: &Connection, home: &Path) -> Stored<Counts> {
    let mut query = db.prepare_cached(
        "SELECT status = 'waiting', owner, count(*) FROM runs WHERE status IN ('running', 'waiting') GROUP BY 1, 2",
    )?;
    let mut counts = Counts::default();
    for group in query.query_map([], |row| <(bool, Option<String>, u32)>::try_from(row))? {
        match group? {
            (true, _, count) => counts.waiting += count as usize,
            (false, Some(owner), count) if is_alive(home, &owner) => counts.running += count as usize,
            _ => {}
        }
    }
    Ok(counts)
}

/// Soonest deadline first.
pub(crate) fn waiting_approvals(db: &Connection, home: &Path, limit: usize) -> Stored<Vec<(Summary, Approval)>> {
    let mut query = db.prepare_cached(
        "SELECT runs.id, approvals.id FROM approvals JOIN runs ON num = run
         WHERE verdict IS NULL ORDER BY deadline, approvals.rowid",
    )?;
    let mut found = Vec::new();
    for row in query.query_map([], |row| <(String, String)>::try_from(row))?.take(limit) {
        let (run, request) = row?;
        let run = runs::find(db, &run)?.observed(home);
        match approvals::one(db, run.num, &request) {
            // Reading its run reports it, and it must not hide the requests of the others.
            Err(Fault::Damaged(_)) => {}
            approval => found.extend(approval?.map(|approval| (run, approval))),
        }
    }
    Ok(found)
}

fn texts(db: &Connection, query: &str, params: impl rusqlite::Params) -> Stored<Vec<String>> {
    Ok(db.prepare_cached(query)?.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The runs that should go on: a request was decided or is overdue, or another server than `here` has left them.
pub(crate) fn due(db: &Connection, home: &Path, here: &str) -> Stored<Vec<String>> {
    let query = "SELECT id FROM runs INDEXED BY nudged_runs WHERE nudged AND status = 'waiting' UNION
                 SELECT runs.id FROM approvals CROSS JOIN runs ON num = run
                 WHERE verdict IS NULL AND deadline <= ? AND status = 'waiting'";
    let mut due = texts(db, query, [unix_ms()])?;
    let query = "SELECT DISTINCT owner FROM runs WHERE status = 'running' AND owner IS NOT NULL";
    for other in texts(db, query, [])? {
        if other.starts_with(SERVER) && !other.starts_with(here) && !is_alive(home, &other) {
            due.extend(texts(db, "SELECT id FROM runs WHERE status = 'running' AND owner = ?", [other])?);
        }
    }
    Ok(due)
}

/// Makes `owner` the keeper of the waiting runs of each server that has gone. Gives the runs that servers had
/// at work.
pub(crate) fn inherit(db: &Connection, owner: &Owner, home: &Path) -> Stored<Vec<String>> {
    // Only a server needs these, so the first one adds them.
    db.execute_batch(
        "CREATE INDEX IF NOT EXISTS unfinished_runs ON runs (num, status, owner) WHERE status IN ('running', 'waiting');
         CREATE INDEX IF NOT EXISTS running_runs ON runs (owner) WHERE status = 'running';
         CREATE INDEX IF NOT EXISTS waiting_approvals ON approvals (deadline) WHERE verdict IS NULL;",
    )?;
    let unfinished = "status IN ('running', 'waiting') AND status";
    let query = format!("SELECT DISTINCT owner FROM runs WHERE {unfinished} = 'waiting' AND owner IS NOT NULL");
    let gone: Vec<String> = texts(db, &query, [])?.into_iter().filter(|other| !is_alive(home, other)).collect();
    db.execute(
        &format!(
            "UPDATE runs SET owner = ? WHERE {unfinished} = 'waiting' AND owner IN (SELECT value FROM json_each(?))"
        ),
        (&owner.id, json!(gone).to_string()),
    )?;
    texts(db, "SELECT id FROM runs WHERE status = 'running' AND instr(owner, ?) = 1", [SERVER])
}

/// When the run's log began, and the number of its last entry. Its events change only with these.
pub(crate) fn log_stamp(db: &Connection, run: i64) -> Stored<(i64, Option<i64>)> {
    let query = "SELECT log_started, (SELECT max(seq) FROM entries WHERE run = ?1) FROM runs WHERE num = ?1";
    Ok(db.prepare_cached(query)?.query_row([run], |row| row.try_into())?)
}
