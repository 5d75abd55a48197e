//! `ingest`, folders and `flow memory`, with a stand-in embedding model; and the manual, with a real one.

use serde_json::{Value as Json, json};

use crate::server::{Reply, Seen, Server};
use crate::support::{Project, assert_has, wait_until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const LIBRARY: &str = r#"
flow main(docs: [file], user: string?, size: int = 256, tag: string = "a", prune: bool = false) -> json {
  resource library: semanticMemory { ai <- ai, collection: "library", scope: user }
  node read: library.ingest { files: docs, chunkTokens: size, metadata: { tag: tag }, prune: prune }
  output: read
}

flow find(query: string) -> [Passage] {
  resource library: semanticMemory { ai <- ai, collection: "library" }
  node find: library.search { query: query, topK: 1 }
  output: find.results
}"#;

fn texts(seen: &Seen) -> Vec<&str> {
    seen.body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

/// A text's vector counts three words in it.
fn embed(seen: &Seen) -> Reply {
    let vector = |text: &&str| ["cats", "dogs", "monthly"].map(|word| text.matches(word).count() as f32 + 0.01);
    let data: Json = texts(seen).iter().map(|text| json!({ "embedding": vector(text) })).collect();
    Reply::json(json!({ "data": data, "usage": { "prompt_tokens": texts(seen).len() } }))
}

fn library() -> (Server, Project) {
    let server = Server::start(embed);
    let project = server.project(LIBRARY);
    project.write("docs/cats/index.md", "# Cats\n\nAll cats purr.\n\n## Food\n\nFish.");
    project.write("docs/dogs/index.html", "<h1>Dogs</h1><p>All dogs bark.");
    project.write("docs/logo.png", [0x89u8, 0]);
    (server, project)
}

/// The result's `ingested`, `unchanged`, `removed` and `passages`.
fn ingest(project: &Project, more: &[&str]) -> [u64; 4] {
    let result = project.run(&[&["--set", "docs=docs"], more].concat()).output();
    ["ingested", "unchanged", "removed", "passages"].map(|name| result[name].as_u64().unwrap())
}

fn export(project: &Project, choice: &[&str]) -> Vec<Json> {
    let stdout = project.flow(&[&["memory", "export"], choice].concat()).with_code(0).stdout;
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(entries: &[Json], name: &str) -> Vec<String> {
    entries.iter().map(|entry| entry[name].as_str().unwrap().to_owned()).collect()
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{ROOT}/runtime/documents/tests/files/{name}")).unwrap()
}

#[test]
fn a_folder_becomes_passages_that_carry_their_source() {
    let (server, project) = library();
    project.write("pay.pdf", sample("restricted.pdf"));
    let result = project.run(&["--set", r#"docs=["docs/", "pay.pdf"]"#]).output();
    assert_eq!((&result["usage"]["totalTokens"], server.seen().len()), (&json!(4), 1), "{result}");
    let find = |query| project.run(&["--flow", "find", "--set", query]).output()[0].take();
    let dogs = find("query=dogs");
    assert_eq!((&dogs["source"], &dogs["text"]), (&json!("docs/dogs/index.html"), &json!("Dogs\n\nAll dogs bark.")));
    assert_eq!(dogs["metadata"]["heading"], "Dogs");
    assert_eq!(find("query=monthly")["metadata"], json!({ "tag": "a", "source": "pay.pdf", "passage": 1, "page": 1 }));
}

#[test]
fn only_what_changed_is_embedded_again_and_it_replaces_its_passages() {
    let (server, project) = library();
    assert_eq!(ingest(&project, &[]), [2, 0, 0, 3]);
    assert_eq!((ingest(&project, &[]), server.seen().len()), ([0, 2, 0, 0], 1));
    project.write("docs/cats/index.md", "Some cats hiss.");
    assert_eq!(ingest(&project, &[]), [1, 1, 0, 1]);
    assert_eq!(texts(&server.seen()[1]), ["Some cats hiss."]);
    assert_eq!(column(&export(&project, &[]), "text"), ["Dogs\n\nAll dogs bark.", "Some cats hiss."]);
    for other in ["size=100", "tag=b", "user=ana"] {
        assert_eq!(ingest(&project, &["--set", other]), [2, 0, 0, 2]);
    }
}

#[test]
fn an_emptied_file_loses_its_passages_and_a_deleted_one_only_with_prune() {
    let (_server, project) = library();
    ingest(&project, &[]);
    ingest(&project, &["--set", "user=ana"]);
    std::fs::remove_file(project.path().join("docs/cats/index.md")).unwrap();
    assert_eq!(ingest(&project, &[]), [0, 1, 0, 0]);
    assert_eq!(ingest(&project, &["--set", "prune=true"]), [0, 1, 1, 0]);
    assert_eq!(column(&export(&project, &[""]), "id"), ["docs/dogs/index.html#1"]);
    project.write("docs/dogs/index.html", "<p></p>");
    ingest(&project, &[]);
    assert_eq!((export(&project, &[""]).len(), export(&project, &["ana"]).len()), (0, 3));
}

#[test]
fn files_of_one_name_from_two_folders_are_both_kept_and_each_is_replaced() {
    let server = Server::start(embed);
    let project = server.project("");
    project.write("app/main.flow", server.source(LIBRARY));
    let ingest = |flow: &str, given: &str, file: &str, text: &str| {
        project.write(file, text);
        project.flow(&["run", flow, "--set", &format!("docs={given}")]).with_code(0).stderr
    };
    let held = || {
        let entries = export(&project, &[]);
        Vec::from_iter(
            column(&entries, "id").iter().zip(column(&entries, "text")).map(|(id, text)| format!("{id} {text}")),
        )
    };
    ingest("app/main.flow", "app/a/index.md", "app/a/index.md", "A1");
    assert_has(&ingest("app/main.flow", "b/index.md", "b/index.md", "B1"), "index.md is kept as b/index.md");
    assert_eq!(held(), ["index.md#1 A1", "b/index.md#1 B1"]);

    // One document moves with the project, and the other stays.
    std::fs::create_dir(project.path().join("new")).unwrap();
    std::fs::rename(project.path().join("app"), project.path().join("new/app")).unwrap();
    ingest("new/app/main.flow", "new/../b/index.md", "b/index.md", "B2");
    ingest("new/app/main.flow", "new/app/a/index.md", "new/app/a/index.md", "A2");
    assert_eq!(held(), ["b/index.md#1 B2", "index.md#1 A2"]);

    ingest("new/app/main.flow", "c/guide", "c/guide/index.md", "C1");
    ingest("new/app/main.flow", "d/guide", "d/guide/index.md", "D1");
    assert_eq!(held()[2..], ["guide/index.md#1 C1", "d/guide/index.md#1 D1"]);
    project.write("e/index.md", "E1");
    project.flow(&["run", "new/app/main.flow", "--set", "docs=e/index.md", "--set", "prune=true"]).with_code(0);
    assert_eq!(held(), ["index.md#1 E1"]);
}

#[test]
fn passages_are_counted_in_real_tokens() {
    let (server, project) = library();
    // In cl100k_base, "cat" is one token with or without a space before it.
    project.write("cats.txt", "cat ".repeat(80));
    project.run(&["--set", "docs=cats.txt", "--set", "size=32"]).output();
    let words = Vec::from_iter(texts(&server.seen()[0]).iter().map(|text| text.split(' ').count()));
    assert!(words.len() == 3 && words.iter().all(|count| *count <= 32) && words[0] >= 30, "{words:?}");
    assert!((81..=88).contains(&words.iter().sum::<usize>()), "{words:?}");
}

#[test]
fn a_bad_document_is_named_and_spoils_no_other() {
    let (_server, project) = library();
    ingest(&project, &[]);
    project.write("docs/cats/index.md", b"caf\xe9");
    project.write("docs/broken.pdf", &sample("browser.pdf")[..300]);
    project.write("docs/letter.odt", "PK");
    std::fs::File::create(project.path().join("docs/huge.txt")).unwrap().set_len((64 << 20) + 1).unwrap();
    for name in ["locked.pdf", "scan.pdf", "partly-scanned.pdf"] {
        project.write(&format!("docs/{name}"), sample(name));
    }
    project.write("a/twin.txt", "one");
    project.write("b/twin.txt", "two");
    let ended = project.run(&["--set", r#"docs=["docs", "a/twin.txt", "b/twin.txt"]"#, "--set", "prune=true"]);
    let (result, stderr) = (ended.json(), ended.with_code(0).stderr);
    let expected = [
        ("twin.txt", "same name"),
        ("docs/broken.pdf", "damaged"),
        ("docs/cats/index.md", "UTF-8"),
        ("docs/huge.txt", "64 MiB"),
        ("docs/letter.odt", "Only text"),
        ("docs/locked.pdf", "password"),
        ("docs/scan.pdf", "OCR"),
    ];
    let failed = result["failed"].as_array().unwrap();
    assert_eq!(column(failed, "source"), expected.map(|(source, _)| source));
    for (reason, (source, cause)) in column(failed, "reason").iter().zip(expected) {
        assert_has(reason, cause);
        assert_has(&stderr, &format!("{source}: {reason}"));
    }
    assert_has(result["incomplete"][0]["reason"].as_str().unwrap(), "Page 2 is scanned");
    let kept = ["docs/cats/index.md#1", "docs/cats/index.md#2", "docs/dogs/index.html#1"];
    let added = ["docs/partly-scanned.pdf#1", "twin.txt#1"];
    assert_eq!(column(&export(&project, &[]), "id"), [&kept[..], &added].concat());
}

#[test]
fn a_folder_must_hold_documents_and_cannot_be_one_file() {
    let (_server, project) = library();
    project.write("pictures/logo.png", "");
    assert_has(&project.run(&["--set", "docs=pictures"]).error("VALIDATION_ERROR"), "pictures holds no text");
    assert_has(&project.run(&["--set", r#"docs=["docs", "gone"]"#]).error("VALIDATION_ERROR"), "docs[1]");
    project.write(
        "main.flow",
        r#"flow main(all: [file], one: file?) -> [string] {
          node texts: for each in all { node read: readText { file: each }, output: "{{ each.name }} {{ len(read.text) }}" }
          output: texts
        }"#,
    );
    assert_eq!(project.run(&["--set", "all=docs/dogs"]).output(), json!(["dogs/index.html 30"]));
    assert_has(&project.run(&["--set", "all=[]", "--set", "one=docs"]).error("VALIDATION_ERROR"), "not a regular file");
}

#[test]
fn a_resume_embeds_and_stores_nothing_twice() {
    let server = Server::start(|seen| match texts(seen) {
        texts if texts == ["Last."] && seen.earlier == 4 => Reply::never(),
        _ => embed(seen),
    });
    let project = server.project(LIBRARY);
    project.write("docs/a.md", String::from_iter((0..400).map(|number| format!("# Part {number}\n\nText.\n\n"))));
    project.write("docs/b.md", "Last.");
    let process = project.start(&["run", "main.flow", "--set", "docs=docs", "--id", "r"]);
    wait_until(|| server.seen().len() == 5);
    process.kill();
    let before = export(&project, &[]);
    let result = project.flow(&["resume", "r"]).output();
    assert_eq!((&result["ingested"], &result["passages"]), (&json!(2), &json!(401)));
    let after = export(&project, &[]);
    assert_eq!((before.len(), after.len(), server.seen().len()), (400, 401, 6));
    assert_eq!(before, after[..400]);
}

#[test]
fn flow_memory_lists_shows_exports_and_forgets_by_key() {
    let (_server, project) = library();
    assert_has(&project.flow(&["memory", "list"]).with_code(0).stderr, "No memories");
    assert!(!project.path().join(".flow").exists());
    project.write(
        "chat.flow",
        r#"flow main(user: string, text: string) {
          resource chat: session { key: user, agentId: "help" }
          node add: chat.append { prompt: text, response: "Noted." }
        }"#,
    );
    for (user, text) in [("ana", "First"), ("ana", "I like \u{1b}[2Jtea"), ("bo", "Hello")] {
        project.flow(&["run", "chat.flow", "--input", &json!({ "user": user, "text": text }).to_string()]).output();
    }
    ingest(&project, &["--set", "user=ana"]);
    let memory = |arguments: &[&str]| project.flow(&[&["memory"], arguments].concat()).with_code(0).stdout;
    let table = "KIND            COLLECTION  KEY OR SCOPE  ENTRIES
semanticMemory  library     ana           3
session         help        ana           2
session         help        bo            1\n";
    assert_eq!(memory(&["list"]), table);
    assert_eq!(memory(&["list", "--store", ".flow/memory.sqlite"]), table);

    let shown = memory(&["show", "ana", "--kind", "session", "--limit", "1"]);
    assert_has(&shown, r#"session "help" for "ana": the latest 1 of 2 entries"#);
    assert!(shown.contains("tea") && !shown.contains("First") && !shown.contains('\u{1b}'), "{shown}");
    assert_eq!(column(&export(&project, &["ana"]), "scope"), ["ana"; 5]);

    project.flow(&["memory", "forget", "--kind", "session"]).with_code(2);
    project.flow(&["memory", "forget", ""]).with_code(2);
    assert_has(&memory(&["forget", "--source", "docs/cats/index.md"]), "Forgot 2 entries");
    assert_eq!(ingest(&project, &["--set", "user=ana"]), [1, 1, 0, 2]);
    memory(&["forget", "ana"]);
    let left = json!([{ "kind": "session", "collection": "help", "scope": "bo", "entries": 1 }]);
    assert_eq!(project.flow(&["memory", "list", "--json"]).output(), left);
    for store in ["typo.sqlite", "ftp://ana:hunter2@here"] {
        assert!(!project.flow(&["memory", "list", "--store", store]).with_code(2).stderr.contains("hunter2"));
    }
}

#[test]
fn a_local_model_counts_its_own_tokens_and_never_gets_more_than_it_reads() {
    let project = Project::new(
        r#"resource embedder: local { name: "sentence-transformers/all-MiniLM-L6-v2" }
        resource notes: semanticMemory { ai <- embedder, collection: "notes" }
        flow main(docs: [file]) -> int {
          node read: notes.ingest { files: docs, chunkTokens: 8000, overlap: 0 }
          output: read.usage.totalTokens
        }"#,
    );
    // To this model each dash is a token, and it reads 512, of which two are its own marks.
    project.write("rule.txt", "-".repeat(700));
    assert_eq!(project.run(&["--set", "docs=rule.txt"]).output(), 704);
}

#[test]
fn fields_that_contradict_each_other_are_errors_and_the_cost_is_unbounded() {
    let (_server, project) = library();
    assert_has(&project.flow(&["check", "--cost", "main.flow"]).with_code(0).stdout, "`read` embeds as many passages");
    for (fields, message) in [("overlap: 129", "`overlap` can be"), (r#"metadata: { source: "x" }"#, "sets `source`")] {
        project.write(
            "wrong.flow",
            project.read("main.flow").replace("chunkTokens: size, metadata: { tag: tag }", fields),
        );
        let ended = project.flow(&["run", "wrong.flow", "--set", "docs=docs"]).with_code(1);
        assert_has(&ended.stderr, message);
    }
}

#[test]
fn the_real_embedding_model_finds_the_right_page_of_the_manual() {
    let project = Project::new(
        r#"resource embedder: local { name: "sentence-transformers/all-MiniLM-L6-v2" }
        resource manual: semanticMemory { ai <- embedder, collection: "manual" }
        flow main(pages: [file], questions: [string]) -> [[string]] {
          node read: manual.ingest { files: pages }
          node answers: for question in questions {
            node find: manual.search { query: question, topK: 3 }
            output: [found.source for found in find.results]
          }
          read -> answers
          output: answers
        }"#,
    );
    let asked = [
        ("How do I continue a run after the process crashed?", "runs.md"),
        ("Where are downloaded Hugging Face models cached?", "local-models.md"),
        ("How can a test fake the reply of a model?", "testing.md"),
        ("What happens to a scanned PDF?", "knowledge.md"),
    ];
    let pages = asked.map(|(_, page)| format!("{ROOT}/docs/{page}"));
    let input = json!({ "pages": pages, "questions": asked.map(|(question, _)| question) });
    let found = project.run(&["--input", &input.to_string()]).output();
    // Two of the best three leave room for the manual's wording to change.
    for ((question, page), sources) in asked.iter().zip(found.as_array().unwrap()) {
        let right = sources.as_array().unwrap().iter().filter(|source| source == page).count();
        assert!(right >= 2, "{question} {sources}");
    }
}
