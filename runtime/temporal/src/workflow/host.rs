//! Connects the driver to the workflow's log and trace. Nothing here knows of the SDK.

use std::mem::take;

use flow_driver::{Arrivals, Replay, Source, Turns};
use flow_machine::{Outcome, Res, Spend, Start};
use flow_protocol::FlowError;
use flow_telemetry::{Origin, Trace};

use super::log::Log;
use crate::wire::{self, Input, Setup, Signal};

pub struct Host {
    pub setup: Setup,
    pub log: Log,
    pub turns: Turns,
    pub trace: Trace,
    /// Of the calls that earlier logs failed on.
    spent_earlier: Spend,
}

impl Host {
    /// Takes the log out of `input`, and replays it.
    pub fn new(run: &str, mut start: Start, setup: Setup, is_new: bool, input: &mut Input) -> Res<Host> {
        let reusable = wire::decode(&input.reusable)?;
        let spent_earlier = input.head.failed_calls.iter().fold(Spend::default(), |spend, call| spend + call.spend);
        let trace = Trace::watch(run, &mut start);
        let mut replay = Replay::new(start);
        let log = Log::read(take(&mut input.log), is_new.then(|| setup.clone()), |entry| {
            let answered = replay.apply(setup.entry(entry), |machine, _, entry| {
                trace.outcome(machine, entry.command, entry.clock, &entry.outcome, Origin::Replayed);
            });
            let diverged = || FlowError::internal("this worker's Flow cannot replay the run's log; try `flow resume`");
            answered.map(drop).ok_or_else(diverged)
        })?;
        Ok(Host { turns: Turns::new(replay, setup.unix_ms, reusable), setup, log, trace, spent_earlier })
    }

    /// Gives the commands that the turn has cancelled.
    pub fn turn(
        &mut self,
        unix_ms: i64,
        replaying: bool,
        signals: Vec<Signal>,
        outcomes: Vec<(u64, Outcome, Source)>,
    ) -> Res<Vec<u64>> {
        let decisions = signals.into_iter().map(|signal| {
            let sent_unix_ms = signal.sent_unix_ms(unix_ms);
            (signal.request, signal.decision, sent_unix_ms)
        });
        let arrivals = Arrivals { decisions: decisions.collect(), outcomes };
        let cancelled = self.turns.take(unix_ms, arrivals, &mut |machine, it| {
            self.log.push(&it);
            let origin = match it.source {
                _ if replaying => Origin::Replayed,
                Source::Reused { .. } => Origin::Reused,
                Source::Effect | Source::Local => Origin::Live,
            };
            self.trace.outcome(machine, it.command.id, it.clock, it.outcome, origin);
        })?;
        if !replaying {
            self.trace.export(self.turns.driver.machine());
        }
        Ok(cancelled)
    }

    pub fn spend(&self) -> Spend {
        self.turns.driver.machine().spend() + self.spent_earlier
    }
}
