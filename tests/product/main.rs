//! Tests of the whole product.

mod agents;
mod approvals;
mod examples;
mod generated;
mod journal;
mod recording;
mod resuming;
mod running;
mod server;
mod support;
mod testing;
