//! `flow resume`.

use flow_effects::Effects;
use flow_engine::Followed;

use crate::drive::{Driver, Reporting};
use crate::exit::{Done, block_on};
use crate::{cluster, home};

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
    cluster: cluster::Args,
}

pub fn run(args: Args) -> Done {
    if let Some(cluster) = args.cluster.connect()? {
        let driver = Driver::new(args.reporting, Effects::from_env(home::path()), args.cluster.flags())?;
        return driver.print(cluster.resume(&args.id, &driver)?);
    }
    let (engine, effects) = home::existing()?;
    let driver = Driver::new(args.reporting, effects, String::new())?;
    block_on(async {
        let resume = async |options| Ok(Followed::Run(engine.resume(&args.id, options).await?.into()));
        driver.print(driver.drive(resume).await?)
    })
}
