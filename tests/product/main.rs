//! Tests of the whole product.

mod agents;
mod approvals;
mod checking;
mod engine;
mod examples;
mod generated;
mod journal;
mod recording;
mod resuming;
mod running;
mod server;
mod support;
mod terminal;
mod testing;
