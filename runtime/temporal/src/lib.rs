//! The machine hosted on Temporal.
