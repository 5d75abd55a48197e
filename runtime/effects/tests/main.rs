//! Tests of `flow-effects`.
