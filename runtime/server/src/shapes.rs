//! The JSON of the API's answers. `openapi/components.rs` describes the same shapes.

use flow_effects::Progress;
use flow_engine::{Approval, History, RunState, Summary, report};
use flow_ir::{FileRef, Value, key_name};
use flow_machine::{Event, EventKind};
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

pub(crate) fn file_url(file: &FileRef) -> String {
    format!("/files/{}/{}", file.id, segment(file.base_name()))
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
    report::summary(run, catalog.name_of(&run.flow))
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
    let mut json = report::approval(approval);
    (json["run"], json["flow"]) = (json!(run.id), json!(catalog.name_of(&run.flow)));
    json
}

pub(crate) fn steps(history: &History, with_values: bool) -> Json {
    report::steps(history, 0, &|index| step(history, index, with_values))
}

pub(crate) fn step(history: &History, index: usize, with_values: bool) -> Json {
    let step = &history.steps[index];
    let mut json = report::step(step);
    json["index"] = json!(index);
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
    let mut json = report::progress(run, node, scope, progress)?;
    if let Progress::Token(_) = progress {
        json["reset"] = json!(reset);
    }
    Some(json)
}
