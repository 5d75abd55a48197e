//! Flows over HTTP and MCP, with a page to watch them in.
//!
//! It knows runs only through [`flow_engine::Service`], so they may live in this process or on a cluster.

mod catalog;
mod http;
mod input;
mod limits;
mod mcp;
mod metrics;
mod openapi;
mod page;
mod schedules;
mod schema;
mod server;
mod shapes;

use std::fmt::Display;
use std::io::Write;

use flow_os::blocking;

pub use catalog::Catalog;
pub use http::{Access, Listener};
pub use schedules::{Scheduler, Timetable};
pub use server::Server;

/// Writes a line to stderr, if there is one. Users' text in it cannot steer a terminal or forge another line.
pub fn note(text: impl Display) {
    let line = text.to_string().replace(char::is_control, " ");
    drop(std::io::stderr().write_all(format!("{line}\n").as_bytes()));
}
