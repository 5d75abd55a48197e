//! Deleting runs, and all that only they refer to.
//!
//! It goes in steps, each a transaction, which shrink until they fit on a full disk. A run goes with its row. What
//! that leaves without a run is found afresh, so the next pruning finishes one that was cut short.

use std::path::Path;
use std::time::{Duration, Instant};

use flow_ir::FileRef;
use flow_machine::Res;
use flow_os::poll_while_busy;
use flow_protocol::ErrorType;
use rusqlite::{Connection, TransactionBehavior};

use super::runs::{self, Summary};
use super::{FILE_NAME, Fault, Journal, PATIENCE_MS, Stored, connect, execute, space};

/// The most runs in one step, so that other processes are not kept waiting.
const RUNS_A_STEP: usize = 64;
/// Rows or pages.
const FIRST_STEP: usize = 1 << 16;
/// To rewrite a larger journal would keep other processes waiting until their runs fail.
const MAX_REWRITTEN_BYTES: u64 = 64 << 20;
/// Emptying the log keeps writers waiting while it waits for readers, so it waits briefly and often.
const CHECKPOINT_MS: i32 = 100;
const CHECKPOINT_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_READ: Duration = Duration::from_secs(60);

/// The tables whose rows belong to a run, with their keys.
const PARTS: [(&str, &str); 6] = [
    ("entries", "run, seq"),
    ("seeds", "run, fingerprint"),
    ("approvals", "rowid"),
    ("first_times", "run, fingerprint"),
    ("earlier_calls", "rowid"),
    ("unread", "run, id"),
];
const UNUSED_BLOBS: &str = "DELETE FROM blobs WHERE id IN (SELECT id FROM blobs WHERE id NOT IN (
    SELECT program FROM runs UNION SELECT input FROM runs UNION SELECT result FROM runs WHERE result IS NOT NULL
    UNION SELECT blob FROM entries WHERE blob IS NOT NULL UNION SELECT blob FROM seeds WHERE blob IS NOT NULL) LIMIT ?)";

pub(crate) struct Pruner<'a> {
    db: Connection,
    home: &'a Path,
    /// The disk is full, and the reserve has been spent.
    is_tight: bool,
}

impl Journal {
    /// Blocks. It has a connection of its own, since it changes settings and works between transactions.
    pub fn prune<'a>(&'a self, work: impl FnOnce(&mut Pruner<'a>) -> Stored<()>) -> Res<()> {
        let done = connect(&self.home).and_then(|db| work(&mut Pruner { db, home: &self.home, is_tight: false }));
        done.map_err(|fault| self.explain(fault))
    }
}

impl Pruner<'_> {
    /// `deleted` gets each run that went, with the files that no run holds any more.
    pub fn delete(&mut self, mut listed: &[Summary], mut deleted: impl FnMut(&Summary, Vec<FileRef>)) -> Stored<()> {
        let (home, mut size) = (self.home, RUNS_A_STEP);
        while !listed.is_empty() {
            let results: Vec<_> =
                self.step(&mut size, |db, size| listed.iter().take(size).map(|run| delete(db, home, run)).collect())?;
            let (done, rest) = listed.split_at(results.len());
            for (run, files) in done.iter().zip(results).filter_map(|(run, files)| Some((run, files?))) {
                deleted(run, files);
            }
            (listed, size) = (rest, RUNS_A_STEP.min(size * 2));
        }
        Ok(())
    }

    /// Deletes what belongs to no run, gives the freed pages back to the file system, and empties the log.
    pub fn compact(&mut self) -> Stored<()> {
        let parts = PARTS.map(|(table, key)| {
            let orphans = format!("SELECT {key} FROM {table} WHERE run NOT IN (SELECT num FROM runs) LIMIT ?");
            format!("DELETE FROM {table} WHERE ({key}) IN ({orphans})")
        });
        let mut statements = parts.iter().map(String::as_str).chain([UNUSED_BLOBS]);
        let done = statements
            .try_for_each(|statement| self.delete_all(statement))
            .and_then(|()| self.rewrite())
            .and_then(|()| self.empty_log());
        space::fill_reserve(self.home);
        done
    }

    /// `statement` deletes at most as many rows as its parameter says.
    fn delete_all(&mut self, statement: &str) -> Stored<()> {
        let mut size = FIRST_STEP;
        loop {
            let count = self.step(&mut size, |db, size| Ok(db.execute(statement, [size as i64])?))?;
            self.vacuum()?;
            if count < size {
                return Ok(());
            }
            size *= 2;
        }
    }

    fn vacuum(&mut self) -> Stored<()> {
        let free_pages = |db: &Connection, size: usize| -> Stored<usize> {
            // This pragma gives a row for each page that it frees.
            let mut vacuum = db.prepare(&format!("PRAGMA incremental_vacuum({size})"))?;
            let (mut pages, mut count) = (vacuum.query([])?, 0);
            while pages.next()?.is_some() {
                count += 1;
            }
            Ok(count)
        };
        let mut size = FIRST_STEP;
        while self.step(&mut size, free_pages)? == size {
            size = FIRST_STEP.min(size * 2);
        }
        Ok(())
    }

    /// When SQLite moves rows between pages it can leave a copy in a page's unused part, which only this removes.
    fn rewrite(&self) -> Stored<()> {
        let bytes = self.bytes()?;
        // There is a temporary copy, and another in the log.
        if bytes > MAX_REWRITTEN_BYTES || space::available(self.home) < 3 * bytes {
            return Ok(());
        }
        match self.db.execute_batch("VACUUM").map_err(Fault::from) {
            Err(fault) if fault.is_full() => Ok(()),
            done => done,
        }
    }

    /// With what is still in the log.
    fn bytes(&self) -> Stored<u64> {
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(self.db.query_row(query, [], |row| row.get::<_, i64>(0))?.unsigned_abs())
    }

    /// One transaction. Leaves in `size` the one that there was room for.
    fn step<T>(&mut self, size: &mut usize, work: impl Fn(&Connection, usize) -> Stored<T>) -> Stored<T> {
        loop {
            let attempt = |db: &mut Connection| -> Stored<T> {
                let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
                let result = work(&transaction, *size)?;
                Ok(transaction.commit().map(|()| result)?)
            };
            let result = attempt(&mut self.db);
            let is_full = result.as_ref().is_err_and(Fault::is_full);
            let tries_again = is_full && (!self.is_tight || *size > 1);
            if is_full && !self.is_tight {
                self.is_tight = true;
                space::spend_reserve(self.home, u64::MAX);
                // Zeroing a freed page would take room in the log. The vacuum overwrites or cuts off each of them.
                self.db.execute_batch("PRAGMA secure_delete = FAST; PRAGMA wal_autocheckpoint = 0;")?;
            }
            if self.is_tight {
                // The next step may fit without it.
                drop(self.checkpoint());
            }
            if !tries_again {
                return result;
            }
            *size = size.div_ceil(4);
        }
    }

    /// The log holds old versions of pages for as long as any process has the journal open.
    fn empty_log(&mut self) -> Stored<()> {
        let began = Instant::now();
        while !self.checkpoint()? {
            if began.elapsed() > LONGEST_READ {
                let message = "another process keeps reading the journal, so its write-ahead log still holds what was \
                               deleted; run `flow prune` again later";
                return Err(Fault::refuse(ErrorType::Conflict, message.to_owned()));
            }
            std::thread::sleep(CHECKPOINT_PAUSE);
        }
        Ok(())
    }

    /// Moves the log into the journal's file and cuts it to nothing. Gives `false` if another process is in the way.
    fn checkpoint(&mut self) -> Stored<bool> {
        // One that fails half way would keep the space that it took.
        if self.bytes()?.saturating_sub(self.home.join(FILE_NAME).metadata()?.len()) > space::available(self.home) {
            return Err(Fault::full());
        }
        self.db.busy_handler(Some(poll_while_busy::<CHECKPOINT_MS>))?;
        let is_busy = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        self.db.busy_handler(Some(poll_while_busy::<PATIENCE_MS>))?;
        Ok(!is_busy?)
    }
}

/// Deletes the run unless it has changed or has an owner. Gives the files that no run holds any more.
fn delete(db: &Connection, home: &Path, seen: &Summary) -> Stored<Option<Vec<FileRef>>> {
    let is_idle = |run: &Summary| run.is_asking() || !run.is_owned_elsewhere(home, None);
    let run = match runs::find(db, &seen.id) {
        Ok(run) if (run.num, run.updated_unix_ms) == (seen.num, seen.updated_unix_ms) && is_idle(&run) => run.num,
        Ok(_) | Err(Fault::Refused(_)) => return Ok(None),
        Err(fault) => return Err(fault),
    };
    let mut unshared = db.prepare_cached(
        "SELECT id, name FROM files AS own WHERE run = ?1
         AND NOT EXISTS (SELECT 1 FROM files WHERE id = own.id AND name = own.name AND run != ?1)",
    )?;
    let file = |row: &rusqlite::Row| {
        Ok(FileRef { id: row.get(0)?, name: row.get(1)?, media_type: String::new(), size: 0, origin: None })
    };
    let files = unshared.query_map([run], file)?.collect::<Result<_, _>>()?;
    execute(db, "DELETE FROM files WHERE run = ?", [run])?;
    execute(db, "DELETE FROM runs WHERE num = ?", [run])?;
    Ok(Some(files))
}

pub(crate) fn is_held(db: &Connection, file: &FileRef) -> Stored<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM files WHERE id = ? AND name = ?")?.exists((&file.id, &file.name))?)
}
