use flow_ir::Type;
use serde_json::{Map, Value as Json, json};

use crate::support::{at, both_ways};

fn shown(schemas: Json) -> [String; 2] {
    let (request, reply) = both_ways(schemas);
    [request.to_string(), reply.to_string()]
}

fn to(name: &str) -> Json {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn parts(ty: &Type) -> usize {
    1 + ty.parts().map(parts).sum::<usize>()
}

#[test]
fn plain_schemas_have_their_types() {
    let cases = [
        (json!({ "type": "string", "nullable": true }), "string?"),
        (json!({ "type": ["integer", "null"] }), "int?"),
        (json!({ "type": "boolean", "x-nullable": true }), "bool?"),
        (json!({ "type": "string", "enum": ["a", "b"], "nullable": true }), r#"("a" | "b")?"#),
        (json!({ "const": 3 }), "3"),
        (json!({ "type": "string", "enum": [1, 2] }), "string"),
        (json!({ "type": "number", "enum": [0.5, 1] }), "float"),
        (json!({ "items": { "type": "string", "format": "binary" } }), "[string]"),
        (json!({ "items": { "type": "string" } }), "[string]"),
        (json!({ "type": "array", "prefixItems": [{ "type": "string" }], "items": { "type": "integer" } }), "[json]"),
        (json!({ "additionalProperties": { "type": "integer" } }), "map<int>"),
        (json!({ "anyOf": [{ "type": "string" }, { "enum": ["a"] }, { "type": "integer" }] }), "string | int"),
        (json!({ "type": "integer", "minimum": 5, "maximum": 1 }), "int"),
        (json!({ "not": { "type": "string" } }), "json"),
        (json!(true), "json"),
        (to("It"), "json"),
        (to("Missing"), "json"),
    ];
    for (schema, ty) in cases {
        let (request, _) = both_ways(json!({ "It": schema }));
        assert_eq!(request.to_string(), ty, "{schema}");
    }
}

#[test]
fn a_request_and_a_reply_each_have_their_own_fields() {
    let it = json!({ "required": ["id", "password", "age"], "properties": {
        "id": to("Id"),
        "password": { "type": "string", "writeOnly": true },
        "age": { "type": "integer", "minimum": 0 },
        "boss": { "allOf": [to("Name")], "nullable": true },
    } });
    let schemas = json!({ "It": it, "Id": { "type": "integer", "readOnly": true }, "Name": { "type": "string" } });
    assert_eq!(
        shown(schemas),
        ["{ password: string, age: int(0..), boss: string? }", "{ id: int, age: int, boss: string? }"]
    );
}

#[test]
fn a_request_keeps_the_fields_that_an_open_or_extended_schema_does_not_list() {
    for (keyword, value) in [("additionalProperties", json!(true)), ("discriminator", json!("kind"))] {
        let it = json!({ "properties": { "kind": { "type": "string" } }, keyword: value });
        assert_eq!(shown(json!({ "It": it })), ["map<json>", "{ kind: string? }"]);
    }
}

#[test]
fn all_of_joins_fields_and_narrows_them() {
    let base = json!({ "discriminator": "kind", "properties": { "kind": { "type": "string" }, "size": { "type": "number" } } });
    let own = json!({ "properties": { "kind": { "enum": ["box"] }, "size": { "type": "integer" }, "lid": { "type": "boolean" } } });
    let schemas = json!({ "It": { "allOf": [to("Base"), own, { "required": ["kind", "lid"] }] }, "Base": base });
    assert_eq!(shown(schemas), [r#"{ kind: "box", size: int?, lid: bool }"#; 2]);
}

#[test]
fn a_discriminator_tags_each_case() {
    let pet = json!({
        "properties": { "kind": { "type": "string" } },
        "oneOf": [to("Cat"), to("Dog"), to("Eel")],
        "discriminator": { "propertyName": "kind", "mapping": { "cat": "#/components/schemas/Cat" } },
    });
    let schemas = json!({
        "It": pet,
        "Cat": { "allOf": [to("It"), { "properties": { "lives": { "type": "integer" } } }] },
        "Dog": { "properties": { "good": { "type": "boolean" } } },
        "Eel": { "properties": { "kind": { "enum": ["eel"] } } },
    });
    let ty = r#"{ kind: "cat", lives: int? } | { kind: "Dog", good: bool? } | { kind: "eel" }"#;
    assert_eq!(shown(schemas), [ty; 2]);
}

#[test]
fn a_reply_has_one_record_for_cases_that_nothing_tells_apart() {
    let case = |own: &str| json!({ "required": ["id", own], "properties": { "id": { "type": "integer" }, own: { "type": "string" } } });
    let schemas = json!({ "It": { "oneOf": [case("a"), case("b"), { "type": "null" }] } });
    assert_eq!(
        shown(schemas),
        ["({ id: int, a: string } | { id: int, b: string })?", "{ id: int, a: string?, b: string? }?"]
    );
}

#[test]
fn a_recursive_schema_is_written_out_three_times() {
    let it = json!({ "required": ["next"], "properties": { "next": to("It") } });
    assert_eq!(shown(json!({ "It": it })), ["{ next: { next: { next: json } } }"; 2]);
}

#[test]
fn schemas_that_all_reach_each_other_are_exact_near_the_top() {
    let mut schemas = Map::new();
    for own in 0..30 {
        let expandable =
            |other| (format!("to{other}"), json!({ "anyOf": [{ "type": "string" }, to(&format!("S{other}"))] }));
        let mut properties: Map<String, Json> = (0..30).map(expandable).collect();
        properties.insert("details".into(), json!({ "properties": { "address": to("Address") } }));
        schemas.insert(format!("S{own}"), json!({ "properties": properties }));
    }
    schemas.insert("Address".into(), json!({ "properties": { "city": { "type": "string" } } }));
    schemas.insert("It".into(), json!({ "properties": { "data": { "items": to("S0") } } }));
    let (request, reply) = both_ways(schemas.into());
    assert_eq!(at(&reply, "data.details.address.city").to_string(), "string?");
    assert!(parts(&request) < 5_000 && parts(&reply) < 5_000);
}

#[test]
fn schemas_that_double_or_chain_stay_small() {
    let steps: [fn(Json) -> Json; 5] = [
        |next| json!({ "allOf": [next, next] }),
        |next| json!({ "anyOf": [next, next] }),
        |next| json!({ "properties": { "a": next, "b": next } }),
        |next| json!({ "items": next }),
        |next| next,
    ];
    for step in steps {
        let mut schemas: Map<String, Json> =
            (0..400).map(|n| (format!("S{n}"), step(to(&format!("S{}", n + 1))))).collect();
        schemas.insert("It".into(), to("S0"));
        let (request, reply) = both_ways(schemas.into());
        assert!(parts(&request) < 5_000 && parts(&reply) < 5_000);
    }
}
