//! Runs as OpenTelemetry traces, by the GenAI conventions.
//!
//! A span's ids follow from the run's id prefix and its log, and it is exported when it ends. So any process that replays
//! the log continues the same trace.

mod calls;
mod content;
mod events;
mod exporter;
mod span;
mod trace;
mod tree;

pub use exporter::{is_on, shutdown};
pub use trace::{Origin, Trace, set_parent};
