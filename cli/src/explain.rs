//! `flow explain`

use flow_compiler::reference;

use crate::exit::{self, Done, Stop};

/// Explain a diagnostic, or show the reference of a kind, a type or a function
#[derive(clap::Args)]
pub struct Args {
    /// Such as may-be-absent, llm or join. Without it, all names are listed
    name: Option<String>,
}

pub fn run(args: Args) -> Done {
    match args.name {
        Some(name) => exit::print(reference::explain(&name).map_err(Stop::Usage)?.trim_end()),
        None => exit::print(reference::index().trim_end()),
    }
}
