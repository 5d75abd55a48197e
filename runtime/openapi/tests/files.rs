use flow_openapi::Document;
use serde_json::json;
use url::Url;

use crate::operations::SWAGGER;
use crate::support::{at, fields, read, result, try_read};

/// Reads a document whose one reply has a field for each reference, and gives the other URLs that were asked for.
fn referring(location: &str, references: &[&str]) -> (Document, Vec<String>) {
    let field = |(index, reference)| (format!("f{index}"), json!({ "$ref": reference }));
    let properties: serde_json::Map<_, _> = references.iter().enumerate().map(field).collect();
    let operation = json!({ "operationId": "op", "responses": { "200": { "schema": { "properties": properties } } } });
    let root = json!({ "swagger": "2.0", "paths": { "/": { "get": operation } }, "Name": { "type": "string" } });
    let mut asked = Vec::new();
    let document = flow_openapi::read(&Url::parse(location).unwrap(), &mut |url| {
        asked.push(url.to_string());
        match url.path().rsplit('/').next() {
            Some("api.json") => Ok(root.to_string().into()),
            Some("pet.yaml") => Ok("A/b c: { items: { $ref: '../api.json#/Name' } }\nAge: { type: integer }".into()),
            _ => Err("no such file".into()),
        }
    });
    (document.unwrap(), asked.split_off(1))
}

#[test]
fn references_reach_the_files_in_a_documents_folder() {
    let references = ["parts/pet.yaml#/A~1b%20c", "./parts/pet.yaml#/Age", "gone.yaml"];
    let (document, asked) = referring("file:///project/api.json", &references);
    assert_eq!(asked, ["file:///project/parts/pet.yaml", "file:///project/gone.yaml"]);
    assert_eq!(at(&result(&document.api, "op"), "value").to_string(), "{ f0: [string]?, f1: int?, f2: json? }");
    assert_eq!(Vec::from_iter(document.api.schemas.keys()), ["Name", "pet.A_1b_c", "pet.Age"]);
    assert_eq!(document.warnings, ["the reference `gone.yaml` is not followed: no such file"]);
}

#[test]
fn no_reference_leaves_the_folder() {
    let references = [
        "../pet.yaml",
        "%2e%2e/pet.yaml",
        "..%2Fpet.yaml",
        "a/..%5c..%5cpet.yaml",
        "..\\pet.yaml",
        "/pet.yaml",
        "../project2/pet.yaml",
        "file://other.example/project/pet.yaml",
        "https://other.example/project/pet.yaml",
    ];
    let (document, asked) = referring("file:///project/api.json", &references);
    assert_eq!(asked, [""; 0]);
    let refused = document.warnings.iter().filter(|warning| warning.ends_with("it is outside the document's folder"));
    assert_eq!(refused.count(), references.len());
}

#[test]
fn no_reference_leaves_the_host() {
    let references = [
        "/shared/pet.yaml#/Age",
        "//other.example/pet.yaml",
        "http://api.example/pet.yaml",
        "https://api.example:8443/pet.yaml",
        "https://api.example@other.example/pet.yaml",
        "blob:https://api.example/pet.yaml",
        "file:///pet.yaml",
    ];
    let (document, asked) = referring("https://api.example/v1/api.json", &references);
    assert_eq!(asked, ["https://api.example/shared/pet.yaml"]);
    assert_eq!(document.warnings.len(), references.len() - 1);
}

#[test]
fn a_document_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", SWAGGER.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(try_read(bytes).unwrap().api, read(SWAGGER).api);
    }
    assert!(try_read("\u{feff}{ \"openapi\": \"3.0.0\", \"paths\": {}, }".as_bytes()).is_ok());
}

#[test]
fn yaml_has_anchors_merges_and_plain_words() {
    let text = "
openapi: 3.1
x-usual: &usual { in: query, required: true, name: overridden }
paths:
  /:
    get:
      parameters:
        - { name: country, <<: *usual, schema: { enum: [no, on, 2024-01-01, nan] } }
        - { <<: [*usual], name: 404, schema: &list { type: [array, null], items: *list } }
";
    assert_eq!(
        fields(&read(text).api, "GET /").to_string(),
        r#"{ country: "no" | "on" | "2024-01-01" | "nan", 404: [json] }"#
    );
}

#[test]
fn what_is_no_document_is_refused_with_the_cause() {
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n}, ").repeat(9));
    let bomb = format!("a0: &a0 {}\n{}", "x".repeat(10_000), (0..12).map(level).collect::<String>());
    let chain: String = (0..200).map(|n| format!("a{}: &a{} [*a{n}]\n", n + 1, n + 1)).collect();
    let cases = [
        (bomb, "its aliases copy more than 1000000 values"),
        (format!("a0: &a0 x\n{chain}"), "it nests more than 128 deep"),
        ("- ".repeat(200), "it nests more than 128 deep"),
        ("openapi: 3.0.0\npaths: [\n".into(), "it cannot be read as YAML"),
        ("{ \"openapi\": ".into(), "it cannot be read as JSON"),
        ("<html>Sign in</html>".into(), "it is not an API document"),
        (String::new(), "it is not an API document"),
        ("swagger: '1.2'".into(), "it has version `1.2`"),
    ];
    for (text, cause) in cases {
        let error = try_read(text.as_bytes()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_shared_part_counts_at_each_use() {
    let item = json!({ "get": {}, "summary": "x".repeat(1 << 20) });
    let paths: serde_json::Map<_, _> = (0..300).map(|n| (format!("/{n}"), json!({ "$ref": "#/item" }))).collect();
    let error = try_read(json!({ "swagger": "2.0", "paths": paths, "item": item }).to_string().as_bytes()).unwrap_err();
    assert_eq!(error, "its operations and schemas have more than 2000000 parts");
}
