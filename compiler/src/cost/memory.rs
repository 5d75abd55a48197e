//! The most model calls that memories make.

use super::models::or_else;
use super::{Bound, CALLS_TO_EXTRACT, Cost, CostRule, Estimator, is_set};
use crate::known::{Known, KnownResource};

impl Estimator<'_> {
    /// One search of each memory.
    pub(super) fn searches(&self, node: &str, memories: &Known) -> Cost {
        self.over(node, memories, |memory| self.embedding(node, memory))
    }

    /// Recalling before an agent's turn, and recording after it.
    pub(super) fn remembering(&self, node: &str, memories: &Known, model: &Known) -> Cost {
        self.over(node, memories, |memory| self.embedding(node, memory).plus(&self.write(node, memory, model)))
    }

    pub(super) fn over(&self, node: &str, memories: &Known, cost: impl Fn(&KnownResource) -> Cost) -> Cost {
        let unknown = || Cost::unbounded(format!("the memories of `{node}` are chosen during the run"));
        let one = |memory: &Known| memory.resource().map_or_else(unknown, |memory| cost(memory));
        self.costliest(memories, &|memories| match memories.items() {
            Some(each) => each.iter().fold(Cost::default(), |sum, memory| sum.plus(&self.costliest(memory, &one))),
            None => unknown(),
        })
    }

    fn embedding(&self, node: &str, memory: &KnownResource) -> Cost {
        match (&self.kind_of(memory).attributes.cost, memory.fields.field("ai")) {
            (Some(CostRule::Embeds), model) if is_set(&model) => self.tokenless(node, &model),
            _ => Cost::default(),
        }
    }

    /// `lent` serves a memory that has no model of its own.
    pub(super) fn write(&self, node: &str, memory: &KnownResource, lent: &Known) -> Cost {
        let fields = self.resource_fields(memory);
        let calls = match self.kind_of(memory).attributes.cost {
            Some(CostRule::Conversation) => {
                let facts = if memory.type_argument.is_some() { CALLS_TO_EXTRACT } else { 0.0 };
                facts + f64::from(is_set(&fields.field("recentTurns")))
            }
            Some(CostRule::Summarizes) => {
                f64::from(fields.field("strategy").text().is_none_or(|name| name == "summarize"))
            }
            Some(CostRule::Extracts) => CALLS_TO_EXTRACT,
            _ => return self.embedding(node, memory),
        };
        match calls > 0.0 {
            true => self.call(node, &or_else(&fields.field("ai"), lent), &[]).times(&Bound::of(calls)),
            false => Cost::default(),
        }
    }
}
