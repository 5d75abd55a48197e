//! Whether a generic flow needs values of its `T` even where it is given no type.
//!
//! One that only passes them on in fields of its result does not, since those are then left out. So its `llm<T>` can ask
//! for plain text.

use flow_ir::{Signature, Type};

use super::Checker;
use crate::types;

/// Whether the result has a `T` that is not left out, or a parameter has a field that would be.
pub(super) fn shows_type(signature: &Signature) -> bool {
    let is_field = |field: &flow_ir::Field| *field.ty.required() == Type::Param;
    let mut pending: Vec<(&Type, bool)> = signature.params.iter().map(|param| (&param.ty, false)).collect();
    pending.push((&signature.result, true));
    while let Some((ty, is_result)) = pending.pop() {
        match ty {
            Type::Param if is_result => return true,
            Type::Record(fields) if !is_result && fields.iter().any(is_field) => return true,
            Type::Record(fields) => {
                pending.extend(fields.iter().filter(|field| !is_field(field)).map(|field| (&field.ty, is_result)));
            }
            other => pending.extend(other.parts().map(|part| (part, is_result))),
        }
    }
    false
}

impl Checker<'_> {
    fn may_yet_need_type(&self) -> bool {
        !self.needs_type && self.syntax.header().is_some_and(|header| header.type_param.is_some())
    }

    /// A value of this type is looked into: rendered, compared or cast.
    pub(super) fn note_use(&mut self, ty: &Type) {
        self.needs_type |= self.may_yet_need_type() && ty.is_generic();
    }

    /// A `T` is used where it becomes JSON, or goes to a node.
    pub(super) fn note_passing(&mut self, found: &Type, wanted: &Type) {
        if self.may_yet_need_type() && found.is_generic() {
            // A file fits only a file, so it shows whether each `T` stays one.
            let [found, marked] = [found, wanted].map(|ty| ty.instantiate(Some(&Type::File)));
            self.needs_type =
                types::fit(self.db, &found, &marked).is_err() || self.site.data.is_some() && wanted.is_generic();
        }
    }
}
