//! Replay: bringing a new machine to where a run's log ends.
//!
//! The entry point is [`Replay::apply`], which takes one entry. Resuming a run, showing its history, streaming its old
//! events and following it on Temporal all go through it.
//!
//! A run's state is never stored. The machine is deterministic, so the log holds only the outcome of each command, in
//! the order in which the machine took them. A replay starts a machine from the run's first input and gives it those
//! outcomes again. The commands that are still open at the end are the ones that were under way when the run stopped.
//!
//! - The order is part of the log. Budgets and first failures depend on what finished first, so entries are never
//!   sorted or skipped.
//! - An entry is taken only if the machine has an open command with the same id, key and fingerprint. Otherwise this
//!   version of Flow asks something else than the log answers, and the replay stops there. The run can still go on, in
//!   a new log that [reuses](crate::Reusable) the outcomes of the old one.
//! - A replay makes no call, and takes its times from the entries.

use std::sync::Arc;

use flow_machine::{Clock, Command, Machine, Outcome, Start};
use serde::{Deserialize, Serialize};

use crate::{Fingerprint, fingerprint};

/// One outcome in a run's log. Temporal's histories hold its serde form, with the Unix time alone as the clock.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<O = Outcome, C = Clock> {
    pub command: u64,
    pub key: String,
    pub node: Arc<str>,
    pub fingerprint: Option<Fingerprint>,
    #[serde(rename = "unixMs")]
    pub clock: C,
    /// When it came in an earlier log of this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_unix_ms: Option<i64>,
    pub outcome: O,
}

/// A log as it is read, so that a long one need not be in memory.
pub type Entries<'a> = &'a mut dyn Iterator<Item = Entry>;

pub struct Replay {
    pub machine: Machine,
    pub(crate) id_prefix: String,
    pub(crate) length: usize,
}

impl<O, C> Entry<O, C> {
    /// With its clock and its outcome in other forms.
    pub fn map<P, D>(self, clock: impl FnOnce(C) -> D, outcome: impl FnOnce(O) -> P) -> Entry<P, D> {
        let Entry { command, key, node, fingerprint, first_unix_ms, .. } = self;
        let (clock, outcome) = (clock(self.clock), outcome(self.outcome));
        Entry { command, key, node, fingerprint, clock, first_unix_ms, outcome }
    }
}

impl Entry {
    /// When the outcome first came, in this log or an earlier one.
    pub fn ended_unix_ms(&self) -> i64 {
        self.first_unix_ms.unwrap_or(self.clock.unix_ms)
    }
}

impl Replay {
    pub fn new(start: Start) -> Replay {
        Replay { id_prefix: start.id_prefix.clone(), machine: Machine::start(start), length: 0 }
    }

    /// How many entries it has taken.
    pub fn length(&self) -> usize {
        self.length
    }

    /// Gives the machine the entry's outcome, after `before` has seen it, and returns the command that it answered.
    /// With `None`, the machine has no such command, and nothing has changed.
    pub fn apply(&mut self, entry: Entry, before: impl FnOnce(&mut Machine, &Command, &Entry)) -> Option<Arc<Command>> {
        let command = self.machine.command(entry.command)?;
        if command.key != entry.key || !fingerprint::matches(&command, &self.id_prefix, entry.fingerprint) {
            return None;
        }
        before(&mut self.machine, &command, &entry);
        self.machine.apply_as_of(entry.command, entry.clock, entry.outcome, entry.first_unix_ms);
        self.length += 1;
        Some(command)
    }

    /// Applies entries until one is not taken. Says whether all were.
    pub fn apply_all(&mut self, log: Entries, mut before: impl FnMut(&mut Machine, &Command, &Entry)) -> bool {
        for entry in log {
            if self.apply(entry, &mut before).is_none() {
                return false;
            }
        }
        true
    }
}
