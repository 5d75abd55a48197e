//! Reading a part of a value: `.field`, `[index]` and `as`.

use flow_grammar::ast::{self, Ident};
use flow_ir::{Expr, Field, Sort, Type};

use super::coerce::{Wanted, Why};
use super::mismatch::CAST_HELP;
use super::{Checker, Typed};
use crate::db::Db;
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::types::{self, Class};

/// The fields of a type that is not a record.
fn built_in_fields(ty: &Type) -> Vec<Field> {
    match ty {
        Type::File => {
            vec![Field::new("name", Type::String), Field::new("mediaType", Type::String), Field::new("size", Type::INT)]
        }
        Type::Resource(Sort::Tool | Sort::Agent) => {
            vec![Field::new("name", Type::String), Field::new("description", Type::String)]
        }
        _ => Vec::new(),
    }
}

/// The type of a field that every case of `ty` has.
pub(super) fn field_type(db: &dyn Db, ty: &Type, name: &str) -> Option<Type> {
    let in_case = |case: &Type| match case {
        Type::Record(fields) => types::field(fields, name).map(|field| field.ty.clone()),
        Type::Map(item) => Some((**item).clone().optional()),
        Type::Any => Some(Type::Any),
        other => types::field(&built_in_fields(other), name).map(|field| field.ty.clone()),
    };
    match types::shape(db, ty) {
        Type::Union(_) | Type::Never => {
            let each: Option<Vec<Type>> = types::cases(db, ty).into_iter().map(in_case).collect();
            each.map(|each| types::join(db, each))
        }
        single => in_case(single),
    }
}

/// The fields that every case of `ty` has.
pub(super) fn fields_of(db: &dyn Db, ty: &Type) -> Vec<Field> {
    match types::cases(db, ty).as_slice() {
        [Type::Record(fields)] => fields.to_vec(),
        [first, ..] => {
            let own = if let Type::Record(fields) = first { fields.to_vec() } else { built_in_fields(first) };
            own.into_iter().filter_map(|field| Some(Field { ty: field_type(db, ty, &field.name)?, ..field })).collect()
        }
        [] => Vec::new(),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn field(&mut self, of: Typed, name: &Ident) -> Typed {
        if of.is_error() || name.is_missing() {
            return Typed::error();
        }
        if let Some(tool) = self.mcp_tool(&of, name) {
            return tool;
        }
        match field_type(self.db, &of.ty, &name.text) {
            Some(ty) => {
                let read = self.declared(Expr::Field(Box::new(of.expr), name.text.clone()), &ty, of.present);
                Typed { origin: of.origin, ..read }
            }
            None => self.report(self.no_such_field(&of, name)),
        }
    }

    fn no_such_field(&self, of: &Typed, name: &Ident) -> Diagnostic {
        let node =
            of.origin.filter(|_| matches!(of.expr, Expr::Node(_))).map(|(level, index)| self.node_syntax(level, index));
        let owner = match (node, &of.expr) {
            (Some(node), _) => format!("the result of `{}`", node.name.text),
            (_, Expr::Data) => "`data`".to_owned(),
            _ => types::shown(&types::widen(self.db, &of.ty)),
        };
        let mut unknown = Code::UnknownField.at(name.span, format!("{owner} has no field `{}`", name.text));
        if let Some((source, span)) =
            self.site.data.as_ref().filter(|_| of.expr == Expr::Data).and_then(|data| data.source())
        {
            unknown = unknown.near(span, format!("`data` comes from `{source}`"));
        }
        let cases = types::cases(self.db, &of.ty);
        let fields = fields_of(self.db, &of.ty);
        let is_typed_reply = *name.text == *"value"
            && node.is_some_and(|node| matches!(&node.action, ast::Action::Call(call) if call.type_argument.is_none()));
        match (types::class(self.db, &of.ty), &*name.text) {
            _ if cases.iter().any(|case| matches!(case, Type::Json | Type::SecretJson)) => unknown.help(CAST_HELP),
            _ if cases.len() > 1 && cases.iter().any(|case| field_type(self.db, case, &name.text).is_some()) => unknown
                .help("Only some of its cases have that field. Read a field that all have, or pick a case with `as`."),
            _ if is_typed_reply && types::field(&fields, "response").or(types::field(&fields, "text")).is_some() => {
                unknown.help("A node has a `value` when its kind is given a type, as in `llm<Triage>`.")
            }
            (Class::List(_) | Class::String, "length" | "len" | "size" | "count") => unknown.help("Write `len(…)`."),
            (Class::List(_), field) => {
                unknown.help(format!("It is a list. Write `[item.{field} for item in …]`, or index it."))
            }
            _ => {
                let suggest = if name.quoted { Diagnostic::suggest_text } else { Diagnostic::suggest };
                suggest(unknown, &name.text, &Vec::from_iter(fields.iter().map(|field| &*field.name)), "It has")
            }
        }
    }

    pub(super) fn index(&mut self, written: &'a ast::Expr, index: &'a ast::Expr) -> Typed {
        let of = self.infer(written);
        let (item, key) = match (types::class(self.db, &of.ty), index.plain_text()) {
            (Class::List(item), _) => (item, Type::INT),
            (Class::Map(item), _) => (item, Type::String),
            (Class::Other, Some(text)) => {
                return self.field(of, &Ident { text: text.into(), span: index.span, quoted: true });
            }
            // What is always `null` has no items, and a path through it is absent.
            (Class::Vague(Type::Never), _) => {
                self.infer(index);
                return Typed { truth: None, ..of };
            }
            _ => {
                self.infer(index);
                return self.refuse(written, &of, "only a list or a map takes an index");
            }
        };
        let index = self.assuming(of.present, |this| this.expect(index, Wanted::new(&key, Why::Plain)));
        let read = self.declared(Expr::Index(Box::new(of.expr), Box::new(index)), &item.optional(), of.present);
        Typed { origin: of.origin, ..read }
    }

    /// Before a `??`, `as T` lets `null` through to the default.
    pub(super) fn cast(&mut self, written: &'a ast::Expr, target: &ast::Type, has_default: bool) -> Typed {
        let value = self.infer(written);
        let value = self.without_secret(value, written);
        self.note_use(&value.ty);
        let ty = self.read_type(target);
        let ty = if has_default { ty.optional() } else { ty };
        let is_stored = |part: &Type| matches!(part, Type::File | Type::Resource(_));
        let forges = types::holds_secret(self.db, &ty)
            || types::holds(self.db, &ty, is_stored) && !types::holds(self.db, &value.ty, is_stored);
        let classes = (types::class(self.db, &value.ty), types::class(self.db, &ty));
        if forges && !value.is_error() {
            let message = "`as` cannot make a secret, a file or a resource";
            self.report(Code::TypeMismatch.at(target.span, message));
        } else if classes != (Class::String, Class::Duration) && !types::overlap(self.db, &value.ty, &ty) {
            let message = format!("{} is never {}", types::shown(&types::widen(self.db, &value.ty)), types::shown(&ty));
            let help = super::mismatch::conversion_help(&classes.0, &classes.1);
            self.report(
                Code::TypeMismatch
                    .at(target.span, message)
                    .help(help.unwrap_or("`as` checks a value. It does not convert one.")),
            );
        }
        // A `null` inside data is the cast's to refuse, but a node that did not run is a mistake in the wiring.
        if !matches!(ty, Type::Optional(_))
            && value.origin.is_some_and(|(level, index)| !self.has_succeeded(level, index))
        {
            self.demand(&value, written, true);
        }
        self.declared(Expr::Cast(Box::new(value.expr), ty.clone()), &ty, Condition::ALWAYS)
    }
}
