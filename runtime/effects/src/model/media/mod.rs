//! Models that draw, listen and speak, under the same retries, fallback and limits as chat.

mod fal;
mod formats;
mod images;
mod speech;
mod subtitles;
mod transcription;

use std::time::{Duration, Instant};

use flow_ir::FileRef;
use flow_protocol::{Api, Charge, FlowError, MediaCall, MediaOutput, MediaReply, MediaTask, Model, Usage};
use flow_providers::json::count_of;
use serde_json::Value as Json;

pub(super) use self::formats::of_image as image_format;
use super::attempts;
use super::failure::{self, Failure};
use super::meter::{Charges, Meter};
use crate::{CallCx, blocking};

struct Generated {
    output: MediaOutput,
    /// Those that the provider counted.
    tokens: Usage,
    warnings: Vec<String>,
}

impl From<MediaOutput> for Generated {
    fn from(output: MediaOutput) -> Generated {
        Generated { output, tokens: Usage::default(), warnings: Vec::new() }
    }
}

pub(crate) async fn perform(cx: &CallCx<'_>, call: &MediaCall) -> Result<MediaReply, FlowError> {
    let (started, charges) = (Instant::now(), Charges::default());
    let (Generated { output, tokens, warnings }, answered_by) =
        attempts::with_fallback(cx, &call.model, &charges, |model, meter| ask(cx, meter, model, &call.task)).await?;
    let reply = MediaReply::new(output, &call.task, tokens);
    let charges = charges.beyond(Charge::media(reply.usage, reply.billed), answered_by);
    Ok(MediaReply { answered_by, charges, warnings, response_time_ms: started.elapsed().as_millis() as u64, ..reply })
}

/// Each task is charged for as soon as the provider has done it, even if what it made is then of no use.
async fn ask(cx: &CallCx<'_>, meter: Meter<'_>, model: &Model, task: &MediaTask) -> Result<Generated, FlowError> {
    match (task, model.api) {
        (MediaTask::Draw(drawing), Api::Chat | Api::Responses) => images::draw(cx, meter, model, drawing).await,
        (MediaTask::Draw(drawing), Api::Fal) => fal::submit(cx, model, drawing).await.map(Generated::from),
        (MediaTask::Poll(job), _) => fal::poll(cx, meter, model, job).await,
        (MediaTask::Cancel(job), _) => fal::cancel(cx, model, job).await.map(Generated::from),
        (MediaTask::Transcribe(task), Api::Chat | Api::Responses) => transcription::run(cx, meter, model, task).await,
        (MediaTask::Speak(task), Api::Chat | Api::Responses | Api::ElevenLabs) => {
            speech::run(cx, meter, model, task).await.map(Generated::from)
        }
        (MediaTask::Draw(_), _) => Err(failure::cannot(model, "make images", "`openai` or `fal`")),
        (MediaTask::Transcribe(_), _) => Err(failure::cannot(model, "transcribe speech", "`openai`")),
        (MediaTask::Speak(_), _) => Err(failure::cannot(model, "speak", "`openai` or `elevenlabs`")),
    }
}

/// For this many images, unless the provider counted `tokens`.
fn charge_for_images(count: usize, tokens: Usage) -> Charge {
    Charge::media(tokens, Usage { prompt_tokens: 0, completion_tokens: count as u64 })
}

/// For this many characters or seconds, unless the provider counted `tokens`.
fn charge_for_input(count: u64, tokens: Usage) -> Charge {
    Charge::media(tokens, Usage { prompt_tokens: count, completion_tokens: 0 })
}

/// One request and its reply, with the model's `requestTimeout`, retries and limits.
async fn exchange<T, Attempt: Future<Output = Result<T, Failure>>>(
    cx: &CallCx<'_>,
    model: &Model,
    try_once: impl Fn() -> Attempt,
) -> Result<T, FlowError> {
    let limit = model.request_timeout_ms;
    attempts::with_retries(cx, model, || {
        let attempt = tokio::time::timeout(Duration::from_millis(limit), try_once());
        async move { attempt.await.map_err(|_| failure::timed_out(limit))? }
    })
    .await
}

async fn keep(cx: &CallCx<'_>, name: String, bytes: Vec<u8>) -> Result<FileRef, FlowError> {
    let files = cx.shared.files.clone();
    blocking(move || files.put(&name, &bytes)).await
}

fn tokens_of(reply: &Json) -> Usage {
    let usage = &reply["usage"];
    Usage { prompt_tokens: count_of(&usage["input_tokens"]), completion_tokens: count_of(&usage["output_tokens"]) }
}

/// A reply that should have been an image or a sound.
fn not_media(cx: &CallCx<'_>, what: &str, bytes: &[u8]) -> FlowError {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 16)]).into_owned();
    cx.secrets.scrub(&mut text);
    match serde_json::from_str(&text) {
        Ok(json) if failure::is_error(&json) => failure::classify(None, &json),
        _ => {
            let start: String = crate::net::quoted(&text).chars().take(200).collect();
            FlowError::new(failure::TRANSIENT, format!("The provider sent something other than {what}: \"{start}\"."))
        }
    }
}
