//! Memories on each store that serves them, through the binary: what one run stores, the next finds.

use serde_json::{Value as Json, json};

use crate::address;
use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has};

const POSTGRES: &str = r#"postgres { url: secret("POSTGRES_URL") }"#;
const MONGODB: &str = r#"mongodb { url: secret("MONGODB_URL"), database: "flow" }"#;
const MILVUS: &str = r#"milvus { url: secret("MILVUS_URL") }"#;
const BOLT: &str = r#"neo4j { url: secret("BOLT_URL"), user: "root", password: secret("PASSWORD") }"#;

/// Runs the flow `save` and then, in another process, the flow `find`.
fn saved_and_found(store: &str, source: &str) -> Json {
    let project = Project::new(&format!("resource db: {store}\n{source}"));
    project.run(&["--flow", "save"]).with_code(0);
    let found = project.run(&["--flow", "find"]).output();
    assert!(!project.path().join(".flow/memory.sqlite").exists());
    found
}

#[test]
fn sessions_blackboards_and_episodes() {
    let source = r#"
    resource chat: session { store <- db, key: "ann", agentId: "support" }
    resource board: blackboard<int> { store <- db, board: "plans" }
    resource past: episodicMemory { store <- db, collection: "jobs" }

    flow save() -> string {
      node turn: chat.append { prompt: "Hi", response: "Hello" }
      node note: board.write { section: "counts", key: "open", value: 3 }
      node job: past.record { task: "Refund an order", outcome: "Refunded", success: true }
      output: turn.id
    }

    flow find() -> json {
      node turns: chat.recall {}
      node note: board.read { section: "counts", key: "open" }
      node jobs: past.recent {}
      output: [[turn.content for turn in turns.history], note.value, [job.outcome for job in jobs.episodes]]
    }"#;
    for store in [POSTGRES, MONGODB] {
        assert_eq!(saved_and_found(store, source), json!([["Hi", "Hello"], 3, ["Refunded"]]), "{store}");
    }
}

#[test]
fn two_projects_on_one_server_keep_apart_and_a_replica_shares() {
    for store in [POSTGRES, MONGODB] {
        let source = format!(
            r#"resource db: {store}
            flow main() -> int {{
              resource chat: session {{ store <- db, key: "u1" }}
              node add: chat.append {{ prompt: "Hi", response: "Hello" }}, node past: chat.recall {{}}
              add -> past
              output: past.turns
            }}"#
        );
        let [a, b, replica] = [(); 3].map(|()| Project::new(&source));
        assert_eq!([&a, &b].map(|project| project.run(&[]).output()), [1, 1], "{store}");
        replica.write("flow.project", a.read("flow.project"));
        assert_eq!(replica.run(&[]).output(), 2, "{store}");
    }
}

#[test]
fn mongodb_is_found_by_its_srv_record() {
    let project = Project::new(&format!(
        r#"resource db: {MONGODB}
        flow main() -> int {{
          resource chat: session {{ store <- db, agentId: "a", key: "k" }}
          node add: chat.append {{ prompt: "Hi", response: "Hello" }}, node past: chat.recall {{}}
          add -> past
          output: past.turns
        }}"#
    ));
    let run = |host: &str| {
        let mut command = project.command("unshare");
        command.args(["-rmn", "python3", "-c", include_str!("srv.py"), FLOW, "run", "main.flow"]);
        Process::start(command.env("MONGODB_URL", format!("mongodb+srv://{host}/?tls=false"))).wait()
    };
    assert_eq!(run("shop.flow.test").output(), 1);
    assert_has(&run("other.flow.test").error("UPSTREAM_TOOL_ERROR"), "no usable SRV record");
}

#[test]
fn a_bolt_url_with_no_database_is_for_the_servers_default() {
    let project = Project::new(&format!(
        r#"resource db: {BOLT}
        resource people: knowledgeGraph {{ store <- db, name: "defaults" }}
        flow save() {{ node ann: people.store {{ entity: {{ id: "ann" }} }} }}
        flow find() -> int {{ node found: people.query {{ text: "ann" }}, output: found.count }}"#
    ));
    let (mut command, url) = (project.command(FLOW), address("BOLT_URL").replace("/graph", ""));
    Process::start(command.args(["run", "main.flow", "--flow", "save"]).env("BOLT_URL", url)).wait().with_code(0);
    assert_eq!(project.run(&["--flow", "find"]).output(), 1);
}

#[test]
fn semantic_memory_with_a_real_embedding_model() {
    let source = r#"
    resource embedder: openai { name: "minilm", baseUrl: "OLLAMA/v1" }
    resource notes: semanticMemory { ai <- embedder, store <- db, collection: "notes" }

    flow save() -> [string] {
      node saved: for text in ["He drove to the stadium.", "It's so sunny outside!"] {
        node note: notes.store { text: text }
        output: note.id
      }
      output: saved
    }

    flow find() -> json {
      node found: notes.search { query: "The weather is lovely today.", topK: 1 }
      output: found.results
    }"#;
    for store in [POSTGRES, MILVUS] {
        let found = saved_and_found(store, &source.replace("OLLAMA", &address("OLLAMA_URL")));
        assert_eq!(found[0]["text"], "It's so sunny outside!", "{store}");
        assert!((found[0]["similarity"].as_f64().unwrap() - 0.666).abs() < 0.01, "{found}");
    }
}

#[test]
fn column_mappings() {
    let reply = json!({ "amount": { "column": "Betrag.€", "confidence": 0.9 } }).to_string();
    let model = Server::start(move |_| Reply::json(json!({ "choices": [{ "message": { "content": reply } }] })));
    let source = r#"
    flow main() -> json {
      node it: mapColumns<{ amount: float }> { ai <- ai, store <- db, rows: [{ "Betrag.€": "5" }] }
      output: [it.usedCache, it.rows]
    }"#;
    for store in [POSTGRES, MONGODB] {
        let project = Project::new(&format!("resource db: {store}\n{}", model.source(source)));
        for used_cache in [false, true] {
            assert_eq!(project.run(&[]).output(), json!([used_cache, [{ "amount": "5" }]]), "{store}");
        }
        assert!(!project.path().join(".flow/memory.sqlite").exists());
    }
}

#[test]
fn knowledge_graphs() {
    let source = r#"
    resource people: knowledgeGraph { store <- db, name: "people" }

    flow save() -> string {
      node ann: people.store { entity: { id: "ann" }, relationships: [{ relationship: "works with", target: "bob" }] }
      output: ann.id
    }

    flow find() -> json {
      node near: people.neighbors { id: "bob" }
      output: [[other.id, other.relationship, other.direction] for other in near.results]
    }"#;
    for store in [POSTGRES, BOLT] {
        assert_eq!(saved_and_found(store, source), json!([["ann", "works with", "in"]]), "{store}");
    }
}

#[test]
fn a_wrong_password_is_reported_and_not_shown() {
    let project = Project::new(&format!(
        r#"resource db: {POSTGRES}
        resource chat: session {{ store <- db, key: "ann" }}
        flow main() -> int {{ node turns: chat.recall {{}}, output: turns.turns }}"#
    ));
    let url = address("POSTGRES_URL").replace(&address("PASSWORD"), "mistyped");
    let mut command = project.command(FLOW);
    let ended = Process::start(command.args(["run", "main.flow"]).env("POSTGRES_URL", url)).wait();
    assert!(!format!("{ended:?}").contains("mistyped"), "{ended:?}");
    assert_has(&ended.error("CONFIGURATION_ERROR"), "PostgreSQL: password authentication failed");
}
