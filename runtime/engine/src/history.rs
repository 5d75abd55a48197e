//! The tree of all that a run did. The journal holds outcomes only, so the rest comes from replaying them.

use std::collections::HashMap;
use std::sync::Arc;

use flow_driver::{Entries, PaidCall, began, spend_of};
use flow_ir::Value;
use flow_machine::{Command, Event, EventKind, Machine, Outcome, Past, Request, Spend, Start};
use flow_protocol::{Answer, Call, Message, Role};
use rusqlite::Connection;
use serde_json::{Value as Json, json};

use crate::journal::{Stored, approvals, earlier, runs};
use crate::replay::with_log;
use crate::watch::Events;
use crate::{RunState, Summary};

pub struct History {
    pub run: RunState,
    pub spend: Spend,
    /// The first is the run itself. Each comes after its parent.
    pub steps: Vec<Step>,
    /// False if this version of Flow cannot replay the whole log, so that steps are missing.
    pub complete: bool,
}

/// A node, an iteration, an agent's round, or a call to a model or a tool.
#[derive(Default)]
pub struct Step {
    pub path: Arc<str>,
    /// The last part of the path.
    pub name: String,
    /// A node's kind, `model` or `tool`. Empty for an iteration or a round.
    pub kind: String,
    /// `None` for an iteration or a round, which only hold other steps, unless it is the iteration that failed.
    pub state: Option<StepState>,
    /// Values share their parts, so a state that each pass of a loop extends is held once.
    pub input: Value,
    pub result: Value,
    pub error: Json,
    /// The named port that it left by.
    pub port: Option<Arc<str>>,
    pub started_unix_ms: i64,
    pub elapsed_ms: Option<u64>,
    pub spend: Spend,
    /// Positions in [`History::steps`].
    pub children: Vec<usize>,
    parent: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum StepState {
    Unfinished,
    Succeeded,
    Failed,
    Skipped,
    Cancelled,
}

struct Tree {
    steps: Vec<Step>,
    /// The latest step at each path: a retry runs a path again.
    by_path: HashMap<Arc<str>, usize>,
    /// The step of each open call, and when this log gave it.
    by_command: HashMap<u64, (usize, i64)>,
    past: Past,
}

impl History {
    /// `earlier` are the calls of earlier logs that this one does not hold.
    pub fn replay(run: RunState, start: Start, log: Entries, earlier: Vec<PaidCall>) -> History {
        let (steps, by_path, past) = (vec![Step::default()], [("".into(), 0)].into(), start.past.clone());
        let mut tree = Tree { steps, by_path, by_command: HashMap::new(), past };
        let (mut replay, events) = Events::watch(start);
        let complete = replay.apply_all(log, |machine, command, entry| {
            tree.catch_up(machine, &events);
            tree.answer(command, entry.ended_unix_ms(), &entry.outcome);
        });
        tree.catch_up(&mut replay.machine, &events);
        let spend = earlier.iter().fold(replay.machine.spend(), |spend, call| spend + call.spend);
        earlier.into_iter().for_each(|call| tree.earlier_call(call));
        History { run, spend, steps: tree.steps, complete }
    }
}

pub(crate) fn read(db: &Connection, run: Summary) -> Stored<History> {
    let (result, approvals) = (runs::result_of(db, &run)?, approvals::all(db, run.num)?);
    let earlier = earlier::all(db, run.num)?;
    with_log(db, &run, |start, log| {
        let state = RunState { summary: run.clone(), arguments: start.input.clone(), result, approvals };
        History::replay(state, start, log, earlier)
    })
}

impl Tree {
    /// Shows a call whose answer the run went on without.
    fn earlier_call(&mut self, call: PaidCall) {
        let PaidCall { fingerprint, scope, model: name, started_unix_ms, ended_unix_ms, spend } = call;
        let (path, kind) = (Arc::<str>::from(scope), "model".to_owned());
        let state = Some(if fingerprint.is_none() { StepState::Failed } else { StepState::Cancelled });
        let elapsed_ms = Some(self.past.elapsed_ms(started_unix_ms, ended_unix_ms));
        let parent = self.at(&path, started_unix_ms);
        let siblings = &self.steps[parent].children;
        let place = siblings.partition_point(|&index| self.steps[index].started_unix_ms <= started_unix_ms);
        let index = self.add(parent, Step { path, name, kind, state, started_unix_ms, elapsed_ms, ..Step::default() });
        self.steps[parent].children[place..].rotate_right(1);
        self.charge(index, spend);
    }

    fn catch_up(&mut self, machine: &mut Machine, events: &Events) {
        events.take().into_iter().for_each(|event| self.note(event));
        let changes = machine.changes();
        for (step, _) in changes.cancelled.iter().filter_map(|command| self.by_command.remove(command)) {
            self.steps[step].state = Some(StepState::Cancelled);
        }
        changes.started.iter().for_each(|command| self.call(command, machine.event_unix_ms(), machine.clock().unix_ms));
    }

    fn add(&mut self, parent: usize, step: Step) -> usize {
        let index = self.steps.len();
        self.steps[parent].children.push(index);
        self.steps.push(Step { parent: Some(parent), ..step });
        index
    }

    /// A new step at `path`.
    fn open(&mut self, path: &Arc<str>, started_unix_ms: i64) -> usize {
        let iterated = path.strip_suffix(']').and_then(|path| path.rsplit_once('[')).map(|(node, _)| node);
        let (parent, name) = match iterated.filter(|node| self.by_path.contains_key(*node)) {
            Some(node) => path.split_at(node.len()),
            None => path.rsplit_once('.').unwrap_or(("", path)),
        };
        let parent = self.at(&parent.into(), started_unix_ms);
        let index =
            self.add(parent, Step { path: path.clone(), name: name.to_owned(), started_unix_ms, ..Step::default() });
        self.by_path.insert(path.clone(), index);
        index
    }

    fn at(&mut self, path: &Arc<str>, unix_ms: i64) -> usize {
        self.by_path.get(path).copied().unwrap_or_else(|| flow_ir::with_stack(|| self.open(path, unix_ms)))
    }

    fn note(&mut self, event: Event) {
        let Event { node, scope, clock, kind } = event;
        if let EventKind::Failed { error, .. } = &kind
            && let Some(iteration) = error.node.as_deref().and_then(|path| iteration_of(&node, path))
        {
            let index = self.at(&iteration.into(), clock.unix_ms);
            self.steps[index].state = Some(StepState::Failed);
            if error.node.as_deref() == Some(iteration) {
                self.steps[index].error = error.to_json();
            }
            self.ended(index, clock.unix_ms);
        }
        let (index, state) = match &kind {
            EventKind::Started { .. } => (self.open(&node, clock.unix_ms), StepState::Unfinished),
            EventKind::Skipped => (self.open(&node, clock.unix_ms), StepState::Skipped),
            EventKind::Completed { .. } => (self.at(&node, clock.unix_ms), StepState::Succeeded),
            EventKind::Failed { .. } => (self.at(&node, clock.unix_ms), StepState::Failed),
            EventKind::Cancelled => (self.at(&node, clock.unix_ms), StepState::Cancelled),
            EventKind::ToolCallStarted(_) => (self.at(&scope, clock.unix_ms), StepState::Unfinished),
            EventKind::ToolCallCompleted { error: None, .. } => (self.at(&scope, clock.unix_ms), StepState::Succeeded),
            EventKind::ToolCallCompleted { .. } => (self.at(&scope, clock.unix_ms), StepState::Failed),
            _ => return,
        };
        let step = &mut self.steps[index];
        step.state = Some(state);
        match kind {
            EventKind::Started { kind, input } => (step.kind, step.input) = (kind.to_string(), Value::Record(input)),
            EventKind::Completed { result, port, .. } => (step.result, step.port) = (result, port),
            EventKind::Failed { error, .. } => step.error = error.to_json(),
            EventKind::ToolCallStarted(call) => (step.kind, step.input) = ("tool".to_owned(), call.arguments),
            EventKind::ToolCallCompleted { result, error, .. } => (step.result, step.error) = (result, json!(error)),
            _ => {}
        }
        if !matches!(state, StepState::Unfinished | StepState::Skipped) {
            self.ended(index, clock.unix_ms);
        }
    }

    /// Sets the step's time, and stretches that of the rounds and iterations around it.
    fn ended(&mut self, index: usize, unix_ms: i64) {
        let mut next = Some(index);
        while let Some(at) = next {
            let step = &mut self.steps[at];
            if at == index || step.state.is_none() {
                step.elapsed_ms = Some(self.past.elapsed_ms(step.started_unix_ms, unix_ms));
            }
            next = step.parent;
        }
    }

    /// Adds `spend` to the step and to all around it.
    fn charge(&mut self, index: usize, spend: Spend) {
        let mut next = Some(index);
        while let Some(at) = next {
            let step = &mut self.steps[at];
            step.spend = step.spend + spend;
            next = step.parent;
        }
    }

    fn call(&mut self, command: &Command, started_unix_ms: i64, given_unix_ms: i64) {
        let (name, input) = match &command.request {
            Request::Call { call: Call::Model(call), .. } => {
                // Only what is new since the model last spoke, so that a long conversation is not shown over and over.
                let spoke = call.messages.iter().rposition(|message| message.role == Role::Assistant);
                let messages = call.messages[spoke.map_or(0, |last| last + 1)..].iter().map(|message| {
                    // An image may be megabytes of base64, so only their number is given.
                    let mut shown = json!(Message { tool_images: Vec::new(), ..Message::clone(message) });
                    if !message.tool_images.is_empty() {
                        shown["toolImages"] = json!(message.tool_images.len());
                    }
                    shown
                });
                let messages = Vec::from_iter(messages);
                let system = call.system.as_ref().filter(|_| spoke.is_none());
                (call.model.name.clone(), json!({ "system": system, "messages": messages }))
            }
            Request::Call { call: Call::Embed(call), .. } => {
                (call.model.name.clone(), json!({ "texts": call.texts.len() }))
            }
            _ => return,
        };
        let input = Value::from_json(&input);
        let parent = self.at(&command.scope, started_unix_ms);
        let (path, kind, state) = (command.scope.clone(), "model".to_owned(), Some(StepState::Unfinished));
        let index = self.add(parent, Step { path, name, kind, state, input, started_unix_ms, ..Step::default() });
        self.by_command.insert(command.id, (index, given_unix_ms));
    }

    fn answer(&mut self, command: &Command, unix_ms: i64, outcome: &Outcome) {
        let Some((index, given_unix_ms)) = self.by_command.remove(&command.id) else { return };
        let step = &mut self.steps[index];
        step.started_unix_ms = began(step.started_unix_ms, given_unix_ms, unix_ms);
        step.state = Some(StepState::Succeeded);
        match outcome {
            Outcome::Answer(Answer::Model(reply)) => {
                step.result = Value::from_json(&json!({
                    "response": reply.message.content,
                    "toolCalls": reply.message.tool_calls,
                    "reasoning": reply.reasoning,
                    "finishReason": reply.finish_reason,
                }));
            }
            Outcome::Failed(error) => (step.state, step.error) = (Some(StepState::Failed), error.to_json()),
            _ => {}
        }
        self.ended(index, unix_ms);
        self.charge(index, spend_of(command, outcome).map(|(_, spend)| spend).unwrap_or_default());
    }
}

/// The path of the item or pass of `node` that `path` is, or lies in.
fn iteration_of<'a>(node: &str, path: &'a str) -> Option<&'a str> {
    let (index, _) = path.strip_prefix(node)?.strip_prefix('[')?.split_once(']')?;
    path.get(..node.len() + index.len() + 2)
}
