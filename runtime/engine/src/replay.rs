//! Replays of the journal's logs, and of any log whose trace must be ended.

use std::time::Instant;

use flow_driver::{Entries, Entry, Replay};
use flow_machine::{Machine, Res, Start};
use flow_telemetry::{Origin, Trace};
use rusqlite::Connection;

use crate::cores::{self, Computing};
use crate::journal::entries::{self, Direction};
use crate::journal::{Fault, Journal, Stored, runs};
use crate::run::STEP_TIME;
use crate::{Status, Summary, unix_ms};

/// Gives `work` the run's start and its log. It keeps its thread until then.
pub(crate) fn with_log<T>(db: &Connection, run: &Summary, work: impl FnOnce(Start, Entries) -> T) -> Stored<T> {
    let start = runs::start_of(db, run)?;
    entries::read(db, run.num, Direction::Forwards(0), |log| work(start, log))
}

/// As [`Replay::apply_all`], on a thread that other runs and signals need too. It fails if the run is cancelled
/// meanwhile.
pub(crate) async fn replay_in_turns(
    journal: &Journal,
    run: &Summary,
    replay: &mut Replay,
    mut before: impl FnMut(&Machine, &Entry),
) -> Res<bool> {
    let mut computing = None;
    // The right to take the next entry, which is one of pure work.
    let mut granted = None;
    loop {
        let (began, mut work) = (Instant::now(), None);
        let ended = journal.read(|db| {
            if runs::find(db, &run.id)?.status == Status::Cancelled {
                return Err(Fault::Refused(runs::cancelled(&run.id)));
            }
            entries::read(db, run.num, Direction::Forwards(replay.length() as i64), |log| {
                for entry in log {
                    let core = granted.take();
                    work = replay.machine.work(entry.command).filter(|_| core.is_none());
                    if work.is_some() {
                        return None;
                    }
                    if replay.apply(entry, |machine, _, entry| before(machine, entry)).is_none() {
                        return Some(false);
                    }
                    if began.elapsed() >= STEP_TIME {
                        return None;
                    }
                }
                Some(true)
            })
        })?;
        if let Some(is_whole) = ended {
            return Ok(is_whole);
        }
        computing.get_or_insert_with(Computing::begin);
        tokio::task::yield_now().await;
        if let Some(work) = work {
            granted = Some(cores::prepare(work).await);
        }
    }
}

/// Ends the open spans of a run that was cancelled while no process had it.
pub fn end_trace(id: &str, mut start: Start, log: Entries) {
    let trace = Trace::watch(id, &mut start);
    let mut replay = Replay::new(start);
    replay.apply_all(log, |machine, _, entry| {
        trace.outcome(machine, entry.command, entry.clock, &entry.outcome, Origin::Replayed);
    });
    trace.export(&replay.machine);
    trace.cancel(unix_ms());
}
