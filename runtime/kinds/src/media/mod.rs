//! The built-in kinds of `media.flow`.

mod images;
mod speech;

use std::sync::Arc;

use flow_ir::{Record, Type, Value};
use flow_protocol::{FlowError, MediaCall, MediaReply, MediaTask, Model};

use crate::eval::int;
use crate::model::{Fields, hide, model_info, spend_fields};
use crate::{Cx, Res};

/// Gives `None` for a kind that is declared elsewhere.
pub(crate) async fn run(cx: &Cx, kind: &str, input: &Record, _: Option<&Type>) -> Res<Option<Value>> {
    let fields = Fields(input);
    Ok(Some(match kind {
        "imageGeneration" => Box::pin(images::generate(cx, fields)).await?,
        "speechToText" => Box::pin(speech::transcribe(cx, fields)).await?,
        "textToSpeech" => Box::pin(speech::speak(cx, fields)).await?,
        _ => return Ok(None),
    }))
}

async fn call(cx: &Cx, model: &Model, task: MediaTask) -> Res<MediaReply> {
    cx.call(MediaCall { model: Arc::new(model.clone()), task }).await
}

/// A text for the model, as the `pii` of the agents around the node allows it. An empty one counts as left out.
fn outgoing(cx: &Cx, fields: Fields, name: &str) -> Option<String> {
    fields.text(name).filter(|text| !text.trim().is_empty()).map(|text| hide(cx, fields, text))
}

fn required(cx: &Cx, fields: Fields, name: &str) -> Res<String> {
    outgoing(cx, fields, name).ok_or_else(|| FlowError::validation(format!("`{name}` is empty")))
}

/// `own` and the fields that every result has.
fn result<const N: usize>(cx: &Cx, own: [(&str, Value); N], model: &Model, reply: &MediaReply, purpose: &str) -> Value {
    let about = [
        ("model", model_info(model, reply.answered_by, None, purpose)),
        ("responseTimeMs", int(reply.response_time_ms)),
    ];
    Value::record(own.into_iter().chain(about).chain(spend_fields(cx.spend())))
}

fn misfit() -> FlowError {
    FlowError::internal("the host gave an answer to another task")
}
