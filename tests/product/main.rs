//! Tests of the whole product.

mod agents;
mod approvals;
mod checking;
mod engine;
mod examples;
mod fmt_and_graph;
mod generated;
mod journal;
mod knowledge;
mod lsp;
mod memory;
mod patterns;
mod recording;
mod resuming;
mod running;
mod server;
mod support;
mod terminal;
mod testing;
