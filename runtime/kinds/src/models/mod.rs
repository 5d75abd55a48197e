//! Talking to models: the kinds of `models.flow`, and the conversation that agents build on.

mod conversation;
mod kinds;
mod messages;
mod privacy;
mod resource;

use std::any::Any;
use std::rc::Rc;

pub(crate) use conversation::{Conversation, Settings, is_image};
pub(crate) use kinds::{ask, embed, embeddings, llm, model_info};
pub(crate) use messages::{OwnImages, image_url, message_value, message_value_with_images, read_messages, user};
pub(crate) use privacy::{Pii, beginning, beginning_for, coverage, hide};
pub(crate) use resource::{describe_model, read_model, usage};

/// What the agents around a place demand of every call inside it. The context hands it down.
pub(crate) struct Inherited {
    pub pii: Pii,
    /// The most tokens in one reply.
    pub max_tokens: Option<u64>,
    /// The rules for tool calls, whose type only the family `agents` knows.
    pub policy: Rc<dyn Any>,
}
