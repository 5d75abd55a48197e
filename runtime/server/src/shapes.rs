//! The JSON of the API's answers. `openapi/components.rs` describes the same shapes.

use flow_effects::Progress;
use flow_engine::{Approval, History, RunState, Summary, Verdict, unix_ms};
use flow_ir::{FileRef, Value, key_name, with_stack};
use flow_machine::{Clock, Event, EventKind};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use crate::catalog::{Catalog, Served};
use crate::schema::{Side, standalone};

/// One part of a URL's path.
pub(crate) fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn run_url(id: &str) -> String {
    format!("/runs/{}", segment(id))
}

pub(crate) fn base_name(file: &FileRef) -> &str {
    file.name.rsplit('/').next().unwrap_or_default()
}

pub(crate) fn file_url(file: &FileRef) -> String {
    format!("/files/{}/{}", file.id, segment(base_name(file)))
}

fn time(unix_ms: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(unix_ms).unwrap_or(Timestamp::MAX))
}

pub(crate) fn file(file: &FileRef) -> Json {
    json!({ "id": file.id, "name": file.name, "mediaType": file.media_type, "size": file.size, "url": file_url(file) })
}

pub(crate) fn value(value: &Value) -> Json {
    value.to_json_with(&mut |part| if let Value::File(it) = part { Some(file(it)) } else { None })
}

pub(crate) fn flow(served: &Served) -> Json {
    let params = served.params.iter().map(|param| {
        let required = param.default.is_none();
        json!({ "name": param.name, "type": param.ty.to_string(), "required": required, "description": param.doc })
    });
    let schedules = served.program.schedules.iter().filter(|schedule| schedule.flow == served.key);
    let schedules = schedules.map(|it| json!({ "name": key_name(&it.key), "cron": it.cron, "timezone": it.timezone }));
    json!({
        "name": served.name,
        "file": served.source,
        "description": served.flow.signature.doc,
        "params": params.collect::<Json>(),
        "input": standalone(served, Side::Input),
        "output": standalone(served, Side::Output),
        "schedules": schedules.collect::<Json>(),
    })
}

pub(crate) fn summary(catalog: &Catalog, run: &Summary) -> Json {
    json!({
        "id": run.id,
        "status": run.status.name(),
        "flow": catalog.name_of(&run.flow),
        "file": run.source,
        "startedAt": time(run.created_unix_ms),
        "updatedAt": time(run.updated_unix_ms),
        "totalTokens": run.tokens,
        "costUsd": run.cost_usd,
    })
}

/// A run's `output` and its `error`.
pub(crate) fn ending(run: &RunState) -> (Json, Json) {
    match &run.result {
        Some(Ok(output)) => (value(output), Json::Null),
        Some(Err(error)) => (Json::Null, error.to_json()),
        None => (Json::Null, Json::Null),
    }
}

pub(crate) fn run(catalog: &Catalog, run: &RunState) -> Json {
    let mut json = summary(catalog, &run.summary);
    json["input"] = value(&Value::Record(run.arguments.clone().into()));
    (json["output"], json["error"]) = ending(run);
    json["approvals"] = run.approvals.iter().map(|it| approval(catalog, &run.summary, it)).collect();
    json
}

pub(crate) fn approval(catalog: &Catalog, run: &Summary, approval: &Approval) -> Json {
    let (status, decision) = match &approval.verdict {
        None => ("waiting", None),
        Some(Verdict::Expired) => ("expired", None),
        Some(Verdict::Decided(decision)) => (if decision.approved { "approved" } else { "rejected" }, Some(decision)),
    };
    json!({
        "id": approval.question.id,
        "run": run.id,
        "flow": catalog.name_of(&run.flow),
        "node": approval.node,
        "status": status,
        "message": approval.question.message,
        "details": approval.question.details,
        "deadline": time(approval.question.deadline_unix_ms),
        "by": decision.map(|decision| &decision.by),
        "comment": decision.map(|decision| &decision.comment),
    })
}

/// The steps inside the one at `parent`, each with those inside it.
pub(crate) fn steps(history: &History, parent: usize, with_values: bool) -> Json {
    let children = history.steps[parent].children.iter().map(|&index| {
        let mut json = step(history, index, with_values);
        json["steps"] = with_stack(|| steps(history, index, with_values));
        json
    });
    children.collect()
}

pub(crate) fn step(history: &History, index: usize, with_values: bool) -> Json {
    let step = &history.steps[index];
    let mut json = json!({
        "index": index,
        "path": step.path,
        "name": step.name,
        "kind": Some(&step.kind).filter(|kind| !kind.is_empty()),
        "status": step.state,
        "port": step.port,
        "startedAt": time(step.started_unix_ms),
        "elapsedMs": step.elapsed_ms,
        "usage": step.spend.to_value().to_json(),
        "error": step.error,
    });
    if with_values {
        (json["input"], json["result"]) = (value(&step.input), value(&step.result));
    }
    json
}

/// As `--events` writes it, but each file can be fetched.
pub(crate) fn event(run: &str, event: &Event) -> Json {
    let mut json = event.to_json(run);
    match &event.kind {
        EventKind::Started { input, .. } => json["input"] = value(&Value::Record(input.clone())),
        EventKind::Completed { result, .. } => json["result"] = value(result),
        _ => {}
    }
    json
}

pub(crate) fn progress(run: &str, node: &str, scope: &str, progress: &Progress, reset: bool) -> Option<Json> {
    let (name, fields) = match progress {
        Progress::Token(text) => ("node.token", json!({ "text": text, "reset": reset })),
        Progress::Retry { attempt, wait_ms, error } => {
            ("model.retrying", json!({ "attempt": attempt + 1, "waitMs": wait_ms, "error": error.to_json() }))
        }
        Progress::Fallback { model, error } => ("model.fallback", json!({ "model": model, "error": error.to_json() })),
        Progress::Download { .. } => return None,
    };
    let (clock, kind) = (Clock { unix_ms: unix_ms(), running_ms: 0 }, EventKind::Other { name: name.into(), fields });
    Some(Event { node: node.into(), scope: scope.into(), clock, kind }.to_json(run))
}
