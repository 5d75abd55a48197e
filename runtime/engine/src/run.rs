//! The driver's adapter for the journal. A step gives the driver what has arrived, commits what that recorded, and only
//! then starts the commands that follow.

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flow_driver::{Adapter, Completion, Driver, Replay, Reusable, Route, Source, fingerprint};
use flow_ir::Value;
use flow_machine::{Clock, Command, Machine, Outcome, Request, Res};
use flow_protocol::FlowError;
use flow_telemetry::{Origin, Trace};

use crate::cores::Computing;
use crate::journal::commit::{Commit, Leave, Receipt};
use crate::journal::entries::{self, NewEntry};
use crate::journal::lease::Lease;
use crate::journal::{Blob, Journal, WriteOn, runs};
use crate::tasks::{Inbox, Message, Tasks};
use crate::watch::Events;
use crate::{Approval, Attached, Control, Options, Position, Status, Update, Verdict, unix_ms};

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
    /// By [`Control::Stop`].
    Stopped,
}

/// A run that this process owns. It stays on its thread, and dropping it is like a crash.
pub struct Run {
    id: String,
    driver: Driver,
    io: Io,
    events: Rc<Events>,
    /// When this process took over, and the running time until then.
    since: (Instant, u64),
    /// The next step has work without any message.
    busy: bool,
    stopping: bool,
    drain_by: Option<i64>,
    computing: Option<Computing>,
    /// This process stays its owner while it waits.
    kept: bool,
}

/// What the driver acts on.
struct Io {
    log: Option<Log>,
    /// What the next commit writes.
    commit: Commit,
    tasks: Tasks,
    options: Options,
    trace: Trace,
}

pub(crate) struct Log {
    pub run: i64,
    /// `None` while the run waits in memory.
    pub lease: Option<Lease>,
    pub journal: Arc<Journal>,
    pub has_reusable: bool,
}

impl Run {
    pub(crate) fn new(
        id: String,
        (replay, events, trace): (Replay, Rc<Events>, Trace),
        log: Option<Log>,
        options: Options,
        tasks: Tasks,
    ) -> Run {
        let since = (Instant::now(), replay.machine.clock().running_ms);
        let (driver, io) = (Driver::new(replay), Io { log, commit: Commit::default(), tasks, options, trace });
        let (busy, stopping, kept) = (true, false, false);
        Run { id, driver, io, events, since, busy, stopping, drain_by: None, computing: None, kept }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn inbox(&self) -> Inbox {
        self.io.tasks.inbox.clone()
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
        self.driver.machine().issued()
    }

    /// Whether it has nothing to do for this long but sleep.
    pub(crate) fn rests_for(&self, time: Duration) -> bool {
        self.computing.is_none() && self.is_idle_until(unix_ms().saturating_add(time.as_millis() as i64))
    }

    /// Its number in the journal.
    pub(crate) fn number(&self) -> Option<i64> {
        Some(self.io.log.as_ref()?.run)
    }

    /// For a kept run that has ended with [`Ending::Waiting`]. It can then be given to [`Run::reactivate`].
    pub(crate) fn suspend(&mut self) {
        self.io.log.iter_mut().for_each(|log| log.lease = None);
        self.io.options.watcher = None;
    }

    pub(crate) fn reactivate(mut self, lease: Lease, options: Options) -> Run {
        if let Some(log) = &mut self.io.log {
            log.lease = Some(lease);
        }
        self.io.commit.nudged = true;
        self.io.options = options;
        Run { since: (Instant::now(), self.driver.machine().clock().running_ms), busy: true, ..self }
    }

    /// An error is the journal's, and the run can be resumed once that is mended.
    pub async fn finish(mut self) -> Res<Ending> {
        self.follow(&|| {}).await
    }

    /// Waits for outcomes, commits them and starts what follows. After an ending or an error, drop the run.
    pub async fn step(&mut self) -> Res<Option<Ending>> {
        let first = if take(&mut self.busy) { None } else { self.next_message().await };
        let began = Instant::now();
        first.into_iter().try_for_each(|message| self.receive(message))?;
        for _ in (0..STEP_OUTCOMES).take_while(|_| began.elapsed() < STEP_TIME) {
            let Ok(message) = self.io.tasks.messages.try_recv() else { break };
            self.receive(message)?;
        }
        self.driver.route_new(&mut self.io)?;
        for _ in (0..STEP_OUTCOMES).take_while(|taken| *taken == 0 || began.elapsed() < STEP_TIME) {
            if !self.driver.has_ready() {
                break;
            }
            self.driver.complete_ready(self.clock(), &mut self.io)?;
        }
        self.computing =
            self.driver.machine().is_computing().then(|| self.computing.take().unwrap_or_else(Computing::begin));
        if began.elapsed() >= STEP_TIME {
            tokio::task::yield_now().await;
        }
        let receipt = self.write().await?;
        for event in self.events.take() {
            self.io.options.tell(Update::Event(event));
        }
        self.io.trace.export(self.driver.machine());
        if receipt.cancelled {
            self.io.trace.cancel(unix_ms());
            return Ok(Some(Ending::Cancelled(runs::cancelled(&self.id))));
        }
        if let Some(result) = self.driver.machine().result() {
            return Ok(Some(Ending::Finished(result.clone())));
        }
        receipt.approvals.into_iter().for_each(|approval| self.update_request(approval, receipt.left));
        if receipt.left {
            let listed = if self.kept { Vec::new() } else { self.driver.requests().cloned().collect() };
            return Ok(Some(Ending::Waiting(listed)));
        }
        if self.stopping {
            return Ok(Some(Ending::Stopped));
        }
        match self.driver.committed() {
            None => self.busy = true,
            Some(commands) => {
                let running_ms = self.clock().running_ms;
                for command in commands.into_iter().filter(|it| self.driver.is_open(it.id)) {
                    match self.driver.machine().work(command.id) {
                        Some(work) => self.io.tasks.start_work(command, work),
                        None => self.io.tasks.start(command, running_ms),
                    }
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
            true => tokio::time::timeout(DRAINED_WORK, self.io.tasks.messages.recv()).await.ok().flatten(),
            false => self.io.tasks.messages.recv().await,
        }
    }

    /// Apart from pure work.
    fn is_idle_until(&self, unix_ms: i64) -> bool {
        !self.busy
            && (self.io.tasks.messages.is_empty() || self.computing.is_some())
            && self.io.tasks.is_idle_until(unix_ms)
    }

    fn clock(&self) -> Clock {
        let (taken_over, before_ms) = self.since;
        Clock { unix_ms: unix_ms(), running_ms: before_ms.saturating_add(taken_over.elapsed().as_millis() as u64) }
    }

    fn receive(&mut self, message: Message) -> Res<()> {
        match message {
            Message::Done(command, outcome) => self.complete(&command, outcome)?,
            Message::Turn(command, _core) => self.complete(&command, Outcome::Elapsed)?,
            Message::Progress(command, progress) => self.io.options.tell(Update::Progress(command, progress)),
            Message::Verdict(request, verdict) => self.io.commit.verdicts.push((request, verdict)),
            Message::Nudge => self.io.commit.nudged = true,
            Message::Drain(deadline) => self.drain_by = Some(deadline),
            Message::Control(Control::Decide(request, decision)) => {
                self.io.commit.verdicts.push((request, Verdict::Decided(decision)))
            }
            Message::Control(Control::Leave) if self.io.log.is_some() => self.io.options.stay = false,
            Message::Control(Control::Leave | Control::Stop) => self.stopping = true,
        }
        Ok(())
    }

    fn complete(&mut self, command: &Command, outcome: Outcome) -> Res<()> {
        let clock = self.clock();
        if self.driver.is_open(command.id) {
            return self.driver.complete(command.id, outcome, Source::Effect, clock, &mut self.io);
        }
        if let (Some(_), Outcome::Answer(answer)) = (&self.io.log, &outcome) {
            self.io.commit.late.push(NewEntry::new(&self.driver.completion(command, &outcome, Source::Effect, clock)));
            self.io.commit.files.extend(answer.files().into_iter().cloned());
        }
        Ok(())
    }

    async fn write(&mut self) -> Res<Receipt> {
        let Io { log, commit, tasks, options, .. } = &mut self.io;
        let mut commit = take(commit);
        let Some(log) = log else {
            let decided = commit.verdicts.into_iter().filter_map(|(request, verdict)| {
                Some(Approval { verdict: Some(verdict), ..self.driver.request(&request)?.1.clone() })
            });
            return Ok(Receipt { approvals: commit.asked.into_iter().chain(decided).collect(), ..Receipt::default() });
        };
        let spend = self.driver.machine().spend();
        commit.leave = match self.driver.machine().result() {
            Some(result) => {
                let status = if result.is_ok() { Status::Succeeded } else { Status::Failed };
                Some(Leave { status, result: Some(Blob::of(result)), spend, kept: false })
            }
            None if self.driver.is_waiting() && (self.stopping || !options.stay) => {
                Some(Leave { status: Status::Waiting, result: None, spend, kept: self.kept })
            }
            None => None,
        };
        if commit.is_empty() {
            return Ok(Receipt::default());
        }
        let (run, wanted_to_leave) = (log.run, commit.leave.is_some());
        let thread = if options.alone && !tasks.has_calls() { WriteOn::ThisThread } else { WriteOn::WriterThread };
        let receipt = log.journal.write_on(thread, move |db, owner| commit.write(db, owner, run)).await?;
        log.lease.iter_mut().for_each(|lease| lease.released = receipt.left);
        self.busy = wanted_to_leave;
        Ok(receipt)
    }

    /// Takes note of how a request stands in the journal, which alone decides which verdict came first.
    fn update_request(&mut self, approval: Approval, leaving: bool) {
        let Some((command, open)) = self.driver.request(&approval.question.id) else { return };
        if let Some(verdict) = approval.verdict {
            return self.driver.make_ready(command, verdict.into());
        }
        open.clone_from(&approval);
        if !leaving || self.kept {
            self.io.tasks.expire(command, approval.question.id.clone(), approval.question.deadline_unix_ms);
        }
        if !leaving {
            self.io.options.tell(Update::Asking(approval));
        }
    }
}

impl Adapter for Io {
    fn find_reusable(&mut self, command: &Command, id_prefix: &str) -> Res<Option<(usize, Reusable)>> {
        let Some(log) = self.log.as_ref().filter(|log| log.has_reusable) else { return Ok(None) };
        fingerprint(command, id_prefix)
            .map_or(Ok(None), |it| log.journal.read(|db| entries::find_reusable(db, log.run, it)))
    }

    fn route(&mut self, _: &Machine, command: &Command) -> Route {
        let Request::Approval(question) = &command.request else { return Route::Start };
        if self.log.is_none() && !self.options.stay {
            let message = "this needs a person's decision, and a run with no journal can get one only on a terminal";
            return Route::Ready(Outcome::Failed(FlowError::configuration(message)));
        }
        self.commit.asked.push(Approval::new(&command.node, question));
        Route::Wait
    }

    fn record(&mut self, machine: &Machine, completion: Completion) {
        let Completion { command, outcome, clock, source, .. } = completion;
        if self.log.is_some() {
            self.commit.entries.push(NewEntry::new(&completion));
            if let Outcome::Answer(answer) = outcome {
                self.commit.files.extend(answer.files().into_iter().cloned());
            }
        }
        let origin = if matches!(source, Source::Reused { .. }) { Origin::Reused } else { Origin::Live };
        self.trace.outcome(machine, command.id, clock, outcome, origin);
    }

    fn close(&mut self, command: u64, request: Option<String>, is_cancelled: bool) {
        self.tasks.end(command);
        let Some(request) = request else { return };
        self.commit.asked.retain(|approval| approval.question.id != request);
        self.commit.withdrawn.extend(is_cancelled.then(|| request.clone()));
        self.options.tell(Update::Answered(request));
    }
}
