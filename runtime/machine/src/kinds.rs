//! What the core needs from the kinds that stand above it.

use flow_ir::{Key, Name, Record, Type, Value};
use futures::future::LocalBoxFuture;

use crate::{Cx, Res};

/// One attempt of a node of a built-in kind.
#[derive(Clone, Copy)]
pub struct NodeCall<'a> {
    pub kind: &'a str,
    /// Bound to the kind's signature, so every field is there and has its type.
    pub input: &'a Record,
    pub type_argument: Option<&'a Type>,
    /// The program reads the `file` of the node's result.
    pub keeps_file: bool,
    /// The same for `links`.
    pub keeps_links: bool,
}

/// Runs whatever is not a graph, a loop or an expression. `flow-kinds` has the standard library's.
pub trait Kinds: Sync {
    /// Gives a value of the kind's result type.
    fn run<'a>(&self, cx: &'a Cx, call: NodeCall<'a>) -> LocalBoxFuture<'a, Res<Value>>;

    /// Runs a node that calls one tool of `server`, and gives a value of the type `result`.
    fn call_mcp_tool<'a>(
        &self,
        cx: &'a Cx,
        server: &'a Value,
        tool: &'a Name,
        input: &'a Record,
        result: &'a Type,
    ) -> LocalBoxFuture<'a, Res<Value>>;

    /// May refuse a node's call of a flow, or gives the context to run it in. It is asked only inside
    /// [`Cx::with_inherited`].
    fn before_flow<'a>(&self, cx: &'a Cx, flow: &'a Key, input: &'a Record) -> LocalBoxFuture<'a, Res<Cx>>;
}
