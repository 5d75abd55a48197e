//! Deleting runs, and all that only they refer to.

use flow_ir::FileRef;
use rusqlite::Connection;

use super::lease::Owner;
use super::runs::{self, Summary};
use super::{Fault, Stored};

/// Deletes the run unless it has changed or has an owner. Gives the files that no run holds any more.
pub(crate) fn delete(db: &Connection, owner: &Owner, seen: &Summary) -> Stored<Option<Vec<FileRef>>> {
    let is_idle = |run: &Summary| run.is_asking() || !run.is_held(owner);
    let run = match runs::find(db, &seen.id) {
        Ok(run) if (run.num, run.updated_unix_ms) == (seen.num, seen.updated_unix_ms) && is_idle(&run) => run.num,
        Ok(_) | Err(Fault::Refused(_)) => return Ok(None),
        Err(fault) => return Err(fault),
    };
    let mut unshared = db.prepare_cached(
        "SELECT id, name FROM files AS own WHERE run = ?1
         AND NOT EXISTS (SELECT 1 FROM files WHERE id = own.id AND name = own.name AND run != ?1)",
    )?;
    let file =
        |row: &rusqlite::Row| Ok(FileRef { id: row.get(0)?, name: row.get(1)?, media_type: String::new(), size: 0 });
    let files = unshared.query_map([run], file)?.collect::<Result<_, _>>()?;
    for table in ["entries", "seeds", "approvals", "files"] {
        db.prepare_cached(&format!("DELETE FROM {table} WHERE run = ?"))?.execute([run])?;
    }
    db.prepare_cached("DELETE FROM runs WHERE num = ?")?.execute([run])?;
    Ok(Some(files))
}

pub(crate) fn is_held(db: &Connection, file: &FileRef) -> Stored<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM files WHERE id = ? AND name = ?")?.exists((&file.id, &file.name))?)
}

/// Deletes the values that nothing refers to, and gives the freed pages back to the file system.
pub(crate) fn sweep(db: &Connection) -> Stored<()> {
    db.execute(
        "DELETE FROM blobs WHERE id NOT IN (
           SELECT program FROM runs UNION SELECT input FROM runs UNION SELECT result FROM runs WHERE result IS NOT NULL
           UNION SELECT blob FROM entries WHERE blob IS NOT NULL UNION SELECT blob FROM seeds WHERE blob IS NOT NULL)",
        [],
    )?;
    // Each step of this pragma frees one page.
    let mut vacuum = db.prepare("PRAGMA incremental_vacuum")?;
    let mut steps = vacuum.query([])?;
    while steps.next()?.is_some() {}
    Ok(())
}
