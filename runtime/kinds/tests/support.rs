//! A host for tests, with a virtual clock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use flow_ir::{Program, Value, key_name};
use flow_machine::{Clock, Command, Decision, Event, Machine, Outcome, Question, Request, Res, Start};
use flow_protocol::{Answer, Call, FlowError, HttpReply};
use serde_json::{Value as Json, json};

/// 2026-01-31T09:30:00Z.
pub const START_UNIX_MS: i64 = 1_769_851_800_000;

type Latency = dyn FnMut(&Command) -> u64;
type Decider = dyn FnMut(&Question) -> Option<(u64, Decision)>;

/// Runs the flow `main`, or else the last one.
pub struct Sim {
    program: Arc<Program>,
    input: Json,
    id_prefix: String,
    env: BTreeMap<flow_ir::Name, String>,
    latency: Box<Latency>,
    decide: Box<Decider>,
}

pub struct Finished {
    pub result: Res<Json>,
    /// In the order in which they started.
    pub commands: Vec<Arc<Command>>,
    pub cancelled: Vec<Arc<Command>>,
    pub events: Vec<Json>,
    pub elapsed_ms: u64,
}

pub fn compile(source: &str) -> Arc<Program> {
    Arc::new(flow_compiler::compile_source(source).unwrap_or_else(|diagnostics| panic!("{diagnostics}")))
}

impl Sim {
    pub fn new(source: &str) -> Sim {
        Sim::of(compile(source))
    }

    pub fn of(program: Arc<Program>) -> Sim {
        let (latency, decide) = (Box::new(|_: &Command| 1), Box::new(|_: &Question| None));
        Sim { program, input: json!({}), id_prefix: "run".to_owned(), env: BTreeMap::new(), latency, decide }
    }

    pub fn input(self, input: Json) -> Sim {
        Sim { input, ..self }
    }

    /// As a program that was stored as IR version 1 is run.
    pub fn in_first_edition(self) -> Sim {
        let program = Program { edition: flow_ir::Edition::First, ..Program::clone(&self.program) };
        Sim { program: Arc::new(program), ..self }
    }

    /// Sets its call ids apart from those of other runs.
    pub fn id_prefix(self, prefix: &str) -> Sim {
        Sim { id_prefix: prefix.to_owned(), ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Sim {
        self.env.insert(name.into(), value.to_owned());
        self
    }

    /// How many milliseconds each call takes; 1 unless set.
    pub fn latency(self, latency: impl FnMut(&Command) -> u64 + 'static) -> Sim {
        Sim { latency: Box::new(latency), ..self }
    }

    /// After how many milliseconds a person decides, and how. Unless set, nobody does.
    pub fn decide(self, decide: impl FnMut(&Question) -> Option<(u64, Decision)> + 'static) -> Sim {
        Sim { decide: Box::new(decide), ..self }
    }

    /// `answer` is asked for each call as it starts.
    pub fn run(self, mut answer: impl FnMut(&Call) -> Res<Answer>) -> Finished {
        self.run_with_ids(|call, _| answer(call))
    }

    pub fn run_with_ids(mut self, mut answer: impl FnMut(&Call, &str) -> Res<Answer>) -> Finished {
        let entries = &self.program.entries;
        let flow = entries.iter().find(|key| key_name(key) == "main").or(entries.last()).expect("a flow").clone();
        let params = &self.program.flows[&flow].signature.params;
        let mut run =
            Finished { result: Ok(Json::Null), commands: vec![], cancelled: vec![], events: vec![], elapsed_ms: 0 };
        let input = match flow_machine::read_arguments(&self.program, params, &Value::from_json(&self.input), None) {
            Ok(input) => input,
            Err(error) => return Finished { result: Err(error), ..run },
        };
        let events = Rc::new(RefCell::new(Vec::new()));
        let sink = events.clone();
        let clock = |ms: u64| Clock { unix_ms: START_UNIX_MS + ms as i64, running_ms: ms };
        let mut machine = Machine::start(Start {
            env: self.env,
            id_prefix: self.id_prefix,
            clock: clock(0),
            observer: Some(Rc::new(move |event: Event| sink.borrow_mut().push(event.to_json("run")))),
            ..Start::new(flow_kinds::STANDARD, self.program.clone(), flow, input)
        });
        let mut due: BTreeMap<(u64, u64), Outcome> = BTreeMap::new();
        loop {
            let now = run.elapsed_ms;
            let changes = machine.changes();
            run.cancelled
                .extend(run.commands.iter().filter(|command| changes.cancelled.contains(&command.id)).cloned());
            for command in changes.started {
                let (at, outcome) = match &command.request {
                    Request::Call { call, .. } if call.is_hold() => {
                        run.commands.push(command.clone());
                        continue;
                    }
                    Request::Call { call, call_id } => (
                        now + (self.latency)(&command),
                        answer(call, call_id).map_or_else(Outcome::Failed, Outcome::Answer),
                    ),
                    Request::Now => (now, Outcome::Time(clock(now).unix_ms)),
                    Request::Sleep { until_unix_ms, .. } => ((until_unix_ms - START_UNIX_MS) as u64, Outcome::Elapsed),
                    Request::Timer { until_running_ms } => (*until_running_ms, Outcome::Elapsed),
                    Request::Approval(question) => match (self.decide)(question) {
                        Some((after, decision)) => (now + after, Outcome::Decided(decision)),
                        None => ((question.deadline_unix_ms - START_UNIX_MS) as u64, Outcome::Elapsed),
                    },
                };
                due.insert((at, command.id), outcome);
                run.commands.push(command);
            }
            if let Some(result) = machine.result() {
                let result = result.as_ref().map(Value::to_json).map_err(FlowError::clone);
                return Finished { result, events: events.take(), ..run };
            }
            let ((at, id), outcome) = due.pop_first().expect("the run waits for something");
            if machine.command(id).is_some() {
                run.elapsed_ms = at;
                machine.apply(id, clock(at), outcome);
            }
        }
    }

    /// For a flow that makes no call.
    pub fn run_alone(self) -> Finished {
        self.run(|call| panic!("an unexpected call: {call:?}"))
    }
}

impl Finished {
    #[track_caller]
    pub fn output(&self) -> Json {
        self.result.clone().expect("the run succeeds")
    }

    #[track_caller]
    pub fn error(&self) -> FlowError {
        self.result.clone().expect_err("the run fails")
    }

    pub fn calls(&self) -> Vec<&Call> {
        let calls = self.commands.iter().filter_map(|command| match &command.request {
            Request::Call { call, .. } => Some(call),
            _ => None,
        });
        calls.collect()
    }

    pub fn events_of(&self, name: &str) -> Vec<&Json> {
        self.events.iter().filter(|event| event["type"] == name).collect()
    }

    /// The node of each event of this type, in order.
    pub fn nodes(&self, name: &str) -> Vec<&str> {
        self.events_of(name).iter().filter_map(|event| event["node"].as_str()).collect()
    }
}

pub fn decision(approved: bool) -> Decision {
    Decision { approved, by: None, comment: None }
}

pub fn http_reply(text: &str) -> Res<Answer> {
    Ok(Answer::Http(HttpReply { status: 200, text: text.to_owned(), ..HttpReply::default() }))
}
