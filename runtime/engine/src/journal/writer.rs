//! The one thread that writes. All that was asked of it during one commit goes into the next, across runs.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::lease::Owner;
use super::{Fault, Stored};

/// How often the owner of runs looks for decisions and cancellations from other processes.
const POLL: Duration = Duration::from_millis(100);
/// The most jobs in one commit, so that other processes get their turn.
const GROUP: usize = 2048;

pub(super) struct Writer {
    pub owner_id: String,
    queue: Queue,
    thread: Option<JoinHandle<()>>,
}

/// `None` stops the thread.
pub(super) struct Queue(Sender<Option<Box<dyn Job>>>);

trait Job: Send {
    /// An error undoes the whole group.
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

impl Queue {
    /// The work is done whether or not anyone waits for it.
    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &Arc<Owner>) -> Stored<T> + Send + 'static,
    ) -> oneshot::Receiver<Stored<T>> {
        let (reply, done) = oneshot::channel();
        drop(self.0.send(Some(Box::new(Task { work: Some(work), result: Err(Fault::Stopped), reply }))));
        done
    }
}

impl Writer {
    pub fn start(db: Connection, home: &Path, is_server: bool) -> Stored<Writer> {
        let (sender, jobs) = mpsc::channel();
        let owner = Arc::new(Owner::new(home, Queue(sender.clone()), is_server)?);
        let owner_id = owner.id.clone();
        let thread = thread::Builder::new().name("journal".to_owned()).spawn(move || serve(&db, &owner, &jobs))?;
        Ok(Writer { owner_id, queue: Queue(sender), thread: Some(thread) })
    }

    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &Arc<Owner>) -> Stored<T> + Send + 'static,
    ) -> oneshot::Receiver<Stored<T>> {
        self.queue.submit(work)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.queue.0.send(None));
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn serve(db: &Connection, owner: &Arc<Owner>, jobs: &Receiver<Option<Box<dyn Job>>>) {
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
            let result = commit(db, owner, &mut group);
            group.into_iter().for_each(|job| job.answer(&result));
        }
        if polled.elapsed() >= POLL {
            polled = Instant::now();
            // A fault here is met again, and reported, by the run's next commit.
            drop(owner.pass_on_nudges(db));
        }
    }
}

fn commit(db: &Connection, owner: &Arc<Owner>, group: &mut [Box<dyn Job>]) -> Stored<()> {
    let execute = |statement| Ok(db.prepare_cached(statement)?.execute([]).map(drop)?);
    execute("BEGIN IMMEDIATE")?;
    let result = group.iter_mut().try_for_each(|job| job.run(db, owner)).and_then(|()| execute("COMMIT"));
    if !db.is_autocommit() {
        execute("ROLLBACK")?;
    }
    result
}
