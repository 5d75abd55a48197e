//! The deterministic interpreter of Flow's IR: graphs, loops, limits and retries. It knows no built-in kind, and asks
//! the [`Kinds`] that it was started with to run each.
//!
//! A [`Machine`] is one run. It gives [`Command`]s and takes their [`Outcome`]s, and has no other contact with the
//! world: the same outcomes in the same order always lead to the same commands, events and result.
//!
//! Inside, the run is one future. Code that needs the world calls a method of [`Cx`], which records a command and
//! waits. [`Machine::apply`] stores the command's outcome and polls the future until every branch waits again.
//! Dropping a branch cancels its commands.

mod arguments;
mod command;
mod context;
mod event;
mod graph;
mod kinds;
mod limits;
mod machine;
mod pace;
mod run;
mod schedule;
mod scope;
mod tasks;

pub use arguments::read_arguments;
pub use command::{Changes, Clock, Command, Decision, Outcome, Question, Request};
pub use context::Cx;
pub use event::{Event, EventKind, Mocks, Observer, ToolUse, event_json};
pub use flow_eval::{
    Evaluator, ITEM_BYTES, MAX_STEPS, MAX_VALUE_BYTES, MAX_VALUE_DEPTH, Mismatch, Reader, Res, check_json_size,
    parse_json, render, validate,
};
pub use graph::{Computation, MAX_NESTING};
pub use kinds::{Kinds, NodeCall};
pub use limits::Reservation;
pub use machine::{MACHINE_VERSION, Machine, Past, Start};
pub use pace::{MAX_ITEMS_AT_ONCE, Work};
pub use schedule::schedule_input;
pub use scope::{Spend, short_hash};
pub use tasks::try_join_all;
