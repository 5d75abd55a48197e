//! Reading a part of a value: `.field`, `[index]` and `as`.

use flow_grammar::ast::{self, Ident};
use flow_ir::{Expr, Field, Name, Sort, Type};
use rustc_hash::FxHashSet;

use super::coerce::{Wanted, Why};
use super::mismatch::CAST_HELP;
use super::{Checker, Typed};
use crate::db::Db;
use crate::diagnostic::suggest::listed;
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

/// Whether two fields hold the same sort of value: both numbers, both records, and so on.
fn are_alike(db: &dyn Db, a: &Type, b: &Type) -> bool {
    let (a, b) = (types::widen(db, a), types::widen(db, b));
    let class = |ty: &Type| types::class(db, ty);
    class(&a) == Class::String && class(&b) == Class::String
        || matches!((class(&a), class(&b)), (Class::List(_), Class::List(_)) | (Class::Int, Class::Int))
        || types::overlap(db, &a, &b)
}

/// `part`, whose expression reads a value of the type `unviewed`.
fn viewed(part: Typed, unviewed: Option<Type>) -> Typed {
    match unviewed.filter(|unviewed| *unviewed != part.ty && part.ty != Type::Never) {
        Some(unviewed) => {
            let target = part.ty.clone();
            Typed { ty: unviewed, ..part }.viewed_as(target)
        }
        None => part,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn field(&mut self, of: Typed, name: &Ident) -> Typed {
        if of.is_error() || name.is_missing() {
            return Typed::error();
        }
        if let Some(tool) = self.locked_tool(&of, name) {
            return tool;
        }
        let db = self.db;
        let Some(ty) = field_type(db, &of.ty, &name.text).or_else(|| self.unreached_field(&of, name)) else {
            return self.report(self.no_such_field(&of, name));
        };
        if !self.narrowing.wider.is_empty()
            && let Some(wider) = field_type(db, &self.with_lost_cases(&of.ty), &name.text)
        {
            self.narrowing.remember(&ty, &wider);
        }
        let (of, unviewed) = self.viewed_part(of, |ty| field_type(db, ty, &name.text));
        let expr = Expr::Field(Box::new(of.expr), name.text.clone());
        let read = match types::shape(db, &of.ty) {
            Type::Map(item) => self.entry(expr, item, of.present),
            _ => self.declared(expr, &ty, of.present),
        };
        let present = match (&read.expr, &unviewed) {
            (Expr::Field(holder, _), None) => {
                self.present_in_cases(holder, &of.ty, &name.text, of.present, read.present)
            }
            _ => read.present,
        };
        let read = Typed { present, ..read };
        self.narrowed(viewed(Typed { origin: of.origin, ..read }, unviewed))
    }

    /// In code that is never evaluated, such as an unused `let`, a field that some case has can be read.
    fn unreached_field(&mut self, of: &Typed, name: &Ident) -> Option<Type> {
        let each = types::cases(self.db, &of.ty).into_iter().filter_map(|case| field_type(self.db, case, &name.text));
        let each: Vec<Type> = each.collect();
        (!each.is_empty() && self.is_sure(Condition::NEVER)).then(|| types::join(self.db, each))
    }

    /// A part of a view is a view of the part, so that reading it casts nothing else. This takes the cast off `of`, and
    /// gives the type of the part inside it.
    fn viewed_part(&self, of: Typed, part: impl Fn(&Type) -> Option<Type>) -> (Typed, Option<Type>) {
        let unviewed = match (&of.view, &of.expr) {
            (Some(inner), Expr::Cast(_, target)) if types::cases(self.db, target).len() == 1 => {
                if *types::shape(self.db, inner) == Type::Json { Some(Type::Json) } else { part(inner) }
            }
            _ => None,
        };
        match unviewed {
            Some(unviewed) => (Typed { ty: of.ty.clone(), ..of.split_view().0 }, Some(unviewed.required().clone())),
            None => (of, None),
        }
    }

    fn no_such_field(&self, of: &Typed, name: &Ident) -> Diagnostic {
        let node =
            of.origin.filter(|_| matches!(of.expr, Expr::Node(_))).map(|(level, index)| self.node_syntax(level, index));
        let owner = match (node, &of.expr) {
            (Some(node), _) => format!("the result of `{}`", node.name.text),
            (_, Expr::Data) => "`data`".to_owned(),
            // The tags say which cases these are.
            _ if matches!(of.ty, Type::Union(_)) => types::shown(&of.ty),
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
            _ if of.ty == Type::Json && self.has_untyped_statement() => unknown
                .help(format!("Run `flow lock` if this is a row of a statement, which types its columns. {CAST_HELP}")),
            _ if cases.iter().any(|case| matches!(case, Type::Json | Type::SecretJson)) => unknown.help(CAST_HELP),
            _ if let Some(help) = super::type_tests::partial_field_help(self.db, &of.ty, "x", &name.text) => {
                unknown.help(help)
            }
            _ if types::cases(self.db, &self.with_lost_cases(&of.ty))
                .iter()
                .any(|case| field_type(self.db, case, &name.text).is_some()) =>
            {
                unknown.help("The tests that lead here rule out each case that has that field.")
            }
            _ if is_typed_reply && types::field(&fields, "response").or(types::field(&fields, "text")).is_some() => {
                unknown.help("A node has a `value` when its kind is given a type, as in `llm<Triage>`.")
            }
            (Class::List(_) | Class::String, "length" | "len" | "size" | "count") => {
                unknown.help(crate::habits::LENGTH_HELP)
            }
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
            (Class::Other, None) if types::cases(self.db, &of.ty).iter().all(|it| matches!(it, Type::Record(_))) => {
                return self.index_record(of, written, index);
            }
            // What is always `null` has no items, and a path through it is absent.
            (Class::Vague(Type::Never), _) => {
                self.infer(index);
                return Typed { truth: None, ..of };
            }
            _ => {
                self.infer(index);
                return self.refuse(written, &of, "only a list, a map or a record takes an index");
            }
        };
        let index = self.assuming(of.present, |this| this.expect(index, Wanted::new(&key, Why::Plain)));
        let (of, unviewed) = self.viewed_part(of, |ty| match types::class(self.db, ty) {
            Class::List(item) | Class::Map(item) => Some(item),
            _ => None,
        });
        let read = self.entry(Expr::Index(Box::new(of.expr), Box::new(index)), &item, of.present);
        viewed(Typed { origin: of.origin, ..read }, unviewed)
    }

    /// `prices[plan]`, which is sure if every key that `plan` can be is a field.
    fn index_record(&mut self, of: Typed, written: &ast::Expr, index: &'a ast::Expr) -> Typed {
        self.note_use(&of.ty);
        let reported = self.diagnostics.len();
        let (key, key_type) = self.assuming(of.present, |this| {
            let key = this.infer(index);
            let ty = key.ty.clone();
            (this.coerce(key, index, Wanted::new(&Type::String, Why::Plain)), ty)
        });
        let choices = types::choices(self.db, &key_type);
        if key_type == Type::Any || self.has_error_since(reported) {
            return Typed::error();
        }
        let named: Option<FxHashSet<&Name>> = choices.as_ref().map(|choices| choices.iter().collect());
        let (mut reached, mut is_sure) = (Vec::new(), true);
        for case in types::cases(self.db, &of.ty) {
            let Type::Record(fields) = case else { continue };
            let before = reached.len();
            reached.extend(fields.iter().filter(|it| named.as_ref().is_none_or(|named| named.contains(&it.name))));
            is_sure &= named.as_ref().is_some_and(|named| reached.len() - before == named.len());
        }
        let item = types::join(self.db, reached.iter().map(|field| field.ty.clone()));
        if let Some(choices) = choices.as_ref().filter(|_| reached.is_empty()) {
            let record = types::shown(&types::widen(self.db, &of.ty));
            let message = format!("{record} has no field {}", listed(choices, "or"));
            return self.report(Code::UnknownField.at(index.span, message));
        }
        if let Some(other) = reached.iter().find(|field| !are_alike(self.db, &reached[0].ty, &field.ty)) {
            let shown =
                |field: &Field| format!("`{}` is {}", field.name, types::shown(&types::widen(self.db, &field.ty)));
            let message = format!(
                "a record takes an index if its fields share a type, but {} and {}",
                shown(reached[0]),
                shown(other)
            );
            let problem = Code::TypeMismatch.at(written.span, message);
            return self.report(problem.help("Read a field by its name, or give the key a type that names only some."));
        }
        let expr = Expr::Index(Box::new(of.expr), Box::new(key));
        let read = if is_sure { self.declared(expr, &item, of.present) } else { self.entry(expr, &item, of.present) };
        Typed { origin: of.origin, ..read }
    }

    /// Before a `??`, `as T` lets `null` through to the default.
    pub(super) fn cast(&mut self, written: &'a ast::Expr, target: &ast::Type, has_default: bool) -> Typed {
        let value = self.infer(written);
        let value = self.without_secret(value, written).split_view().0;
        let value = Typed { ty: self.unnarrowed(&value.ty), ..value };
        self.note_use(&value.ty);
        let ty = self.read_type(target);
        let ty = if has_default { ty.optional() } else { ty };
        let value = self.time_literal(value, &ty, written);
        let is_stored = |part: &Type| matches!(part, Type::File | Type::Resource(_));
        let forges = types::holds_secret(self.db, &ty)
            || types::holds(self.db, &ty, is_stored) && !types::holds(self.db, &value.ty, is_stored);
        let classes = (types::class(self.db, &value.ty), types::class(self.db, &ty));
        if forges && !value.is_error() {
            let message = "`as` cannot make a secret, a file or a resource";
            self.report(Code::TypeMismatch.at(target.span, message));
        } else if !matches!(classes, (Class::String, Class::Duration | Class::Time))
            && !types::overlap(self.db, &value.ty, &ty)
        {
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
