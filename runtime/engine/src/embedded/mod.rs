//! The embedded engine as a [`crate::Service`]. A run is in memory only while it is at work.

mod backfill;
mod events;
mod feed;
mod host;
mod recovery;
mod service;
mod sweep;
mod threads;
mod waiting;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use flow_effects::{Effects, FileStore};
use flow_machine::Res;
use flow_os::blocking;
use flow_protocol::{ErrorType, FlowError};
use rusqlite::Connection;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use self::feed::Feed;
use self::host::Slot;
use self::recovery::Recovery;
use self::sweep::Later;
use self::threads::Threads;
use self::waiting::Waiting;
use crate::journal::{Journal, Stored};
use crate::{Engine, OnEnd, Summary, Warn, locked};

/// How often the journal is asked what other processes and the clock have changed.
const POLL: Duration = Duration::from_millis(200);
/// Replays can be long, so they have their own turns and never keep a plain read waiting.
const READS_AT_ONCE: usize = 4;
const RETRY_AFTER_MS: u64 = 1000;

/// Implements [`crate::Service`].
pub struct Embedded(Arc<Shared>);

struct Shared {
    engine: Engine,
    effects: Effects,
    home: PathBuf,
    /// A command has the process to itself, so it reads on its own thread and has no other threads for runs.
    is_server: bool,
    max_runs: usize,
    warn: Warn,
    threads: Threads,
    at_work: Mutex<HashMap<String, Arc<Feed>>>,
    later: Mutex<HashMap<String, Later>>,
    waiting: Waiting,
    recovery: Recovery,
    /// Wakes the sweep early.
    decided: Notify,
    reads: Arc<Semaphore>,
    replays: Arc<Semaphore>,
    /// For replays that wait for a listener.
    backfills: Arc<Semaphore>,
    on_end: OnceLock<OnEnd>,
    /// Set by a drain, in Unix milliseconds.
    drain_by: OnceLock<i64>,
    draining: CancellationToken,
}

enum NoSlot {
    Taken(Arc<Feed>),
    Full,
    Draining,
}

impl Embedded {
    /// For a server, on a multi-threaded runtime. `warn` is told of each run that cannot go on.
    pub fn new(home: &Path, effects: Effects, max_runs: usize, warn: Warn) -> Res<Embedded> {
        let engine = Engine::on(Arc::new(Journal::open(home)?.with_reserve().for_server()), effects.clone());
        Ok(Embedded::with(engine, home, effects, Threads::start()?, max_runs, warn))
    }

    /// For a command, which carries out a run only through [`crate::Service::attach`]. It may have no journal.
    pub fn for_command(engine: Engine, home: &Path, effects: Effects, warn: Warn) -> Embedded {
        Embedded::with(engine, home, effects, Threads::none(), 0, warn)
    }

    fn with(engine: Engine, home: &Path, effects: Effects, threads: Threads, max_runs: usize, warn: Warn) -> Embedded {
        Embedded(Arc::new(Shared {
            engine,
            effects,
            home: home.to_owned(),
            is_server: !threads.is_empty(),
            max_runs,
            warn,
            threads,
            at_work: Mutex::default(),
            later: Mutex::default(),
            waiting: Waiting::default(),
            recovery: Recovery::default(),
            decided: Notify::new(),
            reads: Arc::new(Semaphore::new(READS_AT_ONCE)),
            replays: Arc::new(Semaphore::new(READS_AT_ONCE)),
            backfills: Arc::new(Semaphore::new(READS_AT_ONCE)),
            on_end: OnceLock::new(),
            drain_by: OnceLock::new(),
            draining: CancellationToken::new(),
        }))
    }
}

impl Shared {
    fn journal(&self) -> Res<&Arc<Journal>> {
        self.engine.journal().ok_or_else(|| FlowError::new(ErrorType::NotFound, "there is no journal"))
    }

    fn files(&self) -> FileStore {
        self.effects.files().clone()
    }

    fn feed(&self, id: &str) -> Option<Arc<Feed>> {
        locked(&self.at_work).get(id).cloned()
    }

    /// For a run that was accepted earlier, which the limit does not keep from going on.
    fn reserve(self: &Arc<Self>, id: &str) -> Result<Slot, NoSlot> {
        self.reserve_below(id, usize::MAX)
    }

    fn reserve_below(self: &Arc<Self>, id: &str, limit: usize) -> Result<Slot, NoSlot> {
        let mut at_work = locked(&self.at_work);
        match at_work.get(id) {
            Some(feed) => Err(NoSlot::Taken(feed.clone())),
            None if self.drain_by.get().is_some() => Err(NoSlot::Draining),
            None if at_work.len() >= limit => Err(NoSlot::Full),
            None => {
                let feed = at_work.entry(id.to_owned()).or_default().clone();
                Ok(Slot { shared: self.clone(), id: id.to_owned(), feed })
            }
        }
    }

    fn refusal(&self, id: &str, reason: NoSlot) -> FlowError {
        let message = match reason {
            NoSlot::Taken(_) => return FlowError::conflict(format!("run {id} is at work already")),
            NoSlot::Full => format!("the server is at its limit of {} runs at once", self.max_runs),
            NoSlot::Draining => "the server is stopping".to_owned(),
        };
        FlowError { retry_after_ms: Some(RETRY_AFTER_MS), ..FlowError::conflict(message) }
    }

    async fn read<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        work: impl FnOnce(&Connection, &Path) -> Stored<T> + Send + 'static,
    ) -> Res<T> {
        let journal = self.journal()?.clone();
        self.with_engine(turns, move |_| journal.read(|db| work(db, journal.home()))).await
    }

    async fn read_run<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        id: &str,
        work: impl FnOnce(&Connection, Summary) -> Stored<T> + Send + 'static,
    ) -> Res<T> {
        let id = id.to_owned();
        self.with_engine(turns, move |engine| engine.read_run(&id, work)).await
    }

    /// On a server, `work` takes one of `turns` and a thread that may block.
    async fn with_engine<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        work: impl FnOnce(&Engine) -> Res<T> + Send + 'static,
    ) -> Res<T> {
        if !self.is_server {
            return work(&self.engine);
        }
        let (turn, engine) = (turns.clone().acquire_owned().await, self.engine.clone());
        // The work cannot be stopped, so it keeps its turn even if its client has gone.
        blocking(move || (work(&engine), turn).0).await
    }

    async fn summary(&self, id: &str) -> Res<Summary> {
        let id = id.to_owned();
        self.with_engine(&self.reads, move |engine| engine.summary(&id)).await
    }

    async fn report_end(&self, id: &str) {
        if let Some(on_end) = self.on_end.get()
            && let Ok(run) = self.summary(id).await
        {
            on_end(&run);
        }
    }
}
