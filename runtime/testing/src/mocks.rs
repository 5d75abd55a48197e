//! A test's mocks, as answers waiting for their calls, and the calls that its expectations ask about.

use std::cell::RefCell;
use std::collections::VecDeque;

use flow_ir::{Port, Probe, Target, Test, Value};

pub struct Script {
    /// Each target's answers in order. The last one repeats.
    answers: Vec<(Target, RefCell<Answers>)>,
    /// Only for the targets of `callsOf`.
    calls: Vec<(Target, RefCell<Vec<Value>>)>,
}

type Answers = VecDeque<(Port, Value)>;

impl Script {
    /// `values` has one for each of the test's mocks.
    pub fn new(test: &Test, values: Vec<Value>) -> Script {
        let mut answers: Vec<(Target, RefCell<Answers>)> = Vec::new();
        for (mock, value) in test.mocks.iter().zip(values) {
            let answer = (mock.port.clone(), value);
            match answers.iter_mut().find(|(target, _)| *target == mock.target) {
                Some((_, given)) => given.get_mut().push_back(answer),
                None => answers.push((mock.target.clone(), RefCell::new([answer].into()))),
            }
        }
        let calls = test.probes.iter().filter_map(|probe| match probe {
            Probe::Calls(target) => Some((target.clone(), RefCell::default())),
            _ => None,
        });
        Script { answers, calls: calls.collect() }
    }

    /// Notes a call, and gives its mock if it has one.
    pub fn call(&self, target: &Target, input: impl FnOnce() -> Value) -> Option<(Port, Value)> {
        self.note(target, input);
        self.next_answer(target)
    }

    pub fn note(&self, target: &Target, input: impl FnOnce() -> Value) {
        if let Some((_, calls)) = self.calls.iter().find(|(watched, _)| watched == target) {
            calls.borrow_mut().push(by_name(&input()));
        }
    }

    pub fn next_answer(&self, target: &Target) -> Option<(Port, Value)> {
        let mut given = self.answers.iter().find(|(mocked, _)| mocked == target)?.1.borrow_mut();
        if given.len() > 1 { given.pop_front() } else { given.front().cloned() }
    }

    pub fn calls_of(&self, target: &Target) -> Value {
        let calls = self.calls.iter().find(|(watched, _)| watched == target);
        Value::list(calls.map(|(_, calls)| calls.borrow().clone()).unwrap_or_default())
    }
}

/// With a name in place of each secret and resource, so that an expectation can compare it.
fn by_name(value: &Value) -> Value {
    flow_ir::with_stack(|| match value {
        Value::Secret(_) | Value::Resource(_) => Value::from_json(&value.to_json()),
        Value::List(items) => Value::list(items.iter().map(by_name)),
        Value::Record(fields) => Value::record(fields.iter().map(|(key, item)| (key.clone(), by_name(item)))),
        other => other.clone(),
    })
}
