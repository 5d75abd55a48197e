//! Which nulls are sent. In a flow a field that was left out is `null`, and to a service `null` may mean "erase it".

use flow_ir::{SharedSchemas, schema_reference, with_stack};

use super::text::whole_number;
use crate::declared::*;

/// How many references and unions are followed from one place in a schema, which may refer to itself.
const MAX_CASES: usize = 4096;

/// The value as it is sent. A null field stays only if the schema requires the field and lets it be null, or does not
/// list it at all.
pub(super) fn as_sent(value: &Value, schema: &Json, shared: &SharedSchemas) -> Value {
    prune(value, &cases(vec![schema], shared), shared)
}

fn prune(value: &Value, schemas: &[&Json], shared: &SharedSchemas) -> Value {
    with_stack(|| match value {
        Value::List(items) => {
            let own = cases(schemas.iter().filter_map(|schema| schema.get("items")).collect(), shared);
            Value::list(items.iter().map(|item| prune(item, &own, shared)))
        }
        Value::Record(fields) => Value::record(fields.iter().filter_map(|(name, value)| {
            let mut own = Vec::from_iter(schemas.iter().filter_map(|schema| schema["properties"].get(&**name)));
            let is_listed = !own.is_empty();
            if !is_listed {
                own.extend(schemas.iter().filter_map(|schema| schema.get("additionalProperties")));
            }
            let requires = |schema: &&Json| {
                schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it.as_str() == Some(&**name)))
            };
            if value.is_null() && is_listed && !schemas.iter().any(requires) {
                return None;
            }
            let own = cases(own, shared);
            let is_read_only = own.iter().any(|schema| schema["readOnly"] == true);
            let is_left_out = value.is_null() && is_listed && (is_read_only || !takes_null(&own));
            (!is_left_out).then(|| (name.clone(), prune(value, &own, shared)))
        })),
        other => whole_number(other).map_or_else(|| other.clone(), Value::Int),
    })
}

fn takes_null(schemas: &[&Json]) -> bool {
    let lists =
        |schema: &Json, keyword: &str, item: Json| schema[keyword].as_array().is_some_and(|all| all.contains(&item));
    let says_so = |schema: &&Json| {
        schema["type"] == "null" || lists(schema, "type", "null".into()) || lists(schema, "enum", Json::Null)
    };
    let is_typed = |schema: &&Json| ["type", "enum", "const", "properties"].iter().any(|key| schema.get(key).is_some());
    schemas.iter().any(says_so) || !schemas.iter().any(is_typed)
}

/// The schemas themselves, with all that they refer to or combine.
fn cases<'a>(mut found: Vec<&'a Json>, shared: &'a SharedSchemas) -> Vec<&'a Json> {
    let (mut next, mut followed) = (0, IndexSet::new());
    while let Some(&schema) = found.get(next).filter(|_| found.len() < MAX_CASES) {
        let name = schema_reference(schema).filter(|name| followed.insert(*name));
        found.extend(name.and_then(|name| shared.get(name)).map(|schema| &**schema));
        found.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
        next += 1;
    }
    found
}
