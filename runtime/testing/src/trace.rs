//! Watches one run: answers the machine from the mocks, and notes what became of each node.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use flow_ir::{Key, Name, Port, Probe, Program, Record, Target, Value};
use flow_machine::{Event, EventKind, Mocks, Observer, Res, Spend};

use crate::mocks::Script;

pub struct Trace {
    pub script: Script,
    program: Arc<Program>,
    /// The flow that runs at each path.
    flows: RefCell<HashMap<String, Key>>,
    /// How each node of the tested flow's own graph ended.
    endings: RefCell<HashMap<Arc<str>, EventKind>>,
    pub reached: RefCell<HashSet<Reached>>,
    /// A sentence for each mock that sent a `switch` to another port than that of its value.
    pub contradictions: RefCell<BTreeSet<String>>,
}

/// A node that started, or with a port, one that left by it.
#[derive(PartialEq, Eq, Hash)]
pub struct Reached {
    pub flow: Key,
    /// The node's name, after those of the bodies around it.
    pub node: String,
    pub port: Option<Port>,
}

impl Trace {
    pub fn new(script: Script, program: Arc<Program>) -> Trace {
        let (flows, endings, reached, contradictions) = Default::default();
        Trace { script, program, flows, endings, reached, contradictions }
    }

    pub fn read(&self, probe: &Probe, result: &Res<Value>) -> Value {
        let endings = self.endings.borrow();
        match (probe, result) {
            (Probe::Output, Ok(output)) => output.clone(),
            (Probe::Error, Err(error)) => Value::from_json(&error.to_json()),
            (Probe::Output | Probe::Error, _) => Value::Null,
            (Probe::Calls(target), _) => self.script.calls_of(target),
            (Probe::Node(node) | Probe::ErrorOf(node) | Probe::UsageOf(node), _) => match (probe, endings.get(node)) {
                (Probe::Node(_), Some(EventKind::Completed { result, .. })) => result.clone(),
                (Probe::ErrorOf(_), Some(EventKind::Failed { error, .. })) => Value::from_json(&error.to_json()),
                (Probe::UsageOf(_), Some(EventKind::Completed { spend, .. } | EventKind::Failed { spend, .. })) => {
                    spend.to_value()
                }
                (Probe::UsageOf(_), _) => Spend::default().to_value(),
                _ => Value::Null,
            },
        }
    }

    /// The innermost `@destructive` flow around the place at `path`.
    pub fn destructive_around(&self, path: &str) -> Option<Key> {
        let destructive = |key: &Key| self.program.flows.get(key).is_some_and(|flow| flow.signature.destructive);
        self.flows_around(path).map(|(key, _)| key).find(destructive)
    }

    /// Each with the rest of the path inside it, innermost first.
    fn flows_around<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (Key, &'a str)> {
        let cuts = path.rmatch_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..])).chain([("", path)]);
        cuts.filter_map(|(outer, rest)| Some((self.flows.borrow().get(outer)?.clone(), rest)))
    }

    fn reach(&self, path: &str, port: Option<Port>) {
        let Some((flow, inside)) = self.flows_around(path).next() else { return };
        let names: Vec<&str> = names_in(inside).collect();
        self.reached.borrow_mut().insert(Reached { flow, node: names.join("."), port });
    }
}

/// The steps of a path, without the numbers of items and passes.
fn names_in(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter_map(|step| step.split('[').next())
}

impl Mocks for Trace {
    fn answer(&self, scope: &str, target: &Target, input: &Record) -> Option<(Port, Value)> {
        if let Target::Item(key) = target
            && self.program.flows.contains_key(key)
        {
            self.flows.borrow_mut().insert(scope.to_owned(), key.clone());
        }
        // A node also has a name from each flow around it. The longest that has a mock answers.
        let mut names = Vec::new();
        if let Target::Node(_) = target {
            let from = |(flow, inside)| Target::NodeIn(flow, names_in(inside).map(Name::from).collect());
            names.extend(self.flows_around(scope).map(from));
        }
        names.push(target.clone());
        names.iter().for_each(|name| self.script.note(name, || Value::Record(Arc::new(input.clone()))));
        let answer = names.iter().rev().find_map(|name| self.script.next_answer(name))?;
        if let (Port::Case(case), Some(on)) = (&answer.0, input.get("on").map(Value::to_json))
            && on.as_str().map_or_else(|| on.to_string(), str::to_owned) != **case
        {
            let node = Vec::from_iter(names_in(scope)).join(".");
            let sentence = format!("The mock of `{node}` takes the port `{case}`, but the switch is on {on}.");
            self.contradictions.borrow_mut().insert(sentence);
        }
        Some(answer)
    }
}

impl Observer for Trace {
    fn event(&self, Event { node, kind, .. }: Event) {
        match &kind {
            EventKind::Started { .. } => return self.reach(&node, None),
            EventKind::Completed { port, .. } => {
                self.reach(&node, Some(port.clone().map_or(Port::Success, Port::Case)))
            }
            EventKind::Failed { .. } => self.reach(&node, Some(Port::Error)),
            _ => return,
        }
        if !node.contains('.') {
            self.endings.borrow_mut().insert(node, kind);
        }
    }
}
