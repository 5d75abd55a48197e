//! `flow worker`.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::exit::Done;
use crate::running::{backend, words};

/// Run flows for a Temporal cluster
///
/// A worker needs no .flow file, since each run brings its program. Runs read their secrets and `env("…")` from its
/// environment. Start as many as you like. Ctrl-C or SIGTERM lets its calls finish; a second one stops it at once.
#[derive(clap::Args)]
pub struct Args {
    /// The most calls to make at once
    #[arg(long, value_name = "COUNT", default_value = "500")]
    max_calls: NonZeroUsize,

    /// How long calls in flight may take to finish when it stops. The rest move to another worker
    #[arg(long, alias = "grace", value_name = "DURATION", default_value = "25s", value_parser = words::parse_duration)]
    drain: Duration,

    /// The longest pause between a call's heartbeats, which carry its tokens and find out that it was cancelled.
    /// Temporal Cloud bills each
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = heartbeat)]
    heartbeat: Duration,

    #[command(flatten)]
    backend: backend::Args,
}

fn heartbeat(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(300)..=Duration::from_secs(15);
    words::parse_duration(text).ok().filter(|pause| allowed.contains(pause)).ok_or("write a duration from 300ms to 15s")
}

pub fn run(args: Args) -> Done {
    backend::work(&args.backend, args.max_calls.get(), args.drain, args.heartbeat)
}
