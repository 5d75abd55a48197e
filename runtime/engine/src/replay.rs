//! Bringing a machine to where its log ends.

use std::ops::ControlFlow;

use flow_machine::{Command, Machine};
use rusqlite::Connection;

use crate::fingerprint;
use crate::journal::Stored;
use crate::journal::entries::{self, Direction, Entry};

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
        let same = |command: &Command| command.key == entry.key && fingerprint::of(command, seed) == entry.fingerprint;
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
