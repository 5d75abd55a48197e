//! Speech to text, through OpenAI's protocol.

use bytes::Bytes;
use flow_protocol::{Audio, FlowError, MediaOutput, Model, Segment, Transcript, Transcription, Usage};
use flow_providers::json::{items_of, set};
use flow_providers::merge_extra;
use futures::TryStreamExt;
use reqwest::multipart::{Form, Part};
use serde_json::{Value as Json, json};

use super::super::endpoint::Endpoint;
use super::super::failure;
use super::{Generated, Meter, charge_for_input, exchange, formats, subtitles, tokens_of};
use crate::{CallCx, blocking};

/// About how fast people speak.
const CHARACTERS_A_SECOND: f64 = 15.0;

pub(super) async fn run(
    cx: &CallCx<'_>,
    meter: Meter<'_>,
    model: &Model,
    task: &Transcription,
) -> Result<Generated, FlowError> {
    let endpoint = &Endpoint::new(cx, model, "audio/transcriptions")?;
    let fields = fields(model, task)?;
    let format = fields["response_format"].as_str().unwrap_or("json");
    let (audio, likely_seconds) = audio(cx, &task.audio).await?;
    let form = form(&fields).part("file", audio);
    let media_type = &format!("multipart/form-data; boundary={}", form.boundary());
    let pieces: Vec<Bytes> = form.into_stream().try_collect().await.map_err(internal)?;
    let body = &Bytes::from(pieces.concat());
    drop(pieces);
    let (transcript, tokens) = exchange(cx, model, || async move {
        let mut download = endpoint.post_bytes(cx, media_type, body.clone()).await?;
        let mut text = download.text().await?;
        cx.secrets.distinctive_only().scrub(&mut text);
        Ok(read(format, &text)?)
    })
    .await?;
    let seconds = transcript.duration.unwrap_or_else(|| {
        let spoken = transcript.text.chars().count() as f64 / CHARACTERS_A_SECOND;
        transcript.segments.last().map_or(spoken, |last| last.end).max(likely_seconds)
    });
    meter.add(charge_for_input(seconds.ceil() as u64, tokens));
    Ok(Generated { tokens, ..MediaOutput::Transcript(transcript).into() })
}

fn fields(model: &Model, task: &Transcription) -> Result<Json, FlowError> {
    // It takes a list of languages, and answers only in JSON.
    let is_gpt_transcribe = model.name.starts_with("gpt-transcribe");
    let format = match task.format.as_str() {
        "verbose" => "verbose_json",
        "text" if is_gpt_transcribe => "json",
        other => other,
    };
    let mut fields = json!({ "model": model.name, "response_format": format });
    if is_gpt_transcribe {
        set(&mut fields, "languages", task.language.as_ref().map(|language| [language]));
    } else {
        set(&mut fields, "language", task.language.as_ref());
    }
    set(&mut fields, "prompt", task.prompt.as_ref());
    set(&mut fields, "temperature", model.sampling.temperature);
    merge_extra(&mut fields, model)?;
    Ok(fields)
}

/// As OpenAI's clients write it: a list as `name[]`, and a record's fields as `name[field]`.
fn form(fields: &Json) -> Form {
    fn add(form: Form, name: String, value: &Json) -> Form {
        match value {
            Json::Null => form,
            Json::String(text) => form.text(name, text.clone()),
            Json::Array(items) => items.iter().fold(form, |form, item| add(form, format!("{name}[]"), item)),
            Json::Object(fields) => fields.iter().fold(form, |form, (key, item)| {
                add(form, if name.is_empty() { key.clone() } else { format!("{name}[{key}]") }, item)
            }),
            other => form.text(name, other.to_string()),
        }
    }
    add(Form::new(), String::new(), fields)
}

/// Providers go by the name's extension, so the name is made from what the bytes are. Gives its likely seconds too.
async fn audio(cx: &CallCx<'_>, audio: &Audio) -> Result<(Part, f64), FlowError> {
    let (bytes, extension) = match audio {
        Audio::File(file) => {
            let (files, own) = (cx.shared.files.clone(), file.clone());
            let bytes = blocking(move || files.read(&own)).await?;
            let is_named_so = ["audio/", "video/"].iter().any(|sort| file.media_type.starts_with(sort));
            let named = file.name.rsplit('.').next().filter(|_| is_named_so && !bytes.is_empty());
            let extension = formats::of_audio(&bytes).or(named).ok_or_else(|| {
                let fault = if bytes.is_empty() { "is empty" } else { "is not audio" };
                FlowError::validation(format!("The file {} {fault}.", file.name))
            })?;
            (bytes, extension)
        }
        Audio::Base64(text) => {
            let known = formats::decode(text).and_then(|bytes| formats::of_audio(&bytes).map(|found| (bytes, found)));
            known.ok_or_else(|| {
                FlowError::validation(
                    "Audio given as text must be WAV, MP3, FLAC, Ogg, M4A, AAC or WebM in base64. For a path, use a `file`.",
                )
            })?
        }
    };
    let media_type = mime_guess::from_ext(extension).first_or_octet_stream();
    let seconds = formats::likely_seconds(&bytes);
    let part = Part::bytes(bytes).file_name(format!("audio.{extension}")).mime_str(media_type.as_ref());
    Ok((part.map_err(internal)?, seconds))
}

/// Gives the tokens that the provider counted too.
fn read(format: &str, body: &str) -> Result<(Transcript, Usage), FlowError> {
    let plain = |text, segments| Ok((Transcript { text, segments, ..Transcript::default() }, Usage::default()));
    // An error can come with status 200 in any format, and some servers answer in JSON whatever they are asked.
    let is_json = serde_json::from_str::<Json>(body).is_ok_and(|json| json.is_object());
    match format {
        "text" if !is_json => return plain(body.trim().to_owned(), Vec::new()),
        "srt" | "vtt" if !is_json => return plain(body.to_owned(), subtitles::segments(body)),
        _ => {}
    }
    let reply = failure::parse(body)?;
    if matches!(format, "srt" | "vtt") {
        return Err(FlowError::configuration(format!("It answered in JSON, not in {format}. Use another `format`.")));
    }
    let segment = |segment: &Json| {
        let text = segment["text"].as_str()?.trim().to_owned();
        Some(Segment { start: segment["start"].as_f64()?, end: segment["end"].as_f64()?, text })
    };
    let transcript = Transcript {
        text: reply["text"].as_str().ok_or_else(|| failure::malformed_reply(body))?.trim().to_owned(),
        language: reply["language"].as_str().or(reply["languages"][0]["code"].as_str()).map(str::to_owned),
        duration: reply["duration"].as_f64().or(reply["usage"]["seconds"].as_f64()),
        segments: items_of(&reply["segments"]).iter().filter_map(segment).collect(),
    };
    Ok((transcript, tokens_of(&reply)))
}

fn internal(error: reqwest::Error) -> FlowError {
    FlowError::internal(error.to_string())
}
