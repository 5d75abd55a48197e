//! What holds for any reply.

use std::sync::Arc;

use flow_ir::{FileRef, Type, Value};
use flow_reply::{Reader, parse, parse_arguments};
use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::types::{program, read};

const PARTS: &str =
    "{|}|[|]|\"|'|\\|\\u|d83d|:|,|\n| |n|1|-|e9|.|null|```|```json\n|<think>|</think>|//|/*|é|🙂|“|urgent";

fn noise(random: &mut StdRng) -> String {
    let parts: Vec<_> = PARTS.split('|').collect();
    (0..random.random_range(0..12)).filter_map(|_| parts.choose(random).copied()).collect()
}

fn any_json(random: &mut StdRng, depth: u32) -> Json {
    match random.random_range(0..if depth == 0 { 4 } else { 6 }) {
        0 => json!(random.random::<i64>()),
        1 => json!(random.random::<f64>()),
        2 => json!(random.random::<bool>()),
        3 => json!(noise(random)),
        4 => (0..3).map(|_| any_json(random, depth - 1)).collect(),
        _ => Json::Object((0..3).map(|_| (noise(random), any_json(random, depth - 1))).collect()),
    }
}

#[test]
fn valid_json_is_read_unchanged_however_it_is_wrapped() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..500 {
        let json = json!({ "data": any_json(&mut random, 3) });
        for reply in [
            format!("{json}"),
            format!("Here it is:\r\n```json\r\n{json:#}\r\n```\r\nAnything else?"),
            format!("Perhaps {{\"data\": 0}}.</think>So {json}, I think."),
        ] {
            assert_eq!(read(&reply, "Json").map(|value| value.to_json()), Ok(json.clone()), "{reply}");
        }
    }
}

#[test]
fn no_prefix_of_a_value_is_completed() {
    for (ty, whole) in [
        ("Items", r#"Sure: [{"n": 1}, {"n": 22}, {"n": 3}]"#),
        ("Tree", r#"{"label": "a", "children": [{"label": "b", "children": []}]}"#),
        ("Json", r#"{"a": [1, 2], "b": {"c": true}}"#),
    ] {
        assert!(read(whole, ty).is_ok());
        for end in 0..whole.len() {
            assert!(read(&whole[..end], ty).is_err(), "{}", &whole[..end]);
        }
    }
}

#[test]
fn whatever_is_read_from_noise_fits_its_type() {
    let (mut random, program) = (StdRng::seed_from_u64(2), program());
    let reader = Reader { program: &program, files: &[] };
    for _ in 0..3000 {
        let reply = noise(&mut random);
        for ty in program.types.values() {
            if let Ok(value) = reader.read(&reply, ty) {
                assert_eq!(reader.fit(&value.to_json(), ty), Ok(value), "{reply:?}");
            }
        }
    }
}

#[test]
fn huge_and_deep_replies_are_refused() {
    for unit in ["[", "{\"a\":", "[a ", "[a] ", "{'", "[/*]", "[“]", "[\"</think>"] {
        assert!(read(&unit.repeat(50_000), "Items").is_err(), "{unit}");
    }
    assert!(parse(&"[".repeat(200)).unwrap_err().to_string().contains("128 levels"));
    let forks = "{\"next\":".repeat(100) + "null" + &"}".repeat(100);
    assert!(read(&forks, "Fork").unwrap_err().to_string().contains("too deeply nested"));
}

#[test]
fn a_reply_has_at_most_a_million_values_in_all() {
    let half = format!("[{}0]\n", "0,".repeat(500_000));
    let refusal = read(&format!("[1]\n{half}{half}[1]"), "Ints").unwrap_err().to_string();
    assert!(refusal.contains("at most 1000000 values"), "{refusal}");
}

#[test]
fn arguments_may_be_empty_or_encoded_twice_but_not_cut_off() {
    assert_eq!(parse_arguments(" "), Ok(json!({})));
    assert_eq!(parse_arguments(r#""{\"a\": 1}""#), Ok(json!({ "a": 1 })));
    assert!(parse_arguments(r#"{"a": 1"#).is_err());
}

#[test]
fn a_model_can_name_only_the_files_that_it_was_given_and_no_secret() {
    let file = Arc::new(FileRef {
        id: "1".into(),
        name: "a.txt".into(),
        media_type: "text/plain".into(),
        size: 1,
        origin: None,
    });
    let reader = Reader { program: &program(), files: std::slice::from_ref(&file) };
    assert_eq!(reader.fit(&json!("a.txt"), &Type::File), Ok(Value::File(file.clone())));
    assert!(reader.fit(&json!("../b.txt"), &Type::File).is_err());
    assert!(reader.fit(&json!({ "id": "2", "name": "b.txt" }), &Type::File).is_err());
    assert!(reader.fit(&json!("KEY"), &Type::Secret).is_err());
}
