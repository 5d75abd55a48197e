//! The calls that the machine asks for and the answers that it takes, as plain data.
//!
//! Calls are hashed and answers are journalled, so a change to their serde form is a change of format.

mod error;
mod http;
mod markers;
mod mcp;
mod model;
mod split;
mod store;

use flow_ir::{FileRef, LockedTool};
use serde::{Deserialize, Serialize};

pub use error::{ErrorType, FlowError};
pub use http::{HttpBody, HttpCall, HttpReply};
pub use markers::Markers;
pub use mcp::{McpCall, McpReply, McpServer};
pub use model::{
    Api, EmbedCall, EmbedReply, FinishReason, Message, Model, ModelCall, ModelReply, Payload, Price, Retry, Role,
    Sampling, ToolCall, ToolSpec, Usage,
};
pub use split::{Chunk, SplitCall, SplitReply};
pub use store::{
    Decay, Entry, Found, Read, Search, Select, Shelf, Store, StoreCall, StoreOperation, StoreReply, Write,
};

/// Something to do in the outside world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    Model(Box<ModelCall>),
    Embed(Box<EmbedCall>),
    Http(Box<HttpCall>),
    ListTools(McpServer),
    CallTool(Box<McpCall>),
    ReadText(FileRef),
    WriteText { name: String, text: String },
    Store(Box<StoreCall>),
    Split(Box<SplitCall>),
}

/// The answer to the [`Call`] in the same position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Model(Box<ModelReply>),
    Embed(EmbedReply),
    Http(HttpReply),
    Tools(Vec<LockedTool>),
    Tool(McpReply),
    Text(String),
    File(FileRef),
    Store(StoreReply),
    Split(SplitReply),
}

impl Call {
    /// The model that it goes to, if it goes to one.
    pub fn model(&self) -> Option<&std::sync::Arc<Model>> {
        match self {
            Call::Model(call) => Some(&call.model),
            Call::Embed(call) => Some(&call.model),
            _ => None,
        }
    }
}
