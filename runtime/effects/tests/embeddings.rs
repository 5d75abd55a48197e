//! Embeddings: batches, order and faults.

use flow_protocol::{Answer, Api, Call, EmbedCall, EmbedReply, ErrorType, FlowError, Model};
use serde_json::{Value as Json, json};

use crate::stand_in::{Reply, StandIn};
use crate::support::*;

async fn embed(model: Model, texts: &[impl ToString], dimensions: Option<u32>) -> Result<EmbedReply, FlowError> {
    let call = EmbedCall { model: model.into(), texts: texts.iter().map(ToString::to_string).collect(), dimensions };
    let Answer::Embed(reply) = World::new().perform(Call::Embed(call.into())).await? else { panic!("no vectors") };
    Ok(reply)
}

/// Each text's vector is its length and a zero. They come last first, and index 0 is left out.
async fn measuring() -> StandIn {
    StandIn::answering(|request| {
        let texts = request.json()["input"].take();
        let data = texts.as_array().unwrap().iter().enumerate().rev().map(|(index, text)| {
            json!({ "index": (index > 0).then_some(index), "embedding": [text.as_str().unwrap().len(), 0] })
        });
        let usage = json!({ "prompt_tokens": data.len() });
        Reply::json(json!({ "data": data.collect::<Json>(), "usage": usage }))
    })
    .await
}

#[tokio::test]
async fn many_texts_go_in_batches_and_keep_their_order() {
    let server = measuring().await;
    let texts: Vec<String> = (1..=250).map(|length| "x".repeat(length)).collect();
    let reply = embed(model(Api::Responses, &server.url), &texts, Some(2)).await.unwrap();
    assert_eq!(reply.embeddings, (1..=250).map(|length| vec![length as f32, 0.0]).collect::<Vec<_>>());
    assert_eq!((reply.usage.prompt_tokens, server.received().len()), (250, 3));
    assert_eq!((server.last().target.as_str(), &server.last().json()["dimensions"]), ("/embeddings", &json!(2)));
}

#[tokio::test]
async fn long_texts_make_smaller_batches() {
    let server = measuring().await;
    embed(model(Api::Chat, &server.url), &vec!["x".repeat(30_000); 25], None).await.unwrap();
    assert_eq!(server.received().len(), 3);
}

#[tokio::test]
async fn what_cannot_be_embedded_is_refused() {
    let server = measuring().await;
    let error = embed(model(Api::Chat, &server.url), &["a", ""], None).await.unwrap_err();
    assert_error(&error, ErrorType::ValidationError, "position 1 is empty");
    let error = embed(model(Api::Messages, &server.url), &["a"], None).await.unwrap_err();
    assert_error(&error, ErrorType::ConfigurationError, "has no embeddings");
    assert!(server.received().is_empty());
    let error = embed(model(Api::Chat, &server.url), &["a"], Some(64)).await.unwrap_err();
    assert_error(&error, ErrorType::ConfigurationError, "vectors of 2 numbers, not 64");
}

#[tokio::test]
async fn a_missing_or_malformed_vector_is_an_error() {
    for second in [
        json!({ "index": 0, "embedding": [1] }),
        json!({ "index": 9, "embedding": [1] }),
        json!({ "index": 1, "embedding": ["x"] }),
    ] {
        let server =
            StandIn::replying([Reply::json(json!({ "data": [{ "index": 0, "embedding": [1] }, second] }))]).await;
        let error = embed(model(Api::Chat, &server.url), &["a", "b"], None).await.unwrap_err();
        assert_error(&error, ErrorType::UpstreamLlmError, "makes no sense");
    }
}

#[tokio::test]
async fn a_fallback_embeds_every_text_again() {
    let vectors = Reply::json(json!({ "data": vec![json!({ "embedding": [9, 9] }); 100] }));
    let (failing, spare) = (StandIn::replying([vectors, Reply::text(503, "Down")]).await, measuring().await);
    let model = Model { fallback: vec![model(Api::Chat, &spare.url)], ..model(Api::Chat, &failing.url) };
    let reply = embed(model, &["x"; 200], None).await.unwrap();
    assert_eq!((reply.answered_by, reply.embeddings), (1, vec![vec![1.0, 0.0]; 200]));
}
