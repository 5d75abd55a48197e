//! Requests for a person's decision. Each gets exactly one verdict: the first to reach the journal.

use flow_driver::{Approval, Verdict};
use flow_machine::{Decision, Question, Res};
use flow_protocol::{ErrorType, FlowError};
use rusqlite::{Connection, Params};

use super::lease::Owner;
use super::runs::{self, Status, Summary};
use super::{Fault, Stored, blobs, execute};
use crate::unix_ms;

fn select(db: &Connection, condition: &str, params: impl Params) -> Stored<Vec<Approval>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT id, node, message, details, deadline, verdict FROM approvals WHERE {condition} ORDER BY rowid"
    ))?;
    let approvals = query.query_and_then(params, |row| {
        let (id, node, message, details, deadline_unix_ms, verdict): (_, _, _, String, _, Option<String>) =
            row.try_into()?;
        let question = Question { id, message, details: blobs::decode(&details)?, deadline_unix_ms };
        Ok(Approval { node, question, verdict: verdict.as_deref().map(blobs::decode).transpose()? })
    });
    approvals?.collect()
}

/// Oldest first.
pub(crate) fn all(db: &Connection, run: i64) -> Stored<Vec<Approval>> {
    select(db, "run = ?", [run])
}

/// All of them if there are no more than `most`, and otherwise `request` and the oldest `most` that wait.
pub(crate) fn beside(db: &Connection, run: i64, request: &str, most: u32) -> Stored<Vec<Approval>> {
    if !db.prepare_cached("SELECT 1 FROM approvals WHERE run = ? LIMIT 1 OFFSET ?")?.exists((run, most))? {
        return all(db, run);
    }
    let condition = "rowid IN (SELECT rowid FROM approvals WHERE run = ?1 AND id = ?2 UNION ALL SELECT * FROM (
      SELECT rowid FROM approvals INDEXED BY open_approvals WHERE run = ?1 AND verdict IS NULL ORDER BY rowid LIMIT ?3))";
    select(db, condition, (run, request, most))
}

/// Those that were decided since the last call, oldest first.
pub(super) fn take_unread(db: &Connection, run: i64) -> Stored<Vec<Approval>> {
    let unread = "rowid IN (SELECT approvals.rowid FROM unread CROSS JOIN approvals USING (run, id)
                  WHERE unread.run = ? AND verdict IS NOT NULL)";
    let approvals = select(db, unread, [run])?;
    execute(db, "DELETE FROM unread WHERE run = ?", [run])?;
    Ok(approvals)
}

pub(super) fn one(db: &Connection, run: i64, id: &str) -> Stored<Option<Approval>> {
    Ok(select(db, "run = ? AND id = ?", (run, id))?.pop())
}

/// Records the request unless it is known, and gives it as it stands.
pub(super) fn ask(db: &Connection, run: i64, approval: &Approval) -> Stored<Option<Approval>> {
    let Question { id, message, details, deadline_unix_ms } = &approval.question;
    let row = (run, id, &approval.node, message, blobs::encode(details), deadline_unix_ms);
    execute(db, "INSERT OR IGNORE INTO approvals VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)", row)?;
    settle(db, run, id, None)
}

/// Gives a request that still waits this verdict, or expires it if it is overdue. Returns it as it then stands.
pub(super) fn settle(db: &Connection, run: i64, id: &str, verdict: Option<&Verdict>) -> Stored<Option<Approval>> {
    let mut update = db.prepare_cached(
        "UPDATE approvals SET verdict = iif(deadline <= ?1, ?2, ?3), settled = ?1
         WHERE run = ?4 AND id = ?5 AND verdict IS NULL AND (deadline <= ?1 OR ?3 IS NOT NULL)",
    )?;
    update.execute((unix_ms(), blobs::encode(&Verdict::Expired), verdict.map(blobs::encode), run, id))?;
    one(db, run, id)
}

pub(super) fn withdraw(db: &Connection, run: i64, id: &str) -> Stored<()> {
    execute(db, "DELETE FROM approvals WHERE run = ? AND id = ? AND verdict IS NULL", (run, id))
}

pub(super) fn withdraw_all(db: &Connection, run: i64) -> Stored<()> {
    execute(db, "DELETE FROM approvals WHERE run = ? AND verdict IS NULL", [run])
}

/// So that a failed run that is resumed can ask again.
pub(super) fn forget_expired(db: &Connection, run: i64) -> Stored<()> {
    execute(db, "DELETE FROM approvals WHERE run = ? AND verdict = ?", (run, blobs::encode(&Verdict::Expired)))
}

/// Decides `request`, or else the only one that waits. Its verdict is `Expired` if the decision came too late.
pub(crate) fn decide(
    db: &Connection,
    owner: &Owner,
    id: &str,
    request: Option<&str>,
    decision: Decision,
) -> Stored<Approval> {
    let run = runs::find(db, id)?;
    let approvals = match request.map(|request| one(db, run.num, request)).transpose()?.flatten() {
        Some(named) => vec![named],
        None => all(db, run.num)?,
    };
    let chosen = choose_request(&run, &approvals, request).map_err(Fault::Refused)?;
    let request = &chosen.question.id;
    let settled = settle(db, run.num, request, Some(&Verdict::Decided(decision)))?;
    if !run.status.has_ended() {
        owner.nudge(db, run.num)?;
    }
    Ok(settled.unwrap_or_else(|| chosen.clone()))
}

/// The request that a decision is for: the one named, or else the only one that waits.
pub fn choose_request<'a>(run: &Summary, approvals: &'a [Approval], request: Option<&str>) -> Res<&'a Approval> {
    if run.status == Status::Cancelled {
        return Err(run.not_resumable());
    }
    let id = &run.id;
    let waiting: Vec<&Approval> = approvals.iter().filter(|approval| approval.verdict.is_none()).collect();
    let listed = || waiting.iter().map(|it| format!("{} ({})", it.question.id, it.node)).collect::<Vec<_>>().join(", ");
    let chosen = match (request, &waiting[..]) {
        (Some(request), _) => approvals.iter().find(|approval| approval.question.id == request).ok_or_else(|| {
            let choices = if waiting.is_empty() { String::new() } else { format!("; these wait: {}", listed()) };
            FlowError::new(ErrorType::NotFound, format!("run {id} has no request {request:?}{choices}"))
        })?,
        (None, [only]) => only,
        (None, []) => approvals.last().ok_or_else(|| match run.status.has_ended() {
            true => run.not_resumable(),
            false => FlowError::conflict(format!("run {id} is not waiting for a decision")),
        })?,
        (None, _) => {
            let message = format!("{} requests of run {id} wait, so name one: {}", waiting.len(), listed());
            return Err(FlowError::new(ErrorType::ValidationError, message));
        }
    };
    let request = &chosen.question.id;
    if let Some(Verdict::Decided(Decision { approved, by, .. })) = &chosen.verdict {
        let how = if *approved { "approved" } else { "rejected" };
        let by = by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        return Err(FlowError::conflict(format!("request {request} of run {id} was already {how}{by}")));
    }
    Ok(chosen)
}
