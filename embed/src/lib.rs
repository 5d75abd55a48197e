//! Compiles and runs flows from a Rust program, and lends them its functions.
//!
//! This crate's API stays compatible from release to release. That of the other `flow-*` crates under it does not.

mod error;
mod functions;
mod program;
mod runtime;

pub use error::{Error, Result};
pub use functions::FunctionError;
pub use program::Program;
pub use runtime::{Builder, Decision, Outcome, Request, Runtime};
pub use serde_json::{Value, json};
