//! A machine that follows a run's log, and so gives its events and its requests.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use flow_driver::Replay;
use flow_effects::Progress;
use flow_engine::{Approval, Events, History, Position, RunState, Status, Step, Verdict, unix_ms};
use flow_machine::{Clock, Command, Decision, Event, EventKind, MACHINE_VERSION, Outcome, Request, Res};
use flow_protocol::{Call, ErrorType, FlowError};
use tokio::time::{Instant, sleep_until};

use super::Cluster;
use super::ledger::Ledger;
use crate::news::{News, Told};
use crate::random_id;
use crate::wire::{self, INLINE_BYTES, Signal};

/// How often the cluster is asked how a quiet run stands, and how often while a reply streams.
const CHECK: Duration = Duration::from_secs(2);
const STREAMING_CHECK: Duration = Duration::from_millis(300);

pub struct Mirror {
    pub ledger: Ledger,
    /// For whoever watches to take.
    pub seen: Vec<Seen>,
    /// From when the workflow has begun its log.
    replay: Option<(Replay, Rc<Events>)>,
    /// This version of the machine asks for something else than the log answers.
    diverged: bool,
    /// With their commands, oldest first.
    approvals: Vec<(u64, Approval)>,
    /// The calls in flight.
    told: HashMap<u64, Told>,
    position: Position,
    hindrance: Option<String>,
    checked: Instant,
}

pub enum Seen {
    Event(Position, Event),
    /// With whether it begins the call's text.
    Progress(Arc<Command>, Progress, bool),
}

impl Mirror {
    pub async fn open(cluster: &Cluster, id: &str) -> Res<Mirror> {
        let ledger = Ledger::open(cluster, id).await?;
        let (seen, replay, diverged, approvals, told, hindrance) = Default::default();
        let (position, checked) = (Position { log: 0, index: 0 }, Instant::now());
        let mut mirror = Mirror { ledger, seen, replay, diverged, approvals, told, position, hindrance, checked };
        mirror.advance();
        Ok(mirror)
    }

    pub async fn catch_up(&mut self) -> Res<()> {
        self.ledger.catch_up().await.map(|()| self.advance())
    }

    /// Waits until there may be something new. It may be cancelled.
    pub async fn wait(&mut self) -> Res<()> {
        let machine = self.replay.as_ref().map(|(replay, _)| &replay.machine);
        let streams = self.told.keys().filter_map(|id| machine?.command(*id)).any(|command| is_streamed(&command));
        tokio::select! {
            read = self.ledger.read_on() => read.map(|()| self.advance()),
            () = sleep_until(self.checked + if streams { STREAMING_CHECK } else { CHECK }) => self.check().await.map(drop),
        }
    }

    /// Takes the news of the calls in flight, and says what keeps the run from going on.
    pub async fn check(&mut self) -> Res<Option<String>> {
        let Ledger { cluster, id, at, failure, .. } = &self.ledger;
        let run = cluster.link().describe(id, &at.execution).await?;
        let hindrance = cluster.hindrance(&run, failure.as_deref());
        self.checked = Instant::now();
        for call in run.pending_activities {
            let news = call.heartbeat_details.and_then(|details| wire::decode_first(&details.payloads).ok());
            let command = self.replay.as_ref().and_then(|(it, _)| it.machine.command(call.activity_id.parse().ok()?));
            if let (Some(command), Some(news)) = (command, news) {
                self.tell(&command, &news);
            }
        }
        if let Some(message) = hindrance.as_ref().filter(|_| hindrance != self.hindrance) {
            let kind = EventKind::Warning(message.clone());
            let clock = Clock { unix_ms: unix_ms(), running_ms: 0 };
            self.seen.push(Seen::Event(self.position, Event { node: "".into(), scope: "".into(), clock, kind }));
        }
        self.hindrance.clone_from(&hindrance);
        Ok(hindrance)
    }

    /// A run whose request is overdue is about to go on.
    pub fn status(&self) -> Status {
        let is_overdue = |(_, it): &(u64, Approval)| it.verdict.is_none() && it.question.deadline_unix_ms <= unix_ms();
        match self.ledger.status() {
            Status::Waiting if self.approvals.iter().any(is_overdue) => Status::Running,
            status => status,
        }
    }

    /// With the decisions that were sent and that no worker has taken yet.
    pub fn approvals(&self) -> Vec<Approval> {
        let sent = &self.ledger.signals[self.ledger.signals_taken..];
        let approvals = self.approvals.iter().map(|(_, approval)| {
            let signal = sent.iter().find(|(signal, _)| signal.request == approval.question.id);
            let verdict =
                signal.map(|(it, unix_ms)| approval.verdict_of(it.decision.clone(), it.sent_unix_ms(*unix_ms)));
            Approval { verdict: approval.verdict.clone().or(verdict), ..approval.clone() }
        });
        approvals.filter(|approval| approval.verdict.is_some() || self.ledger.end.is_none()).collect()
    }

    pub fn state(&self) -> RunState {
        let (ledger, approvals) = (&self.ledger, self.approvals());
        RunState { summary: ledger.summary(), arguments: ledger.arguments.clone(), result: ledger.result(), approvals }
    }

    pub fn into_history(self) -> History {
        let state = self.state();
        let Some(start) = self.ledger.start() else {
            let RunState { summary, arguments, result, approvals } = state;
            let (spend, steps) = (Default::default(), vec![Step::default()]);
            return History { summary, arguments, result, spend, approvals, steps, complete: true };
        };
        drop((self.seen, self.replay));
        History::replay(state, start, &mut self.ledger.entries.into_iter(), self.ledger.head.failed_calls)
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
        let earlier = self.ledger.signals.len();
        self.ledger.cluster.link().signal(&self.ledger.id, &signal).await?;
        while self.ledger.end.is_none() && self.ledger.signals.iter().all(|(signal, _)| signal.nonce != nonce) {
            self.ledger.read_on().await?;
        }
        self.advance();
        let first = self.ledger.signals[earlier..].iter().find(|(signal, _)| signal.request == request);
        let came_first = first.is_some_and(|(signal, _)| signal.nonce == nonce);
        match self.approvals().into_iter().find(|approval| approval.question.id == request) {
            Some(approval) if came_first => Ok(approval),
            _ => self.choose(Some(&request)),
        }
    }

    /// Without it, nobody knows here what the run asks.
    pub fn require_replay(&self) -> Res<()> {
        if self.diverged && self.ledger.head.machine > MACHINE_VERSION {
            return Err(wire::newer_run(&self.ledger.id));
        }
        let message = "this version of Flow cannot replay the run; `flow resume` moves it to this version";
        if self.diverged { Err(FlowError::new(ErrorType::Conflict, message)) } else { Ok(()) }
    }

    fn choose(&self, request: Option<&str>) -> Res<Approval> {
        flow_engine::choose_request(&self.ledger.summary(), &self.approvals(), request).cloned()
    }

    fn advance(&mut self) {
        if self.replay.is_none() {
            self.replay = self.ledger.start().map(Events::watch);
            self.gather();
        }
        while !self.diverged
            && let Some((replay, _)) = &mut self.replay
            && let Some(entry) = self.ledger.entries.get(replay.length())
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
            if let Some(news) = self.ledger.news.remove(&command.id) {
                self.tell(&command, &news);
            }
            self.told.remove(&command.id);
            self.gather();
        }
    }

    fn gather(&mut self) {
        let Some((replay, events)) = &mut self.replay else { return };
        for (position, event) in events.take_numbered() {
            self.position = position;
            self.seen.push(Seen::Event(position, event));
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
                Request::Call { .. } => drop(self.told.insert(command.id, Told::default())),
                Request::Approval(question) => {
                    self.approvals.push((command.id, Approval::new(&command.node, question)))
                }
                _ => {}
            }
        }
    }

    fn tell(&mut self, command: &Arc<Command>, news: &News) {
        let Some(told) = self.told.get_mut(&command.id) else { return };
        let untold = told.update(news).into_iter();
        self.seen.extend(untold.map(|(progress, begins)| Seen::Progress(command.clone(), progress, begins)));
    }
}

fn is_streamed(command: &Command) -> bool {
    matches!(&command.request, Request::Call { call: Call::Model(call), .. } if call.stream)
}
