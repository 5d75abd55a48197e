//! The operations of a locked `openapi`: their checks, what the IR carries, and the lock's text.

use flow_compiler::{Compiler, Lock};
use flow_ir::{Action, Program};
use serde_json::{Value as Json, json};

use crate::support::{MAIN, assert_marks, host, rendered};

pub const FORGE: &str = "resource forge: openapi { spec: \"forge.json\" }\n";

fn parameter(name: &str, place: &str, ty: &str) -> Json {
    json!({ "name": name, "in": place, "style": "simple", "required": place == "path",
            "description": format!("The {name}."), "schema": { "type": ty } })
}

fn operation(method: &str, path: &str, parameters: &[Json], result: Json) -> Json {
    json!({ "method": method, "path": path, "description": "Its summary.\n\nIts details.", "parameters": parameters,
            "result": { "mediaType": "application/json", "format": "json", "schema": result } })
}

fn locked() -> Json {
    let (issue, user) = (json!({ "$ref": "#/$defs/Issue" }), json!({ "$ref": "#/$defs/User" }));
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let repo = parameter("repo", "path", "string");
    let mut create = operation("POST", "/{repo}/issues", std::slice::from_ref(&repo), issue.clone());
    create["body"] = json!({ "mediaType": "application/json", "format": "json", "required": true,
        "schema": { "type": "object", "required": ["title"], "properties": { "title": text, "milestone": number } } });
    let (page, issues) = (parameter("page", "query", "integer"), json!({ "type": "array", "items": issue }));
    json!({ "version": 2, "servers": {}, "apis": { "main.flow#forge": {
        "spec": "forge.json",
        "server": "https://forge.example.com",
        "operations": {
            "GET /users/{id}": operation("GET", "/users/{id}", &[parameter("id", "path", "integer")], user.clone()),
            "create": create,
            "list": operation("GET", "/{repo}/issues", &[repo, page], issues),
        },
        "schemas": {
            "Issue": { "type": "object", "required": ["id", "title", "user", "labels"], "properties": {
                "id": number, "title": { "type": "string", "description": "One line." }, "user": user,
                "labels": { "type": "array", "items": user } } },
            "User": { "type": "object", "required": ["id", "name"], "properties": { "id": number, "name": text } },
        },
    } } })
}

/// As `flow lock` writes it.
pub fn lock() -> String {
    Lock::parse(&locked().to_string()).unwrap().to_text()
}

fn compiler(source: &str, lock: &str) -> Compiler {
    Compiler::new(host(&[(MAIN, source), ("flow.lock", lock)]))
}

#[track_caller]
fn program(source: &str, lock: &str) -> Program {
    let compiler = compiler(source, lock);
    compiler.program(MAIN).unwrap_or_else(|| panic!("{}", rendered(&compiler, MAIN)))
}

#[test]
fn operations_are_checked_offline() {
    let source = r#"resource forge: openapi { spec: "forge.json", prefix: "forge_" }
    resource web: toolInstance { tool <- forge.list, with: { repo: secret("REPO") } }
    resource odd: toolInstance { tool <- forge.list, with: { rep: "web" } } //~ unknown-field
    resource all: toolInstance { tool <- forge } //~ wrong-wire
    resource careful: guardrail {
      blockedTools: ["create", "forge.create", "forge_create", "forge"]
      allowedTools: ["lst"] //~ unknown-name
    }
    flow main() -> string {
      node a: forge.create { repo: "web", body: { title: "Hello" } }
      node b: forge."GET /users/{id}" { id: a.value.user.id }
      node c: forge.craete { repo: "web" } //~ unknown-kind
      node d: forge.create { repo: "web", body: { title: "", milestone: "1" } } //~ type-mismatch
      node e: forge.list { repo: "web", pgae: 2 } //~ unknown-field
      node f: forge.create { repo: "web" } //~ missing-field
      node g: agent { ai <- fast, prompt: "", tools <- [forge, web], guardrails <- [careful] }
      node h: agent { ai <- fast, prompt: "", tools <- [forge, forge.list] } //~ duplicate-tool
      output: b.value.name + a.value.titel //~ unknown-field
    }
    test "mocks": main {
      mock forge.create: { value: { id: 8 } }
      mock forge.list: { value: [{ id: "8" }] } //~ type-mismatch
      mock forge.lost: {} //~ unknown-name
      expect callsOf(forge.create)[0].body.title == "Hello"
    }
    resource fast: local { name: "m" }"#;
    assert_marks(&[(MAIN, source), ("flow.lock", &lock())]);
}

#[test]
fn an_unlocked_or_stale_resource_has_one_error_which_says_to_lock() {
    let partial = lock().replace("\"spec\":", "\"partial\": true, \"spec\":");
    for (fields, name, lock) in [
        (r#"spec: "forge.json""#, "list", r#"{ "version": 1, "servers": {} }"#),
        (r#"spec: "other.json""#, "list", &*lock()),
        (r#"spec: "forge.json""#, "list", &*partial),
        (r#"spec: "forge.json", allow: ["list", "lists"]"#, "lists", &*partial),
    ] {
        let source =
            format!("resource forge: openapi {{ {fields} }}\nflow main() {{ node a: forge.{name} {{ repo: \"\" }} }}");
        let compiler = compiler(&source, lock);
        let shown = rendered(&compiler, MAIN);
        assert!(compiler.diagnostics(MAIN).len() == 1 && shown.contains("Run `flow lock`"), "{shown}");
    }
}

#[test]
fn the_ir_has_only_the_operations_that_are_used() {
    let used = |body: &str| {
        let program = program(&format!("{FORGE}flow main(ai: model) {{ {body} }}"), &lock());
        Vec::from_iter(program.apis["main.flow#forge"].operations.keys().map(|name| name.to_string()))
    };
    assert_eq!(used("node a: forge.list { repo: \"\" }"), ["list"]);
    assert_eq!(used("node a: agent { ai <- ai, prompt: \"\", tools <- [forge.create] }"), ["create"]);
    assert_eq!(used("node a: agent { ai <- ai, prompt: \"\", tools <- [forge] }").len(), 3);

    let inside =
        format!("flow main() {{ {FORGE} node all: for repo in [\"\"] {{ node a: forge.list {{ repo: repo }} }} }}");
    let program = program(&inside, &lock().replace("#forge", "#main.forge"));
    assert_eq!(program.apis["main.flow#main.forge"].operations.len(), 1);
}

#[test]
fn a_reply_is_held_to_the_fields_that_the_flow_reads() {
    let titles = "[{ title: string }]";
    for (result, body, held) in [
        ("int", "output: got.status", "json"),
        ("json", "output: got.value", "[json]"),
        ("int", "output: len(got.value)", "[json]"),
        ("string", "output: \"{{ got.value }}\"", "[json]"),
        ("int?", "output: got.value[0].user.id", "[{ user: { id: int } }]"),
        ("[string]", "output: [it.title for it in got.value]", titles),
        ("[string]", "output: [it.title for at, it in got.value]", titles),
        ("string", "output: \"{% for it in got.value %}{{ it.title }}{% endfor %}\"", titles),
        ("[{ title: string }]", "output: got.value", titles),
        ("[string]", "output: [titleOf(it) for it in got.value]", titles),
        ("string?", "let kept = { all: reverse(got.value) }\n output: kept.all[0].title", titles),
        ("json", "output: sortBy(got.value, \"title\")", titles),
        ("[string]", "node each: for it in got.value { output: it }\n output: [it.title for it in each]", titles),
        ("string?", "node sent: note { text: data.value[0].title }\n got -> sent\n output: sent", titles),
        ("json", "output: got.value as [{ title: int }]", "[json]"),
        (
            "[string]",
            "output: flatten([[label.name for label in it.labels] for it in got.value if it.id > 1])",
            "[{ id: int, labels: [{ name: string }] }]",
        ),
    ] {
        let source = format!(
            "{FORGE}fn titleOf(issue: {{ title: string }}) = issue.title
            flow note(text: string?) -> string? {{ output: text }}
            flow main() -> {result} {{
              node got: forge.list {{ repo: \"web\" }}
              node other: forge.list {{ repo: \"{{{{ first.value.user.name }}}}\" }}
              node first: forge.create {{ repo: \"web\", body: {{ title: \"\" }} }}
              {body}
            }}"
        );
        let program = program(&source, &lock());
        let Action::McpCall { result, .. } = &program.flows["main.flow#main"].graph.nodes[0].action else { panic!() };
        assert_eq!(result.to_string(), format!("{{ status: int, headers: map<string>, value: {held} }}"), "{body}");
    }
}

const LISTS: &str = "flow main() -> json { node a: forge.list { repo: \"\" }\n output: a.value[0].user.name }";

#[test]
fn a_reformatted_lock_gives_the_same_program() {
    let (source, written) = (format!("{FORGE}{LISTS}"), lock());
    let pretty = serde_json::to_string_pretty(&locked()).unwrap();
    let by_line = |change: &dyn Fn(usize, &str) -> String| {
        Vec::from_iter(pretty.lines().enumerate().map(|(number, line)| change(number, line))).join("\n")
    };
    for text in [
        format!("\u{feff}{}", written.replace('\n', "\r\n")),
        written.replace("  ", "\t"),
        written.replace("  ", "    "),
        written.replace('\n', "\n\n"),
        locked().to_string(),
        pretty.clone(),
        by_line(&|_, line| line.trim().to_owned()),
        by_line(&|number, line| format!("{}{}", " ".repeat(number * 7 % 5), line.trim())),
    ] {
        assert_eq!(program(&source, &text), program(&source, &written), "{text}");
        assert_eq!(Lock::parse(&text).unwrap().to_text(), written);
    }
}

#[test]
fn only_the_entries_that_are_used_are_parsed() {
    let source = format!("{FORGE}{LISTS}");
    assert!(compiler(&source, &lock().replace("\"POST\"", "POST")).checks(MAIN));
    for damaged in [
        lock().replace("\"GET\"", "GET"),
        lock().replace("\"One line.\"", "One line."),
        lock().replace("\"POST\",", "\"POST\",\n<<<<<<< HEAD"),
    ] {
        let shown = rendered(&compiler(&source, &damaged), MAIN);
        assert!(shown.contains("cannot read `flow.lock`") && shown.contains("line"), "{shown}");
    }
}

#[test]
fn a_changed_field_is_one_line_of_the_lock_and_is_named() {
    let mut changed = locked();
    let api = &mut changed["apis"]["main.flow#forge"];
    api["schemas"]["Issue"]["properties"]["id"]["type"] = "string".into();
    api["operations"]["list"]["parameters"][1]["name"] = "offset".into();
    let (old, new) = (Lock::parse(&lock()).unwrap(), Lock::parse(&changed.to_string()).unwrap());
    assert_eq!(lock().lines().zip(new.to_text().lines()).filter(|(old, new)| old != new).count(), 2);
    assert_eq!(
        old.changes(&new),
        [
            "main.flow#forge changed `list`: `parameters.offset` is new, `parameters.page` is gone",
            "main.flow#forge changed the schema `Issue`: `id.type` differs",
        ]
    );
}

#[test]
fn a_lock_of_the_first_release_is_written_as_it_was() {
    let text = std::fs::read_to_string(crate::support::repository().join("tests/fixtures/1/flow.lock")).unwrap();
    assert_eq!(Lock::parse(&text).unwrap().to_text(), text);
}
