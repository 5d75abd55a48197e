//! Storing and loading programs, once for all the runs in a process that share one.

use std::sync::{Arc, Mutex, Weak};

use flow_ir::Program;
use flow_protocol::ErrorType;
use rusqlite::Connection;

use super::{Blob, Fault, Stored, blobs};
use crate::locked;

/// A blob is named by its hash, so this holds for any journal.
static KNOWN: Mutex<Vec<(Weak<Program>, Arc<Blob>)>> = Mutex::new(Vec::new());

fn remember(program: &Arc<Program>, blob: Blob) -> Arc<Blob> {
    let (mut known, blob) = (locked(&KNOWN), Arc::new(blob));
    known.retain(|(program, _)| program.strong_count() > 0);
    known.push((Arc::downgrade(program), blob.clone()));
    blob
}

pub(crate) fn blob_of(program: &Arc<Program>) -> Arc<Blob> {
    let known = locked(&KNOWN).iter().find(|(it, _)| it.as_ptr() == Arc::as_ptr(program)).map(|(_, blob)| blob.clone());
    known.unwrap_or_else(|| remember(program, Blob::new(program.to_json())))
}

/// `run` is for the message.
pub(super) fn load(db: &Connection, id: i64, run: &str) -> Stored<Arc<Program>> {
    let blob = blobs::load_checked(db, id)?;
    let known = locked(&KNOWN).iter().filter(|(_, it)| it.sha256 == blob.sha256).find_map(|(it, _)| it.upgrade());
    if let Some(program) = known {
        return Ok(program);
    }
    let program = Program::from_json(&blob.json)
        .map_err(|error| Fault::refuse(ErrorType::ConfigurationError, format!("run {run}: {error}")))?;
    let program = Arc::new(program);
    remember(&program, blob);
    Ok(program)
}
