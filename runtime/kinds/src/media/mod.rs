//! The built-in kinds of `media.flow`.

mod images;
mod speech;

use flow_protocol::{MediaCall, MediaReply, MediaTask, Model};

pub(crate) use self::images::image_generation;
pub(crate) use self::speech::{speech_to_text, text_to_speech};
use crate::declared::*;
use crate::models::hide;

async fn call(cx: &Cx, model: &Model, task: MediaTask) -> Res<MediaReply> {
    cx.call(MediaCall { model: Arc::new(model.clone()), task }).await
}

/// A text for the model, as the `pii` of the agents around the node allows it. An empty one counts as left out.
fn outgoing(cx: &Cx, text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty()).map(|text| hide(cx, text))
}

fn required(cx: &Cx, name: &str, text: &str) -> Res<String> {
    outgoing(cx, Some(text)).ok_or_else(|| FlowError::validation(format!("`{name}` is empty")))
}

fn misfit() -> FlowError {
    FlowError::internal("the host gave an answer to another task")
}
