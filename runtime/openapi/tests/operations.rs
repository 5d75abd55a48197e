use flow_ir::{Api, ApiFormat, ApiStyle};
use serde_json::json;

use crate::support::{at, fields, read, result};

pub const SWAGGER: &str = r##"
swagger: 2.0
host: forge.example
basePath: /api/v1/
schemes: [http, https]
produces: [application/json]
paths:
  /repos/{owner}/issues:
    parameters:
      - { name: owner, in: path, type: integer }
      - { name: labels, in: query, type: array, items: { type: string } }
    post:
      operationId: create
      summary: Opens an issue
      description: "It starts open.\n\nMore that is left out."
      parameters:
        - { name: owner, in: path, type: string }
        - { name: ids, in: query, type: array, items: { type: integer }, collectionFormat: multi }
        - { name: tags, in: query, type: array, items: { type: string }, collectionFormat: tsv }
        - { name: issue, in: body, required: true, schema: { $ref: "#/definitions/Issue" } }
      responses:
        201: { $ref: "#/responses/Issue" }
        404: { schema: { type: string } }
    put:
      operationId: attach
      parameters:
        - { name: attachment, in: formData, type: file, required: true }
        - { name: note, in: formData, type: string }
      responses:
        200: { schema: { type: file } }
responses:
  Issue: { schema: { $ref: "#/definitions/Issue" } }
definitions:
  Issue: { properties: { number: { type: integer } } }
  Unused: { type: string }
"##;

pub const OPENAPI: &str = r##"
openapi: 3.0.3
servers:
  - url: https://{region}.example:{port}/
    variables: { region: { default: eu }, port: { default: 8443 } }
paths:
  /pets/{id}/{undeclared}#variant:
    post:
      servers: [{ url: /other }]
      parameters:
        - { name: id, in: header, schema: { type: boolean } }
        - { name: id, in: query, style: deepObject, schema: { type: object } }
        - { name: id, in: path, style: matrix, schema: { type: integer } }
        - { name: body, in: query, content: { application/json: { schema: { type: number } } } }
        - { name: key, in: query, required: true, schema: { type: string } }
        - { name: Authorization, in: header, required: true, schema: { type: string } }
        - { name: unused, in: path, schema: { type: string } }
      requestBody:
        content:
          application/xml: { schema: { type: object } }
          application/x-www-form-urlencoded:
            schema: { properties: { tags: { items: { type: string } } } }
            encoding: { tags: { explode: false } }
      responses:
        "200": { content: { text/html: {}, application/hal+json: { schema: { type: integer } } } }
        "204": { description: Nothing }
  /twice:
    get: { operationId: same, responses: { default: { content: { text/csv: {} } } } }
    put: { operationId: same, requestBody: { content: { image/*: {} } } }
components:
  securitySchemes:
    key: { type: apiKey, in: query, name: key }
"##;

fn styles(api: &Api, name: &str) -> Vec<(ApiStyle, bool)> {
    api.operations[name].parameters.iter().map(|parameter| (parameter.style, parameter.explode)).collect()
}

#[test]
fn swagger_has_bodies_forms_and_collection_formats() {
    let document = read(SWAGGER);
    let api = &document.api;
    assert_eq!(document.warnings, [""; 0]);
    assert_eq!(api.server, "https://forge.example/api/v1");
    assert_eq!(Vec::from_iter(api.schemas.keys()), ["Issue"]);
    assert_eq!(api.operations["create"].description, "Opens an issue\n\nIt starts open.");
    assert_eq!(
        fields(api, "create").to_string(),
        "{ owner: string, labels: [string]?, ids: [int]?, tags: [string]?, body: { number: int? } }"
    );
    assert_eq!(
        styles(api, "create"),
        [(ApiStyle::Simple, false), (ApiStyle::Form, false), (ApiStyle::Form, true), (ApiStyle::TabDelimited, false)]
    );
    assert_eq!(result(api, "create").to_string(), "{ status: int, headers: map<string>, value: { number: int? } }");
    assert_eq!(at(&fields(api, "attach"), "body").to_string(), "{ attachment: file, note: string? }");
    assert_eq!(api.operations["attach"].body.as_ref().unwrap().media_type, "multipart/form-data");
    assert_eq!(result(api, "attach").to_string(), "{ status: int, headers: map<string>, file: file }");
    assert!(api.only(&|name| name == "attach").schemas.is_empty());
}

#[test]
fn parameters_that_clash_get_their_place_in_their_name() {
    let (api, name) = (read(OPENAPI).api, "POST /pets/{id}/{undeclared}#variant");
    assert_eq!(
        fields(&api, name).to_string(),
        "{ id: int, undeclared: string | int, idQuery: map<json>?, bodyQuery: float?, key: (string | secret)?, \
         idHeader: bool?, body: { tags: [string]? }? }"
    );
    assert_eq!(
        styles(&api, name)[..4],
        [(ApiStyle::Matrix, false), (ApiStyle::Simple, false), (ApiStyle::DeepObject, true), (ApiStyle::Json, true)]
    );
    let operation = &api.operations[name];
    assert_eq!(operation.path, "/pets/{id}/{undeclared}");
    assert_eq!((api.server.as_str(), operation.server.as_deref()), ("https://eu.example:8443", Some("/other")));
    let body = operation.body.as_ref().unwrap();
    assert_eq!((body.format, body.encoding["tags"].explode), (ApiFormat::Form, false));
    assert_eq!(operation.result.as_ref().unwrap().media_type, "application/hal+json");
    assert_eq!(at(&result(&api, name), "value").to_string(), "int?");
}

#[test]
fn an_id_that_repeats_names_no_operation() {
    let document = read(OPENAPI);
    assert_eq!(document.warnings, ["several operations have the id `same`, so each is named by its method and path"]);
    assert_eq!(at(&result(&document.api, "GET /twice"), "value").to_string(), "string");
    assert_eq!(fields(&document.api, "PUT /twice").to_string(), "{ body: file? }");
}

#[test]
fn an_odd_operation_spoils_no_other() {
    let paths = json!({
        "/open/{brace": { "get": {} },
        "/list": { "get": [1], "put": { "parameters": [7, { "$ref": "#/loop" }, { "name": "a\r\nb", "in": "header" }] } },
        "/gone": { "$ref": "#/nowhere" },
        "@evil.example/{key+}?uploads&part={part}": { "get": { "operationId": 12 } },
        "x-note": { "get": {} },
    });
    let document = read(&json!({ "openapi": "3.0.0", "paths": paths, "loop": { "$ref": "#/loop" } }).to_string());
    assert_eq!(Vec::from_iter(document.api.operations.keys()), ["12", "PUT /list"]);
    assert_eq!(document.api.operations["12"].path, "/@evil.example/{key}?uploads");
    assert!(document.api.operations["PUT /list"].parameters.is_empty());
    assert_eq!(
        document.warnings,
        [
            "`GET /list` is left out: it is not an object",
            "`GET /open/{brace` is left out: the braces in its path do not pair up around names",
            "a parameter of `PUT /list` has no `name` or no `in`",
            "the parameter `a\u{fffd}\u{fffd}b` of `PUT /list` is left out: it cannot be sent in `header`",
            "the reference `#/loop` leads only to other references",
            "the reference `#/nowhere` is not followed: nothing is there",
        ]
    );
}

#[test]
fn what_is_read_from_a_deep_schema_can_be_read_back() {
    let nest = |inner, _| json!({ "nullable": true, "oneOf": [{}], "anyOf": [inner] });
    let schema = (0..55).fold(json!({}), nest);
    let operation = json!({ "responses": { "200": { "schema": schema } } });
    let api = read(&json!({ "swagger": "2.0", "paths": { "/": { "get": operation } } }).to_string()).api;
    let lock = json!({ "apis": { "main.flow#api": api } }).to_string();
    assert!(serde_json::from_str::<serde_json::Value>(&lock).is_ok());
}
