//! The operations of a locked `openapi`, in the service's own words.

use super::{Editor, editor};
use crate::apis::{FORGE, lock};

fn with(source: &str) -> Editor {
    editor(&format!("{FORGE}{source}\n//- flow.lock\n{}", lock()))
}

#[test]
fn operations_and_their_fields_complete() {
    let offered = |source: &str| Vec::from_iter(with(source).completions().into_iter().map(|item| item.label));
    for source in ["flow f() { node a: forge.$0 }", "flow f() { node a: agent { tools <- [forge.$0] } }"] {
        assert_eq!(offered(source), ["GET /users/{id}", "create", "list"]);
    }
    let create = with("flow f() { node a: forge.$0 }").completions().swap_remove(1);
    assert_eq!(create.snippet.unwrap(), "create {\n\trepo: \"$1\"\n\tbody: $2\n}");
    assert_eq!(create.doc.unwrap(), "`POST /{repo}/issues`\n\nIts summary.");
    assert_eq!(offered("flow f() { node a: forge.list { $0 } }")[..2], ["repo", "page"]);
    assert_eq!(offered("flow f() { node a: forge.create { body: { $0 } } }"), ["title", "milestone"]);
    let read = "flow f() { node a: forge.create { repo: \"\", body: { title: \"\" } }\n let b = a.value.$0 }";
    assert_eq!(offered(read), ["id", "title", "user", "labels"]);
}

#[test]
fn hover_has_the_descriptions() {
    for (source, parts) in [
        ("node a: forge.li$0st {}", ["GET /{repo}/issues", "Its details.", "page: int?"].as_slice()),
        ("node a: forge.list { pa$0ge: 1 }", &["page: int?", "The page."]),
        ("node a: forge.list { repo: \"\" }\n let b = a.value[0].ti$0tle", &["One line."]),
    ] {
        let editor = with(&format!("flow f() {{ {source} }}"));
        let shown = editor.compiler.hover(&editor.path, editor.offset).unwrap().markdown;
        parts.iter().for_each(|part| assert!(shown.contains(part), "{part:?} is not in:\n{shown}"));
    }
}

#[test]
fn a_rename_reaches_the_lock() {
    let editor = with("flow f() { node a: for$0ge.list { repo: \"\" } }");
    let places = editor.compiler.rename(&editor.path, editor.offset, "git", &editor.files).unwrap();
    assert!(places.iter().any(|place| editor.shown(place) == "flow.lock: \"main.flow#«forge»\": {"));
}
