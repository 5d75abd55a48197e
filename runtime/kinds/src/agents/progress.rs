//! What an agent has done so far: its result in the end, or its error's details.

use flow_machine::MAX_VALUE_DEPTH;
use flow_protocol::{Message, Role, ToolCall};

use super::Policy;
use super::calls::CallResult;
use crate::declared::*;
use crate::models::{Pii, message_value, message_value_with_images};

/// Leaves room for the lists and records of a result around it.
const MAX_JSON_DEPTH: usize = MAX_VALUE_DEPTH - 10;

#[derive(Default)]
pub(super) struct Progress {
    pii: Pii,
    pub tools_called: Vec<results::ToolCall>,
    pub trajectory: Vec<results::Step>,
    /// The user's turns, the model's and the tools' results: none of what the agent adds to steer the model.
    history: Vec<Message>,
    /// By their memories and ids.
    passages: IndexMap<(Arc<str>, Arc<str>), results::Passage>,
}

impl Progress {
    pub fn new(pii: Pii) -> Progress {
        Progress { pii, ..Progress::default() }
    }

    pub fn remember(&mut self, message: Message) {
        self.history.push(self.pii.keep_message(message));
    }

    /// A passage that comes again keeps its place, and the longer of its texts, as either may have been cut.
    pub fn note_passages(&mut self, passages: &[results::Passage]) {
        for passage in passages {
            let known =
                self.passages.entry((passage.memory.clone(), passage.id.clone())).or_insert_with(|| passage.clone());
            if known.text.len() < passage.text.len() {
                known.text = passage.text.clone();
            }
        }
    }

    pub fn passages(&self) -> Vec<results::Passage> {
        let keep = |text: &str| Arc::<str>::from(self.pii.keep(text));
        let kept = self.passages.values().map(|passage| results::Passage {
            id: keep(&passage.id),
            text: keep(&passage.text),
            source: keep(&passage.source),
            metadata: self.pii.keep_map(&passage.metadata),
            ..passage.clone()
        });
        kept.collect()
    }

    /// The end of the history, from the user's last message.
    pub fn turn(&self) -> &[Message] {
        &self.history[self.history.iter().rposition(|message| message.role == Role::User).unwrap_or(0)..]
    }

    pub fn messages(&self) -> usize {
        self.history.len()
    }

    pub fn rounds(&self) -> usize {
        self.trajectory.len()
    }

    pub fn calls(&self) -> usize {
        self.tools_called.len()
    }

    pub fn end_round(&mut self, thought: &str, calls: &[ToolCall], finished: &[CallResult]) {
        let actions: Vec<_> = calls.iter().map(|call| format!("{}({})", call.name, call.arguments)).collect();
        let observations: Vec<_> = finished.iter().map(|result| result.message.content.as_str()).collect();
        self.trajectory.push(results::Step {
            iteration: self.rounds() as i64 + 1,
            thought: thought.into(),
            action: actions.join("\n").into(),
            observation: self.pii.keep(&observations.join("\n")).into(),
        });
        for result in finished {
            self.tools_called.push(result.record.clone());
            self.note_passages(&result.passages);
            self.remember(result.message.clone());
        }
    }

    pub fn history(&self, is_step: bool) -> Vec<results::Message> {
        self.history.iter().map(if is_step { message_value_with_images } else { message_value }).collect()
    }

    /// For an error's details, under the names that a result has.
    pub fn to_json(&self, policy: &Policy) -> Json {
        let details = Value::record([
            ("iterations", Value::Int(self.rounds() as i64)),
            ("toolsCalled", self.tools_called.clone().to_value()),
            ("trajectory", self.trajectory.clone().to_value()),
            ("history", self.history(false).to_value()),
            ("violations", policy.violations.borrow().clone().to_value()),
        ]);
        details.to_json()
    }
}

/// JSON from outside as a value. What is nested too deeply for one is kept as text.
pub(super) fn json_value(json: &Json) -> Value {
    fn fits(json: &Json, depth: usize) -> bool {
        match json {
            Json::Array(items) => depth > 0 && items.iter().all(|item| fits(item, depth - 1)),
            Json::Object(fields) => depth > 0 && fields.values().all(|item| fits(item, depth - 1)),
            _ => true,
        }
    }
    if fits(json, MAX_JSON_DEPTH) { Value::from_json(json) } else { Value::string(json.to_string()) }
}
