//! Tests of `flow-machine`.
