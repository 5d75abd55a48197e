//! `flow resume`.

use flow_engine::Followed;

use crate::drive::{Driver, Reporting};
use crate::exit::{Done, block_on};
use crate::home;

/// Continue a run that was interrupted, is waiting or failed
///
/// No finished call is made again. A call that was in flight is, with the same idempotency key. A failed run goes on
/// from the call that failed. The run keeps the program that it started with: to run an edited file on its results,
/// use `flow run FILE --reuse ID`.
#[derive(clap::Args)]
pub struct Args {
    /// The run, as `flow runs` lists it
    id: String,

    #[command(flatten)]
    reporting: Reporting,
}

pub fn run(args: Args) -> Done {
    let (engine, effects) = home::existing()?;
    let driver = Driver::new(args.reporting, effects)?;
    block_on(async {
        let resume = async |options| Ok(Followed::Run(engine.resume(&args.id, options).await?.into()));
        driver.print(driver.drive(resume).await?)
    })
}
