//! `flow approve` and `flow reject`.

use flow_effects::Effects;
use flow_engine::{Approval, Engine, Status, Verdict, report};
use flow_machine::Decision;
use flow_protocol::{ErrorType, FlowError};

use crate::drive::{Driver, Ended, Reporting, user_name};
use crate::exit::{Done, Stop, block_on, note};
use crate::{cluster, home};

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
    cluster: cluster::Args,
}

pub fn run(args: Args, approved: bool) -> Done {
    let Args { id, request, by, comment, reporting, cluster } = args;
    let (decision, flags) = (Decision { approved, by: by.or_else(user_name), comment }, cluster.flags());
    let (driver, (approval, ended)) = match cluster.connect()? {
        Some(cluster) => {
            let driver = Driver::new(reporting, Effects::from_env(home::path()), flags.clone())?;
            let decided = cluster.decide(&id, request.as_deref(), decision, &driver)?;
            (driver, decided)
        }
        None => {
            let (engine, effects) = home::existing()?;
            let driver = Driver::new(reporting, effects, flags.clone())?;
            let decided = block_on(decide(&engine, &id, request, decision, &driver))?;
            (driver, decided)
        }
    };
    if approval.verdict != Some(Verdict::Expired) {
        return driver.print(ended);
    }
    // The flow may handle the timeout and succeed, and that must not pass for an accepted decision.
    let message = format!(
        "request {} expired at {}, so this decision does not count; `flow show {id}{flags}` tells how the run went on",
        approval.question.id,
        report::time(approval.question.deadline_unix_ms)
    );
    Err(Stop::Error(FlowError { node: Some(approval.node), ..FlowError::new(ErrorType::ApprovalTimeout, message) }))
}

async fn decide(
    engine: &Engine,
    id: &str,
    request: Option<String>,
    decision: Decision,
    driver: &Driver,
) -> Result<(Approval, Ended), Stop> {
    let has_owner = engine.summary(id)?.status == Status::Running;
    if !has_owner {
        engine.check_secrets(id)?;
    }
    let approval = engine.decide(id, request, decision).await?;
    if has_owner {
        note(format!("Another process is running {id}. This one waits for its result."));
    }
    Ok((approval, driver.drive(async |options| engine.follow(id, options).await).await?))
}
