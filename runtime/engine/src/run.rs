//! Driving one run: outcomes go to the machine, then to the journal, and only then do new commands start.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flow_ir::Value;
use flow_machine::{Clock, Command, Machine, Outcome, Request, Res};
use flow_protocol::FlowError;
use flow_telemetry::{Origin, Trace};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::cores::Computing;
use crate::flight::{Flight, Inbox, Message};
use crate::journal::commit::{Commit, Leave, News};
use crate::journal::entries::{self, Entry};
use crate::journal::lease::Lease;
use crate::journal::{Blob, Journal, Place, runs};
use crate::watch::Events;
use crate::{Approval, Handle, Options, Position, Status, Update, fingerprint, unix_ms};

/// The most outcomes in one step, which bounds its memory.
const STEP_OUTCOMES: usize = 1024;
/// After this long a step takes no more outcomes, so that others on its thread go on.
pub(crate) const STEP_TIME: Duration = Duration::from_millis(20);
/// A drain does not wait for longer pure work, since stopping that repeats no call.
const DRAINED_WORK: Duration = Duration::from_millis(400);

#[derive(Debug, PartialEq)]
pub enum Ending {
    /// With the flow's output or its failure.
    Finished(Res<Value>),
    /// By [`crate::Engine::cancel`]. The error stands as the run's result.
    Cancelled(FlowError),
    /// Nothing can go on until a person decides one of these. A run that a server keeps lists none.
    Waiting(Vec<Approval>),
    /// By [`Handle::stop`].
    Stopped,
}

/// A run that this process owns. It stays on its thread, and dropping it is like a crash.
pub struct Run {
    id: String,
    machine: Machine,
    log: Option<Log>,
    options: Options,
    events: Rc<Events>,
    trace: Trace,
    flight: Flight,
    messages: UnboundedReceiver<Message>,
    /// When this process took over, and the running time until then.
    since: (Instant, u64),
    /// Outcomes that are at hand, by their order in an old log and their command. Some have a time from that log.
    ready: BTreeMap<(i64, u64), (Outcome, Origin, Option<i64>)>,
    unstarted: Vec<Arc<Command>>,
    /// The open requests by their command, and the other way round.
    asking: BTreeMap<u64, Approval>,
    requests: HashMap<String, u64>,
    commit: Commit,
    /// The next step has work without any message.
    busy: bool,
    stopping: bool,
    drain_by: Option<i64>,
    computing: Option<Computing>,
    /// This process stays its owner while it waits.
    kept: bool,
}

pub(crate) struct Log {
    pub run: i64,
    /// `None` while the run waits in memory.
    pub lease: Option<Lease>,
    pub journal: Arc<Journal>,
    pub seed: String,
    pub length: i64,
    pub has_seeds: bool,
}

impl Run {
    pub(crate) fn new(
        id: String,
        (machine, events, trace): (Machine, Rc<Events>, Trace),
        log: Option<Log>,
        options: Options,
        (flight, messages): (Flight, UnboundedReceiver<Message>),
    ) -> Run {
        let since = (Instant::now(), machine.clock().running_ms);
        let (ready, unstarted, asking, requests, commit) = Default::default();
        let (busy, stopping) = (true, false);
        Run {
            id,
            machine,
            log,
            options,
            events,
            trace,
            flight,
            messages,
            since,
            ready,
            unstarted,
            asking,
            requests,
            commit,
            busy,
            stopping,
            drain_by: None,
            computing: None,
            kept: false,
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn handle(&self) -> Handle {
        Handle(self.flight.inbox.clone())
    }

    /// Of the last event that it has told or replayed.
    pub(crate) fn position(&self) -> Position {
        self.events.position()
    }

    /// For a server, so that the run goes on there whichever process records the decision.
    pub(crate) fn kept_while_waiting(self) -> Run {
        Run { kept: true, ..self }
    }

    /// How many commands its machine has given.
    pub(crate) fn length(&self) -> u64 {
        self.machine.issued()
    }

    /// Whether it has nothing to do for this long but sleep.
    pub(crate) fn rests_for(&self, time: Duration) -> bool {
        self.computing.is_none() && self.is_idle_until(unix_ms().saturating_add(time.as_millis() as i64))
    }

    /// Its number in the journal, and its inbox.
    pub(crate) fn address(&self) -> Option<(i64, Inbox)> {
        Some((self.log.as_ref()?.run, self.flight.inbox.clone()))
    }

    /// For a kept run that has ended with [`Ending::Waiting`]. It can then be given to [`Run::take_back`].
    pub(crate) fn put_down(&mut self) {
        self.log.iter_mut().for_each(|log| log.lease = None);
        self.options.watcher = None;
    }

    pub(crate) fn take_back(mut self, lease: Lease, options: Options) -> Run {
        if let Some(log) = &mut self.log {
            log.lease = Some(lease);
        }
        self.commit.nudged = true;
        Run { options, since: (Instant::now(), self.machine.clock().running_ms), busy: true, ..self }
    }

    /// An error is the journal's, and the run can be resumed once that is mended.
    pub async fn finish(mut self) -> Res<Ending> {
        loop {
            if let Some(ending) = self.step().await? {
                return Ok(ending);
            }
        }
    }

    /// Waits for outcomes, commits them and starts what follows. After an ending or an error, drop the run.
    pub async fn step(&mut self) -> Res<Option<Ending>> {
        let first = if take(&mut self.busy) { None } else { self.next_message().await };
        let began = Instant::now();
        first.into_iter().for_each(|message| self.receive(message));
        for _ in (0..STEP_OUTCOMES).take_while(|_| began.elapsed() < STEP_TIME) {
            let Ok(message) = self.messages.try_recv() else { break };
            self.receive(message);
        }
        self.gather(began)?;
        self.computing = self.machine.is_computing().then(|| self.computing.take().unwrap_or_else(Computing::begin));
        if began.elapsed() >= STEP_TIME {
            tokio::task::yield_now().await;
        }
        let news = self.write().await?;
        for event in self.events.take() {
            self.tell(Update::Event(event));
        }
        self.trace.export(&self.machine);
        if news.cancelled {
            self.trace.cancel(unix_ms());
            return Ok(Some(Ending::Cancelled(runs::cancelled(&self.id))));
        }
        if let Some(result) = self.machine.result() {
            return Ok(Some(Ending::Finished(result.clone())));
        }
        news.approvals.into_iter().for_each(|approval| self.hear(approval, news.left));
        if news.left {
            let listed = if self.kept { Vec::new() } else { take(&mut self.asking).into_values().collect() };
            return Ok(Some(Ending::Waiting(listed)));
        }
        if self.stopping {
            return Ok(Some(Ending::Stopped));
        }
        // An old outcome may yet cancel a command, so none starts before they are used up.
        self.busy |= !self.ready.is_empty();
        if self.ready.is_empty() {
            let running_ms = self.clock().running_ms;
            for command in take(&mut self.unstarted).into_iter().filter(|it| self.machine.command(it.id).is_some()) {
                match self.machine.work(command.id) {
                    Some(work) => self.flight.start_work(command, work),
                    None => self.flight.start(command, running_ms),
                }
            }
        }
        let may_stop = self.computing.as_ref().is_none_or(|computing| computing.elapsed() >= DRAINED_WORK);
        if may_stop && self.drain_by.is_some_and(|deadline| self.is_idle_until(deadline)) {
            return Ok(Some(Ending::Stopped));
        }
        Ok(None)
    }

    async fn next_message(&mut self) -> Option<Message> {
        match self.drain_by.is_some() && self.computing.is_some() {
            true => tokio::time::timeout(DRAINED_WORK, self.messages.recv()).await.ok().flatten(),
            false => self.messages.recv().await,
        }
    }

    /// Apart from pure work.
    fn is_idle_until(&self, unix_ms: i64) -> bool {
        !self.busy && (self.messages.is_empty() || self.computing.is_some()) && self.flight.is_idle_until(unix_ms)
    }

    fn clock(&self) -> Clock {
        let (taken_over, before_ms) = self.since;
        Clock { unix_ms: unix_ms(), running_ms: before_ms.saturating_add(taken_over.elapsed().as_millis() as u64) }
    }

    fn tell(&self, update: Update) {
        if let Some(watcher) = &self.options.watcher {
            watcher(update);
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Done(command, outcome) => self.apply(&command, outcome, Origin::Live, None),
            Message::Turn(command, _core) => self.apply(&command, Outcome::Elapsed, Origin::Live, None),
            Message::Progress(command, progress) => self.tell(Update::Progress(command, progress)),
            Message::Verdict(request, verdict) => self.commit.verdicts.push((request, verdict)),
            Message::Nudge => self.commit.nudged = true,
            Message::Drain(deadline) => self.drain_by = Some(deadline),
            Message::Leave if self.log.is_some() => self.options.stay = false,
            Message::Leave | Message::Stop => self.stopping = true,
        }
    }

    fn apply(&mut self, command: &Command, outcome: Outcome, origin: Origin, first_unix_ms: Option<i64>) {
        self.close(command.id);
        let clock = self.clock();
        let wanted = self.machine.command(command.id).is_some();
        if let Some(log) = &mut self.log
            && (wanted || matches!(outcome, Outcome::Answer(_)))
        {
            let list = if wanted { &mut self.commit.entries } else { &mut self.commit.spare };
            list.push(Entry { first_unix_ms, ..Entry::new(log.length, command, &log.seed, clock, &outcome) });
            log.length += i64::from(wanted);
            if let Outcome::Answer(answer) = &outcome {
                self.commit.files.extend(answer.files().into_iter().cloned());
            }
        }
        self.trace.outcome(&self.machine, command.id, clock, &outcome, origin);
        self.machine.apply_as_of(command.id, clock, outcome, first_unix_ms);
    }

    /// Forgets a command, and gives the id of its request if it had one.
    fn close(&mut self, command: u64) -> Option<String> {
        self.flight.end(command);
        let request = self.asking.remove(&command)?.question.id;
        self.requests.remove(&request);
        self.commit.asked.retain(|approval| approval.question.id != request);
        self.tell(Update::Answered(request.clone()));
        Some(request)
    }

    /// Sorts the machine's new commands, and answers those whose outcomes are at hand.
    fn gather(&mut self, began: Instant) -> Res<()> {
        for taken in 0.. {
            let changes = self.machine.changes();
            for command in changes.cancelled {
                let request = self.close(command);
                self.commit.withdrawn.extend(request);
            }
            changes.started.into_iter().try_for_each(|command| self.admit(command))?;
            let has_room = || taken == 0 || (taken < STEP_OUTCOMES && began.elapsed() < STEP_TIME);
            let Some(next) = self.ready.first_entry().filter(|_| has_room()) else { break };
            let ((_, id), (outcome, origin, first_unix_ms)) = next.remove_entry();
            if let Some(command) = self.machine.command(id) {
                self.apply(&command, outcome, origin, first_unix_ms);
            }
        }
        Ok(())
    }

    fn admit(&mut self, command: Arc<Command>) -> Res<()> {
        if let Some(log) = self.log.as_ref().filter(|log| log.has_seeds)
            && let Some(fingerprint) = fingerprint::of(&command, &log.seed)
            && let Some((order, outcome, first_unix_ms)) =
                log.journal.read(|db| entries::seed(db, log.run, fingerprint))?
        {
            self.ready.insert((order, command.id), (outcome, Origin::Reused, first_unix_ms));
            return Ok(());
        }
        match &command.request {
            Request::Approval(_) if self.log.is_none() && !self.options.stay => {
                let message =
                    "this needs a person's decision, and a run with no journal can get one only on a terminal";
                self.ready
                    .insert((0, command.id), (Outcome::Failed(FlowError::configuration(message)), Origin::Live, None));
            }
            Request::Approval(question) => {
                let approval = Approval { node: command.node.to_string(), question: question.clone(), verdict: None };
                self.requests.insert(question.id.clone(), command.id);
                self.asking.insert(command.id, approval.clone());
                self.commit.asked.push(approval);
            }
            _ => self.unstarted.push(command),
        }
        Ok(())
    }

    async fn write(&mut self) -> Res<News> {
        let mut commit = take(&mut self.commit);
        let Some(log) = &mut self.log else {
            let decided = commit.verdicts.into_iter().filter_map(|(request, verdict)| {
                Some(Approval { verdict: Some(verdict), ..self.asking.get(self.requests.get(&request)?)?.clone() })
            });
            return Ok(News { approvals: commit.asked.into_iter().chain(decided).collect(), ..News::default() });
        };
        let spend = self.machine.spend();
        let only_asking = self.ready.is_empty() && self.machine.open_count() == self.asking.len();
        commit.leave = match self.machine.result() {
            Some(result) => {
                let status = if result.is_ok() { Status::Succeeded } else { Status::Failed };
                Some(Leave { status, result: Some(Blob::of(result)), spend, kept: false })
            }
            None if only_asking && (self.stopping || !self.options.stay) => {
                Some(Leave { status: Status::Waiting, result: None, spend, kept: self.kept })
            }
            None => None,
        };
        if commit.is_empty() {
            return Ok(News::default());
        }
        let (run, wanted_to_leave) = (log.run, commit.leave.is_some());
        let place = if self.options.alone && !self.flight.has_calls() { Place::Here } else { Place::Queue };
        let news = log.journal.write_at(place, move |db, owner| commit.write(db, owner, run)).await?;
        log.lease.iter_mut().for_each(|lease| lease.released = news.left);
        self.busy = wanted_to_leave;
        Ok(news)
    }

    /// Takes note of how a request stands in the journal.
    fn hear(&mut self, approval: Approval, leaving: bool) {
        let Some(&command) = self.requests.get(&approval.question.id) else { return };
        match approval.verdict {
            Some(verdict) => drop(self.ready.entry((0, command)).or_insert((verdict.into(), Origin::Live, None))),
            None => {
                self.asking.insert(command, approval.clone());
                if !leaving || self.kept {
                    self.flight.expire(command, approval.question.id.clone(), approval.question.deadline_unix_ms);
                }
                if !leaving {
                    self.tell(Update::Asking(approval));
                }
            }
        }
    }
}
