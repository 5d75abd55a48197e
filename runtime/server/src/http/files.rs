//! Uploads and downloads.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use flow_protocol::FlowError;

use super::Shared;
use super::body::{self, Part};
use super::problem::Answer;
use crate::input::{at, plain_file_name};
use crate::shapes;

pub(super) async fn upload(State(server): Shared, request: Request) -> Answer {
    let (name, bytes) = match <[Part; 1]>::try_from(body::form(request).await?) {
        Ok([Part { field, file_name, bytes }]) if &*field == "file" => (file_name.unwrap_or_default(), bytes),
        _ => return Err(at("file", FlowError::validation("the form must have this one field, and no other")).into()),
    };
    let file = server.service.put_file(&plain_file_name(&name), bytes).await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, shapes::file_url(&file))], Json(shapes::file(&file))).into_response())
}

pub(super) async fn download(State(server): Shared, Path((id, name)): Path<(String, String)>) -> Answer {
    let file = server.service.find_file(&id, &name).await?;
    let headers = [
        (header::CONTENT_TYPE, harmless_type(&file.media_type).to_owned()),
        (header::CONTENT_LENGTH, file.size.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{}", shapes::segment(file.base_name()))),
    ];
    Ok((headers, Body::from_stream(server.service.read_file(&file).await?)).into_response())
}

/// A type that no browser runs as a page or a script, even from a `blob:` URL, where the other headers are gone.
fn harmless_type(media_type: &str) -> &str {
    match media_type.split_once('/') {
        Some(("text", "plain")) => "text/plain; charset=utf-8",
        Some(("image", "png" | "jpeg" | "gif" | "webp" | "avif")) => media_type,
        Some(("audio" | "video", kind)) if !kind.contains("xml") => media_type,
        _ => "application/octet-stream",
    }
}
