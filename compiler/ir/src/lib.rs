//! Flow's intermediate representation: what the compiler writes and the machine runs.
//!
//! It is plain serde data with no source positions, so reformatting a file leaves its IR the same.

mod api;
mod duration;
mod expr;
mod format;
mod functions;
mod graph;
mod program;
mod record;
mod soundness;
mod sql;
pub mod sql_tokens;
mod suite;
mod time;
mod types;
mod value;

pub use api::{
    Api, ApiBody, ApiEncoding, ApiFormat, ApiOperation, ApiParameter, ApiPlace, ApiResult, ApiStyle, SharedSchemas,
    reachable_schemas, schema_reference,
};
pub use duration::{format_duration, parse_duration};
pub use expr::{BinaryOp, Expr, ListItem, NodeRef, RecordItem, ResourceExpr, TemplatePart, UnaryOp};
pub use format::{IR_VERSION, LoadError};
pub use functions::{Function, Property};
pub use graph::{Action, Arguments, Edge, Graph, Node, Port, Source};
pub use program::{
    Edition, Flow, LockedTool, Param, Program, ProjectUse, PureFunction, Rule, Schedule, Signature, UsedApi,
    UsedOperation, Variables,
};
pub use record::{Record, same_text};
pub use sql::{Dialect, LockedColumn, LockedStatement, SqlType};
pub use suite::{Expectation, Mock, Probe, Suite, Target, Test};
pub use time::Time;
pub use types::{Field, Sort, Type};
pub use value::{FileRef, Origin, Resource, Secret, SecretPart, Value};

/// A short, shared string: a name or a field's key.
pub type Name = std::sync::Arc<str>;

/// Identifies a top-level item as `path#name`. The path is relative to the compiled file's folder, or is `std`.
pub type Key = std::sync::Arc<str>;

/// The item's own name in a [`Key`].
pub fn key_name(key: &str) -> &str {
    key.rsplit_once('#').map_or(key, |(_, name)| name)
}

/// Whether a name that a user gave is spelt as the [`Key`] of a flow, such as `chat.flow#main`.
pub fn is_flow_key(name: &str) -> bool {
    name.contains(".flow#")
}

/// Runs one level of a recursion, on a new stack segment when the current one is nearly full.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 * 1024, 4 * 1024 * 1024, work)
}
