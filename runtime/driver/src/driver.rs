//! The state machine between a live run's machine and the place where its log is kept.
//!
//! The inputs are the methods of [`Driver`], and the actions are the methods of [`Adapter`]. An adapter works in steps:
//!
//! 1. It passes each outcome that has arrived to [`Driver::complete`], and then calls [`Driver::complete_ready`] for
//!    those that were at hand already.
//! 2. For each, the driver has the adapter record an entry, and runs the machine on. It closes the commands that have
//!    ended. A new command is answered from an earlier log if it can be, and otherwise the adapter routes it.
//! 3. The adapter commits what it has recorded, calls [`Driver::committed`], and starts the commands that this gives.
//!
//! These always hold:
//!
//! - The log has exactly the outcomes that the machine took, in that order.
//! - A command is handed out only after a commit, so no effect depends on an outcome that a crash could lose.
//! - No command is handed out while an outcome is ready, since that outcome may cancel it.
//! - Ready outcomes are taken in the order of the log that they come from, so a race ends as it did there.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::sync::Arc;

use flow_machine::{Changes, Clock, Command, Machine, Outcome, Request, Res};

use crate::{Approval, Entry, Fingerprint, Replay, Reusable, fingerprint};

/// The driver's actions. None may have an effect on the world before the next commit, other than to stop work.
pub trait Adapter {
    /// The outcome that an earlier log has for a new command, and its position in that log.
    fn find_reusable(&mut self, command: &Command, id_prefix: &str) -> Res<Option<(usize, Reusable)>>;

    /// Says how a new command gets its outcome, if no earlier log has one.
    fn route(&mut self, machine: &Machine, command: &Command) -> Route;

    /// Adds an outcome to the next commit. The machine has not had it yet.
    fn record(&mut self, machine: &Machine, completion: Completion);

    /// The command has its outcome, or else was cancelled. `request` is the id of its request to a person.
    fn close(&mut self, command: u64, request: Option<String>, is_cancelled: bool);
}

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once, and a box would cost an allocation")]
pub enum Route {
    /// [`Driver::committed`] hands it out.
    Start,
    /// It gets this outcome with no effect.
    Ready(Outcome),
    /// The adapter sees to it by itself, as it does for a deadline or a request to a person.
    Wait,
}

/// Where an outcome comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A command that was handed out.
    Effect,
    /// The driver or its adapter: a time, a verdict or a refusal.
    Local,
    /// An earlier log, as in [`Reusable`].
    Reused { fingerprint: Fingerprint, first_unix_ms: Option<i64> },
}

/// An outcome on its way to the machine.
pub struct Completion<'a> {
    pub command: &'a Command,
    pub outcome: &'a Outcome,
    pub clock: Clock,
    pub source: Source,
    /// The position of its entry in the log.
    pub position: usize,
    id_prefix: &'a str,
}

pub struct Driver {
    state: Replay,
    /// Outcomes that are at hand, by their position in an earlier log (else 0) and their command.
    ready: BTreeMap<(usize, u64), (Outcome, Source)>,
    unstarted: Vec<Arc<Command>>,
    /// The open requests by their command, and the commands by the requests' ids.
    requests: BTreeMap<u64, Approval>,
    request_commands: HashMap<String, u64>,
}

impl Completion<'_> {
    /// The entry for the log, with the outcome in the form in which the adapter stores it.
    pub fn entry<O>(&self, outcome: O) -> Entry<O> {
        let Completion { command, clock, .. } = *self;
        let (fingerprint, first_unix_ms) = match self.source {
            Source::Reused { fingerprint, first_unix_ms } => (Some(fingerprint), first_unix_ms),
            Source::Effect | Source::Local => (fingerprint(command, self.id_prefix), None),
        };
        let (key, node) = (command.key.clone(), command.node.clone());
        Entry { command: command.id, key, node, fingerprint, clock, first_unix_ms, outcome }
    }
}

impl Driver {
    /// Goes on where a replay has ended. The first call of [`Driver::route_new`] finds what was under way.
    pub fn new(state: Replay) -> Driver {
        let (ready, unstarted, requests, request_commands) = Default::default();
        Driver { state, ready, unstarted, requests, request_commands }
    }

    /// Takes the outcome of a command, unless that has ended. An error is the adapter's.
    pub fn complete(
        &mut self,
        id: u64,
        outcome: Outcome,
        source: Source,
        clock: Clock,
        adapter: &mut dyn Adapter,
    ) -> Res<()> {
        let Some(command) = self.machine().command(id) else { return Ok(()) };
        adapter.close(id, self.forget_request(id), false);
        adapter.record(self.machine(), self.completion(&command, &outcome, source, clock));
        let first_unix_ms = if let Source::Reused { first_unix_ms, .. } = source { first_unix_ms } else { None };
        self.state.machine.apply_as_of(id, clock, outcome, first_unix_ms);
        self.state.length += 1;
        self.route_new(adapter)
    }

    /// Takes the first outcome that is ready, if there is one.
    pub fn complete_ready(&mut self, clock: Clock, adapter: &mut dyn Adapter) -> Res<()> {
        let Some(((_, id), (outcome, source))) = self.ready.pop_first() else { return Ok(()) };
        self.complete(id, outcome, source, clock, adapter)
    }

    /// Makes an outcome ready, for an adapter that learns of it after a commit. The first for a command counts.
    pub fn make_ready(&mut self, id: u64, outcome: Outcome) {
        self.ready.entry((0, id)).or_insert((outcome, Source::Local));
    }

    /// Closes the commands that the machine has cancelled, and routes those that it has given.
    pub fn route_new(&mut self, adapter: &mut dyn Adapter) -> Res<()> {
        let Changes { started, cancelled } = self.state.machine.changes();
        for id in cancelled {
            adapter.close(id, self.forget_request(id), true);
        }
        started.into_iter().try_for_each(|command| self.route(command, adapter))
    }

    /// Call it once all that was recorded is durable. It gives the commands to start, or `None` while outcomes are
    /// ready. Skip any that is [no longer open](Driver::is_open) when its time comes.
    pub fn committed(&mut self) -> Option<Vec<Arc<Command>>> {
        self.ready.is_empty().then(|| take(&mut self.unstarted))
    }

    pub fn machine(&self) -> &Machine {
        &self.state.machine
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.machine().command(id).is_some()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Whether nothing can go on until a person decides.
    pub fn is_waiting(&self) -> bool {
        self.machine().result().is_none()
            && self.machine().open_count() == self.requests.len()
            && !self.ready.keys().any(|(_, id)| self.is_open(*id))
    }

    /// The open requests, oldest first.
    pub fn requests(&self) -> impl ExactSizeIterator<Item = &Approval> {
        self.requests.values()
    }

    /// The open request with this id, and its command. The adapter may replace it with a stored one.
    pub fn request(&mut self, id: &str) -> Option<(u64, &mut Approval)> {
        let command = *self.request_commands.get(id)?;
        Some((command, self.requests.get_mut(&command)?))
    }

    /// What would be recorded for this outcome now.
    pub fn completion<'a>(
        &'a self,
        command: &'a Command,
        outcome: &'a Outcome,
        source: Source,
        clock: Clock,
    ) -> Completion<'a> {
        Completion { command, outcome, clock, source, position: self.state.length, id_prefix: &self.state.id_prefix }
    }

    fn route(&mut self, command: Arc<Command>, adapter: &mut dyn Adapter) -> Res<()> {
        if let Some((position, reusable)) = adapter.find_reusable(&command, &self.state.id_prefix)? {
            let Reusable { fingerprint, outcome, first_unix_ms, .. } = reusable;
            self.ready.insert((position, command.id), (outcome, Source::Reused { fingerprint, first_unix_ms }));
            return Ok(());
        }
        match adapter.route(self.machine(), &command) {
            Route::Start => self.unstarted.push(command),
            Route::Ready(outcome) => self.make_ready(command.id, outcome),
            Route::Wait => {
                if let Request::Approval(question) = &command.request {
                    self.request_commands.insert(question.id.clone(), command.id);
                    self.requests.insert(command.id, Approval::new(&command.node, question));
                }
            }
        }
        Ok(())
    }

    fn forget_request(&mut self, command: u64) -> Option<String> {
        let id = self.requests.remove(&command)?.question.id;
        self.request_commands.remove(&id);
        Some(id)
    }
}
