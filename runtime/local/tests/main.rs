//! Tests of `flow-local`.
