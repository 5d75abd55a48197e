//! The JSON about a run that the API and the command line have in common.

use flow_effects::Progress;
use flow_ir::with_stack;
use flow_machine::event_json;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::{Approval, History, Step, Summary, Verdict, unix_ms};

/// RFC 3339, in UTC.
pub fn time(unix_ms: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(unix_ms).unwrap_or(Timestamp::MAX))
}

/// `flow` is the name that the run's flow goes by.
pub fn summary(run: &Summary, flow: &str) -> Json {
    json!({
        "id": run.id,
        "status": run.status.name(),
        "flow": flow,
        "file": run.source,
        "startedAt": time(run.created_unix_ms),
        "updatedAt": time(run.updated_unix_ms),
        "totalTokens": run.tokens,
        "costUsd": run.cost_usd,
    })
}

pub fn approval_status(approval: &Approval) -> &'static str {
    match &approval.verdict {
        None => "waiting",
        Some(Verdict::Expired) => "expired",
        Some(Verdict::Decided(decision)) if decision.approved => "approved",
        Some(Verdict::Decided(_)) => "rejected",
    }
}

pub fn approval(approval: &Approval) -> Json {
    let decision = if let Some(Verdict::Decided(decision)) = &approval.verdict { Some(decision) } else { None };
    json!({
        "id": approval.question.id,
        "status": approval_status(approval),
        "node": approval.node,
        "message": approval.question.message,
        "details": approval.question.details,
        "deadline": time(approval.question.deadline_unix_ms),
        "by": decision.map(|decision| &decision.by),
        "comment": decision.map(|decision| &decision.comment),
    })
}

/// Without its values, and without the steps inside it.
pub fn step(step: &Step) -> Json {
    json!({
        "path": step.path,
        "name": step.name,
        "kind": Some(&step.kind).filter(|kind| !kind.is_empty()),
        "status": step.state,
        "port": step.port,
        "startedAt": time(step.started_unix_ms),
        "elapsedMs": step.elapsed_ms,
        "usage": step.spend.to_value().to_json(),
        "error": step.error,
    })
}

/// The steps inside the one at `parent`, each as `describe` gives it for its index, and with those inside it.
pub fn steps(history: &History, parent: usize, describe: &dyn Fn(usize) -> Json) -> Json {
    let children = history.steps[parent].children.iter().map(|&index| {
        let mut json = describe(index);
        json["steps"] = with_stack(|| steps(history, index, describe));
        json
    });
    children.collect()
}

/// News from a call in flight, as an event.
pub fn progress(run: &str, node: &str, scope: &str, progress: &Progress) -> Option<Json> {
    let (name, fields) = match progress {
        Progress::Token(text) => ("node.token", json!({ "text": text })),
        Progress::Retry { attempt, wait_ms, error } => {
            ("model.retrying", json!({ "attempt": attempt + 1, "waitMs": wait_ms, "error": error.to_json() }))
        }
        Progress::Fallback { model, error } => ("model.fallback", json!({ "model": model, "error": error.to_json() })),
        Progress::Download { .. } => return None,
    };
    Some(event_json(name, run, node, scope, unix_ms(), fields))
}
