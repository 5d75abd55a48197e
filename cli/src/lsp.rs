//! `flow lsp`

use flow_lsp::Disk;

use crate::exit::{Done, Stop};
use crate::sources;

/// Serve an editor over the Language Server Protocol, on stdin and stdout
#[derive(clap::Args)]
pub struct Args {
    /// Changes nothing; some editors always pass it
    #[arg(long)]
    stdio: bool,
}

pub fn run(_: Args) -> Done {
    let disk = Disk {
        read: flow_project::read_or_list,
        list: |root| sources::flow_files(&[root.to_owned()]).unwrap_or_default(),
    };
    match flow_lsp::serve(disk) {
        Ok(true) => Ok(()),
        // The protocol asks for status 1 when the client leaves without a shutdown.
        Ok(false) => Err(Stop::Reported),
        Err(error) => Err(Stop::Usage(format!("cannot start the language server: {error}"))),
    }
}
