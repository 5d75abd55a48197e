//! Two projects with one store, and one project in several places.

use std::fs;

use serde_json::{Value as Json, json};

use crate::support::{Ended, FLOW, Process, Project, assert_has};

/// `main` gives what each memory held, and then adds `text` to it.
const NOTES: &str = include_str!("notes.flow");
/// The first release's store, after `main` ran with the text `old` and `meet` ran once.
const FIRST_RELEASE: &[u8] = include_bytes!("notes.sqlite");

fn two_projects() -> Project {
    let project = Project::new("");
    project.write("a/main.flow", NOTES);
    project.write("b/main.flow", NOTES);
    project
}

fn note(project: &Project, file: &str, text: &str) -> Ended {
    project.flow(&["run", file, "--set", &format!("text={text}")])
}

fn held(texts: &[&str]) -> Json {
    json!({ "turns": texts, "items": texts.join("\n"), "changes": texts, "values": texts.last().as_slice() })
}

#[test]
fn files_of_one_name_in_two_folders_keep_their_memories_apart() {
    let project = two_projects();
    assert_eq!(note(&project, "a/main.flow", "a1").output(), held(&[]));
    assert_eq!(note(&project, "b/main.flow", "b1").output(), held(&[]));
    assert_eq!(note(&project, "a/main.flow", "a2").output(), held(&["a1"]));
    assert_eq!(project.flow(&["run", "a/main.flow", "--set", "forget=true"]).output(), held(&[]));
    assert_eq!(note(&project, "b/main.flow", "b2").output(), held(&["b1"]));

    let name = |folder| serde_json::from_str::<Json>(&project.read(folder)).unwrap()["name"].take();
    let (a, b) = (name("a/flow.project"), name("b/flow.project"));
    let list = || project.flow(&["memory", "list", "--kind", "session", "--json"]).output();
    let session = |name: &Json, entries: u32| json!({ "kind": "session", "collection": "main.flow#main", "scope": "u1", "project": name, "entries": entries });
    assert_eq!(list(), json!([session(&a, 1), session(&b, 2)]));
    project.flow(&["memory", "forget", "u1", "--project", a.as_str().unwrap()]).with_code(0);
    assert_eq!(list(), json!([session(&b, 2)]));
    project.flow(&["memory", "forget", "--collection", "main.flow#main"]).with_code(0);
    assert_eq!(list(), json!([]));
}

#[test]
fn a_project_keeps_its_memories_wherever_it_goes() {
    let project = two_projects();
    assert_has(&note(&project, "a/main.flow", "1").with_code(0).stderr, "Created a/flow.project");
    fs::rename(project.path().join("a"), project.path().join("moved")).unwrap();
    let moved = note(&project, "moved/main.flow", "2");
    assert!(!moved.stderr.contains("project"), "{moved:?}");
    assert_eq!(moved.output(), held(&["1"]));

    let mut inside = project.command(FLOW);
    inside.current_dir(project.path().join("moved")).env("FLOW_HOME", "../.flow");
    assert_eq!(Process::start(inside.args(["run", "main.flow", "--set", "text=3"])).wait().output(), held(&["1", "2"]));

    for name in ["main.flow", "flow.project"] {
        project.write(&format!("clone/{name}"), project.read(&format!("moved/{name}")));
    }
    let compile = |file| project.flow(&["compile", file]).with_code(0).stdout;
    assert_eq!(compile("moved/main.flow"), compile("clone/main.flow"));
    project.write("deployed/app.json", compile("clone/main.flow"));
    assert_eq!(note(&project, "deployed/app.json", "4").output(), held(&["1", "2", "3"]));

    // A new name for the file, with the old one as the session's.
    project.write("clone/chat.flow", NOTES.replace(r#"session { key"#, r#"session { agentId: "main.flow#main", key"#));
    assert_eq!(note(&project, "clone/chat.flow", "5").output()["turns"], json!(["1", "2", "3", "4"]));
}

#[test]
fn without_its_file_a_project_is_known_by_its_path_and_elsewhere_it_is_warned() {
    let project = two_projects();
    let compile = |file| project.flow(&["compile", file]).with_code(0).stdout;
    assert_eq!(compile("a/main.flow"), compile("b/main.flow"));
    note(&project, "a/main.flow", "1").with_code(0);
    let file = project.read("a/flow.project");
    fs::remove_file(project.path().join("a/flow.project")).unwrap();
    assert_eq!(note(&project, "b/../a/main.flow", "2").output(), held(&["1"]));

    let name = serde_json::from_str::<Json>(&file).unwrap()["name"].take();
    let warning = format!("for the project {}", name.as_str().unwrap());
    assert_has(&note(&project, "b/main.flow", "3").with_code(0).stderr, &warning);
    assert!(!note(&project, "b/main.flow", "4").with_code(0).stderr.contains(&warning));
    project.write("b/flow.project", file);
    assert_eq!(note(&project, "b/main.flow", "5").output(), held(&["1", "2"]));
}

#[test]
fn a_damaged_project_file_is_named_and_kept() {
    let project = two_projects();
    for (text, words) in [
        ("<<<<<<<", "is not like"),
        (r#"{ "version": 1, "name": "a b" }"#, "ASCII letters"),
        (r#"{ "version": 2 }"#, "upgrade Flow"),
    ] {
        project.write("a/flow.project", text);
        assert_has(&note(&project, "a/main.flow", "1").with_code(2).stderr, words);
        assert_eq!(project.read("a/flow.project"), text);
    }
}

#[test]
fn a_memory_with_a_name_is_shared_and_needs_no_project() {
    let project = Project::new("");
    let source = r#"flow main() -> int {
      resource chat: session { agentId: "support", key: "u1" }
      node add: chat.append { prompt: "Hi", response: "Hello" }, node past: chat.recall {}
      add -> past
      output: past.turns
    }"#;
    for (folder, turns) in [("a", 1), ("b", 2)] {
        project.write(&format!("{folder}/main.flow"), source);
        assert_eq!(project.flow(&["run", &format!("{folder}/main.flow")]).output(), turns);
        assert!(!project.path().join(folder).join("flow.project").exists());
    }
}

#[test]
fn what_was_stored_with_no_project_is_recalled_until_it_is_cleared() {
    let project = two_projects();
    project.write(".flow/memory.sqlite", FIRST_RELEASE);
    assert_eq!(note(&project, "a/main.flow", "a1").output(), held(&["old"]));
    assert_eq!(note(&project, "b/main.flow", "b1").output(), held(&["old"]));
    assert_eq!(note(&project, "a/main.flow", "a2").output(), held(&["old", "a1"]));
    assert_eq!(project.flow(&["run", "a/main.flow", "--set", "forget=true"]).output(), held(&[]));
    assert!(!project.flow(&["memory", "export", "u1"]).with_code(0).stdout.contains("old"));
}

#[test]
fn korean_that_the_first_release_stored_is_found_by_its_words() {
    let project = two_projects();
    project.write(".flow/memory.sqlite", FIRST_RELEASE);
    let found = project.flow(&["run", "a/main.flow", "--flow", "find", "--set", "query=회의"]).output();
    assert_eq!(found, json!(["회의는 금요일에 열립니다"]));
}
