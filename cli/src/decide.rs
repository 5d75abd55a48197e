//! `flow approve` and `flow reject`.

use flow_engine::{Status, Verdict};
use flow_machine::Decision;
use flow_protocol::{ErrorType, FlowError};

use crate::drive::{Driver, Reporting, user_name};
use crate::exit::{Done, Stop, block_on, note};
use crate::{home, words};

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
}

pub fn run(args: Args, approved: bool) -> Done {
    let Args { id, request, by, comment, reporting } = args;
    let (engine, effects) = home::existing()?;
    let driver = Driver::new(reporting, effects)?;
    let has_owner = engine.summary(&id)?.status == Status::Running;
    if !has_owner {
        engine.check_secrets(&id)?;
    }
    block_on(async {
        let approval = engine.decide(&id, request, Decision { approved, by: by.or_else(user_name), comment }).await?;
        if has_owner {
            note(format!("Another process is running {id}. This one waits for its result."));
        }
        let ended = driver.drive(async |options| engine.follow(&id, options).await).await?;
        if approval.verdict != Some(Verdict::Expired) {
            return driver.print(ended);
        }
        // The flow may handle the timeout and succeed, and that must not pass for an accepted decision.
        let message = format!(
            "request {} expired at {}, so this decision does not count; `flow show {id}` tells how the run went on",
            approval.question.id,
            words::iso(approval.question.deadline_unix_ms)
        );
        Err(Stop::Error(FlowError { node: Some(approval.node), ..FlowError::new(ErrorType::ApprovalTimeout, message) }))
    })
}
