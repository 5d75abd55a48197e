//! Tests of `flow-compiler`.
