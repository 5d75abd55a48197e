//! Flow's command line: arguments and printing, one file a command.

mod backend;
mod cancel;
mod check;
mod compile;
mod completions;
mod decide;
mod diagnostics;
mod exit;
mod explain;
mod fmt;
mod foreground;
mod graph;
mod home;
mod init;
mod input;
mod lock;
mod lsp;
mod memory;
mod pages;
mod prune;
mod resume;
mod run;
mod runs;
mod runtime;
mod serve;
mod show;
mod sources;
mod test;
mod words;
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
enum Command {
    Init(init::Args),
    Check(check::Args),
    Explain(explain::Args),
    Fmt(fmt::Args),
    Graph(graph::Args),
    Compile(compile::Args),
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
    Lsp(lsp::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let small_pages = pages::SmallPages::begin();
    let command = Cli::parse().command;
    let small_pages = small_pages.filter(|_| matches!(command, Command::Run(_)));
    let done = match command {
        Command::Init(args) => init::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Fmt(args) => fmt::run(args),
        Command::Graph(args) => graph::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Lock(args) => lock::run(args),
        Command::Run(args) => run::run(args, small_pages),
        Command::Test(args) => test::run(args),
        Command::Runs(args) => runs::run(args),
        Command::Show(args) => show::run(args),
        Command::Resume(args) => resume::run(args),
        Command::Approve(args) => decide::run(args, true),
        Command::Reject(args) => decide::run(args, false),
        Command::Cancel(args) => cancel::run(args),
        Command::Prune(args) => prune::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Worker(args) => worker::run(args),
        Command::Memory(args) => memory::run(args),
        Command::Lsp(args) => lsp::run(args),
        Command::Completions(args) => completions::run(args),
    };
    let code = done.map_or_else(exit::Stop::report, |()| ExitCode::SUCCESS);
    flow_telemetry::shutdown();
    code
}
