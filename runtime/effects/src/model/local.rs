//! One attempt at a model in this process, on a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flow_local::{Download, TokenCounter, Watch};
use flow_protocol::{EmbedCall, EmbedReply, FlowError, Message, Model, ModelCall, ModelReply};
use flow_providers::Turn;

use super::failure;
use super::tokens::Tokens;
use crate::{CallCx, Progress, blocking};

enum LocalEvent {
    Token(String),
    Download(Download),
}

/// Tells the thread to stop when the call is dropped or times out.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(super) async fn chat(
    cx: &CallCx<'_>,
    model: &Model,
    call: &ModelCall,
    turns: &[Turn<'_>],
) -> Result<ModelReply, FlowError> {
    if turns.iter().any(|turn| !turn.media.is_empty()) {
        return Err(FlowError::configuration("A `local` model reads only text. Images and PDFs need a hosted model."));
    }
    let messages = turns.iter().map(|turn| {
        Arc::new(Message {
            content: turn.text.to_string(),
            attachments: Vec::new(),
            tool_images: Vec::new(),
            ..turn.message.clone()
        })
    });
    let own = ModelCall { model: Arc::new(model.clone()), messages: messages.collect(), ..call.clone() };
    let mut tokens = Tokens::new(cx, call, &[]);
    let reply = watched(cx, model, |text| tokens.push(text), move |watch| flow_local::chat(&own, watch)).await?;
    tokens.finish();
    Ok(reply)
}

pub(super) async fn embed(cx: &CallCx<'_>, model: &Model, call: &EmbedCall) -> Result<EmbedReply, FlowError> {
    let own = EmbedCall { model: Arc::new(model.clone()), ..call.clone() };
    watched(cx, model, |_| {}, move |watch| flow_local::embed(&own, watch)).await
}

pub(crate) async fn token_counter(cx: &CallCx<'_>, model: &Model) -> Result<TokenCounter, FlowError> {
    let name = model.name.clone();
    watched(cx, model, |_| {}, move |watch| TokenCounter::load(&name, watch)).await
}

async fn watched<T: Send + 'static>(
    cx: &CallCx<'_>,
    model: &Model,
    mut on_token: impl FnMut(&str),
    work: impl FnOnce(&Watch) -> Result<T, FlowError> + Send + 'static,
) -> Result<T, FlowError> {
    let guard = CancelOnDrop(Arc::default());
    let cancelled = guard.0.clone();
    let (sender, mut news) = tokio::sync::mpsc::unbounded_channel();
    let mut thread = std::pin::pin!(blocking(move || {
        work(&Watch {
            on_token: &|text| _ = sender.send(LocalEvent::Token(text.into())),
            on_download: &|download| _ = sender.send(LocalEvent::Download(download)),
            cancelled: &cancelled,
        })
    }));
    let start_clock = || Box::pin(tokio::time::sleep(Duration::from_millis(model.request_timeout_ms)));
    let mut clock = start_clock();
    loop {
        tokio::select! {
            // News comes first, so that every token is passed on before the answer.
            biased;
            Some(item) = news.recv() => match item {
                LocalEvent::Token(text) => on_token(&text),
                LocalEvent::Download(Download { model, file, done, total }) => {
                    clock = start_clock();
                    let (file, total) = (format!("{model}/{file}"), (total > 0).then_some(total));
                    cx.context.report(Progress::Download { file, done, total });
                }
            },
            answer = &mut thread => {
                while let Ok(LocalEvent::Token(text)) = news.try_recv() {
                    on_token(&text);
                }
                return answer;
            }
            () = &mut clock => return Err(failure::timed_out(model.request_timeout_ms)),
        }
    }
}
