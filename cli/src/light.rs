//! What the light build has in place of the commands that need the runtime.

use clap::Subcommand;

use crate::exit::{Done, Stop};

#[derive(Subcommand)]
pub enum Command {
    /// Not in this light build, nor are its aliases. To get them, build Flow without --no-default-features
    #[command(disable_help_flag = true, visible_aliases = [
        "test", "lock", "login", "runs", "show", "resume", "approve", "reject", "cancel", "prune", "serve", "worker", "memory",
    ])]
    Run {
        #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
        ignored: Vec<std::ffi::OsString>,
    },
}

impl Command {
    pub fn run(self) -> Done {
        Err(Stop::Usage("this light build of Flow lacks that command; build it without `--no-default-features`".into()))
    }
}
