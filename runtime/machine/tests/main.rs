//! Tests of `flow-machine`.

mod agents;
mod expressions;
mod graph;
mod options;
mod support;
