//! Flow's language server, and the only crate that knows the protocol. What it answers comes from the compiler's
//! `ide` queries.
//!
//! One thread owns the compiler. Each handler puts its job in that thread's queue before it first waits, so jobs run
//! in the order of their messages, and an edit never waits for a reader.

mod backend;
mod capabilities;
mod diagnostics;
mod requests;
mod standard;
mod text;
mod transport;
mod worker;
mod workspace;

use std::io;
use std::path::{Path, PathBuf};

use flow_compiler::Contents;
use tower_lsp_server::LspService;

use backend::Backend;

/// How files are found and read, so that the server sees just what `flow check` does.
#[derive(Clone, Copy)]
pub struct Disk {
    pub read: fn(&Path) -> Contents,
    /// The `.flow` files under a folder.
    pub list: fn(&Path) -> Vec<PathBuf>,
}

/// Serves on stdin and stdout until the client exits or goes away. Gives whether it asked for a shutdown first.
pub fn serve(disk: Disk) -> io::Result<bool> {
    let (jobs, queue) = std::sync::mpsc::channel();
    let mut client = None;
    let service = LspService::build(|own| Backend::new(client.insert(own).clone(), jobs.clone()));
    let (mut service, socket) = service.custom_method("flow/graph", Backend::graph).finish();
    worker::start(client.expect("the service has been built"), disk, jobs, queue)?;
    transport::run(&mut service, socket);
    Ok(service.inner().was_shut_down())
}
