use serde_json::{Value as Json, json};

use super::{KEY, flow, operation, parameter, project, with_body};
use crate::server::{CHAT, Reply, Seen, Server};
use crate::support::assert_has;

fn paths() -> Json {
    let pet = json!({ "type": "object", "required": ["name"], "properties": { "name": { "type": "string" } } });
    let (id, tenant) = (parameter("path", "id"), parameter("header", "X-Tenant"));
    let mut unnamed = operation("", json!([id]));
    unnamed.as_object_mut().unwrap().remove("operationId");
    json!({
        "/pets": {
            "get": operation("pets/list", json!([parameter("query", "filter[name]"), parameter("query", "key"), tenant])),
            "post": with_body(operation("pets.list", json!([])), "application/json", json!({ "schema": pet })),
        },
        "/pets/{id}": { "get": unnamed, "delete": operation("remove", json!([id])) },
    })
}

fn tools(seen: &Seen) -> impl Iterator<Item = &Json> {
    seen.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"])
}

/// Its model makes these calls, of the tools with these descriptions, and then answers with their results.
fn calling(calls: Vec<(&'static str, Json)>) -> Server {
    Server::start(move |seen| match seen.said_by("tool") {
        _ if seen.path != CHAT => Reply::json(json!({ "did": seen.method.as_str() })),
        results if results.is_empty() => {
            let named = |about: &str| tools(seen).find(|tool| tool["description"] == about).unwrap()["name"].as_str();
            Reply::calls(&Vec::from_iter(calls.iter().map(|(about, given)| (named(about).unwrap(), given.clone()))))
        }
        results => Reply::says(&results.join("\n")),
    })
}

fn agent(fields: &str) -> String {
    format!("flow main() -> string {{ node a: agent {{ ai <- ai, prompt: \"Go\", {fields} }}, output: a.response }}")
}

fn requests(server: &Server) -> Vec<Seen> {
    server.seen().into_iter().filter(|seen| seen.path != CHAT).collect()
}

#[test]
fn an_agent_is_offered_valid_names_and_its_arguments_are_checked() {
    let server = calling(vec![
        ("GET /pets", json!({ "filter_name_": "Rex", "key": null })),
        ("GET /pets/{id}", json!({ "id": ".." })),
        ("POST /pets", json!({ "body": {} })),
    ]);
    let project = project(&server, paths(), r#"headers: { "x-tenant": "acme" }"#, &agent("tools <- [api]"));
    let output = project.run(&[]).output();
    for part in [r#"{"did":"GET"}"#, "`..` in a path", "body.name"] {
        assert_has(output.as_str().unwrap(), part);
    }
    let [sent] = &requests(&server)[..] else { panic!("{:?}", server.paths()) };
    assert_eq!((&*sent.path, sent.header("x-tenant")), ("/v1/pets?filter%5Bname%5D=Rex", "acme"));

    let first = server.seen().remove(0);
    let names = std::collections::BTreeSet::from_iter(tools(&first).map(|tool| tool["name"].as_str().unwrap()));
    assert_eq!(names.len(), 4);
    assert!(names.iter().all(|name| name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')), "{names:?}");
    let list = tools(&first).find(|tool| tool["description"] == "GET /pets").unwrap();
    assert_eq!(Vec::from_iter(list["parameters"]["properties"].as_object().unwrap().keys()), ["filter_name_", "key"]);
}

#[test]
fn an_instance_fixes_a_secret_that_the_model_neither_sees_nor_replaces() {
    let server = calling(vec![("GET /pets", json!({ "key": "mine" }))]);
    let instance = r#"resource mine: toolInstance { tool <- api."pets/list", with: { key: secret("KEY") } }"#;
    let project = project(&server, paths(), "", &format!("{instance}\n{}", agent("tools <- [mine]")));
    flow(&project, &["run", "main.flow"]).with_code(0);
    assert_eq!(requests(&server)[0].path, "/v1/pets?key=k%26y%3D%2Fof-the-api");
    let first = server.seen().remove(0).body.to_string();
    assert!(!first.contains("\"key\"") && !first.contains(KEY), "{first}");
}

fn one_of_each() -> Server {
    let (id, body) = (json!({ "id": "7" }), json!({ "body": { "name": "Rex" } }));
    calling(vec![("GET /pets/{id}", id.clone()), ("POST /pets", body), ("DELETE /pets/{id}", id)])
}

fn methods(server: &Server) -> Vec<String> {
    let mut methods = Vec::from_iter(requests(server).iter().map(|seen| seen.method.to_string()));
    methods.sort();
    methods
}

#[test]
fn a_delete_waits_for_a_person_and_nothing_is_sent_twice() {
    let server = one_of_each();
    let project = project(&server, paths(), "", &agent("tools <- [api]"));
    assert_eq!(project.run(&["--id", "r"]).with_code(3).json()["requests"][0]["details"]["tool"], "remove");
    assert_eq!(methods(&server), ["GET", "POST"]);
    project.flow(&["approve", "r"]).with_code(0);
    assert_eq!(methods(&server), ["DELETE", "GET", "POST"]);
}

#[test]
fn a_guardrail_blocks_writes_or_names() {
    for (fields, allowed) in
        [(r#"destructive: "deny""#, "GET"), (r#"blockedTools: ["api.remove", "GET /pets/{id}"]"#, "POST")]
    {
        let server = one_of_each();
        let source = format!("resource g: guardrail {{ {fields} }}\n{}", agent("tools <- [api], guardrails <- [g]"));
        project(&server, paths(), "", &source).run(&[]).with_code(0);
        assert_eq!(methods(&server), [allowed], "{fields}");
    }
}

#[test]
fn a_test_records_reads_and_never_makes_a_delete() {
    let server = one_of_each();
    let source = format!("{}\ntest \"it\": main {{ MOCKS\nexpect \"GET\" in output }}", agent("tools <- [api]"));
    let with = |mocks: &str| project(&server, paths(), "", &source.replace("MOCKS", mocks));
    let post = "mock api.\"pets.list\": { status: 201 }";
    assert_has(&format!("{:?}", with(post).flow(&["test", "--record", "--allow-writes"]).with_code(1)), "never");
    let project = with(&format!("{post}\nmock api.remove: {{ status: 204 }}"));
    project.flow(&["test", "--record"]).with_code(0);
    let before = server.seen().len();
    project.flow(&["test"]).with_code(0);
    assert!(server.seen().len() == before && methods(&server).iter().all(|method| method == "GET"));
}
