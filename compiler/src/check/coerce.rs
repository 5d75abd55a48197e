//! Checks an expression against the type that is expected of it.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, Operator};
use flow_ir::{BinaryOp, Expr, Field, Key, ListItem, Name, Secret, Sort, Type, Value};

use super::{Checker, Typed};
use crate::db::Db;
use crate::diagnostic::{Code, Diagnostic, Location, RESULT};
use crate::known::Known;
use crate::logic::Condition;
use crate::types::{self, Fit};

#[derive(Clone, Copy)]
pub(super) struct Wanted<'w> {
    pub ty: &'w Type,
    pub why: Why<'w>,
}

/// Where an expected type comes from.
#[derive(Clone, Copy)]
pub(super) enum Why<'w> {
    Plain,
    /// A type written in this item.
    Written(Span),
    /// The result type of this flow or function.
    Result(&'w Key),
    Param {
        owner: &'w str,
        name: &'w Name,
        ty: &'w Type,
        declared_in: &'w Key,
    },
    /// A field of a record type, and why that record is expected.
    Part(&'w Name, &'w Type, &'w Why<'w>),
    /// The first value of a loop's state.
    State(Span),
}

impl<'w> Wanted<'w> {
    pub fn new(ty: &'w Type, why: Why<'w>) -> Wanted<'w> {
        Wanted { ty, why }
    }

    /// Another type, for the same reason.
    pub fn of<'t>(self, ty: &'t Type) -> Wanted<'t>
    where
        'w: 't,
    {
        Wanted { ty, why: self.why }
    }

    /// Adds where the expectation comes from.
    pub fn explained(self, diagnostic: Diagnostic) -> Diagnostic {
        match self.why {
            Why::Plain => diagnostic,
            Why::Written(span) => diagnostic.near(span, "expected because of this"),
            Why::Result(key) => diagnostic
                .related(Location::Item(key.clone(), Some(RESULT.into())), "expected because of this result type"),
            Why::Param { owner, name, ty, declared_in } => {
                let note = format!("`{name}` of `{owner}` takes {}", types::shown(ty.required()));
                diagnostic.related(Location::Item(declared_in.clone(), Some(name.clone())), note)
            }
            Why::Part(name, record, outer) => match record.required() {
                Type::Named(key) => {
                    let note =
                        format!("`{name}` of `{}` is declared as {}", flow_ir::key_name(key), types::shown(self.ty));
                    diagnostic.related(Location::Item(key.clone(), Some(name.clone())), note)
                }
                _ => Wanted { ty: record, why: *outer }.explained(diagnostic),
            },
            Why::State(span) => {
                diagnostic.near(span, "the state has this value's type; to choose another, write `loop state: T = …`")
            }
        }
    }
}

/// `ty`, with a literal for each whole number and `bool` of the value that is known.
fn known_type(db: &dyn Db, known: &Known, ty: &Type) -> Type {
    let part = |known: &Known, ty: &Type| flow_ir::with_stack(|| known_type(db, known, ty));
    match (known, ty) {
        (Known::Value(Value::Int(number)), _) if ty.required() == ty => Type::IntLiteral(*number),
        (Known::Value(Value::Bool(truth)), _) if ty.required() == ty => Type::BoolLiteral(*truth),
        (Known::Record(_), Type::Record(fields)) => {
            Type::record(fields.iter().map(|it| Field { ty: part(&known.field(&it.name), &it.ty), ..it.clone() }))
        }
        (Known::List(items), Type::List(item)) => Type::list(Type::union(&Vec::from_iter(items.iter().map(|it| {
            // An item of a union is of the case that has its fields.
            let has_fields = |case: &&Type| match (it, case) {
                (Known::Record(given), Type::Record(fields)) => {
                    given.len() == fields.len()
                        && fields.iter().all(|own| given.iter().any(|(name, _)| *name == own.name))
                }
                _ => false,
            };
            let alike: Vec<&Type> = types::cases(db, item).into_iter().filter(has_fields).collect();
            let is_plain = types::cases(db, item).iter().all(|case| matches!(case, Type::Record(_)));
            part(it, if let ([only], true) = (alike.as_slice(), is_plain) { only } else { item })
        })))),
        _ => ty.clone(),
    }
}

impl<'a> Checker<'a> {
    /// Literals and the arms of a choice are checked piece by piece, so that an error points at the piece.
    pub(super) fn expect(&mut self, expr: &'a ast::Expr, wanted: Wanted) -> Expr {
        let draft = self.recorder.and_then(|_| self.unfinished(wanted.ty.required()));
        let wanted = wanted.of(draft.as_ref().unwrap_or(wanted.ty));
        self.note_wanted(expr, wanted.ty);
        flow_ir::with_stack(|| self.expect_kind(expr, wanted))
    }

    fn expect_kind(&mut self, expr: &'a ast::Expr, wanted: Wanted) -> Expr {
        let is_list = |case: &Type| matches!(case, Type::List(_));
        let value = match &expr.kind {
            ExprKind::List(items) if let Some(item) = self.wanted_item(wanted.ty, is_list) => {
                return self.list(items, Some(wanted.of(&item))).expr;
            }
            ExprKind::Comprehension { .. } if let Some(item) = self.wanted_item(wanted.ty, is_list) => {
                return self.comprehension(expr, Some(wanted.of(&item))).expr;
            }
            ExprKind::Record(record) => {
                let item = self.wanted_item(wanted.ty, |case| matches!(case, Type::Map(_)));
                let cases = types::cases(self.db, wanted.ty);
                match (self.likeliest_case(record, &cases), item) {
                    _ if self.test.is_none() && self.has_computed_tag(record, &cases) => self.infer(expr),
                    (Some(fields), None) => return self.record_as(expr, record, fields, wanted),
                    (None, Some(item)) => self.record(record, Some(wanted.of(&item))),
                    _ => self.infer(expr),
                }
            }
            ExprKind::If { condition, then, otherwise } => {
                let (condition, truth) = self.condition(condition);
                let then = Box::new(self.assuming(truth, |this| this.expect(then, wanted)));
                let otherwise = Box::new(self.assuming(!truth, |this| this.expect(otherwise, wanted)));
                return Expr::If { condition: Box::new(condition), then, otherwise };
            }
            ExprKind::Binary(Operator::Coalesce, first, default) => {
                let value = self.before_default(first);
                let has_value = self.not_null(&value);
                let first = self.coerce(value, first, wanted.of(&wanted.ty.clone().optional()));
                let default = self.assuming(!has_value, |this| this.expect(default, wanted));
                return Expr::Binary(BinaryOp::Coalesce, Box::new(first), Box::new(default));
            }
            ExprKind::String(parts) => match self.template(parts, expr.span) {
                (_, Some(hole)) if !self.takes_secret(wanted.ty) => return self.report(self.leak(hole, wanted)).expr,
                (value, _) => value,
            },
            _ => self.infer(expr),
        };
        self.coerce(value, expr, wanted)
    }

    fn takes_secret(&self, ty: &Type) -> bool {
        types::cases(self.db, ty).iter().any(|case| matches!(case, Type::Secret | Type::SecretJson | Type::Any))
    }

    /// What each item of a list or map literal must be, if just one case of `ty` is such a container or is JSON.
    fn wanted_item(&self, ty: &Type, is_container: fn(&Type) -> bool) -> Option<Type> {
        let cases = types::cases(self.db, ty);
        let mut fitting =
            cases.into_iter().filter(|case| is_container(case) || matches!(case, Type::Json | Type::SecretJson));
        match (fitting.next()?, fitting.next()) {
            (_, Some(_)) => None,
            (Type::List(item) | Type::Map(item), None) => Some((**item).clone()),
            (json, None) => Some(json.clone()),
        }
    }

    pub(super) fn coerce(&mut self, value: Typed, at: &ast::Expr, wanted: Wanted) -> Expr {
        let value = self.time_literal(value, wanted.ty, at);
        if value.is_error() || *wanted.ty == Type::Any || self.is_file_path(&value, wanted.ty) {
            return value.expr;
        }
        let required = wanted.ty.required();
        let value = self.database_as_tool(value, at, required);
        let value = if *types::shape(self.db, required) == Type::Json { self.with_all_fields(value) } else { value };
        self.note_conversion(&value.ty, required);
        let fit = types::fit(self.db, &value.ty, required).or_else(|misfit| {
            types::fit(self.db, &known_type(self.db, &self.known(&value.expr), &value.ty), required).or(Err(misfit))
        });
        // Nothing is narrowed in code that is never evaluated, such as an unused `let`.
        let fit = fit.or_else(|misfit| {
            let mut cases = types::cases(self.db, &value.ty).into_iter();
            let fitting = cases.find_map(|case| types::fit(self.db, case, required).ok());
            fitting.filter(|_| self.is_sure(Condition::NEVER)).ok_or(misfit)
        });
        let fit = match (fit, required) {
            (Ok(fit), _) => fit,
            (Err(_), Type::List(item)) if matches!(value.ty, Type::Resource(_)) && item.connector_sort().is_some() => {
                return Expr::List(vec![ListItem::One(self.coerce(value, at, wanted.of(item)))]);
            }
            (Err(misfit), _) => return self.report(self.mismatch(&value, at, wanted, &misfit)).expr,
        };
        self.note_passing(&value.ty, required);
        if !types::takes_null(self.db, wanted.ty) {
            self.demand(&value, at, false);
        }
        if fit == Fit::Same {
            return value.expr;
        }
        if let Some((number, range)) = self.out_of_range(&self.known(&value.expr), required) {
            let problem =
                Code::OutOfRange.at(at.span, format!("{} is not in {}", number.to_json(), types::shown(&range)));
            return self.report(wanted.explained(problem.label("out of range"))).expr;
        }
        match (value.expr, types::shape(self.db, required)) {
            (Expr::Literal(Value::Int(number)), Type::Float(_)) => Expr::Literal(Value::Float(number as f64)),
            (Expr::Literal(Value::String(text)), Type::Secret) => Expr::Literal(Value::Secret(Secret::text(text))),
            (literal @ Expr::Literal(_), Type::Int(_) | Type::Float(_)) => literal,
            (expr, _) => Expr::Convert(Box::new(expr), wanted.ty.clone()),
        }
    }

    /// Of the stores, only the SQL databases are tools too.
    fn database_as_tool(&mut self, value: Typed, at: &ast::Expr, wanted: &Type) -> Typed {
        if value.ty != Type::Resource(Sort::Store) || wanted.connector_sort() != Some(Sort::Tool) {
            return value;
        }
        let known = self.known(&value.expr);
        let Some(database) = known.resource().filter(|store| store.dialect().is_some()) else { return value };
        self.refuse_embedded(database, at.span);
        Typed { ty: Type::Resource(Sort::Tool), ..value }
    }

    /// A number in a constant that its place in `ty` excludes, with that place's type.
    fn out_of_range(&self, known: &Known, ty: &Type) -> Option<(Value, Type)> {
        match (known, types::cases(self.db, ty).as_slice()) {
            (Known::Value(value @ (Value::Int(_) | Value::Float(_))), cases) => {
                let admits = |case: &&Type| match (case, value) {
                    (Type::Int(Some((low, high))), Value::Int(number)) => (low..=high).contains(&number),
                    (Type::Float(Some((low, high))), _) => {
                        value.as_float().is_some_and(|n| (*low..=*high).contains(&n))
                    }
                    (Type::IntLiteral(only), _) => *value == Value::Int(*only),
                    (Type::Int(_), _) => matches!(value, Value::Int(_)),
                    (other, _) => {
                        matches!(other, Type::Float(_) | Type::Json | Type::SecretJson | Type::Any | Type::Param)
                    }
                };
                (!cases.iter().any(admits)).then(|| (value.clone(), ty.required().clone()))
            }
            (Known::List(items), [Type::List(item)]) => items.iter().find_map(|known| self.out_of_range(known, item)),
            (Known::Record(fields), [Type::Map(item)]) => {
                fields.iter().find_map(|(name, _)| self.out_of_range(&known.field(name), item))
            }
            (Known::Record(_), [Type::Record(fields)]) => {
                fields.iter().find_map(|field| self.out_of_range(&known.field(&field.name), &field.ty))
            }
            _ => None,
        }
    }
}
