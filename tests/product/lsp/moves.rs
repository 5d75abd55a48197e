use serde_json::{Value as Json, json};

use super::{apply, marked, move_file};
use crate::support::{Project, assert_has};

const SOURCE: &str = r#"use { size } from "./lib/files.flow"
flow main() -> string { node n: size {}, output: n }
//- lib/files.flow
use { name } from "./names.flow"
resource disk: mcp { command: ["server"] }
/// Helps.
resource help: skill { path: "skills/help" }
flow size() -> string { node n: disk.size { path: name }, output: n.text }
flow read(doc: file) -> int { output: doc.size }
test "reads": read { input: { doc: "data.txt" }, expect output == 3 }
//- lib/names.flow
const name = "a"
//- lib/data.txt
ab
//- lib/skills/help/SKILL.md
Help.
//- lib/flow.lock
{ "version": 1, "servers": { "files.flow#disk": [{ "name": "size", "destructive": false, "inputSchema":
  { "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] } }] } }
"#;

/// Gives the response, having done what it says and made the move.
fn moved(source: &str, operations: Json, from: &str, to: &str) -> (Project, Json) {
    let capabilities = json!({ "workspace": { "workspaceEdit": { "resourceOperations": operations } } });
    let (project, mut client, _) = marked(source, capabilities);
    let files = json!([{ "oldUri": client.uri(from), "newUri": client.uri(to) }]);
    let response = client.attempt("workspace/willRenameFiles", json!({ "files": files }));
    apply(&project, &response["result"]);
    move_file(&project, from, to);
    (project, response)
}

#[test]
fn imports_skills_locks_and_the_files_of_tests_follow() {
    for (from, to) in [
        ("lib/files.flow", "lib/disk.flow"),
        ("lib/files.flow", "deep/er/disk.flow"),
        ("lib/names.flow", "names.flow"),
        ("lib", "shared/code"),
        ("lib/skills", "skills"),
        ("lib/data.txt", "data/three.txt"),
        ("main.flow", "app/main.flow"),
    ] {
        let (project, response) = moved(SOURCE, json!(["create", "rename"]), from, to);
        assert!(response["result"].is_object(), "{from} gave {response}");
        project.flow(&["test"]).with_code(0);
        project.flow(&["check"]).with_code(0);
    }
}

#[test]
fn a_recording_moves_with_its_file() {
    let (project, _) =
        moved("const a = 1\n//- main.recording.json\n{}", json!(["create", "rename"]), "main.flow", "a/b.flow");
    assert_eq!(project.read("a/b.recording.json"), "{}");
}

#[test]
fn a_move_that_cannot_be_followed_is_refused() {
    let reason = |source: &str, from, to| moved(source, json!([]), from, to).1["error"]["message"].to_string();
    assert_has(&reason(SOURCE, "lib/files.flow", "files.flow"), "needs a new flow.lock");
    assert_has(
        &reason("use a from \"./lib.flow\"\n//- lib.flow\nconst a = 1", "lib.flow", "b.flow"),
        "line 1 of main.flow",
    );
    let constant = "const at = \"help\"\n/// Helps.\nresource s: skill { path: at }\n//- help/SKILL.md\nHelp.";
    assert_has(&reason(constant, "main.flow", "a/main.flow"), "cannot read");
}
