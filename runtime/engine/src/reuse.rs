//! Which old outcomes a new log must not take over: those that made a run fail, and those that `--from` names.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use flow_ir::{Action, Graph, Key, Name, Program};
use flow_machine::{Outcome, Res};
use flow_protocol::{Answer, ErrorType, FlowError, McpReply};
use rusqlite::Connection;

use crate::fingerprint::Fingerprint;
use crate::journal::Stored;
use crate::journal::entries::{self, Direction, Entry};

/// The outcomes that led straight to the run's `error`. A run ends on an outcome, so they are found from the end.
pub(crate) fn blamed(db: &Connection, run: i64, error: &FlowError) -> Stored<Vec<Fingerprint>> {
    let mut blamed = Vec::new();
    let mut last: Option<(String, String, bool)> = None;
    let no_fault_of_a_reply =
        matches!(error.error_type, ErrorType::BudgetExceeded | ErrorType::RunTimeout | ErrorType::Conflict);
    let _ = entries::scan(db, run, Direction::Backwards, |entry| {
        let (node, scope, call_failed) =
            last.get_or_insert_with(|| (entry.node.clone(), scope_of(&entry), is_failure(&entry.outcome)));
        if entry.fingerprint.is_none() || !is_within(&entry.node, node) {
            return ControlFlow::Continue(());
        }
        let unusable = !no_fault_of_a_reply && error.node.as_ref() == Some(&entry.node);
        let to_blame = match &entry.outcome {
            // Each attempt, and the waits between them.
            outcome if *call_failed => {
                (is_failure(outcome) || *outcome == Outcome::Elapsed) && scope_of(&entry) == *scope
            }
            Outcome::Elapsed => error.error_type == ErrorType::ApprovalTimeout && blamed.is_empty(),
            // A reply that did not fit its type, and the repairs. An agent's earlier rounds asked for tools.
            Outcome::Answer(Answer::Model(reply)) => {
                unusable && (blamed.is_empty() || reply.message.tool_calls.is_empty())
            }
            Outcome::Answer(Answer::Http(_) | Answer::Tool(_)) => unusable && blamed.is_empty() && scope == node,
            _ => false,
        };
        if !to_blame {
            return ControlFlow::Break(());
        }
        blamed.extend(entry.fingerprint);
        ControlFlow::Continue(())
    })?;
    Ok(blamed)
}

fn is_failure(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed(_) | Outcome::Answer(Answer::Tool(McpReply { is_error: true, .. })))
}

/// The key without its attempts and its number.
fn scope_of(entry: &Entry) -> String {
    let scope = entry.key.split('#').next().unwrap_or_default();
    let mut parts = scope.split('~');
    let first = parts.next();
    first.into_iter().chain(parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))).collect()
}

fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// A node, and every node that waits for it or for a node around it.
pub(crate) struct Downstream {
    /// For each step of the node's path, its name and the nodes of that graph that wait for it.
    levels: Vec<(Name, BTreeSet<Name>)>,
}

impl Downstream {
    /// `path` is a node's name, or a dotted path into bodies and sub-flows.
    pub fn of(program: &Program, flow: &Key, path: &str) -> Res<Downstream> {
        let graph_of = |flow: &Key| program.flows.get(flow).map(|flow| &flow.graph);
        let mut graph = graph_of(flow);
        let mut levels = Vec::new();
        for name in path.split('.') {
            let nodes = graph.map_or(&[][..], |graph: &Graph| &graph.nodes);
            let Some(index) = nodes.iter().position(|node| *node.name == *name) else {
                let names: Vec<&str> = nodes.iter().map(|node| &*node.name).collect();
                let choices = if names.is_empty() { "no nodes".to_owned() } else { names.join(", ") };
                let message = format!("there is no node `{path}`: in place of `{name}` there are {choices}");
                return Err(FlowError::new(ErrorType::NotFound, message));
            };
            let mut dependents = vec![Vec::new(); nodes.len()];
            for (later, node) in nodes.iter().enumerate() {
                for earlier in &node.waits_for {
                    dependents.get_mut(*earlier as usize).into_iter().for_each(|list| list.push(later));
                }
            }
            let (mut later, mut pending) = (BTreeSet::new(), vec![index]);
            while let Some(index) = pending.pop() {
                pending.extend(dependents[index].iter().filter(|next| later.insert(nodes[**next].name.clone())));
            }
            levels.push((nodes[index].name.clone(), later));
            graph = match &nodes[index].action {
                Action::Flow { flow, .. } => graph_of(flow),
                action => action.body(),
            };
        }
        Ok(Downstream { levels })
    }

    /// `node` is a path from a run, such as `notes[3].note`.
    pub fn holds(&self, node: &str) -> bool {
        let mut names = node.split('.').map(|step| step.split('[').next().unwrap_or(step));
        for (on_path, later) in &self.levels {
            match names.next() {
                Some(name) if name == &**on_path => {}
                Some(name) => return later.contains(name),
                None => return false,
            }
        }
        true
    }
}
