//! Images through OpenAI's protocol, and fetching the images that any provider's reply names.

use flow_ir::FileRef;
use flow_protocol::{Drawing, FlowError, MediaOutput, Model};
use flow_providers::json::{items_of, set};
use flow_providers::merge_extra;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::super::endpoint::Endpoint;
use super::super::failure::{self, Failure, TRANSIENT};
use super::{Generated, Meter, charge_for_images, exchange, formats, keep, not_media, tokens_of};
use crate::CallCx;

/// A reply with more is malformed, and none of them is fetched.
const MOST_IMAGES: usize = 16;

pub(super) async fn draw(
    cx: &CallCx<'_>,
    meter: Meter<'_>,
    model: &Model,
    drawing: &Drawing,
) -> Result<Generated, FlowError> {
    let endpoint = &Endpoint::new(cx, model, "images/generations")?;
    // The protocol has no field for these two.
    let asides = [("Style", &drawing.style), ("Do not show", &drawing.negative_prompt)];
    let asides = asides.into_iter().filter_map(|(label, text)| Some(format!("\n\n{label}: {}", text.as_ref()?)));
    let mut body = json!({ "model": model.name, "prompt": drawing.prompt.clone() + &asides.collect::<String>() });
    set(&mut body, "n", Some(drawing.count).filter(|count| *count > 1));
    set(&mut body, "size", drawing.size.as_ref());
    set(&mut body, "quality", drawing.quality.as_ref());
    set(&mut body, "output_format", drawing.format.as_ref());
    merge_extra(&mut body, model)?;
    let body = &body;
    let reply = exchange(cx, model, || async move {
        let reply = endpoint.post_for_json(cx, body).await?;
        if items_of(&reply["data"]).is_empty() {
            return Err(failure::malformed_reply(&reply.to_string()).into());
        }
        Ok(reply)
    })
    .await?;
    let images = items_of(&reply["data"]);
    let tokens = tokens_of(&reply);
    meter.add(charge_for_images(images.len().min(MOST_IMAGES), tokens));
    let revised_prompt = images.iter().find_map(|image| image["revised_prompt"].as_str()).map(str::to_owned);
    let files = collect(cx, model, endpoint, images).await?;
    Ok(Generated { tokens, ..MediaOutput::Images { files, revised_prompt }.into() })
}

/// Stores images, each given as `b64_json` or as a `url`. A download is retried alone, so nothing is drawn twice.
pub(super) async fn collect(
    cx: &CallCx<'_>,
    model: &Model,
    endpoint: &Endpoint,
    images: &[Json],
) -> Result<Vec<FileRef>, FlowError> {
    if images.len() > MOST_IMAGES {
        return Err(FlowError::new(TRANSIENT, format!("The provider's reply has more than {MOST_IMAGES} images.")));
    }
    // A download is no request to the model.
    let unlimited = &Model { max_concurrent: None, requests_per_minute: None, ..model.clone() };
    let mut files = Vec::new();
    for (number, image) in (1..).zip(images) {
        let inline = image["b64_json"].as_str().filter(|text| !text.is_empty());
        let bytes = match (inline, image["url"].as_str()) {
            (None, Some(url)) if !url.starts_with("data:") => {
                Some(exchange(cx, unlimited, || download(cx, endpoint, url)).await?)
            }
            (inline, url) => inline.or(url).and_then(formats::decode),
        };
        let bytes = bytes.ok_or_else(|| failure::malformed_reply(&image.to_string()))?;
        let extension =
            formats::of_image(&bytes).ok_or_else(|| not_media(cx, "a PNG, JPEG, GIF or WebP image", &bytes))?;
        files.push(keep(cx, format!("image-{number}.{extension}"), bytes).await?);
    }
    Ok(files)
}

async fn download(cx: &CallCx<'_>, endpoint: &Endpoint, url: &str) -> Result<Vec<u8>, Failure> {
    match endpoint.follow(cx, Method::GET, url).await {
        Ok(mut download) => Ok(download.bytes().await?),
        // The advice for a status is about the model's settings, which a file's host has nothing to do with.
        Err(Failure { error, retry }) => {
            let message = match error.details.as_ref().and_then(|details| details["status"].as_u64()) {
                Some(status) => format!("The image was made, but its URL answered {status}."),
                None => format!("The image was made, but cannot be fetched. {error}"),
            };
            Err(Failure { error: FlowError { message, error_type: TRANSIENT, ..error }, retry })
        }
    }
}
