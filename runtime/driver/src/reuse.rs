//! Reuse: answering a new log's commands with the outcomes of an old log, so that no call is paid for twice.
//!
//! A [replay](crate::Replay) needs the same commands in the same order. Reuse does not, so it serves when a failed run
//! is resumed, when a run is started with `--reuse`, and when this version of Flow cannot replay a log.
//!
//! Each outcome of the old log becomes a [`Reusable`], filed under its command's fingerprint. The new log starts empty.
//! For each command, the driver first asks [`crate::Adapter::find_reusable`]. An outcome that is found is recorded in
//! the new log like any other, so that log can be replayed by itself. Any other command is carried out as usual.
//!
//! Two sets of outcomes are left out, or the new log would only repeat the old one:
//!
//! - those that made the run fail, which [`blamed`] finds;
//! - those of the node that `--from` names and of all that waits for it, which [`Downstream`] finds.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_ir::{Action, Graph, Key, Name, Program};
use flow_machine::{Outcome, Res, Start, Work};
use flow_protocol::{Answer, ErrorType, FlowError, McpReply};
use serde::{Deserialize, Serialize};

use crate::{Entries, Entry, Fingerprint, Replay, fingerprint};

/// An outcome from an earlier log. Temporal's histories hold its serde form.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reusable {
    pub fingerprint: Fingerprint,
    pub node: Arc<str>,
    pub outcome: Outcome,
    /// When it came, if that was in a log of the same run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_unix_ms: Option<i64>,
}

/// The outcomes that led straight to a run's error. A run ends on an outcome, so this reads its log from the end.
pub fn blamed(error: &FlowError, backwards: Entries) -> Vec<Fingerprint> {
    let mut blamed = Vec::new();
    // The node and the scope of the last outcome, and whether its call failed.
    let mut last = None;
    for entry in backwards.filter(|entry| !Work::is_key(&entry.key)) {
        let Entry { key, node, fingerprint, outcome, .. } = &entry;
        let (last_node, scope, call_failed) =
            &*last.get_or_insert_with(|| (node.to_string(), scope_of(key), is_failure(outcome)));
        if fingerprint.is_none() || !is_within(node, last_node) {
            continue;
        }
        let no_fault_of_a_reply =
            matches!(error.error_type, ErrorType::BudgetExceeded | ErrorType::RunTimeout | ErrorType::Conflict);
        let failed_here = error.node.as_deref() == Some(&**node);
        let unusable = !no_fault_of_a_reply && failed_here;
        let to_blame = match outcome {
            // A job that is over is submitted anew.
            _ if failed_here && error.is_of_ended_job() => true,
            // Each attempt, and the waits between them.
            _ if *call_failed => (is_failure(outcome) || *outcome == Outcome::Elapsed) && scope_of(key) == *scope,
            Outcome::Elapsed => error.error_type == ErrorType::ApprovalTimeout && blamed.is_empty(),
            // A reply that did not fit its type, and the repairs. An agent's earlier rounds asked for tools.
            Outcome::Answer(Answer::Model(reply)) => {
                unusable && (blamed.is_empty() || reply.message.tool_calls.is_empty())
            }
            Outcome::Answer(Answer::Sql(reply)) if reply.is_committed => false,
            Outcome::Answer(Answer::Http(_) | Answer::Sql(_) | Answer::Exec(_) | Answer::Tool(_)) => {
                unusable && blamed.is_empty() && scope == last_node
            }
            _ => false,
        };
        if !to_blame {
            break;
        }
        blamed.extend(*fingerprint);
    }
    blamed
}

/// The first release gave answers from stores other fingerprints than those that are looked for now. This gives each
/// such entry's position in the log, its old fingerprint and its new one.
pub fn outdated_fingerprints(start: Start, log: Entries) -> Vec<(usize, Fingerprint, Fingerprint)> {
    let (id_prefix, mut position, mut outdated) = (start.id_prefix.clone(), 0, Vec::new());
    Replay::new(start).apply_all(log, |_, command, entry| {
        if let Outcome::Answer(Answer::Store(_)) = entry.outcome
            && let Some((old, new)) = entry.fingerprint.zip(fingerprint(command, &id_prefix))
            && old != new
        {
            outdated.push((position, old, new));
        }
        position += 1;
    });
    outdated
}

fn is_failure(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed(_) | Outcome::Answer(Answer::Tool(McpReply { is_error: true, .. })))
}

/// The key without its attempts and its number.
fn scope_of(key: &str) -> String {
    let scope = key.split('#').next().unwrap_or_default();
    let mut parts = scope.split('~');
    let first = parts.next();
    first.into_iter().chain(parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))).collect()
}

fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// A node, and every node that waits for it or for a node around it.
pub struct Downstream {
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
