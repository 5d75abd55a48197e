//! The machine hosted on Temporal.
//!
//! One workflow type runs every flow: its input holds the program, each call is an activity, a decision is a signal.
//! The workflow notes in its history the order in which it took the outcomes. A client replays those notes through a
//! machine of its own, so it shows a run's events and requests without a worker's help.

mod activities;
mod admission;
mod client;
mod files;
mod heartbeat;
mod progress;
mod settings;
mod store;
mod wire;
mod worker;
mod workflow;

pub use client::Cluster;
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

fn unix_ms(time: Option<impl TryInto<std::time::SystemTime>>) -> i64 {
    let time = time.and_then(|time| time.try_into().ok());
    time.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).map_or(0, |since| since.as_millis() as i64)
}
