//! Reading a name, or a path of fields from one, without copying its value.
//!
//! This is a short cut that changes nothing. It takes the steps that computing the value would take. Wherever computing
//! could fail, copy or end a slice, it gives up and takes none.

use std::cell::Cell;

use flow_ir::{Expr, Record, Value, same_text};

use crate::{EvalContext, Locals};

/// Bounds the stack, and the work that giving up wastes.
pub(super) const MAX_DEPTH: u32 = 16;

/// Where each [`Expr::Field`] last found its key, by the address of its name. The next record mostly has the same shape.
#[derive(Default)]
pub(super) struct Positions([Cell<u16>; 32]);

impl Positions {
    fn find<'v>(&self, record: &'v Record, name: &str) -> Option<&'v Value> {
        let hash = (name.as_ptr().addr() as u32).wrapping_mul(0x9e37_79b9);
        let last = &self.0[(hash >> 27) as usize];
        match record.get_index(last.get().into()) {
            Some((key, value)) if same_text(key, name) => Some(value),
            _ => record.get_index_of(name).inspect(|index| last.set(*index as u16)).map(|index| &record[index]),
        }
    }
}

impl EvalContext<'_> {
    #[inline(always)]
    pub(super) fn peek<'v>(&'v self, expr: &'v Expr, locals: &'v Locals<'v>) -> Option<&'v Value> {
        let (value, steps) = self.find(expr, locals, 0)?;
        self.evaluator.spend_within_slice(steps).then_some(value)
    }

    /// The value, and the steps that it is to cost.
    #[inline(always)]
    pub(super) fn find<'v>(&'v self, expr: &'v Expr, locals: &'v Locals<'v>, depth: u32) -> Option<(&'v Value, u64)> {
        let value = match expr {
            Expr::Literal(value) => value,
            Expr::Local(index) => locals.get(*index)?,
            Expr::Field(base, name) => return self.find_field(base, name, locals, depth + 1),
            Expr::Param(_) | Expr::Item { .. } | Expr::Let { .. } if self.constants.is_none() => {
                self.find_name(expr)?
            }
            _ => return None,
        };
        Some((value, 1))
    }

    fn find_name(&self, name: &Expr) -> Option<&Value> {
        match name {
            Expr::Param(index) => self.params.get(*index),
            Expr::Item { up } => Some(self.frame(*up)?.item()),
            Expr::Let { up, index } => self.frame(*up)?.let_at(*index as usize)?.0.get(),
            _ => None,
        }
    }

    fn find_field<'v>(
        &'v self,
        base: &'v Expr,
        name: &str,
        locals: &'v Locals<'v>,
        depth: u32,
    ) -> Option<(&'v Value, u64)> {
        if depth > MAX_DEPTH {
            return None;
        }
        let (base, steps) = self.find(base, locals, depth)?;
        Some((field_of(base, |record| self.evaluator.positions.find(record, name))?, steps + 1))
    }
}

/// The field that `find` picks, unless reading it would fail or make a new value.
#[inline(always)]
pub(super) fn field_of<'v>(base: &'v Value, find: impl FnOnce(&'v Record) -> Option<&'v Value>) -> Option<&'v Value> {
    match base {
        Value::Record(record) => match find(record) {
            Some(Value::Unreadable(_)) => None,
            field => Some(field.unwrap_or(&Value::Null)),
        },
        Value::Null => Some(base),
        _ => None,
    }
}
