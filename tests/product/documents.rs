//! Documents and tables. Most of their tests are written in Flow.

use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::{Project, assert_has};

const MODEL: &str = r#"resource ai: openai { name: "any", maxOutputTokens: 500 }"#;

#[test]
fn each_mode_of_each_kind_sends_and_gives_what_its_script_expects() {
    let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/documents");
    assert_has(&Project::new("").flow(&["test", scripts]).with_code(0).stdout, " passed, 0 failed");
}

#[test]
fn a_table_s_warning_and_error_name_its_file() {
    let project = Project::new("flow main(file: file) -> json { node t: readTable { file: file }, output: t.rows }");
    project.write("long.csv", "a,b\n007,2,3\n");
    let ended = project.run(&["--set", "file=long.csv"]);
    assert_has(&ended.stderr, "long.csv: Row 2 has more cells than the header.");
    assert_eq!(ended.output(), json!([{ "a": "007", "b": "2", "extra1": "3" }]));
    project.write("broken.xlsx", "a,b");
    assert_has(&project.run(&["--set", "file=broken.xlsx"]).error("VALIDATION_ERROR"), "Cannot read broken.xlsx: ");
}

#[test]
fn every_kind_that_reads_a_file_names_and_takes_its_encoding() {
    let server = Server::start(|seen| match seen.body["input"].as_array() {
        Some(texts) => Reply::json(json!({ "data": vec![json!({ "embedding": [1.0] }); texts.len()] })),
        None => Reply::says(r#"{"entities": []}"#),
    });
    let western: (&str, &[u8], &str) = ("windows-1252", b"city\r\nK\xf6ln \x80\r\n", "Köln €");
    let japanese: (&str, &[u8], &str) = ("shift_jis", b"city\r\n\x93\x8c\x8b\x9e\x95\x5c\r\n", "東京表");
    let wide: (&str, &[u8], &str) = ("utf-16le", b"a\0\n\0K\0\xf6\0l\0n\0", "Köln");
    let extract = r#"extractEntities { ai <- ai, types: [{ name: "a", description: "" }], file: file"#;
    for (node, field, (encoding, bytes, text)) in [
        ("readTable { file: file", "rows", western),
        ("readTable { file: file", "rows", japanese),
        ("readText { file: file", "text", wide),
        ("redactPii { file: file", "text", western),
        (extract, "usage", japanese),
        ("library.ingest { files: [file]", "failed", western),
    ] {
        let run = |more: &str| {
            let project = server.project(&format!(
                r#"resource library: semanticMemory {{ ai <- ai, collection: "library" }}
                flow main(file: file) -> json {{ node it: {node}{more} }}, output: it.{field} }}"#
            ));
            project.write("a.csv", bytes);
            project.run(&["--set", "file=a.csv"])
        };
        let refused = run("");
        assert_has(&(refused.stdout + &refused.stderr), "Give its `encoding`");
        let earlier = server.seen().len();
        let output = run(&format!(", encoding: {encoding:?}")).output();
        let sent = String::from_iter(server.seen()[earlier..].iter().map(|seen| seen.body.to_string()));
        assert_has(&format!("{output}{sent}"), text);
    }
}

#[test]
fn read_text_refuses_utf_16_with_no_byte_order_mark() {
    let project = Project::new("flow main(file: file) -> string { node t: readText { file: file }, output: t.text }");
    project.write("wide.txt", "a\0b\0");
    let error = project.run(&["--set", "file=wide.txt"]).error("VALIDATION_ERROR");
    assert_has(&error, "wide.txt");
    assert_has(&error, "UTF-16 with no byte order mark");
}

#[cfg(target_os = "linux")]
#[test]
fn a_pdf_is_read_no_further_once_its_time_is_up() {
    let server = Server::start(|_| Reply::never());
    let project = server.project(
        r#"flow main(file: file) {
          node read: redactPii { file: file, detections: [], timeout: 500ms }
          node hold: http { url: "URL/{{ errorOf(read).errorType ?? "" }}" }
        }"#,
    );
    // 200 million operations, which is within the limits.
    let stream = |content: String| format!("/Length {}>>\nstream\n{content}\nendstream", content.len());
    let objects = [
        "/Type/Catalog/Pages 2 0 R>>".to_owned(),
        "/Type/Pages/Count 1/Kids[3 0 R]>>".to_owned(),
        "/Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</XObject<</D 5 0 R>>>>>>".to_owned(),
        stream("/D Do ".repeat(10_000)),
        format!("/Subtype/Form{}", stream("q Q ".repeat(10_000))),
    ];
    let objects = String::from_iter(objects.iter().zip(1..).map(|(it, id)| format!("{id} 0 obj\n<<{it}\nendobj\n")));
    project.write("slow.pdf", format!("%PDF-1.4\n{objects}trailer\n<</Size 6/Root 1 0 R>>\n%%EOF\n"));
    let mut process = project.start(&["run", "main.flow", "--set", "file=slow.pdf"]);
    server.wait_for("/RUN_TIMEOUT");
    let threads = format!("/proc/{}/task", process.child().id());
    let has_stopped = (0..100).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        let mut threads = std::fs::read_dir(&threads).unwrap().flatten();
        !threads.any(|thread| std::fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"pdf\n"))
    });
    process.kill();
    assert!(has_stopped);
}

#[test]
fn a_mapping_serves_later_runs_until_it_is_forgotten() {
    let server = Server::start(|_| Reply::says(r#"{"amount": {"column": "Betrag", "confidence": 0.9}}"#));
    let project = server.project(
        r#"flow main() -> bool {
          node it: mapColumns<{ amount: float }> { ai <- ai, rows: [{ Betrag: "5" }], temperature: 0.5 }
          output: it.usedCache
        }"#,
    );
    assert_eq!([project.run(&[]).output(), project.run(&[]).output()], [false, true]);
    let sent = server.seen()[0].body.clone();
    assert_has(&sent["response_format"].to_string(), r#""enum":["Betrag"]"#);
    assert_eq!(sent["temperature"], 0.5);
    assert_has(&project.flow(&["memory", "show", "--kind", "mapColumns"]).with_code(0).stdout, "Betrag");
    project.flow(&["memory", "forget", "--collection", "columnMappings"]).with_code(0);
    assert_eq!(project.run(&[]).output(), false);
}

#[test]
fn tables_are_ingested_as_rows_that_name_their_columns() {
    let server = Server::start(|seen| {
        let vectors = seen.body["input"].as_array().unwrap().iter().map(|_| json!({ "embedding": [1.0] }));
        Reply::json(json!({ "data": Vec::from_iter(vectors) }))
    });
    let project = server.project(
        r#"resource library: semanticMemory { ai <- ai, collection: "library" }
        flow main(docs: [file]) -> int { node read: library.ingest { files: docs }, output: read.ingested }"#,
    );
    project.write("docs/a.csv", "id;name\n007;Ann\n");
    project.write("docs/b.xlsx", include_bytes!("../../runtime/documents/tests/files/orders.xlsx"));
    assert_eq!(project.run(&["--set", "docs=docs"]).output(), 2);
    let passages = server.seen()[0].body["input"].clone();
    assert_eq!([&passages[0], &passages[2]], ["id: 007 | name: Ann", "Staff\n\nname: Zoë | city: Köln, Süd"]);
}

#[test]
fn each_kind_has_a_worst_case() {
    let worst = |node: &str| {
        let source = format!("{MODEL}\nflow main(files: [file]) -> json {{ node it: {node}, output: it.usage }}");
        Project::new(&source).flow(&["check", "--cost"]).with_code(0).stdout
    };
    let extract = r#"extractEntities { ai <- ai, files: files, types: [{ name: "a", description: "" }]"#;
    let cases = [
        (format!("{extract} }}"), "unbounded: `extractEntities` has no `maxCalls`"),
        (format!("{extract}, maxCalls: 7, maxOutputTokens: 100 }}"), "at most 7\n  output tokens: at most 700\n"),
        (r#"classifyDocuments<"a" | "b"> { ai <- ai, files: files, maxParts: 2 }"#.into(), "at most 6 * len(files)\n"),
        ("mapColumns<{ a: string }> { ai <- ai, rows: [{ b: \"1\" }] }".into(), "at most 3\n"),
        ("cleanRow { ai <- ai, row: {} }".into(), "at most 6\n"),
    ];
    for (node, calls) in cases {
        assert_has(&worst(&node), &format!("model calls:   {calls}"));
    }
}

#[test]
fn a_store_that_cannot_keep_mappings_is_a_compile_error() {
    let project = Project::new(&format!(
        r#"{MODEL}
        resource vectors: milvus {{ url: secret("URL") }}
        flow main() {{ node it: mapColumns<{{ a: string }}> {{ ai <- ai, store <- vectors, rows: [] }} }}"#
    ));
    assert_has(&project.flow(&["check"]).with_code(1).stderr, "Milvus serves only");
}
