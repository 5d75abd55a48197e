//! `flow resume`.

use flow_engine::Action;

use crate::exit::Done;
use crate::running::backend::{self, Purpose};
use crate::running::foreground::{Foreground, Reporting};

/// Continue a run that was interrupted, is waiting or failed
///
/// No finished call is made again. A call that was in flight is, with the same idempotency key. A failed run goes on
/// from the call that failed. The run keeps the program that it started with: to run an edited file on its results,
/// use `flow run FILE --reuse ID`. On Temporal, a run that is going on is followed.
#[derive(clap::Args)]
pub struct Args {
    /// The run, as `flow runs` lists it
    id: String,

    #[command(flatten)]
    reporting: Reporting,

    #[command(flatten)]
    backend: backend::Args,
}

pub fn run(Args { id, reporting, backend }: Args) -> Done {
    backend.with_service(Purpose::ExistingRuns, async |service, effects| {
        Foreground::new(reporting, effects, backend.flags())?.run(service, Action::Resume(id)).await
    })
}
