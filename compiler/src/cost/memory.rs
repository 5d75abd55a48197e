//! The most model calls that memories make.

use super::kinds::is_set;
use super::models::or_else;
use super::{Bound, Cost, Estimator};
use crate::known::{Known, KnownResource};

/// Facts and relationships are read in one call and two repairs.
const CALLS_TO_EXTRACT: f64 = 3.0;

impl Estimator<'_> {
    pub(super) fn memory_kind(&self, node: &str, kind: &str, fields: &Known) -> Cost {
        let memory = fields.field("self");
        match kind {
            "retrieve" => self.searches(node, &fields.field("from")),
            "semanticMemory.search" | "episodicMemory.similar" | "memory.recall" => self.searches(node, &memory),
            "semanticMemory.ingest" => {
                let calls = Bound::none(format!("`{node}` embeds as many passages as its documents have"));
                Cost { calls, ..self.searches(node, &memory) }
            }
            "memory.append"
            | "session.append"
            | "contextBuffer.store"
            | "semanticMemory.store"
            | "episodicMemory.record" => {
                self.over(node, &memory, |memory| self.write(node, memory, &fields.field("ai")))
            }
            _ => Cost::default(),
        }
    }

    /// One search of each memory.
    pub(super) fn searches(&self, node: &str, memories: &Known) -> Cost {
        self.over(node, memories, |memory| self.embedding(node, memory))
    }

    /// Recalling before an agent's turn, and recording after it.
    pub(super) fn remembering(&self, node: &str, memories: &Known, model: &Known) -> Cost {
        self.over(node, memories, |memory| self.embedding(node, memory).plus(&self.write(node, memory, model)))
    }

    fn over(&self, node: &str, memories: &Known, cost: impl Fn(&KnownResource) -> Cost) -> Cost {
        let unknown = || Cost::unbounded(format!("the memories of `{node}` are chosen during the run"));
        let one = |memory: &Known| memory.resource().map_or_else(unknown, |memory| cost(memory));
        self.dearest(memories, &|memories| match memories.items() {
            Some(each) => each.iter().fold(Cost::default(), |sum, memory| sum.plus(&self.dearest(memory, &one))),
            None => unknown(),
        })
    }

    fn embedding(&self, node: &str, memory: &KnownResource) -> Cost {
        match (&*memory.kind, memory.fields.field("ai")) {
            ("semanticMemory" | "episodicMemory", model) if is_set(&model) => self.tokenless(node, &model),
            _ => Cost::default(),
        }
    }

    /// `lent` serves a memory that has no model of its own.
    fn write(&self, node: &str, memory: &KnownResource, lent: &Known) -> Cost {
        let fields = self.resource_fields(memory);
        let calls = match &*memory.kind {
            "session" => {
                let facts = if memory.type_argument.is_some() { CALLS_TO_EXTRACT } else { 0.0 };
                facts + f64::from(is_set(&fields.field("recentTurns")))
            }
            "contextBuffer" => f64::from(fields.field("strategy").text().is_none_or(|name| name == "summarize")),
            "knowledgeGraph" => CALLS_TO_EXTRACT,
            _ => return self.embedding(node, memory),
        };
        match calls > 0.0 {
            true => self.call(node, &or_else(&fields.field("ai"), lent), &[]).times(&Bound::of(calls)),
            false => Cost::default(),
        }
    }
}
