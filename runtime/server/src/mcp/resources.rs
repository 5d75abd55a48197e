//! Runs and files as resources, since a client on stdio has no other way to fetch them.

use base64::Engine as _;
use flow_ir::FileRef;
use flow_machine::Res;
use flow_protocol::{ErrorType, FlowError};
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;
use rmcp::ErrorData;
use rmcp::model::{ContentBlock, ReadResourceResult, Resource, ResourceContents, ResourceTemplate};

use crate::{Server, shapes};

/// Before the path that the HTTP API has for the same thing.
const SCHEME: &str = "flow:/";
const JSON: &str = "application/json";
const MAX_FILE_BYTES: u64 = 32 << 20;

pub(super) fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new("flow://runs/{id}", "run").with_description("A run's status, output and approvals."),
        ResourceTemplate::new("flow://files/{id}/{name}", "file").with_description("A file that a run gave."),
    ]
}

pub(super) fn run_uri(id: &str) -> String {
    format!("{SCHEME}{}", shapes::run_url(id))
}

pub(super) fn link_to_run(id: &str) -> ContentBlock {
    ContentBlock::ResourceLink(Resource::new(run_uri(id), format!("run {id}")).with_mime_type(JSON))
}

pub(super) fn link_to_file(file: &FileRef) -> ContentBlock {
    let resource = Resource::new(format!("{SCHEME}{}", shapes::file_url(file)), &file.name);
    ContentBlock::ResourceLink(resource.with_mime_type(&file.media_type).with_size(file.size))
}

pub(super) async fn read(server: &Server, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let contents = contents(server, uri).await.map_err(|error| match error.error_type {
        ErrorType::NotFound => ErrorData::resource_not_found(error.message, None),
        _ => ErrorData::internal_error(error.message, None),
    })?;
    Ok(ReadResourceResult::new(vec![contents]))
}

async fn contents(server: &Server, uri: &str) -> Res<ResourceContents> {
    let path = uri.strip_prefix(SCHEME).unwrap_or_default().split('/');
    let parts: Vec<_> = path.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    match Vec::from_iter(parts.iter().map(|part| &**part))[..] {
        ["", "runs", id] => {
            let run = server.service.state(id).await?;
            Ok(ResourceContents::text(shapes::run(&server.catalog(), &run).to_string(), uri).with_mime_type(JSON))
        }
        ["", "files", id, name] => {
            let file = server.service.find_file(id, name).await?;
            let contents = match String::from_utf8(bytes_of(server, &file).await?) {
                Ok(text) => ResourceContents::text(text, uri),
                Err(other) => ResourceContents::blob(base64::prelude::BASE64_STANDARD.encode(other.as_bytes()), uri),
            };
            Ok(contents.with_mime_type(file.media_type))
        }
        _ => Err(FlowError::new(ErrorType::NotFound, "a resource is flow://runs/ID or flow://files/ID/NAME")),
    }
}

async fn bytes_of(server: &Server, file: &FileRef) -> Res<Vec<u8>> {
    if file.size > MAX_FILE_BYTES {
        let (name, limit) = (&file.name, MAX_FILE_BYTES >> 20);
        return Err(FlowError::validation(format!("{name} is larger than {limit} MiB, so fetch it over HTTP")));
    }
    let chunks: Result<Vec<_>, _> = server.service.read_file(file).await?.try_collect().await;
    Ok(chunks.map_err(|error| FlowError::configuration(format!("cannot read {}: {error}", file.name)))?.concat())
}
