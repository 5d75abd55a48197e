//! What a `for` goes through, and the names that it gives: in a node, a comprehension or a template.
//!
//! With two names, it goes through [`Expr::Entries`], and each name is a field of the one item.

use flow_grammar::ast::{self, Binder, Ident};
use flow_ir::{Expr, Type};

use super::value_ids::ValueId;
use super::{Checker, Typed};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::types::{self, Class};

#[derive(Clone)]
pub(super) struct Variable<'a> {
    pub name: &'a Ident,
    pub ty: Type,
    /// The field of the item that it stands for.
    part: Option<&'static str>,
}

impl Variable<'_> {
    pub fn whole(name: &Ident, ty: Type) -> Variable<'_> {
        Variable { name, ty, part: None }
    }
}

/// The item of a comprehension or of a template's loop.
pub(super) struct Local<'a> {
    variables: Vec<Variable<'a>>,
    pub value_id: ValueId,
}

impl<'a> Checker<'a> {
    /// The list that a `for` goes through, and its variables.
    pub(super) fn walked(&mut self, binder: &'a Binder, written: &'a ast::Expr) -> (Expr, Vec<Variable<'a>>) {
        let whole = self.encoding(false, |this| this.container(written));
        let (class, item) = (types::class(self.db, &whole.ty), &binder.item);
        let Some(key) = &binder.key else {
            let ty = match class {
                Class::List(ty) | Class::Vague(ty) => ty,
                _ if self.entry_types(&whole.ty).is_some() => self.report(needs_two_names(item, written, &whole)).ty,
                _ => self.refuse(written, &whole, "`for` goes through a list").ty,
            };
            return (whole.expr, vec![Variable::whole(item, ty)]);
        };
        if key.text == item.text && !key.is_missing() {
            let what = format!("`{}` is declared", key.text);
            self.report(Diagnostic::duplicate(Code::DuplicateName, what, key.span, item.span));
        }
        let (key_type, item_type) = match class {
            Class::List(ty) => (Type::INT, ty),
            Class::Vague(ty) => (ty.clone(), ty),
            _ if let Some(both) = self.entry_types(&whole.ty) => {
                self.note_use(&whole.ty);
                both
            }
            _ => (self.refuse(written, &whole, "`for` goes through a list, a map or a record").ty, Type::Any),
        };
        let [key_part, item_part] = Expr::ENTRY_FIELDS.map(Some);
        let variables = vec![
            Variable { name: key, ty: key_type, part: key_part },
            Variable { name: item, ty: item_type, part: item_part },
        ];
        (Expr::Entries(Box::new(whole.expr)), variables)
    }

    /// The types of the keys and of the values of a map or a record. A record's keys are literals.
    pub(super) fn entry_types(&self, ty: &Type) -> Option<(Type, Type)> {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for case in types::cases(self.db, ty) {
            match case {
                Type::Map(_) => keys.push(Type::String),
                Type::Record(fields) => keys.extend(fields.iter().map(|field| Type::StringLiteral(field.name.clone()))),
                _ => return None,
            }
            values.extend(case.parts().cloned());
        }
        Some((types::join(self.db, keys), types::join(self.db, values)))
    }

    pub(super) fn with_local<T>(&mut self, variables: Vec<Variable<'a>>, check: impl FnOnce(&mut Self) -> T) -> T {
        variables.iter().for_each(|variable| self.note_variable(variable.name, &variable.ty));
        self.site.locals.push(Local { variables, value_id: self.value_ids.fresh() });
        let checked = check(self);
        self.site.locals.pop();
        checked
    }

    /// The innermost variable of this name, with the number of its [`Expr::Local`].
    pub(super) fn local(&self, name: &str) -> Option<(usize, &Variable<'a>)> {
        let mut locals = self.site.locals.iter().enumerate().rev();
        locals.find_map(|(index, local)| Some((index, local.variables.iter().find(|it| *it.name.text == *name)?)))
    }

    /// Outermost first.
    pub(super) fn local_names(&self) -> impl DoubleEndedIterator<Item = &str> {
        let names: Vec<&str> = self.site.locals.iter().flat_map(|it| &it.variables).map(|it| &*it.name.text).collect();
        names.into_iter()
    }

    pub(super) fn read_variable(&mut self, variable: Variable, item: Expr) -> Typed {
        let expr = match variable.part {
            Some(part) => Expr::Field(Box::new(item), part.into()),
            None => item,
        };
        self.declared(expr, &variable.ty, Condition::ALWAYS)
    }
}

fn needs_two_names(item: &Ident, written: &ast::Expr, whole: &Typed) -> Diagnostic {
    let message = format!("`for` with one name goes through a list, but this is {}", types::shown(&whole.ty));
    let help = format!("Write `for {}, value in …`, or go through `keys(…)` or `values(…)`.", item.text);
    Code::TypeMismatch.at(written.span, message).help(help)
}
