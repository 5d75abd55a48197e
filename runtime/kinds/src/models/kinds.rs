//! The kinds that call a model once: `llm`, `embeddings` and `model.info`.

use flow_protocol::{Api, EmbedCall, EmbedReply, Model};

use super::privacy::Privacy;
use super::resource::saturated;
use super::{Conversation, Settings, describe_model, read_messages, read_model, usage};
use crate::declared::*;

pub(crate) async fn llm(cx: &Cx, args: args::Llm<'_>, ty: Option<&Type>) -> Res<results::Llm> {
    ask(cx, args, ty, false).await
}

/// `llm`, with a choice of [`Settings::complete`].
pub(crate) async fn ask(cx: &Cx, args: args::Llm<'_>, ty: Option<&Type>, complete: bool) -> Res<results::Llm> {
    let settings = Settings { sampling: args.sampling, pii: args.pii, stream: args.stream, complete };
    let mut conversation = Conversation::new(cx, args.ai, settings)?;
    conversation.instruct(args.system_prompt);
    read_messages(cx, args.history.unwrap_or_default(), "history")?
        .into_iter()
        .for_each(|message| conversation.say(message));
    let (attachments, images) = (args.attachments.unwrap_or_default(), args.images.unwrap_or_default());
    let question = conversation.compose(cx, args.prompt.to_owned(), attachments, images.values()).await?;
    conversation.say(question);
    if let Some(ty) = ty {
        conversation.want(flow_reply::schema(ty, cx.program()));
    }
    let mut reply = conversation.ask(cx).await?;
    let value = match ty {
        Some(ty) => conversation.read(cx, &mut reply, args.repairs, |reader, text| reader.read(text, ty)).await?,
        None => Value::Null,
    };
    Ok(results::Llm {
        response: reply.text().into(),
        value,
        model: conversation.model_info(&reply),
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
        finish_reason: json!(reply.finish_reason).as_str().unwrap_or_default().into(),
        response_time_ms: saturated(conversation.response_time_ms),
        warnings: conversation.warnings(cx, &reply).into_iter().map(Arc::from).collect(),
    })
}

/// Gives a vector for each text.
pub(crate) async fn embed(cx: &Cx, model: &Arc<Model>, texts: &[String], dimensions: Option<u64>) -> Res<EmbedReply> {
    let mut privacy = Privacy::new(cx, args::LlmPii::Off);
    let (texts, wanted) = (texts.iter().map(|text| privacy.hide(text)).collect(), texts.len());
    let call = EmbedCall { model: model.clone(), texts, dimensions: dimensions.map(|count| count as u32) };
    let reply = match wanted {
        0 => EmbedReply::default(),
        _ => cx.call(call).await?,
    };
    let dimensions = reply.embeddings.first().map_or(0, Vec::len);
    let is_sound = |vector: &Vec<f32>| vector.len() == dimensions && vector.iter().all(|number| number.is_finite());
    if reply.embeddings.len() != wanted || !reply.embeddings.iter().all(is_sound) {
        let message = format!("`{}` did not give one vector of the same length for each text", model.name);
        return Err(FlowError::new(ErrorType::UpstreamLlmError, message));
    }
    Ok(reply)
}

pub(crate) async fn embeddings(cx: &Cx, args: args::Embeddings<'_>) -> Res<results::Embeddings> {
    let model = Arc::new(read_model(args.ai)?);
    let texts = args.texts.map_or_else(|| Vec::from_iter(args.text.map(str::to_owned)), List::to_strings);
    let reply = embed(cx, &model, &texts, args.dimensions).await?;
    Ok(results::Embeddings {
        embeddings: reply.embeddings.iter().map(|vector| vector.iter().copied().map(f64::from).collect()).collect(),
        dimensions: reply.embeddings.first().map_or(0, Vec::len) as i64,
        count: texts.len() as i64,
        model: describe_model(&model, reply.answered_by, None, "embedding"),
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
        response_time_ms: saturated(reply.response_time_ms),
    })
}

pub(crate) async fn model_info(_: &Cx, args: args::ModelInfo<'_>) -> Res<results::ModelInfo> {
    let model = read_model(args.this)?;
    let purpose = match model.api {
        Api::Fal => "image",
        Api::ElevenLabs => "speech",
        _ => "chat",
    };
    Ok(describe_model(&model, 0, None, purpose))
}
