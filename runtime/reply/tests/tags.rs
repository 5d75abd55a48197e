//! In a tagged union, the tag alone picks the case.

use serde_json::json;

use crate::types::read;

#[test]
fn the_fields_of_another_case_do_not_change_the_case() {
    let reply = r#"{ "kind": "Square", "radius": 1, "side": 2 }"#;
    assert_eq!(read(reply, "Shape").unwrap().to_json(), json!({ "kind": "square", "side": 2.0 }));
}

#[test]
fn a_repair_asks_for_what_the_tagged_case_lacks() {
    let problem = read(r#"{ "kind": "square", "radius": 1 }"#, "Shape").unwrap_err().to_string();
    assert!(problem.contains("side") && !problem.contains("circle"), "{problem}");
}

#[test]
fn an_unknown_tag_is_told_all_the_tags() {
    let problem = read(r#"{ "kind": "oval", "radius": 1 }"#, "Shape").unwrap_err().to_string();
    assert!(problem.contains(r#""circle" | "square""#), "{problem}");
}
