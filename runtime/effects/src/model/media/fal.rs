//! fal's queue. Each function is one journalled call, and the machine waits between them.

use flow_protocol::{Drawing, FlowError, Job, MediaOutput, Model, Usage};
use flow_providers::json::{items_of, set};
use flow_providers::merge_extra;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::super::endpoint::{self, Endpoint};
use super::super::failure::{self, TRANSIENT};
use super::{Made, Meter, charge_for_images, exchange, images};
use crate::{Scope, net};

pub(super) async fn submit(scope: &Scope<'_>, model: &Model, drawing: &Drawing) -> Result<MediaOutput, FlowError> {
    let endpoint = &Endpoint::new(scope, model, &model.name)?;
    let mut body = json!({ "prompt": drawing.prompt });
    set(&mut body, "negative_prompt", drawing.negative_prompt.as_ref());
    set(&mut body, "num_images", Some(drawing.count).filter(|count| *count > 1));
    set(&mut body, "image_size", drawing.size.as_deref().map(image_size));
    set(&mut body, "quality", drawing.quality.as_ref());
    set(&mut body, "style", drawing.style.as_ref());
    set(&mut body, "output_format", drawing.format.as_ref());
    merge_extra(&mut body, model)?;
    let body = &body;
    let reply = exchange(scope, model, || async move {
        Ok(endpoint::read_json(scope, &mut endpoint.post(scope, body).await?).await?)
    })
    .await?;
    let text = |name: &str| reply[name].as_str().map(str::to_owned);
    let url = |name: &str| text(name).filter(|url| net::parse_url(url).is_ok());
    let job = || {
        let (status_url, result_url) = (url("status_url")?, url("response_url")?);
        Some(Job { id: text("request_id")?, status_url, result_url, cancel_url: url("cancel_url") })
    };
    job().map(MediaOutput::Submitted).ok_or_else(|| failure::nonsense(&reply.to_string()))
}

/// `1024x768` as numbers. Anything else is one of the model's own names for a size.
fn image_size(size: &str) -> Json {
    let sides =
        size.split_once('x').and_then(|(width, height)| width.parse::<u32>().ok().zip(height.parse::<u32>().ok()));
    sides.map_or_else(|| json!(size), |(width, height)| json!({ "width": width, "height": height }))
}

pub(super) async fn poll(scope: &Scope<'_>, meter: Meter<'_>, model: &Model, job: &Job) -> Result<Made, FlowError> {
    match progress(scope, meter, model, job).await {
        // The job has expired, or its model refused the input. A rejected key, in contrast, can be mended.
        Err(error) if matches!(status_of(&error), Some(400 | 404 | 410 | 422)) => {
            let error = match status_of(&error) {
                Some(400 | 422) => error,
                _ => FlowError::new(TRANSIENT, "The provider no longer has it. Results expire after a while."),
            };
            Ok(MediaOutput::Failed(scope.secrets.scrub_error(error)).into())
        }
        other => other,
    }
}

async fn progress(scope: &Scope<'_>, meter: Meter<'_>, model: &Model, job: &Job) -> Result<Made, FlowError> {
    let endpoint = &Endpoint::new(scope, model, &model.name)?;
    let status = get(scope, model, endpoint, &job.status_url).await?;
    match status["status"].as_str() {
        Some("IN_QUEUE" | "IN_PROGRESS") => return Ok(MediaOutput::Running.into()),
        Some("COMPLETED") => {}
        _ => return Err(failure::nonsense(&status.to_string())),
    }
    // There is no status for a failure. The result then gives the model's error, with the status that types it.
    if !status["error"].is_null() {
        let once = Model { retry: flow_protocol::Retry { attempts: 1, ..model.retry }, ..model.clone() };
        let told = get(scope, &once, endpoint, &job.result_url).await.err();
        let error = told.filter(|error| matches!(status_of(error), Some(400 | 422)));
        return Ok(MediaOutput::Failed(
            scope.secrets.scrub_error(error.unwrap_or_else(|| failure::classify(None, &status))),
        )
        .into());
    }
    let result = get(scope, model, endpoint, &job.result_url).await?;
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
    let files = images::collect(scope, model, endpoint, &kept).await?;
    // A poll that fails is made again, so only the last is charged.
    meter.add(charge_for_images(listed.len(), Usage::default()));
    if files.is_empty() {
        let error = FlowError::validation("The provider's safety checker flagged every image. Change the prompt.");
        return Ok(MediaOutput::Failed(error).into());
    }
    let (flagged, all) = (listed.len() - kept.len(), listed.len());
    let warning = format!("The provider's safety checker flagged {flagged} of {all} images, which are left out.");
    let output = MediaOutput::Images { files, revised_prompt: result["revised_prompt"].as_str().map(str::to_owned) };
    Ok(Made { warnings: (flagged > 0).then_some(warning).into_iter().collect(), ..output.into() })
}

pub(super) async fn cancel(scope: &Scope<'_>, model: &Model, job: &Job) -> Result<MediaOutput, FlowError> {
    let endpoint = &Endpoint::new(scope, model, &model.name)?;
    let Some(url) = &job.cancel_url else { return Ok(MediaOutput::Running) };
    exchange(scope, model, || endpoint.follow(scope, Method::PUT, url)).await?;
    Ok(MediaOutput::Cancelled)
}

async fn get(scope: &Scope<'_>, model: &Model, endpoint: &Endpoint, url: &str) -> Result<Json, FlowError> {
    exchange(scope, model, || async move {
        let mut text = endpoint.follow(scope, Method::GET, url).await?.text().await?;
        scope.secrets.distinctive_only().scrub(&mut text);
        Ok(serde_json::from_str::<Json>(&text).map_err(|_| failure::nonsense(&text))?)
    })
    .await
}

fn status_of(error: &FlowError) -> Option<u64> {
    error.details.as_ref()?["status"].as_u64()
}
