//! Records the optional fields and parameters that get their value by name from another record type. Renaming either
//! side would lose the value and cause no error.

use flow_ir::{Param, Type};
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::types;

impl Checker<'_> {
    /// A parameter that a `...` supplies.
    pub(in crate::check) fn note_spread(&self, param: &Param) {
        self.update(|facts| facts.carried.extend(param.default.as_ref().map(|_| param.name.clone())));
    }

    pub(in crate::check) fn note_conversion(&self, from: &Type, to: &Type) {
        let mut keyed = Vec::new();
        self.update(|facts| {
            let (mut pending, mut seen) = (vec![(from, to)], FxHashSet::default());
            while let Some((from, to)) = pending.pop().filter(|_| seen.len() < types::MAX_PARTS) {
                let is_same = matches!((from.required(), to.required()), (Type::Named(a), Type::Named(b)) if a == b);
                if is_same || !seen.insert([from, to].map(std::ptr::from_ref)) {
                    continue;
                }
                let wanted = types::cases(self.db, to);
                let becomes_map = matches!(from.required(), Type::Named(_));
                for pair in types::cases(self.db, from).into_iter().flat_map(|a| wanted.iter().map(move |b| (a, *b))) {
                    match pair {
                        (Type::List(a), Type::List(b)) | (Type::Map(a), Type::Map(b)) => pending.push((a, b)),
                        (Type::Record(given), Type::Record(fields)) if !std::sync::Arc::ptr_eq(given, fields) => {
                            for field in fields.iter() {
                                let Some(own) = types::field(given, &field.name) else { continue };
                                facts.carried.extend(matches!(field.ty, Type::Optional(_)).then(|| field.name.clone()));
                                pending.push((&own.ty, &field.ty));
                            }
                        }
                        (Type::Record(given), Type::Map(_)) if becomes_map => keyed.push((from, given)),
                        _ => {}
                    }
                }
            }
        });
        for (record, fields) in keyed {
            fields.iter().for_each(|field| self.note_unfollowed(record, &field.name, &None, "becomes a key of a map"));
        }
    }
}
