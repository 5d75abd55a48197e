//! Talking to models: the kinds of `models.flow`, and the conversation that agents build on.

mod conversation;
mod fields;
mod kinds;
mod messages;
mod privacy;
mod resource;

pub(crate) use conversation::{Conversation, Reply};
pub(crate) use fields::Fields;
pub(crate) use kinds::{embed, embeddings, hide, info, llm};
pub(crate) use messages::{message_value, read_messages, user};
pub(crate) use privacy::{Pii, beginning, beginning_for};
pub(crate) use resource::{model_info, read_model, spend_fields};
