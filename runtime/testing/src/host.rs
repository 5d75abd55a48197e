//! Drives the machine through one test, on a clock that jumps to whatever is due next.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use flow_ir::{Name, Port, Program, Secret, Target, Test, Type, Value};
use flow_machine::{
    Clock, Command, Decision, Evaluator, Machine, Outcome, Question, Request, Res, Start, read_arguments, validate,
};
use flow_protocol::{Answer, Call, ErrorType, SplitCall, StoreCall};

use crate::memory::Memory;
use crate::mocks::Script;
use crate::trace::{Reached, Trace};
use crate::world::World;
use crate::{Failure, TestFile, expect, model};

/// What `runId()` gives in a test.
pub(crate) const RUN_ID: &str = "test";

/// 2026-01-01T00:00:00Z.
const START_UNIX_MS: i64 = 1_767_225_600_000;

/// Answers the calls that no mock does. A failure ends the test.
pub trait Responder {
    fn answer(&mut self, command: &Command, call: &Call, trace: &Trace) -> Result<Res<Answer>, Failure>;
}

pub struct Host<'a> {
    pub world: &'a World,
    pub file: &'a TestFile,
    pub program: &'a Arc<Program>,
    pub test: &'a Test,
}

pub struct Finished {
    pub failures: Vec<Failure>,
    pub reached: HashSet<Reached>,
}

impl Host<'_> {
    /// Fails if the run could not be brought to its end.
    pub fn run(&self, env: &BTreeMap<Name, String>, source: &mut dyn Responder) -> Result<Finished, Failure> {
        let Host { program, test, .. } = *self;
        let env = self.with_own_variables(env)?;
        let evaluator = Evaluator::new(program.clone(), env.clone()).in_run(RUN_ID.into());
        let Some(flow) = &test.flow else {
            let failures = expect::judge(&evaluator, test, &Ok(Value::Null), &[]);
            return Ok(Finished { failures, reached: HashSet::new() });
        };
        let reader = |ty: &Type, value: &Value| self.read(ty, value);
        let mocks = test.mocks.iter().map(|mock| {
            let value = evaluator.evaluate(&mock.value, &[]);
            value
                .and_then(|value| Ok(validate(program, &value, &mock.ty, Some(&reader))?))
                .map_err(|error| Failure::new(format!("This mock cannot be used: {error}")).at(&mock.span))
        });
        let trace = Rc::new(Trace::new(Script::new(test, mocks.collect::<Result<_, _>>()?), program.clone()));
        let params = program.flows.get(flow).map_or(&[][..], |flow| &flow.signature.params);
        let input = (evaluator.evaluate(&test.input, &[]))
            .and_then(|input| read_arguments(program, params, &input, Some(&reader)))
            .map_err(|error| Failure::new(format!("The input cannot be used: {error}")))?;

        let machine = Machine::start(Start {
            env,
            id_prefix: "test".into(),
            run_id: RUN_ID.into(),
            clock: clock(0),
            observer: Some(trace.clone()),
            mocks: Some(trace.clone()),
            ..Start::new(flow_kinds::STANDARD, program.clone(), flow.clone(), input)
        });
        let result = self.drive(machine, &trace, source)?;
        let contradictions = Vec::from_iter(trace.contradictions.take());
        if !contradictions.is_empty() && result.as_ref().is_err_and(|error| error.error_type == ErrorType::Internal) {
            let message = format!("{} What follows that port relies on the value.", contradictions.join(" "));
            return Err(Failure::new(message).help("Mock or give the value that the switch tests, not the switch."));
        }
        let values: Vec<Value> = test.probes.iter().map(|probe| trace.read(probe, &result)).collect();
        Ok(Finished { failures: expect::judge(&evaluator, test, &result, &values), reached: trace.reached.take() })
    }

    /// The test's `env` wins over what its recording holds, and over the real variables while it is recorded.
    fn with_own_variables(&self, env: &BTreeMap<Name, String>) -> Result<BTreeMap<Name, String>, Failure> {
        let own =
            Evaluator::new(self.program.clone(), BTreeMap::new()).in_run(RUN_ID.into()).evaluate(&self.test.env, &[]);
        let own = own.map_err(|error| Failure::new(format!("The test's `env` cannot be used: {error}")))?;
        let mut env = env.clone();
        if let Value::Record(variables) = &own {
            for (name, value) in variables.iter() {
                match value.as_str() {
                    Some(text) => env.insert(name.clone(), text.to_owned()),
                    None => env.remove(name),
                };
            }
        }
        Ok(env)
    }

    /// Calls take no time and end in the order in which they began, so a recording and its replay go the same way.
    fn drive(&self, mut machine: Machine, trace: &Trace, source: &mut dyn Responder) -> Result<Res<Value>, Failure> {
        let mut due: BTreeMap<(u64, u64), Option<Outcome>> = BTreeMap::new();
        let (mut now, mut memory, mut held) = (0, Memory::default(), tokio::task::JoinSet::new());
        loop {
            if let Some(result) = machine.result() {
                return Ok(result.clone());
            }
            for command in machine.changes().started {
                let (at, outcome) = match &command.request {
                    Request::Call { call, .. } if call.is_hold() => {
                        self.world.hold(call, &mut held);
                        continue;
                    }
                    Request::Call { .. } => (now, None),
                    Request::Now => (now, Some(Outcome::Time(clock(now).unix_ms))),
                    Request::Sleep { until_unix_ms, .. } => (since_start(*until_unix_ms), Some(Outcome::Elapsed)),
                    Request::Timer { until_running_ms } => (*until_running_ms, Some(Outcome::Elapsed)),
                    Request::Approval(question) => match decide(trace, question) {
                        Some(outcome) => (now, Some(outcome)),
                        None => (since_start(question.deadline_unix_ms), Some(Outcome::Elapsed)),
                    },
                };
                due.insert((at.max(now), command.id), outcome);
            }
            let ((at, id), outcome) = due.pop_first().ok_or_else(|| Failure::new("The run waits for nothing."))?;
            let Some(command) = machine.command(id) else { continue };
            let outcome = match (outcome, &command.request) {
                (None, Request::Call { call, call_id }) => self
                    .call(&command, call, trace, source, |call| memory.answer(self.world, call, call_id))?
                    .map_or_else(Outcome::Failed, Outcome::Answer),
                (outcome, _) => outcome.unwrap_or(Outcome::Elapsed),
            };
            now = at;
            machine.apply(id, clock(now), outcome);
        }
    }

    fn call(
        &self,
        command: &Command,
        call: &Call,
        trace: &Trace,
        source: &mut dyn Responder,
        store: impl FnOnce(&StoreCall) -> Res<Answer>,
    ) -> Result<Res<Answer>, Failure> {
        if let Some(model) = call.model() {
            return model::answer(&trace.script, call, model, |call| source.answer(command, call, trace));
        }
        match call {
            Call::Document(_) | Call::ReadText(_) | Call::WriteText(_) => Ok(self.world.perform(call, "")),
            // A local model's tokenizer would have to be downloaded.
            Call::Split(call) => {
                let call = SplitCall { counted_by: None, ..*call.clone() };
                Ok(self.world.perform(&Call::Split(call.into()), ""))
            }
            Call::Store(call) => Ok(store(call)),
            _ => source.answer(command, call, trace),
        }
    }

    /// A file is given as a path from the test's folder, and a secret may be given as plain text.
    fn read(&self, ty: &Type, value: &Value) -> Result<Value, String> {
        match (ty, value) {
            (Type::File | Type::List(_), Value::String(path)) => {
                let path = self.file.path.with_file_name(&**path);
                self.world.files().import_as(ty, &path).map_err(|error| error.message)
            }
            (Type::Secret, Value::String(text)) => Ok(Value::Secret(Secret::text(text.clone()))),
            _ => Err(format!("expected a {ty}, given as a string")),
        }
    }
}

/// A guardrail's mock answers its questions. An `approval` node asks only if it has no mock, and then nobody decides.
fn decide(trace: &Trace, question: &Question) -> Option<Outcome> {
    let mut guardrails = question.details["guardrails"].as_array()?.iter().filter_map(|key| key.as_str());
    let details = || Value::from_json(&question.details);
    let Some((port, value)) = guardrails.find_map(|key| trace.script.call(&Target::Item(key.into()), details)) else {
        // There may be no guardrail to mock, and a test runs no destructive tool whatever is decided.
        let approved = Outcome::Decided(Decision { approved: true, by: None, comment: None });
        return (question.details["byDefault"] == true).then_some(approved);
    };
    let Port::Case(case) = port else { return Some(Outcome::Failed(model::read_error(&value))) };
    let fields = value.to_json();
    let text = |name: &str| fields[name].as_str().map(str::to_owned);
    Some(Outcome::Decided(Decision { approved: &*case == "approved", by: text("by"), comment: text("comment") }))
}

fn clock(ms: u64) -> Clock {
    Clock { unix_ms: START_UNIX_MS.saturating_add_unsigned(ms), running_ms: ms }
}

fn since_start(unix_ms: i64) -> u64 {
    unix_ms.saturating_sub(START_UNIX_MS).max(0).unsigned_abs()
}
