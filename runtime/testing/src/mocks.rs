//! A test's mocks, as answers waiting for their calls, and the calls that its expectations ask about.

use std::cell::{Cell, RefCell};

use flow_ir::{Port, Probe, Target, Test, Value};

pub struct Script {
    answers: Vec<Answers>,
    /// Only for the targets of `callsOf`.
    calls: Vec<(Target, RefCell<Vec<Value>>)>,
}

struct Answers {
    target: Target,
    given: Vec<(Port, Value)>,
    used: Cell<usize>,
}

impl Script {
    /// `values` has one for each of the test's mocks.
    pub fn new(test: &Test, values: Vec<Value>) -> Script {
        let mut answers: Vec<Answers> = Vec::new();
        for (mock, value) in test.mocks.iter().zip(values) {
            let answer = (mock.port.clone(), value);
            match answers.iter_mut().find(|answers| answers.target == mock.target) {
                Some(answers) => answers.given.push(answer),
                None => answers.push(Answers { target: mock.target.clone(), given: vec![answer], used: Cell::new(0) }),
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
        if let Some((_, calls)) = self.calls.iter().find(|(watched, _)| watched == target) {
            calls.borrow_mut().push(by_name(&input()));
        }
        self.answers.iter().find(|answers| answers.target == *target)?.next()
    }

    pub fn calls_of(&self, target: &Target) -> Value {
        let calls = self.calls.iter().find(|(watched, _)| watched == target);
        Value::list(calls.map(|(_, calls)| calls.borrow().clone()).unwrap_or_default())
    }
}

impl Answers {
    /// The last one repeats.
    fn next(&self) -> Option<(Port, Value)> {
        self.given.get(self.used.replace(self.used.get() + 1)).or(self.given.last()).cloned()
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
