//! SmolLM2-360M and MiniLM on Ollama, through each protocol.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::address;
use crate::support::{Project, assert_has};

const CHAT: &str = "openai { api: \"chat\",";
const RESPONSES: &str = "openai { api: \"responses\",";
const MESSAGES: &str = "anthropic {";

fn resource(protocol: &str, fields: &str) -> String {
    format!("resource ai: {protocol} baseUrl: \"{}/v1\", {fields} }}\n", address("OLLAMA_URL"))
}

fn on_smollm2(protocol: &str, flow: &str) -> Project {
    Project::new(&(resource(protocol, "name: \"smollm2\", temperature: 0, maxTokens: 60") + flow))
}

fn answers_streamed_and_not(protocol: &str) {
    let project = on_smollm2(
        protocol,
        r#"flow main() -> json {
          node whole: llm { ai <- ai, systemPrompt: "Be brief.", prompt: "What is the capital of France?" }
          node streamed: llm {
            ai <- ai
            systemPrompt: "Be brief."
            prompt: "What is the capital of Italy?"
            stream: true
          }
          output: { whole: whole, streamed: streamed }
        }"#,
    );
    let output = project.run(&["--events", "events.jsonl"]).output();
    for (reply, city) in [(&output["whole"], "Paris"), (&output["streamed"], "Rome")] {
        assert_has(&reply["response"].to_string(), city);
        assert_eq!((&reply["finishReason"], &reply["model"]["id"]), (&json!("stop"), &json!("smollm2")));
        let count = |field| reply["usage"][field].as_u64().unwrap();
        assert!((10..50).contains(&count("promptTokens")) && (1..30).contains(&count("completionTokens")), "{reply}");
    }
    let mut tokens = project.lines("events.jsonl");
    tokens.retain(|event| event["type"] == "node.token");
    assert!(tokens.len() > 1 && tokens.iter().all(|token| token["node"] == "streamed"), "{tokens:?}");
    let text: String = tokens.iter().map(|token| token["text"].as_str().unwrap()).collect();
    assert_eq!(output["streamed"]["response"], text);
}

/// A model this small calls a tool only after it has seen one called.
fn calls_a_tool_and_answers_from_it(protocol: &str) {
    for stream in [false, true] {
        let source = r#"
        const example = { id: "a", name: "weather", arguments: toJson({ city: "Oslo" }) }

        /// Gives the temperature in a city.
        flow weather(city: string) -> string { output: "It is 31 degrees in {{ city }}." }

        flow main() -> json {
          node ask: agent {
            ai <- ai
            tools <- [weather]
            history: [
              { role: "user", content: "How warm is it in Oslo?" }
              { role: "assistant", content: "", toolCalls: [example] }
              { role: "tool", toolCallId: "a", content: "It is 4 degrees in Oslo." }
              { role: "assistant", content: "Oslo has 4 degrees." }
            ]
            prompt: "How warm is it in Paris?"
            stream: STREAM
          }
          output: { response: ask.response, called: [call.arguments for call in ask.toolsCalled] }
        }"#;
        let output = on_smollm2(protocol, &source.replace("STREAM", &stream.to_string())).run(&[]).output();
        assert_eq!(output["called"], json!([{ "city": "Paris" }]), "{output}");
        assert_has(&output["response"].to_string(), "31");
    }
}

fn gives_a_typed_reply(protocol: &str) {
    let source = r#"flow main() -> json {
      node ask: llm<{ city: string }> { ai <- ai, history: [EXAMPLE], prompt: "Name the city. I live in Lisbon." }
      output: ask.value
    }"#;
    // Ollama does not enforce a schema on Messages, and a model this small then needs an example.
    let example = r#"
      { role: "user", content: "Name the city. I live in Oslo." }
      { role: "assistant", content: toJson({ city: "Oslo" }) }
    "#;
    let source = source.replace("EXAMPLE", if protocol == MESSAGES { example } else { "" });
    assert_eq!(on_smollm2(protocol, &source).run(&[]).output(), json!({ "city": "Lisbon" }));
}

fn says_when_a_reply_was_cut_off(protocol: &str) {
    let source = r#"flow main() -> [string] {
      node reasons: for stream in [false, true] {
        node ask: llm { ai <- ai, prompt: "Tell a long story.", maxTokens: 3, stream: stream }
        output: ask.finishReason
      }
      output: reasons
    }"#;
    assert_eq!(on_smollm2(protocol, source).run(&[]).output(), json!(["length", "length"]));
}

fn names_an_unknown_model(protocol: &str) {
    let flow = "flow main() -> string { node ask: llm { ai <- ai, prompt: \"Hi\" }, output: ask.response }";
    let project = Project::new(&(resource(protocol, "name: \"absent\"") + flow));
    assert_has(&project.run(&[]).error("CONFIGURATION_ERROR"), "model 'absent' not found");
}

/// Digits are a token each, so only Ollama can tell that these few words pass its 512.
fn fails_when_old_turns_leave_the_window(protocol: &str) {
    let source = r#"flow main(numbers: int) -> string {
      node ask: llm {
        ai <- ai
        history: [
          { role: "user", content: join(["123456789" for n in range(0, numbers)], " ") }
          { role: "assistant", content: "Noted." }
        ]
        prompt: "Is that long?"
        maxTokens: 1
        stream: true
      }
      output: ask.finishReason
    }"#;
    let project = on_smollm2(protocol, source);
    assert_has(&project.run(&["--set", "numbers=55"]).error("VALIDATION_ERROR"), "does not fit the server's window");
    assert_has(&project.run(&["--set", "numbers=30"]).with_code(0).stdout, "length");
}

macro_rules! in_each_protocol {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn chat() {
                super::$test(super::CHAT);
            }
            #[test]
            fn responses() {
                super::$test(super::RESPONSES);
            }
            #[test]
            fn messages() {
                super::$test(super::MESSAGES);
            }
        }
    )*};
}

in_each_protocol!(
    answers_streamed_and_not,
    calls_a_tool_and_answers_from_it,
    gives_a_typed_reply,
    says_when_a_reply_was_cut_off,
    names_an_unknown_model,
    fails_when_old_turns_leave_the_window
);

#[test]
fn the_triage_example_runs_with_only_its_resource_changed() {
    let example = include_str!("../../examples/triage.flow");
    let local = example.lines().find(|line| line.starts_with("resource ai: local")).unwrap();
    let hosted = resource("openai {", "name: \"smollm2\", temperature: 0, maxTokens: 120");
    let output = Project::new(&example.replace(local, &hosted)).run(&[]).output();
    assert_eq!(output["sentiment"], "negative", "{output}");
    assert!(["summary", "draft"].iter().all(|field| output[field].as_str().unwrap().len() > 10), "{output}");
}

#[test]
fn a_prompt_that_ollama_cuts_silently_is_an_error() {
    let source = r#"flow main() -> string {
      node ask: llm { ai <- ai, prompt: join(["word" for n in range(0, 600)], " "), maxTokens: 1 }
      output: ask.response
    }"#;
    assert_has(&on_smollm2(CHAT, source).run(&[]).error("VALIDATION_ERROR"), "read only 512 tokens");
}

#[test]
fn embeddings_have_the_published_cosines() {
    let flow = r#"flow main() -> [[float]] {
      node vectors: embeddings {
        ai <- ai
        texts: ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
      }
      output: vectors.embeddings
    }"#;
    let output = Project::new(&(resource(CHAT, "name: \"minilm\"") + flow)).run(&[]).output();
    let vectors: Vec<Vec<f64>> = serde_json::from_value(output).unwrap();
    for (first, second, published) in [(0, 1, 0.666), (0, 2, 0.105), (1, 2, 0.141)] {
        let cosine: f64 = vectors[first].iter().zip(&vectors[second]).map(|(a, b)| a * b).sum();
        assert!((cosine - published).abs() < 0.01, "{cosine} is not {published}");
    }
}

#[test]
fn a_text_past_the_window_is_not_embedded_in_part() {
    let flow = r#"flow main(words: int) -> int {
      node vector: embeddings { ai <- ai, text: join(["word" for n in range(0, words)], " ") }
      output: vector.dimensions
    }"#;
    let embed = |fields: &str, words: &str| Project::new(&(resource(CHAT, fields) + flow)).run(&["--set", words]);
    assert_eq!(embed("name: \"minilm\"", "words=200").output(), 384);
    assert_has(&embed("name: \"minilm\"", "words=700").error("VALIDATION_ERROR"), "context length");
    assert_eq!(embed("name: \"minilm\", extra: { truncate: true }", "words=700").output(), 384);
}

#[test]
fn a_call_past_requests_per_minute_starts_in_the_next_minute() {
    let flow = r#"flow main() -> [int] {
      node sizes: for text in ["one", "two", "three"] {
        node vector: embeddings { ai <- ai, text: text }
        output: vector.dimensions
      }
      output: sizes
    }"#;
    let started = Instant::now();
    let output = Project::new(&(resource(CHAT, "name: \"minilm\", requestsPerMinute: 2") + flow)).run(&[]).output();
    assert_eq!(output, json!([384, 384, 384]));
    assert!(started.elapsed() >= Duration::from_secs(60));
}
