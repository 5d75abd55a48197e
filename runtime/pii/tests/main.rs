//! Tests of `flow-pii`.
