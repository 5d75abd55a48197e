//! The type system: what a type is made of, whether one fits another, and what two have in common.
//!
//! A named type never stands for `null`: where its definition is optional, each use of it is wrapped in `Optional`.

mod fill;
mod fit;
mod join;
pub(crate) mod sql;
mod test;
pub(crate) mod written;

use flow_ir::{Field, Key, Name, Type};
use rustc_hash::FxHashSet;

use crate::db::{Db, ItemId};
pub(crate) use fill::filled;
pub(crate) use fit::{Fit, Misfit, Problem, fit};
pub(crate) use join::{either, join, loosen, widen};
pub(crate) use test::{Passes, meet, passes};

/// The most parts in an inferred type. `let` values that each hold the last one twice would double it each time.
pub(crate) const MAX_PARTS: usize = 10_000;

/// Follows names to the type that they stand for.
pub(crate) fn shape<'a>(db: &'a dyn Db, mut ty: &'a Type) -> &'a Type {
    while let Type::Named(key) = ty {
        ty = &written::definition(db, ItemId::from_key(db, key)).ty;
    }
    ty
}

/// The shapes that a value of the type can have, leaving out `null`. A union gives its cases, flattened.
pub(crate) fn cases<'a>(db: &'a dyn Db, ty: &'a Type) -> Vec<&'a Type> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![ty];
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Named(key) if seen.insert(key) => pending.push(shape(db, ty)),
            Type::Optional(inner) => pending.push(inner),
            Type::Union(inner) => pending.extend(inner.iter().rev()),
            Type::Named(_) | Type::Null | Type::Never => {}
            other => found.push(other),
        }
    }
    found
}

/// As [`cases`], but a case that has a name keeps it.
pub(crate) fn members<'a>(db: &'a dyn Db, ty: &'a Type) -> Vec<&'a Type> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![ty];
    while let Some(ty) = pending.pop() {
        match (ty, shape(db, ty)) {
            (Type::Named(key), _) if !seen.insert(key) => {}
            (_, Type::Optional(inner)) => pending.push(inner),
            (_, Type::Union(inner)) => pending.extend(inner.iter().rev()),
            (_, Type::Null | Type::Never) => {}
            _ => found.push(ty),
        }
    }
    found
}

/// Whether it is a record, or a union of records that all have the same fields.
pub(crate) fn has_fixed_fields(db: &dyn Db, ty: &Type) -> bool {
    let all = cases(db, ty);
    let [Type::Record(first), others @ ..] = all.as_slice() else { return false };
    others.iter().all(|case| match case {
        Type::Record(fields) => fields.len() == first.len() && fields.iter().all(|it| field(first, &it.name).is_some()),
        _ => false,
    })
}

/// The strings of a type that is a union of string literals.
pub(crate) fn choices(db: &dyn Db, ty: &Type) -> Option<Vec<Name>> {
    let literal = |case: &&Type| if let Type::StringLiteral(text) = case { Some(text.clone()) } else { None };
    let distinct: indexmap::IndexSet<Name> = cases(db, ty).iter().map(literal).collect::<Option<_>>()?;
    (!distinct.is_empty()).then(|| distinct.into_iter().collect())
}

/// Whether `test` holds for the type or for any part of it.
pub(crate) fn holds(db: &dyn Db, ty: &Type, test: fn(&Type) -> bool) -> bool {
    if !matches!(ty, Type::Named(_)) && ty.parts().next().is_none() {
        return test(ty);
    }
    let mut seen: FxHashSet<&Key> = FxHashSet::default();
    let mut pending = vec![ty];
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Named(key) if seen.insert(key) => pending.push(shape(db, ty)),
            _ if test(ty) => return true,
            _ => pending.extend(ty.parts()),
        }
    }
    false
}

pub(crate) fn holds_secret(db: &dyn Db, ty: &Type) -> bool {
    holds(db, ty, |part| matches!(part, Type::Secret | Type::SecretJson))
}

/// Whether `null` is among the type's own values, as it is among JSON's.
pub(crate) fn admits_null(db: &dyn Db, ty: &Type) -> bool {
    cases(db, ty).iter().any(|case| matches!(case, Type::Json | Type::SecretJson | Type::Param | Type::Any))
}

/// Whether `null` may be given where the type is wanted.
pub(crate) fn takes_null(db: &dyn Db, ty: &Type) -> bool {
    matches!(ty, Type::Optional(_) | Type::Null)
        || cases(db, ty).iter().any(|case| matches!(case, Type::Json | Type::SecretJson | Type::Any))
}

/// Whether some value that is not `null` may have both types. Lists and records are not looked into deeply.
pub(crate) fn overlap(db: &dyn Db, a: &Type, b: &Type) -> bool {
    fn within(db: &dyn Db, a: &Type, b: &Type, depth: usize) -> bool {
        let (left, right) = (cases(db, a), cases(db, b));
        let parts = |a: &Type, b: &Type| depth == 0 || within(db, a, b, depth - 1);
        let pair = |a: &Type, b: &Type| match (a, b) {
            (Type::StringLiteral(a), Type::StringLiteral(b)) => a == b,
            (Type::BoolLiteral(_), Type::BoolLiteral(_)) => true,
            (Type::List(a), Type::List(b)) | (Type::Map(a), Type::Map(b)) => parts(a, b),
            (Type::Record(_) | Type::Map(_), Type::Record(_) | Type::Map(_)) => true,
            _ if admits_null(db, a) || admits_null(db, b) => true,
            _ => class(db, a).is_number() && class(db, b).is_number() || fit(db, a, b).is_ok() || fit(db, b, a).is_ok(),
        };
        left.is_empty() || right.is_empty() || left.iter().any(|a| right.iter().any(|b| pair(a, b)))
    }
    within(db, a, b, 1)
}

pub(crate) fn is_too_large(ty: &Type) -> bool {
    let mut pending = vec![(ty, 0)];
    for _ in 0..MAX_PARTS {
        let Some((ty, depth)) = pending.pop() else { return false };
        if depth > flow_grammar::MAX_NESTING {
            return true;
        }
        pending.extend(ty.parts().map(|part| (part, depth + 1)));
    }
    true
}

pub(crate) fn field<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    fields.iter().find(|field| *field.name == *name)
}

/// What operators and functions need to know of a type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Class {
    /// `Any` or `Never`: whatever is computed from it is the same.
    Vague(Type),
    Bool,
    Int,
    Float,
    String,
    Duration,
    Time,
    List(Type),
    Map(Type),
    Other,
}

impl Class {
    pub fn is_number(&self) -> bool {
        matches!(self, Class::Int | Class::Float)
    }

    pub fn is_ordered(&self) -> bool {
        matches!(self, Class::Int | Class::Float | Class::String | Class::Duration | Class::Time | Class::Vague(_))
    }
}

pub(crate) fn class(db: &dyn Db, ty: &Type) -> Class {
    let of = |case: &Type| match case {
        Type::Any => Class::Vague(Type::Any),
        Type::Bool | Type::BoolLiteral(_) => Class::Bool,
        Type::Int(_) | Type::IntLiteral(_) => Class::Int,
        Type::Float(_) => Class::Float,
        Type::String | Type::StringLiteral(_) => Class::String,
        Type::Duration => Class::Duration,
        Type::Time => Class::Time,
        Type::List(item) => Class::List((**item).clone()),
        Type::Map(item) => Class::Map((**item).clone()),
        _ => Class::Other,
    };
    let merge = |a: Class, b: Class| match (a, b) {
        (Class::Vague(ty), _) | (_, Class::Vague(ty)) => Class::Vague(ty),
        (Class::List(a), Class::List(b)) => Class::List(join(db, [a, b])),
        (Class::Map(a), Class::Map(b)) => Class::Map(join(db, [a, b])),
        (a, b) if a == b => a,
        (a, b) if a.is_number() && b.is_number() => Class::Float,
        _ => Class::Other,
    };
    cases(db, ty).into_iter().map(of).reduce(merge).unwrap_or(Class::Vague(Type::Never))
}

/// The type in backticks, shortened if it is long.
pub(crate) fn shown(ty: &Type) -> String {
    const MAX_CHARS: usize = 90;
    format!("`{}`", shortened(ty, MAX_CHARS))
}

pub(crate) fn shortened(ty: &Type, most: usize) -> String {
    let text = ty.to_string();
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{} …", text[..end].rsplit_once(' ').map_or(&text[..end], |(whole, _)| whole)),
        None => text,
    }
}
