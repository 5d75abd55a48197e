//! Infers the type of an expression that nothing is expected of.

use flow_grammar::ast::{self, ExprKind, Number};
use flow_ir::{Expr, Field, RecordItem, Type, UnaryOp, Value};

use super::coerce::{Wanted, Why};
use super::{Checker, Typed};
use crate::diagnostic::Code;
use crate::logic::Condition;
use crate::types::{self, Class, Fit};

impl<'a> Checker<'a> {
    pub(super) fn infer(&mut self, expr: &'a ast::Expr) -> Typed {
        use ast::Operator::{Add, Coalesce};
        let passes_on_url = matches!(
            expr.kind,
            ExprKind::String(_) | ExprKind::Name(_) | ExprKind::If { .. } | ExprKind::Binary(Add | Coalesce, ..)
        );
        let is_holder = std::mem::take(&mut self.site.is_holder);
        let value =
            self.encoding(self.site.encoding && passes_on_url, |this| flow_ir::with_stack(|| this.infer_kind(expr)));
        // A name and a field have been narrowed, since an editor shows their types.
        let value = match expr.kind {
            ExprKind::Index(..) | ExprKind::Call(..) | ExprKind::Cast(..) | ExprKind::Binary(Coalesce, ..) => {
                self.narrowed(value)
            }
            _ => value,
        };
        let is_built = matches!(expr.kind, ExprKind::Record(_) | ExprKind::If { .. });
        let value = if is_holder || is_built { value } else { self.with_narrowed_fields(value) };
        if value.is_error() {
            self.note_unchecked(expr.span);
        }
        self.note_checked(expr, &value);
        value
    }

    pub(super) fn encoding<T>(&mut self, is_url: bool, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.site.encoding, is_url);
        let checked = check(self);
        self.site.encoding = outer;
        checked
    }

    fn infer_kind(&mut self, expr: &'a ast::Expr) -> Typed {
        match &expr.kind {
            ExprKind::Error => Typed::error(),
            ExprKind::Null => Typed { present: Condition::NEVER, ..Typed::sure(Expr::NULL, Type::Never) },
            ExprKind::Bool(truth) => boolean(Expr::Literal(Value::Bool(*truth)), Condition::of(*truth)),
            ExprKind::Number(number) => self.number(number),
            ExprKind::String(parts) => self.template(parts, expr.span).0,
            ExprKind::Name(name) => self.written_name(name, expr.span),
            ExprKind::List(items) => self.list(items, None),
            ExprKind::Comprehension { .. } => self.comprehension(expr, None),
            ExprKind::Record(record) => self.record(record, None),
            ExprKind::Field(of, name) => {
                self.site.is_holder = true;
                let holder = self.infer(of);
                let (ty, reported) = (holder.ty.clone(), self.diagnostics.len());
                let value = self.written_field(holder, name);
                if let Some(unknown) = self.diagnostics.get_mut(reported) {
                    let subject = super::mismatch::path_text(of).unwrap_or_else(|| "x".to_owned());
                    let help = super::type_tests::partial_field_help(self.db, &ty, &subject, &name.text);
                    unknown.help = help.or(unknown.help.take());
                }
                value
            }
            ExprKind::Index(of, index) => self.index(of, index),
            ExprKind::Call(name, arguments) => self.call(name, arguments, expr.span),
            ExprKind::Cast(value, ty) => self.cast(value, ty, false),
            ExprKind::Is(value, ty) => self.type_test(value, ty),
            ExprKind::Not(inner) => {
                self.site.is_negated = matches!(inner.kind, ExprKind::Is(..)) && inner.span.start < expr.span.start + 3;
                let (inner, truth) = self.condition(inner);
                boolean(Expr::Unary(UnaryOp::Not, Box::new(inner)), !truth)
            }
            ExprKind::Negate(inner) => match self.operand(inner) {
                (value, Class::Int) => Typed::sure(Expr::Unary(UnaryOp::Negate, Box::new(value.expr)), Type::INT),
                (value, Class::Float) => {
                    Typed::sure(Expr::Unary(UnaryOp::Negate, Box::new(self.number_of(value))), Type::FLOAT)
                }
                (value, _) => self.refuse(inner, &value, "`-` takes a number"),
            },
            ExprKind::Binary(operator, left, right) => self.binary(*operator, left, right, expr.span),
            ExprKind::If { condition, then, otherwise } => self.choice(condition, then, otherwise),
        }
    }

    fn number(&mut self, Number { text, span }: &Number) -> Typed {
        let is_whole = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let read = match text.parse::<f64>() {
            _ if is_whole => text.parse().ok().map(|whole| (Value::Int(whole), Type::INT)),
            Ok(number) => number.is_finite().then_some((Value::Float(number), Type::FLOAT)),
            Err(_) => match flow_ir::parse_duration(text) {
                Some(millis) => Some((Value::Duration(millis), Type::Duration)),
                None => {
                    let problem = Code::Syntax.at(*span, format!("`{text}` is not a number or a duration"));
                    return self.report(
                        problem.help("A duration is not negative, and has one unit: `ms`, `s`, `m`, `h` or `d`."),
                    );
                }
            },
        };
        match read {
            Some((value, ty)) => Typed::sure(Expr::Literal(value), ty),
            None => self.report(Code::OutOfRange.at(*span, "this number does not fit in 64 bits")),
        }
    }

    /// A `bool`, and when it is true.
    pub(super) fn condition(&mut self, expr: &'a ast::Expr) -> (Expr, Condition) {
        let value = self.encoding(false, |this| this.infer(expr));
        if matches!(types::class(self.db, &value.ty), Class::Bool | Class::Vague(_)) {
            let truth = self.truth(&value);
            return (self.coerce(value, expr, Wanted::new(&Type::Bool, Why::Plain)), truth);
        }
        let found = types::shown(&types::widen(self.db, &value.ty));
        let mut problem = Code::TypeMismatch.at(expr.span, format!("a condition is a `bool`, but this is {found}"));
        // Reading it as the null test that was likely meant keeps what it guards from being reported too.
        let truth = self.not_null(&value);
        problem = match self.is_sure(value.present) {
            true => problem.help("Compare it, as in `x != \"\"` or `len(x) > 0`."),
            false => {
                let edit = (flow_grammar::Span::at(expr.span.end), " != null".to_owned());
                problem
                    .help("To test whether it has a value, write `!= null` after it.")
                    .fix("Add `!= null`", vec![edit])
            }
        };
        (self.report(problem).expr, truth)
    }

    fn choice(&mut self, condition: &'a ast::Expr, then: &'a ast::Expr, otherwise: &'a ast::Expr) -> Typed {
        let (condition, truth) = self.condition(condition);
        let then = self.assuming(truth, |this| this.infer(then));
        let otherwise = self.assuming(!truth, |this| this.infer(otherwise));
        let ty =
            types::either(self.db, literal_type(&then.expr, &then.ty), literal_type(&otherwise.expr, &otherwise.ty));
        let (first, second) = (self.logic.or(!truth, then.present), self.logic.or(truth, otherwise.present));
        let expr =
            Expr::If { condition: Box::new(condition), then: Box::new(then.expr), otherwise: Box::new(otherwise.expr) };
        Typed {
            present: self.logic.and(first, second),
            origin: then.origin.or(otherwise.origin),
            ..Typed::sure(expr, ty)
        }
    }

    /// A value that is computed with: present, and no secret.
    pub(super) fn operand(&mut self, expr: &'a ast::Expr) -> (Typed, Class) {
        let value = self.container(expr);
        let value = self.without_secret(value, expr);
        let class = types::class(self.db, &value.ty);
        (value, class)
    }

    /// An operand of arithmetic. One that may be an int or a float is a float, so that the result has one type.
    pub(super) fn number_of(&self, value: Typed) -> Expr {
        let is_mixed = types::class(self.db, &value.ty) == Class::Float
            && matches!(types::fit(self.db, &value.ty, &Type::FLOAT), Ok(Fit::Convert));
        if is_mixed { Expr::Convert(Box::new(value.expr), Type::FLOAT) } else { value.expr }
    }

    /// A value that must be present. It may hold secrets, as its parts are only passed on.
    pub(super) fn container(&mut self, expr: &'a ast::Expr) -> Typed {
        let value = self.infer(expr);
        self.demand(&value, expr, true);
        value
    }

    pub(super) fn without_secret(&mut self, value: Typed, at: &ast::Expr) -> Typed {
        if !types::holds_secret(self.db, &value.ty) {
            return value;
        }
        let leak = Code::SecretLeak.at(at.span, "a secret cannot be used in a computation");
        self.report(leak.help("To put text around it, use a template: `\"Bearer {{ key }}\"` is a secret too."))
    }

    /// Reports that `value` is not what `rule` says, unless it has an error already. Nothing is ever computed from a
    /// type that has no values, such as the items of `[]`, so that breaks no rule.
    pub(super) fn refuse(&mut self, at: &ast::Expr, value: &Typed, rule: &str) -> Typed {
        match types::class(self.db, &value.ty) {
            Class::Vague(Type::Never) => return Typed::sure(value.expr.clone(), Type::Never),
            Class::Vague(_) => return Typed::error(),
            _ => {}
        }
        let message = format!("{rule}, but this is {}", types::shown(&types::widen(self.db, &value.ty)));
        let problem = Code::TypeMismatch.at(at.span, message);
        self.report(if *types::shape(self.db, &value.ty) == Type::Json {
            problem.help(super::mismatch::CAST_HELP)
        } else {
            problem
        })
    }
}

/// The type of `expr`, where each whole number that is written in it is a literal, as a string always is.
pub(super) fn literal_type(expr: &Expr, ty: &Type) -> Type {
    match (expr, ty) {
        (Expr::Literal(Value::Int(number)), Type::Int(None)) => Type::IntLiteral(*number),
        (Expr::Record(items), Type::Record(fields)) if items.len() == fields.len() => {
            let field = |(item, field): (&RecordItem, &Field)| match item {
                RecordItem::Field(name, value) if *name == field.name => {
                    Some(Field { ty: literal_type(value, &field.ty), ..field.clone() })
                }
                _ => None,
            };
            let fields = items.iter().zip(fields.iter()).map(field).collect::<Option<Vec<_>>>();
            fields.map_or_else(|| ty.clone(), Type::record)
        }
        _ => ty.clone(),
    }
}

pub(super) fn boolean(expr: Expr, truth: Condition) -> Typed {
    Typed { truth: Some(truth), ..Typed::sure(expr, Type::Bool) }
}
