//! How a caller follows a call, and stops it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use flow_protocol::{ErrorType, FlowError};

pub struct Watch<'a> {
    /// Gets the reply's text in pieces, but nothing of a tool call.
    pub on_token: &'a dyn Fn(&str),
    pub on_download: &'a dyn Fn(Download),
    pub cancelled: &'a AtomicBool,
}

/// The progress of one file, in bytes. Its last report has `done == total`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Download {
    pub model: String,
    pub file: String,
    pub done: u64,
    pub total: u64,
}

impl Watch<'_> {
    pub(crate) fn check(&self) -> Result<(), FlowError> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(FlowError::new(ErrorType::RunTimeout, "The call to the local model was cancelled."));
        }
        Ok(())
    }

    /// One step of a wait that can be cancelled.
    pub(crate) fn pause(&self) -> Result<(), FlowError> {
        std::thread::sleep(Duration::from_millis(20));
        self.check()
    }

    pub(crate) fn lock<'m, T>(&self, mutex: &'m Mutex<T>) -> Result<MutexGuard<'m, T>, FlowError> {
        loop {
            match mutex.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => self.pause()?,
            }
        }
    }
}
