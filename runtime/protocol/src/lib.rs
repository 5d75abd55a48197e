//! The calls that the machine asks for and the answers that it takes, as plain data.
//!
//! Calls are hashed and answers are journalled, so a change to their serde form is a change of format.

mod browser;
mod charge;
mod effect;
mod error;
mod estimate;
mod exec;
mod files;
mod http;
mod login;
mod mail;
mod markers;
mod mcp;
mod media;
mod model;
mod networks;
mod quote;
mod split;
mod sql;
mod store;

use flow_ir::{FileRef, LockedTool};
use serde::{Deserialize, Serialize};

pub use browser::*;
pub use charge::*;
pub use effect::*;
pub use error::*;
pub use estimate::*;
pub use exec::*;
pub use http::*;
pub use login::*;
pub use mail::*;
pub use markers::*;
pub use mcp::*;
pub use media::*;
pub use model::*;
pub use networks::*;
pub use quote::*;
pub use split::*;
pub use sql::*;
pub use store::*;

/// Something to do in the outside world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    Model(Box<ModelCall>),
    Embed(Box<EmbedCall>),
    Http(Box<HttpCall>),
    Exec(Box<ExecCall>),
    ListTools(McpServer),
    CallTool(Box<McpCall>),
    ReadText(TextFile),
    WriteText(WriteText),
    Store(Box<StoreCall>),
    Sql(Box<SqlCall>),
    Split(Box<SplitCall>),
    Document(Box<DocumentCall>),
    Media(Box<MediaCall>),
    Browser(Box<BrowserCall>),
    Mail(Box<MailCall>),
}

/// What came of a [`Call`]. [`Effect`] says which answer each call takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Model(Box<ModelReply>),
    Embed(EmbedReply),
    Http(HttpReply),
    Exec(ExecReply),
    Tools(Vec<LockedTool>),
    Tool(McpReply),
    Text(String),
    File(FileRef),
    Store(StoreReply),
    Sql(SqlReply),
    Split(SplitReply),
    Document(DocumentReply),
    Media(Box<MediaReply>),
    Browser(Box<BrowserReply>),
    Mail(MailReply),
}

impl Call {
    /// The model that it goes to, if it goes to one.
    pub fn model(&self) -> Option<&std::sync::Arc<Model>> {
        match self {
            Call::Model(call) => Some(&call.model),
            Call::Embed(call) => Some(&call.model),
            Call::Media(call) => Some(&call.model),
            _ => None,
        }
    }

    /// It never answers, and keeps something open until it is cancelled.
    pub fn is_hold(&self) -> bool {
        matches!(self, Call::Browser(call) if call.step.is_none())
    }

    /// Calls that give the same value must be made by the same process.
    pub fn affinity(&self) -> Option<&str> {
        if let Call::Browser(call) = self { Some(&call.session) } else { None }
    }
}
