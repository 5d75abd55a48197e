//! Whether a value of one type can go where another is wanted.

use flow_ir::{Field, Key, Type};
use rustc_hash::FxHashMap;

use super::{cases, field, holds, shape};
use crate::db::Db;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    /// The value goes as it is.
    Same,
    /// It must be converted or have its range tested.
    Convert,
}

#[derive(Clone, Debug)]
pub(crate) struct Misfit {
    /// To the part that does not fit, such as `.items[].price`.
    pub path: String,
    pub found: Type,
    pub wanted: Type,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    Differs,
    MayBeNull,
    Secret,
    MissingField,
}

pub(crate) fn fit(db: &dyn Db, found: &Type, wanted: &Type) -> Result<Fit, Box<Misfit>> {
    FitCheck { db, assumed: FxHashMap::default(), splits: 0 }.fit(found, wanted)
}

type Outcome = Result<Fit, Box<Misfit>>;

struct FitCheck<'db> {
    db: &'db dyn Db,
    /// Pairs with a name in them, by address where they have none. One still being compared is assumed to fit, which
    /// ends the recursion of recursive types.
    assumed: FxHashMap<(Side, Side), Option<Outcome>>,
    /// How many records have been split by a tag on the way here.
    splits: usize,
}

/// Each split multiplies the work.
const MAX_SPLITS: usize = 2;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Side {
    Named(Key),
    At(*const Type),
}

fn side(ty: &Type) -> Side {
    if let Type::Named(key) = ty { Side::Named(key.clone()) } else { Side::At(ty) }
}

fn misfit(found: &Type, wanted: &Type, problem: Problem) -> Outcome {
    Err(Box::new(Misfit { path: String::new(), found: found.clone(), wanted: wanted.clone(), problem }))
}

fn under(step: &str, outcome: Outcome) -> Outcome {
    outcome.map_err(|misfit| Box::new(Misfit { path: format!("{step}{}", misfit.path), ..*misfit }))
}

fn within<N: PartialOrd + Copy>(found: Option<(N, N)>, wanted: Option<(N, N)>) -> Option<Fit> {
    match (found, wanted) {
        (_, None) => Some(Fit::Same),
        (Some((low, high)), Some((min, max))) if min <= low && high <= max => Some(Fit::Same),
        (Some((low, high)), Some((min, max))) if high < min || max < low => None,
        _ => Some(Fit::Convert),
    }
}

impl FitCheck<'_> {
    fn fit(&mut self, found: &Type, wanted: &Type) -> Outcome {
        if found == wanted {
            return Ok(Fit::Same);
        }
        if !matches!((found, wanted), (Type::Named(_), _) | (_, Type::Named(_))) {
            return flow_ir::with_stack(|| self.structures(found, wanted));
        }
        let pair = (side(found), side(wanted));
        if let Some(known) = self.assumed.get(&pair) {
            return known.clone().unwrap_or(Ok(Fit::Convert));
        }
        self.assumed.insert(pair.clone(), None);
        let mut outcome = self.fit(shape(self.db, found), shape(self.db, wanted));
        if let Err(misfit) = &mut outcome {
            // What was concluded from assuming that this pair fits no longer holds.
            self.assumed.retain(|_, known| !matches!(known, Some(Ok(Fit::Convert))));
            if misfit.path.is_empty() {
                (misfit.found, misfit.wanted) = (found.clone(), wanted.clone());
            }
        }
        self.assumed.insert(pair, Some(outcome.clone()));
        outcome
    }

    fn structures(&mut self, found: &Type, wanted: &Type) -> Outcome {
        let plain = match (found, wanted) {
            (Type::Any | Type::Never, _) | (_, Type::Any) => Some(Fit::Same),
            (_, Type::Json | Type::SecretJson) => return self.json(found, wanted),
            (Type::Null, Type::Optional(_)) => Some(Fit::Same),
            (_, Type::Optional(inner)) if *found != Type::Null => return self.fit(found.required(), inner),
            (Type::Null, _) => return misfit(found, wanted, Problem::MayBeNull),
            (Type::Optional(inner), _) => {
                return self.fit(inner, wanted).and(misfit(found, wanted, Problem::MayBeNull));
            }
            (Type::Union(all), _) => return self.all(all.iter().map(|case| (case, wanted))),
            (_, Type::Union(_)) => return self.any(found, wanted),
            (Type::List(a), Type::List(b)) | (Type::Map(a), Type::Map(b)) => return under("[]", self.fit(a, b)),
            (Type::Record(found), Type::Record(wanted)) => return self.records(found, wanted),
            (Type::Record(fields), Type::Map(item)) => return self.all(fields.iter().map(|f| (&f.ty, &**item))),
            (Type::StringLiteral(_), Type::String) | (Type::BoolLiteral(_), Type::Bool) => Some(Fit::Same),
            (Type::String | Type::StringLiteral(_), Type::Secret) => Some(Fit::Convert),
            (Type::Int(range), Type::Int(limits)) => within(*range, *limits),
            (Type::IntLiteral(n), Type::Int(limits)) => within(Some((*n, *n)), *limits).or(Some(Fit::Convert)),
            (Type::Float(range), Type::Float(limits)) => within(*range, *limits),
            (Type::Int(_) | Type::IntLiteral(_), Type::Float(_)) => Some(Fit::Convert),
            (Type::Resource(sort), Type::Resource(wanted)) => sort.fits(*wanted).then_some(Fit::Same),
            _ => None,
        };
        let is_secret = matches!(found, Type::Secret | Type::SecretJson);
        plain.map_or_else(|| misfit(found, wanted, if is_secret { Problem::Secret } else { Problem::Differs }), Ok)
    }

    fn all<'t>(&mut self, mut pairs: impl Iterator<Item = (&'t Type, &'t Type)>) -> Outcome {
        pairs.try_fold(Fit::Same, |so_far, (found, wanted)| Ok(so_far.max(self.fit(found, wanted)?)))
    }

    fn any(&mut self, found: &Type, wanted: &Type) -> Outcome {
        let options = cases(self.db, wanted);
        if options.contains(&found) {
            return Ok(Fit::Same);
        }
        let best = options.iter().filter_map(|option| self.fit(found, option).ok()).min();
        let best = best.or_else(|| self.by_tags(found, &options, wanted));
        let problem = if super::holds_secret(self.db, found) { Problem::Secret } else { Problem::Differs };
        best.map_or_else(|| misfit(found, wanted, problem), Ok)
    }

    /// A value whose tag may be several literals fits if it would with each of them. A `bool` is `true | false`.
    fn by_tags(&self, found: &Type, options: &[&Type], wanted: &Type) -> Option<Fit> {
        let db = self.db;
        let literals = |ty: &Type| match cases(db, ty).as_slice() {
            _ if ty.required() != ty => None,
            [Type::Bool] => Some(vec![Type::BoolLiteral(true), Type::BoolLiteral(false)]),
            all => {
                (all.len() > 1 && all.iter().all(|it| it.is_literal())).then(|| all.iter().copied().cloned().collect())
            }
        };
        let variants: Vec<Type> = match found {
            Type::Record(fields) if self.splits < MAX_SPLITS => {
                let is_tag = |name: &str| {
                    let mut tags = options.iter().filter_map(|option| match option {
                        Type::Record(fields) => field(fields, name).map(|it| &it.ty),
                        _ => None,
                    });
                    tags.next().is_some_and(|first| tags.any(|other| other != first))
                };
                let mut tags = fields.iter().enumerate().filter(|(_, own)| is_tag(&own.name));
                let (position, tags) = tags.find_map(|(position, own)| Some((position, literals(&own.ty)?)))?;
                let with = |tag: Type| {
                    let mut fields = fields.to_vec();
                    fields[position].ty = tag;
                    Type::record(fields)
                };
                tags.into_iter().map(with).collect()
            }
            Type::Bool => literals(found)?,
            _ => return None,
        };
        // The variants do not outlive this call, so their addresses must not be among the assumed pairs.
        let fit = |variant: &Type| {
            FitCheck { db, assumed: FxHashMap::default(), splits: self.splits + 1 }.fit(variant, wanted)
        };
        variants.iter().try_fold(Fit::Same, |so_far, variant| Some(so_far.max(fit(variant).ok()?)))
    }

    fn records(&mut self, found: &[Field], wanted: &[Field]) -> Outcome {
        let same_order = found.iter().map(|f| &f.name).eq(wanted.iter().map(|f| &f.name));
        let mut outcome = if same_order { Fit::Same } else { Fit::Convert };
        for (position, want) in wanted.iter().enumerate() {
            let have = if same_order { found.get(position) } else { field(found, &want.name) };
            let part = match have {
                Some(have) => self.fit(&have.ty, &want.ty),
                None if matches!(want.ty, Type::Optional(_) | Type::Null | Type::Any) => Ok(Fit::Convert),
                None => misfit(&Type::Null, &want.ty, Problem::MissingField),
            };
            outcome = outcome.max(part.or_else(|misfit| under(&format!(".{}", want.name), Err(misfit)))?);
        }
        Ok(outcome)
    }

    fn json(&self, found: &Type, wanted: &Type) -> Outcome {
        if *wanted == Type::Json && super::holds_secret(self.db, found) {
            misfit(found, wanted, Problem::Secret)
        } else if holds(self.db, found, |part| matches!(part, Type::File | Type::Resource(_))) {
            misfit(found, wanted, Problem::Differs)
        } else if holds(self.db, found, |part| matches!(part, Type::Duration | Type::Time | Type::Param)) {
            Ok(Fit::Convert)
        } else {
            Ok(Fit::Same)
        }
    }
}
