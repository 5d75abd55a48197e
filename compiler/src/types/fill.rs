//! Gives records that are compared the same fields, since an optional field that is left out is `null`.

use std::sync::Arc;

use flow_ir::{Field, Type};

use super::{MAX_PARTS, cases, field, shape};
use crate::db::Db;

/// Two recursive types could be followed for ever.
const MAX_DEPTH: usize = 32;

/// `ty`, which is among `all`, with the optional fields that only the others have, at every depth. `None` if it lacks none.
pub(crate) fn filled(db: &dyn Db, ty: &Type, all: &[&Type]) -> Option<Type> {
    Filler { db, steps_left: MAX_PARTS }.fill(ty, all, 0)
}

fn is_scalar(ty: &Type) -> bool {
    !matches!(ty, Type::Optional(_) | Type::Union(_) | Type::List(_) | Type::Map(_) | Type::Record(_))
}

struct Filler<'db> {
    db: &'db dyn Db,
    steps_left: usize,
}

impl Filler<'_> {
    fn fill(&mut self, ty: &Type, all: &[&Type], depth: usize) -> Option<Type> {
        let db = self.db;
        let own = shape(db, ty);
        // Two values of such a type may have different fields. The cases of a named union are meant to differ.
        let has_union = || ty.any(|part| matches!(part, Type::Union(_)));
        let are_alike = || all.iter().all(|it| it.required() == ty.required()) && !has_union();
        if is_scalar(own) || depth > MAX_DEPTH || are_alike() {
            return None;
        }
        let pool: Vec<&Type> = all.iter().flat_map(|each| cases(db, each)).collect();
        self.steps_left = self.steps_left.checked_sub(pool.len())?;
        // JSON and maps have just the keys that they have.
        if pool.iter().any(|case| matches!(case, Type::Json | Type::Param | Type::Any)) {
            return None;
        }
        let has_map = pool.iter().any(|case| matches!(case, Type::Map(_)));
        let inside = |sort: fn(&Type) -> bool| -> Vec<&Type> {
            pool.iter().copied().filter(|case| sort(case)).flat_map(Type::parts).collect()
        };
        let entries = || inside(|case| matches!(case, Type::Map(_) | Type::Record(_)));
        match own {
            Type::Optional(inner) => self.fill(inner, all, depth).map(Type::optional),
            Type::Union(cases) => {
                let each: Vec<Option<Type>> = cases.iter().map(|case| self.fill(case, all, depth)).collect();
                each.iter().any(Option::is_some).then(|| {
                    Type::union(&Vec::from_iter(
                        each.into_iter().zip(cases.iter()).map(|(new, old)| new.unwrap_or_else(|| old.clone())),
                    ))
                })
            }
            Type::List(item) => {
                self.fill(item, &inside(|case| matches!(case, Type::List(_))), depth + 1).map(Type::list)
            }
            Type::Map(item) => self.fill(item, &entries(), depth + 1).map(|item| Type::Map(Arc::new(item))),
            Type::Record(fields) => {
                let records =
                    || pool.iter().filter_map(|case| if let Type::Record(it) = case { Some(&**it) } else { None });
                let mut filled = fields.to_vec();
                for own in filled.iter_mut().filter(|own| !is_scalar(shape(db, &own.ty))) {
                    let alike = records().filter_map(|record| Some(&field(record, &own.name)?.ty));
                    let alike = if has_map { entries() } else { alike.collect() };
                    if let Some(ty) = self.fill(&own.ty, &alike, depth + 1) {
                        own.ty = ty;
                    }
                }
                for other in
                    records().flatten().filter(|it| !has_map && matches!(it.ty, Type::Optional(_) | Type::Null))
                {
                    if field(&filled, &other.name).is_none() {
                        filled.push(Field::new(other.name.clone(), Type::Null));
                    }
                }
                (*filled != **fields).then(|| Type::record(filled))
            }
            _ => None,
        }
    }
}
