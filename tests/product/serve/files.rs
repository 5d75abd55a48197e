//! Uploads and downloads.

use serde_json::{Value as Json, json};

use super::client::Served;
use super::id_of;
use crate::support::{Project, assert_has};

const COPY: &str = r#"
flow copy(document: file, name: string = "copy.txt") -> file {
  node read: readText { file: document }
  node write: writeText { name: name, text: read.text }
  output: write.file
}
flow names(files: [file], code: string, count: int) -> json { output: [[f.name for f in files], code, count] }"#;

fn download(served: &Served, file: &Json) -> String {
    served.get(file["url"].as_str().unwrap()).text()
}

#[test]
fn a_file_comes_as_an_upload_a_part_or_its_content() {
    let project = Project::new(COPY);
    let served = Served::start(&project, &[]);
    let stored = served.post_form("/files", &[("file", Some("é 1#.txt"), b"Hello")]).with(201);
    assert_eq!(
        (&stored["name"], &stored["size"], download(&served, &stored)),
        (&json!("é 1#.txt"), &json!(5), "Hello".into())
    );

    let given = [stored, json!({ "name": "a.txt", "text": "Hello" }), json!({ "name": "a.txt", "base64": "SGVsbG8=" })];
    let runs = given.map(|document| served.post("/flows/copy/runs", json!({ "document": document })));
    let by_form = served.post_form("/flows/copy/runs", &[("document", Some("a.txt"), b"Hello")]);
    for run in runs.iter().chain([&by_form]).map(|answer| answer.with(200)) {
        assert_eq!([download(&served, &run["input"]["document"]), download(&served, &run["output"])], ["Hello"; 2]);
        let steps = served.get(&format!("/runs/{}/steps", id_of(&run))).with(200);
        assert_eq!(steps["steps"][1]["result"]["file"], run["output"]);
    }

    let parts: [(_, _, &[u8]); 5] = [
        ("files", Some("a.txt"), b"a"),
        ("files", Some(""), b""),
        ("code", None, b"007"),
        ("files", Some("b.png"), b"\xff"),
        ("count", None, b"3"),
    ];
    assert_eq!(
        served.post_form("/flows/names/runs", &parts).with(200)["output"],
        json!([["a.txt", "b.png"], "007", 3])
    );
    let twice = served.post_form("/flows/names/runs", &[("code", None, b"1"), ("code", None, b"2")]);
    assert_has(&twice.error(422, "VALIDATION_ERROR"), "`code`: given more than once");
}

#[test]
fn no_request_names_a_path_on_the_server() {
    let project = Project::new(COPY);
    project.write("private.txt", "private");
    let served = Served::start(&project, &[]);
    let private = project.path().join("private.txt");
    for document in [json!("private.txt"), json!(private), json!({ "path": private }), json!({ "name": "private.txt" })]
    {
        assert_eq!(
            served.post("/flows/copy/runs", json!({ "document": document })).with(422)["details"]["path"],
            "document"
        );
    }
    served.post_form("/flows/copy/runs", &[("document", None, b"private.txt")]).error(422, "VALIDATION_ERROR");
    served.post("/flows/names/runs", json!({ "files": ".", "code": "", "count": 1 })).error(422, "VALIDATION_ERROR");
    let misfit = json!({ "files": [{ "name": "a.txt", "text": "a" }], "code": "", "count": "many" });
    served.post("/flows/names/runs", misfit).error(422, "VALIDATION_ERROR");
    assert!(!project.path().join(".flow/files").exists(), "refused input is not stored");

    let stored = served.post_form("/files", &[("file", Some("../../../../private.txt"), b"mine")]).with(201);
    assert_eq!((&stored["name"], project.read("private.txt")), (&json!("private.txt"), "private".to_owned()));
    for (id, name) in
        [("../../..", "private.txt"), (id_of(&stored), "../../../../private.txt"), (id_of(&stored), "other")]
    {
        let refused = served.post("/flows/copy/runs", json!({ "document": { "id": id, "name": name } }));
        assert_eq!(refused.error(404, "NOT_FOUND"), "`document`: there is no stored file with this id and name");
        served.get(&format!("/files/{}/{}", id.replace('/', "%2F"), name.replace('/', "%2F"))).error(404, "NOT_FOUND");
    }
}

#[test]
fn a_download_cannot_run_as_a_page() {
    let project = Project::new(COPY);
    let served = Served::start(&project, &[]);
    let opaque = "application/octet-stream";
    let types = [("a.html", opaque), ("a.svg", opaque), ("a.js", opaque), ("a.pdf", opaque), ("a.png", "image/png")];
    for (name, media_type) in types {
        let input = json!({ "document": { "name": "a", "text": "<script>alert(1)</script>" }, "name": name });
        let file = served.get(served.post("/flows/copy/runs", input).with(200)["output"]["url"].as_str().unwrap());
        assert_eq!(
            (file.header("content-type"), file.header("x-content-type-options")),
            (Some(media_type), Some("nosniff"))
        );
        assert_eq!(file.header("content-disposition"), Some(&*format!("attachment; filename*=UTF-8''{name}")));
        assert_has(file.header("content-security-policy").unwrap(), "sandbox");
    }
}
