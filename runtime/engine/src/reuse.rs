//! Which old outcomes a new log must not take over: those that made a run fail, and those that `--from` names.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use flow_ir::{Action, Graph, Key, Name, Program};
use flow_machine::{Machine, Outcome, Res, Start, Work};
use flow_protocol::{Answer, ErrorType, FlowError, McpReply};
use rusqlite::Connection;

use crate::fingerprint::{self, Fingerprint};
use crate::journal::entries::{self, Direction, Entry};
use crate::journal::{Stored, runs};
use crate::replay::replay;

/// Finds the outcomes that led straight to a run's error. A run ends on an outcome, so they are found from the end.
pub struct Blame<'a> {
    error: &'a FlowError,
    /// The node and the scope of the last outcome, and whether its call failed.
    last: Option<(String, String, bool)>,
    pub blamed: Vec<Fingerprint>,
}

impl<'a> Blame<'a> {
    pub fn new(error: &'a FlowError) -> Blame<'a> {
        Blame { error, last: None, blamed: Vec::new() }
    }

    /// Takes the log backwards, until it breaks off.
    pub fn visit(
        &mut self,
        key: &str,
        node: &str,
        fingerprint: Option<Fingerprint>,
        outcome: &Outcome,
    ) -> ControlFlow<()> {
        if Work::is_key(key) {
            return ControlFlow::Continue(());
        }
        let Blame { error, last, blamed } = self;
        let (last_node, scope, call_failed) =
            last.get_or_insert_with(|| (node.to_owned(), scope_of(key), is_failure(outcome)));
        if fingerprint.is_none() || !is_within(node, last_node) {
            return ControlFlow::Continue(());
        }
        let no_fault_of_a_reply =
            matches!(error.error_type, ErrorType::BudgetExceeded | ErrorType::RunTimeout | ErrorType::Conflict);
        let failed_here = error.node.as_deref() == Some(node);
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
            Outcome::Answer(Answer::Http(_) | Answer::Tool(_)) => unusable && blamed.is_empty() && scope == last_node,
            _ => false,
        };
        if !to_blame {
            return ControlFlow::Break(());
        }
        blamed.extend(fingerprint);
        ControlFlow::Continue(())
    }
}

pub(crate) fn blamed(db: &Connection, run: i64, error: &FlowError) -> Stored<Vec<Fingerprint>> {
    let mut blame = Blame::new(error);
    let visit = |entry: Entry| blame.visit(&entry.key, &entry.node, entry.fingerprint, &entry.outcome);
    let _ = entries::scan(db, run, Direction::Backwards, visit)?;
    Ok(blame.blamed)
}

/// Gives the first release's answers from stores the fingerprints that are looked for now, before they become seeds.
pub(crate) fn renew_fingerprints(db: &Connection, run: i64, except: &[Fingerprint]) -> Stored<()> {
    let mut is_old = false;
    let _ = entries::scan(db, run, Direction::Forwards(0), |entry| {
        let Outcome::Answer(Answer::Store(reply)) = &entry.outcome else { return ControlFlow::Continue(()) };
        is_old = reply.is_of_first_release();
        ControlFlow::Break(())
    })?;
    if !is_old {
        return Ok(());
    }
    let (start, mut renewed) = (runs::start_of(db, &runs::with_number(db, run)?)?, Vec::new());
    let seed = start.seed.clone();
    replay(db, run, &seed, &mut Machine::start(Start { takes_turns: false, ..start }), |_, command, entry| {
        let is_kept = entry.fingerprint.is_some_and(|old| !except.contains(&old));
        if is_kept && matches!(entry.outcome, Outcome::Answer(Answer::Store(_))) {
            renewed.push((fingerprint::of(command, &seed), entry.seq));
        }
    })?;
    for (fingerprint, seq) in renewed {
        let update = "UPDATE entries SET fingerprint = ? WHERE run = ? AND seq = ?";
        db.prepare_cached(update)?.execute((fingerprint, run, seq))?;
    }
    Ok(())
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
