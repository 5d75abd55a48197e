//! Text to speech, through OpenAI's protocol or ElevenLabs'.

use flow_protocol::{Api, FlowError, MediaOutput, Model, Speech, Usage};
use flow_providers::json::set;
use flow_providers::merge_extra;
use serde_json::{Map, Value as Json, json};

use super::super::endpoint::Endpoint;
use super::{Meter, charge_for_input, exchange, formats, keep, not_media};
use crate::CallCx;

const OPENAI_VOICE: &str = "alloy";

struct Request {
    endpoint: Endpoint,
    body: Json,
    voice: String,
}

pub(super) async fn run(
    cx: &CallCx<'_>,
    meter: Meter<'_>,
    model: &Model,
    speech: &Speech,
) -> Result<MediaOutput, FlowError> {
    let settings = match &speech.voice_settings {
        None => Map::new(),
        Some(Json::Object(settings)) => settings.clone(),
        Some(_) => return Err(FlowError::validation("`voiceSettings` must be a record.")),
    };
    let build = if model.api == Api::ElevenLabs { eleven_labs } else { openai };
    let Request { endpoint, body, voice } = build(cx, model, speech, settings)?;
    let (endpoint, body) = (&endpoint, &body);
    let (found, bytes) = exchange(cx, model, || async move {
        let bytes = endpoint.post(cx, body).await?.bytes().await?;
        Ok((formats::of_audio(&bytes).ok_or_else(|| not_media(cx, "audio", &bytes))?, bytes))
    })
    .await?;
    meter.add(charge_for_input(speech.text.chars().count() as u64, Usage::default()));
    let wanted = speech.format.as_str();
    if found != wanted && !matches!((wanted, found), ("opus", "ogg") | ("aac", "m4a")) {
        let message = format!("It sent {found} audio, not {wanted}. Set `format` to one that it makes.");
        return Err(FlowError::configuration(message));
    }
    let extension = if found == "m4a" { found } else { wanted };
    Ok(MediaOutput::Speech { audio: keep(cx, format!("speech.{extension}"), bytes).await?, voice })
}

fn openai(cx: &CallCx, model: &Model, speech: &Speech, settings: Map<String, Json>) -> Result<Request, FlowError> {
    let voice = speech.voice.as_deref().unwrap_or(OPENAI_VOICE);
    let mut body =
        json!({ "model": model.name, "input": speech.text, "voice": voice, "response_format": speech.format });
    set(&mut body, "speed", changed_speed(speech));
    settings.into_iter().for_each(|(name, value)| body[name] = value);
    merge_extra(&mut body, model)?;
    // A custom voice is a record with an `id`.
    let voice = body["voice"].as_str().or(body["voice"]["id"].as_str()).unwrap_or_default().to_owned();
    Ok(Request { endpoint: Endpoint::new(cx, model, "audio/speech")?, body, voice })
}

fn eleven_labs(
    cx: &CallCx,
    model: &Model,
    speech: &Speech,
    mut settings: Map<String, Json>,
) -> Result<Request, FlowError> {
    let format = match speech.format.as_str() {
        "mp3" => "mp3_44100_128",
        "opus" => "opus_48000_128",
        "wav" => "wav_24000",
        other => return Err(FlowError::configuration(format!("ElevenLabs makes mp3, opus and wav, but not {other}."))),
    };
    settings.extend(changed_speed(speech).map(|speed| ("speed".to_owned(), json!(speed))));
    let mut body =
        json!({ "text": speech.text, "model_id": model.name, "voice": speech.voice, "output_format": format });
    set(&mut body, "voice_settings", Some(settings).filter(|settings| !settings.is_empty()));
    merge_extra(&mut body, model)?;
    // These two go in the URL. They were in the body so that `extra` can set them.
    let mut take = |name: &str| body.as_object_mut()?.shift_remove(name)?.as_str().map(str::to_owned);
    let (voice, format) = (take("voice"), take("output_format"));
    let voice = voice
        .ok_or_else(|| FlowError::configuration("ElevenLabs has no default voice. Set `voice` to a voice's id."))?;
    if voice.is_empty() || !voice.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        let shown = crate::net::quoted(&voice);
        return Err(FlowError::validation(format!("\"{shown}\" is not a voice's id, which is letters and digits.")));
    }
    let mut endpoint = Endpoint::new(cx, model, &format!("text-to-speech/{voice}"))?;
    if let Some(format) = format {
        endpoint.url.query_pairs_mut().append_pair("output_format", &format);
    }
    Ok(Request { endpoint, body, voice })
}

fn changed_speed(speech: &Speech) -> Option<f64> {
    Some(speech.speed).filter(|speed| *speed != 1.0)
}
