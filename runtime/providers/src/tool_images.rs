//! The images in tools' results. A model that refuses them gets the results without, as their text has a note of each.

use flow_protocol::{ErrorType, FlowError, Role};
use serde_json::Value as Json;

use crate::refusals::RefusalText;
use crate::{Prompt, Refusals, Turn};

/// How servers say that a model takes no image at all, whatever their status.
const BLIND: [&str; 6] = [
    "image input",
    "support images",
    "image_url is only supported by certain models",
    "not a multimodal model",
    "unknown variant 'image_url'",
    "content must be a string",
];

impl<'a> Prompt<'a> {
    /// Those that are sent.
    pub(crate) fn tool_images<'t>(&self, turn: &'t Turn) -> &'t [String] {
        if self.refusals.any_tool_image || self.refusals.these_tool_images { &[] } else { &turn.tool_images }
    }

    /// The turns, with the results of each round together.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &'a [Turn<'a>]> + use<'a> {
        self.turns.chunk_by(|first, second| is_result(first) && is_result(second))
    }

    /// The parts of a user's message that shows a group's images, for a protocol whose results hold only text.
    pub(crate) fn images_after(&self, group: &[Turn], text: fn(&str) -> Json, image: fn(&str) -> Json) -> Option<Json> {
        let mut parts = Vec::new();
        for (number, turn) in (1..).zip(group).filter(|(_, turn)| is_result(turn)) {
            let images = self.tool_images(turn);
            if !images.is_empty() {
                parts.push(text(&format!("The images in tool result {number} of {}:", group.len())));
                parts.extend(images.iter().map(|url| image(url)));
            }
        }
        (!parts.is_empty()).then(|| parts.into())
    }

    pub(crate) fn has_tool_images(&self) -> bool {
        self.turns.iter().any(|turn| !self.tool_images(turn).is_empty())
    }

    pub(crate) fn tool_images_warning(&self) -> Option<String> {
        (!self.has_tool_images() && self.turns.iter().any(|turn| !turn.tool_images.is_empty())).then(|| {
            format!("The model {} refused the images in tools' results, so it got only their notes.", self.model.name)
        })
    }
}

impl Refusals {
    /// For an error that no other refusal explains. Servers have too many words for a bad image to list them, so any
    /// refused request is tried without.
    pub(crate) fn of_tool_images(self, error: &FlowError, prompt: &Prompt) -> Option<Refusals> {
        let complaint = RefusalText::of_any(error).filter(|_| prompt.has_tool_images())?;
        let any_tool_image = complaint.says_any(&BLIND);
        let is_refused = any_tool_image || error.error_type == ErrorType::ValidationError;
        is_refused.then_some(Refusals { any_tool_image, these_tool_images: true, ..self })
    }
}

fn is_result(turn: &Turn) -> bool {
    turn.message.role == Role::Tool
}
