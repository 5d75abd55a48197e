//! Disk space: whether there is any, and a reserve of it. Deleting from SQLite needs room too, so without the reserve
//! a full disk could not be pruned.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use flow_machine::Res;
use flow_os::private;
use fs4::FileExt;
use rusqlite::Connection;

use super::{Fault, Journal, Stored, connect};

const RESERVE_BYTES: u64 = 4 << 20;
/// The reserve takes at most one part in this many of what is free.
const RESERVE_SHARE: u64 = 4;
/// Enough for the index that SQLite makes beside a journal when it opens one.
const OPENING_BYTES: u64 = 64 << 10;
/// With less room than this, a disk counts as full.
const ROOM_BYTES: u32 = 256 << 10;

fn reserve(home: &Path) -> PathBuf {
    home.join("journal.reserve")
}

/// In doubt there is plenty, and a write will tell.
pub(super) fn available(home: &Path) -> u64 {
    fs4::available_space(home).unwrap_or(u64::MAX)
}

/// As far as there is room. Runs need no reserve, so a failure is not theirs.
pub(super) fn fill_reserve(home: &Path) {
    let held = reserve(home).metadata().map_or(0, |file| file.len());
    if held < RESERVE_BYTES {
        let wanted = RESERVE_BYTES.min(available(home).saturating_add(held) / RESERVE_SHARE);
        let file = private::file_options().write(true).create(true).truncate(false).open(reserve(home));
        drop(file.and_then(|file| if wanted > held { file.allocate(wanted) } else { Ok(()) }));
    }
}

pub(super) fn spend_reserve(home: &Path, bytes: u64) {
    let file = std::fs::File::options().write(true).open(reserve(home));
    drop(file.and_then(|file| file.set_len(file.metadata()?.len().saturating_sub(bytes))));
}

/// So that runs can be listed and pruned on a full disk.
pub(super) fn connect_on_reserve(home: &Path) -> Stored<Connection> {
    match connect(home) {
        Err(fault) if fault.is_full() => {
            spend_reserve(home, OPENING_BYTES);
            connect(home)
        }
        other => other,
    }
}

impl Journal {
    /// For a process that adds runs.
    pub fn with_reserve(self) -> Journal {
        fill_reserve(&self.home);
        self
    }

    /// Fails while the disk is full. Free space shows no quota, so after a write has failed it makes a trial.
    pub async fn require_room(&self) -> Res<()> {
        if available(&self.home) < u64::from(ROOM_BYTES) {
            return Err(self.explain(Fault::full()));
        }
        if self.was_full.load(Ordering::Relaxed) {
            let trial = self.write(|db, _| {
                db.execute("INSERT INTO blobs (sha256, json) VALUES (x'', zeroblob(?))", [ROOM_BYTES])?;
                Ok(db.execute("DELETE FROM blobs WHERE sha256 = x''", [])?)
            });
            trial.await?;
            self.was_full.store(false, Ordering::Relaxed);
            fill_reserve(&self.home);
        }
        Ok(())
    }
}
