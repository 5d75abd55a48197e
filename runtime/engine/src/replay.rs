//! Bringing a machine to where its log ends.

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use flow_machine::{Clock, Command, Event, Machine, Outcome, Res, Start};
use flow_telemetry::Origin;
use rusqlite::Connection;

use crate::cores::{self, Computing};
use crate::journal::entries::{self, Direction, Entry};
use crate::journal::{Fault, Journal, Stored, runs};
use crate::run::STEP_TIME;
use crate::watch::Events;
use crate::{PaidCall, PaidCalls, Position, Status, Summary, fingerprint, unix_ms};

/// A machine that is only watched. It numbers the events of a log that is kept elsewhere.
pub struct Replay {
    pub machine: Machine,
    events: Rc<Events>,
}

impl Replay {
    pub fn new(start: Start) -> Replay {
        let (machine, events) = Events::watch(start, true);
        Replay { machine, events }
    }

    pub fn apply(&mut self, command: u64, clock: Clock, outcome: Outcome, first_unix_ms: Option<i64>) {
        self.machine.apply_as_of(command, clock, outcome, first_unix_ms);
    }

    /// Those since the last call.
    pub fn events(&mut self) -> Vec<(Position, Event)> {
        self.events.take_numbered()
    }
}

/// Gives the machine each outcome in the log's order, after `before` has seen it. Returns their number, or `None`
/// as soon as the machine asks for something else than the log answers. It keeps its thread until then.
pub(crate) fn replay(
    db: &Connection,
    run: i64,
    seed: &str,
    machine: &mut Machine,
    mut before: impl FnMut(&mut Machine, &Command, &Entry),
) -> Stored<Option<i64>> {
    let mut count = 0;
    let scanned = entries::scan(db, run, Direction::Forwards(0), |entry| {
        let Some(command) = answered_by(&entry, machine, seed) else { return ControlFlow::Break(()) };
        before(machine, &command, &entry);
        machine.apply_as_of(entry.command, entry.clock, entry.outcome, entry.first_unix_ms);
        count += 1;
        ControlFlow::Continue(())
    })?;
    Ok(scanned.is_continue().then_some(count))
}

/// As [`replay`], on a thread that other runs and signals need too. It fails if the run is cancelled meanwhile.
pub(crate) async fn replay_in_turns(
    journal: &Journal,
    run: &Summary,
    seed: &str,
    machine: &mut Machine,
    mut before: impl FnMut(&Machine, &Entry),
) -> Res<Option<i64>> {
    let (mut count, mut computing) = (0, None);
    // Leave to take the next entry, which is one of pure work.
    let mut granted = None;
    loop {
        let (began, mut work, mut fits) = (Instant::now(), None, true);
        let scanned = journal.read(|db| {
            if runs::find(db, &run.id)?.status == Status::Cancelled {
                return Err(Fault::Refused(runs::cancelled(&run.id)));
            }
            entries::scan(db, run.num, Direction::Forwards(count), |entry| {
                let core = granted.take();
                fits = answered_by(&entry, machine, seed).is_some();
                work = machine.work(entry.command).filter(|_| core.is_none());
                if !fits || work.is_some() {
                    return ControlFlow::Break(());
                }
                before(machine, &entry);
                machine.apply_as_of(entry.command, entry.clock, entry.outcome, entry.first_unix_ms);
                count += 1;
                if began.elapsed() < STEP_TIME { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        })?;
        if !fits || scanned.is_continue() {
            return Ok(fits.then_some(count));
        }
        computing.get_or_insert_with(Computing::begin);
        tokio::task::yield_now().await;
        if let Some(work) = work {
            granted = Some(cores::prepare(work).await);
        }
    }
}

fn answered_by(entry: &Entry, machine: &Machine, seed: &str) -> Option<Arc<Command>> {
    let command = machine.command(entry.command)?;
    (command.key == entry.key && fingerprint::matches(&command, seed, entry.fingerprint)).then_some(command)
}

/// The calls of the run's log that cost something.
pub(crate) fn paid_calls(db: &Connection, run: &Summary) -> Stored<Vec<PaidCall>> {
    let start = runs::start_of(db, run)?;
    let seed = start.seed.clone();
    let mut paid = PaidCalls::default();
    replay(db, run.num, &seed, &mut Machine::start(start), |machine, command, entry| {
        let unix_ms = entry.first_unix_ms.unwrap_or(entry.clock.unix_ms);
        paid.note(machine, command, entry.fingerprint, &entry.outcome, unix_ms);
    })?;
    Ok(paid.calls)
}

/// Ends the open spans of a run that was cancelled while no process had it.
pub(crate) fn end_trace(db: &Connection, id: &str) -> Stored<()> {
    let run = runs::find(db, id)?;
    let start = runs::start_of(db, &run)?;
    let seed = start.seed.clone();
    let (mut machine, _, trace) = Events::trace(id, start, false);
    replay(db, run.num, &seed, &mut machine, |machine, _, entry| {
        trace.outcome(machine, entry.command, entry.clock, &entry.outcome, Origin::Replayed);
    })?;
    trace.export(&machine);
    trace.cancel(unix_ms());
    Ok(())
}
