//! The commands that need the runtime, and what only they use.

mod backend;
mod cancel;
mod decide;
mod foreground;
mod home;
mod input;
mod lock;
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

use crate::exit::Done;

#[derive(Subcommand)]
pub enum Command {
    Lock(lock::Args),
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
    pub fn run(self) -> Done {
        match self {
            Self::Lock(args) => lock::run(args),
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
