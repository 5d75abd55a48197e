//! Folders that hold no model, a damaged one, or one of another sort.

use std::fs;

use flow_protocol::ErrorType;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{ask, folder_with, name_of, read_json, refusal, write_json};

fn complaint(name: &str) -> String {
    refusal(&ask(name, "Hi", 1), ErrorType::ConfigurationError)
}

#[test]
fn a_name_that_is_no_model_is_refused_offline() {
    assert!(complaint(name_of(&TempDir::new().unwrap())).contains("no config.json"));
    for name in ["", "./models/absent", "a/b/c", "../up", "llama3:8b", "a b"] {
        assert!(complaint(name).contains("neither a folder nor a Hugging Face name"), "{name}");
    }
}

#[test]
fn a_model_of_another_sort_is_refused_before_its_weights_are_needed() {
    let changes = [
        ("model_type", json!("gpt2"), "its architecture is \"gpt2\""),
        ("quantization_config", json!({}), "quantized"),
        ("rope_scaling", json!({ "type": "yarn" }), "\"yarn\""),
        ("num_attention_heads", json!(0), "attention heads"),
        ("num_key_value_heads", json!(0), "attention heads"),
        ("hidden_size", json!("wide"), "config.json"),
    ];
    for (key, value, expected) in changes {
        let folder = folder_with(&["config.json"]);
        let mut config = read_json(folder.path(), "config.json");
        config[key] = value;
        write_json(folder.path(), "config.json", &config);
        assert!(complaint(name_of(&folder)).contains(expected), "{key}");
    }
    assert!(complaint(name_of(&folder_with(&["config.json"]))).contains("no chat template"));
}

#[test]
fn missing_or_damaged_weights_are_named() {
    let folder = folder_with(&["config.json", "tokenizer.json", "tokenizer_config.json"]);
    assert!(complaint(name_of(&folder)).contains("it has no model.safetensors"));
    // What a clone without Git LFS leaves.
    fs::write(folder.path().join("model.safetensors"), "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert!(complaint(name_of(&folder)).contains("Could not read model.safetensors"));
}
