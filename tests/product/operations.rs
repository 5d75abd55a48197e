//! `openapi` in a run: each request as it arrives, what is made of a reply, and operations as an agent's tools.

mod replies;
mod requests;
mod tools;

use serde_json::{Value as Json, json};

use crate::server::Server;
use crate::support::{Ended, FLOW, Process, Project};

const KEY: &str = "k&y=/of-the-api";

/// A locked project whose resource `api` has these paths and `fields`, and sends its requests to `server`.
fn project(server: &Server, paths: Json, fields: &str, source: &str) -> Project {
    let project = server.project(&format!("resource api: openapi {{ spec: \"api.json\", {fields} }}\n{source}"));
    let (info, servers) =
        (json!({ "title": "Test", "version": "1" }), json!([{ "url": format!("{}/v1/", server.url) }]));
    project
        .write("api.json", json!({ "openapi": "3.0.3", "info": info, "servers": servers, "paths": paths }).to_string());
    project.flow(&["lock"]).with_code(0);
    project
}

fn operation(id: &str, parameters: Json) -> Json {
    json!({ "operationId": id, "parameters": parameters, "responses": { "204": { "description": "Done" } } })
}

fn with_body(mut operation: Json, media_type: &str, content: Json) -> Json {
    operation["requestBody"] = json!({ "required": true, "content": { media_type: content } });
    operation
}

fn with_reply(mut operation: Json, media_type: &str, schema: Json) -> Json {
    operation["responses"] = json!({ "200": { "description": "It", "content": { media_type: { "schema": schema } } } });
    operation
}

fn parameter(place: &str, name: &str) -> Json {
    json!({ "in": place, "name": name, "required": place == "path", "schema": { "type": "string" } })
}

/// With the secret `KEY`.
fn flow(project: &Project, arguments: &[&str]) -> Ended {
    Process::start(project.command(FLOW).args(arguments).env("KEY", KEY)).wait()
}
