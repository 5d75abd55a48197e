//! What model providers say and hear. Each protocol turns one [`Prompt`] into its [`Body`], and its reply into one
//! [`WireReply`]. Nothing here does I/O.

mod body;
mod chat;
mod dialect;
pub mod errors;
mod finish;
pub mod json;
mod messages;
mod names;
mod output_schema;
mod prompt;
mod protocol;
mod reasoning;
mod refusals;
mod responses;
mod sampling;
mod schema;
mod stream;
mod tool_images;
mod tool_schema;
mod turn;
mod usage;
mod window;

pub use body::{Body, merge_extra};
pub use dialect::Provider;
pub use names::tool_name;
pub use prompt::Prompt;
pub use protocol::{WireReply, path, read_reply};
pub use refusals::Refusals;
pub use sampling::SettingsUsed;
pub use stream::StreamReader;
pub use turn::{Media, Turn};
pub use usage::{reported_cost, trusted_cost};
pub use window::cut_prompt;
