//! An MCP tool's arguments, held to its JSON Schema.

use flow_ir::{Record, Value, with_stack};
use flow_reply::{Problem, Problems};
use jsonschema::error::ValidationErrorKind;
use serde_json::Value as Json;

use super::mcp::McpTool;

/// How many references and unions are followed from one place in a schema, which may refer to itself.
const MAX_CASES: usize = 256;

/// The schema without the arguments that a `toolInstance` fixed.
pub(super) fn without_bound(schema: &Json, bound: &Record) -> Json {
    let mut schema = schema.clone();
    if let Some(Json::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !bound.contains_key(name.as_str()));
    }
    if let Some(Json::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name.as_str().is_none_or(|name| !bound.contains_key(name)));
    }
    schema
}

/// Checks what a caller gave, and adds the fixed arguments. Those are left to the server, since they may be secrets.
pub(super) fn read(tool: &McpTool, given: &Json, bound: &Record) -> Result<Record, Problems> {
    let schema = &tool.described.input_schema;
    let Value::Record(given) = Value::from_json(given) else { return Err(Problems::whole("expected an object")) };
    let mut arguments = without_needless_nulls(&given, schema);
    let json = Value::Record(arguments.clone().into()).to_json();
    arguments.extend(without_needless_nulls(bound, schema));
    let Some(validator) = tool.validator.get_or_init(|| jsonschema::validator_for(schema).ok()) else {
        return Ok(arguments);
    };
    let mut problems = Vec::new();
    for error in validator.iter_errors(&json) {
        let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
        let is_bound = matches!(error.kind(), ValidationErrorKind::Required { property }
            if path.is_empty() && property.as_str().is_some_and(|name| bound.contains_key(name)));
        if !is_bound {
            problems.push(Problem { path, message: error.masked_with("the value").to_string() });
        }
    }
    // The validator's order is not one that a replay can count on.
    problems.sort_by(|a, b| (&a.path, &a.message).cmp(&(&b.path, &b.message)));
    if problems.is_empty() { Ok(arguments) } else { Err(Problems(problems)) }
}

/// Flows and models write `null` for an optional argument, where most servers want it left out.
fn without_needless_nulls(arguments: &Record, schema: &Json) -> Record {
    prune_record(arguments, &cases([schema], schema), schema)
}

fn prune(value: &Value, schemas: &[&Json], root: &Json) -> Value {
    with_stack(|| match value {
        Value::Record(fields) if !schemas.is_empty() => Value::Record(prune_record(fields, schemas, root).into()),
        Value::List(items) if !schemas.is_empty() => {
            let schemas = cases(schemas.iter().filter_map(|schema| schema.get("items")), root);
            Value::list(items.iter().map(|item| prune(item, &schemas, root)))
        }
        other => other.clone(),
    })
}

fn prune_record(fields: &Record, schemas: &[&Json], root: &Json) -> Record {
    let takes_null = |schema: &&Json| {
        schema["type"] == "null" || schema["type"].as_array().is_some_and(|types| types.contains(&"null".into()))
    };
    let kept = fields.iter().filter_map(|(name, value)| {
        let own = cases(schemas.iter().filter_map(|schema| schema["properties"].get(&**name)), root);
        let is_typed = own.iter().any(|schema| schema.get("type").or(schema.get("enum")).is_some());
        let is_needless = value.is_null() && is_typed && !own.iter().any(takes_null);
        (!is_needless).then(|| (name.clone(), prune(value, &own, root)))
    });
    kept.collect()
}

/// The schemas themselves, with all that they refer to or combine.
fn cases<'a>(schemas: impl IntoIterator<Item = &'a Json>, root: &'a Json) -> Vec<&'a Json> {
    let mut found: Vec<&Json> = schemas.into_iter().collect();
    let mut next = 0;
    while let Some(&schema) = found.get(next).filter(|_| found.len() < MAX_CASES) {
        found.extend(schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
        found.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
        next += 1;
    }
    found
}
