//! The type that covers several others, as for the arms of an `if` or the items of a list.

use std::sync::Arc;

use flow_ir::{Field, Type};

use super::{Fit, field, fit, shape};
use crate::db::Db;

/// Past this many cases, literals are widened and the rest are no longer compared, which keeps a long list linear.
const MAX_COMPARED_CASES: usize = 64;

/// No value needs converting to have the joined type. So an `int` and a `float` stay two cases.
pub(crate) fn join(db: &dyn Db, types: impl IntoIterator<Item = Type>) -> Type {
    let mut cases: Vec<Type> = Vec::new();
    let mut nullable = false;
    for ty in types {
        nullable |= matches!(ty, Type::Optional(_) | Type::Null);
        match ty.required() {
            Type::Any => return Type::Any,
            Type::Null | Type::Never => {}
            Type::Union(inner) => inner.iter().for_each(|case| add(db, &mut cases, case)),
            case => add(db, &mut cases, case),
        }
    }
    let joined = Type::union(&cases);
    if nullable { joined.optional() } else { joined }
}

fn add(db: &dyn Db, cases: &mut Vec<Type>, case: &Type) {
    let case = if cases.len() < MAX_COMPARED_CASES { case.clone() } else { widen(db, case) };
    let compared = cases.iter().take(MAX_COMPARED_CASES + 1);
    match compared.enumerate().find_map(|(position, known)| Some((position, merge(db, known, &case)?))) {
        Some((position, merged)) if merged == cases[position] => {}
        Some((position, merged)) => {
            cases.retain(|other| !matches!(fit(db, other, &merged), Ok(Fit::Same)));
            cases.insert(position.min(cases.len()), merged);
        }
        None => cases.push(case),
    }
}

fn merge(db: &dyn Db, a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        (Type::StringLiteral(x), Type::StringLiteral(y)) => (x == y).then(|| a.clone()),
        _ if matches!(fit(db, b, a), Ok(Fit::Same)) => Some(a.clone()),
        _ if matches!(fit(db, a, b), Ok(Fit::Same)) => Some(b.clone()),
        (Type::Int(_), Type::Int(_)) => Some(Type::INT),
        (Type::Float(_), Type::Float(_)) => Some(Type::FLOAT),
        (Type::List(a), Type::List(b)) => Some(Type::list(join(db, [(**a).clone(), (**b).clone()]))),
        (Type::Map(a), Type::Map(b)) => Some(Type::Map(Arc::new(join(db, [(**a).clone(), (**b).clone()])))),
        (Type::Record(a), Type::Record(b)) if a.len() == b.len() => {
            let pairs: Vec<_> = a.iter().map(|own| Some((own, field(b, &own.name)?))).collect::<Option<_>>()?;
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
