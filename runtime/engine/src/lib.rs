//! The embedded engine: it runs the driver on tokio, and keeps each outcome in a SQLite journal.
//!
//! An [`Engine`] is shared by all runs in a process. A [`Run`] holds a machine, so it stays on its thread: many at
//! once go on a `LocalSet`, and their commits are grouped.

mod attach;
mod buffers;
mod cores;
mod embedded;
mod engine;
mod history;
mod journal;
mod new_run;
mod reachable;
mod records;
mod replay;
pub mod report;
mod run;
mod service;
mod tasks;
mod watch;
mod world;

use flow_os::locked;

pub use attach::{Action, Attached, Control, Controller, Followed};
pub use buffers::RunBuffers;
pub use embedded::Embedded;
pub use engine::Engine;
pub use flow_driver::{Approval, Verdict};
pub use history::{History, Step, StepState};
pub use journal::approvals::choose_request;
pub use journal::runs::{Status, Summary, cancelled as cancelled_run, exists as existing_run, unknown as unknown_run};
pub use new_run::{NewRun, Reuse, files_in, require_secrets, run_id, variables};
pub use replay::end_trace;
pub use run::{Ending, Run};
pub use service::{Counts, Filter, Loaded, Notice, OnEnd, Position, RunState, Service, Warn};
pub use watch::{Events, Options, Update, track_running};
pub use world::World;

pub fn unix_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
