//! Bringing a machine to where its log ends.

use std::ops::ControlFlow;
use std::rc::Rc;

use flow_machine::{Clock, Command, Event, Machine, Outcome, Start};
use flow_telemetry::Origin;
use rusqlite::Connection;

use crate::journal::entries::{self, Direction, Entry};
use crate::journal::{Stored, runs};
use crate::watch::Events;
use crate::{Position, fingerprint, unix_ms};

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

    pub fn apply(&mut self, command: u64, clock: Clock, outcome: Outcome) {
        self.machine.apply(command, clock, outcome);
    }

    /// Those since the last call.
    pub fn events(&mut self) -> Vec<(Position, Event)> {
        self.events.take_numbered()
    }
}

/// Gives the machine each outcome in the log's order, after `before` has seen it. Returns their number, or `None`
/// as soon as the machine asks for something else than the log answers.
pub(crate) fn replay(
    db: &Connection,
    run: i64,
    seed: &str,
    machine: &mut Machine,
    mut before: impl FnMut(&mut Machine, &Command, &Entry),
) -> Stored<Option<i64>> {
    let mut count = 0;
    let scanned = entries::scan(db, run, Direction::Forwards, |entry| {
        let same =
            |command: &Command| command.key == entry.key && fingerprint::matches(command, seed, entry.fingerprint);
        let Some(command) = machine.command(entry.command).filter(|command| same(command)) else {
            return ControlFlow::Break(());
        };
        before(machine, &command, &entry);
        machine.apply(entry.command, entry.clock, entry.outcome);
        count += 1;
        ControlFlow::Continue(())
    })?;
    Ok(scanned.is_continue().then_some(count))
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
