//! Where runs live, as the commands and the server see it: the embedded engine, or a cluster.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flow_effects::Progress;
use flow_ir::{FileRef, Key, Program, Record, Value};
use flow_machine::{Decision, Event, Res};
use futures::future::LocalBoxFuture;
use futures::stream::BoxStream;

use crate::{Action, Approval, Followed, History, NewRun, Options, Status, Summary};

/// An unknown run, request or file is `NotFound`. Dropping any of these futures or streams never harms a run, with one
/// exception: a run that [`Service::attach`] carries out on this thread is interrupted.
#[async_trait]
pub trait Service: Send + Sync + 'static {
    /// Where the runs are, for people to read: "in .flow", or "on Temporal at …".
    fn location(&self) -> String;

    /// Acts on a run and follows it. The embedded engine carries it out on this thread. With [`Action::Decide`] it
    /// gives the request too, whose verdict is `Expired` if the decision came too late.
    fn attach(&self, action: Action, options: Options) -> LocalBoxFuture<'_, Res<(Followed, Option<Approval>)>>;

    /// Gives the run's id once the run is sure to be carried out. An id that exists is a `Conflict`, also at the
    /// limit of runs. An error with `retry_after_ms` says that there is no room for another run now.
    async fn start(&self, new: NewRun) -> Res<String>;

    async fn summary(&self, id: &str) -> Res<Summary>;

    /// All that is known of a run without replaying it.
    async fn state(&self, id: &str) -> Res<RunState>;

    /// As [`Service::state`], after a decision of `request`. Of over 100 requests, it may give only that one and the
    /// oldest 100 that wait.
    async fn state_after(&self, id: &str, _request: &str) -> Res<RunState> {
        self.state(id).await
    }

    async fn flow_and_arguments(&self, id: &str) -> Res<(Key, Record)> {
        self.state(id).await.map(|run| (run.summary.flow, run.arguments))
    }

    /// The program that the run started with.
    async fn program(&self, id: &str) -> Res<Arc<Program>>;

    async fn history(&self, id: &str) -> Res<History>;

    /// As [`Service::history`], with local copies of the output's files. The text warns of a file that could not be
    /// copied, or of what keeps the run from going on.
    fn inspect<'a>(&'a self, id: &'a str) -> LocalBoxFuture<'a, Res<(History, Option<String>)>> {
        Box::pin(async { Ok((self.history(id).await?, None)) })
    }

    /// Newest first.
    async fn list(&self, filter: Filter) -> Res<Vec<Summary>>;

    async fn counts(&self) -> Res<Counts>;

    /// Ends once the run has ended, or can do nothing until a person decides. A decision that was made before
    /// this call has been acted on by then.
    async fn settled(&self, id: &str) -> Res<()>;

    /// The machine's events after `after`, or all of them if that is a position in another log, and then each as it
    /// happens. A [`Notice::Status`] follows the old events and each change of status. The stream ends with the run.
    async fn events(&self, id: &str, after: Option<Position>) -> Res<BoxStream<'static, Res<Notice>>>;

    /// The requests that wait, of all runs, soonest deadline first.
    async fn approvals(&self, limit: usize) -> Res<Vec<(Summary, Approval)>>;

    /// As [`crate::Engine::decide`], and the run goes on by itself.
    async fn decide(&self, id: &str, request: Option<String>, decision: Decision) -> Res<Approval>;

    async fn cancel(&self, id: &str) -> Res<()>;

    /// Sets a failed or interrupted run going again. Its status has changed when this returns.
    async fn resume(&self, id: &str) -> Res<()>;

    /// `name` holds no folder.
    async fn put_file(&self, name: &str, bytes: Bytes) -> Res<FileRef>;

    /// Both come from a request, so they may be anything.
    async fn find_file(&self, id: &str, name: &str) -> Res<FileRef>;

    async fn read_file(&self, file: &FileRef) -> Res<BoxStream<'static, std::io::Result<Bytes>>>;

    /// Replaces the schedules with those of these files. Gives `false` if this service keeps no time, so that the
    /// caller must fire them.
    async fn set_schedules(&self, files: &[Loaded], warn: Warn) -> Res<bool>;

    /// Fails if runs cannot be recorded for lack of space. It is cheap while all is well.
    async fn require_room(&self) -> Res<()> {
        Ok(())
    }

    /// Called once by a server, before it listens.
    async fn open(&self, _on_end: OnEnd) -> Res<()> {
        Ok(())
    }

    /// Lets the runs of this process go on for at most `grace`, and leaves the rest to be resumed.
    async fn drain(&self, _grace: Duration) {}
}

/// Is told of each run that ends in this process.
pub type OnEnd = Arc<dyn Fn(&Summary) + Send + Sync>;

/// Is told what an operator should know.
pub type Warn = fn(&str);

pub struct RunState {
    pub summary: Summary,
    pub arguments: Record,
    /// Once it has ended.
    pub result: Option<Res<Value>>,
    /// Oldest first.
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Debug)]
pub struct Filter {
    /// Empty for any.
    pub statuses: Vec<Status>,
    pub flow: Option<Key>,
    /// Only runs that are older than the one with this id.
    pub before: Option<String>,
    pub limit: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub running: usize,
    pub waiting: usize,
}

/// A file that is served.
#[derive(Clone, PartialEq)]
pub struct Loaded {
    pub program: Arc<Program>,
    /// Its path, for people to read.
    pub source: String,
}

#[derive(Clone, Debug)]
pub enum Notice {
    Event(Position, Event),
    /// News from a call in flight. It is not stored, so it has no position.
    Progress {
        node: Arc<str>,
        scope: Arc<str>,
        progress: Progress,
        /// This token begins the call's text, or is all of it so far.
        reset: bool,
    },
    Status(Status),
}

/// An event's place in a run. A replay gives the same events, so it needs no storing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The clock of the log's [`flow_machine::Start`]. A failed run that is resumed has a new log.
    pub log: i64,
    /// The first event has 1.
    pub index: u64,
}

impl Position {
    pub(crate) fn advance(&mut self) -> Position {
        self.index += 1;
        *self
    }

    pub fn is_after(self, other: Option<Position>) -> bool {
        other.is_none_or(|other| other.log != self.log || other.index < self.index)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.log, self.index)
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Position, ()> {
        let (log, index) = text.split_once('-').ok_or(())?;
        Ok(Position { log: log.parse().map_err(drop)?, index: index.parse().map_err(drop)? })
    }
}
