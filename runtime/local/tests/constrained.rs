//! Typed replies and tool calls, which fit their schema whatever the model would rather write.

use std::sync::Arc;

use flow_protocol::{ErrorType, FinishReason, Message, ModelCall, Role, Sampling, ToolCall};
use serde_json::{Value as Json, json};

use crate::support::{SMALL, ask, name_of, read_json, refusal, run, text, user, weather_tool, write_json};

fn typed(prompt: &str, schema: Json) -> ModelCall {
    ModelCall { schema: Some(Arc::new(schema)), ..ask(SMALL, prompt, 200) }
}

/// A small model calls a tool when it has seen itself do so.
fn after_an_example(call: ModelCall) -> ModelCall {
    let example = ToolCall { id: "a".into(), name: "get_weather".into(), arguments: r#"{"city": "Oslo"}"#.into() };
    let messages = vec![
        user("What is the weather in Oslo?"),
        Arc::new(Message { role: Role::Assistant, tool_calls: vec![example], ..Message::default() }),
        user("What is the weather in Paris?"),
    ];
    ModelCall { messages, tools: weather_tool(), ..call }
}

#[test]
fn a_typed_reply_fits_even_when_sampled_wildly() {
    let properties = json!({
        "mood": { "enum": ["glad", "sad"] },
        "stars": { "type": "integer", "minimum": 1, "maximum": 5 },
        "tags": { "type": "array", "items": { "type": "boolean" }, "minItems": 2, "maxItems": 2 },
    });
    let required = ["mood", "stars", "tags"];
    let schema =
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    for seed in 0..3 {
        let sampling = Sampling { temperature: Some(2.0), seed: Some(seed), ..Sampling::default() };
        let call = ModelCall { sampling, ..typed("Write a poem. Use no JSON.", schema.clone()) };
        let value: Json = serde_json::from_str(&text(&call)).unwrap();
        assert!(value["mood"] == "glad" || value["mood"] == "sad", "{value}");
        assert!((1..=5).contains(&value["stars"].as_i64().unwrap()), "{value}");
        assert_eq!(value["tags"].as_array().unwrap().iter().filter(|tag| tag.is_boolean()).count(), 2);
        assert_eq!(value.as_object().unwrap().len(), 3);
    }
}

#[test]
fn the_root_may_be_any_type() {
    let cities = json!({ "enum": ["Berlin", "Paris", "東京"] });
    assert_eq!(text(&typed("What is the capital of France?", cities)), r#""Paris""#);
    assert_eq!(text(&typed("Say hello.", json!({ "const": "東京 🙂" }))), r#""東京 🙂""#);
    let number = text(&typed("Pick a number.", json!({ "type": "integer", "minimum": 10, "maximum": 99 })));
    assert!((10..100).contains(&number.parse::<u32>().unwrap()));
}

#[test]
fn a_typed_reply_that_is_cut_off_says_so() {
    let call =
        ModelCall { schema: Some(Arc::new(json!({ "const": "one two three four five" }))), ..ask(SMALL, "Hi", 2) };
    assert_eq!(run(&call).unwrap().finish_reason, FinishReason::Length);
}

#[test]
fn a_schema_that_nothing_fits_is_refused() {
    let call = typed("Hi", json!({ "type": "integer", "minimum": 5, "maximum": 1 }));
    assert!(refusal(&call, ErrorType::ConfigurationError).contains("the reply's type"));
}

#[test]
fn a_tool_call_fits_its_parameters_unless_tools_are_withdrawn() {
    let call = after_an_example(ask(SMALL, "", 40));
    let reply = run(&call).unwrap();
    assert_eq!(reply.finish_reason, FinishReason::ToolCalls, "{reply:?}");
    let [ToolCall { id, name, arguments }] = &reply.message.tool_calls[..] else { panic!("{reply:?}") };
    assert!(!id.is_empty() && id != "a");
    assert_eq!((name.as_str(), arguments.as_str()), ("get_weather", r#"{"city": "Paris"}"#));

    let sampling = Sampling { max_tokens: Some(6), ..Sampling::default() };
    let message = run(&ModelCall { tools_withdrawn: true, sampling, ..call }).unwrap().message;
    assert!(message.tool_calls.is_empty() && !message.content.contains("<tool"), "{message:?}");
}

#[test]
fn a_template_with_tools_sets_the_format_of_a_call() {
    let folder =
        crate::support::folder_with(&["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]);
    let mut config = read_json(folder.path(), "tokenizer_config.json");
    config["chat_template"] = json!(
        "{% if tools %}<|im_start|>system\n{% for t in tools %}{{ t.function.name }} {% endfor %}<|im_end|>\n{% endif %}\
         {% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}{% for c in m.tool_calls or [] %}\
         [call] {{ c.function.name }}({{ c.function.arguments | tojson }}){% endfor %}<|im_end|>\n{% endfor %}\
         {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    );
    write_json(folder.path(), "tokenizer_config.json", &config);
    let reply = run(&after_an_example(ask(name_of(&folder), "", 40))).unwrap();
    assert_eq!(reply.message.tool_calls.len(), 1, "{reply:?}");
    assert_eq!(reply.message.tool_calls[0].arguments, r#"{"city": "Paris"}"#);
    // The description that a template without tools needs is far longer.
    assert!(reply.usage.prompt_tokens < 80, "{reply:?}");
}
