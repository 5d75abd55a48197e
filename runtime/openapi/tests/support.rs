use flow_compiler::schema::{operation_fields, operation_result};
use flow_ir::{Api, Type};
use flow_openapi::Document;
use serde_json::{Value as Json, json};
use url::Url;

pub fn try_read(bytes: &[u8]) -> Result<Document, String> {
    let location = Url::parse("file:///project/api.yaml").unwrap();
    flow_openapi::read(&location, &mut |url| {
        if *url == location { Ok(bytes.to_vec()) } else { Err("no such file".into()) }
    })
}

pub fn read(text: &str) -> Document {
    try_read(text.as_bytes()).unwrap()
}

/// An operation's fields, as a record.
pub fn fields(api: &Api, name: &str) -> Type {
    Type::Record(operation_fields(&api.operations[name], &|name| api.schemas.get(name).map(|schema| &**schema)))
}

pub fn result(api: &Api, name: &str) -> Type {
    operation_result(&api.operations[name], &|name| api.schemas.get(name).map(|schema| &**schema))
}

/// The type at a path of fields, through lists and optional values.
pub fn at(ty: &Type, path: &str) -> Type {
    match (ty.required(), path.split_once('.').unwrap_or((path, ""))) {
        (_, ("", _)) => ty.clone(),
        (Type::List(item), _) => at(item, path),
        (Type::Record(all), (name, rest)) => at(&all.iter().find(|field| *field.name == *name).expect(name).ty, rest),
        (other, _) => panic!("{other} has no {path}"),
    }
}

/// The types of the schema `It` as a request's body and as a reply.
pub fn both_ways(schemas: Json) -> (Type, Type) {
    let content = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/It" } } });
    let operation = json!({
        "operationId": "op",
        "requestBody": { "required": true, "content": content },
        "responses": { "200": { "content": content } },
    });
    let document =
        json!({ "openapi": "3.1.0", "paths": { "/": { "post": operation } }, "components": { "schemas": schemas } });
    let api = read(&document.to_string()).api;
    (at(&fields(&api, "op"), "body"), at(&result(&api, "op"), "value"))
}
