//! The table of the paid calls of a failed run that its new log does not hold.

use flow_driver::{Fingerprint, PaidCall};
use flow_machine::Spend;
use rusqlite::Connection;

use super::{Stored, blobs, execute};

/// Each is forgotten once the new log takes it over, which that never does with the `blamed`.
pub(super) fn keep(db: &Connection, run: i64, calls: &[PaidCall], blamed: &[Fingerprint]) -> Stored<()> {
    let mut insert = db.prepare_cached("INSERT INTO earlier_calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for PaidCall { fingerprint, scope, model, started_unix_ms, ended_unix_ms, spend } in calls {
        let (fingerprint, usage) = (fingerprint.filter(|it| !blamed.contains(it)), blobs::encode(&spend.usage));
        insert.execute((run, fingerprint, scope, model, started_unix_ms, ended_unix_ms, usage, spend.cost_usd))?;
    }
    Ok(())
}

pub(super) fn forget(db: &Connection, run: i64, fingerprint: Option<Fingerprint>) -> Stored<()> {
    execute(db, "DELETE FROM earlier_calls WHERE run = ? AND fingerprint = ?", (run, fingerprint))
}

/// Oldest first.
pub(crate) fn all(db: &Connection, run: i64) -> Stored<Vec<PaidCall>> {
    let mut query = db.prepare_cached(
        "SELECT fingerprint, scope, model, started, ended, usage, cost_usd FROM earlier_calls
         WHERE run = ? ORDER BY rowid",
    )?;
    let calls = query.query_and_then([run], |row| {
        let (fingerprint, scope, model, started_unix_ms, ended_unix_ms, usage, cost_usd): (_, _, _, _, _, String, _) =
            row.try_into()?;
        let spend = Spend { usage: blobs::decode(&usage)?, cost_usd };
        Ok(PaidCall { fingerprint, scope, model, started_unix_ms, ended_unix_ms, spend })
    });
    calls?.collect()
}
