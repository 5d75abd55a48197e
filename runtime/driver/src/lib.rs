//! Drives the machine through a durable log. It does no I/O and reads no clock.
//!
//! A run begins as a [`Replay`] of its log, which is empty for a new run, and goes on as a [`Driver`]. The driver acts
//! through an [`Adapter`]. The embedded engine has one for the SQLite journal, and [`Turns`] has one for a Temporal
//! workflow.

mod approval;
mod driver;
mod fingerprint;
mod paid;
mod replay;
mod reuse;
mod turns;

pub use approval::{Approval, Verdict};
pub use driver::{Adapter, Completion, Driver, Route, Source};
pub use fingerprint::{Fingerprint, of as fingerprint};
pub use paid::{PaidCall, began, paid_calls, spend_of};
pub use replay::{Entries, Entry, Replay};
pub use reuse::{Downstream, Reusable, blamed, outdated_fingerprints};
pub use turns::{Arrivals, Turns, turn_clock};
