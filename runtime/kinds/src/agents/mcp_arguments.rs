//! An MCP tool's arguments, held to its JSON Schema.

use flow_ir::{Program, with_stack};
use flow_reply::{Problem, Problems, Reader, same_word};
use jsonschema::error::{ValidationError, ValidationErrorKind};

use super::mcp::McpTool;
use crate::declared::*;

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
pub(super) fn read(program: &Program, tool: &McpTool, given: &Json, bound: &Record) -> Result<Record, Problems> {
    let schema = &tool.described.input_schema;
    let given = match program.edition.is_first() {
        true => Value::from_json(given),
        false => Value::from_json(&coerce(&Reader { program, files: &[] }, given, &cases([schema], schema), schema)),
    };
    let Value::Record(given) = given else { return Err(Problems::whole("expected an object")) };
    let given = without_needless_nulls(&given, schema);
    let mut arguments: Record = given.into_iter().filter(|(name, _)| !bound.contains_key(name)).collect();
    let json = Value::Record(arguments.clone().into()).to_json();
    arguments.extend(without_needless_nulls(bound, schema));
    let Some(validator) = tool.validator.get_or_init(|| jsonschema::validator_for(schema).ok()) else {
        return Ok(arguments);
    };
    let is_bound = |error: &ValidationError| {
        matches!(error.kind(), ValidationErrorKind::Required { property }
            if path_of(error).is_empty() && property.as_str().is_some_and(|name| bound.contains_key(name)))
    };
    schema_problems(validator.iter_errors(&json).filter(|error| !is_bound(error)))?;
    Ok(arguments)
}

/// Fails if a validator found any errors.
pub(crate) fn schema_problems<'a>(errors: impl Iterator<Item = ValidationError<'a>>) -> Result<(), Problems> {
    let mut problems = Vec::from_iter(
        errors.map(|error| Problem { path: path_of(&error), message: error.masked_with("the value").to_string() }),
    );
    // The validator's order is not one that a replay can count on.
    problems.sort_by(|a, b| (&a.path, &a.message).cmp(&(&b.path, &b.message)));
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
}

fn path_of(error: &ValidationError) -> String {
    error.instance_path().as_str().trim_start_matches('/').replace('/', ".")
}

/// The value in the form that its schemas ask for, where it says the same in another, as `"3"` does for 3. What does not
/// fit is left for the validator to name.
fn coerce(reader: &Reader, json: &Json, schemas: &[&Json], root: &Json) -> Json {
    with_stack(|| match json {
        _ if schemas.is_empty() => json.clone(),
        Json::Object(fields) => {
            let declared = || schemas.iter().filter_map(|schema| schema["properties"].as_object()).flatten();
            let others = || schemas.iter().filter_map(|schema| schema.get("additionalProperties"));
            let is_open = others().any(|schema| *schema != false);
            let field = |(key, value): (&String, &Json)| {
                let is_free = !is_open && declared().all(|(name, _)| name != key);
                let mut alike = declared().map(|(name, _)| name).filter(|name| is_free && same_word(name, key));
                let meant =
                    alike.next().filter(|name| alike.all(|other| other == *name) && !fields.contains_key(*name));
                let name = meant.unwrap_or(key);
                let mut own = Vec::from_iter(schemas.iter().filter_map(|schema| schema["properties"].get(name)));
                if own.is_empty() {
                    own.extend(others());
                }
                (name.clone(), coerce(reader, value, &cases(own, root), root))
            };
            Json::Object(fields.iter().map(field).collect())
        }
        Json::Array(items) => {
            let lists = schemas.iter().filter(|schema| schema.get("prefixItems").is_none());
            let schemas = cases(lists.filter_map(|schema| schema.get("items")), root);
            items.iter().map(|item| coerce(reader, item, &schemas, root)).collect()
        }
        // A number that fits keeps its digits.
        Json::Number(_) if schemas.iter().any(|schema| type_names(schema).any(|name| name == "number")) => json.clone(),
        _ => match outer_type(schemas).and_then(|ty| reader.fit(json, &ty).ok()).map(|value| value.to_json()) {
            Some(inner @ (Json::Object(_) | Json::Array(_))) => coerce(reader, &inner, schemas, root),
            Some(scalar) => scalar,
            None => json.clone(),
        },
    })
}

fn type_names(schema: &Json) -> impl Iterator<Item = &str> {
    schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Json::as_str)
}

/// What the schemas allow, with any JSON inside a list or an object. `None` if one of them allows anything.
fn outer_type(schemas: &[&Json]) -> Option<Type> {
    let mut types = Vec::new();
    for schema in schemas {
        let literals = Vec::from_iter(schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")));
        for literal in &literals {
            types.push(match literal {
                Json::String(text) => Type::StringLiteral(text.as_str().into()),
                Json::Number(number) => number.as_i64().map_or(Type::Float(None), Type::IntLiteral),
                Json::Bool(truth) => Type::BoolLiteral(*truth),
                _ => Type::Null,
            });
        }
        if !literals.is_empty() {
            continue;
        }
        if ["type", "$ref", "anyOf", "oneOf", "allOf"].iter().all(|keyword| schema.get(keyword).is_none()) {
            return None;
        }
        for name in type_names(schema) {
            types.push(match name {
                "string" => Type::String,
                "integer" => Type::Int(None),
                "number" => Type::Float(None),
                "boolean" => Type::Bool,
                "array" => Type::list(Type::Json),
                "object" => Type::Map(Type::Json.into()),
                _ => Type::Null,
            });
        }
    }
    if types.len() > 1 { Some(Type::Union(types.into())) } else { types.pop() }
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
