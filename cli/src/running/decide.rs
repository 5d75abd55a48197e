//! `flow approve` and `flow reject`.

use flow_engine::Action;
use flow_machine::Decision;

use crate::exit::Done;
use crate::running::backend::{self, Purpose};
use crate::running::foreground::{Foreground, Reporting, user_name};

#[derive(clap::Args)]
pub struct Args {
    /// The run, as `flow runs` lists it
    id: String,

    /// The request, as `flow show` lists it. Needed when several wait
    request: Option<String>,

    /// Who decides [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,

    /// A remark that the flow, or the agent's model, can read
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,

    #[command(flatten)]
    reporting: Reporting,

    #[command(flatten)]
    backend: backend::Args,
}

pub fn run(Args { id, request, by, comment, reporting, backend }: Args, approved: bool) -> Done {
    let decision = Decision { approved, by: by.or_else(user_name), comment };
    backend.with_service(Purpose::ExistingRuns, async |service, effects| {
        let action = Action::Decide { run: id, request, decision };
        Foreground::new(reporting, effects, backend.flags())?.run(service, action).await
    })
}
