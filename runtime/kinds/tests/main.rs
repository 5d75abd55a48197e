//! Tests of `flow-machine`.

mod agents;
mod expressions;
mod graph;
mod memory;
mod options;
mod pace;
mod soundness;
mod support;
mod types;
