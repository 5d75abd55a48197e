//! A real Temporal server.
