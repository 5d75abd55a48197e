//! The paid calls of a failed run, so that what they cost still counts when its log begins anew.

use std::collections::HashMap;

use flow_machine::{Command, Outcome, Request, Spend, Start};
use flow_protocol::Model;
use serde::{Deserialize, Serialize};

use crate::{Entries, Fingerprint, Replay};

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

/// The calls of a log that cost something. It replays the log, since only the requests know the prices.
pub fn paid_calls(start: Start, log: Entries) -> Vec<PaidCall> {
    // When each open command was given, by the events' clock and by its log's.
    let (mut started, mut calls) = (HashMap::<u64, (i64, i64)>::new(), Vec::new());
    Replay::new(start).apply_all(log, |machine, command, entry| {
        let now = (machine.event_unix_ms(), machine.clock().unix_ms);
        started.extend(machine.changes().started.iter().map(|command| (command.id, now)));
        let (first_unix_ms, given_unix_ms) = started.remove(&command.id).unwrap_or(now);
        let (fingerprint, ended_unix_ms) = (entry.fingerprint, entry.ended_unix_ms());
        let started_unix_ms = began(first_unix_ms, given_unix_ms, ended_unix_ms);
        let Some((model, spend)) = spend_of(command, &entry.outcome) else { return };
        if spend != Spend::default() {
            let (scope, model) = (command.scope.to_string(), model.name.clone());
            calls.push(PaidCall { fingerprint, scope, model, started_unix_ms, ended_unix_ms, spend });
        }
    });
    calls
}

/// The model that a command calls, and what its outcome cost.
pub fn spend_of<'a>(command: &'a Command, outcome: &Outcome) -> Option<(&'a Model, Spend)> {
    let Request::Call { call, .. } = &command.request else { return None };
    let model: &Model = call.model()?;
    match outcome {
        Outcome::Answer(answer) => Some((model, Spend::of(model, answer))),
        Outcome::Failed(error) => Some((model, Spend::of_charges(model, &error.charges))),
        _ => None,
    }
}

/// When a call began: when its log gave it, unless its outcome is older than that and so from an earlier log.
pub fn began(first_unix_ms: i64, given_unix_ms: i64, ended_unix_ms: i64) -> i64 {
    if ended_unix_ms < given_unix_ms { first_unix_ms } else { given_unix_ms }
}
