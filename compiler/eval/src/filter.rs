//! A comprehension's filter, resolved once for a long list: comparisons of the item's fields, joined by jumps.
//!
//! Like `peek`, it changes nothing. It counts the steps that computing would take, and leaves to the evaluator each
//! item for which it meets anything else.

use std::cell::Cell;

use flow_ir::{BinaryOp, Expr, Record, UnaryOp, Value, same_text};

use crate::peek::{MAX_DEPTH, field_of};
use crate::size::BYTES_A_STEP;
use crate::{EvalContext, Locals};

/// Each test goes through this many items at a time, so that their reads of memory overlap.
pub(super) const BATCH: usize = Items::BITS as usize;

/// Some items of a batch, with a bit for each.
type Items = u64;

/// Where an item goes next: to one of these ends, or to a test.
type Next = usize;
const KEEP: Next = 0;
const DROP: Next = 1;
const UNKNOWN: Next = 2;
const FIRST_TEST: Next = 3;

pub(super) struct Filter<'v> {
    /// Each leads only to those before it.
    tests: Vec<Test<'v>>,
    first: Next,
    /// The items at each [`Next`].
    waiting: Vec<Items>,
}

/// What the filter can tell of a batch.
pub(super) struct Verdicts {
    kept: Items,
    dropped: Items,
    /// Of each item, with the step of the loop.
    steps: [u32; BATCH],
}

impl Verdicts {
    pub const NONE: Verdicts = Verdicts { kept: 0, dropped: 0, steps: [0; BATCH] };

    /// Whether the item is kept, and the steps that it takes to find out.
    #[inline]
    pub fn of(&self, index: usize) -> Option<(bool, u64)> {
        let has = |items: Items| items >> index & 1 == 1;
        has(self.kept | self.dropped).then(|| (has(self.kept), self.steps[index].into()))
    }

    /// The steps of a full batch of which nothing is kept.
    pub fn all_dropped(&self) -> Option<u64> {
        (self.dropped == Items::MAX).then(|| self.steps.iter().map(|steps| u64::from(*steps)).sum())
    }
}

struct Test<'v> {
    left: Operand<'v>,
    /// Without one, `left` is a `bool`.
    comparison: Option<(BinaryOp, Operand<'v>)>,
    /// With those of each `and`, `or` and `not` that begins with this test.
    steps: u32,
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

/// A field's name, with its position in the last shape and that shape's address. The list outlives the filter, so no
/// other shape can come to have that address.
struct Slot<'v> {
    name: &'v str,
    last: Cell<(usize, usize)>,
}

impl<'v> Filter<'v> {
    /// `locals` are those around the comprehension.
    pub fn new(context: &'v EvalContext, condition: &'v Expr, locals: &'v Locals<'v>) -> Filter<'v> {
        let mut resolver = Resolver { context, locals, tests: Vec::new() };
        let first = resolver.condition(condition, KEEP, DROP, 0);
        Filter { waiting: vec![0; FIRST_TEST + resolver.tests.len()], tests: resolver.tests, first }
    }

    pub fn judge(&mut self, batch: &'v [Value], verdicts: &mut Verdicts) {
        self.waiting.fill(0);
        self.waiting[self.first] = Items::MAX >> (BATCH - batch.len());
        verdicts.steps.fill(1);
        for (index, test) in self.tests.iter().enumerate().rev() {
            let (items, steps) = (self.waiting[FIRST_TEST + index], &mut verdicts.steps);
            let truth = |value: &Value| if let Value::Bool(truth) = value { Some(*truth) } else { None };
            // The commonest two have loops of their own.
            let (holding, known) = match (&test.left, &test.comparison) {
                (Operand::Field(slot), None) => test.split(batch, items, steps, |item| truth(slot.of(item)?)),
                (Operand::Field(slot), Some((op, Operand::Fixed(right)))) => {
                    test.split(batch, items, steps, |item| compare(*op, slot.of(item)?, right))
                }
                (left, comparison) => test.split(batch, items, steps, |item| match comparison {
                    Some((op, right)) => compare(*op, left.of(item)?, right.of(item)?),
                    None => truth(left.of(item)?),
                }),
            };
            self.waiting[test.then] |= holding;
            self.waiting[test.otherwise] |= known & !holding;
        }
        (verdicts.kept, verdicts.dropped) = (self.waiting[KEEP], self.waiting[DROP]);
    }
}

impl Test<'_> {
    /// The items for which it holds, and all for which that is known.
    #[inline(never)]
    fn split<'v>(
        &self,
        batch: &'v [Value],
        items: Items,
        steps: &mut [u32; BATCH],
        holds: impl Fn(&'v Value) -> Option<bool>,
    ) -> (Items, Items) {
        let (mut left, mut holding, mut known) = (items, 0, items);
        while left != 0 {
            let index = left.trailing_zeros() as usize;
            left &= left - 1;
            steps[index] += self.steps;
            match holds(&batch[index]) {
                Some(holds) => holding |= Items::from(holds) << index,
                None => known &= !(1 << index),
            }
        }
        (holding, known)
    }
}

impl<'v> Operand<'v> {
    #[inline(always)]
    fn of(&self, item: &'v Value) -> Option<&'v Value> {
        match self {
            Operand::Field(slot) => slot.of(item),
            Operand::Fixed(value) => Some(value),
            Operand::Item => Some(item),
            Operand::Path(slots) => slots.iter().try_fold(item, |base, slot| slot.of(base)),
        }
    }
}

impl<'v> Slot<'v> {
    #[inline(always)]
    fn of(&self, base: &'v Value) -> Option<&'v Value> {
        field_of(base, |record| self.find(record))
    }

    #[inline(always)]
    fn find(&self, record: &'v Record) -> Option<&'v Value> {
        let (index, address) = self.last.get();
        match record.values().as_slice().get(index) {
            Some(value) if record.shape_address() == address => Some(value),
            _ => self.search(record),
        }
    }

    #[cold]
    fn search(&self, record: &'v Record) -> Option<&'v Value> {
        let index = record.get_index_of(self.name)?;
        self.last.set((index, record.shape_address()));
        Some(&record[index])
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
            _ if depth > MAX_DEPTH => UNKNOWN,
            Expr::Unary(UnaryOp::Not, operand) => self.condition(operand, otherwise, then, depth + 1),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let right = self.condition(right, then, otherwise, depth + 1);
                let (then, otherwise) = if *op == BinaryOp::And { (right, otherwise) } else { (then, right) };
                self.condition(left, then, otherwise, depth + 1)
            }
            _ => {
                let Some(test) = self.test(expr, then, otherwise) else { return UNKNOWN };
                self.tests.push(test);
                return FIRST_TEST + self.tests.len() - 1;
            }
        };
        if let Some(index) = first.checked_sub(FIRST_TEST) {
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

    fn operand(&self, mut expr: &'v Expr) -> Option<(Operand<'v>, u32)> {
        if let Some((value, steps)) = self.context.find(expr, self.locals, 0) {
            return Some((Operand::Fixed(value), steps as u32));
        }
        let mut slots = Vec::new();
        while let Expr::Field(base, name) = expr {
            slots.push(Slot { name, last: Cell::default() });
            expr = base;
        }
        slots.reverse();
        let steps = slots.len() as u32 + 1;
        let operand = match slots.len() {
            0 => Operand::Item,
            1 => Operand::Field(slots.remove(0)),
            _ => Operand::Path(slots),
        };
        matches!(expr, Expr::Local(index) if *index as usize == self.locals.count()).then_some((operand, steps))
    }
}
