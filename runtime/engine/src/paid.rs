//! The paid calls of a failed run, so that what they cost still counts when its log begins anew.

use std::collections::HashMap;

use flow_machine::{Command, Machine, Outcome, Request, Spend};
use serde::{Deserialize, Serialize};

use crate::Fingerprint;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PaidCall {
    /// `None` once it is known that the run failed on its outcome, which no later log takes over.
    pub fingerprint: Option<Fingerprint>,
    pub scope: String,
    pub model: String,
    pub started_unix_ms: i64,
    pub ended_unix_ms: i64,
    pub spend: Spend,
}

/// Gathers them in a replay, since only the requests know the prices.
#[derive(Default)]
pub struct PaidCalls {
    /// When each open command was given, by the events' clock and by its log's.
    started: HashMap<u64, (i64, i64)>,
    pub calls: Vec<PaidCall>,
}

impl PaidCalls {
    /// Call it before the machine gets each outcome.
    pub fn note(
        &mut self,
        machine: &mut Machine,
        command: &Command,
        fingerprint: Option<Fingerprint>,
        outcome: &Outcome,
        ended_unix_ms: i64,
    ) {
        let now = (machine.event_unix_ms(), machine.clock().unix_ms);
        self.started.extend(machine.changes().started.iter().map(|command| (command.id, now)));
        let (first_unix_ms, given_unix_ms) = self.started.remove(&command.id).unwrap_or(now);
        let started_unix_ms = began(first_unix_ms, given_unix_ms, ended_unix_ms);
        let Request::Call { call, .. } = &command.request else { return };
        let Some(model) = call.model() else { return };
        let spend = match outcome {
            Outcome::Answer(answer) => Spend::of(model, answer),
            Outcome::Failed(error) => Spend::of_charges(model, &error.charges),
            _ => return,
        };
        if spend != Spend::default() {
            let (scope, model) = (command.scope.to_string(), model.name.clone());
            self.calls.push(PaidCall { fingerprint, scope, model, started_unix_ms, ended_unix_ms, spend });
        }
    }
}

/// When a call began: when its log gave it, unless its outcome is older than that and so from an earlier log.
pub(crate) fn began(first_unix_ms: i64, given_unix_ms: i64, ended_unix_ms: i64) -> i64 {
    if ended_unix_ms < given_unix_ms { first_unix_ms } else { given_unix_ms }
}
