//! The adapter for a host whose clock stands still while it works, as a Temporal workflow's does.
//!
//! Such a host works in turns. [`Turns::take`] is one: it has one time, takes all that has arrived since the last, and
//! ends the commands whose deadlines have passed. Only calls are handed out. For all else the host needs one timer, at
//! [`Turns::next_deadline`].
//!
//! Temporal replays its histories through this code, so a turn must take the same outcomes in the same order as it did
//! in every release. That includes the two limits below.

use std::collections::{BTreeSet, HashMap};

use flow_machine::{Clock, Command, Decision, Machine, Outcome, Request, Res, Work};

use crate::{Adapter, Completion, Driver, Fingerprint, Replay, Reusable, Route, Source, fingerprint};

/// The most timers, and the most ready outcomes, in one turn. It bounds the turn's time and its entries.
const TURN_OUTCOMES: usize = 1000;
/// How many of the machine's slices of pure work fit in one turn, which makes about half a second.
const TURN_SLICES: u32 = 24;

pub struct Turns {
    pub driver: Driver,
    state: State,
}

/// What a turn has to act on.
#[derive(Default)]
pub struct Arrivals {
    /// Each with the id of its request, and the time when it was sent.
    pub decisions: Vec<(String, Decision, i64)>,
    /// Of calls, by their commands.
    pub outcomes: Vec<(u64, Outcome, Source)>,
}

#[derive(Default)]
struct State {
    started_unix_ms: i64,
    now_unix_ms: i64,
    /// Each with its position in the earlier log.
    reusable: HashMap<Fingerprint, (usize, Reusable)>,
    /// With their commands, some of which may have ended.
    deadlines: BTreeSet<(i64, u64)>,
}

struct Turn<'a> {
    state: &'a mut State,
    record: &'a mut dyn FnMut(&Machine, Completion),
    slices_left: u32,
    cancelled: Vec<u64>,
}

/// Such a host never stops a run, so all time since the start is running time.
pub fn turn_clock(started_unix_ms: i64, unix_ms: i64) -> Clock {
    Clock { unix_ms, running_ms: unix_ms.saturating_sub(started_unix_ms).try_into().unwrap_or_default() }
}

impl Turns {
    /// `started_unix_ms` is when the log began, and `reusable` is in the order of the earlier log.
    pub fn new(replay: Replay, started_unix_ms: i64, reusable: Vec<Reusable>) -> Turns {
        let reusable = reusable.into_iter().enumerate().map(|(position, it)| (it.fingerprint, (position, it)));
        let state = State { started_unix_ms, reusable: reusable.collect(), ..State::default() };
        Turns { driver: Driver::new(replay), state }
    }

    /// Takes one turn, and gives the commands that it cancelled. `record` is [`Adapter::record`].
    pub fn take(
        &mut self,
        unix_ms: i64,
        arrivals: Arrivals,
        record: &mut dyn FnMut(&Machine, Completion),
    ) -> Res<Vec<u64>> {
        let Turns { driver, state } = self;
        state.now_unix_ms = unix_ms;
        let clock = turn_clock(state.started_unix_ms, unix_ms);
        let mut turn = Turn { state, record, slices_left: TURN_SLICES, cancelled: Vec::new() };
        driver.route_new(&mut turn)?;
        // A timer that is set in this turn waits for the next, since the machine sets one to give its host a turn.
        let due: Vec<u64> = std::iter::from_fn(|| turn.state.pop_due(driver)).take(TURN_OUTCOMES).collect();
        for (request, decision, sent_unix_ms) in arrivals.decisions {
            let Some((id, approval)) = driver.request(&request) else { continue };
            let outcome = approval.verdict_of(decision, sent_unix_ms).into();
            driver.complete(id, outcome, Source::Local, clock, &mut turn)?;
        }
        let elapsed = due.into_iter().map(|id| (id, Outcome::Elapsed, Source::Local));
        for (id, outcome, source) in arrivals.outcomes.into_iter().chain(elapsed) {
            driver.complete(id, outcome, source, clock, &mut turn)?;
        }
        for _ in 0..TURN_OUTCOMES {
            if !driver.has_ready() {
                break;
            }
            driver.complete_ready(clock, &mut turn)?;
        }
        Ok(turn.cancelled)
    }

    /// When the next turn is needed, even if nothing arrives.
    pub fn next_deadline(&mut self) -> Option<i64> {
        if self.driver.has_ready() { Some(self.state.now_unix_ms) } else { self.state.first_deadline(&self.driver) }
    }
}

impl State {
    fn first_deadline(&mut self, driver: &Driver) -> Option<i64> {
        while self.deadlines.first().is_some_and(|(_, id)| !driver.is_open(*id)) {
            self.deadlines.pop_first();
        }
        self.deadlines.first().map(|(unix_ms, _)| *unix_ms)
    }

    fn pop_due(&mut self, driver: &Driver) -> Option<u64> {
        self.first_deadline(driver).filter(|unix_ms| *unix_ms <= self.now_unix_ms)?;
        self.deadlines.pop_first().map(|(_, id)| id)
    }
}

impl Adapter for Turn<'_> {
    fn find_reusable(&mut self, command: &Command, id_prefix: &str) -> Res<Option<(usize, Reusable)>> {
        let reusable = &mut self.state.reusable;
        if reusable.is_empty() {
            return Ok(None);
        }
        // A workflow that the first release started must reuse the same outcomes when it is replayed.
        Ok([fingerprint::of, fingerprint::first_of]
            .into_iter()
            .find_map(|of| reusable.remove(&of(command, id_prefix)?)))
    }

    fn route(&mut self, machine: &Machine, command: &Command) -> Route {
        let deadline = match &command.request {
            Request::Call { .. } => return Route::Start,
            Request::Now => return Route::Ready(Outcome::Time(self.state.now_unix_ms)),
            Request::Timer { .. } if let Some(work) = machine.work(command.id).filter(|_| self.slices_left > 0) => {
                self.slices_left = if matches!(work, Work::Turn) { self.slices_left - 1 } else { 0 };
                return Route::Ready(Outcome::Elapsed);
            }
            Request::Timer { until_running_ms } => {
                self.state.started_unix_ms.saturating_add_unsigned(*until_running_ms)
            }
            Request::Sleep { until_unix_ms, .. } => *until_unix_ms,
            Request::Approval(question) => question.deadline_unix_ms,
        };
        self.state.deadlines.insert((deadline, command.id));
        Route::Wait
    }

    fn record(&mut self, machine: &Machine, completion: Completion) {
        (self.record)(machine, completion);
    }

    fn close(&mut self, command: u64, _: Option<String>, is_cancelled: bool) {
        self.cancelled.extend(is_cancelled.then_some(command));
    }
}
