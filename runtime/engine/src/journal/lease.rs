//! Leases: at most one process works on a run at a time, or its calls would be made twice.
//!
//! The entry point is [`Owner::take`], which gives a [`Lease`]. A process is an [`Owner`] from its first write. It has a
//! random id, and holds the operating system's lock on a file that is named after that id. To take a run, it writes its
//! id into the run's row, in the same transaction in which [`Owner::finds_at_work`] has shown the run to be free.
//!
//! A run is free if its row names nobody, or an owner whose file is not locked. The system frees the lock when a process
//! dies, so a lease needs no timeout and no renewal, and the runs of a dead process can be taken over at once.
//!
//! - Each commit first checks that the row still names its process. So one that has lost a run writes nothing to it,
//!   and starts no further call.
//! - A lease ends in the commit that leaves the run finished or waiting, or else when it is dropped. A server keeps its
//!   id on a run that waits, so that the run goes on there.
//! - A process that is not the owner never adds to a run's log. It stores its decision or its cancellation, and sets the
//!   row's `nudged` flag. The owner polls for that flag, and wakes the run.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::Connection;

use super::writer::{Queue, job};
use super::{Stored, execute};
use crate::locked;
use crate::tasks::{Inbox, Message};

/// Begins the id of a server, whose runs any other server takes up once it has gone.
pub(super) const SERVER: &str = "server-";
/// Ends the name that a server leaves on a run when it lets go in good order.
pub(super) const LEFT: &str = "-left";

pub(crate) struct Owner {
    pub id: String,
    home: PathBuf,
    _lock: File,
    queue: Queue,
    runs: Mutex<HashMap<i64, Inbox>>,
}

/// Dropping it lets go of the run.
pub(crate) struct Lease {
    pub run: i64,
    owner: Arc<Owner>,
    inbox: Inbox,
    /// A commit has already cleared the run's owner.
    pub released: bool,
}

fn lock_file(home: &Path, owner: &str) -> PathBuf {
    home.join("owners").join(owner.replace(|c: char| !c.is_ascii_hexdigit(), "_"))
}

pub(crate) fn is_alive(home: &Path, owner: &str) -> bool {
    match File::open(lock_file(home, owner)) {
        Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
        // In doubt it lives, since two owners would make calls twice.
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

impl Owner {
    pub(super) fn new(home: &Path, queue: Queue, is_server: bool) -> Stored<Owner> {
        let id = format!("{}{:016x}", if is_server { SERVER } else { "" }, rand::random::<u64>());
        fs::create_dir_all(home.join("owners"))?;
        let lock = File::create_new(lock_file(home, &id))?;
        lock.lock()?;
        Ok(Owner { id, home: home.to_owned(), _lock: lock, queue, runs: Mutex::default() })
    }

    /// Whether `owner`, as a run's row names it, still works on that run. Clears away the file of a dead one.
    pub fn finds_at_work(&self, owner: Option<&str>, run: i64) -> bool {
        match owner {
            None => false,
            Some(owner) if owner == self.id => locked(&self.runs).contains_key(&run),
            Some(owner) if is_alive(&self.home, owner) => true,
            Some(owner) => {
                drop(fs::remove_file(lock_file(&self.home, owner)));
                false
            }
        }
    }

    pub fn take(self: &Arc<Self>, db: &Connection, run: i64, inbox: Inbox) -> Stored<Lease> {
        let update = "UPDATE runs SET owner = ?, status = 'running', updated = ? WHERE num = ?";
        execute(db, update, (&self.id, crate::unix_ms(), run))?;
        locked(&self.runs).insert(run, inbox.clone());
        Ok(Lease { run, owner: self.clone(), inbox, released: false })
    }

    /// Tells the run's owner, in this process or another, that there is news to read.
    pub fn nudge(&self, db: &Connection, run: i64) -> Stored<()> {
        execute(db, "UPDATE runs SET nudged = 1, updated = ? WHERE num = ?", (crate::unix_ms(), run))?;
        self.wake(run);
        Ok(())
    }

    pub(super) fn pass_on_nudges(&self, db: &Connection) -> Stored<()> {
        let mut nudged = db.prepare_cached("SELECT num FROM runs WHERE owner = ? AND nudged")?;
        for run in nudged.query_map([&self.id], |row| row.get(0))? {
            self.wake(run?);
        }
        Ok(())
    }

    fn wake(&self, run: i64) {
        if let Some(inbox) = locked(&self.runs).get(&run) {
            drop(inbox.send(Message::Nudge));
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        drop(fs::remove_file(lock_file(&self.home, &self.id)));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let run = self.run;
        let mut runs = locked(&self.owner.runs);
        if !runs.get(&run).is_some_and(|inbox| inbox.same_channel(&self.inbox)) {
            return;
        }
        runs.remove(&run);
        if !self.released {
            let (release, _) = job(move |db, owner| {
                if !locked(&owner.runs).contains_key(&run) {
                    // A name that has no lock, so that the run is free and still known to be a server's.
                    let left = owner.id.starts_with(SERVER).then(|| format!("{}{LEFT}", owner.id));
                    let update = "UPDATE runs SET owner = ?, crashes = 0 WHERE num = ? AND owner = ?";
                    db.execute(update, (left, run, &owner.id))?;
                }
                Ok(())
            });
            self.owner.queue.push(release);
        }
    }
}
