//! Reading a value that exists already, without copying it: a name, a field of one, or a test of such values.
//!
//! This is a short cut that changes nothing. It takes the steps that computing the value would take. Wherever computing
//! could fail, copy or end a slice, it gives up and takes none.

use std::cell::Cell;

use flow_ir::{BinaryOp, Expr, Record, UnaryOp, Value, same_text};

use crate::size::BYTES_A_STEP;
use crate::{EvalContext, Locals};

/// Bounds the stack, and the work that giving up wastes.
const MAX_DEPTH: u32 = 8;

/// Where each [`Expr::Field`] last found its key, by the address of its name. The next record mostly has the same shape.
#[derive(Default)]
pub(super) struct Positions([Cell<u16>; 32]);

impl Positions {
    #[inline(always)]
    fn find<'v>(&self, record: &'v Record, name: &str) -> Option<&'v Value> {
        let hash = (name.as_ptr().addr() as u32).wrapping_mul(0x9e37_79b9);
        let last = &self.0[(hash >> 27) as usize];
        match record.get_index(last.get().into()) {
            Some((key, value)) if same_text(key, name) => Some(value),
            _ => search(record, name, last),
        }
    }
}

#[inline(never)]
fn search<'v>(record: &'v Record, name: &str, last: &Cell<u16>) -> Option<&'v Value> {
    let index = record.get_index_of(name)?;
    last.set(index as u16);
    Some(&record[index])
}

/// One attempt, and the steps that it has come to.
struct Peek<'v> {
    context: &'v EvalContext<'v>,
    locals: &'v Locals<'v>,
    steps: u64,
}

impl EvalContext<'_> {
    #[inline(always)]
    pub(super) fn peek<'v>(&'v self, expr: &'v Expr, locals: &'v Locals<'v>) -> Option<&'v Value> {
        let mut peek = Peek { context: self, locals, steps: 0 };
        peek.value(expr, 0).filter(|_| self.evaluator.spend_within_slice(peek.steps))
    }
}

impl<'v> Peek<'v> {
    /// The commonest cases are inlined into each caller.
    #[inline(always)]
    fn value(&mut self, expr: &'v Expr, depth: u32) -> Option<&'v Value> {
        self.steps += 1;
        match expr {
            Expr::Literal(value) => Some(value),
            Expr::Local(index) => self.locals.get(*index),
            Expr::Field(base, name) => {
                self.steps += 1;
                let base = match &**base {
                    Expr::Local(index) => self.locals.get(*index)?,
                    base => self.other(base, depth + 1)?,
                };
                match base {
                    Value::Record(fields) => readable(self.context.evaluator.positions.find(fields, name)),
                    Value::Null => Some(base),
                    _ => None,
                }
            }
            Expr::Binary(op, left, right) => self.binary(*op, left, right, depth + 1),
            _ => self.other(expr, depth + 1),
        }
    }

    /// The caller has counted the step of `expr` itself.
    fn other(&mut self, expr: &'v Expr, depth: u32) -> Option<&'v Value> {
        let context = self.context;
        match expr {
            _ if depth > MAX_DEPTH => None,
            Expr::Literal(_) | Expr::Field(..) | Expr::Binary(..) => {
                self.steps -= 1;
                self.value(expr, depth)
            }
            Expr::Unary(UnaryOp::Not, operand) => Some(boolean(!truth(self.value(operand, depth)?)?)),
            Expr::If { condition, then, otherwise } => {
                let branch = if truth(self.value(condition, depth)?)? { then } else { otherwise };
                self.value(branch, depth)
            }
            _ if context.constants.is_some() => None,
            Expr::Param(index) => context.params.get(*index),
            Expr::Item { up } => Some(context.frame(*up)?.item()),
            Expr::Let { up, index } => context.frame(*up)?.let_at(*index as usize)?.0.get(),
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, left: &'v Expr, right: &'v Expr, depth: u32) -> Option<&'v Value> {
        use BinaryOp::{And, Coalesce, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
        match op {
            _ if depth > MAX_DEPTH => None,
            And | Or | Coalesce => {
                let left = self.value(left, depth)?;
                let needs_right = if op == Coalesce { left.is_null() } else { truth(left)? == (op == And) };
                if needs_right { self.value(right, depth) } else { Some(left) }
            }
            Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
                let (left, right) = (self.value(left, depth)?, self.value(right, depth)?);
                if let Equal | NotEqual = op {
                    self.steps += 1;
                    return Some(boolean(equal(left, right)? == (op == Equal)));
                }
                let order = match (left, right) {
                    (Value::Int(left), Value::Int(right)) => left.cmp(right),
                    (Value::Float(left), Value::Float(right)) => left.partial_cmp(right)?,
                    _ => return None,
                };
                Some(boolean(match op {
                    Less => order.is_lt(),
                    LessOrEqual => order.is_le(),
                    Greater => order.is_gt(),
                    _ => order.is_ge(),
                }))
            }
            _ => None,
        }
    }
}

/// Only for values that take no further steps to compare.
#[inline(always)]
fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::String(left), Value::String(right)) if left.len() < BYTES_A_STEP => Some(same_text(left, right)),
        (Value::Int(left), Value::Int(right)) => Some(left == right),
        (Value::Bool(left), Value::Bool(right)) => Some(left == right),
        (Value::Null, other) | (other, Value::Null) => Some(other.is_null()),
        _ => None,
    }
}

#[inline(always)]
fn readable(field: Option<&Value>) -> Option<&Value> {
    match field {
        Some(Value::Unreadable(_)) => None,
        field => Some(field.unwrap_or(&Value::Null)),
    }
}

#[inline(always)]
fn truth(value: &Value) -> Option<bool> {
    if let Value::Bool(truth) = value { Some(*truth) } else { None }
}

#[inline(always)]
fn boolean(truth: bool) -> &'static Value {
    if truth { &Value::Bool(true) } else { &Value::Bool(false) }
}
