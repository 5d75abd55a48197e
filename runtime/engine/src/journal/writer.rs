//! The one connection that writes, and its thread. All that is queued during one commit goes into the next, across runs.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::lease::Owner;
use super::{Fault, Stored, execute};
use crate::locked;

/// How often the owner of runs looks for decisions and cancellations from other processes.
const POLL: Duration = Duration::from_millis(100);
/// The most jobs in one commit, so that other processes get their turn.
const GROUP: usize = 2048;

pub(super) struct Writer {
    pub owner: Arc<Owner>,
    db: Arc<Mutex<Connection>>,
    queue: Queue,
    thread: Option<JoinHandle<()>>,
}

/// Where a write is done.
pub(crate) enum WriteOn {
    WriterThread,
    /// On the caller's thread and ahead of the queue, which saves waking two threads.
    ThisThread,
}

/// `None` stops the thread.
pub(super) struct Queue(Sender<Option<Box<dyn Job>>>);

pub(super) trait Job: Send {
    /// After an error, what it wrote must be undone.
    fn run(&mut self, db: &Connection, owner: &Arc<Owner>) -> Stored<()>;
    fn answer(self: Box<Self>, group: &Stored<()>);
}

struct Task<F, T> {
    work: Option<F>,
    result: Stored<T>,
    reply: oneshot::Sender<Stored<T>>,
}

impl<F: FnOnce(&Connection, &Arc<Owner>) -> Stored<T> + Send, T: Send> Job for Task<F, T> {
    fn run(&mut self, db: &Connection, owner: &Arc<Owner>) -> Stored<()> {
        self.result = self.work.take().map_or(Err(Fault::Stopped), |work| work(db, owner));
        match &self.result {
            Ok(_) | Err(Fault::Refused(_)) => Ok(()),
            Err(fault) => Err(fault.clone()),
        }
    }

    fn answer(self: Box<Self>, group: &Stored<()>) {
        drop(self.reply.send(group.clone().and(self.result)));
    }
}

/// The work is done whether or not anyone waits for its result.
pub(super) fn job<T: Send + 'static>(
    work: impl FnOnce(&Connection, &Arc<Owner>) -> Stored<T> + Send + 'static,
) -> (Box<dyn Job>, oneshot::Receiver<Stored<T>>) {
    let (reply, done) = oneshot::channel();
    (Box::new(Task { work: Some(work), result: Err(Fault::Stopped), reply }), done)
}

impl Queue {
    pub fn push(&self, job: Box<dyn Job>) {
        drop(self.0.send(Some(job)));
    }
}

impl Writer {
    pub fn start(db: Connection, home: &Path, is_server: bool) -> Stored<Writer> {
        let (sender, jobs) = mpsc::channel();
        let owner = Arc::new(Owner::new(home, Queue(sender.clone()), is_server)?);
        let db = Arc::new(Mutex::new(db));
        let thread = thread::Builder::new().name("journal".to_owned()).spawn({
            let (db, owner) = (db.clone(), owner.clone());
            move || serve(&db, &owner, &jobs)
        })?;
        Ok(Writer { owner, db, queue: Queue(sender), thread: Some(thread) })
    }

    pub fn submit(&self, thread: WriteOn, job: Box<dyn Job>) {
        match thread {
            WriteOn::WriterThread => self.queue.push(job),
            WriteOn::ThisThread => finish(&locked(&self.db), &self.owner, vec![job]),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.queue.0.send(None));
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn serve(db: &Mutex<Connection>, owner: &Arc<Owner>, jobs: &Receiver<Option<Box<dyn Job>>>) {
    let mut polled = Instant::now();
    let mut open = true;
    while open {
        let first = match jobs.recv_timeout(POLL) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let mut group = Vec::new();
        for job in first.into_iter().chain(jobs.try_iter()).take(GROUP) {
            open &= job.is_some();
            group.extend(job);
        }
        if !group.is_empty() {
            finish(&locked(db), owner, group);
        }
        if polled.elapsed() >= POLL {
            polled = Instant::now();
            // A fault here is met again, and reported, by the run's next commit.
            drop(owner.pass_on_nudges(&locked(db)));
        }
    }
}

fn finish(db: &Connection, owner: &Arc<Owner>, mut group: Vec<Box<dyn Job>>) {
    let result = commit(db, owner, &mut group);
    group.into_iter().for_each(|job| job.answer(&result));
}

fn commit(db: &Connection, owner: &Arc<Owner>, group: &mut [Box<dyn Job>]) -> Stored<()> {
    execute(db, "BEGIN IMMEDIATE", [])?;
    let result = match group {
        [only] => only.run(db, owner),
        _ => group.iter_mut().try_for_each(|job| run_apart(db, owner, &mut **job)),
    };
    let result = result.and_then(|()| execute(db, "COMMIT", []));
    if !db.is_autocommit() {
        execute(db, "ROLLBACK", [])?;
    }
    result
}

/// A job's fault is its own. The group fails only if SQLite has given up the transaction, as it may on a full disk.
fn run_apart(db: &Connection, owner: &Arc<Owner>, job: &mut dyn Job) -> Stored<()> {
    execute(db, "SAVEPOINT job", [])?;
    match job.run(db, owner) {
        Ok(()) => {}
        Err(fault) if db.is_autocommit() => return Err(fault),
        Err(_) => execute(db, "ROLLBACK TO job", [])?,
    }
    execute(db, "RELEASE job", [])
}
