//! The rules that a declaration names in `@cost`, and the most model calls that each allows.

use flow_ir::{Name, Type};
use serde::Deserialize;
use serde_json::json;

use super::models::{Payers, most};
use super::{Bound, Cost, Estimator, count};
use crate::check::Header;
use crate::known::Known;

/// The model that a rule calls is the one in the field `ai`. A [`Name`] is the field after the rule's name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum CostRule {
    None,
    /// One reply of at most `maxTokens`, and with a `<T>` one for each of its `repairs`.
    Reply,
    /// One request, whose output nothing can cap.
    Request,
    /// A reply for each step, and a last one.
    Steps(Name),
    Images(Name),
    /// A request for its `text`, or for each of its `texts`.
    Embeddings,
    Agent,
    /// Runs the agent in `self`.
    RunAgent,
    /// Runs the tool in `self`.
    RunTool,
    /// As an agent if it has tools or memories, and else as a typed reply.
    Inquiry,
    /// Searches each memory in the field, which is `self` unless one is named.
    Search(Option<Name>),
    /// Embeds any number of passages for the memory in `self`.
    Ingest,
    /// Writes once to the memory in `self`.
    Write,

    /// Of a memory: each search and each write embeds one text.
    Embeds,
    /// Of a memory: a write extracts data.
    Extracts,
    /// Of a memory: a write extracts facts if there is a `<T>`, and summarizes if there are `recentTurns`.
    Conversation,
    /// Of a memory: a write summarizes, if that is its `strategy`.
    Summarizes,

    /// Of a flow, in place of its body: the field bounds its questions about all documents.
    Questions(Name),
    /// Of a flow, in place of its body: the field bounds its questions about each document.
    QuestionsPerDocument(Name),
}

impl CostRule {
    pub fn named(name: &str, field: Option<Name>) -> Option<CostRule> {
        serde_json::from_value(json!({ name: field })).ok()
    }

    /// Whether it would count a kind with no field `ai` as free.
    pub fn needs_ai(&self) -> bool {
        use CostRule::*;
        matches!(self, Reply | Request | Steps(_) | Images(_) | Embeddings | Agent | Inquiry)
    }

    /// Whether a retry of the node goes on from its last finished call.
    pub(super) fn resumes(&self) -> bool {
        matches!(self, CostRule::Agent | CostRule::RunAgent | CostRule::Steps(_))
    }
}

/// The top of the range of a field's type, which bounds a value that only the run knows.
pub(super) fn highest(kind: &Header, field: &str) -> f64 {
    match kind.position(field).map(|position| kind.signature.params[position].ty.required()) {
        Some(Type::Int(Some((_, high)))) => *high as f64,
        _ => f64::INFINITY,
    }
}

impl Estimator<'_> {
    /// One use of `kind` by its own rule. `typed` says that the node has a `<T>`, whose repairs are calls too.
    pub(super) fn by_rule(&self, node: &str, kind: &Header, fields: &Known, typed: bool) -> Cost {
        let repairs =
            |fields: &Known| if typed { count(&fields.field("repairs"), node, "repairs") } else { Bound::default() };
        let (model, receiver) = (fields.field("ai"), fields.field("self"));
        match kind.attributes.cost.as_ref().unwrap_or(&CostRule::None) {
            CostRule::None => Cost::default(),
            CostRule::Reply => self.repaired_reply(node, fields, &repairs(fields)),
            CostRule::Request => self.candidates(node, &model, Payers::One, &|model| self.uncapped(node, model)),
            CostRule::Steps(field) => {
                let steps = fields.field(field).number().unwrap_or_else(|| highest(kind, field));
                self.call(node, &model, &[]).times(&Bound::of(steps + 1.0))
            }
            CostRule::Images(field) => {
                let images = most(&fields.field(field)).unwrap_or_else(|| highest(kind, field));
                self.candidates(node, &model, Payers::Each, &|model| self.drawing(node, model, images))
            }
            CostRule::Embeddings => self.embeddings(node, fields),
            CostRule::Agent => self.agent(node, fields, &model, &[], repairs(fields)),
            CostRule::RunAgent => match receiver.resource().map(|agent| self.resource_fields(agent)) {
                Some(own) => self.agent(node, &own, &model, &[], repairs(&own)),
                None => Cost::unbounded(format!("the agent that `{node}` runs is chosen during the run")),
            },
            CostRule::RunTool => self.run_tool(node, &receiver, &model, &fields.field("prompt")),
            CostRule::Inquiry => self.inquiry(node, fields),
            CostRule::Search(field) => self.searches(node, &fields.field(field.as_deref().unwrap_or("self"))),
            CostRule::Ingest => {
                let calls = Bound::none(format!("`{node}` embeds as many passages as its documents have"));
                Cost { calls, ..self.searches(node, &receiver) }
            }
            CostRule::Write => self.over(node, &receiver, |memory| self.write(node, memory, &model)),
            CostRule::Questions(limit) => self.questions(node, fields, limit, false),
            CostRule::QuestionsPerDocument(limit) => self.questions(node, fields, limit, true),
            CostRule::Embeds | CostRule::Extracts | CostRule::Conversation | CostRule::Summarizes => {
                Cost::unbounded(format!("`{node}` has the cost rule of a memory"))
            }
        }
    }
}
