//! A cluster behind the commands and `flow serve`.

use std::mem::take;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use flow_engine::{
    Action, Approval, Counts, Filter, Followed, History, Loaded, NewRun, Notice, Options, Position, RunState, Service,
    Status, Summary, Warn,
};
use flow_ir::{FileRef, Program};
use flow_machine::{Decision, Res};
use flow_os::blocking;
use flow_protocol::FlowError;
use futures::future::{BoxFuture, LocalBoxFuture};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::io::ReaderStream;
use tokio_util::task::{AbortOnDropHandle, LocalPoolHandle};

use super::Cluster;
use super::follower::{Follower, Observed};
use super::reader::RunReader;
use crate::wire::Overview;

const POOL_THREADS: usize = 4;
/// A slower reader holds up only its own stream.
const NOTICES_AHEAD: usize = 256;
const RUNS_AT_ONCE: usize = 8;

impl Cluster {
    /// Dropping the handle stops the work.
    fn with_follower<T: Send + 'static, F: Future<Output = Res<T>> + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(Follower) -> F + Send + 'static,
    ) -> BoxFuture<'static, Res<T>> {
        let (cluster, id) = (self.clone(), id.to_owned());
        let pool = self.0.pool.get_or_init(|| LocalPoolHandle::new(POOL_THREADS));
        let task = pool.spawn_pinned(move || async move { work(Follower::open(&cluster, &id).await?).await });
        let task = AbortOnDropHandle::new(task);
        Box::pin(async { task.await.map_err(|error| FlowError::internal(error.to_string()))? })
    }

    async fn open_runs(&self, keep: fn(&Overview) -> bool) -> Res<Vec<Summary>> {
        let statuses = vec![Status::Running, Status::Waiting];
        self.list_runs(Filter { statuses, flow: None, before: None, limit: usize::MAX }, keep).await
    }
}

#[async_trait]
impl Service for Cluster {
    fn location(&self) -> String {
        format!("on {}", self.name())
    }

    fn attach(&self, action: Action, options: Options) -> LocalBoxFuture<'_, Res<(Followed, Option<Approval>)>> {
        Box::pin(async move {
            let (watch, approval) = match action {
                Action::Start(new) => (self.watch(&self.start_run(*new).await?, options, true).await?, None),
                Action::Resume(run) => (self.watch(&run, options, self.revive(&run).await?).await?, None),
                Action::Decide { run, request, decision } => {
                    // It watches first, so that it misses no event that follows from the decision.
                    let mut watch = self.watch(&run, options, false).await?;
                    let approval = watch.follower.decide(request.as_deref(), decision).await?;
                    (watch, Some(approval))
                }
            };
            Ok((Followed::Run(Box::new(watch)), approval))
        })
    }

    async fn start(&self, new: NewRun) -> Res<String> {
        self.start_run(new).await
    }

    async fn summary(&self, id: &str) -> Res<Summary> {
        self.summarise(self.link().describe(id, "").await?.workflow_execution_info.unwrap_or_default()).await
    }

    async fn state(&self, id: &str) -> Res<RunState> {
        self.with_follower(id, async |follower| Ok(follower.state())).await
    }

    async fn program(&self, id: &str) -> Res<Arc<Program>> {
        Ok(RunReader::open(self, id).await?.program)
    }

    async fn history(&self, id: &str) -> Res<History> {
        self.with_follower(id, async |follower| Ok(follower.into_history())).await
    }

    fn inspect<'a>(&'a self, id: &'a str) -> LocalBoxFuture<'a, Res<(History, Option<String>)>> {
        Box::pin(async move {
            let mut follower = Follower::open(self, id).await?;
            let mut warning = if follower.reader.end.is_none() { follower.check().await? } else { None };
            let history = follower.into_history();
            if let Some(Ok(output)) = &history.run.result {
                warning = self.fetch_files(output).await.err().map(|error| error.to_string()).or(warning);
            }
            Ok((history, warning))
        })
    }

    async fn list(&self, filter: Filter) -> Res<Vec<Summary>> {
        self.list_runs(filter, |_| true).await
    }

    async fn counts(&self) -> Res<Counts> {
        let runs = self.open_runs(|_| true).await?;
        let waiting = runs.iter().filter(|run| run.status == Status::Waiting).count();
        Ok(Counts { running: runs.len() - waiting, waiting })
    }

    async fn settled(&self, id: &str) -> Res<()> {
        let mut reader = RunReader::open(self, id).await?;
        while reader.status() == Status::Running {
            reader.read_on().await?;
            if reader.status() == Status::Waiting {
                reader.catch_up().await?;
            }
        }
        Ok(())
    }

    async fn events(&self, id: &str, after: Option<Position>) -> Res<BoxStream<'static, Res<Notice>>> {
        let ((sink, mut notices), (opened, has_opened)) = (mpsc::channel(NOTICES_AHEAD), oneshot::channel());
        let work = self.with_follower(id, move |follower| async move {
            let _ = opened.send(());
            if let Err(error) = send_notices(follower, after, &sink).await {
                drop(sink.send(Err(error)).await);
            }
            Ok(())
        });
        if has_opened.await.is_err() {
            return work.await.map(|()| futures::stream::empty().boxed());
        }
        Ok(Box::pin(futures::stream::poll_fn(move |task| {
            let _lives_as_long_as_the_stream = &work;
            notices.poll_recv(task)
        })))
    }

    async fn approvals(&self, limit: usize) -> Res<Vec<(Summary, Approval)>> {
        let runs = futures::stream::iter(self.open_runs(|overview| overview.asking).await?);
        let states = runs.map(|run| self.with_follower(&run.id, async |follower| Ok(follower.state())));
        let states: Vec<RunState> = states.buffer_unordered(RUNS_AT_ONCE).try_collect().await?;
        let mut waiting = Vec::new();
        for RunState { summary, approvals, .. } in states {
            waiting.extend(approvals.into_iter().filter(|it| it.verdict.is_none()).map(|it| (summary.clone(), it)));
        }
        waiting.sort_by_key(|(_, approval)| approval.question.deadline_unix_ms);
        waiting.truncate(limit);
        Ok(waiting)
    }

    async fn decide(&self, id: &str, request: Option<String>, decision: Decision) -> Res<Approval> {
        self.with_follower(id, move |mut follower| async move { follower.decide(request.as_deref(), decision).await })
            .await
    }

    async fn cancel(&self, id: &str) -> Res<()> {
        self.cancel_run(id).await
    }

    async fn resume(&self, id: &str) -> Res<()> {
        let going_on = || FlowError::conflict(format!("run {id} is going on already"));
        self.revive(id).await?.then_some(()).ok_or_else(going_on)
    }

    async fn put_file(&self, name: &str, bytes: Bytes) -> Res<FileRef> {
        let (local, name) = (self.files().local.clone(), name.to_owned());
        let file = blocking(move || local.put(&name, &bytes)).await?;
        self.files().share(&file).await?;
        Ok(file)
    }

    async fn find_file(&self, id: &str, name: &str) -> Res<FileRef> {
        match self.files().local.find(id, name) {
            Err(_) if self.store().backend().is_some() && is_hash(id) => self.files().download(id, name).await,
            found => found,
        }
    }

    async fn read_file(&self, file: &FileRef) -> Res<BoxStream<'static, std::io::Result<Bytes>>> {
        let opened = tokio::fs::File::open(self.files().fetch(file).await?).await;
        let opened = opened.map_err(|error| FlowError::configuration(format!("cannot read {}: {error}", file.name)))?;
        Ok(ReaderStream::new(opened).boxed())
    }

    async fn set_schedules(&self, files: &[Loaded], warn: Warn) -> Res<bool> {
        self.replace_schedules(files, warn).await.map(|()| true)
    }
}

fn is_hash(id: &str) -> bool {
    id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Sends the notices of [`Service::events`], until the run ends or nobody listens.
async fn send_notices(mut follower: Follower, after: Option<Position>, sink: &mpsc::Sender<Res<Notice>>) -> Res<()> {
    let (mut told, mut is_old) = (None, true);
    loop {
        let notices = take(&mut follower.observed).into_iter().filter_map(|observed| match observed {
            Observed::Event(position, event) => {
                (!is_old || position.is_after(after)).then_some(Notice::Event(position, event))
            }
            Observed::Progress(..) if is_old => None,
            Observed::Progress(command, progress, reset) => {
                Some(Notice::Progress { node: command.node.clone(), scope: command.scope.clone(), progress, reset })
            }
        });
        let status = follower.status();
        let change = (told.replace(status) != Some(status)).then_some(Notice::Status(status));
        for notice in notices.chain(change) {
            if sink.send(Ok(notice)).await.is_err() {
                return Ok(());
            }
        }
        if follower.reader.end.is_some() {
            return Ok(());
        }
        is_old = false;
        follower.wait().await?;
    }
}
