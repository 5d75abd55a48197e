use serde_json::{Value as Json, json};

use super::{operation, project, with_reply};
use crate::server::{Reply, Server};
use crate::support::{Ended, assert_has};

/// The run of a flow that gives `output`, in which `n` got `reply` where the document promises a list of issues.
fn read(reply: &'static str, output: &str) -> Ended {
    let user = json!({ "type": "object", "required": ["id"], "properties": { "id": { "type": "integer" } } });
    let properties = json!({
        "id": { "type": "integer", "format": "int64" }, "title": { "type": "string" }, "score": { "type": "number" },
        "state": { "type": "string", "enum": ["open", "closed"] }, "user": user,
    });
    let issue = json!({ "type": "object", "required": ["id", "title", "state", "user"], "properties": properties });
    let list = with_reply(operation("list", json!([])), "application/json", json!({ "type": "array", "items": issue }));
    let server = Server::start(move |_| Reply::bytes("application/json", reply));
    let source = format!("flow main() -> json {{ node n: api.list {{}}, output: {output} }}");
    let ended = project(&server, json!({ "/issues": { "get": list } }), "", &source).run(&[]);
    assert_eq!(server.seen().first().map(|seen| seen.header("accept")), Some("application/json"), "{ended:?}");
    ended
}

const DRIFTED: &str = r#"[{ "id": 9223372036854775807, "state": "merged", "user": { "id": "u1" }, "new": 1 }]"#;

#[test]
fn a_reply_is_held_only_to_the_fields_that_are_read() {
    assert_eq!(read(DRIFTED, "[[issue.id, issue.score] for issue in n.value]").output(), json!([[i64::MAX, null]]));
    assert_eq!(read(DRIFTED, "len(n.value)").output(), 1);
    assert_eq!(read("<html>", "n.status").output(), 200);
}

#[test]
fn a_field_that_is_read_and_does_not_fit_is_named() {
    for (reply, field, message) in [
        (DRIFTED, "title", "`value[0].title`: missing; expected string"),
        (DRIFTED, "user.id", "`value[0].user.id`: expected int, found \"u1\""),
        (r#"[{ "id": 18446744073709551615 }]"#, "id", "found 18446744073709551615"),
        ("<html>", "id", "the reply to `api.list` does not fit flow.lock: the text is not JSON"),
    ] {
        assert_has(&read(reply, &format!("[issue.{field} for issue in n.value]")).error("VALIDATION_ERROR"), message);
    }
}

#[test]
fn bytes_are_a_file_and_text_is_a_string_and_a_refusal_is_an_error() {
    let server = Server::start(|seen| match &*seen.path {
        "/v1/pdf" => Reply::bytes("application/pdf", &b"%PDF\0\xff"[..]),
        "/v1/text" => Reply::text("12"),
        "/v1/none" => Reply::text("").with_status(204),
        _ => Reply::status(404),
    });
    let plain = |id: &str| operation(id, json!([]));
    let paths = json!({
        "/pdf": { "get": with_reply(plain("pdf"), "application/pdf", json!({ "type": "string", "format": "binary" })) },
        "/text": { "get": with_reply(plain("text"), "text/plain", json!({ "type": "string" })) },
        "/none": { "get": plain("none") },
        "/gone": { "get": plain("gone") },
    });
    let source = r#"flow main() -> json {
      node a: api.pdf {}, node b: api.text {}, node c: api.none {}, node d: api.gone {}
      output: [a.file.size, a.file.mediaType, b.value, b.headers["content-type"], c.status, c.value, errorOf(d).errorType]
    }"#;
    let expected = json!([6, "application/pdf", "12", "text/plain", 204, Json::Null, "NOT_FOUND"]);
    assert_eq!(project(&server, paths, "", source).run(&[]).output(), expected);
}
