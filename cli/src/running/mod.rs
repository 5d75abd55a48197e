//! The commands that need the runtime, and what only they use.

mod backend;
mod cancel;
mod decide;
mod dotenv;
mod foreground;
mod home;
mod input;
mod lock;
mod login;
mod memory;
mod prune;
mod resume;
mod run;
mod runs;
mod runtime;
mod serve;
mod show;
mod test;
mod words;
mod worker;

use clap::Subcommand;

use crate::exit::{Done, Stop};

#[derive(Subcommand)]
pub enum Command {
    Lock(lock::Args),
    Login(login::Args),
    Run(run::Args),
    Test(test::Args),
    Runs(runs::Args),
    Show(show::Args),
    Resume(resume::Args),
    /// Approve what a run waits for, and continue the run
    Approve(decide::Args),
    /// Reject what a run waits for, and continue the run
    Reject(decide::Args),
    Cancel(cancel::Args),
    Prune(prune::Args),
    Serve(serve::Args),
    Worker(worker::Args),
    Memory(memory::Args),
}

impl Command {
    /// Adds the variables of `.env` to the environment, and says whether there were any. Call it before any thread starts.
    pub fn load_dotenv(&self) -> Result<bool, Stop> {
        match self {
            // A test's verdict is the same on every machine.
            Self::Test(args) if !args.record => Ok(false),
            _ => dotenv::load(),
        }
    }

    pub fn run(self) -> Done {
        match self {
            Self::Lock(args) => lock::run(args),
            Self::Login(args) => login::run(args),
            Self::Run(args) => run::run(args),
            Self::Test(args) => test::run(args),
            Self::Runs(args) => runs::run(args),
            Self::Show(args) => show::run(args),
            Self::Resume(args) => resume::run(args),
            Self::Approve(args) => decide::run(args, true),
            Self::Reject(args) => decide::run(args, false),
            Self::Cancel(args) => cancel::run(args),
            Self::Prune(args) => prune::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Worker(args) => worker::run(args),
            Self::Memory(args) => memory::run(args),
        }
    }
}
