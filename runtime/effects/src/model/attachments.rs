//! Reads a conversation's attachments: text joins its message, and images and PDFs become media.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_ir::FileRef;
use flow_protocol::{FlowError, Message, Role, ToolImage};
use flow_providers::{Media, Turn};

use super::media::image_format;
use crate::{FileStore, blocking};

enum Loaded {
    Text(String),
    Media(Media),
}

pub(super) async fn load<'a>(files: &FileStore, messages: &'a [Arc<Message>]) -> Result<Vec<Turn<'a>>, FlowError> {
    let mut turns = Vec::with_capacity(messages.len());
    for message in messages {
        let mut turn = Turn::new(message);
        for file in &message.attachments {
            let (files, file) = (files.clone(), file.clone());
            match blocking(move || read(&files, &file)).await? {
                Loaded::Text(text) => turn.text.to_mut().push_str(&text),
                Loaded::Media(media) => turn.media.push(media),
            }
        }
        turn.media.extend(message.image_urls.iter().cloned().map(Media::Image));
        for image in &message.tool_images {
            turn.tool_images.extend(match image {
                ToolImage::DataUrl(url) => url.starts_with("data:image/").then(|| url.clone()),
                ToolImage::File(file) => {
                    let (files, file) = (files.clone(), file.clone());
                    blocking(move || Ok(read_tool_image(&files, &file))).await?
                }
            });
        }
        if message.role != Role::User && !turn.media.is_empty() {
            return Err(FlowError::validation("Only a user's message can hold an image or a PDF."));
        }
        turns.push(turn);
    }
    Ok(turns)
}

/// Providers refuse an image whose type is misstated. One that is gone, or is no image, leaves its note.
fn read_tool_image(files: &FileStore, file: &FileRef) -> Option<String> {
    let bytes = files.read(file).ok()?;
    let format = image_format(&bytes)?.replace("jpg", "jpeg");
    Some(format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes)))
}

fn read(files: &FileStore, file: &FileRef) -> Result<Loaded, FlowError> {
    let data_url =
        || files.read(file).map(|bytes| format!("data:{};base64,{}", file.media_type, BASE64_STANDARD.encode(bytes)));
    Ok(match file.media_type.as_str() {
        "application/pdf" => Loaded::Media(Media::Pdf { name: file.name.clone(), data_url: data_url()? }),
        image if image.starts_with("image/") && image != "image/svg+xml" => Loaded::Media(Media::Image(data_url()?)),
        _ => {
            let text = files.read_text(file, None).map_err(|error| FlowError {
                message: format!(
                    "{} An attachment is an image, a PDF or text. `readText` takes an `encoding`.",
                    error.message
                ),
                ..error
            })?;
            Loaded::Text(format!("\n\n<file name={:?}>\n{text}\n</file>", file.name))
        }
    })
}
