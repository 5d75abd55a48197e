//! The embedded engine: tokio and the SQLite journal.
