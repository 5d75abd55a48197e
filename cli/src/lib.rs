//! Flow's command line: arguments and printing, one file a command.

#![cfg_attr(not(feature = "runtime"), allow(dead_code, reason = "the shared modules also serve the other commands"))]

mod check;
mod compile;
mod completions;
mod diagnostics;
mod exit;
mod explain;
mod fmt;
mod graph;
mod init;
mod lsp;
mod sources;

#[cfg(feature = "runtime")]
mod backend;
#[cfg(feature = "runtime")]
mod cancel;
#[cfg(feature = "runtime")]
mod decide;
#[cfg(feature = "runtime")]
mod foreground;
#[cfg(feature = "runtime")]
mod home;
#[cfg(feature = "runtime")]
mod input;
#[cfg(feature = "runtime")]
mod lock;
#[cfg(feature = "runtime")]
mod memory;
#[cfg(feature = "runtime")]
mod prune;
#[cfg(feature = "runtime")]
mod resume;
#[cfg(feature = "runtime")]
mod run;
#[cfg(feature = "runtime")]
mod runs;
#[cfg(feature = "runtime")]
mod runtime;
#[cfg(feature = "runtime")]
mod serve;
#[cfg(feature = "runtime")]
mod show;
#[cfg(feature = "runtime")]
mod test;
#[cfg(feature = "runtime")]
mod words;
#[cfg(feature = "runtime")]
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const AFTER_HELP: &str = "\
Results go to stdout, and all else to stderr. Runs are kept in .flow/, or in FLOW_HOME.

Exit status: 0 done; 1 diagnostics, or a failed run or test; 2 wrong usage or unreadable input;
3 the run is waiting for a person; 130 or 143 stopped by Ctrl-C or SIGTERM.";

/// A typed language for AI-agent workflows.
#[derive(Parser)]
#[command(name = "flow", version, after_help = AFTER_HELP, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Explain(explain::Args),
    Fmt(fmt::Args),
    Graph(graph::Args),
    Compile(compile::Args),
    #[command(flatten)]
    Runtime(RuntimeCommand),
    Lsp(lsp::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let done = match Cli::parse().command {
        Command::Init(args) => init::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Fmt(args) => fmt::run(args),
        Command::Graph(args) => graph::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Runtime(command) => command.run(),
        Command::Lsp(args) => lsp::run(args),
        Command::Completions(args) => completions::run(args),
    };
    let code = done.map_or_else(exit::Stop::report, |()| ExitCode::SUCCESS);
    #[cfg(feature = "runtime")]
    flow_telemetry::shutdown();
    code
}

#[cfg(feature = "runtime")]
#[derive(Subcommand)]
enum RuntimeCommand {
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

#[cfg(feature = "runtime")]
impl RuntimeCommand {
    fn run(self) -> exit::Done {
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

#[cfg(not(feature = "runtime"))]
#[derive(Subcommand)]
enum RuntimeCommand {
    /// Not in this light build, nor are its aliases. To get them, build Flow without --no-default-features
    #[command(disable_help_flag = true, visible_aliases = [
        "test", "lock", "runs", "show", "resume", "approve", "reject", "cancel", "prune", "serve", "worker", "memory",
    ])]
    Run {
        #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
        ignored: Vec<std::ffi::OsString>,
    },
}

#[cfg(not(feature = "runtime"))]
impl RuntimeCommand {
    fn run(self) -> exit::Done {
        Err(exit::Stop::Usage(
            "this light build of Flow lacks that command; build it without `--no-default-features`".into(),
        ))
    }
}
