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

/// Takes 32 texts at once, and none that is "bad". It counts no tokens.
async fn modest() -> StandIn {
    StandIn::answering(|request| {
        let texts: Vec<String> = serde_json::from_value(request.json()["input"].take()).unwrap();
        let data: Json = texts.iter().map(|text| json!({ "embedding": [text.len()] })).collect();
        match texts.len() {
            count @ 33.. => Reply::text(413, format!("batch size {count} > maximum allowed batch size 32")),
            _ if texts.iter().any(|text| text == "bad") => Reply::text(400, "A bad text"),
            _ => Reply::json(json!({ "data": data })),
        }
    })
    .await
}

#[tokio::test]
async fn batches_shrink_until_the_server_takes_them_and_stay_so() {
    let (world, server) = (World::new(), modest().await);
    let texts: Vec<String> = (1..=250).map(|length| "x".repeat(length)).collect();
    let call = EmbedCall { model: model(Api::Chat, &server.url).into(), texts, dimensions: None };
    let mut requests = Vec::new();
    for _ in 0..2 {
        let Ok(Answer::Embed(reply)) = world.perform(Call::Embed(call.clone().into())).await else {
            panic!("no vectors")
        };
        assert_eq!(reply.embeddings, (1..=250).map(|length| vec![length as f32]).collect::<Vec<_>>());
        requests.push(server.received().len());
    }
    assert!(requests[0] <= 15 && requests[1] - requests[0] == 10, "{requests:?}");
}

#[tokio::test]
async fn a_text_that_is_refused_alone_fails_the_call_after_few_requests() {
    let (server, mut texts) = (modest().await, ["good"; 100]);
    texts[60] = "bad";
    let error = embed(model(Api::Chat, &server.url), &texts, None).await.unwrap_err();
    assert_error(&error, ErrorType::ValidationError, "A bad text");
    assert!(server.received().len() <= 16);
}

#[tokio::test]
async fn tokens_that_the_server_does_not_count_are_estimated() {
    let reply = embed(model(Api::Chat, &modest().await.url), &["word ".repeat(100)], None).await.unwrap();
    assert!((100..150).contains(&reply.usage.prompt_tokens), "{reply:?}");
}
