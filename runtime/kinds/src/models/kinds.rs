//! The kinds that call a model once: `llm`, `embeddings` and `model.info`.

use std::sync::Arc;

use flow_ir::{Type, Value};
use flow_protocol::{Api, EmbedCall, EmbedReply, ErrorType, FlowError, Model};
use serde_json::json;

use super::privacy::Privacy;
use super::resource::model_info;
use super::{Conversation, Fields, read_messages, read_model, spend_fields};
use crate::eval::int;
use crate::{Cx, Res};

pub(crate) async fn llm(cx: &Cx, fields: Fields<'_>, ty: Option<&Type>) -> Res<Value> {
    let mut conversation = Conversation::new(cx, fields.connected("ai")?, fields)?;
    conversation.instruct(fields.text("systemPrompt"));
    read_messages(fields, "history")?.into_iter().for_each(|message| conversation.say(message));
    let question = conversation.compose(cx, fields.string("prompt"), fields).await?;
    conversation.say(question);
    if let Some(ty) = ty {
        conversation.want(flow_reply::schema(ty, cx.program()));
    }
    let mut reply = conversation.ask(cx).await?;
    let repairs = fields.number("repairs").unwrap_or_default();
    let value = match ty {
        Some(ty) => {
            Some(("value", conversation.read(cx, &mut reply, repairs, |reader, text| reader.read(text, ty)).await?))
        }
        None => None,
    };
    let [usage, cost] = spend_fields(cx.spend());
    Ok(Value::record([("response", Value::string(reply.text()))].into_iter().chain(value).chain([
        ("model", conversation.model_info(&reply)),
        usage,
        cost,
        ("finishReason", Value::from_json(&json!(reply.finish_reason))),
        ("responseTimeMs", int(conversation.response_time_ms)),
        ("warnings", Value::list(conversation.warnings(cx, &reply).into_iter().map(Value::string))),
    ])))
}

/// A text as a model may see it, where no reply comes back in which to restore it.
pub(crate) fn hide(cx: &Cx, fields: Fields, text: &str) -> String {
    Privacy::new(cx, fields).hide(text)
}

/// Gives a vector for each text. Takes `dimensions` from `fields`.
pub(crate) async fn embed(cx: &Cx, model: &Arc<Model>, texts: &[String], fields: Fields<'_>) -> Res<EmbedReply> {
    let mut privacy = Privacy::new(cx, fields);
    let (texts, wanted) = (texts.iter().map(|text| privacy.hide(text)).collect(), texts.len());
    let call = EmbedCall { model: model.clone(), texts, dimensions: fields.number("dimensions") };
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

pub(crate) async fn embeddings(cx: &Cx, fields: Fields<'_>) -> Res<Value> {
    let model = Arc::new(read_model(fields.connected("ai")?)?);
    let texts = fields.strings("texts").unwrap_or_else(|| vec![fields.string("text")]);
    let reply = embed(cx, &model, &texts, fields).await?;
    let dimensions = reply.embeddings.first().map_or(0, Vec::len);
    let vector = |numbers: &Vec<f32>| Value::list(numbers.iter().map(|number| Value::Float((*number).into())));
    let [usage, cost] = spend_fields(cx.spend());
    Ok(Value::record([
        ("embeddings", Value::list(reply.embeddings.iter().map(vector))),
        ("dimensions", int(dimensions)),
        ("count", int(texts.len())),
        ("model", model_info(&model, reply.answered_by, None, "embedding")),
        usage,
        cost,
        ("responseTimeMs", int(reply.response_time_ms)),
    ]))
}

pub(crate) fn info(fields: Fields) -> Res<Value> {
    let model = read_model(fields.connected("self")?)?;
    let purpose = match model.api {
        Api::Fal => "image",
        Api::ElevenLabs => "speech",
        _ => "chat",
    };
    Ok(model_info(&model, 0, None, purpose))
}
