//! Images and speech against stand-in providers, and what `webAgent` does without a browser.

mod checking;
mod images;
mod jobs;
mod offline;
mod speech;
mod web;

use serde_json::Value as Json;

use crate::server::Server;
use crate::support::{Ended, FLOW, Process, Project};

const KEY: &str = "key-of-the-stand-in";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n-a-cat";
const PNG_BASE64: &str = "iVBORw0KGgotYS1jYXQ=";
const WAV: &[u8] = b"RIFF\0\0\0\0WAVE-a-voice";

/// A resource on the stand-in, with a key and short waits.
fn model(name: &str, kind: &str, fields: &str) -> String {
    let base = if kind == "openai" { "URL/v1" } else { "URL" };
    let common = "apiKey: secret(\"KEY\"), retry: { attempts: 2, backoff: 1ms }";
    format!("resource {name}: {kind} {{ baseUrl: \"{base}\", {common}, {fields} }}\n")
}

/// A flow that gives the result of one node on the model `m`. It can read the file `input`.
fn project(server: &Server, models: &str, kind: &str, fields: &str) -> Project {
    let params = if fields.contains("input") { "input: file" } else { "" };
    let own = match kind {
        "imageGeneration" => "images: [file], jobId: string?, revisedPrompt: string?",
        "speechToText" => "text: string, language: string?, duration: float?, segments: [Segment]",
        _ => "audio: file, format: string, voice: string, inputLength: int, audioSize: int",
    };
    server.project(&format!(
        "{models}flow main({params}) -> {{ {own}, model: ModelInfo, usage: Usage, costUsd: float? }} {{
          node n: {kind} {{ ai <- m, {fields} }}
          output: n
        }}"
    ))
}

fn start(project: &Project, arguments: &[&str]) -> Process {
    Process::start(project.command(FLOW).args(arguments).env("KEY", KEY))
}

fn run(project: &Project, arguments: &[&str]) -> Ended {
    start(project, &[&["run", "main.flow"], arguments].concat()).wait()
}

fn bytes_of(file: &Json) -> Vec<u8> {
    std::fs::read(file["path"].as_str().unwrap()).unwrap()
}

/// The values at these JSON pointers.
fn pick(json: &Json, pointers: &str) -> Json {
    pointers
        .split(' ')
        .map(|pointer| json.pointer(pointer).unwrap_or_else(|| panic!("{pointer} in {json}")).clone())
        .collect()
}
