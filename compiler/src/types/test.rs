//! What `value is T` gives for the values of a type. This follows the evaluator's validation, and not [`super::fit`]:
//! `2.0` is an `int`, and the text `"30s"` is a `duration`.

use std::sync::Arc;

use flow_ir::Type;

use super::{Fit, MAX_PARTS, cases, field, fit, holds, members, shape};
use crate::db::Db;

/// Two recursive types could be followed for ever.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Passes {
    Never,
    Maybe,
    Always,
}

impl Passes {
    fn of(always: bool) -> Passes {
        if always { Passes::Always } else { Passes::Never }
    }
}

/// Whether a value of the type `found` is a `tested`. `Maybe` is never wrong.
pub(crate) fn passes(db: &dyn Db, found: &Type, tested: &Type) -> Passes {
    Comparison { db, steps_left: MAX_PARTS }.passes(found, tested, 0)
}

/// A type that takes every value that is both an `a` and a `b`, and keeps the fields of both.
pub(crate) fn meet(db: &dyn Db, a: &Type, b: &Type) -> Type {
    Comparison { db, steps_left: MAX_PARTS }.meet(a, b, 0)
}

fn is_nullable(ty: &Type) -> bool {
    matches!(ty, Type::Optional(_) | Type::Null)
}

fn may_be_null(db: &dyn Db, ty: &Type) -> bool {
    is_nullable(ty) || super::admits_null(db, ty)
}

/// It says nothing of a value's shape.
fn is_open(ty: &Type) -> bool {
    matches!(ty, Type::Json | Type::SecretJson | Type::Param | Type::Any)
}

fn in_range<N: PartialOrd + Copy>(found: Option<(N, N)>, tested: Option<(N, N)>) -> Passes {
    match (found, tested) {
        (_, None) => Passes::Always,
        (Some((low, high)), Some((min, max))) if min <= low && high <= max => Passes::Always,
        (Some((low, high)), Some((min, max))) if high < min || max < low => Passes::Never,
        _ => Passes::Maybe,
    }
}

fn int_range(ty: &Type) -> Option<Option<(i64, i64)>> {
    match ty {
        Type::Int(range) => Some(*range),
        Type::IntLiteral(only) => Some(Some((*only, *only))),
        _ => None,
    }
}

struct Comparison<'db> {
    db: &'db dyn Db,
    steps_left: usize,
}

impl Comparison<'_> {
    fn is_spent(&mut self, depth: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left == 0 || depth > MAX_DEPTH
    }

    fn passes(&mut self, found: &Type, tested: &Type, depth: usize) -> Passes {
        if found == tested && *found != Type::Any {
            return Passes::Always;
        }
        if self.is_spent(depth) {
            return Passes::Maybe;
        }
        let (db, options) = (self.db, cases(self.db, tested));
        let null = match is_nullable(tested) || options.contains(&&Type::Json) {
            false if options.iter().any(|option| is_open(option)) => Passes::Maybe,
            takes_null => Passes::of(takes_null),
        };
        let each = cases(db, found).into_iter().map(|case| {
            let best = options.iter().map(|option| self.case_passes(case, option, depth)).max();
            // JSON may be `null` too.
            let best = best.unwrap_or(Passes::Never);
            if is_open(case) && best != null { Passes::Maybe } else { best }
        });
        let all = each.chain(is_nullable(found).then_some(null));
        all.reduce(|a, b| if a == b { a } else { Passes::Maybe }).unwrap_or(Passes::Maybe)
    }

    fn case_passes(&mut self, found: &Type, tested: &Type, depth: usize) -> Passes {
        let is_foreign = |part: &Type| {
            matches!(part, Type::File | Type::Resource(_) | Type::Secret) || is_open(part) && *part != Type::Json
        };
        match (found, tested) {
            (Type::Any, _) | (_, Type::Any) => Passes::Maybe,
            _ if found == tested => Passes::Always,
            (Type::File | Type::Resource(_), Type::Json) | (Type::Json, Type::File | Type::Resource(_)) => {
                Passes::Never
            }
            (_, Type::Json) if !holds(self.db, found, is_foreign) => Passes::Always,
            _ if is_open(found) || is_open(tested) => Passes::Maybe,
            (Type::StringLiteral(_), Type::String) | (Type::BoolLiteral(_), Type::Bool) => Passes::Always,
            (Type::String, Type::StringLiteral(_) | Type::Duration | Type::Time)
            | (Type::Bool, Type::BoolLiteral(_))
            | (Type::Float(_), Type::Int(_) | Type::IntLiteral(_))
            | (Type::Map(_), Type::Record(_)) => Passes::Maybe,
            (Type::StringLiteral(text), Type::Duration) if flow_ir::parse_duration(text).is_some() => Passes::Maybe,
            (Type::StringLiteral(text), Type::Time) if flow_ir::Time::parse(text).is_some() => Passes::Maybe,
            _ if let Some((found, tested)) = int_range(found).zip(int_range(tested)) => in_range(found, tested),
            (Type::Int(_) | Type::IntLiteral(_), Type::Float(range)) => in_range(None, *range),
            (Type::Float(found), Type::Float(tested)) => in_range(*found, *tested),
            (Type::Resource(found), Type::Resource(tested)) if found.fits(*tested) => Passes::Always,
            (Type::Resource(_), Type::Resource(_)) => Passes::Maybe,
            // An empty one passes, whatever its items would be.
            (Type::List(found), Type::List(tested)) | (Type::Map(found), Type::Map(tested)) => {
                self.passes(found, tested, depth + 1).max(Passes::Maybe)
            }
            (Type::Record(fields), Type::Map(item)) => {
                let each = fields.iter().map(|own| self.passes(&own.ty, item, depth + 1));
                each.min().unwrap_or(Passes::Always)
            }
            (Type::Record(given), Type::Record(fields)) => {
                let mut all = Passes::Always;
                for wanted in fields.iter() {
                    let found = field(given, &wanted.name).map_or(&Type::Null, |own| &own.ty);
                    all = all.min(self.passes(found, &wanted.ty, depth + 1));
                    if all == Passes::Never {
                        break;
                    }
                }
                all
            }
            _ => Passes::Never,
        }
    }

    /// Whether no value passes a test for both. It may have more fields than either names.
    fn are_disjoint(&mut self, a: &Type, b: &Type, depth: usize) -> bool {
        let db = self.db;
        if self.is_spent(depth) || may_be_null(db, a) && may_be_null(db, b) {
            return false;
        }
        let others = cases(db, b);
        cases(db, a).into_iter().all(|a| {
            others.iter().all(|b| match (a, *b) {
                (Type::Record(first), Type::Record(second)) => first.iter().any(|own| {
                    field(second, &own.name).is_some_and(|other| self.are_disjoint(&own.ty, &other.ty, depth + 1))
                }),
                _ => self.passes(a, b, depth) == Passes::Never && self.passes(b, a, depth) == Passes::Never,
            })
        })
    }

    /// Either side would do, so it may stop at any point.
    fn meet(&mut self, a: &Type, b: &Type, depth: usize) -> Type {
        let db = self.db;
        if a == b || *b == Type::Any || is_open(shape(db, a.required())) || self.is_spent(depth) {
            return b.clone();
        }
        if is_open(shape(db, b.required())) {
            return a.clone();
        }
        let mut both = Vec::new();
        for first in members(db, a) {
            for second in members(db, b) {
                let met = (!self.are_disjoint(first, second, depth)).then(|| self.meet_cases(first, second, depth));
                let new = met.filter(|met| !both.contains(met));
                both.extend(new);
            }
        }
        match (Type::union(&both), may_be_null(db, a) && may_be_null(db, b)) {
            (Type::Never, false) => b.clone(),
            (met, true) => met.optional(),
            (met, false) => met,
        }
    }

    fn meet_cases(&mut self, a: &Type, b: &Type, depth: usize) -> Type {
        match (shape(self.db, a), shape(self.db, b)) {
            (first, second) if first == second || is_open(first) => b.clone(),
            (_, second) if is_open(second) => a.clone(),
            (Type::List(a), Type::List(b)) => Type::list(self.meet(a, b, depth + 1)),
            (Type::Map(a), Type::Map(b)) => Type::Map(Arc::new(self.meet(a, b, depth + 1))),
            (Type::Record(first), Type::Record(second)) => {
                let mut fields = first.to_vec();
                for other in second.iter() {
                    match fields.iter_mut().find(|own| own.name == other.name) {
                        Some(own) => own.ty = self.meet(&own.ty, &other.ty, depth + 1),
                        None => fields.push(other.clone()),
                    }
                }
                if *fields == **second { b.clone() } else { Type::record(fields) }
            }
            _ if matches!(fit(self.db, a, b), Ok(Fit::Same)) => a.clone(),
            _ => b.clone(),
        }
    }
}
