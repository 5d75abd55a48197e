//! Tests of the whole product.

mod agents;
mod approvals;
mod builds;
mod checking;
mod documents;
mod embedding;
mod engine;
mod examples;
mod fixtures;
mod fmt_and_graph;
mod generated;
mod http;
mod journal;
mod knowledge;
mod lsp;
mod mcp_server;
mod media;
mod memory;
mod patterns;
mod pii;
#[cfg(unix)]
mod privacy;
mod pure_work;
mod recording;
mod resuming;
mod running;
mod schedules;
mod serve;
mod server;
mod slips;
mod spending;
mod stored;
mod support;
mod terminal;
mod testing;
mod traces;
