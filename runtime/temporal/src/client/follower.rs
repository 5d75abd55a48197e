//! A machine that follows a run's log, and so gives its events and its requests.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use flow_driver::Replay;
use flow_effects::Progress;
use flow_engine::{Approval, Events, History, Position, RunState, Status, Step, Verdict, unix_ms};
use flow_machine::{Clock, Command, Decision, Event, EventKind, MACHINE_VERSION, Outcome, Request, Res};
use flow_protocol::{Call, FlowError};
use tokio::time::{Instant, sleep_until};

use super::Cluster;
use super::reader::RunReader;
use crate::progress::{ProgressCursor, ProgressLog};
use crate::random_id;
use crate::wire::{self, INLINE_BYTES, Signal};

/// How often the cluster is asked how a quiet run stands, and how often while a reply streams.
const CHECK: Duration = Duration::from_secs(2);
const STREAMING_CHECK: Duration = Duration::from_millis(300);

pub struct Follower {
    pub reader: RunReader,
    /// For whoever watches to take.
    pub observed: Vec<Observed>,
    /// From when the workflow has begun its log.
    replay: Option<(Replay, Rc<Events>)>,
    /// This version of the machine asks for something else than the log answers.
    diverged: bool,
    /// With their commands, oldest first.
    approvals: Vec<(u64, Approval)>,
    /// The calls in flight.
    told: HashMap<u64, ProgressCursor>,
    position: Position,
    obstacle: Option<String>,
    checked: Instant,
}

pub enum Observed {
    Event(Position, Event),
    /// With whether it begins the call's text.
    Progress(Arc<Command>, Progress, bool),
}

impl Follower {
    pub async fn open(cluster: &Cluster, id: &str) -> Res<Follower> {
        let reader = RunReader::open(cluster, id).await?;
        let (observed, replay, diverged, approvals, told, obstacle) = Default::default();
        let (position, checked) = (Position { log: 0, index: 0 }, Instant::now());
        let mut follower =
            Follower { reader, observed, replay, diverged, approvals, told, position, obstacle, checked };
        follower.advance();
        Ok(follower)
    }

    pub async fn catch_up(&mut self) -> Res<()> {
        self.reader.catch_up().await.map(|()| self.advance())
    }

    /// Waits until there may be something new. It may be cancelled.
    pub async fn wait(&mut self) -> Res<()> {
        let machine = self.replay.as_ref().map(|(replay, _)| &replay.machine);
        let streams = self.told.keys().filter_map(|id| machine?.command(*id)).any(|command| is_streamed(&command));
        tokio::select! {
            read = self.reader.read_on() => read.map(|()| self.advance()),
            () = sleep_until(self.checked + if streams { STREAMING_CHECK } else { CHECK }) => self.check().await.map(drop),
        }
    }

    /// Takes the progress of the calls in flight, and says what keeps the run from going on.
    pub async fn check(&mut self) -> Res<Option<String>> {
        let RunReader { cluster, id, at, failure, .. } = &self.reader;
        let run = cluster.link().describe(id, &at.execution).await?;
        let obstacle = cluster.obstacle(&run, failure.as_deref());
        self.checked = Instant::now();
        for call in run.pending_activities {
            let progress_log = call.heartbeat_details.and_then(|details| wire::decode_first(&details.payloads).ok());
            let command = self.replay.as_ref().and_then(|(it, _)| it.machine.command(call.activity_id.parse().ok()?));
            if let (Some(command), Some(progress_log)) = (command, progress_log) {
                self.tell(&command, &progress_log);
            }
        }
        if let Some(message) = obstacle.as_ref().filter(|_| obstacle != self.obstacle) {
            let kind = EventKind::Warning(message.clone());
            let clock = Clock { unix_ms: unix_ms(), running_ms: 0 };
            self.observed
                .push(Observed::Event(self.position, Event { node: "".into(), scope: "".into(), clock, kind }));
        }
        self.obstacle.clone_from(&obstacle);
        Ok(obstacle)
    }

    /// A run whose request is overdue is about to go on.
    pub fn status(&self) -> Status {
        let is_overdue = |(_, it): &(u64, Approval)| it.verdict.is_none() && it.question.deadline_unix_ms <= unix_ms();
        match self.reader.status() {
            Status::Waiting if self.approvals.iter().any(is_overdue) => Status::Running,
            status => status,
        }
    }

    /// With the decisions that were sent and that no worker has taken yet.
    pub fn approvals(&self) -> Vec<Approval> {
        let sent = &self.reader.signals[self.reader.signals_taken..];
        let approvals = self.approvals.iter().map(|(_, approval)| {
            let signal = sent.iter().find(|(signal, _)| signal.request == approval.question.id);
            let verdict =
                signal.map(|(it, unix_ms)| approval.verdict_of(it.decision.clone(), it.sent_unix_ms(*unix_ms)));
            Approval { verdict: approval.verdict.clone().or(verdict), ..approval.clone() }
        });
        approvals.filter(|approval| approval.verdict.is_some() || self.reader.end.is_none()).collect()
    }

    pub fn state(&self) -> RunState {
        let (reader, approvals) = (&self.reader, self.approvals());
        RunState { summary: reader.summary(), arguments: reader.arguments.clone(), result: reader.result(), approvals }
    }

    pub fn into_history(self) -> History {
        let state = self.state();
        let Some(start) = self.reader.start() else {
            return History { run: state, spend: Default::default(), steps: vec![Step::default()], complete: true };
        };
        drop((self.observed, self.replay));
        History::replay(state, start, &mut self.reader.entries.into_iter(), self.reader.head.failed_calls)
    }

    /// As [`flow_engine::Engine::decide`]. It needs no worker, since the history shows which signal came first.
    pub async fn decide(&mut self, request: Option<&str>, decision: Decision) -> Res<Approval> {
        self.require_replay()?;
        let chosen = self.choose(request)?;
        if chosen.verdict.is_some() {
            return Ok(chosen);
        }
        let (request, nonce) = (chosen.question.id, Some(random_id()));
        let signal = Signal { request: request.clone(), decision, unix_ms: Some(unix_ms()), nonce: nonce.clone() };
        if wire::encode(&signal).data.len() > INLINE_BYTES {
            return Err(FlowError::validation(format!("a decision with its comment has at most {INLINE_BYTES} bytes")));
        }
        let earlier = self.reader.signals.len();
        self.reader.cluster.link().signal(&self.reader.id, &signal).await?;
        while self.reader.end.is_none() && self.reader.signals.iter().all(|(signal, _)| signal.nonce != nonce) {
            self.reader.read_on().await?;
        }
        self.advance();
        let first = self.reader.signals[earlier..].iter().find(|(signal, _)| signal.request == request);
        let came_first = first.is_some_and(|(signal, _)| signal.nonce == nonce);
        match self.approvals().into_iter().find(|approval| approval.question.id == request) {
            Some(approval) if came_first => Ok(approval),
            _ => self.choose(Some(&request)),
        }
    }

    /// Without it, nobody knows here what the run asks.
    pub fn require_replay(&self) -> Res<()> {
        if self.diverged && self.reader.head.machine > MACHINE_VERSION {
            return Err(wire::newer_run(&self.reader.id));
        }
        let message = "this version of Flow cannot replay the run; `flow resume` moves it to this version";
        if self.diverged { Err(FlowError::conflict(message)) } else { Ok(()) }
    }

    fn choose(&self, request: Option<&str>) -> Res<Approval> {
        flow_engine::choose_request(&self.reader.summary(), &self.approvals(), request).cloned()
    }

    fn advance(&mut self) {
        if self.replay.is_none() {
            self.replay = self.reader.start().map(Events::watch);
            self.gather();
        }
        while !self.diverged
            && let Some((replay, _)) = &mut self.replay
            && let Some(entry) = self.reader.entries.get(replay.length())
        {
            let Some(command) = replay.apply(entry.clone(), |_, _, _| {}) else {
                self.diverged = true;
                return;
            };
            if let Ok(index) = self.approvals.binary_search_by_key(&command.id, |(id, _)| *id) {
                self.approvals[index].1.verdict = Some(match &entry.outcome {
                    Outcome::Decided(decision) => Verdict::Decided(decision.clone()),
                    _ => Verdict::Expired,
                });
            }
            if let Some(progress_log) = self.reader.progress.remove(&command.id) {
                self.tell(&command, &progress_log);
            }
            self.told.remove(&command.id);
            self.gather();
        }
    }

    fn gather(&mut self) {
        let Some((replay, events)) = &mut self.replay else { return };
        for (position, event) in events.take_numbered() {
            self.position = position;
            self.observed.push(Observed::Event(position, event));
        }
        let changes = replay.machine.changes();
        for id in changes.cancelled {
            self.told.remove(&id);
            if let Ok(index) = self.approvals.binary_search_by_key(&id, |(command, _)| *command) {
                self.approvals.remove(index);
            }
        }
        for command in changes.started {
            match &command.request {
                Request::Call { .. } => drop(self.told.insert(command.id, ProgressCursor::default())),
                Request::Approval(question) => {
                    self.approvals.push((command.id, Approval::new(&command.node, question)))
                }
                _ => {}
            }
        }
    }

    fn tell(&mut self, command: &Arc<Command>, progress_log: &ProgressLog) {
        let Some(told) = self.told.get_mut(&command.id) else { return };
        let untold = told.update(progress_log).into_iter();
        self.observed.extend(untold.map(|(progress, begins)| Observed::Progress(command.clone(), progress, begins)));
    }
}

fn is_streamed(command: &Command) -> bool {
    matches!(&command.request, Request::Call { call: Call::Model(call), .. } if call.stream)
}
