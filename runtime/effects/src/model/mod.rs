//! Calls to models.

mod attachments;
mod attempts;
mod embed;
mod endpoint;
mod failure;
mod hosted;
mod limits;
mod local;
pub(crate) mod media;
mod meter;
mod ollama;
mod quirks;
mod tokens;

use std::time::Instant;

use flow_protocol::{Api, Charge, FlowError, ModelCall, ModelReply};

pub(crate) use embed::embed;
pub use hosted::WireRequest;
pub(crate) use hosted::preview;
pub(crate) use local::token_counter;

use crate::CallCx;

/// What all calls in a process share.
#[derive(Default)]
pub(crate) struct Models {
    limits: limits::Limits,
    quirks: quirks::Quirks,
    last_url: endpoint::LastUrl,
}

pub(crate) async fn chat(cx: &CallCx<'_>, call: &ModelCall) -> Result<ModelReply, FlowError> {
    let started = Instant::now();
    let turns = &attachments::load(&cx.shared.files, &call.messages).await?;
    let charges = meter::Charges::default();
    let (reply, answered_by) = attempts::with_fallback(cx, &call.model, &charges, |model, meter| {
        attempts::with_retries(cx, model, move || async move {
            match model.api {
                Api::Local => {
                    let reply = Box::pin(local::chat(cx, model, call, turns)).await?;
                    meter.add(Charge::tokens(reply.usage));
                    Ok(reply)
                }
                Api::Fal | Api::ElevenLabs => {
                    Err(failure::cannot(model, "chat", "`openai`, `anthropic` or `local`").into())
                }
                _ => hosted::chat(cx, meter, model, call, turns).await,
            }
        })
    })
    .await?;
    let charges = charges.beyond(Charge::tokens(reply.usage), answered_by);
    Ok(ModelReply { answered_by, charges, response_time_ms: started.elapsed().as_millis() as u64, ..reply })
}
