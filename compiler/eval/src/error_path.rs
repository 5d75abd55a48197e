//! The path of a value that could not be computed, such as `output.lines[1].price`.
//!
//! It is gathered while the error passes out through records and lists, so success costs nothing.

use std::cell::RefCell;

use flow_ir::{BinaryOp, Expr};
use flow_protocol::FlowError;

use crate::mismatch::{Mismatch, Step, write_path};

/// From the bad value outwards.
#[derive(Default)]
pub(super) struct ErrorPath(RefCell<Vec<Step>>);

impl ErrorPath {
    pub fn under(&self, step: Step, error: FlowError) -> FlowError {
        self.0.borrow_mut().push(step);
        error
    }

    /// Goes on from the path inside a value that does not fit.
    pub fn begin(&self, mut mismatch: Mismatch, error: impl FnOnce(Mismatch) -> FlowError) -> FlowError {
        self.0.replace(std::mem::take(&mut mismatch.path));
        error(mismatch)
    }

    /// Puts the path so far into the message.
    pub fn end(&self, error: FlowError) -> FlowError {
        match self.0.take() {
            path if path.is_empty() => error,
            path => FlowError { message: format!("`{}`: {}", write_path(&path), error.message), ..error },
        }
    }

    /// The path ends at an expression whose value has another shape than its parts.
    pub fn leave(&self, expr: &Expr, error: FlowError) -> FlowError {
        match expr {
            Expr::Record(_)
            | Expr::List(_)
            | Expr::Comprehension { .. }
            | Expr::If { .. }
            | Expr::Binary(BinaryOp::Coalesce, ..)
            | Expr::Convert(..)
            | Expr::Cast(..)
            | Expr::Let { .. }
            | Expr::Block { .. }
            | Expr::Constant(_)
            | Expr::Apply(..) => error,
            _ => self.end(error),
        }
    }
}
