//! `flow cancel`.

use serde_json::json;

use crate::exit::{Done, block_on, print_json};
use crate::{cluster, home};

/// End a run for good
///
/// If a process is working on the run, it starts no further call, drops those in flight and exits.
#[derive(clap::Args)]
pub struct Args {
    /// The run, as `flow runs` lists it
    id: String,

    #[command(flatten)]
    cluster: cluster::Args,
}

pub fn run(args: Args) -> Done {
    match args.cluster.connect()? {
        Some(cluster) => cluster.cancel(&args.id)?,
        None => block_on(async { Ok(home::existing()?.0.cancel(&args.id).await?) })?,
    }
    print_json(&json!({ "status": "cancelled", "run": args.id }))
}
