//! `speechToText` and `textToSpeech`.

use serde_json::{Value as Json, json};

use super::{KEY, WAV, bytes_of, model, pick, project, run};
use crate::server::{Reply, Seen, Server};
use crate::support::{Ended, Project, assert_has};

const SRT: &str =
    "1\r\n00:00:00,000 --> 00:00:01,500\r\nHello\r\nthere.\r\n\r\n2\r\n01:01:02,250 --> 01:01:03,000\r\nBye.\r\n";
const VTT: &str = "WEBVTT\n\nNOTE a\n\n00:00.000 --> 00:01.500 align:start\nHello\nthere.\n\nid\n01:01:02.250 --> 01:01:03.000\nBye.\n";

/// Each part of a multipart body as `name=value`, and a file as `name=filename type bytes`.
fn parts(seen: &Seen) -> Vec<String> {
    let boundary = format!("--{}", seen.header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap());
    let body = String::from_utf8_lossy(&seen.bytes);
    let parts = body.split(&boundary).filter_map(|part| part.strip_suffix("\r\n")?.split_once("\r\n\r\n"));
    let describe = |(head, value): (&str, &str)| match head.split('"').collect::<Vec<_>>()[..] {
        [_, name, _, file, rest] => format!("{name}={file} {} {value}", rest.rsplit(' ').next().unwrap()),
        [_, name, _] => format!("{name}={value}"),
        _ => panic!("{head}"),
    };
    parts.map(describe).collect()
}

fn transcribe(server: &Server, settings: &str, fields: &str, (name, content): (&str, &[u8])) -> Ended {
    let project = project(server, &model("m", "openai", settings), "speechToText", &format!("audio: input, {fields}"));
    project.write(name, content);
    run(&project, &["--set", &format!("input={name}")])
}

#[test]
fn each_format_is_asked_for_and_read() {
    let segments = json!([{ "start": 0.0, "end": 1.5, "text": "Hello\nthere." }, { "start": 3662.25, "end": 3663.0, "text": "Bye." }]);
    let verbose =
        json!({ "text": " Hello.", "language": "english", "duration": 3663.0, "segments": segments }).to_string();
    let cases = [
        ("json", "json", r#"{"text":" Hello.\n"}"#, json!(["Hello.", null, null, []])),
        ("text", "text", " 42\n", json!(["42", null, null, []])),
        ("srt", "srt", SRT, json!([SRT, null, null, segments])),
        ("vtt", "vtt", VTT, json!([VTT, null, null, segments])),
        ("verbose", "verbose_json", &verbose, json!(["Hello.", "english", 3663.0, segments])),
    ];
    for (format, on_the_wire, reply, expected) in cases {
        let reply = reply.to_owned();
        let server = Server::start(move |_| Reply::text(&reply));
        let fields = format!("format: \"{format}\", language: \"en\", prompt: \"Flow\"");
        let output = transcribe(&server, "name: \"whisper-1\"", &fields, ("misnamed.mp3", WAV)).output();
        assert_eq!(pick(&output, "/text /language /duration /segments"), expected);
        let seen = server.seen().remove(0);
        assert_eq!(
            (&*seen.path, seen.header("authorization")),
            ("/v1/audio/transcriptions", &*format!("Bearer {KEY}"))
        );
        let file = format!("file=audio.wav audio/wav {}", String::from_utf8_lossy(WAV));
        let format = format!("response_format={on_the_wire}");
        assert_eq!(parts(&seen), ["model=whisper-1", &format, "language=en", "prompt=Flow", &file]);
    }
}

#[test]
fn gpt_transcribe_gets_a_list_of_languages_and_base64_is_decoded() {
    let usage = json!({ "type": "duration", "seconds": 29.5 });
    let server = Server::start(move |_| {
        Reply::json(json!({ "text": "Hallo", "languages": [{ "code": "de" }], "usage": usage }))
    });
    let settings = r#"name: "gpt-transcribe", temperature: 0.5, price: { input: 100, output: 0 },
        extra: { include: ["logprobs"], chunking: { type: "vad" } }"#;
    for audio in ["SUQzLWE=", "SUQz\\nLWE", "data:audio/mpeg;base64,SUQzLWE="] {
        let fields = format!("audio: \"{audio}\", language: \"de\", format: \"text\"");
        let output = run(&project(&server, &model("m", "openai", settings), "speechToText", &fields), &[]).output();
        assert_eq!(pick(&output, "/text /language /duration /costUsd"), json!(["Hallo", "de", 29.5, 0.003]));
        assert_eq!(
            parts(&server.seen().pop().unwrap()).join("&"),
            "model=gpt-transcribe&response_format=json&languages[]=de&temperature=0.5&include[]=logprobs&\
             chunking[type]=vad&file=audio.mp3 audio/mpeg ID3-a"
        );
    }
}

#[test]
fn a_transcript_with_no_duration_is_priced_by_the_length_of_its_audio() {
    let server = Server::start(|_| Reply::json(json!({ "text": "Hi" })));
    let mut minute = [&b"RIFF\0\0\0\0WAVEfmt "[..], &[0; 12], &8000u32.to_le_bytes()].concat();
    minute.resize(8000 * 60, 0);
    let output = transcribe(&server, "name: \"a\", price: { input: 100, output: 0 }", "", ("a.wav", &minute)).output();
    assert_eq!(pick(&output, "/duration /costUsd"), json!([null, 0.006]));
}

#[test]
fn a_retry_sends_the_audio_again() {
    let usage = json!({ "type": "tokens", "input_tokens": 7, "output_tokens": 2 });
    let server = Server::start(move |seen| match seen.earlier {
        0 => Reply::status(503),
        _ => Reply::json(json!({ "text": "Hi", "usage": usage })),
    });
    assert_eq!(transcribe(&server, "name: \"a\"", "", ("a.wav", WAV)).output()["usage"]["totalTokens"], 9);
    assert_eq!(server.seen()[0].bytes, server.seen()[1].bytes);
}

#[test]
fn what_is_not_audio_is_refused_and_an_error_is_no_transcript() {
    let server = Server::start(|_| Reply::json(json!({ "error": "failed to read audio data" })));
    let refusal = |file| transcribe(&server, "name: \"a\"", "format: \"text\"", file).error("VALIDATION_ERROR");
    assert_has(&refusal(("a.wav", b"")), "The file a.wav is empty.");
    assert_has(&refusal(("a.txt", b"Hello")), "The file a.txt is not audio.");
    let path = project(&server, &model("m", "openai", "name: \"a\""), "speechToText", "audio: \"clip.wav\"");
    assert_has(&run(&path, &[]).error("VALIDATION_ERROR"), "For a path, use a `file`.");
    assert_eq!(server.paths(), [""; 0]);
    assert_has(&refusal(("a.wav", WAV)), "failed to read audio data");
}

fn speaking(server: &Server, kind: &str, settings: &str, fields: &str) -> Project {
    let models = model("m", kind, &format!("name: \"speaker\", {settings}"));
    project(server, &models, "textToSpeech", &format!("text: \"Grüß dich\", {fields}"))
}

fn speak(server: &Server, kind: &str, settings: &str, fields: &str) -> Ended {
    run(&speaking(server, kind, settings, fields), &[])
}

const SOUNDS: [(&str, &[u8]); 5] =
    [("mp3", b"\xff\xfb-"), ("opus", b"OggS-"), ("aac", b"\xff\xf1-"), ("flac", b"fLaC-"), ("wav", WAV)];

/// Answers in the format that the body or the query names.
pub fn speaker(seen: &Seen) -> Reply {
    let wanted = seen.body["response_format"].as_str().unwrap_or_else(|| seen.path.rsplit('=').next().unwrap());
    Reply::bytes("application/octet-stream", SOUNDS.iter().find(|(format, _)| wanted.starts_with(format)).unwrap().1)
}

#[test]
fn openai_speaks_in_each_format() {
    let server = Server::start(speaker);
    for (format, sound) in SOUNDS {
        let project = speaking(&server, "openai", "", &format!("format: \"{format}\""));
        let output = run(&project, &[]).output();
        let body = json!({ "model": "speaker", "input": "Grüß dich", "voice": "alloy", "response_format": format });
        assert_eq!(server.seen().pop().unwrap().body, body);
        assert_eq!(bytes_of(&output["audio"]), sound);
        assert!(output["audio"]["mediaType"].as_str().unwrap().starts_with("audio/"), "{output}");
        assert_eq!(
            pick(&output, "/audio/name /format /voice /inputLength /audioSize /model/type"),
            json!([format!("speech.{format}"), format, "alloy", 9, sound.len(), "speech"])
        );
    }
    speak(&server, "openai", "", "voice: \"nova\", speed: 1.5, voiceSettings: { instructions: \"Whisper\" }").output();
    let seen = server.seen().pop().unwrap();
    assert_eq!(seen.path, "/v1/audio/speech");
    assert_eq!(
        pick(&seen.body, "/voice /speed /instructions /response_format"),
        json!(["nova", 1.5, "Whisper", "mp3"])
    );
}

#[test]
fn elevenlabs_takes_its_voice_and_format_in_the_url() {
    let server = Server::start(speaker);
    let fields = "voice: \"Ab1\", speed: 1.1, voiceSettings: { stability: 0.5 }";
    let output = speak(&server, "elevenlabs", "price: 100", fields).output();
    assert_eq!(pick(&output, "/voice /model/provider /costUsd"), json!(["Ab1", "elevenlabs", 0.0009]));
    speak(&server, "elevenlabs", "", "voice: \"Ab1\", format: \"opus\"").output();
    speak(&server, "elevenlabs", "extra: { voice: \"Own\" }", "voice: \"Ab1\", format: \"wav\"").output();
    let paths = ["Ab1?output_format=mp3_44100_128", "Ab1?output_format=opus_48000_128", "Own?output_format=wav_24000"];
    assert_eq!(server.paths(), paths.map(|path| format!("/v1/text-to-speech/{path}")));
    let seen = server.seen();
    assert_eq!((seen[0].header("xi-api-key"), seen[0].header("authorization")), (KEY, ""));
    let settings: Json = json!({ "stability": 0.5, "speed": 1.1 });
    assert_eq!(seen[0].body, json!({ "text": "Grüß dich", "model_id": "speaker", "voice_settings": settings }));
    assert_eq!(seen[2].body, json!({ "text": "Grüß dich", "model_id": "speaker" }));

    for (fields, error_type, message) in [
        ("", "CONFIGURATION_ERROR", "no default voice"),
        ("voice: \"Ab1\", format: \"flac\"", "CONFIGURATION_ERROR", "but not flac"),
        ("voice: \"../models\"", "VALIDATION_ERROR", "is not a voice's id"),
        ("voice: \"Ab1\", voiceSettings: 3", "VALIDATION_ERROR", "must be a record"),
    ] {
        assert_has(&speak(&server, "elevenlabs", "", fields).error(error_type), message);
    }
    assert_eq!(server.paths().len(), 3);
}

#[test]
fn a_reply_that_is_not_the_audio_that_was_asked_for_is_an_error() {
    let cases: [(fn() -> Reply, _, _); 3] = [
        (|| Reply::text("<html>Log in"), "UPSTREAM_LLM_ERROR", "other than audio: \"<html>Log in\""),
        (|| Reply::bytes("audio/mpeg", WAV), "CONFIGURATION_ERROR", "wav audio, not mp3"),
        (
            || Reply::json(json!({ "detail": { "status": "quota_exceeded", "message": "0 left" } })).with_status(401),
            "CONFIGURATION_ERROR",
            "\"0 left\". The account has no credit left",
        ),
    ];
    for (reply, error_type, message) in cases {
        assert_has(
            &speak(&Server::start(move |_| reply()), "elevenlabs", "", "voice: \"a\"").error(error_type),
            message,
        );
    }
}

#[test]
fn the_pii_setting_of_an_agent_around_the_node_holds() {
    let server = Server::start(|seen| match (seen.path.as_str(), seen.earlier) {
        ("/v1/audio/speech", _) => speaker(seen),
        (_, 0) => Reply::calls(&[("say", json!({}))]),
        _ => Reply::says("Done."),
    });
    let source = r#"/// Speaks.
    flow say() { node n: textToSpeech { ai <- ai, text: "Write to ann@example.com" } }
    flow main() { node a: agent { ai <- ai, tools <- [say], pii: "redact", prompt: "Go" } }"#;
    server.project(source).run(&["--flow", "main"]).with_code(0);
    let spoken = server.seen()[1].body["input"].to_string();
    assert!(spoken.contains("Write to") && !spoken.contains("ann@"), "{spoken}");
}
