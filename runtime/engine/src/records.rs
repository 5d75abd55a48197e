//! Listing, reading and deleting the runs in the journal.

use std::time::UNIX_EPOCH;

use flow_effects::FileStore;
use flow_ir::FileRef;
use flow_machine::Res;
use rusqlite::Connection;

use crate::journal::{Stored, prune, runs};
use crate::{Engine, Summary};

impl Engine {
    /// The newest runs that `keep` accepts.
    pub fn runs(&self, keep: impl Fn(&Summary) -> bool, limit: usize) -> Res<Vec<Summary>> {
        let Some(journal) = self.journal() else { return Ok(Vec::new()) };
        journal.read(|db| runs::list(db, journal.home(), keep, limit))
    }

    pub fn summary(&self, id: &str) -> Res<Summary> {
        let journal = self.journal_of(id)?;
        Ok(journal.read(|db| runs::find(db, id))?.observed(journal.home()))
    }

    /// Gives `work` the run's row as it is stored.
    pub(crate) fn read_run<T>(&self, id: &str, work: impl FnOnce(&Connection, Summary) -> Stored<T>) -> Res<T> {
        self.journal_of(id)?.read(|db| work(db, runs::find(db, id)?))
    }

    /// Deletes these runs with the files that only they hold, and gives the ids of those that it deleted. A run that
    /// has an owner, or has changed since it was listed, stays. Their values stay until [`Engine::compact`].
    pub fn delete(&self, listed: &[Summary]) -> Res<Vec<String>> {
        let Some(journal) = self.journal() else { return Ok(Vec::new()) };
        let store = FileStore::new(journal.home());
        let newest = listed.iter().map(|run| run.updated_unix_ms).max().unwrap_or_default();
        let mut deleted = Vec::new();
        journal.prune(|pruner| {
            pruner.delete(listed, |run, files| {
                // An interrupted run's row is older than the files that it wrote.
                let until = if run.status.has_ended() { newest } else { crate::unix_ms() };
                files.iter().for_each(|file| remove_file(&store, file, until));
                deleted.push(run.id.clone());
            })
        })?;
        Ok(deleted)
    }

    /// Erases all that is left of deleted runs, in the write-ahead log too, and gives the space back.
    pub fn compact(&self) -> Res<()> {
        self.journal().map_or(Ok(()), |journal| journal.prune(prune::Pruner::compact))
    }

    /// The files that no run holds and that nobody has stored since this time, such as uploads that were never used.
    pub fn stray_files(&self, store: &FileStore, until_unix_ms: i64) -> Res<Vec<FileRef>> {
        let mut strays = Vec::new();
        for file in store.list().filter(|file| old_path(store, file, until_unix_ms).is_some()) {
            if !self.journal().map_or(Ok(false), |journal| journal.read(|db| prune::is_held(db, &file)))? {
                strays.push(file);
            }
        }
        Ok(strays)
    }

    /// Deletes [`Engine::stray_files`], and gives how many.
    pub fn delete_stray_files(&self, store: &FileStore, until_unix_ms: i64) -> Res<usize> {
        let strays = self.stray_files(store, until_unix_ms)?;
        strays.iter().for_each(|file| remove_file(store, file, until_unix_ms));
        Ok(strays.len())
    }
}

/// A file that was stored again later belongs to a run that the journal may not know yet.
fn old_path(store: &FileStore, file: &FileRef, stored_until_unix_ms: i64) -> Option<std::path::PathBuf> {
    let path = store.path(file).ok()?;
    let stored = path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    (stored.as_millis() as i64 <= stored_until_unix_ms).then_some(path)
}

fn remove_file(store: &FileStore, file: &FileRef, stored_until_unix_ms: i64) {
    if let Some(path) = old_path(store, file, stored_until_unix_ms).filter(|path| std::fs::remove_file(path).is_ok()) {
        drop(path.parent().map(std::fs::remove_dir));
    }
}
