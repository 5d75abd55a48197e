//! The `test` blocks of one file. They are run from source and never stored, so they may hold positions.

use std::ops::Range;

use crate::{Expr, Key, Name, Port, Program, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suite {
    /// Also holds all that the tests use.
    pub program: Program,
    pub tests: Vec<Test>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test {
    pub name: String,
    /// The bytes of its name in the file.
    pub span: Range<usize>,
    /// `None` for a test that runs nothing, and so has no input, mocks or probes.
    pub flow: Option<Key>,
    /// What `env("…")` reads: a map of strings, in which `null` is a variable that is not set.
    pub env: Expr,
    /// A record of the parameters that were given. A `file` in it is a path, relative to the file.
    pub input: Expr,
    /// In source order. Several for one target are its successive answers.
    pub mocks: Vec<Mock>,
    /// What the expectations read, as `Expr::Param`.
    pub probes: Vec<Probe>,
    pub expectations: Vec<Expectation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mock {
    pub target: Target,
    pub port: Port,
    /// Whole: the checker has filled in what was left out. A `file` in it is a path.
    pub value: Expr,
    /// The type of `value`: the result, an `Error`, or a model's `MockReply`.
    pub ty: Type,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Names from the tested flow down, through bodies and sub-flows.
    Node(Vec<Name>),
    /// Names from this flow down, wherever it is called, as a node or as a tool.
    NodeIn(Key, Vec<Name>),
    /// A flow, wherever it is called, or a resource (a model, `subagent` or `toolInstance`), by its key.
    Item(Key),
    /// A tool of the `mcp` resource with this key.
    McpTool(Key, Name),
}

/// A value from the finished run; `null` if there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    Output,
    Error,
    /// These three name a node of the tested flow's own graph.
    Node(Name),
    ErrorOf(Name),
    UsageOf(Name),
    /// A list with a record of the inputs of each call, defaults included. For a model, each is a `ModelCall`.
    Calls(Target),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// Checked as if every probe had a value, so an operation on `null` here is a failed expectation.
    pub condition: Expr,
    pub span: Range<usize>,
}
