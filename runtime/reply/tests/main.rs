//! Tests of `flow-reply`.
