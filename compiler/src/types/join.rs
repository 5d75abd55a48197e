//! The type that covers several others, as for the arms of an `if` or the items of a list.

use std::sync::Arc;

use flow_ir::{Field, Type};

use super::{Fit, cases, field, fit, shape};
use crate::db::Db;

/// Past this many cases, literals are widened and the rest are no longer compared, which keeps a long list linear.
const MAX_COMPARED_CASES: usize = 64;

/// No value needs converting to have the joined type. So an `int` and a `float` stay two cases.
pub(crate) fn join(db: &dyn Db, types: impl IntoIterator<Item = Type>) -> Type {
    join_all(db, &mut types.into_iter(), false)
}

/// As [`join`], for the arms of a choice. Records with different tags stay apart even if they differ only in literals.
pub(crate) fn either(db: &dyn Db, a: Type, b: Type) -> Type {
    join_all(db, &mut [a, b].into_iter(), true)
}

fn join_all(db: &dyn Db, types: &mut dyn Iterator<Item = Type>, is_exact: bool) -> Type {
    let mut cases: Vec<Type> = Vec::new();
    let mut nullable = false;
    for ty in types {
        nullable |= matches!(ty, Type::Optional(_) | Type::Null);
        match ty.required() {
            Type::Any => return Type::Any,
            Type::Null | Type::Never => {}
            Type::Union(inner) => inner.iter().for_each(|case| add(db, &mut cases, case, true)),
            case => add(db, &mut cases, case, is_exact),
        }
    }
    let joined = Type::union(&cases);
    if nullable { joined.optional() } else { joined }
}

fn add(db: &dyn Db, cases: &mut Vec<Type>, case: &Type, is_exact: bool) {
    let case = if cases.len() < MAX_COMPARED_CASES { case.clone() } else { widen(db, case) };
    let compared = cases.iter().take(MAX_COMPARED_CASES + 1);
    match compared.enumerate().find_map(|(position, known)| Some((position, merge(db, known, &case, is_exact)?))) {
        Some((position, merged)) if merged == cases[position] => {}
        Some((position, merged)) => {
            cases.retain(|other| !matches!(fit(db, other, &merged), Ok(Fit::Same)));
            cases.insert(position.min(cases.len()), merged);
        }
        None => cases.push(case),
    }
}

/// Whether one record in place of the two would lose which tag goes with which fields.
fn are_told_apart(db: &dyn Db, pairs: &[(&Field, &Field)], is_exact: bool) -> bool {
    let is_tag = |(a, b): &(&Field, &Field)| {
        let (a, b) = (cases(db, &a.ty), cases(db, &b.ty));
        let are_literals = |all: &[&Type]| !all.is_empty() && all.iter().all(|case| case.is_literal());
        are_literals(&a) && are_literals(&b) && a.iter().all(|case| !b.contains(case))
    };
    match is_exact {
        true => pairs.iter().filter(|(a, b)| a.ty != b.ty).count() > 1 && pairs.iter().any(is_tag),
        false => pairs.iter().any(is_tag) && pairs.iter().any(|(a, b)| widen(db, &a.ty) != widen(db, &b.ty)),
    }
}

fn merge(db: &dyn Db, a: &Type, b: &Type, is_exact: bool) -> Option<Type> {
    match (a, b) {
        (Type::StringLiteral(x), Type::StringLiteral(y)) => (x == y).then(|| a.clone()),
        _ if matches!(fit(db, b, a), Ok(Fit::Same)) => Some(a.clone()),
        _ if matches!(fit(db, a, b), Ok(Fit::Same)) => Some(b.clone()),
        (Type::BoolLiteral(_), Type::BoolLiteral(_)) => Some(Type::Bool),
        (Type::Int(_), Type::Int(_)) => Some(Type::INT),
        (Type::Float(_), Type::Float(_)) => Some(Type::FLOAT),
        (Type::List(a), Type::List(b)) => Some(Type::list(join(db, [(**a).clone(), (**b).clone()]))),
        (Type::Map(a), Type::Map(b)) => Some(Type::Map(Arc::new(join(db, [(**a).clone(), (**b).clone()])))),
        (Type::Record(a), Type::Record(b)) if a.len() == b.len() => {
            let pairs: Vec<_> = a.iter().map(|own| Some((own, field(b, &own.name)?))).collect::<Option<_>>()?;
            if are_told_apart(db, &pairs, is_exact) {
                return None;
            }
            let both = |(own, other): (&Field, &Field)| Field {
                ty: join(db, [own.ty.clone(), other.ty.clone()]),
                ..own.clone()
            };
            Some(Type::record(pairs.into_iter().map(both)))
        }
        _ => None,
    }
}

/// Turns literal types into their base types, at every depth. Named types stay.
pub(crate) fn widen(db: &dyn Db, ty: &Type) -> Type {
    widen_with(db, ty, &Type::clone)
}

/// As [`widen`], and numbers lose their ranges.
pub(crate) fn loosen(db: &dyn Db, ty: &Type) -> Type {
    widen_with(db, ty, &|other| match shape(db, other) {
        Type::Int(Some(_)) => Type::INT,
        Type::Float(Some(_)) => Type::FLOAT,
        _ => other.clone(),
    })
}

fn widen_with(db: &dyn Db, ty: &Type, others: &dyn Fn(&Type) -> Type) -> Type {
    let widen = |part: &Type| widen_with(db, part, others);
    match ty {
        Type::StringLiteral(_) => Type::String,
        Type::IntLiteral(_) => Type::INT,
        Type::BoolLiteral(_) => Type::Bool,
        Type::List(item) => Type::list(widen(item)),
        Type::Map(item) => Type::Map(Arc::new(widen(item))),
        Type::Optional(inner) => widen(inner).optional(),
        Type::Union(cases) => join(db, cases.iter().map(widen)),
        Type::Record(fields) => Type::record(fields.iter().map(|f| Field { ty: widen(&f.ty), ..f.clone() })),
        other => others(other),
    }
}
