//! The deterministic interpreter of Flow's IR.
//!
//! A [`Machine`] is one run. It gives [`Command`]s and takes their [`Outcome`]s, and has no other contact with the
//! world: the same outcomes in the same order always lead to the same commands, events and result.

mod agent;
mod arguments;
mod command;
mod context;
mod convert;
mod documents;
mod eval;
mod event;
mod graph;
mod limits;
mod machine;
mod media;
mod memory;
mod mismatch;
mod model;
mod pii;
mod run;
mod schedule;
mod scope;
mod tasks;

pub use agent::mcp_server;
pub use arguments::read_arguments;
pub use command::{Changes, Clock, Command, Decision, Outcome, Question, Request};
pub use context::Cx;
pub use convert::{Reader, validate};
pub use eval::{
    Evaluator, ITEM_BYTES, MAX_STEPS, MAX_VALUE_BYTES, MAX_VALUE_DEPTH, check_json_size, parse_json, render,
};
pub use event::{Event, EventKind, INGEST_EVENT, Mocks, Observer, WARNING_EVENT};
pub use graph::MAX_NESTING;
pub use machine::{MACHINE_VERSION, Machine, Start};
pub use mismatch::Mismatch;
pub use schedule::schedule_input;
pub use scope::Spend;
pub use tasks::{join_all, try_join_all};

pub type Res<T> = Result<T, flow_protocol::FlowError>;
