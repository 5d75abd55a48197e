//! Requests for a person's decision.

use flow_machine::{Decision, Outcome, Question};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    /// The path of the node that asks.
    pub node: String,
    pub question: Question,
    /// `None` while it waits.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Decided(Decision),
    Expired,
}

impl Approval {
    pub fn new(node: &str, question: &Question) -> Approval {
        Approval { node: node.to_owned(), question: question.clone(), verdict: None }
    }

    /// What a decision counts as, given when it was sent.
    pub fn verdict_of(&self, decision: Decision, sent_unix_ms: i64) -> Verdict {
        if sent_unix_ms < self.question.deadline_unix_ms { Verdict::Decided(decision) } else { Verdict::Expired }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Decided(decision) => Outcome::Decided(decision),
            Verdict::Expired => Outcome::Elapsed,
        }
    }
}
