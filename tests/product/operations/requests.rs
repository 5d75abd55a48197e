use serde_json::{Value as Json, json};

use super::{KEY, flow, operation, parameter, project, with_body};
use crate::server::{Reply, Seen, Server};
use crate::support::assert_has;

const LIST: &str = r#"["a b", "c"]"#;
const RECORD: &str = r#"{ r: 1, g: 2 }"#;

/// The request for each of `(place, style, explode, value)`, or the error in its place.
fn sent(cases: &[(&str, &str, bool, &str)]) -> Vec<Result<Seen, String>> {
    let (server, mut paths, mut nodes) = (Server::echo(), json!({}), String::new());
    for (index, (place, style, explode, value)) in cases.iter().enumerate() {
        let schema = match value.as_bytes()[0] {
            b'[' => json!({ "type": "array", "items": { "type": "string" } }),
            b'{' => json!({ "type": "object", "additionalProperties": true }),
            b'"' => json!({ "type": "string" }),
            _ => json!({ "type": "number" }),
        };
        let own =
            json!({ "in": place, "name": "v", "required": true, "style": style, "explode": explode, "schema": schema });
        let path = if *place == "path" { format!("/{index}/{{v}}/end") } else { format!("/{index}/") };
        paths[path] = json!({ "get": operation(&format!("op{index}"), json!([own, parameter("query", "other")])) });
        nodes += &format!("node n{index}: api.op{index} {{ v: {value} }}\n");
    }
    let errors = Vec::from_iter((0..cases.len()).map(|index| format!("errorOf(n{index}).message"))).join(", ");
    let errors = project(&server, paths, "", &format!("flow main() -> json {{\n{nodes}output: [{errors}]\n}}"))
        .run(&[])
        .output();
    let outcome = |index: usize| {
        let seen = server.seen().into_iter().find(|seen| seen.path.starts_with(&format!("/v1/{index}/")));
        seen.ok_or_else(|| errors[index].as_str().unwrap().to_owned())
    };
    let outcomes = Vec::from_iter((0..cases.len()).map(outcome));
    assert_eq!(server.seen().len(), outcomes.iter().flatten().count(), "{:?}", server.paths());
    outcomes
}

#[test]
fn each_style_is_written_as_openapi_defines_it() {
    let cases = [
        (("path", "simple", false, r#""../a/b?c#d%""#), "..%2Fa%2Fb%3Fc%23d%25/end"),
        (("path", "simple", false, r#""%2e%2e""#), "%252e%252e/end"),
        (("path", "simple", false, "5"), "5/end"),
        (("path", "simple", false, r#"["a,b", "c"]"#), "a%2Cb,c/end"),
        (("path", "simple", false, RECORD), "r,1,g,2/end"),
        (("path", "simple", true, RECORD), "r=1,g=2/end"),
        (("path", "label", false, LIST), ".a%20b,c/end"),
        (("path", "label", true, LIST), ".a%20b.c/end"),
        (("path", "label", true, RECORD), ".r=1.g=2/end"),
        (("path", "matrix", false, LIST), ";v=a%20b,c/end"),
        (("path", "matrix", true, LIST), ";v=a%20b;v=c/end"),
        (("path", "matrix", true, RECORD), ";r=1;g=2/end"),
        (("query", "form", true, r#""a&b=c+é#""#), "?v=a%26b%3Dc%2B%C3%A9%23"),
        (("query", "form", true, r#""""#), "?v="),
        (("query", "form", true, "1.5"), "?v=1.5"),
        (("query", "form", true, LIST), "?v=a%20b&v=c"),
        (("query", "form", false, LIST), "?v=a%20b,c"),
        (("query", "form", false, "[]"), ""),
        (("query", "form", true, RECORD), "?r=1&g=2"),
        (("query", "form", false, RECORD), "?v=r,1,g,2"),
        (("query", "spaceDelimited", false, r#"["a", "b"]"#), "?v=a%20b"),
        (("query", "pipeDelimited", false, LIST), "?v=a%20b%7Cc"),
        (("query", "deepObject", true, "{ r: 1, s: [{ t: true }] }"), "?v%5Br%5D=1&v%5Bs%5D%5B0%5D%5Bt%5D=true"),
    ];
    for (index, (seen, (case, expected))) in sent(&cases.map(|(case, _)| case)).into_iter().zip(cases).enumerate() {
        assert_eq!(seen.unwrap().path, format!("/v1/{index}/{expected}"), "{case:?}");
    }
}

#[test]
fn headers_and_cookies_have_their_styles() {
    let cases = [
        (("header", "simple", false, r#""a, b/c""#), "v", "a, b/c"),
        (("header", "simple", false, LIST), "v", "a b,c"),
        (("header", "simple", true, RECORD), "v", "r=1,g=2"),
        (("cookie", "form", true, r#""a; admin=1""#), "cookie", "v=a%3B%20admin%3D1"),
        (("cookie", "form", true, RECORD), "cookie", "r=1; g=2"),
    ];
    for (seen, (case, name, expected)) in sent(&cases.map(|(case, ..)| case)).into_iter().zip(cases) {
        assert_eq!(seen.unwrap().header(name), expected, "{case:?}");
    }
}

#[test]
fn a_value_that_would_change_the_request_is_refused() {
    let cases = [
        (("path", "simple", false, r#""""#), "`v` of `api.op0` cannot be sent: it is empty"),
        (("path", "simple", false, "[]"), "it is empty"),
        (("path", "simple", false, r#"".""#), "`.` in a path"),
        (("path", "simple", false, r#""..""#), "`..` in a path"),
        (("path", "label", false, r#"".""#), "`..` in a path"),
        (("query", "pipeDelimited", false, r#"["a|b"]"#), "separates the items"),
        (("query", "deepObject", true, r#"{ "a][b": 1 }"#), "holds a bracket"),
        (("query", "form", true, "{ other: 1 }"), "another parameter"),
        (("header", "simple", false, r#"["a,b"]"#), "separates the items"),
        (("header", "simple", false, r#""a\nadmin: 1""#), "line break"),
    ];
    for (seen, (_, expected)) in sent(&cases.map(|(case, _)| case)).into_iter().zip(cases) {
        assert_has(&seen.unwrap_err(), expected);
    }
}

/// The request of an operation with this body. `upload` is a file.
fn posted(media_type: &str, content: Json, body: &str) -> Seen {
    let server = Server::echo();
    let paths = json!({ "/it": { "post": with_body(operation("post", json!([])), media_type, content) } });
    let source = format!("flow main(upload: file) -> int {{ node n: api.post {{ body: {body} }}, output: n.status }}");
    let project = project(&server, paths, r#"headers: { "Content-Type": "application/json" }"#, &source);
    project.write("a.txt", "Grüße\r\n");
    project.run(&["--set", "upload=a.txt"]).with_code(0);
    server.seen().remove(0)
}

fn text(seen: &Seen) -> &str {
    std::str::from_utf8(&seen.bytes).unwrap()
}

#[test]
fn a_json_body_has_only_the_nulls_that_it_must() {
    let nullable = json!({ "type": "string", "nullable": true });
    let inner = json!({ "type": "object", "properties": { "a": nullable, "b": { "type": "number" } } });
    let properties = json!({
        "id": { "type": "integer" }, "must": nullable, "may": nullable, "free": {},
        "rows": { "type": "array", "items": inner },
    });
    let schema = json!({ "type": "object", "required": ["must"], "properties": properties });
    let body = "{ id: 9223372036854775807, must: null, free: { kept: null }, rows: [{ b: 2 }] }";
    let seen = posted("application/merge-patch+json", json!({ "schema": schema }), body);
    assert_eq!(seen.body, json!({ "id": i64::MAX, "must": null, "free": { "kept": null }, "rows": [{ "b": 2 }] }));
    assert_eq!(seen.header("content-type"), "application/merge-patch+json");
}

#[test]
fn a_form_follows_its_encoding() {
    let (list, map) = (json!({ "type": "array", "items": { "type": "string" } }), json!({ "type": "object" }));
    let properties = json!({ "a": { "type": "string" }, "b": list, "c": list, "d": map, "e": map, "f": list });
    let encoding =
        json!({ "c": { "style": "form", "explode": false }, "d": { "style": "deepObject", "explode": true } });
    let content = json!({ "schema": { "type": "object", "properties": properties }, "encoding": encoding });
    let body = r#"{ a: "x&y=z", b: ["1", "2"], c: ["1", "2"], d: { k: [7] }, e: { k: 7 } }"#;
    let seen = posted("application/x-www-form-urlencoded", content, body);
    assert_eq!(text(&seen), "a=x%26y%3Dz&b=1&b=2&c=1%2C2&d%5Bk%5D%5B0%5D=7&e=%7B%22k%22%3A7%7D");
    assert_eq!(seen.header("content-type"), "application/x-www-form-urlencoded");
}

#[test]
fn files_and_text_arrive_as_they_are() {
    let binary = json!({ "type": "string", "format": "binary" });
    let properties = json!({ "docs": { "type": "array", "items": binary }, "meta": { "type": "object" } });
    let content = json!({ "schema": { "type": "object", "properties": properties } });
    let seen = posted("multipart/form-data", content, "{ docs: [upload, upload], meta: { k: 7 } }");
    assert!(seen.header("content-type").starts_with("multipart/form-data; boundary="));
    assert_eq!(text(&seen).matches("name=\"docs\"; filename=\"a.txt\"").count(), 2, "{seen:?}");
    assert_has(text(&seen), "\r\n\r\nGrüße\r\n\r\n--");
    assert_has(text(&seen), "application/json\r\n\r\n{\"k\":7}\r\n");

    for (declared, sent) in [("application/octet-stream", "application/octet-stream"), ("*/*", "text/plain")] {
        let seen = posted(declared, json!({ "schema": binary }), "upload");
        assert_eq!((seen.header("content-type"), text(&seen)), (sent, "Grüße\r\n"));
    }
    let seen = posted("text/markdown", json!({ "schema": { "type": "string" } }), r##""# \"A\"""##);
    assert_eq!((seen.header("content-type"), text(&seen)), ("text/markdown", "# \"A\""));
}

#[test]
fn the_resource_gives_its_server_and_its_secrets_and_a_failure_is_tried_again() {
    let server =
        Server::start(|seen| if seen.earlier == 0 { Reply::status(503) } else { Reply::text(seen.header("x-key")) });
    let parameters = json!([parameter("query", "q"), parameter("header", "X-Version")]);
    let paths = json!({ "/find?fixed=1#second": { "get": operation("find", parameters) } });
    let fields = r#"baseUrl: "URL/other/", headers: { "x-key": secret("KEY"), "x-version": "1" }, query: { key: secret("KEY") }"#;
    let source = r#"flow main() -> json {
      node n: api.find { q: "a", "X-Version": "2", retry: { attempts: 2, backoff: 1ms } }
      output: n.value
    }"#;
    let project = project(&server, paths, fields, source);
    assert_eq!(flow(&project, &["run", "main.flow", "--id", "r"]).output(), "[secret KEY]");
    assert_eq!(server.paths(), ["/other/find?fixed=1&q=a&key=k%26y%3D%2Fof-the-api"; 2]);
    let seen = server.seen().remove(1);
    assert_eq!((seen.header("x-key"), seen.header("x-version")), (KEY, "2"));
    assert!(!project.show("r").to_string().contains("of-the-api"));
}

#[test]
fn a_parameter_that_is_named_like_a_key_takes_a_secret() {
    let server = Server::echo();
    let paths = json!({ "/it": { "get": operation("get", json!([parameter("header", "token"), parameter("query", "api_key")])) } });
    let source = r#"flow main() -> int {
      node a: api.get { token: secret("KEY"), api_key: secret("KEY") }
      node b: api.get { api_key: "plain" }
      a -> b
      output: b.status
    }"#;
    flow(&project(&server, paths, "", source), &["run", "main.flow"]).with_code(0);
    assert_eq!(server.paths(), ["/v1/it?api_key=k%26y%3D%2Fof-the-api", "/v1/it?api_key=plain"]);
    assert_eq!(server.seen()[0].header("token"), KEY);
}

#[test]
fn a_part_of_no_type_takes_a_file() {
    let content = json!({ "schema": { "type": "object", "properties": { "document": {} } } });
    assert_has(text(&posted("multipart/form-data", content, "{ document: upload }")), "filename=\"a.txt\"");
}

#[test]
fn a_relative_server_starts_from_the_document_s_url() {
    let paths = json!({ "/it": { "get": operation("get", json!([])) } });
    let document =
        json!({ "swagger": "2.0", "info": { "title": "Test", "version": "1" }, "basePath": "/api", "paths": paths });
    let served = document.clone();
    let server = Server::start(move |_| Reply::json(served.clone()));
    let run = |spec: &str| {
        let main = "flow main() -> int { node n: api.get {}, output: n.status }";
        let project = server.project(&format!("resource api: openapi {{ spec: \"{spec}\" }}\n{main}"));
        project.write("api.json", document.to_string());
        project.flow(&["lock"]).with_code(0);
        project.run(&[])
    };
    assert_eq!(run("URL/docs/api.json?v=2").output(), 200);
    assert_has(&run("api.json").error("CONFIGURATION_ERROR"), "give the resource a `baseUrl`");
    assert_eq!(server.paths(), ["/docs/api.json?v=2", "/api/it"]);
}
