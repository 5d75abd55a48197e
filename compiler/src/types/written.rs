//! From a type as it is written to a [`Type`].

use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::{self, Ident, ItemKind, Number, TypeKind};
use flow_ir::{Field, Sort, Type};
use rustc_hash::FxHashMap;

use crate::db::{Db, File, ItemId};
use crate::diagnostic::{Code, Diagnostic};
use crate::resolve::{self, Binding, Role, item_ast};
use crate::stdlib;

const PRIMITIVES: [(&str, Type); 11] = [
    ("string", Type::String),
    ("int", Type::INT),
    ("float", Type::FLOAT),
    ("bool", Type::Bool),
    ("duration", Type::Duration),
    ("file", Type::File),
    ("secret", Type::Secret),
    ("json", Type::Json),
    ("null", Type::Null),
    ("true", Type::BoolLiteral(true)),
    ("false", Type::BoolLiteral(false)),
];

const TIME: &str = "time";

/// The built-in types that a file's own type of the same name hides.
pub(crate) fn hideable_type(name: &str) -> Option<Type> {
    match name {
        TIME => Some(Type::Time),
        _ => [Sort::Oauth, Sort::Smtp].into_iter().find(|sort| sort.name() == name).map(Type::Resource),
    }
}

pub(crate) fn built_in_types() -> impl Iterator<Item = &'static str> {
    PRIMITIVES.map(|(word, _)| word).into_iter().chain([TIME]).chain(Sort::ALL.map(Sort::name))
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Definition {
    /// Without `null`.
    pub ty: Type,
    pub diagnostics: Vec<Diagnostic>,
}

#[salsa::tracked]
pub(crate) fn definition<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Definition {
    let mut diagnostics = Vec::new();
    let ty = match item_ast(db, item).map(|item| &item.kind) {
        Some(ItemKind::Type(written)) => {
            TypeReader { db, file: item.file(db), param: None, diagnostics: &mut diagnostics }.read(written)
        }
        _ => Type::Any,
    };
    Definition { ty: if ty == Type::Null { Type::Never } else { ty.required().clone() }, diagnostics }
}

/// As much of a definition as can be read, for an editor to complete from while that definition has a mistake.
#[salsa::tracked]
pub(crate) fn draft<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Type {
    let Some(ItemKind::Type(written)) = item_ast(db, item).map(|item| &item.kind) else { return Type::Any };
    let ty = TypeReader { db, file: item.file(db), param: None, diagnostics: &mut Vec::new() }.draft(written);
    if ty == Type::Null { Type::Any } else { ty.required().clone() }
}

/// Whether the named type has `null` among its values. It reads no other definition, so a record may hold itself.
#[salsa::tracked(returns(copy))]
fn is_nullable<'db>(db: &'db dyn Db, item: ItemId<'db>) -> bool {
    fn written(db: &dyn Db, file: File, ty: &ast::Type) -> bool {
        match &ty.kind {
            TypeKind::Optional(_) => true,
            TypeKind::Union(cases) => cases.iter().any(|case| written(db, file, case)),
            TypeKind::Named(name) => match resolve::lookup(db, file, &name.text) {
                Some(Binding::Item(Role::Type, key)) => {
                    flow_ir::with_stack(|| is_nullable(db, ItemId::from_key(db, &key)))
                }
                _ => &*name.text == "null",
            },
            _ => false,
        }
    }
    matches!(item_ast(db, item).map(|item| &item.kind), Some(ItemKind::Type(ty)) if written(db, item.file(db), ty))
}

pub(crate) struct TypeReader<'a> {
    pub db: &'a dyn Db,
    pub file: File,
    /// The name of the enclosing flow's `<T>`.
    pub param: Option<&'a str>,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

impl TypeReader<'_> {
    pub fn read(&mut self, written: &ast::Type) -> Type {
        flow_ir::with_stack(|| match &written.kind {
            TypeKind::Error | TypeKind::Unfinished(_) => Type::Any,
            TypeKind::Named(name) => self.named(name),
            TypeKind::Ranged { name, low, high } => self.ranged(name, low, high, written.span).unwrap_or(Type::Any),
            TypeKind::String(text) => Type::StringLiteral(text.clone()),
            TypeKind::Number(number) => self.number(number, "a whole number").map_or(Type::Any, Type::IntLiteral),
            TypeKind::List(item) => Type::list(self.read(item)),
            TypeKind::Map(item) => Type::Map(Arc::new(self.read(item))),
            TypeKind::Optional(inner) => self.read(inner).optional(),
            TypeKind::Record(fields) => self.record(fields),
            TypeKind::Union(cases) => Type::union(&cases.iter().map(|case| self.read(case)).collect::<Vec<_>>()),
        })
    }

    /// As [`TypeReader::read`], leaving out the fields and the cases that cannot be read.
    fn draft(&mut self, written: &ast::Type) -> Type {
        flow_ir::with_stack(|| match &written.kind {
            TypeKind::List(item) => Type::list(self.draft(item)),
            TypeKind::Map(item) => Type::Map(Arc::new(self.draft(item))),
            TypeKind::Optional(inner) => self.draft(inner).optional(),
            TypeKind::Record(fields) | TypeKind::Unfinished(fields) => Type::record(fields.iter().map(|own| Field {
                name: own.name.text.clone(),
                ty: self.draft(&own.ty),
                doc: own.doc.clone(),
            })),
            TypeKind::Union(cases) => {
                let read: Vec<Type> = cases.iter().map(|case| self.draft(case)).filter(|ty| *ty != Type::Any).collect();
                if read.is_empty() { Type::Any } else { Type::union(&read) }
            }
            _ => self.read(written),
        })
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Type {
        self.diagnostics.push(diagnostic);
        Type::Any
    }

    fn named(&mut self, name: &Ident) -> Type {
        let text = &*name.text;
        let primitive = PRIMITIVES.into_iter().find(|(word, _)| *word == text).map(|(_, ty)| ty);
        let resource = || Sort::ALL.into_iter().find(|sort| sort.name() == text).map(Type::Resource);
        let hideable = hideable_type(text);
        if let Some(ty) = primitive.or_else(resource).filter(|_| hideable.is_none()) {
            return ty;
        }
        match text {
            _ if self.param == Some(text) => return Type::Param,
            "secretJson" => return Type::SecretJson,
            "any" if stdlib::owns(self.file.path(self.db)) => return Type::Any,
            "never" if stdlib::owns(self.file.path(self.db)) => return Type::Never,
            _ => {}
        }
        match resolve::lookup(self.db, self.file, text) {
            Some(Binding::Item(Role::Type, key)) if is_nullable(self.db, ItemId::from_key(self.db, &key)) => {
                Type::Named(key).optional()
            }
            Some(Binding::Item(Role::Type, key)) => Type::Named(key),
            Some(Binding::Item(..)) | None if let Some(ty) = hideable => ty,
            Some(Binding::Item(role, _)) => {
                self.report(Code::UnknownName.at(name.span, format!("`{text}` is {}, not a type", role.noun())))
            }
            Some(Binding::Broken) => Type::Any,
            None if resolve::unread_words(self.db, self.file).contains(text) => Type::Any,
            None => self.report(self.unknown(name)),
        }
    }

    fn unknown(&self, name: &Ident) -> Diagnostic {
        let unknown = Code::UnknownName.at(name.span, format!("there is no type named `{}`", name.text));
        if let Some(ours) = crate::habits::type_named(&name.text) {
            let helped = unknown.help(format!("Write `{ours}`."));
            let edits = vec![(name.span, ours.to_owned())];
            return if ours.contains('T') { helped } else { helped.fix(format!("Change to `{ours}`"), edits) };
        }
        let own = resolve::candidates(self.db, self.file, &[Role::Type]);
        let choices = own.into_iter().chain(built_in_types().chain(stdlib::names(&["type"])).map(|name| name as &str));
        let help = format!("Declare it with `type {} = …`, or import it with `use`.", name.text);
        unknown.help(help).or_nearest(&name.text, choices, str::to_owned)
    }

    fn number<N: std::str::FromStr>(&mut self, number: &Number, wanted: &str) -> Option<N> {
        let parsed = number.text.parse().ok().filter(|_| number.text.parse().is_ok_and(f64::is_finite));
        if parsed.is_none() {
            self.report(Code::Syntax.at(number.span, format!("expected {wanted}, found `{}`", number.text)));
        }
        parsed
    }

    fn bounds<N: std::str::FromStr + PartialOrd>(
        &mut self,
        written: [&Option<Number>; 2],
        (lowest, highest): (N, N),
        (wanted, span): (&str, Span),
    ) -> Option<(N, N)> {
        let low = written[0].as_ref().map_or(Some(lowest), |number| self.number(number, wanted))?;
        let high = written[1].as_ref().map_or(Some(highest), |number| self.number(number, wanted))?;
        if low > high {
            self.report(Code::OutOfRange.at(span, "this range is empty").help("Put the lower end first."));
            return None;
        }
        Some((low, high))
    }

    fn ranged(&mut self, name: &Ident, low: &Option<Number>, high: &Option<Number>, span: Span) -> Option<Type> {
        Some(match &*name.text {
            "int" => Type::Int(Some(self.bounds([low, high], (i64::MIN, i64::MAX), ("a whole number", span))?)),
            "float" => Type::Float(Some(self.bounds([low, high], (f64::MIN, f64::MAX), ("a number", span))?)),
            _ => self.report(Code::Syntax.at(span, "only `int` and `float` take a range")),
        })
    }

    fn record(&mut self, written: &[ast::FieldType]) -> Type {
        let mut seen = FxHashMap::default();
        let mut fields = Vec::new();
        for ast::FieldType { name, doc, ty } in written {
            let ty = match self.read(ty) {
                // A half-typed `[…]` may yet get a `?`, so no record is told that it lacks the field.
                Type::List(item) | Type::Map(item) if *item == Type::Any && !stdlib::owns(self.file.path(self.db)) => {
                    Type::Any
                }
                ty => ty,
            };
            match seen.insert(&name.text, name.span) {
                None => fields.push(Field { name: name.text.clone(), ty, doc: doc.clone() }),
                Some(first) => {
                    let what = format!("the field `{}` is declared", name.text);
                    self.report(Diagnostic::duplicate(Code::DuplicateField, what, first, name.span));
                }
            }
        }
        Type::record(fields)
    }
}
