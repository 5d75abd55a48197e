//! `ingest` and `flow memory` on the stores that are servers.

use serde_json::{Value as Json, json};

use crate::address;
use crate::support::{Project, assert_has};

/// Counts the entries of the scope `leaver`, and forgets them.
fn forgets(project: &Project, store: &[&str], entries: u64) {
    let memory = |arguments: &[&str]| project.flow(&[&["memory"], arguments, store].concat()).with_code(0);
    assert_eq!(memory(&["list", "leaver", "--json"]).json()[0]["entries"], entries);
    assert_eq!(memory(&["export", "leaver"]).stdout.lines().count() as u64, entries);
    assert_has(&memory(&["forget", "leaver"]).stdout, &format!("Forgot {entries} entr"));
    assert_eq!(memory(&["list", "leaver", "--json"]).json(), json!([]));
}

#[test]
fn documents_are_replaced_pruned_and_forgotten() {
    for (kind, variable) in [("postgres", "POSTGRES_URL"), ("milvus", "MILVUS_URL")] {
        let project = Project::new(&format!(
            r#"resource db: {kind} {{ url: secret("{variable}") }}
            resource embedder: local {{ name: "sentence-transformers/all-MiniLM-L6-v2" }}
            resource papers: semanticMemory {{ ai <- embedder, store <- db, collection: "papers", scope: "leaver" }}
            flow main(docs: [file]) -> [int] {{
              node read: papers.ingest {{ files: docs, prune: true }}
              output: [read.ingested, read.unchanged, read.removed]
            }}"#
        ));
        let ingest = || -> Json { project.run(&["--set", "docs=docs"]).output() };
        for name in ["changed", "kept", "removed"] {
            project.write(&format!("docs/{name}.md"), "# One\n\nFirst.\n\n# Two\n\nSecond.");
        }
        assert_eq!(ingest(), json!([3, 0, 0]), "{kind}");
        project.write("docs/changed.md", "Shorter.");
        std::fs::remove_file(project.path().join("docs/removed.md")).unwrap();
        assert_eq!(ingest(), json!([1, 1, 1]), "{kind}");
        forgets(&project, &["--store", &address(variable)], 3);
    }
}

#[test]
fn a_session_is_forgotten_on_mongodb() {
    let project = Project::new(
        r#"resource db: mongodb { url: secret("MONGODB_URL"), database: "leavers" }
        resource chat: session { store <- db, key: "leaver" }
        flow main() { node turn: chat.append { prompt: "Hi", response: "Hello" } }"#,
    );
    project.run(&[]).with_code(0);
    forgets(&project, &["--store", &address("MONGODB_URL"), "--database", "leavers"], 1);
}

#[test]
fn a_graph_is_forgotten_over_bolt() {
    let project = Project::new(
        r#"resource db: neo4j { url: secret("BOLT_URL"), user: "root", password: secret("PASSWORD") }
        resource people: knowledgeGraph { store <- db, name: "leavers", scope: "leaver" }
        flow main() { node ann: people.store { entity: { id: "ann" } } }"#,
    );
    project.run(&[]).with_code(0);
    let url = address("BOLT_URL").replace("://", &format!("://root:{}@", address("PASSWORD")));
    forgets(&project, &["--store", &url], 1);
}
