//! Memories of what was said: sessions and context buffers.

pub(crate) mod buffer;
pub(crate) mod session;
mod tokens;
mod upkeep;

pub(crate) use self::buffer::{context_buffer_clear, context_buffer_retrieve, context_buffer_store};
pub(crate) use self::session::{session_append, session_clear, session_recall};
