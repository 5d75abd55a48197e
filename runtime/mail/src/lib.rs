//! Writes a mail, and hands it to an SMTP server.

mod message;
mod refusal;
mod server;
mod session;

pub use message::Message;
pub use server::Server;
