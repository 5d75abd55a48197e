//! Tests of `flow-openapi`, and of the types that the compiler gives to what it reads.

mod damage;
mod files;
mod operations;
mod support;
mod types;
