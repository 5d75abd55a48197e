//! The images in tools' results, and which of them a model is shown. A result's text has a note of each in any case.

use flow_protocol::{Message, ToolImage};

use crate::declared::*;
use crate::models::{OwnImages, Pii, image_url, is_image};

/// Anthropic takes 5 MB of base64 for an image, and 32 MB for a request.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
const MAX_TOTAL_BYTES: u64 = 20_000_000;

/// Each once.
pub(super) fn in_files(files: &[Arc<FileRef>]) -> Vec<ToolImage> {
    let images: IndexMap<_, _> = files.iter().filter(|file| is_image(file)).map(|file| (&file.id, file)).collect();
    images.into_values().map(|file| ToolImage::File(FileRef { origin: None, ..FileRef::clone(file) })).collect()
}

/// Of an MCP result: its image blocks and embedded images, whose bytes say what they are.
pub(super) fn in_blocks(blocks: &[Json]) -> Vec<ToolImage> {
    let encoded = blocks.iter().filter_map(|block| match block["type"].as_str()? {
        "image" => block["data"].as_str(),
        "resource" => block["resource"]["blob"].as_str(),
        _ => None,
    });
    // No URL, which the provider would fetch.
    let encoded = encoded.filter(|text| !text.contains(':'));
    encoded.filter_map(|text| image_url(text).ok()).map(ToolImage::DataUrl).collect()
}

/// The images of one conversation. None makes way for a later one, as providers' signatures and caches cover them.
pub(super) struct Images {
    /// `None` if none is wanted.
    most: Option<u64>,
    pii: Pii,
    count: u64,
    bytes: u64,
}

impl Images {
    pub fn new(fields: &args::AgentFields, pii: Pii) -> Images {
        let most = fields.max_tool_images.filter(|most| *most > 0);
        Images { most, pii, count: 0, bytes: 0 }
    }

    /// Leaves in `message` those that are to be shown.
    pub fn admit(&mut self, cx: &Cx, message: &mut Message) {
        let Some(most) = self.most else { return message.tool_images.clear() };
        message.tool_images.retain(|image| {
            let Some(reason) = self.objection(most, image.size()) else {
                (self.count, self.bytes) = (self.count + 1, self.bytes + image.size());
                return true;
            };
            cx.warn(&format!("An image in a tool's result was not shown to the model: {reason}."));
            false
        });
        cx.state::<OwnImages>().note(message);
    }

    fn objection(&self, most: u64, size: u64) -> Option<String> {
        let megabytes = |bytes: u64| bytes as f64 / 1e6;
        Some(if self.pii != Pii::Off {
            "`pii` reads only text".to_owned()
        } else if self.count >= most {
            format!("it has seen {most} (`maxToolImages`)")
        } else if size > MAX_IMAGE_BYTES {
            format!("it is larger than {} MB", megabytes(MAX_IMAGE_BYTES))
        } else if self.bytes + size > MAX_TOTAL_BYTES {
            format!("the images would be more than {} MB in all", megabytes(MAX_TOTAL_BYTES))
        } else {
            return None;
        })
    }
}
