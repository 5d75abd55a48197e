//! Memories, on a real SQLite store.

mod agents;
mod buffers;
mod graphs;
mod home;
mod retrieval;
mod sessions;
mod values;
