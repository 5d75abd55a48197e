//! The soundness of types: each name is defined, and no definition goes round for ever.

use super::{Sound, are_distinct, in_or_after_cycle, require};
use crate::{Key, Program, Type, with_stack};

pub(super) fn check_definitions(program: &Program) -> Sound {
    for (key, ty) in &program.types {
        require(!matches!(ty, Type::Optional(_)), "an optional definition")
            .and_then(|()| check(program, ty, false))
            .map_err(|found| format!("{found} in `{key}`"))?;
    }
    // `A = A | B` says nothing about its values, and `A = { a: A }` has no finite one.
    let ways: [fn(&Type) -> bool; 2] =
        [|ty| matches!(ty, Type::Union(_) | Type::Optional(_)), |ty| matches!(ty, Type::Record(_))];
    for through in ways {
        let needs = program.types.iter().map(|(key, ty)| (key, names_in(ty, through))).collect();
        if let Some(key) = in_or_after_cycle(needs) {
            return Err(format!("a cycle of types, reached from `{key}`"));
        }
    }
    Ok(())
}

pub(super) fn check(program: &Program, ty: &Type, may_be_generic: bool) -> Sound {
    match ty {
        Type::Named(key) if !program.types.contains_key(key) => Err(format!("the unknown type `{key}`")),
        Type::Param => require(may_be_generic, "a type parameter"),
        Type::Union(cases) => require(!cases.is_empty(), "an empty union"),
        Type::Record(fields) => require(are_distinct(fields.iter().map(|field| &field.name)), "two fields of one name"),
        _ => Ok(()),
    }?;
    ty.parts().try_for_each(|part| with_stack(|| check(program, part, may_be_generic)))
}

fn names_in(ty: &Type, through: fn(&Type) -> bool) -> Vec<&Key> {
    let (mut names, mut pending) = (Vec::new(), vec![ty]);
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Named(key) => names.push(key),
            _ if through(ty) => pending.extend(ty.parts()),
            _ => {}
        }
    }
    names
}
