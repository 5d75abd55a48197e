use std::collections::HashMap;

use flow_compiler::Compiler;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

use super::{Client, FLOW, Project, editing, position, range_of};

const USER: &str = "use { n } from \"./lib.flow\"\nconst twice: int = n * 2\n";

#[test]
fn they_are_those_of_flow_check_in_files_that_are_not_open() {
    let project = Project::new("use { b } from \"./sub/b.flow\"\nconst a: int = \"é\"\n");
    project.write("sub/b.flow", "\u{feff}use { a } from \"../main.flow\" const b = nothing\r\nconst c = nothing\r\n");
    project.write(".gitignore", "ignored.flow");
    project.write("ignored.flow", "nonsense");
    let checked = project.flow(&["check", "--format", "json"]).with_code(1).stdout;
    let checked: Vec<Json> = checked.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut client = Client::start(FLOW, project.path());
    let mut published = Vec::new();
    for file in ["main.flow", "sub/b.flow"] {
        for found in client.published(file, |params| params["diagnostics"] != json!([])) {
            let from_one = |part: &str| found["range"]["start"][part].as_u64().unwrap() + 1;
            let message = found["message"].as_str().unwrap().lines().next();
            published.push(json!([file, from_one("line"), from_one("character"), found["code"], message]));
        }
    }
    let brief = |found: &Json| json!(["file", "line", "column", "code", "message"].map(|key| &found[key]));
    assert_eq!(published, checked.iter().map(brief).collect::<Vec<_>>());
    assert!(published.iter().any(|found| found[3] == "cycle"));
    client.wait_for("ignored.flow", &[]);
}

#[test]
fn an_unsaved_buffer_reaches_its_importers_until_it_is_closed() {
    let (project, mut client) = editing(USER);
    client.wait_for("main.flow", &["unknown-import"]);
    project.write("lib.flow", "const n = 1");
    client.wait_for("main.flow", &[]);
    client.open("lib.flow", "const n = 1.5");
    client.wait_for("main.flow", &["type-mismatch"]);
    client.notify("textDocument/didClose", client.document("lib.flow"));
    client.wait_for("main.flow", &[]);
}

#[test]
fn files_come_change_and_go_on_disk_with_no_watcher() {
    let (project, mut client) = editing("const a = 1");
    project.write("new.flow", "const a = b");
    client.wait_for("new.flow", &["unknown-name"]);
    project.write("new.flow", b"const a = \"\xff\"");
    client.wait_for("new.flow", &["syntax"]);
    std::fs::remove_file(project.path().join("new.flow")).unwrap();
    client.wait_for("new.flow", &[]);
    assert_eq!(client.asked.len(), 0);
}

#[test]
fn a_watcher_is_registered_and_the_lock_is_followed() {
    let project = Project::new("resource s: mcp { command: [\"s\"] }\nflow f() { node n: s.ping {} }");
    let mut client = Client::spawn(FLOW, project.path());
    client.initialize(
        json!({ "capabilities": { "workspace": { "didChangeWatchedFiles": { "dynamicRegistration": true } } } }),
    );
    client.wait_for("main.flow", &["invalid-config"]);
    let tool = json!({ "name": "ping", "destructive": false, "inputSchema": { "type": "object" } });
    project.write("flow.lock", json!({ "version": 1, "servers": { "main.flow#s": [tool] } }).to_string());
    project.write("new.flow", "const a = b");
    let changes = ["flow.lock", "new.flow"].map(|name| json!({ "uri": client.uri(name), "type": 1 }));
    client.notify("workspace/didChangeWatchedFiles", json!({ "changes": changes }));
    client.wait_for("main.flow", &[]);
    client.wait_for("new.flow", &["unknown-name"]);
    assert!(client.asked[0]["params"].to_string().contains("**/flow.lock"));
}

#[test]
fn positions_count_utf16_units_and_any_line_end() {
    let text = "// é\r\nconst a = 1 // \r x\nconst b: int = len(\"😀é\") + \"😀\"\r\n";
    let (_project, mut client) = editing(text);
    let found = client.published("main.flow", |params| params["version"].is_number());
    assert_eq!(found[0]["range"]["start"]["line"], 3);
    assert_eq!(found[0]["range"]["end"], json!({ "line": 3, "character": 32 }));
    let version = client.change("main.flow", json!([{ "range": range_of(text, "\"😀\""), "text": "a" }]));
    assert_eq!(client.diagnostics_of("main.flow", version).len(), 0);
}

#[test]
fn after_random_edits_they_equal_a_fresh_checks() {
    const PIECES: [&str; 16] =
        ["", "", "x", "😀", "\r\n", "\n", "\"", "{", "}", ".", " -> ", "{{ ", "data", "Topic", "node n: ", "// "];
    let user = "use { triage, Topic, ai } from \"./lib.flow\"\r\n\r\nflow f(t: Topic) -> string {\r\n  \
        node a: triage { message: \"é😀 {{ t }}\" }\r\n  node b: llm { ai <- ai, prompt: data.draft }\r\n  a -> b\r\n  \
        output: b.response\r\n}\r\n";
    let originals = [("main.flow", user), ("lib.flow", include_str!("../../../examples/triage.flow"))];
    let mut texts: HashMap<String, String> = originals.map(|(name, text)| (name.into(), text.into())).into();
    let (_project, mut client) = editing(user);
    client.open("lib.flow", originals[1].1);
    let mut random = StdRng::seed_from_u64(11);
    for _ in 0..150 {
        let (name, original) = originals[random.random_range(..2usize)];
        let text = texts.get_mut(name).unwrap();
        let mut changes = Vec::new();
        if random.random_ratio(1, 4) {
            original.clone_into(text);
            changes.push(json!({ "text": text }));
        }
        for _ in 0..random.random_range(1..4) {
            let boundary = |at: usize| {
                let at = text.floor_char_boundary(at);
                at - usize::from(text[..at].ends_with('\r'))
            };
            let start = boundary(random.random_range(..=text.len()));
            let (end, new) =
                (boundary(start + random.random_range(..9usize)), PIECES[random.random_range(..PIECES.len())]);
            changes
                .push(json!({ "range": { "start": position(text, start), "end": position(text, end) }, "text": new }));
            text.replace_range(start..end, new);
        }
        let version = client.change(name, changes.into());
        client.diagnostics_of(name, version);

        let files = texts.clone();
        let fresh =
            Compiler::new(move |path: &str| Ok(files.get(path).ok_or("there is no such file")?.as_str().into()));
        for (name, text) in &texts {
            let place =
                |offset: u32| position(text, offset as usize - usize::from(text[..offset as usize].ends_with('\r')));
            let expected = fresh.diagnostics(name).iter().map(|found| {
                let message = [Some(&found.message), found.help.as_ref()].into_iter().flatten().cloned();
                let range = json!({ "start": place(found.span.start), "end": place(found.span.end) });
                json!([range, found.code.name(), message.collect::<Vec<_>>().join("\n")])
            });
            let brief = |found: &Json| json!([found["range"], found["code"], found["message"]]);
            client.published(name, |params| {
                params["diagnostics"].as_array().unwrap().iter().map(brief).eq(expected.clone())
            });
        }
    }
}
