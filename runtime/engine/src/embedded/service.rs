//! Each operation of [`Service`], on the journal and the runs at work here.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use flow_ir::{FileRef, Key, Program, Record};
use flow_machine::{Decision, Res};
use flow_protocol::FlowError;
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::BoxStream;
use rusqlite::Connection;
use tokio_util::io::ReaderStream;

use super::host::Opening;
use super::sweep::Later;
use super::{Embedded, NoSlot, POLL, blocking, events};
use crate::journal::{Stored, approvals, queries, runs};
use crate::tasks::Message;
use crate::{
    Action, Approval, Control, Counts, Filter, Followed, History, Loaded, NewRun, Notice, OnEnd, Options, Position,
    RunState, Service, Status, Summary, Warn, history, locked, run_id, unix_ms,
};

/// How long a run that is told to stop may take to record what it has.
const LAST_COMMIT: Duration = Duration::from_secs(3);
/// In the answer to a decision, so that its cost does not grow with the run.
const LISTED_REQUESTS: u32 = 100;
const CHUNK_BYTES: usize = 64 << 10;

#[async_trait]
impl Service for Embedded {
    fn location(&self) -> String {
        format!("in {}", self.0.home.display())
    }

    fn attach(&self, action: Action, options: Options) -> LocalBoxFuture<'_, Res<(Followed, Option<Approval>)>> {
        let engine = &self.0.engine;
        Box::pin(async move {
            match action {
                Action::Start(new) => Ok((engine.start(*new, options).await?.into(), None)),
                Action::Resume(run) => Ok((engine.resume(&run, options).await?.into(), None)),
                Action::Decide { run, request, decision } => {
                    let has_owner = engine.summary(&run)?.status == Status::Running;
                    if !has_owner {
                        engine.check_secrets(&run)?;
                    }
                    let approval = engine.decide(&run, request, decision).await?;
                    if has_owner {
                        (self.0.warn)(&format!("Another process is running {run}. This one waits for its result."));
                    }
                    Ok((engine.follow(&run, options).await?, Some(approval)))
                }
            }
        })
    }

    async fn start(&self, new: NewRun) -> Res<String> {
        let id = run_id(new.id.clone())?;
        let slot = loop {
            if new.id.is_some() && self.summary(&id).await.is_ok() {
                return Err(runs::exists(&id));
            }
            match self.0.reserve_below(&id, self.0.max_runs) {
                Ok(slot) => break slot,
                // Its twin is being recorded, or is about to be refused.
                Err(NoSlot::Taken(feed)) if new.id.is_some() => feed.opened.cancelled().await,
                Err(reason) => return Err(self.0.refusal(&id, reason)),
            }
        };
        slot.open(Opening::Start(Box::new(NewRun { id: Some(id.clone()), ..new }))).await?;
        Ok(id)
    }

    async fn summary(&self, id: &str) -> Res<Summary> {
        self.0.summary(id).await
    }

    async fn state(&self, id: &str) -> Res<RunState> {
        self.state_with(id, approvals::all).await
    }

    async fn state_after(&self, id: &str, request: &str) -> Res<RunState> {
        let request = request.to_owned();
        self.state_with(id, move |db, run| approvals::beside(db, run, &request, LISTED_REQUESTS)).await
    }

    async fn program(&self, id: &str) -> Res<Arc<Program>> {
        self.0.read_run(&self.0.reads, id, |db, run| Ok(runs::start_of(db, &run)?.program)).await
    }

    async fn flow_and_arguments(&self, id: &str) -> Res<(Key, Record)> {
        self.0.read_run(&self.0.reads, id, |db, run| runs::start_of(db, &run).map(|it| (it.flow, it.input))).await
    }

    async fn history(&self, id: &str) -> Res<History> {
        let home = self.0.home.clone();
        self.0.read_run(&self.0.replays, id, move |db, run| history::read(db, run.observed(&home))).await
    }

    async fn list(&self, filter: Filter) -> Res<Vec<Summary>> {
        if self.0.engine.journal().is_none() {
            return Ok(Vec::new());
        }
        let indexed = self.0.is_server;
        self.0.read(&self.0.replays, move |db, home| queries::page(db, home, &filter, indexed)).await
    }

    async fn counts(&self) -> Res<Counts> {
        self.0.read(&self.0.reads, queries::counts).await
    }

    async fn settled(&self, id: &str) -> Res<()> {
        let mut pause = Duration::from_millis(2);
        loop {
            if let Some(feed) = self.0.feed(id) {
                feed.closed.cancelled().await;
            }
            let run = self.summary(id).await?;
            let is_coming = locked(&self.0.later).get(id).map(|Later(_, error_pause)| error_pause.is_none());
            let goes_on = match run.status {
                Status::Running => is_coming != Some(false),
                Status::Waiting => run.nudged && is_coming != Some(false),
                Status::Interrupted => is_coming == Some(true) || self.0.feed(id).is_some(),
                Status::Succeeded | Status::Failed | Status::Cancelled => false,
            };
            if !goes_on {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
            pause = POLL.min(pause * 2);
        }
    }

    async fn events(&self, id: &str, after: Option<Position>) -> Res<BoxStream<'static, Res<Notice>>> {
        self.summary(id).await?;
        Ok(events::stream(self.0.clone(), id.to_owned(), after))
    }

    async fn approvals(&self, limit: usize) -> Res<Vec<(Summary, Approval)>> {
        self.0.read(&self.0.reads, move |db, home| queries::waiting_approvals(db, home, limit)).await
    }

    async fn decide(&self, id: &str, request: Option<String>, decision: Decision) -> Res<Approval> {
        if !self.0.waiting.has(id) {
            let (engine, run) = (self.0.engine.clone(), id.to_owned());
            blocking(move || engine.check_secrets(&run)).await?;
        }
        let approval = self.0.engine.decide(id, request, decision).await?;
        if self.summary(id).await?.status == Status::Interrupted {
            locked(&self.0.later).insert(id.to_owned(), Later(Instant::now(), None));
        }
        self.0.decided.notify_one();
        Ok(approval)
    }

    async fn cancel(&self, id: &str) -> Res<()> {
        let feed = self.0.feed(id).filter(|feed| feed.inbox().is_some());
        self.0.engine.cancel(id).await?;
        drop(self.0.waiting.take(id));
        if feed.is_none() {
            self.0.report_end(id).await;
        }
        Ok(())
    }

    async fn resume(&self, id: &str) -> Res<()> {
        // A run that has just failed may not have left its place yet.
        if let (true, Some(feed)) = (self.summary(id).await?.status.has_ended(), self.0.feed(id)) {
            drop(tokio::time::timeout(LAST_COMMIT, feed.closed.cancelled()).await);
        }
        let slot = self.0.reserve_below(id, self.0.max_runs).map_err(|reason| self.0.refusal(id, reason))?;
        slot.open(Opening::Resume).await?;
        locked(&self.0.later).remove(id);
        Ok(())
    }

    async fn put_file(&self, name: &str, bytes: Bytes) -> Res<FileRef> {
        let (files, name) = (self.0.files(), name.to_owned());
        blocking(move || files.put(&name, &bytes)).await
    }

    async fn find_file(&self, id: &str, name: &str) -> Res<FileRef> {
        let (files, id, name) = (self.0.files(), id.to_owned(), name.to_owned());
        blocking(move || files.find(&id, &name)).await
    }

    async fn read_file(&self, file: &FileRef) -> Res<BoxStream<'static, std::io::Result<Bytes>>> {
        let opened = tokio::fs::File::open(self.0.files().path(file)?).await;
        let opened = opened.map_err(|error| FlowError::configuration(format!("cannot read {}: {error}", file.name)))?;
        Ok(ReaderStream::with_capacity(opened, CHUNK_BYTES).boxed())
    }

    async fn set_schedules(&self, _: &[Loaded], _: Warn) -> Res<bool> {
        Ok(false)
    }

    async fn require_room(&self) -> Res<()> {
        self.0.journal()?.require_room().await
    }

    async fn open(&self, on_end: OnEnd) -> Res<()> {
        self.0.on_end.get_or_init(|| on_end);
        let home = self.0.home.clone();
        let unfinished = self.0.journal()?.write(move |db, owner| queries::inherit(db, owner, &home)).await?;
        locked(&self.0.later).extend(unfinished.into_iter().map(|id| (id, Later(Instant::now(), None))));
        tokio::spawn(self.0.clone().sweep());
        Ok(())
    }

    async fn drain(&self, grace: Duration) {
        let grace_ms = i64::try_from(grace.as_millis()).unwrap_or(i64::MAX);
        let deadline = *self.0.drain_by.get_or_init(|| unix_ms().saturating_add(grace_ms));
        self.0.draining.cancel();
        self.tell_all(|| Message::Drain(deadline), grace).await;
        self.tell_all(|| Message::Control(Control::Stop), LAST_COMMIT).await;
        self.0.effects.shutdown().await;
    }
}

impl Embedded {
    async fn state_with(
        &self,
        id: &str,
        requests: impl FnOnce(&Connection, i64) -> Stored<Vec<Approval>> + Send + 'static,
    ) -> Res<RunState> {
        let id = id.to_owned();
        let state = self.0.read(&self.0.reads, move |db, home| {
            let summary = runs::find(db, &id)?.observed(home);
            let (arguments, result) = (runs::arguments_of(db, &summary)?, runs::result_of(db, &summary)?);
            Ok(RunState { arguments, result, approvals: requests(db, summary.num)?, summary })
        });
        state.await
    }

    /// Then waits for the runs to leave, but not for longer than `patience`.
    async fn tell_all(&self, message: impl Fn() -> Message, patience: Duration) {
        let feeds: Vec<_> = locked(&self.0.at_work).values().cloned().collect();
        feeds.iter().filter_map(|feed| feed.inbox()).for_each(|inbox| drop(inbox.send(message())));
        let all_closed = async {
            for feed in &feeds {
                feed.closed.cancelled().await;
            }
        };
        drop(tokio::time::timeout(patience, all_closed).await);
    }
}
