//! `speechToText` and `textToSpeech`.

use std::sync::Arc;

use flow_ir::{FileRef, Value};
use flow_protocol::{Audio, MediaOutput, MediaTask, Segment, Speech, Transcription};

use super::{call, misfit, outgoing, required, result};
use crate::eval::int;
use crate::model::{Fields, read_model};
use crate::{Cx, Res};

pub(super) async fn transcribe(cx: &Cx, fields: Fields<'_>) -> Res<Value> {
    let model = read_model(fields.connected("ai")?)?;
    let task = Transcription {
        audio: match fields.get("audio") {
            Value::File(file) => Audio::File(FileRef::clone(file)),
            _ => Audio::Base64(fields.string("audio")),
        },
        language: fields.text("language").filter(|language| !language.is_empty()).map(str::to_owned),
        prompt: outgoing(cx, fields, "prompt"),
        format: fields.string("format"),
    };
    let reply = call(cx, &model, MediaTask::Transcribe(task)).await?;
    let MediaOutput::Transcript(transcript) = &reply.output else { return Err(misfit()) };
    let segment = |Segment { start, end, text }: &Segment| {
        Value::record([("start", Value::Float(*start)), ("end", Value::Float(*end)), ("text", Value::string(&**text))])
    };
    let own = [
        ("text", Value::string(transcript.text.as_str())),
        ("language", transcript.language.as_deref().map(Value::string).unwrap_or_default()),
        ("duration", transcript.duration.map(Value::Float).unwrap_or_default()),
        ("segments", Value::list(transcript.segments.iter().map(segment))),
    ];
    Ok(result(cx, own, &model, &reply, "transcription"))
}

pub(super) async fn speak(cx: &Cx, fields: Fields<'_>) -> Res<Value> {
    let model = read_model(fields.connected("ai")?)?;
    let speech = Speech {
        text: required(cx, fields, "text")?,
        voice: fields.text("voice").map(str::to_owned),
        speed: fields.float("speed").unwrap_or(1.0),
        voice_settings: Some(fields.get("voiceSettings").to_json()).filter(|settings| !settings.is_null()),
        format: fields.string("format"),
    };
    let length = speech.text.chars().count() as u64;
    let reply = call(cx, &model, MediaTask::Speak(speech)).await?;
    let MediaOutput::Speech { audio, voice } = &reply.output else { return Err(misfit()) };
    let own = [
        ("audio", Value::File(Arc::new(audio.clone()))),
        ("format", fields.get("format").clone()),
        ("voice", Value::string(voice.as_str())),
        ("inputLength", int(length)),
        ("audioSize", int(audio.size)),
    ];
    Ok(result(cx, own, &model, &reply, "speech"))
}
