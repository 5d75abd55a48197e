//! The schemas that models are shown.

use flow_ir::Type;
use flow_reply::schema;
use serde_json::json;

use crate::types::{named, program, record};

#[test]
fn a_record_keeps_its_order_and_its_doc_comments() {
    let expected = json!({
        "type": "object",
        "properties": {
            "priority": { "type": "string", "enum": ["routine", "urgent"] },
            "summary": { "type": "string", "description": "One sentence." },
        },
        "required": ["priority", "summary"],
        "additionalProperties": false,
    });
    assert_eq!(schema(&named("Triage"), &program()).to_string(), expected.to_string());
}

#[test]
fn optionals_ranges_and_maps() {
    let person = schema(&named("Person"), &program());
    assert_eq!(person["required"], json!(["fullName"]));
    let age = json!({ "anyOf": [{ "type": "integer", "minimum": 0, "maximum": 150 }, { "type": "null" }] });
    assert_eq!(person["properties"]["age"], age);
    assert_eq!(schema(&Type::Int(Some((1, i64::MAX))), &program()), json!({ "type": "integer", "minimum": 1 }));
    let score = json!({ "type": "number", "minimum": 0.0, "maximum": 1.0 });
    assert_eq!(schema(&named("Scores"), &program()), json!({ "type": "object", "additionalProperties": score }));
    assert_eq!(schema(&Type::Json, &program()), json!({}));
}

#[test]
fn a_recursive_type_refers_to_its_definition() {
    let tree = schema(&named("Tree"), &program());
    let reference = json!({ "$ref": "#/$defs/Tree" });
    assert_eq!(tree["properties"]["children"]["items"], reference);
    assert_eq!(tree["$defs"]["Tree"]["properties"]["children"]["items"], reference);
}

#[test]
fn types_that_double_at_each_level_stay_small() {
    let mut program = program();
    for level in 0..60 {
        let next = if level == 59 { Type::INT } else { named(&format!("T{}", level + 1)) };
        program.types.insert(format!("test#T{level}").into(), record([("a", next.clone()), ("b", next)]));
    }
    assert!(schema(&named("T0"), &program).to_string().len() < 200_000);
}
