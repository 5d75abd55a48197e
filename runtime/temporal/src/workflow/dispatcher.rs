//! The workflow's activities and its one timer, kept within Temporal's limits.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::future::poll_fn;
use std::mem::take;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use flow_driver::{Source, fingerprint};
use flow_machine::{Command, Outcome, Request, Res};
use flow_protocol::{Call, FlowError, McpServer};
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_common::{ActivityDefinition, RetryPolicy};
use temporalio_sdk::{ActivityExecutionError, ActivityOptions, CancellableFuture, TimerResult};

use super::host::Host;
use super::{Context, now};
use crate::activities::Activities;
use crate::wire::{self, Done, INLINE_BYTES, Job, Needs, Prepared};
use crate::{beginning, explain};

/// Temporal allows 2,000, and counts those that are being cancelled.
const PENDING_CALLS: usize = 500;
/// No more calls start in a turn whose inputs take this much. A gRPC message has at most 4 MB.
const TURN_BYTES: usize = 1 << 20;
/// A worker that is silent for this long has lost its calls.
const SILENCE: Duration = Duration::from_secs(30);
/// For what a worker that lives does at once.
const PATIENCE: Duration = Duration::from_secs(10);
/// Calls have limits of their own, which the machine and the worker keep.
const LONGEST_CALL: Duration = Duration::from_secs(365 * 24 * 3600);
const LONGEST_TIMER_MS: i64 = 365 * 24 * 3600 * 1000;
/// So that a call which kills its worker does not go on to kill them all for ever.
const ATTEMPTS: u32 = 10;
const SUMMARY_BYTES: usize = 200;

type Activity<'a> = Pin<Box<dyn CancellableFuture<Output = Result<RawValue, ActivityExecutionError>> + 'a>>;
type Timer<'a> = Pin<Box<dyn CancellableFuture<Output = TimerResult> + 'a>>;

pub struct Dispatcher<'a> {
    context: &'a Context,
    queued: VecDeque<Arc<Command>>,
    started: BTreeMap<u64, Started<'a>>,
    /// The own task queue of the worker that gets the calls to local processes.
    worker_queue: Option<String>,
    /// Asks for another such worker, after the last was lost.
    worker_search: Option<Activity<'a>>,
    /// How many such workers each command has lost.
    lost_workers: HashMap<u64, u32>,
    /// For the earliest deadline only, which spares the history two events for each `timeout`.
    timer: Option<(i64, Timer<'a>)>,
    /// Calls were left for the next turn, which must come soon.
    has_backlog: bool,
    history_bytes: usize,
}

struct Started<'a> {
    command: Arc<Command>,
    activity: Activity<'a>,
    worker_queue: Option<String>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(context: &'a Context, worker_queue: Option<String>) -> Dispatcher<'a> {
        let (queued, started, worker_search, lost_workers, timer, has_backlog, history_bytes) = Default::default();
        Dispatcher {
            context,
            queued,
            started,
            worker_queue,
            worker_search,
            lost_workers,
            timer,
            has_backlog,
            history_bytes,
        }
    }

    pub async fn prepare(&mut self, needs: Needs) -> Res<Prepared> {
        let result = self.ask_any_worker(&needs).await;
        let prepared = wire::decode_first::<Res<Prepared>>(&result.map_err(unfinished)?.payloads)??;
        self.worker_queue = Some(prepared.worker_queue.clone());
        Ok(prepared)
    }

    pub fn worker_queue(&self) -> Option<String> {
        self.worker_queue.clone()
    }

    /// Of the payloads in this execution's calls.
    pub fn history_bytes(&self) -> usize {
        self.history_bytes
    }

    pub fn has_hold(&self) -> bool {
        self.started.values().any(|started| is_hold(&started.command))
    }

    pub fn has_only_holds(&self) -> bool {
        self.started.values().all(|started| is_hold(&started.command))
    }

    pub fn cancel(&mut self, commands: &[u64]) {
        commands.iter().filter_map(|id| self.started.remove(id)).for_each(|started| started.activity.cancel());
    }

    pub fn start_calls(&mut self, host: &mut Host) {
        // Temporal commits a turn's notes together with the activities that it starts.
        let Some(commands) = host.turns.driver.committed() else { return };
        self.queued.extend(commands);
        let pending = self.started.values().filter(|started| !is_hold(&started.command)).count();
        let (mut room, mut bytes, mut unrouted) = (PENDING_CALLS.saturating_sub(pending), 0, Vec::new());
        while room > 0
            && bytes < TURN_BYTES
            && let Some(command) = self.queued.pop_front()
        {
            match &command.request {
                _ if !host.turns.driver.is_open(command.id) => {}
                Request::Call { call, .. } if is_local(call) && self.worker_queue.is_none() => unrouted.push(command),
                _ => match self.start(&command, host) {
                    Ok(size) => (room, bytes) = (room - 1, bytes + size),
                    Err(error) => host.turns.driver.make_ready(command.id, Outcome::Failed(error)),
                },
            }
        }
        self.has_backlog = room > 0 && !self.queued.is_empty();
        if !unrouted.is_empty() && self.worker_search.is_none() {
            self.worker_search = Some(self.ask_any_worker(&Needs::default()));
        }
        unrouted.into_iter().rev().for_each(|command| self.queued.push_front(command));
    }

    pub fn wake_at(&mut self, deadline: Option<i64>) {
        let now = now(self.context);
        let Some(deadline) = take(&mut self.has_backlog).then_some(now).or(deadline) else { return };
        let wait_ms = deadline.saturating_sub(now).clamp(1, LONGEST_TIMER_MS);
        if self.timer.as_ref().is_none_or(|(set_for, _)| now + wait_ms < *set_for) {
            self.timer.take().inspect(|(_, later)| later.cancel());
            let timer = self.context.timer(Duration::from_millis(wait_ms.unsigned_abs()));
            self.timer = Some((now + wait_ms, Box::pin(timer)));
        }
    }

    /// Waits for the next workflow task that has news, and gives the outcomes in it.
    pub async fn arrivals(&mut self, host: &Host) -> Vec<(u64, Outcome, Source)> {
        // The SDK polls a workflow in each of its tasks, so signals and cancelling need no waker.
        let ended = poll_fn(|task| {
            let mut ended = Vec::new();
            for (id, started) in &mut self.started {
                if let Poll::Ready(result) = started.activity.as_mut().poll(task) {
                    ended.push((*id, result));
                }
            }
            let mut has_news = self.timer.take_if(|(_, timer)| timer.as_mut().poll(task).is_ready()).is_some();
            if let Some(Poll::Ready(result)) =
                self.worker_search.as_mut().map(|worker_search| worker_search.as_mut().poll(task))
            {
                let prepared = result.ok().and_then(|it| wire::decode_first::<Res<Prepared>>(&it.payloads).ok()?.ok());
                (self.worker_queue, self.worker_search, has_news) =
                    (prepared.map(|prepared| prepared.worker_queue), None, true);
            }
            has_news |= self.context.state(|run| !run.signals.is_empty());
            has_news |= self.context.cancellation_token().is_cancelled();
            if has_news || !ended.is_empty() { Poll::Ready(ended) } else { Poll::Pending }
        });
        let ended = ended.await;
        ended.into_iter().filter_map(|(id, result)| self.outcome_of(id, result, host.setup.has_store)).collect()
    }

    fn outcome_of(
        &mut self,
        id: u64,
        result: Result<RawValue, ActivityExecutionError>,
        has_store: bool,
    ) -> Option<(u64, Outcome, Source)> {
        let Started { command, worker_queue, .. } = self.started.remove(&id)?;
        if result.is_err()
            && worker_queue.is_some()
            && self.lost_workers.get(&id).is_none_or(|lost_workers| lost_workers + 1 < ATTEMPTS)
        {
            self.worker_queue.take_if(|current| Some(&*current) == worker_queue.as_ref());
            // A browser's steps are of no use on another worker than its hold.
            let holds =
                self.started.extract_if(.., |_, other| other.worker_queue == worker_queue && is_hold(&other.command));
            let holds = holds.inspect(|(_, hold)| hold.activity.cancel()).map(|(_, hold)| hold.command);
            for command in std::iter::once(command).chain(holds) {
                *self.lost_workers.entry(command.id).or_default() += 1;
                self.queued.push_front(command);
            }
            return None;
        }
        let done = result.map_err(unfinished).and_then(|result| {
            self.count(&result.payloads, has_store);
            wire::decode_first::<Done>(&result.payloads)
        });
        Some(match done {
            Ok(done) => (id, done.outcome, Source::Effect),
            Err(error) => (id, Outcome::Failed(error), Source::Local),
        })
    }

    /// Gives the bytes that it adds to the turn.
    fn start(&mut self, command: &Arc<Command>, host: &mut Host) -> Res<usize> {
        let Request::Call { call, call_id } = &command.request else { return Ok(0) };
        let mut payloads = vec![wire::encode(&Job {
            command: command.id,
            key: command.key.clone(),
            node: command.node.clone(),
            fingerprint: fingerprint(command, &host.setup.id_prefix),
            call_id: call_id.clone(),
            call,
        })];
        wire::require_fit("this call", &payloads, host.setup.has_store)?;
        payloads.extend(host.log.take_notes());
        let bytes = self.count(&payloads, host.setup.has_store);
        let worker_queue = self.worker_queue.clone().filter(|_| is_local(call));
        let moved =
            self.lost_workers.get(&command.id).map(|lost_workers| format!("-{lost_workers}")).unwrap_or_default();
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_CALL)
            .activity_id(command.id.to_string() + &moved)
            .summary(beginning(&command.scope, SUMMARY_BYTES))
            .heartbeat_timeout(SILENCE)
            // Nobody else polls a worker's own queue, so the workflow moves such a call itself.
            .maybe_task_queue(worker_queue.clone())
            .maybe_schedule_to_start_timeout(worker_queue.is_some().then_some(PATIENCE))
            .retry_policy(attempts(if worker_queue.is_some() { 1 } else { ATTEMPTS }));
        let activity = self.activity(Activities::call, payloads, options.build());
        self.started.insert(command.id, Started { command: command.clone(), activity, worker_queue });
        Ok(bytes)
    }

    fn ask_any_worker(&self, needs: &Needs) -> Activity<'a> {
        let options = ActivityOptions::with_start_to_close_timeout(PATIENCE).retry_policy(attempts(ATTEMPTS));
        let id = format!("prepare-{}", self.context.history_length());
        self.activity(Activities::prepare, vec![wire::encode(needs)], options.activity_id(id).build())
    }

    fn activity(
        &self,
        kind: impl ActivityDefinition<Input = RawValue, Output = RawValue> + 'a,
        payloads: Vec<Payload>,
        options: ActivityOptions,
    ) -> Activity<'a> {
        Box::pin(self.context.execute_activity(kind, RawValue::new(payloads), options))
    }

    /// Adds those that stay in the history to its size. For the turn, one that goes to the store counts as the
    /// largest that could stay, since writing it takes time.
    fn count(&mut self, payloads: &[Payload], has_store: bool) -> usize {
        let largest = if has_store { INLINE_BYTES } else { usize::MAX };
        let sizes = payloads.iter().map(|payload| payload.data.len());
        self.history_bytes += sizes.clone().filter(|size| *size <= largest).sum::<usize>();
        sizes.map(|size| size.min(largest)).sum()
    }
}

fn attempts(count: u32) -> RetryPolicy {
    RetryPolicy::builder().maximum_attempts(count).maximum_interval(PATIENCE).build()
}

fn unfinished(error: ActivityExecutionError) -> FlowError {
    FlowError::internal(format!("no worker could finish this in {ATTEMPTS} attempts: {}", explain(&error)))
}

/// Whether it goes to a process that the worker starts, and that may remember the run's earlier calls.
fn is_local(call: &Call) -> bool {
    match call {
        Call::ListTools(server) => matches!(server, McpServer::Stdio { .. }),
        Call::CallTool(call) => matches!(call.server, McpServer::Stdio { .. }),
        other => other.affinity().is_some(),
    }
}

/// Such a call keeps a browser open, and never answers.
fn is_hold(command: &Command) -> bool {
    matches!(&command.request, Request::Call { call, .. } if call.is_hold())
}
