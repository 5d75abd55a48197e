//! What an expression can read of the run around it.

use std::cell::OnceCell;

use flow_ir::{Expr, Record, Type, Value};

use crate::Evaluator;

/// The place in a run from which an expression is evaluated.
pub trait Caller {
    fn evaluator(&self) -> &Evaluator;

    fn call_id(&self) -> String;
}

/// One run of one graph.
pub trait Frame {
    /// The graph around a body.
    fn parent(&self) -> Option<&dyn Frame>;

    fn params(&self) -> &Record;

    fn type_argument(&self) -> Option<&Type>;

    /// The item of a `for` or the state of a `loop`.
    fn item(&self) -> &Value;

    /// Where a `let`'s value is kept, and how it is computed.
    fn let_at(&self, index: usize) -> Option<(&OnceCell<Value>, &Expr)>;

    /// `None` until the node has settled.
    fn read(&self, node: usize, reading: Reading) -> Option<Value>;
}

#[derive(Clone, Copy)]
pub enum Reading {
    Result,
    Error,
    Usage,
}
