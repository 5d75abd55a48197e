//! Tests of `flow-reply`.

mod corpus;
mod properties;
mod schema;
mod tags;
mod types;
