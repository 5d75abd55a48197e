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
#[cfg_attr(not(feature = "runtime"), path = "light.rs")]
mod running;
mod sources;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const AFTER_HELP: &str = "\
Results go to stdout, and all else to stderr. Runs are kept in .flow/, or in FLOW_HOME.
Variables that are not set are read from .env in the working directory.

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
    Runtime(running::Command),
    Lsp(lsp::Args),
    Completions(completions::Args),
}

/// It changes the environment, so the process must have no other thread yet.
pub fn main() -> ExitCode {
    let code = parse().and_then(run).map_or_else(exit::Stop::report, |()| ExitCode::SUCCESS);
    #[cfg(feature = "runtime")]
    flow_telemetry::shutdown();
    code
}

fn parse() -> Result<Command, exit::Stop> {
    Ok(match Cli::parse().command {
        // Some flags take their defaults from variables.
        #[cfg(feature = "runtime")]
        Command::Runtime(ref command) if command.load_dotenv()? => Cli::parse().command,
        command => command,
    })
}

fn run(command: Command) -> exit::Done {
    match command {
        Command::Init(args) => init::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Fmt(args) => fmt::run(args),
        Command::Graph(args) => graph::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Runtime(command) => command.run(),
        Command::Lsp(args) => lsp::run(args),
        Command::Completions(args) => completions::run(args),
    }
}
