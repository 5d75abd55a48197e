//! What the runtime's crates share of the process: private files, blocking work and TLS.

pub mod private;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flow_protocol::FlowError;
use rustls::crypto::CryptoProvider;

/// The most bytes that one call takes into memory: a reply, a message from an MCP server, or a file.
pub const SIZE_LIMIT: usize = 64 << 20;

pub fn too_large(what: &str) -> FlowError {
    FlowError::validation(format!("{what} is larger than the limit of {} MiB.", SIZE_LIMIT >> 20))
}

/// Runs disk or CPU work on a thread that may block, so that it keeps no other task waiting.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, FlowError> + Send + 'static,
) -> Result<T, FlowError> {
    // Boxed, so that tokio's task code is compiled for each result type and not for each closure.
    let work: Box<dyn FnOnce() -> Result<T, FlowError> + Send> = Box::new(work);
    tokio::task::spawn_blocking(work).await.map_err(|error| FlowError::internal(error.to_string()))?
}

/// Ignores poisoning: no lock of Flow's guards anything that a panic could leave half changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The innermost error's message, such as "connection refused", which the errors of network libraries wrap.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// A busy handler for SQLite, which waits for another process's lock. SQLite's own handler polls so seldom that a
/// busy writer can starve it.
pub fn poll_while_busy<const LIMIT_MS: i32>(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    attempts < LIMIT_MS
}

/// The cryptography behind all of Flow's TLS. It is made the process's default too, since some drivers take that.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds with a C compiler alone")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only when the process has a default already.
    _ = provider.clone().install_default();
    provider.into()
}
