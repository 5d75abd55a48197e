//! The machine inside the workflow, with the commands that need no activity. Nothing here knows of the SDK.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;

use flow_engine::{Fingerprint, fingerprint, first_fingerprint};
use flow_ir::Value;
use flow_machine::{Changes, Command, Machine, Outcome, Request, Res, Spend, Start, Work};
use flow_protocol::FlowError;
use flow_telemetry::{Origin, Trace};

use super::log::Log;
use crate::wire::{self, Begun, Entry, Input, Seed, Signal};

/// The most timers, and the most outcomes at hand, in one turn. It bounds the turn's time and its notes.
const TURN_OUTCOMES: usize = 1000;
/// How many of the machine's turns of pure work fit in one of the workflow's, which makes about half a second.
const TURN_SLICES: u32 = 24;

pub struct Host {
    pub begun: Begun,
    pub log: Log,
    /// The calls to start, and the commands to stop.
    pub changes: Changes,
    machine: Machine,
    trace: Trace,
    /// Of the calls that earlier logs failed on.
    spent_earlier: Spend,
    /// Each with its position in the old log.
    seeds: HashMap<Fingerprint, (usize, Seed)>,
    /// By their commands, the fingerprints of the seeds that were taken, under which the log finds their outcomes.
    taken: HashMap<u64, Fingerprint>,
    /// Outcomes that are at hand, by their order in an old log and their command.
    ready: BTreeMap<(usize, u64), (Outcome, Source)>,
    /// With their commands, some of which may have ended.
    deadlines: BTreeSet<(i64, u64)>,
    /// The commands of the open requests.
    asking: HashMap<String, u64>,
    now_unix_ms: i64,
    replaying: bool,
    slices_left: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Activity,
    /// With its time, if it is from this run.
    Seed(Option<i64>),
    Workflow,
}

impl Host {
    /// Takes the log out of `input`, and replays it.
    pub fn new(run: &str, mut start: Start, begun: Begun, is_new: bool, input: &mut Input) -> Res<Host> {
        let seeds = wire::decode::<Vec<Seed>>(&input.seeds)?.into_iter().enumerate();
        let seeds = seeds.map(|(order, seed)| (seed.fingerprint, (order, seed))).collect();
        let spent_earlier = input.head.failed_calls.iter().fold(Spend::default(), |spend, call| spend + call.spend);
        let trace = Trace::watch(run, &mut start);
        let mut machine = Machine::start(start);
        let log = Log::read(take(&mut input.log), is_new.then(|| begun.clone()), |entry| {
            if machine.command(entry.command).is_none_or(|command| command.key != entry.key) {
                return Err(FlowError::internal("this worker's Flow cannot replay the run's log; try `flow resume`"));
            }
            let clock = begun.clock(entry.unix_ms);
            trace.outcome(&machine, entry.command, clock, &entry.outcome, Origin::Replayed);
            machine.apply_as_of(entry.command, clock, entry.outcome, entry.first_unix_ms);
            Ok(())
        })?;
        let (changes, taken, ready, deadlines, asking, now_unix_ms, replaying, slices_left) = Default::default();
        Ok(Host {
            begun,
            log,
            changes,
            machine,
            trace,
            spent_earlier,
            seeds,
            taken,
            ready,
            deadlines,
            asking,
            now_unix_ms,
            replaying,
            slices_left,
        })
    }

    pub fn turn(&mut self, unix_ms: i64, replaying: bool, signals: Vec<Signal>, results: Vec<(u64, Outcome, Source)>) {
        (self.now_unix_ms, self.replaying, self.slices_left) = (unix_ms, replaying, TURN_SLICES);
        self.gather();
        // A timer that is set in this turn waits for the next, since the machine sets one to give its host a turn.
        let due: Vec<u64> = std::iter::from_fn(|| self.pop_due()).take(TURN_OUTCOMES).collect();
        for signal in signals {
            if let Some(command) = self.asking.get(&signal.request).and_then(|id| self.machine.command(*id))
                && let Request::Approval(question) = &command.request
            {
                self.apply(command.id, signal.verdict(question, unix_ms).into(), Source::Workflow);
            }
        }
        results.into_iter().for_each(|(id, outcome, source)| self.apply(id, outcome, source));
        due.into_iter().for_each(|id| self.apply(id, Outcome::Elapsed, Source::Workflow));
        for _ in 0..TURN_OUTCOMES {
            let Some(((_, id), (outcome, source))) = self.ready.pop_first() else { break };
            self.apply(id, outcome, source);
        }
        self.asking.retain(|_, id| self.machine.command(*id).is_some());
        if !replaying {
            self.trace.export(&self.machine);
        }
    }

    /// The command gets its outcome in the next turn.
    pub fn refuse(&mut self, id: u64, error: FlowError) {
        self.ready.insert((0, id), (Outcome::Failed(error), Source::Workflow));
    }

    pub fn cancel(&self, unix_ms: i64, replaying: bool) {
        if !replaying {
            self.trace.cancel(unix_ms);
        }
    }

    /// When the next turn is needed, even if nothing arrives.
    pub fn next_deadline(&mut self) -> Option<i64> {
        if self.has_outcomes_at_hand() { Some(self.now_unix_ms) } else { self.first_deadline() }
    }

    pub fn has_outcomes_at_hand(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn is_asking(&self) -> bool {
        !self.asking.is_empty()
    }

    pub fn only_waits_for_people(&self) -> bool {
        self.result().is_none() && self.machine.open_count() == self.asking.len()
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.machine.command(id).is_some()
    }

    pub fn result(&self) -> Option<&Res<Value>> {
        self.machine.result()
    }

    pub fn spend(&self) -> Spend {
        self.machine.spend() + self.spent_earlier
    }

    fn first_deadline(&mut self) -> Option<i64> {
        while self.deadlines.first().is_some_and(|(_, id)| !self.is_open(*id)) {
            self.deadlines.pop_first();
        }
        self.deadlines.first().map(|(unix_ms, _)| *unix_ms)
    }

    fn pop_due(&mut self) -> Option<u64> {
        self.first_deadline().filter(|unix_ms| *unix_ms <= self.now_unix_ms)?;
        self.deadlines.pop_first().map(|(_, id)| id)
    }

    fn apply(&mut self, id: u64, outcome: Outcome, source: Source) {
        let Some(command) = self.machine.command(id) else { return };
        let first_unix_ms = if let Source::Seed(unix_ms) = source { unix_ms } else { None };
        let entry = Entry {
            command: id,
            key: command.key.clone(),
            node: command.node.clone(),
            fingerprint: self.taken.remove(&id).or_else(|| fingerprint(&command, &self.begun.seed)),
            unix_ms: self.now_unix_ms,
            first_unix_ms,
            outcome: outcome.clone(),
        };
        self.log.push(entry, source != Source::Workflow);
        let origin = match source {
            _ if self.replaying => Origin::Replayed,
            Source::Seed(_) => Origin::Reused,
            Source::Activity | Source::Workflow => Origin::Live,
        };
        let clock = self.begun.clock(self.now_unix_ms);
        self.trace.outcome(&self.machine, id, clock, &outcome, origin);
        self.machine.apply_as_of(id, clock, outcome, first_unix_ms);
        self.gather();
    }

    fn gather(&mut self) {
        let Changes { started, cancelled } = self.machine.changes();
        self.changes.cancelled.extend(cancelled);
        started.into_iter().for_each(|command| self.admit(command));
    }

    fn admit(&mut self, command: Arc<Command>) {
        if !self.seeds.is_empty()
            // A workflow that the first release started must take the same seeds when it is replayed.
            && let Some((found, (order, seed))) = [fingerprint, first_fingerprint]
                .into_iter()
                .find_map(|of| self.seeds.remove_entry(&of(&command, &self.begun.seed)?))
        {
            self.taken.insert(command.id, found);
            self.ready.insert((order, command.id), (seed.outcome, Source::Seed(seed.first_unix_ms)));
            return;
        }
        let deadline = match &command.request {
            Request::Call { .. } => return self.changes.started.push(command),
            Request::Now => {
                self.ready.insert((0, command.id), (Outcome::Time(self.now_unix_ms), Source::Workflow));
                return;
            }
            Request::Timer { .. }
                if let Some(work) = self.machine.work(command.id).filter(|_| self.slices_left > 0) =>
            {
                self.slices_left = if matches!(work, Work::Turn) { self.slices_left - 1 } else { 0 };
                self.ready.insert((0, command.id), (Outcome::Elapsed, Source::Workflow));
                return;
            }
            Request::Sleep { until_unix_ms, .. } => *until_unix_ms,
            Request::Timer { until_running_ms } => self.begun.unix_ms.saturating_add_unsigned(*until_running_ms),
            Request::Approval(question) => {
                self.asking.insert(question.id.clone(), command.id);
                question.deadline_unix_ms
            }
        };
        self.deadlines.insert((deadline, command.id));
    }
}
