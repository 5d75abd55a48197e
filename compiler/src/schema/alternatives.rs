//! The one type of a schema's several cases.

use flow_ir::{Field, Name, Type};
use indexmap::IndexMap;

use super::union;

/// Their union, with no case that another covers.
pub(super) fn any_of(types: &[Type]) -> Type {
    let all = Vec::from_iter(cases(types));
    let covers = |literal: &Type| match literal {
        Type::StringLiteral(_) => Type::String,
        Type::IntLiteral(_) => Type::INT,
        _ => Type::Bool,
    };
    let wide = [Type::String, Type::INT, Type::Bool].into_iter().filter(|ty| all.contains(&ty)).collect::<Vec<_>>();
    let mut kept: Vec<Type> = Vec::new();
    for case in all {
        if !(case.is_literal() && wide.contains(&covers(case)) || kept.contains(case)) {
            kept.push(case.clone());
        }
    }
    let ty = union(kept);
    if types.iter().any(|ty| matches!(ty, Type::Optional(_))) { ty.optional() } else { ty }
}

/// As [`any_of`], but records that no field's literal tells apart become one, in which a field that only some have is
/// optional. A reply is held only to the fields that are read, so nothing else could say which of them it is.
pub(super) fn one_of_replies(types: &[Type]) -> Type {
    let (mut records, mut items, mut others) = (Vec::<&[Field]>::new(), Vec::new(), Vec::new());
    for case in cases(types) {
        match case {
            Type::Record(fields) => records.push(fields),
            Type::List(item) => items.push(Type::clone(item)),
            other => others.push(other.clone()),
        }
    }
    // An object that says nothing of its fields has any of the records' or none.
    let is_vague = |ty: &Type| matches!(ty, Type::Map(item) if **item == Type::Json);
    if !records.is_empty() && others.iter().any(is_vague) {
        others.retain(|ty| !is_vague(ty));
        records.push(&[]);
    }
    if records.len() < 2 || has_tag(&records) {
        others.extend(records.iter().map(|fields| Type::record(fields.iter().cloned())));
    } else {
        others.push(merged(&records));
    }
    if !items.is_empty() {
        others.push(Type::list(one_of_replies(&items)));
    }
    if types.iter().any(|ty| matches!(ty, Type::Optional(_))) {
        others.push(Type::Null);
    }
    any_of(&others)
}

/// With unions flattened, and without the `null` of an optional type.
fn cases(types: &[Type]) -> impl Iterator<Item = &Type> {
    types.iter().flat_map(|ty| match ty.required() {
        Type::Union(cases) => &cases[..],
        other => std::slice::from_ref(other),
    })
}

/// Whether all have a field of literals, and no two share one of its values.
fn has_tag(records: &[&[Field]]) -> bool {
    records[0].iter().any(|tag| {
        let mut seen: Vec<&Type> = Vec::new();
        records.iter().all(|fields| {
            let Some(own) = crate::types::field(fields, &tag.name) else { return false };
            let values = Vec::from_iter(cases(std::slice::from_ref(&own.ty)));
            let is_new = values.iter().all(|value| value.is_literal() && !seen.contains(value));
            seen.extend(values);
            is_new && !matches!(own.ty, Type::Optional(_))
        })
    })
}

fn merged(records: &[&[Field]]) -> Type {
    let mut all: IndexMap<&Name, (&Field, Vec<Type>)> = IndexMap::new();
    for field in records.iter().copied().flatten() {
        all.entry(&field.name).or_insert_with(|| (field, Vec::new())).1.push(field.ty.clone());
    }
    Type::record(all.into_values().map(|(first, types)| {
        let ty = if types.iter().all(|ty| *ty == first.ty) { first.ty.clone() } else { one_of_replies(&types) };
        Field { ty: if types.len() < records.len() { ty.optional() } else { ty }, ..first.clone() }
    }))
}
