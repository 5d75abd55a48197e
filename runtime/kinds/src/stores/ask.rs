//! The model calls that keep a memory in order. The `pii` and the limits of any agent around them hold.

use flow_eval::IMPLICIT_REPAIRS;
use flow_protocol::FinishReason;

use crate::declared::*;
use crate::models::{Conversation, Settings, user};

fn begin(cx: &Cx, model: &Resource, instructions: &str, prompt: String) -> Res<Conversation> {
    let mut conversation = Conversation::new(cx, model, Settings::default())?;
    conversation.instruct([instructions]);
    conversation.say(user(prompt));
    Ok(conversation)
}

/// A summary takes the place of what it sums up, so an empty one or a refusal is an error.
pub(crate) async fn summary(cx: &Cx, model: &Resource, instructions: &str, prompt: String) -> Res<String> {
    let reply = begin(cx, model, instructions, prompt)?.ask(cx).await?;
    let refused = matches!(reply.finish_reason, FinishReason::Refusal | FinishReason::ContentFilter);
    match reply.text().trim() {
        text if refused || text.is_empty() => Err(FlowError::validation("the model gave no summary")),
        text => Ok(text.to_owned()),
    }
}

pub(crate) async fn value(cx: &Cx, model: &Resource, instructions: &str, prompt: String, ty: &Type) -> Res<Value> {
    let mut conversation = begin(cx, model, instructions, prompt)?;
    conversation.want(flow_reply::schema(ty, cx.program()));
    let mut reply = conversation.ask(cx).await?;
    conversation.read(cx, &mut reply, IMPLICIT_REPAIRS, |reader, text| reader.read(text, ty)).await
}

pub(crate) fn no_model() -> FlowError {
    FlowError::configuration("it has no model; connect `ai`")
}

/// Upkeep that fails must not cost the user an answer that is already made, so it gives a warning.
pub(crate) fn or_warn(cx: &Cx, what: &str, outcome: Res<()>) -> Res<()> {
    match outcome {
        Err(error)
            if !matches!(error.error_type, ErrorType::BudgetExceeded | ErrorType::RunTimeout | ErrorType::Internal) =>
        {
            cx.warn(&format!("Could not update {what}: {error}"));
            Ok(())
        }
        other => other,
    }
}

/// Puts text between tags that it cannot close.
pub(crate) fn tagged(tag: &str, attributes: &str, text: &str) -> String {
    format!("<{tag}{attributes}>\n{}\n</{tag}>", text.replace(&format!("</{tag}"), &format!("<\\/{tag}")))
}
