//! What an expression can read of the run around it.

use std::cell::OnceCell;

use flow_ir::{Expr, Name, Record, Type, Value};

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

    /// Empty in a program of the first release.
    fn let_names(&self) -> &[Name];

    /// `None` until the node has settled.
    fn read(&self, node: usize, reading: Reading) -> Option<Value>;
}

/// One call of a function that has `let` values. Its parameters are the call's, and it has no nodes and no item.
pub(crate) struct Block<'a> {
    lets: &'a [Expr],
    names: &'a [Name],
    values: Vec<OnceCell<Value>>,
    no_params: Record,
}

impl<'a> Block<'a> {
    pub fn new(lets: &'a [Expr], names: &'a [Name]) -> Block<'a> {
        Block { lets, names, values: vec![OnceCell::new(); lets.len()], no_params: Record::new() }
    }
}

impl Frame for Block<'_> {
    fn parent(&self) -> Option<&dyn Frame> {
        None
    }

    fn params(&self) -> &Record {
        &self.no_params
    }

    fn type_argument(&self) -> Option<&Type> {
        None
    }

    fn item(&self) -> &Value {
        &Value::Null
    }

    fn let_at(&self, index: usize) -> Option<(&OnceCell<Value>, &Expr)> {
        self.values.get(index).zip(self.lets.get(index))
    }

    fn let_names(&self) -> &[Name] {
        self.names
    }

    fn read(&self, _: usize, _: Reading) -> Option<Value> {
        None
    }
}

#[derive(Clone, Copy)]
pub enum Reading {
    Result,
    Error,
    Usage,
}
