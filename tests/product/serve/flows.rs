//! Which flows are served, how they are described, and `--watch`.

use serde_json::{Value as Json, json};

use super::client::{JSON, Served};
use super::{id_of, request_of};
use crate::support::{Project, assert_has, wait_until};

fn names(served: &Served) -> Json {
    served.get("/flows").with(200)["flows"].as_array().unwrap().iter().map(|flow| flow["name"].clone()).collect()
}

#[test]
fn flows_of_one_name_are_told_apart_by_their_files() {
    let project = Project::new("flow main() -> int { output: 1 }\nflow helper() -> int { output: 2 }");
    project.write("more/my team.flow", "flow main() -> int { output: 3 }");
    let served = Served::start(&project, &[]);
    assert_eq!(names(&served), json!(["main-main", "helper", "my_team-main"]));
    for (name, output) in [("main-main", 1), ("helper", 2), ("main-helper", 2), ("my_team-main", 3)] {
        assert_eq!(served.post(&format!("/flows/{name}/runs"), json!({})).with(200)["output"], output);
    }
    assert_has(&served.post("/flows/main/runs", json!({})).error(404, "NOT_FOUND"), "my_team-main");

    project.write("ir.json", project.flow(&["compile", "main.flow"]).with_code(0).stdout);
    let only = Served::start(&project, &["ir.json", "--flow", "main"]);
    assert_eq!(names(&only), json!(["main"]));
    only.post("/flows/helper/runs", json!({})).error(404, "NOT_FOUND");

    let refusal = |arguments: &[&str], code| {
        crate::support::Process::start(Served::command(&project).args(arguments)).wait().with_code(code).stderr
    };
    assert_has(&refusal(&["--flow", "absent"], 2), "there is no flow `absent`");
    project.write("more/main.flow", "flow main() -> int { output: 4 }");
    assert_has(&refusal(&[], 2), "would both be served as `main-main`");
    project.write("more/main.flow", "flow broken() -> int { output: absent }");
    assert_has(&refusal(&[], 1), "absent");
}

#[test]
fn destructive_flows_and_agents_tools_are_served_only_when_named() {
    let project = Project::new(
        r#"use { lookUp, grouped } from "shop/tools.flow"
        resource ai: openai { name: "m", baseUrl: "http://127.0.0.1:9/v1" }
        resource group: toolset { tools <- [grouped] }
        resource daily: schedule { cron: "0 0 29 2 *", run <- report }
        flow report() -> int { output: 1 }
        @destructive
        flow refund() -> int { output: 2 }
        flow main() -> string { node help: agent { ai <- ai, tools <- [lookUp, group], prompt: "Hi" }, output: help.response }"#,
    );
    project.write(
        "shop/tools.flow",
        "/// Finds.\nflow lookUp() -> int { output: 3 }\n/// Too.\nflow grouped() -> int { output: 4 }\nflow plain() {}",
    );
    let served = Served::start(&project, &[]);
    assert_eq!(names(&served), json!(["report", "main", "plain"]));
    let mcp = |served: &Served, method: &str, params: Json| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        let headers = [JSON, ("Accept", "application/json, text/event-stream")];
        served.request("POST", "/mcp", &headers, message.as_bytes()).text()
    };
    let (tools, document) = (mcp(&served, "tools/list", json!({})), served.get("/openapi.json").text());
    assert_has(&tools, "\"plain\"");
    for name in ["refund", "main-refund", "lookUp", "tools-lookUp", "grouped"] {
        served.post(&format!("/flows/{name}/runs"), json!({})).error(404, "NOT_FOUND");
        assert_has(&mcp(&served, "tools/call", json!({ "name": name, "arguments": {} })), "there is no flow");
        assert!(!tools.contains(name) && !document.contains(name));
    }
    assert_eq!(served.get("/runs").with(200)["runs"], json!([]));
    wait_until(|| {
        served.log().contains("`refund` in main.flow is @destructive, so it is served only if --flow names it")
    });

    let named = Served::start(&project, &["--flow", "refund", "--flow", "tools-lookUp"]);
    assert_eq!(names(&named), json!(["refund", "lookUp"]));
    assert_eq!(named.post("/flows/refund/runs", json!({})).with(200)["output"], 2);
}

#[test]
fn a_flow_is_described_by_its_types() {
    let project = Project::new(
        r#"type Tree = { name: string, children: [Tree] }
        /// Counts.
        flow main(
          /// What to count.
          tree: Tree,
          depth: int(1..9) = 3,
          mode: ("a" | "b")?,
        ) -> { count: int? } { node t: now {}, output: { count: len(tree.children) + depth + len(mode ?? "") } }"#,
    );
    let served = Served::start(&project, &[]);
    let flow = served.get("/flows/main").with(200);
    let properties = json!({
        "tree": { "$ref": "#/$defs/Tree", "description": "What to count." },
        "depth": { "type": "integer", "format": "int64", "minimum": 1, "maximum": 9, "default": 3 },
        "mode": { "anyOf": [{ "type": "string", "enum": ["a", "b"] }, { "type": "null" }] },
    });
    assert_eq!((&flow["description"], &flow["input"]["properties"]), (&json!("Counts."), &properties));
    assert_eq!((&flow["input"]["required"], &flow["output"]["required"]), (&json!(["tree"]), &json!(["count"])));
    assert_has(&served.get("/flows/main/graph").text(), "data-path=\"t\"");

    let document = served.get("/openapi.json").with(200);
    let body = &document["paths"]["/flows/main/runs"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    let follow = |schema: &Json| document.pointer(&schema["$ref"].as_str().unwrap()[1..]).unwrap();
    let tree = follow(&follow(body)["properties"]["tree"]);
    assert_eq!(follow(&tree["properties"]["children"]["items"]), tree);
}

#[test]
fn watching_reloads_what_checks_and_runs_keep_their_program() {
    let main = |node: &str| {
        format!(
            "use {{ word }} from \"../words.flow\"\nflow main() -> string {{ node {node}: approval {{ message: \"?\" }}, output: word }}"
        )
    };
    let project = Project::new("");
    project.write("words.flow", "const word = \"old\"");
    project.write("flows/main.flow", main("gate"));
    let served = Served::start(&project, &["flows", "--watch"]);
    let begin = || served.post("/flows/main/runs", json!({})).with(202);
    let finish = |run: &Json| served.post(&(request_of(run) + "/approve"), json!({})).with(200)["output"].take();
    let after_edit = |name: &str, text: &str, logged: &str| {
        let before = served.log().matches(logged).count();
        project.write(name, text);
        wait_until(|| served.log().matches(logged).count() > before);
    };
    let under_way = begin();

    after_edit("words.flow", "const word = \"newer\"", "Reloaded.");
    assert_eq!(finish(&begin()), "newer");
    after_edit("flows/main.flow", "flow main( {", "main.flow was not reloaded");
    after_edit("flows/added.flow", "flow added() {}", "Reloaded. Serving added, main.");
    assert_eq!(finish(&begin()), "newer");
    after_edit("flows/main.flow", &main("renamed"), "Reloaded.");
    assert_has(&served.get("/flows/main/graph").text(), "renamed");
    assert_has(&served.get(&format!("/runs/{}/graph", id_of(&under_way))).text(), "data-path=\"gate\"");

    std::fs::remove_file(project.path().join("flows/main.flow")).unwrap();
    wait_until(|| names(&served) == json!(["added"]));
    assert_eq!(finish(&under_way), "old");
}
