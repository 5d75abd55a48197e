//! The `http` node: what its URL and body become, and what it makes of a reply's bytes.

use serde_json::{Value as Json, json};

use crate::server::{Reply, Seen, Server};
use crate::support::{FLOW, Process, assert_has};

const PDF: &[u8] = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n\0\xff";

const PASSERS: &str = r#"
const ID = "a/b?c=d"
const FIXED = "URL/{{ ID }}"
fn link(id: string) -> string = "URL/{{ id }}"
flow fetch(url: string) -> string { node get: http { url: url }, output: get.text }
flow below(path: string) -> string { node get: http { url: "URL" + path }, output: get.text }
flow build(id: string) -> string { output: "URL/{{ id }}" }
"#;

/// The run of a body in which `id` is `a/b?c=d`, and the paths that it asks for.
fn asked(body: &str) -> (Json, Vec<String>) {
    let server = Server::echo();
    let project = server.project(&format!("{PASSERS}flow main(id: string = ID) -> json {{\n{body}\n}}"));
    (project.run(&[]).json(), server.paths())
}

#[test]
fn a_template_is_encoded_however_it_reaches_a_url() {
    for way in [
        r#"let req = { url: "URL/{{ id }}" }, node get: http { url: req.url }"#,
        r#"let req = { url: "URL/{{ id }}" }, node get: http { ...req }"#,
        r#"node get: fetch { url: "URL/{{ id }}" }"#,
        r#"node get: below { path: "/{{ id }}" }"#,
        "node get: http { url: link(id) }",
        r#"node get: http { url: "{{ link(id) }}" }"#,
        "node get: http { url: FIXED }",
        r#"node get: loop url = "URL/{{ id }}" { max: 1, node page: http { url: url }, output: url }"#,
        r#"node get: for url in ["URL/{{ one }}" for one in [id]] { node page: http { url: url } }"#,
        "node made: build { id: id }, node get: http { url: made }",
    ] {
        let (output, paths) = asked(&format!("{way}\noutput: true"));
        assert_eq!(paths, ["/a%2Fb%3Fc%3Dd"], "{way}: {output}");
    }
}

#[test]
fn a_url_s_template_is_plain_text_elsewhere_and_is_encoded_once() {
    let body = r#"let req = { url: "URL/{{ id }}" }, node get: fetch { url: req.url }, output: endsWith(req.url, id)"#;
    assert_eq!(asked(body), (json!(true), vec!["/a%2Fb%3Fc%3Dd".to_owned()]));
    assert_eq!(
        asked(r#"node get: http { url: "{{ link(id) }}/{{ id }}" }, output: 1"#).1,
        ["/a%2Fb%3Fc%3Dd/a%2Fb%3Fc%3Dd"]
    );
    assert_eq!(asked(r#"node get: fetch { url: "URL/" + id }, output: 1"#).1, ["/a/b?c=d"]);

    let (error, paths) = asked(r#"node get: fetch { url: link("..") }, output: 1"#);
    assert_has(error["message"].as_str().unwrap(), "cannot be a part of a URL's path");
    assert_eq!(paths, [""; 0]);
}

fn site(seen: &Seen) -> Reply {
    match seen.path.as_str() {
        "/papers/1706.03762" => Reply::bytes("application/pdf", PDF),
        "/labelled" => Reply::bytes("application/pdf; charset=ISO-8859-1", PDF),
        "/r%C3%A9sum%C3%A9.pdf?v=1" => Reply::bytes("application/octet-stream", PDF),
        "/latin" => Reply::bytes("text/plain", b"caf\xe9"),
        "/wide" => Reply::bytes("text/plain", b"a\0b\0"),
        "/page" => Reply::bytes("text/html", b"<meta charset=\"windows-1252\">caf\xe9"),
        "/large.bin" => Reply::bytes("application/octet-stream", vec![7; (65 << 20) + 1]),
        _ => Reply::text(&format!("Sent: {}", seen.header("authorization"))),
    }
}

const READERS: &str = r#"
flow text(path: string) -> string { node get: http { url: "URL" + path }, output: get.text }
flow typed(path: string) -> json { node get: http<json> { url: "URL" + path }, output: get.value }
flow passed(path: string) -> { text: string } { node get: http { url: "URL" + path }, output: get }
flow status(path: string) -> int { node get: http { url: "URL" + path }, output: get.status }
flow whole(path: string) -> json { node get: http { url: "URL" + path }, output: get }
"#;

#[test]
fn bytes_that_are_no_text_are_never_read_as_text() {
    let server = Server::start(site);
    let project = server.project(READERS);
    let run = |flow: &str, path: &str| project.run(&["--flow", flow, "--set", &format!("path={path}")]);
    for path in ["/papers/1706.03762", "/labelled", "/latin", "/wide"] {
        assert_has(&run("text", path).error("VALIDATION_ERROR"), "read its `file` instead");
    }
    for flow in ["typed", "passed", "whole"] {
        assert_has(&run(flow, "/labelled").error("VALIDATION_ERROR"), "not text (application/pdf)");
    }
    assert_eq!(run("status", "/labelled").output(), 200);
    assert_eq!(run("whole", "/echo").output()["text"], "Sent: ");
    assert_has(run("text", "/page").output().as_str().unwrap(), "café");
    assert!(!project.path().join(".flow/files").exists());
}

#[test]
fn a_reply_s_bytes_are_kept_as_a_file() {
    let server = Server::start(site);
    let project = server.project(
        r#"
flow main() -> [file] {
  node paper: http { url: "URL/papers/1706.03762" }
  node named: http { url: "URL/résumé.pdf?v=1" }
  node route: switch { on: true }
  node kept: keep { it: data.file }
  named -> route
  route.true | route.false -> kept
  node pages: for path in ["/echo"] {
    node get: http { url: "URL" + path, headers: { authorization: secret("KEY") } }
    output: get
  }
  output: [paper.file, kept, ...[page.file for page in pages]]
}
flow keep(it: file) -> file { output: it }
"#,
    );
    let files =
        Process::start(project.command(FLOW).args(["run", "main.flow"]).env("KEY", "hush-hush-1")).wait().output();
    let expected: [(&str, &str, &[u8]); 3] = [
        ("1706.03762.pdf", "application/pdf", PDF),
        ("résumé.pdf", "application/pdf", PDF),
        ("echo.txt", "text/plain", b"Sent: [secret KEY]"),
    ];
    for (index, (name, media_type, bytes)) in expected.into_iter().enumerate() {
        let file = &files[index];
        assert_eq!((&file["name"], &file["mediaType"]), (&json!(name), &json!(media_type)));
        assert_eq!(std::fs::read(file["path"].as_str().unwrap()).unwrap(), bytes);
    }
}

#[test]
fn a_reply_too_large_for_text_is_streamed_to_the_store() {
    let server = Server::start(site);
    let project = server.project(
        r#"flow main() -> file { node get: http { url: "URL/large.bin", requestTimeout: 10m }, output: get.file }"#,
    );
    let file = project.run(&[]).output();
    assert_eq!(std::fs::metadata(file["path"].as_str().unwrap()).unwrap().len(), (65 << 20) + 1);
}

#[test]
fn a_download_is_mocked_and_recorded() {
    let server = Server::start(site);
    let project = server.project(
        r#"
flow main() -> int { node get: http { url: "URL/labelled" }, output: get.file.size }
test "mocked": main { mock get: { file: "three.txt" }, expect output == 3 }
test "recorded": main { expect output == 17 }
"#,
    );
    project.write("three.txt", "abc");
    project.flow(&["test", "--record"]).with_code(0);
    drop(server);
    project.flow(&["test"]).with_code(0);
}

#[test]
fn a_string_body_is_sent_as_it_is_unless_its_type_is_json() {
    let server = Server::echo();
    let project = server.project(
        r#"flow main() {
  node each: for type in ["application/xml", "text/plain; charset=utf-8", "Application/JSON", "application/ld+json", null] {
    concurrency: 1
    node post: http { method: "POST", url: "URL", headers: { "Content-Type": type }, body: "<a id=\"1\"/>" }
  }
}"#,
    );
    project.run(&[]).with_code(0);
    let (raw, quoted) = (r#"<a id="1"/>"#, r#""<a id=\"1\"/>""#);
    assert_eq!(Vec::from_iter(server.seen().into_iter().map(|seen| seen.bytes)), [raw, raw, quoted, quoted, quoted]);
    assert_eq!(server.seen()[0].header("content-type"), "application/xml");
}

#[test]
fn a_secret_url_is_in_no_error_and_no_journal() {
    let server = Server::start(|seen| Reply::text(&format!("Cannot POST {}", seen.path)).with_status(404));
    for (url, value, path) in [
        (r#"secret("HOOK")"#, format!("{}/services/T0/hush?team=1\n", server.url), "/services/T0/hush?team=1"),
        (r#""URL/bot{{ secret("HOOK") }}/send""#, "123456:hush-1".to_owned(), "/bot123456:hush-1/send"),
    ] {
        let project = server.project(&format!(r#"flow main() {{ node post: http {{ method: "POST", url: {url} }} }}"#));
        let ended = Process::start(project.command(FLOW).args(["run", "main.flow"]).env("HOOK", value)).wait();
        assert_eq!(server.count(path), 1);
        assert!(!format!("{ended:?}").contains("hush"), "{ended:?}");
        assert_has(&ended.error("NOT_FOUND"), "[secret HOOK]");
        for entry in std::fs::read_dir(project.path().join(".flow")).unwrap() {
            let stored = std::fs::read(entry.unwrap().path()).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&stored).contains("hush"));
        }
    }
}

#[test]
fn multipart_takes_text_files_and_lists_of_them() {
    let server = Server::echo();
    let project = server.project(
        r#"flow main(absent: file? = null) -> int {
          node doc: writeText { name: "a.txt", text: "Hello" }
          node post: http {
            method: "POST"
            url: "URL/files"
            multipart: { purpose: "notes", file: doc.file, more: [doc.file], none: absent, meta: { n: 1 } }
          }
          output: post.status
        }"#,
    );
    assert_eq!(project.run(&[]).output(), 200);
    let body = String::from_utf8(server.seen()[0].bytes.to_vec()).unwrap();
    assert_has(&body, "name=\"purpose\"\r\n\r\nnotes\r\n");
    assert_eq!(body.matches("filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\nHello\r\n").count(), 2);
    assert!(!body.contains("none"), "{body}");
}
