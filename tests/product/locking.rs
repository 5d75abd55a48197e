//! `flow lock` on API documents.

use serde_json::{Value as Json, json};

use crate::server::{Reply, Server};
use crate::support::{Project, assert_has};

const FLOW: &str = "flow main() -> string? { node pet: pets.getPet { id: 1 }\n output: pet.value.name }";

fn document(pet: Json) -> Json {
    let operation = |id: &str| {
        json!({ "operationId": id,
                "parameters": [{ "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } }],
                "responses": { "200": { "description": "", "content": { "application/json": { "schema": pet } } } } })
    };
    json!({ "openapi": "3.0.3", "info": { "title": "Pets", "version": "1" }, "servers": [{ "url": "/v1" }],
            "paths": { "/pets/{id}": { "get": operation("getPet"), "delete": operation("deletePet") } } })
}

fn pet(field: &str) -> Json {
    json!({ "type": "object", "properties": { field: { "type": "string" } } })
}

fn project(fields: &str) -> Project {
    Project::new(&format!("resource pets: openapi {{ baseUrl: \"https://pets.example.com\", {fields} }}\n{FLOW}"))
}

#[test]
fn a_renamed_field_fails_the_check_of_the_lock_and_then_of_the_flow() {
    let project = project(r#"spec: "api/pets.json", allow: ["getPet"], headers: { key: secret("UNSET_PETS_KEY") }"#);
    project.write("api/pets.json", document(pet("name")).to_string());
    project.flow(&["check"]).with_code(1);
    assert_has(&project.flow(&["lock", "--check"]).with_code(1).stderr, "main.flow#pets is new, with 1 operation");
    project.flow(&["lock"]).with_code(0);
    project.flow(&["check"]).with_code(0);
    let locked = project.read("flow.lock");
    assert!(!locked.contains("deletePet"), "{locked}");
    project.write("flow.lock", locked.replace('\n', "\r\n"));
    project.flow(&["lock", "--check"]).with_code(0);

    project.write("api/pets.json", document(pet("title")).to_string());
    let drift = project.flow(&["lock", "--check"]).with_code(1).stderr;
    assert_has(&drift, "main.flow#pets changed `getPet`: `result.name` is gone, `result.title` is new");
    project.flow(&["lock"]).with_code(0);
    project.flow(&["check"]).with_code(1);
}

#[test]
fn a_misspelt_allow_locks_nothing() {
    let project = project(r#"spec: "pets.json", allow: ["getPets"]"#);
    assert_has(&project.flow(&["lock"]).with_code(2).stderr, "cannot read pets.json: there is no such file");
    project.write("pets.json", document(pet("name")).to_string());
    assert_has(&project.flow(&["lock"]).with_code(1).stderr, "Did you mean `getPet`?");
    assert!(!project.path().join("flow.lock").exists());
}

#[test]
fn a_document_at_a_url_gets_no_credential_and_its_references_stay_on_its_host() {
    let other = Server::start(|_| Reply::json(pet("name")));
    let elsewhere = format!("{}/pet.json", other.url);
    let server = Server::start(move |seen| match &*seen.path {
        "/latest" => Reply::redirect("/v1/pets.json"),
        "/v1/pets.json" => {
            let fields =
                json!({ "name": { "$ref": "name.json" }, "a": { "$ref": "away.json" }, "b": { "$ref": elsewhere } });
            Reply::json(document(json!({ "type": "object", "properties": fields })))
        }
        "/v1/name.json" => Reply::json(json!({ "type": "string" })),
        _ => Reply::redirect(&elsewhere),
    });
    let project = project(&format!(r#"spec: "{}/latest", headers: {{ "x-key": "open" }}"#, server.url));
    assert_has(&project.flow(&["lock"]).with_code(0).stderr, "warning");
    project.flow(&["check"]).with_code(0);
    assert!(other.seen().is_empty() && server.seen().iter().all(|seen| !seen.headers.contains_key("x-key")));
}

#[cfg(unix)]
#[test]
fn a_reference_follows_no_link_out_of_its_folder() {
    let project = project(r#"spec: "api/pets.json""#);
    project.write("api/pets.json", document(json!({ "$ref": "pet.json" })).to_string());
    project.write("outside.json", pet("outsider").to_string());
    std::os::unix::fs::symlink("../outside.json", project.path().join("api/pet.json")).unwrap();
    assert_has(&project.flow(&["lock"]).with_code(0).stderr, "outside the document's folder");
    assert!(!project.read("flow.lock").contains("outsider"));
}
