//! fal's queue. Each function is one journalled call, and the machine waits between them.

use flow_protocol::{Drawing, FlowError, Job, MediaOutput, Model, Usage};
use flow_providers::json::{items_of, set};
use flow_providers::merge_extra;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::super::endpoint::Endpoint;
use super::super::failure::{self, TRANSIENT};
use super::{Generated, Meter, charge_for_images, exchange, images};
use crate::{CallCx, net};

pub(super) async fn submit(cx: &CallCx<'_>, model: &Model, drawing: &Drawing) -> Result<MediaOutput, FlowError> {
    let endpoint = &Endpoint::new(cx, model, &model.name)?;
    let mut body = json!({ "prompt": drawing.prompt });
    set(&mut body, "negative_prompt", drawing.negative_prompt.as_ref());
    set(&mut body, "num_images", Some(drawing.count).filter(|count| *count > 1));
    set(&mut body, "image_size", drawing.size.as_deref().map(image_size));
    set(&mut body, "quality", drawing.quality.as_ref());
    set(&mut body, "style", drawing.style.as_ref());
    set(&mut body, "output_format", drawing.format.as_ref());
    merge_extra(&mut body, model)?;
    let reply = exchange(cx, model, || endpoint.post_for_json(cx, &body)).await?;
    let text = |name: &str| reply[name].as_str().map(str::to_owned);
    let url = |name: &str| text(name).filter(|url| net::parse_url(url).is_ok());
    let job = || {
        let (status_url, result_url) = (url("status_url")?, url("response_url")?);
        Some(Job { id: text("request_id")?, status_url, result_url, cancel_url: url("cancel_url") })
    };
    job().map(MediaOutput::Submitted).ok_or_else(|| failure::malformed_reply(&reply.to_string()))
}

/// `1024x768` as numbers. Anything else is one of the model's own names for a size.
fn image_size(size: &str) -> Json {
    let sides =
        size.split_once('x').and_then(|(width, height)| width.parse::<u32>().ok().zip(height.parse::<u32>().ok()));
    sides.map_or_else(|| json!(size), |(width, height)| json!({ "width": width, "height": height }))
}

pub(super) async fn poll(cx: &CallCx<'_>, meter: Meter<'_>, model: &Model, job: &Job) -> Result<Generated, FlowError> {
    match progress(cx, meter, model, job).await {
        // The job has expired, or its model refused the input. A rejected key, in contrast, can be repaired.
        Err(error) if matches!(status_of(&error), Some(400 | 404 | 410 | 422)) => {
            let error = match status_of(&error) {
                Some(400 | 422) => error,
                _ => FlowError::new(TRANSIENT, "The provider no longer has it. Results expire after a while."),
            };
            Ok(MediaOutput::Failed(cx.secrets.scrub_error(error)).into())
        }
        other => other,
    }
}

async fn progress(cx: &CallCx<'_>, meter: Meter<'_>, model: &Model, job: &Job) -> Result<Generated, FlowError> {
    let endpoint = &Endpoint::new(cx, model, &model.name)?;
    let status = get(cx, model, endpoint, &job.status_url).await?;
    match status["status"].as_str() {
        Some("IN_QUEUE" | "IN_PROGRESS") => return Ok(MediaOutput::Running.into()),
        Some("COMPLETED") => {}
        _ => return Err(failure::malformed_reply(&status.to_string())),
    }
    // There is no status for a failure. The result then gives the model's error, with the status that types it.
    if !status["error"].is_null() {
        let once = Model { retry: flow_protocol::Retry { attempts: 1, ..model.retry }, ..model.clone() };
        let told = get(cx, &once, endpoint, &job.result_url).await.err();
        let error = told.filter(|error| matches!(status_of(error), Some(400 | 422)));
        return Ok(MediaOutput::Failed(
            cx.secrets.scrub_error(error.unwrap_or_else(|| failure::classify(None, &status))),
        )
        .into());
    }
    let result = get(cx, model, endpoint, &job.result_url).await?;
    let listed = match &result["image"] {
        Json::Null => items_of(&result["images"]),
        only => std::slice::from_ref(only),
    };
    if listed.is_empty() {
        let message =
            format!("Its result has no `images`: {}. Is it an image model?", net::quoted(&result.to_string()));
        return Ok(MediaOutput::Failed(FlowError::configuration(message)).into());
    }
    // A flagged image comes back black, and is paid for like any other.
    let flags = (0..).map(|position: usize| result["has_nsfw_concepts"][position] == true);
    let kept: Vec<Json> =
        listed.iter().zip(flags).filter(|(_, flagged)| !flagged).map(|(image, _)| image.clone()).collect();
    let files = images::collect(cx, model, endpoint, &kept).await?;
    // A poll that fails is made again, so only the last is charged.
    meter.add(charge_for_images(listed.len(), Usage::default()));
    if files.is_empty() {
        let error = FlowError::validation("The provider's safety checker flagged every image. Change the prompt.");
        return Ok(MediaOutput::Failed(error).into());
    }
    let (flagged, all) = (listed.len() - kept.len(), listed.len());
    let warning = format!("The provider's safety checker flagged {flagged} of {all} images, which are left out.");
    let output = MediaOutput::Images { files, revised_prompt: result["revised_prompt"].as_str().map(str::to_owned) };
    Ok(Generated { warnings: (flagged > 0).then_some(warning).into_iter().collect(), ..output.into() })
}

pub(super) async fn cancel(cx: &CallCx<'_>, model: &Model, job: &Job) -> Result<MediaOutput, FlowError> {
    let endpoint = &Endpoint::new(cx, model, &model.name)?;
    let Some(url) = &job.cancel_url else { return Ok(MediaOutput::Running) };
    exchange(cx, model, || endpoint.follow(cx, Method::PUT, url)).await?;
    Ok(MediaOutput::Cancelled)
}

async fn get(cx: &CallCx<'_>, model: &Model, endpoint: &Endpoint, url: &str) -> Result<Json, FlowError> {
    exchange(cx, model, || async move {
        let mut text = endpoint.follow(cx, Method::GET, url).await?.text().await?;
        cx.secrets.distinctive_only().scrub(&mut text);
        Ok(serde_json::from_str::<Json>(&text).map_err(|_| failure::malformed_reply(&text))?)
    })
    .await
}

fn status_of(error: &FlowError) -> Option<u64> {
    error.details.as_ref()?["status"].as_u64()
}
