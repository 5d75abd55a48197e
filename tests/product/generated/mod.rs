//! Seeded properties of generated flows. `FLOW_TEST_SEEDS=0..5000` tries more of them.

mod costs;
mod crashes;
mod flows;
mod soundness;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use flow_ir::{Program, Value};
use flow_machine::{Command, Decision, Machine, Outcome, Request, Res, Start};
use flow_protocol::{
    Answer, Call, ErrorType, FinishReason, FlowError, HttpReply, Message, ModelReply, Role, ToolCall, Usage,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

fn seeds(usual: u64) -> Range<u64> {
    let Ok(range) = std::env::var("FLOW_TEST_SEEDS") else { return 0..usual };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// One way for the world to behave. What it does with a command depends on the key alone, never on the order.
#[derive(Clone, Copy)]
struct Fate(u64);

impl Fate {
    fn random(self, key: &str) -> StdRng {
        let mut hasher = DefaultHasher::new();
        (self.0, key).hash(&mut hasher);
        StdRng::seed_from_u64(hasher.finish())
    }

    fn start(self, program: &Arc<Program>) -> Start {
        let mut random = self.random("input");
        let optional = if random.random() { Value::Null } else { Value::Int(1) };
        let input = [("p", Value::Bool(random.random())), ("q", Value::Bool(random.random())), ("o", optional)];
        let flow = program.entries.last().unwrap().clone();
        Start::new(
            flow_kinds::STANDARD,
            program.clone(),
            flow,
            input.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        )
    }

    fn decision(self, request: &str) -> Decision {
        Decision { approved: self.random(request).random_ratio(2, 3), by: None, comment: None }
    }

    fn answer(self, key: &str, call: &Call) -> Res<Answer> {
        let mut random = self.random(key);
        // Some worlds are kind, so that long flows also run to their end.
        let fails = random.random_ratio([0, 1, 2, 8][self.0 as usize % 4], 24);
        if fails && random.random_ratio(2, 3) {
            let error_type = if random.random() { ErrorType::UpstreamToolError } else { ErrorType::NotFound };
            return Err(FlowError::new(error_type, "fated"));
        }
        let (n, k) = (random.random_range(0..4), ["x", "y", "z"][random.random_range(0..3)]);
        let reply = json!({ "n": if fails { json!(null) } else { json!(n) }, "m": (n % 2 == 0).then_some(n), "k": k });
        let Call::Model(call) = call else {
            return Ok(Answer::Http(HttpReply { status: 200, text: reply.to_string(), ..HttpReply::default() }));
        };
        let tool = |index| ToolCall {
            id: format!("call{index}"),
            name: if random.random_ratio(1, 4) { "risky" } else { "step" }.to_owned(),
            arguments: json!({ "n": index }).to_string(),
        };
        let tool_calls: Vec<ToolCall> = (0..if call.tools_withdrawn { 0 } else { n.min(2) }).map(tool).collect();
        Ok(Answer::Model(Box::new(ModelReply {
            finish_reason: if tool_calls.is_empty() { FinishReason::Stop } else { FinishReason::ToolCalls },
            message: Message { role: Role::Assistant, content: reply.to_string(), tool_calls, ..Message::default() },
            usage: Usage { prompt_tokens: 10, completion_tokens: 5 },
            ..ModelReply::default()
        })))
    }

    /// Runs a machine without a break. `next` picks, of the open commands, the one that ends next.
    fn run(self, start: Start, mut next: impl FnMut(&[Arc<Command>]) -> usize) -> Res<Value> {
        let mut machine = Machine::start(start);
        let mut open = Vec::new();
        loop {
            if let Some(result) = machine.result() {
                return result.clone();
            }
            open.extend(machine.changes().started);
            open.retain(|command| machine.command(command.id).is_some());
            let command = open.remove(next(&open));
            let outcome = match &command.request {
                Request::Call { call, .. } => {
                    self.answer(&command.key, call).map_or_else(Outcome::Failed, Outcome::Answer)
                }
                Request::Approval(question) => Outcome::Decided(self.decision(&question.id)),
                Request::Now | Request::Sleep { .. } | Request::Timer { .. } => Outcome::Elapsed,
            };
            machine.apply(command.id, machine.clock(), outcome);
        }
    }
}
