//! Runs a program's flows for a few steps, with made-up arguments and answers.

use std::collections::VecDeque;
use std::sync::Arc;

use flow_ir::{FileRef, Program, Secret, Type, Value};
use flow_machine::{Clock, Decision, Machine, Outcome, Request, Start, read_arguments};
use flow_protocol::{Answer, Call, ErrorType, FinishReason, FlowError, HttpReply, Message, ModelReply, Role, Usage};

const MAX_FLOWS: usize = 8;
const MAX_OUTCOMES: usize = 24;
const MAX_SAMPLE_DEPTH: usize = 4;

/// The errors with which runs ended. `choice` varies the arguments and the answers.
pub fn run_flows(program: &Arc<Program>, choice: usize) -> Vec<FlowError> {
    let run = |key| {
        let params = &program.flows[key].signature.params;
        let given = params.iter().filter(|param| param.default.is_none());
        let given = Value::record(given.map(|param| (param.name.clone(), sample(program, &param.ty, choice, 0))));
        let input = read_arguments(program, params, &given, None).ok()?;
        drive(Machine::start(Start::new(flow_kinds::STANDARD, program.clone(), Arc::clone(key), input)), choice)
    };
    program.entries.iter().take(MAX_FLOWS).filter_map(run).collect()
}

fn drive(mut machine: Machine, choice: usize) -> Option<FlowError> {
    let mut waiting = VecDeque::new();
    for step in 0..MAX_OUTCOMES {
        // A timer that fired at once would end most nodes before they had begun.
        let started = machine.changes().started.into_iter();
        waiting.extend(
            started.filter(|command| {
                !matches!(command.request, Request::Timer { .. }) || machine.work(command.id).is_some()
            }),
        );
        let Some(command) = waiting.pop_front() else { break };
        let succeeds = !(choice + step).is_multiple_of(5);
        let outcome = match &command.request {
            Request::Call { call, .. } => match answer(call).filter(|_| succeeds) {
                Some(answer) => Outcome::Answer(answer),
                None => Outcome::Failed(FlowError::new(ErrorType::UpstreamToolError, "it is down")),
            },
            Request::Now => Outcome::Time(1),
            Request::Sleep { .. } | Request::Timer { .. } => Outcome::Elapsed,
            Request::Approval(_) => Outcome::Decided(Decision { approved: succeeds, by: None, comment: None }),
        };
        machine.apply(command.id, Clock::default(), outcome);
    }
    machine.result()?.clone().err()
}

fn answer(call: &Call) -> Option<Answer> {
    Some(match call {
        Call::Model(_) => Answer::Model(Box::new(ModelReply {
            message: Message { role: Role::Assistant, content: "{}".into(), ..Message::default() },
            finish_reason: FinishReason::Stop,
            usage: Usage { prompt_tokens: 9, completion_tokens: 1 },
            response_time_ms: 1,
            ..ModelReply::default()
        })),
        Call::Http(_) => Answer::Http(HttpReply { status: 200, text: "{}".into(), ..HttpReply::default() }),
        Call::ReadText(_) => Answer::Text("text".into()),
        Call::WriteText(_) => Answer::File(file()),
        _ => return None,
    })
}

/// Where this is no value of the type, the arguments are refused and the flow is not run.
fn sample(program: &Program, ty: &Type, choice: usize, depth: usize) -> Value {
    let inner = |ty| sample(program, ty, choice / 2, depth + 1);
    let is_empty = choice.is_multiple_of(3) || depth >= MAX_SAMPLE_DEPTH;
    match program.resolve(ty) {
        _ if depth > MAX_SAMPLE_DEPTH => Value::Null,
        Type::Bool => Value::Bool(is_empty),
        Type::Int(range) => Value::Int(range.map_or(2, |(low, high)| 2.max(low).min(high))),
        Type::Float(range) => Value::Float(range.map_or(0.5, |(low, high)| 0.5f64.max(low).min(high))),
        Type::String | Type::Json => Value::string(if is_empty { "" } else { "é a" }),
        Type::Duration => Value::Duration(1000),
        Type::Time => Value::Time(flow_ir::Time::UNIX_EPOCH),
        Type::File => Value::File(file().into()),
        Type::Secret => Value::Secret(Secret::variable("KEY")),
        Type::StringLiteral(text) => Value::String(text.clone()),
        Type::IntLiteral(number) => Value::Int(*number),
        Type::BoolLiteral(truth) => Value::Bool(*truth),
        Type::List(item) => Value::list((!is_empty).then(|| inner(item))),
        Type::Map(item) => Value::record((!is_empty).then(|| ("a", inner(item)))),
        Type::Record(fields) => Value::record(fields.iter().map(|field| (field.name.clone(), inner(&field.ty)))),
        Type::Optional(ty) if !is_empty => inner(ty),
        Type::Union(cases) => inner(&cases[choice % cases.len()]),
        _ => Value::Null,
    }
}

fn file() -> FileRef {
    FileRef { id: "0".repeat(64), name: "a.txt".into(), media_type: "text/plain".into(), size: 4, origin: None }
}
