//! The media kinds under `flow test`: mocked, and recorded.

use serde_json::json;

use super::{KEY, PNG, WAV, jobs, model, speech, start};
use crate::server::{Reply, Server};
use crate::support::{Project, assert_has};

const ROUND_TRIP: &str = r#"
flow main() -> { heard: string, picture: file } {
  node say: textToSpeech { ai <- voice, text: "A cat", format: "wav" }
  node hear: speechToText { ai <- ears, audio: say.audio }
  node draw: imageGeneration { ai <- painter, prompt: hear.text }
  node keep: http { method: "PUT", url: "URL/keep", upload: draw.images[0] as file }
  output: { heard: hear.text, picture: draw.images[0] as file }
}
"#;

fn round_trip(server: &Server, tests: &str) -> Project {
    let models = [("voice", "openai"), ("ears", "openai"), ("painter", "fal")];
    let models = models.map(|(name, kind)| model(name, kind, &format!("name: \"maker/{name}\"")));
    server.project(&(models.concat() + ROUND_TRIP + tests))
}

#[test]
fn models_and_nodes_are_mocked_with_files() {
    let server = Server::echo();
    let tests = r#"
    test "models": main {
      mock voice: { files: ["a.wav"] }
      mock ears: { response: "A dog" }
      mock painter: { files: ["a.png"] }
      mock keep: {}
      expect callsOf(voice)[0].prompt == "A cat" and callsOf(painter)[0].prompt == "A dog"
      expect output.picture.name == "a.png" and say.audioSize == 20
    }
    test "nodes": main {
      mock say: { audio: "a.wav" }
      mock hear: { text: "A bird" }
      mock draw: { images: ["a.png"] }
      mock keep: {}
      expect output.heard == "A bird"
    }
    test "no files": main { mock voice: { response: "a" } }"#;
    let project = round_trip(&server, tests);
    project.write("a.wav", WAV);
    project.write("a.png", PNG);
    let report = project.flow(&["test"]).with_code(1).stdout;
    assert_has(&report, "2 passed, 1 failed");
    assert_has(&report, "has no `files`");
    assert_eq!(server.paths(), [""; 0]);
}

#[test]
fn a_recording_holds_the_files_and_answers_offline() {
    let server = Server::start(|seen| match seen.path.as_str() {
        "/v1/audio/speech" => speech::speaker(seen),
        "/v1/audio/transcriptions" => Reply::json(json!({ "text": "A cat" })),
        _ => jobs::queue(seen),
    });
    let project =
        round_trip(&server, "test \"real\": main { expect output.picture.size == 14 and draw.jobId == \"job-0\" }");
    start(&project, &["test", "--record", "--allow-writes"]).wait().with_code(0);
    let (requests, recording) = (server.paths().len(), project.read("main.recording.json"));
    assert!(recording.contains(super::PNG_BASE64) && !recording.contains(KEY), "{recording}");
    project.flow(&["test"]).with_code(0);
    assert_eq!(server.paths().len(), requests);

    project.write("main.recording.json", recording.replace(super::PNG_BASE64, "AAAA"));
    assert_has(&project.flow(&["test"]).with_code(1).stdout, "does not fit the call of `draw`");
}
