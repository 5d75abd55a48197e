//! Comprehensions.

use std::borrow::Cow;
use std::sync::Arc;

use flow_ir::{Expr, Value};

use crate::filter::{BATCH, Filter, Verdicts};
use crate::{EvalContext, Locals, Res, Size, Step, lists};

impl EvalContext<'_> {
    pub(super) fn comprehension(&self, list: &Expr, filter: Option<&Expr>, item: &Expr, locals: &Locals) -> Res<Value> {
        match (self.walked(list, locals)?, filter) {
            (list, Some(filter)) => self.filtered(lists::items(&list)?, filter, item, locals),
            (Cow::Owned(Value::List(items)), None) if Arc::strong_count(&items) == 1 => {
                self.mapped_in_place(Arc::unwrap_or_clone(items), item, locals)
            }
            (list, None) => {
                let (items, mut result) = (lists::items(&list)?, self.evaluator.new_list());
                result.reserve(items.len());
                for next in items {
                    self.evaluator.spend(1)?;
                    result.push(self.part(|| result.next_step(), item, &locals.with(next))?)?;
                }
                Ok(result.finish())
            }
        }
    }

    /// For a list that nothing else holds, such as a `range`.
    fn mapped_in_place(&self, mut items: Vec<Value>, item: &Expr, locals: &Locals) -> Res<Value> {
        let mut size = Size::EMPTY;
        for (index, next) in items.iter_mut().enumerate() {
            self.evaluator.spend(1)?;
            *next = self.part(|| Step::Index(index), item, &locals.with(next))?;
            size.hold(self.evaluator.sizes.of(next))?;
        }
        Ok(Value::List(items.into()))
    }

    fn filtered(&self, items: &[Value], filter: &Expr, item: &Expr, locals: &Locals) -> Res<Value> {
        let (mut result, mut resolved, mut verdicts) = (self.evaluator.new_list(), None, Verdicts::NONE);
        for (number, batch) in items.chunks(BATCH).enumerate() {
            // The first batch is computed, which mostly works out the `let` values that the filter reads.
            if number > 0 {
                resolved.get_or_insert_with(|| Filter::new(self, filter, locals)).judge(batch, &mut verdicts);
                if verdicts.all_dropped().is_some_and(|steps| self.evaluator.spend_within_slice(steps)) {
                    continue;
                }
            }
            for (index, next) in batch.iter().enumerate() {
                let is_kept = match verdicts.of(index) {
                    Some((is_kept, steps)) if self.evaluator.spend_within_slice(steps) => is_kept,
                    _ => {
                        self.evaluator.spend(1)?;
                        self.holds(filter, &locals.with(next))?
                    }
                };
                if is_kept {
                    result.push(self.part(|| result.next_step(), item, &locals.with(next))?)?;
                }
            }
        }
        Ok(result.finish())
    }
}
