//! The async runtimes that commands work on.

use flow_protocol::FlowError;
use tokio::runtime::{Builder, Runtime};

use crate::exit::Stop;

/// As much as the main thread has, since other threads may do the same work.
pub const STACK_BYTES: usize = 8 << 20;

/// Runs a command's work on this thread alone.
pub fn block_on<T>(work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
    finish(start(&mut Builder::new_current_thread())?, work)
}

/// As [`block_on`], with a thread for each core for the tasks that it spawns.
pub fn block_on_pool<T>(work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
    finish(pool()?, work)
}

pub fn pool() -> Result<Runtime, FlowError> {
    start(Builder::new_multi_thread().thread_stack_size(STACK_BYTES))
}

fn start(builder: &mut Builder) -> Result<Runtime, FlowError> {
    builder.enable_all().build().map_err(|error| FlowError::internal(format!("cannot start the runtime: {error}")))
}

fn finish<T>(runtime: Runtime, work: impl Future<Output = T>) -> T {
    let result = runtime.block_on(work);
    // Dropping it would wait for a cancelled call or a name lookup that is still busy on a thread of its own.
    runtime.shutdown_background();
    result
}
