//! `flow completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::exit::{self, Done};

const EXAMPLES: &str = "Examples:
  flow completions bash > ~/.local/share/bash-completion/completions/flow
  flow completions zsh > ~/.zfunc/_flow
  flow completions fish > ~/.config/fish/completions/flow.fish";

/// Print the script with which a shell completes commands and options
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args) -> Done {
    // The generator panics when it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "flow", &mut script);
    exit::print(String::from_utf8_lossy(&script).trim_end())
}
