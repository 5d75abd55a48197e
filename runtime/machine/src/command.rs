//! What the machine asks of its host, and what the host tells it.

use std::sync::Arc;

use flow_protocol::{Answer, Call, FlowError};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// The time of an outcome. The machine knows no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub unix_ms: i64,
    /// How long some process has been working on the run. It stands still between a crash and the resume.
    pub running_ms: u64,
}

#[derive(Debug, PartialEq)]
pub struct Command {
    /// Counts up from 0, so it means the same only in a replay of the same outcomes in the same order.
    pub id: u64,
    /// The path, iteration and attempt. It is unique in the run, and the same whatever the order of outcomes.
    pub key: String,
    /// The path of the node that asks.
    pub node: Arc<str>,
    /// The node's path, or a longer one inside an agent.
    pub scope: Arc<str>,
    pub request: Request,
    /// The id prefixes of the runs whose writes this one has reused so far. The ids that those made up stand for its own.
    pub reused_prefixes: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Request {
    /// Takes [`Outcome::Answer`] or [`Outcome::Failed`]. `call_id` stays the same across retries and resumes.
    Call { call: Call, call_id: String },
    /// Takes [`Outcome::Time`].
    Now,
    /// Takes [`Outcome::Elapsed`] once the wall clock shows `until_unix_ms`.
    Sleep { duration_ms: u64, until_unix_ms: i64 },
    /// Takes [`Outcome::Elapsed`] once [`Clock::running_ms`] shows this much.
    Timer { until_running_ms: u64 },
    /// Takes [`Outcome::Decided`], or [`Outcome::Elapsed`] at the deadline.
    Approval(Question),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// Unique in the run.
    pub id: String,
    pub message: String,
    pub details: Json,
    pub deadline_unix_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub by: Option<String>,
    pub comment: Option<String>,
}

/// How a command ended. Its serde form is journalled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Answer(Answer),
    Failed(FlowError),
    Time(i64),
    Elapsed,
    Decided(Decision),
}

/// What became of the commands since the host last asked.
#[derive(Debug, Default)]
pub struct Changes {
    pub started: Vec<Arc<Command>>,
    /// Commands from an earlier `started` whose outcome is no longer wanted.
    pub cancelled: Vec<u64>,
}

impl Clock {
    pub(crate) fn unix_ms_after(self, millis: u64) -> i64 {
        self.unix_ms.saturating_add_unsigned(millis)
    }
}

impl Outcome {
    /// The error for a command that wanted another sort of outcome.
    pub fn into_error(self) -> FlowError {
        match self {
            Outcome::Failed(error) => error,
            _ => FlowError::wrong_outcome(),
        }
    }
}
