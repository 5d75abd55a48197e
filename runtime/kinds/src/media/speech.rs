//! `speechToText` and `textToSpeech`.

use flow_protocol::{Audio, MediaOutput, MediaTask, Segment, Speech, Transcription};

use super::{call, misfit, outgoing, required};
use crate::declared::*;
use crate::models::{describe_model, read_model, usage};

pub(crate) async fn speech_to_text(cx: &Cx, args: args::SpeechToText<'_>) -> Res<results::SpeechToText> {
    let model = read_model(args.ai)?;
    let task = Transcription {
        audio: match args.audio {
            Value::File(file) => Audio::File(FileRef::clone(file)),
            text => Audio::Base64(text.as_str().unwrap_or_default().to_owned()),
        },
        language: args.language.filter(|language| !language.is_empty()).map(str::to_owned),
        prompt: outgoing(cx, args.prompt),
        format: args.format.as_str().to_owned(),
    };
    let reply = call(cx, &model, MediaTask::Transcribe(task)).await?;
    let MediaOutput::Transcript(transcript) = reply.output else { return Err(misfit()) };
    let segment = |Segment { start, end, text }| results::Segment { start, end, text: text.into() };
    Ok(results::SpeechToText {
        text: transcript.text.into(),
        language: transcript.language.map(Into::into),
        duration: transcript.duration,
        segments: transcript.segments.into_iter().map(segment).collect(),
        model: describe_model(&model, reply.answered_by, None, "transcription"),
        response_time_ms: reply.response_time_ms as i64,
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
    })
}

pub(crate) async fn text_to_speech(cx: &Cx, args: args::TextToSpeech<'_>) -> Res<results::TextToSpeech> {
    let model = read_model(args.ai)?;
    let speech = Speech {
        text: required(cx, "text", args.text)?,
        voice: args.voice.map(str::to_owned),
        speed: args.speed,
        voice_settings: args.voice_settings.map(Value::to_json),
        format: args.format.as_str().to_owned(),
    };
    let input_length = speech.text.chars().count() as i64;
    let reply = call(cx, &model, MediaTask::Speak(speech)).await?;
    let MediaOutput::Speech { audio, voice } = reply.output else { return Err(misfit()) };
    Ok(results::TextToSpeech {
        audio_size: audio.size as i64,
        audio: Arc::new(audio),
        format: args.format.as_str().into(),
        voice: voice.into(),
        input_length,
        model: describe_model(&model, reply.answered_by, None, "speech"),
        response_time_ms: reply.response_time_ms as i64,
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
    })
}
