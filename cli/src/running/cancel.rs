//! `flow cancel`.

use serde_json::json;

use crate::exit::{Done, print_json};
use crate::running::backend::{self, Purpose};

/// End a run for good
///
/// If a process is working on the run, it starts no further call, drops those in flight and exits.
#[derive(clap::Args)]
pub struct Args {
    /// The run, as `flow runs` lists it
    id: String,

    #[command(flatten)]
    backend: backend::Args,
}

pub fn run(args: Args) -> Done {
    args.backend.with_service(Purpose::ExistingRuns, async |service, _| Ok(service.cancel(&args.id).await?))?;
    print_json(&json!({ "status": "cancelled", "run": args.id }))
}
