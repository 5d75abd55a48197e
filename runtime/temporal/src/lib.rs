//! The machine hosted on Temporal.
//!
//! One workflow type runs every flow: its input holds the program, each call is an activity, a decision is a signal.
//! The workflow notes in its history the order in which it took the outcomes. A client replays those notes through a
//! machine of its own, so it shows a run's events and requests without a worker's help.

mod activities;
mod admission;
mod client;
mod files;
mod news;
mod settings;
mod store;
mod wire;
mod worker;
mod workflow;

pub use client::{Cluster, Handle, Watch};
pub use settings::Settings;
pub use worker::Worker;

/// An error with its causes, which is where gRPC, TLS and S3 clients say what went wrong.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// The start of the text, in at most this many bytes.
fn beginning(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn random_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}
