//! Gives a value the narrower type that the tests around it prove. `evidence.rs` keeps those tests.
//!
//! Ruling out the cases of a union leaves the value as it is. Where an `is` has looked inside a case, as in `json`, the
//! value is read through a cast that cannot fail, which is called a view. It remembers the type of what it reads, so
//! that a further test sees the whole value.

use std::sync::Arc;

use flow_ir::{Expr, Field, Type};

use super::access::field_type;
use super::evidence::{Evidence, MAX_CASES, Reasoner};
use super::value_ids::ValueId;
use super::{Checker, Typed};
use crate::logic::Condition;
use crate::types::{self, Passes};

/// The most narrowed types of one item whose wider types are kept.
const MAX_REMEMBERED: usize = 1000;

pub(super) struct Narrowing {
    pub evidence: Evidence,
    /// Stands in for the context in code that is never evaluated: what could last hold on the way there.
    pub last_possible: Condition,
    /// Types that narrowing gave, each with the type that it came from.
    pub wider: Vec<(Type, Type)>,
}

impl Narrowing {
    pub fn new() -> Narrowing {
        Narrowing { evidence: Evidence::default(), last_possible: Condition::ALWAYS, wider: Vec::new() }
    }

    pub fn remember(&mut self, narrow: &Type, wide: &Type) {
        let (narrow, wide) = (narrow.required(), wide.required());
        if let (Type::List(narrow), Type::List(wide)) | (Type::Map(narrow), Type::Map(wide)) = (narrow, wide) {
            return self.remember(narrow, wide);
        }
        let is_known = |(a, b): &(Type, Type)| a == narrow && b == wide;
        if narrow != wide && self.wider.len() < MAX_REMEMBERED && !self.wider.iter().any(is_known) {
            self.wider.push((narrow.clone(), wide.clone()));
        }
    }
}

impl Typed {
    /// Reads the value as a `ty`, which it is known to be.
    pub(super) fn viewed_as(self, ty: Type) -> Typed {
        let expr = Expr::Cast(Box::new(self.expr), ty.clone().optional());
        Typed { expr, ty, view: Some(self.ty), ..self }
    }

    /// The value without its view, and the type that the view casts to.
    pub(super) fn split_view(self) -> (Typed, Option<Type>) {
        match (self.expr, self.view) {
            (Expr::Cast(expr, target), Some(ty)) => {
                (Typed { expr: *expr, ty, view: None, ..self }, Some(target.required().clone()))
            }
            (expr, _) => (Typed { expr, view: None, ..self }, None),
        }
    }
}

impl Checker<'_> {
    /// Narrowing has a budget of its own, so that it never costs a proof that a node has run.
    pub(super) fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.logic.swap_budgets();
        let done = work(self);
        self.logic.swap_budgets();
        done
    }

    pub(super) fn allows(&mut self, id: ValueId, case: &Type) -> Condition {
        let (db, evidence, ids) = (self.db, &self.narrowing.evidence, &self.value_ids);
        Reasoner { db, evidence, ids, logic: &mut self.logic }.allows(id, case)
    }

    pub(super) fn possible_context(&self) -> Condition {
        if self.context == Condition::NEVER { self.narrowing.last_possible } else { self.context }
    }

    /// Whether the two never hold together here.
    fn rules_out(&mut self, a: Condition, b: Condition) -> bool {
        let (context, both) = (self.possible_context(), self.logic.and(a, b));
        let proved = self.logic.excludes(context, both);
        self.note_narrowing(!both, proved);
        proved
    }

    /// The value's id, if it has been tested. With `may_narrow`, a `let` that reads it is checked again after a new test.
    fn tested_id(&mut self, expr: &Expr, may_narrow: impl FnOnce(&Self) -> bool) -> Option<ValueId> {
        let in_let = self.lets.is_checking();
        if self.narrowing.evidence.is_empty() && !in_let || in_let && self.lets.has_rechecked_often() {
            return None;
        }
        let id = self.value_id(expr);
        if in_let && may_narrow(self) {
            self.note_read(id);
        }
        (self.narrowing.evidence.version(id) > 0).then_some(id)
    }

    /// The value with only the cases that it can have here.
    pub(super) fn narrowed(&mut self, value: Typed) -> Typed {
        if value.is_error() || value.ty == Type::Never {
            return value;
        }
        let is_viewed = value.view.is_some();
        let (mut value, mut target) = value.split_view();
        let may_narrow = |this: &Self| {
            is_viewed || types::cases(this.db, &value.ty).len() > 1 || types::admits_null(this.db, &value.ty)
        };
        let mut failed = Vec::new();
        if let Some(id) = self.tested_id(&value.expr, may_narrow) {
            self.aside(|this| {
                value.ty = this.possible_cases(id, &value.ty, value.present);
                if this.narrowing.evidence.tests(id).iter().any(|test| test.written.is_some()) {
                    // A view's own `present` already says when it is not `null`.
                    let not_null = if is_viewed { value.present } else { this.not_null(&value) };
                    if let Some(proved) = this.proved_type(id, &value.ty, not_null) {
                        let both = target.as_ref().map(|earlier| types::meet(this.db, earlier, &proved));
                        (target, value.present) = (Some(both.unwrap_or(proved).required().clone()), not_null);
                    }
                    if target.is_some() {
                        failed = this.failed_types(id, not_null);
                    }
                }
            });
        }
        let Some(target) = target else { return value };
        let db = self.db;
        let has_failed = |case: &&Type| failed.iter().any(|ty| types::cases(db, ty).contains(&types::shape(db, case)));
        let all = types::members(db, &target);
        let left: Vec<Type> = all.iter().copied().filter(|case| !has_failed(case)).cloned().collect();
        let ty = if left.is_empty() || left.len() == all.len() { target.clone() } else { Type::union(&left) };
        let mut view = Typed { ty, ..value.viewed_as(target) };
        if let Some(id) = self.tested_id(&view.expr, |_| true) {
            view.ty = self.aside(|this| this.possible_cases(id, &view.ty, view.present));
        }
        view
    }

    /// Where no case is possible the value is never read, and the type stays.
    fn possible_cases(&mut self, id: ValueId, ty: &Type, present: Condition) -> Type {
        let all = types::members(self.db, ty);
        if !(2..=MAX_CASES).contains(&all.len()) {
            return ty.clone();
        }
        let mut left = Vec::new();
        for &case in &all {
            let allowed = self.allows(id, case);
            if !self.rules_out(present, allowed) {
                left.push(case.clone());
            }
        }
        if left.is_empty() || left.len() == all.len() {
            return ty.clone();
        }
        let narrow = Type::union(&left);
        self.narrowing.remember(&narrow, ty);
        narrow
    }

    /// When a field of a union is there. A test in a case that always has the field says nothing of `present`, so each
    /// case that may lack it is looked at alone.
    pub(super) fn present_in_cases(
        &mut self,
        holder: &Expr,
        ty: &Type,
        name: &str,
        reached: Condition,
        present: Condition,
    ) -> Condition {
        let db = self.db;
        let all = types::members(db, ty);
        if present == reached || !(2..=MAX_CASES).contains(&all.len()) {
            return present;
        }
        let is_sure =
            |case: &Type| field_type(db, case, name).is_some_and(|ty| !matches!(ty, Type::Optional(_) | Type::Null));
        let unsure: Vec<&Type> = all.iter().copied().filter(|case| !is_sure(case)).collect();
        let Some(id) = self.tested_id(holder, |_| true).filter(|_| unsure.len() < all.len()) else { return present };
        self.aside(|this| {
            let absent = this.logic.and(reached, !present);
            let is_proved = !this.rules_out(absent, Condition::ALWAYS)
                && unsure.into_iter().all(|case| {
                    let allowed = this.allows(id, case);
                    this.rules_out(absent, allowed)
                });
            if is_proved { reached } else { present }
        })
    }

    fn type_tests(&self, id: ValueId) -> Vec<(Type, Condition)> {
        let written = self.narrowing.evidence.tests(id).iter().filter(|test| test.written.is_some());
        written.map(|test| (test.ty.required().clone(), test.passed)).collect()
    }

    fn failed_types(&mut self, id: ValueId, not_null: Condition) -> Vec<Type> {
        let failed = self.type_tests(id).into_iter().filter(|(_, passed)| self.rules_out(not_null, *passed));
        failed.map(|(ty, _)| ty).collect()
    }

    /// The type that the `is` tests prove, if they say more than which cases of `ty` are possible.
    fn proved_type(&mut self, id: ValueId, ty: &Type, not_null: Condition) -> Option<Type> {
        let (db, tests) = (self.db, self.type_tests(id));
        let (mut proved, mut is_new) = (Vec::new(), false);
        for case in types::members(db, ty) {
            let mut open: Vec<&(Type, Condition)> =
                tests.iter().filter(|(tested, _)| types::passes(db, case, tested) == Passes::Maybe).collect();
            let allowed = self.allows(id, case);
            let here = self.logic.and(not_null, allowed);
            if self.rules_out(here, Condition::ALWAYS) {
                continue;
            }
            open.retain(|(_, passed)| !self.rules_out(here, *passed));
            let sure: Vec<&Type> =
                open.iter().filter(|(_, passed)| self.rules_out(here, !*passed)).map(|(ty, _)| ty).collect();
            let met = match sure.is_empty() {
                false => sure.into_iter().fold(case.clone(), |so_far, tested| types::meet(db, &so_far, tested)),
                true => self.one_of(here, open).map_or_else(|| case.clone(), |any| types::meet(db, case, &any)),
            };
            is_new |= met != *case;
            for member in types::members(db, &met) {
                if !proved.contains(member) {
                    proved.push(member.clone());
                }
            }
        }
        (is_new && !proved.is_empty()).then(|| Type::union(&proved))
    }

    /// The union of some of `tests`, if the value is sure to pass one of them, as after `x is A or x is B`.
    fn one_of(&mut self, here: Condition, mut tests: Vec<&(Type, Condition)>) -> Option<Type> {
        let mut covers = |tests: &[&(Type, Condition)]| {
            let any = tests.iter().fold(Condition::NEVER, |any, (_, passed)| self.logic.or(any, *passed));
            self.rules_out(here, !any)
        };
        if tests.len() < 2 || !covers(&tests) {
            return None;
        }
        for position in (0..tests.len()).rev() {
            let test = tests.remove(position);
            if !covers(&tests) {
                tests.insert(position, test);
            }
        }
        Some(Type::union(&Vec::from_iter(tests.into_iter().map(|(ty, _)| ty.clone()))))
    }

    /// A record that is used whole, with what has been proved of its fields.
    pub(super) fn with_narrowed_fields(&mut self, mut value: Typed) -> Typed {
        if matches!(types::shape(self.db, &value.ty), Type::Record(_))
            && let Some(id) = self.tested_id(&value.expr, |_| true)
        {
            let narrow = self.aside(|this| this.narrowed_fields(id, &value.ty, value.present));
            self.narrowing.remember(&narrow, &value.ty);
            value.ty = narrow;
        }
        value
    }

    fn narrowed_fields(&mut self, id: ValueId, ty: &Type, present: Condition) -> Type {
        let Type::Record(fields) = types::shape(self.db, ty) else { return ty.clone() };
        let mut narrow = fields.to_vec();
        for Field { name, ty, .. } in &mut narrow {
            let Some(id) = self.narrowing.evidence.tested_field(id, name) else { continue };
            let is_optional = matches!(ty, Type::Optional(_));
            let filled = self.value_ids.filled(id).filter(|_| is_optional);
            let has_value = self.logic.and(present, filled.unwrap_or(Condition::ALWAYS));
            let cases = self.possible_cases(id, ty.required(), has_value);
            let inner = flow_ir::with_stack(|| self.narrowed_fields(id, &cases, has_value));
            let is_sure = !is_optional || filled.is_some_and(|filled| self.rules_out(present, !filled));
            *ty = if is_sure { inner } else { inner.optional() };
        }
        if *narrow == **fields { ty.clone() } else { Type::record(narrow) }
    }

    /// The type of a value that has no expression here, where `condition` holds.
    pub(super) fn narrowed_type(&mut self, id: ValueId, ty: &Type, condition: Condition) -> Type {
        if self.narrowing.evidence.version(id) == 0 || matches!(ty, Type::Optional(_)) {
            return ty.clone();
        }
        self.aside(|this| {
            let cases = this.possible_cases(id, ty, condition);
            let narrow = this.narrowed_fields(id, &cases, condition);
            this.narrowing.remember(&narrow, ty);
            narrow
        })
    }

    /// A view drops the fields that its type does not name. This has them, for a value that is shown or compared.
    pub(super) fn with_all_fields(&self, value: Typed) -> Typed {
        let drops = value.view.is_some() && types::holds(self.db, &value.ty, |part| matches!(part, Type::Record(_)));
        if drops { value.split_view().0 } else { value }
    }

    /// `ty` with the cases that narrowing may have taken from it. To test for one of those is needless, but no mistake.
    pub(super) fn unnarrowed(&self, ty: &Type) -> Type {
        if self.narrowing.wider.is_empty() {
            return ty.clone();
        }
        let inside = |part: &Type| flow_ir::with_stack(|| self.unnarrowed(part));
        let parts = match ty {
            Type::Optional(inner) => return inside(inner).optional(),
            Type::List(item) => Type::list(inside(item)),
            Type::Map(item) => Type::Map(Arc::new(inside(item))),
            Type::Record(fields) => Type::record(fields.iter().map(|it| Field { ty: inside(&it.ty), ..it.clone() })),
            other => other.clone(),
        };
        self.with_cases_of(parts, ty)
    }

    /// As [`Checker::unnarrowed`], but not inside lists and records.
    pub(super) fn with_lost_cases(&self, ty: &Type) -> Type {
        self.with_cases_of(ty.clone(), ty)
    }

    fn with_cases_of(&self, mut all: Type, ty: &Type) -> Type {
        let db = self.db;
        let mut own = types::cases(db, ty);
        // A later entry may narrow an earlier one further.
        for (narrow, wide) in self.narrowing.wider.iter().rev() {
            if types::cases(db, narrow).iter().any(|case| own.contains(case)) {
                all = if types::fit(db, &all, wide).is_ok() {
                    wide.clone()
                } else {
                    types::join(db, [all, wide.clone()])
                };
                let more: Vec<&Type> = types::cases(db, wide).into_iter().filter(|it| !own.contains(it)).collect();
                own.extend(more);
            }
        }
        all
    }
}
