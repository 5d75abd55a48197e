//! `speechToText` against whisper.cpp's server, with a clip that espeak-ng speaks.

use serde_json::json;

use crate::address;
use crate::support::{Process, Project, assert_has};

fn project(nodes: &str) -> Project {
    let model = format!("resource whisper: openai {{ name: \"tiny\", baseUrl: \"{}\" }}", address("WHISPER_URL"));
    Project::new(&format!("{model}\nflow main(clip: file) -> json {{\n{nodes}\n}}"))
}

#[test]
fn a_clip_is_transcribed_in_every_format() {
    let formats = ["json", "text", "srt", "vtt", "verbose"];
    let nodes = formats.map(|format| {
        format!(
            "node {format}Form: speechToText {{ ai <- whisper, audio: clip, language: \"en\", format: \"{format}\" }}\n"
        )
    });
    let project = project(&format!("{}output: [{}Form]", nodes.concat(), formats.join("Form, ")));
    let words = ["-s", "140", "-w", "clip.wav", "Thank you for calling. Please close the door."];
    Process::start(project.command("espeak-ng").args(words)).wait().with_code(0);
    let output = project.run(&["--set", "clip=clip.wav"]).output();
    let text = |at: usize| output[at]["text"].as_str().unwrap().to_lowercase();
    (0..5).for_each(|at| assert_has(&text(at), "close the door"));
    assert!(text(0).starts_with("thank you") && text(0) == text(1), "{output}");
    assert!(text(2).starts_with("1\n00:00:00,000 --> ") && text(3).starts_with("webvtt"), "{output}");
    assert_has(&output[4]["segments"][0]["text"].to_string(), "Thank you");
    assert_eq!([&output[2]["segments"], &output[3]["segments"]], [&output[4]["segments"]; 2]);
    assert_eq!(output[4]["language"], json!("english"));
    assert!((3.0..5.0).contains(&output[4]["duration"].as_f64().unwrap()), "{output}");
}

#[test]
fn a_damaged_clip_is_an_error_and_no_transcript() {
    let project = project("node n: speechToText { ai <- whisper, audio: clip, format: \"text\" }, output: n");
    project.write("clip.wav", "RIFF....WAVE and nothing else");
    assert_has(&project.run(&["--set", "clip=clip.wav"]).error("VALIDATION_ERROR"), "failed to read audio");
}
