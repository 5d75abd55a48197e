//! The threads that runs live on, and one run's stay there.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use flow_machine::Res;
use flow_protocol::FlowError;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local};

use super::Shared;
use super::feed::Feed;
use crate::{Ending, NewRun, Notice, Options, Run, Status, locked};

/// As much as a program's main thread has, where `flow run` keeps its run.
const STACK_BYTES: usize = 8 << 20;
/// At least two, so that one long computation does not hold up every run.
const THREADS: (usize, usize) = (2, 8);

pub(super) struct Threads {
    queues: Vec<UnboundedSender<Job>>,
    next: AtomicUsize,
}

pub(super) enum Opening {
    Start(Box<NewRun>),
    Resume,
    /// Unless it has ended, or another process has it.
    Adopt,
}

/// A run's place among those at work here. Dropping it frees the place, whatever became of the run.
pub(super) struct Slot {
    pub shared: Arc<Shared>,
    pub id: String,
    pub feed: Arc<Feed>,
}

struct Job {
    slot: Slot,
    opening: Opening,
    opened: oneshot::Sender<Res<bool>>,
}

impl Threads {
    /// Calls are made on the current runtime, and only the machines stay on these threads.
    pub fn start() -> Res<Threads> {
        let count = thread::available_parallelism().map_or(1, usize::from).clamp(THREADS.0, THREADS.1);
        let queues = (0..count).map(|_| {
            let (queue, mut jobs) = unbounded_channel::<Job>();
            let runtime = tokio::runtime::Handle::current();
            let work = async move {
                while let Some(job) = jobs.recv().await {
                    spawn_local(job.run());
                }
            };
            let thread = thread::Builder::new().name("runs".to_owned()).stack_size(STACK_BYTES);
            thread.spawn(move || runtime.block_on(LocalSet::new().run_until(work))).map(|_| queue)
        });
        let queues = queues.collect::<Result<_, _>>();
        let queues = queues.map_err(|error| FlowError::internal(format!("cannot start a thread: {error}")))?;
        Ok(Threads { queues, next: AtomicUsize::new(0) })
    }
}

impl Slot {
    /// Gives whether the run was taken up. It goes on even if this future is dropped unpolled.
    pub fn open(self, opening: Opening) -> impl Future<Output = Res<bool>> + use<> {
        let (shared, (opened, answer)) = (self.shared.clone(), oneshot::channel());
        let Threads { queues, next } = &shared.threads;
        drop(queues[next.fetch_add(1, Ordering::Relaxed) % queues.len()].send(Job { slot: self, opening, opened }));
        async { answer.await.unwrap_or_else(|_| Err(FlowError::internal("taking up the run ended in a panic"))) }
    }

    async fn take_up(&self, opening: Opening) -> Res<Option<Run>> {
        let (engine, feed) = (&self.shared.engine, self.feed.clone());
        let watcher = Rc::new(move |update| feed.tell(update));
        let options = Options { watcher: Some(watcher), events: true, ..Options::default() };
        let run = match opening {
            Opening::Start(new) => Some(engine.start(*new, options).await?),
            Opening::Resume => Some(engine.resume(&self.id, options).await?),
            Opening::Adopt => engine.adopt(&self.id, options).await?,
        };
        if let Some(run) = &run {
            self.feed.open(run.handle(), run.position());
            self.shared.drain_by.get().inspect(|deadline| run.handle().drain(**deadline));
        }
        Ok(run.map(Run::kept_while_waiting))
    }

    async fn attend(self, run: Run) {
        let status = match run.finish().await {
            Ok(Ending::Finished(Ok(_))) => Status::Succeeded,
            Ok(Ending::Finished(Err(_))) => Status::Failed,
            Ok(Ending::Cancelled(_)) => Status::Cancelled,
            Ok(Ending::Waiting(_)) => return self.feed.send(&Notice::Status(Status::Waiting)),
            Ok(Ending::Stopped) => return,
            Err(error) => return self.shared.retry_later(&self.id, &error, None),
        };
        self.shared.report_end(&self.id).await;
        self.feed.send(&Notice::Status(status));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        locked(&self.shared.at_work).remove(&self.id);
        self.feed.close();
    }
}

impl Job {
    async fn run(self) {
        let Job { slot, opening, opened } = self;
        match slot.take_up(opening).await {
            Ok(Some(run)) => {
                drop(opened.send(Ok(true)));
                slot.attend(run).await;
            }
            other => {
                drop(slot);
                drop(opened.send(other.map(|_| false)));
            }
        }
    }
}
