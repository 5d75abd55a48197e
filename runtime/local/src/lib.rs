//! Models that run in process: Llama-family chat models and BERT-style embedding models.
//!
//! Both entry points block for as long as the model works, so call them from a thread that may.

mod bert;
mod chat;
mod embed;
mod files;
mod hub;
mod llama;
mod loaded;
mod watch;
mod weights;

pub use chat::chat;
pub use embed::{TokenCounter, embed};
pub use hub::Hub;
pub use watch::{Download, Watch};

use flow_protocol::FlowError;

/// For a fault in a library that no input should be able to cause.
fn internal(error: impl std::fmt::Display) -> FlowError {
    FlowError::internal(format!("The local model failed: {error}"))
}
