//! Tests of `flow-pii`.

mod detect;
mod rewrite;
