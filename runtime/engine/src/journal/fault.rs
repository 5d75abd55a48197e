//! What can go wrong with the journal, and how it is told.

use std::path::Path;
use std::sync::Arc;

use flow_protocol::{ErrorType, FlowError};
use rusqlite::ErrorCode;

use super::{JOURNAL_VERSION, PATIENCE_MS};

pub(crate) type Stored<T> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// The journal is sound, and its state forbids what was asked.
    Refused(FlowError),
    Sqlite(Arc<rusqlite::Error>),
    Io(Arc<std::io::Error>),
    Damaged(String),
    Newer(i32),
    /// The writer's thread has ended.
    Stopped,
}

impl Fault {
    pub fn refuse(error_type: ErrorType, message: String) -> Fault {
        Fault::Refused(FlowError::new(error_type, message))
    }

    /// SQLite tells a quota, a cap on a file's size or no room for its index only as a failure of I/O.
    pub fn is_full(&self) -> bool {
        let Fault::Sqlite(error) = self else { return false };
        matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
    }

    pub fn full() -> Fault {
        rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_FULL), None).into()
    }

    pub fn explain(self, file: &Path) -> FlowError {
        let damaged = |reason: &dyn std::fmt::Display| {
            format!("is damaged ({reason}). Restore it from a backup, or move it away to start a new one")
        };
        let problem = match self {
            Fault::Refused(error) => return error,
            Fault::Stopped => return FlowError::internal("the journal's writer has stopped"),
            Fault::Newer(version) => format!(
                "was written by a newer version of Flow (format {version}; this one reads {JOURNAL_VERSION}). Upgrade Flow"
            ),
            Fault::Damaged(reason) => damaged(&reason),
            Fault::Io(error) => format!("cannot be used: {error}. Set FLOW_HOME to a folder that can be written"),
            Fault::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull) => "cannot be written: the disk is full. What it held is kept".to_owned(),
                Some(ErrorCode::SystemIoFailure) => {
                    format!("cannot be used ({error}): the disk may be full or failing. What it held is kept")
                }
                Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
                    format!("is read-only or out of reach ({error}). Check its permissions, or set FLOW_HOME")
                }
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                    format!("has been locked by another process for {} seconds", PATIENCE_MS / 1000)
                }
                _ => damaged(&error),
            },
        };
        FlowError::configuration(format!("the journal {} {problem}.", file.display()))
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        Fault::Sqlite(Arc::new(error))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Fault {
        Fault::Io(Arc::new(error))
    }
}
