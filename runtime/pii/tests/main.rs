//! Tests of `flow-pii`.

mod detect;
mod finder;
mod leaks;
mod rewrite;
mod tags;
