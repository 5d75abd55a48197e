//! Models that cannot serve a node, and worst-case costs.

use serde_json::Value as Json;

use crate::server::Server;
use crate::support::{Project, assert_has};

const KINDS: [&str; 5] = ["openai", "anthropic", "local", "fal", "elevenlabs"];
/// Each node, and the kinds of model that serve it.
const NODES: [(&str, &str); 8] = [
    ("imageGeneration { ai <- M, prompt: \"a\" }", "openai fal"),
    ("speechToText { ai <- M, audio: \"a\" }", "openai"),
    ("textToSpeech { ai <- M, text: \"a\" }", "openai elevenlabs"),
    ("llm { ai <- M, prompt: \"a\" }", "openai anthropic local"),
    ("embeddings { ai <- M, text: \"a\" }", "openai local"),
    ("agent { ai <- M, prompt: \"a\" }", "openai anthropic local"),
    ("transform { ai <- M, text: \"a\" }", "openai anthropic local"),
    ("webAgent { ai <- M, task: \"a\" }", "openai anthropic local"),
];

#[test]
fn a_model_or_a_fallback_that_cannot_serve_is_a_compile_error() {
    let (mut lines, mut expected) = (Vec::new(), Vec::new());
    for kind in KINDS {
        lines.push(format!("resource {kind}Model: {kind} {{ name: \"a\" }}"));
        lines.push(format!("resource {kind}Behind: openai {{ name: \"a\", fallback <- [{kind}Model] }}"));
        for (node, served_by) in NODES {
            for model in [format!("{kind}Model"), format!("{kind}Behind")] {
                lines.push(format!("flow f{}() {{ node n: {} }}", lines.len(), node.replace('M', &model)));
                if !served_by.contains(kind) {
                    expected.push(format!("`{kind}Model` is of the kind `{kind}`, which cannot serve here"));
                }
            }
        }
    }
    let ended = Project::new(&lines.join("\n")).flow(&["check", "--format", "json"]).with_code(1);
    let diagnostics = ended.stdout.lines().map(|line| line.parse::<Json>().unwrap());
    let errors = diagnostics.filter(|diagnostic| diagnostic["severity"] == "error");
    assert_eq!(Vec::from_iter(errors.map(|error| error["message"].as_str().unwrap().to_owned())), expected);
}

#[test]
fn a_model_that_is_passed_through_a_flow_is_refused_when_it_is_called() {
    let server = Server::echo();
    let cases = [(0, "anthropic", "make images"), (1, "elevenlabs", "transcribe speech"), (2, "fal", "speak")];
    for (node, kind, work) in cases.into_iter().chain([(3, "fal", "chat"), (4, "elevenlabs", "embed texts")]) {
        let project = server.project(&format!(
            "resource m: {kind} {{ name: \"a\", baseUrl: \"URL\" }}
            flow inner(given: model) {{ node n: {} }}
            flow main() {{ node n: inner {{ given <- m }} }}",
            NODES[node].0.replace('M', "given")
        ));
        let message = project.run(&["--flow", "main"]).error("CONFIGURATION_ERROR");
        assert_has(&message, &format!("A model of the kind `{kind}` cannot {work}."));
    }
    assert_eq!(server.paths(), [""; 0]);
}

#[test]
fn the_worst_case_counts_their_calls() {
    let project = Project::new(
        r#"resource chat: openai { name: "a", maxOutputTokens: 100 }
        resource queue: fal { name: "a", fallback <- [chat] }
        flow browse() { node n: webAgent { ai <- chat, task: "a", maxSteps: 5, retry: { attempts: 3 } } }
        flow draw() { node n: imageGeneration { ai <- queue, prompt: "a" } }
        flow speak() { node n: textToSpeech { ai <- chat, text: "a" } }"#,
    );
    let report = project.flow(&["check", "--cost"]).with_code(0).stdout;
    assert_has(&report, "browse (main.flow)\n  model calls:   at most 6\n  output tokens: at most 600");
    assert_has(&report, "draw (main.flow)\n  model calls:   at most 2\n");
    assert_has(&report, "speak (main.flow)\n  model calls:   at most 1\n  output tokens: unbounded");

    project.write(
        "main.flow",
        "resource queue: fal { name: \"a\" }\nflow f() { node n: imageGeneration { ai <- queue, prompt: \"a\", costLimitUsd: 1 } }",
    );
    assert_has(&format!("{:?}", project.flow(&["check"]).with_code(1)), "needs a `price` on `queue`");
}
