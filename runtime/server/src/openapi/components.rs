//! The schemas of the shapes that `shapes.rs` and `report.rs` write.

use flow_engine::Status;
use serde_json::{Map, Value as Json, json};

use crate::limits::{MAX_BY_CHARACTERS, MAX_COMMENT_CHARACTERS};
use crate::schema::file_output;

type Field = (&'static str, Json);

pub(super) fn schema_ref(name: &str) -> Json {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

pub(super) fn list_of(name: &str) -> Json {
    array(schema_ref(name))
}

pub(super) fn or_null(schema: Json) -> Json {
    json!({ "anyOf": [schema, { "type": "null" }] })
}

pub(super) fn text() -> Json {
    typed("string")
}

pub(super) fn status() -> Json {
    one_of(&Status::ALL.map(Status::name))
}

/// Every field is always there.
pub(super) fn object(fields: impl IntoIterator<Item = Field>) -> Json {
    let properties: Map<_, _> = fields.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    json!({ "type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties })
}

fn typed(name: &str) -> Json {
    json!({ "type": name })
}

fn array(items: Json) -> Json {
    json!({ "type": "array", "items": items })
}

fn one_of(names: &[&str]) -> Json {
    json!({ "type": "string", "enum": names })
}

fn time() -> Json {
    json!({ "type": "string", "format": "date-time" })
}

fn texts<const N: usize>(names: [&'static str; N]) -> impl Iterator<Item = Field> {
    names.into_iter().map(|name| (name, text()))
}

fn summary() -> impl Iterator<Item = Field> {
    texts(["id", "flow", "file"]).chain([
        ("status", status()),
        ("startedAt", time()),
        ("updatedAt", time()),
        ("totalTokens", or_null(typed("integer"))),
        ("costUsd", or_null(typed("number"))),
    ])
}

pub(super) fn run(output: Json) -> Json {
    object(summary().chain([
        ("input", typed("object")),
        ("output", output),
        ("error", or_null(schema_ref("Error"))),
        ("approvals", list_of("Approval")),
    ]))
}

fn flow() -> Json {
    let param = texts(["name", "type"]).chain([("required", typed("boolean")), ("description", or_null(text()))]);
    object(texts(["name", "file"]).chain([
        ("description", or_null(text())),
        ("params", array(object(param))),
        ("input", typed("object")),
        ("output", typed("object")),
        ("schedules", array(object(texts(["name", "cron", "timezone"])))),
    ]))
}

fn approval() -> Json {
    object(texts(["id", "run", "flow", "node", "message"]).chain([
        ("status", one_of(&["waiting", "approved", "rejected", "expired"])),
        ("details", json!({})),
        ("deadline", time()),
        ("by", or_null(text())),
        ("comment", or_null(text())),
    ]))
}

fn step() -> Json {
    let mut step = object(texts(["path", "name"]).chain([
        ("index", typed("integer")),
        ("kind", or_null(text())),
        ("status", or_null(one_of(&["unfinished", "succeeded", "failed", "skipped", "cancelled"]))),
        ("port", or_null(text())),
        ("startedAt", time()),
        ("elapsedMs", or_null(typed("integer"))),
        ("usage", schema_ref("Usage")),
        ("error", json!({})),
    ]));
    for (name, schema) in [("input", json!({})), ("result", json!({})), ("steps", list_of("Step"))] {
        step["properties"][name] = schema;
    }
    step
}

fn error() -> Json {
    object(texts(["errorType", "message"]).chain([
        ("status", one_of(&["failure"])),
        ("retryable", typed("boolean")),
        ("node", or_null(text())),
        ("details", json!({})),
    ]))
}

pub(super) fn schemas() -> Map<String, Json> {
    let counts = ["promptTokens", "completionTokens", "totalTokens"].map(|name| (name, typed("integer")));
    let short = |most: usize| or_null(json!({ "type": "string", "maxLength": most }));
    let remarks = json!({ "by": short(MAX_BY_CHARACTERS), "comment": short(MAX_COMMENT_CHARACTERS) });
    let schemas = [
        ("Flow", flow()),
        ("Summary", object(summary())),
        ("Run", run(json!({}))),
        ("Approval", approval()),
        ("Decision", json!({ "type": "object", "properties": remarks, "additionalProperties": false })),
        ("Step", step()),
        ("Usage", object(counts.into_iter().chain([("costUsd", or_null(typed("number")))]))),
        ("File", file_output()),
        ("Error", error()),
    ];
    schemas.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect()
}
