//! What an agent has done so far: its result in the end, or its error's details.

use flow_ir::Value;
use flow_protocol::{Message, Role, ToolCall};
use serde_json::Value as Json;

use super::Policy;
use super::calls::Finished;
use crate::MAX_VALUE_DEPTH;
use crate::model::{Pii, message_value};

/// Leaves room for the lists and records of a result around it.
const MAX_JSON_DEPTH: usize = MAX_VALUE_DEPTH - 10;

#[derive(Default)]
pub(super) struct Work {
    pii: Pii,
    tools_called: Vec<Value>,
    trajectory: Vec<Value>,
    /// The user's turns, the model's and the tools' results: none of what the agent adds to steer the model.
    history: Vec<Message>,
}

impl Work {
    pub fn new(pii: Pii) -> Work {
        Work { pii, ..Work::default() }
    }

    pub fn remember(&mut self, message: Message) {
        self.history.push(self.pii.keep_message(message));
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

    pub fn end_round(&mut self, thought: &str, calls: &[ToolCall], results: &[Finished]) {
        let actions: Vec<_> = calls.iter().map(|call| format!("{}({})", call.name, call.arguments)).collect();
        let observations: Vec<_> = results.iter().map(|result| result.message.content.as_str()).collect();
        self.trajectory.push(Value::record([
            ("iteration", Value::Int(self.rounds() as i64 + 1)),
            ("thought", Value::string(thought)),
            ("action", Value::string(actions.join("\n"))),
            ("observation", Value::string(self.pii.keep(&observations.join("\n")))),
        ]));
        for result in results {
            self.tools_called.push(result.record.clone());
            self.remember(result.message.clone());
        }
    }

    pub fn fields(&self, policy: &Policy) -> [(&'static str, Value); 5] {
        let list = |items: &[Value]| Value::list(items.iter().cloned());
        [
            ("iterations", Value::Int(self.rounds() as i64)),
            ("toolsCalled", list(&self.tools_called)),
            ("trajectory", list(&self.trajectory)),
            ("history", Value::list(self.history.iter().map(message_value))),
            ("violations", list(&policy.violations.borrow())),
        ]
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
