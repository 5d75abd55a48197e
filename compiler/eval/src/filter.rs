//! A comprehension's filter, resolved once for a long list: comparisons of the item's fields, joined by jumps.
//!
//! Like `peek`, it changes nothing. It counts the steps that computing would take, and leaves to the evaluator each
//! item for which it meets anything else.

use std::cell::Cell;

use flow_ir::{BinaryOp, Expr, Record, UnaryOp, Value, same_text};

use crate::peek::{MAX_DEPTH, field_of};
use crate::size::BYTES_A_STEP;
use crate::{EvalContext, Evaluator, Locals};

pub(super) struct Filter<'v> {
    tests: Vec<Test<'v>>,
    first: Next,
}

#[derive(Clone, Copy)]
enum Next {
    Test(usize),
    Keep,
    Drop,
    Unknown,
}

struct Test<'v> {
    left: Operand<'v>,
    /// Without one, `left` is a `bool`.
    comparison: Option<(BinaryOp, Operand<'v>)>,
    /// With those of each `and`, `or` and `not` that begins with this test.
    steps: u64,
    then: Next,
    otherwise: Next,
}

enum Operand<'v> {
    /// The same for every item.
    Fixed(&'v Value),
    Item,
    Field(Slot<'v>),
    Path(Vec<Slot<'v>>),
}

/// A field's name, with the position and the address of the key that last had it. The list outlives the filter, so no
/// other key can come to have that address.
struct Slot<'v> {
    name: &'v str,
    last: Cell<(usize, usize)>,
}

impl<'v> Filter<'v> {
    /// `locals` are those around the comprehension.
    pub fn new(context: &'v EvalContext, condition: &'v Expr, locals: &'v Locals<'v>) -> Filter<'v> {
        let mut resolver = Resolver { context, locals, tests: Vec::new() };
        let first = resolver.condition(condition, Next::Keep, Next::Drop, 0);
        Filter { tests: resolver.tests, first }
    }

    /// Goes on through `items` as long as it can tell that they are dropped. Gives how many were, and whether it could
    /// also tell that the next is kept. It spends the steps of the loop and the filter for just those.
    pub fn skip(&self, evaluator: &Evaluator, items: &'v [Value]) -> (usize, bool) {
        for (index, item) in items.iter().enumerate() {
            match self.keeps(item).filter(|(_, steps)| evaluator.spend_within_slice(steps + 1)) {
                Some((false, _)) => {}
                known => return (index, known.is_some()),
            }
        }
        (items.len(), false)
    }

    #[inline(always)]
    fn keeps(&self, item: &'v Value) -> Option<(bool, u64)> {
        let (mut next, mut steps) = (self.first, 0);
        loop {
            let test = match next {
                Next::Test(index) => &self.tests[index],
                Next::Keep => return Some((true, steps)),
                Next::Drop => return Some((false, steps)),
                Next::Unknown => return None,
            };
            let holds = match (test.left.of(item)?, &test.comparison) {
                (left, Some((op, right))) => compare(*op, left, right.of(item)?)?,
                (Value::Bool(truth), None) => *truth,
                _ => return None,
            };
            steps += test.steps;
            next = if holds { test.then } else { test.otherwise };
        }
    }
}

impl<'v> Operand<'v> {
    #[inline(always)]
    fn of(&self, item: &'v Value) -> Option<&'v Value> {
        match self {
            Operand::Field(slot) => field_of(item, |record| slot.find(record)),
            Operand::Fixed(value) => Some(value),
            Operand::Item => Some(item),
            Operand::Path(slots) => {
                slots.iter().try_fold(item, |base, slot| field_of(base, |record| slot.find(record)))
            }
        }
    }
}

impl<'v> Slot<'v> {
    #[inline(always)]
    fn find(&self, record: &'v Record) -> Option<&'v Value> {
        let (index, address) = self.last.get();
        match record.get_index(index) {
            Some((key, value)) if key.as_ptr().addr() == address => Some(value),
            _ => self.search(record),
        }
    }

    #[cold]
    fn search(&self, record: &'v Record) -> Option<&'v Value> {
        let index = record.get_index_of(self.name)?;
        let (key, value) = record.get_index(index)?;
        self.last.set((index, key.as_ptr().addr()));
        Some(value)
    }
}

/// Only for values that cannot fail to compare, and take no steps for their size.
#[inline(always)]
fn compare(op: BinaryOp, left: &Value, right: &Value) -> Option<bool> {
    let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
    let order = match (left, right) {
        (Value::String(left), Value::String(right)) if left.len() < BYTES_A_STEP => match is_equality {
            true => return Some(same_text(left, right) == (op == BinaryOp::Equal)),
            false => left.cmp(right),
        },
        (Value::Int(left), Value::Int(right)) => left.cmp(right),
        (Value::Int(_) | Value::Float(_) | Value::Duration(_) | Value::Time(_), right) if !right.is_null() => {
            crate::operators::compare(left, right).ok()?
        }
        (Value::Bool(left), Value::Bool(right)) if is_equality => left.cmp(right),
        (Value::Null, _) | (_, Value::Null) if is_equality => left.is_null().cmp(&right.is_null()),
        _ => return None,
    };
    Some(match op {
        BinaryOp::Equal => order.is_eq(),
        BinaryOp::NotEqual => order.is_ne(),
        BinaryOp::Less => order.is_lt(),
        BinaryOp::LessOrEqual => order.is_le(),
        BinaryOp::Greater => order.is_gt(),
        _ => order.is_ge(),
    })
}

struct Resolver<'v> {
    context: &'v EvalContext<'v>,
    locals: &'v Locals<'v>,
    tests: Vec<Test<'v>>,
}

impl<'v> Resolver<'v> {
    /// Adds the tests of `expr`, and gives the one that it begins with.
    fn condition(&mut self, expr: &'v Expr, then: Next, otherwise: Next, depth: u32) -> Next {
        let first = match expr {
            _ if depth > MAX_DEPTH => Next::Unknown,
            Expr::Unary(UnaryOp::Not, operand) => self.condition(operand, otherwise, then, depth + 1),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let right = self.condition(right, then, otherwise, depth + 1);
                let (then, otherwise) = if *op == BinaryOp::And { (right, otherwise) } else { (then, right) };
                self.condition(left, then, otherwise, depth + 1)
            }
            _ => {
                let Some(test) = self.test(expr, then, otherwise) else { return Next::Unknown };
                self.tests.push(test);
                return Next::Test(self.tests.len() - 1);
            }
        };
        if let Next::Test(index) = first {
            self.tests[index].steps += 1;
        }
        first
    }

    fn test(&self, expr: &'v Expr, then: Next, otherwise: Next) -> Option<Test<'v>> {
        let Expr::Binary(op, left, right) = expr else {
            return self.operand(expr).map(|(left, steps)| Test { left, comparison: None, steps, then, otherwise });
        };
        let own_steps = match op {
            BinaryOp::Equal | BinaryOp::NotEqual => 2,
            BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::Greater | BinaryOp::GreaterOrEqual => 1,
            _ => return None,
        };
        let ((left, left_steps), (right, right_steps)) = (self.operand(left)?, self.operand(right)?);
        Some(Test {
            left,
            comparison: Some((*op, right)),
            steps: own_steps + left_steps + right_steps,
            then,
            otherwise,
        })
    }

    fn operand(&self, mut expr: &'v Expr) -> Option<(Operand<'v>, u64)> {
        if let Some((value, steps)) = self.context.find(expr, self.locals, 0) {
            return Some((Operand::Fixed(value), steps));
        }
        let mut slots = Vec::new();
        while let Expr::Field(base, name) = expr {
            slots.push(Slot { name, last: Cell::default() });
            expr = base;
        }
        slots.reverse();
        let steps = slots.len() as u64 + 1;
        let operand = match slots.len() {
            0 => Operand::Item,
            1 => Operand::Field(slots.remove(0)),
            _ => Operand::Path(slots),
        };
        matches!(expr, Expr::Local(index) if *index as usize == self.locals.count()).then_some((operand, steps))
    }
}
