//! What can go wrong in compiling or running a flow.

use std::fmt;

use flow_protocol::FlowError;
use serde_json::Value;

/// A result whose error is Flow's.
pub type Result<T> = std::result::Result<T, Error>;

/// A program that does not compile, a run that failed, or a journal that cannot be used.
#[derive(Clone)]
pub struct Error {
    inner: FlowError,
    run: Option<String>,
}

impl Error {
    pub(crate) fn new(inner: FlowError) -> Error {
        Error { inner, run: None }
    }

    pub(crate) fn of_run(inner: FlowError, run: &str) -> Error {
        Error { inner, run: Some(run.to_owned()) }
    }

    /// The id of the run that it stopped, for [`crate::Runtime::resume`].
    pub fn run(&self) -> Option<&str> {
        self.run.as_deref()
    }

    /// As the language's `Error` record, with `errorType`, `message`, `retryable`, `node` and `details`.
    pub fn to_json(&self) -> Value {
        self.inner.to_json()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.inner.node {
            Some(node) => write!(f, "{node}: {}", self.inner),
            None => self.inner.fmt(f),
        }
    }
}

/// `main` and `unwrap` print this form, and diagnostics must keep their lines there.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
