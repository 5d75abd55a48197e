//! Logic, defaults and arithmetic.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, Operator};
use flow_ir::{BinaryOp, Expr, Type};

use super::coerce::{Wanted, Why};
use super::expr::boolean;
use super::{Checker, Typed};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::types::{self, Class};

pub(super) fn lower(operator: Operator, left: Expr, right: Expr) -> Expr {
    let operator = match operator {
        Operator::Or => BinaryOp::Or,
        Operator::And => BinaryOp::And,
        Operator::Equal => BinaryOp::Equal,
        Operator::NotEqual => BinaryOp::NotEqual,
        Operator::Less => BinaryOp::Less,
        Operator::LessOrEqual => BinaryOp::LessOrEqual,
        Operator::Greater => BinaryOp::Greater,
        Operator::GreaterOrEqual => BinaryOp::GreaterOrEqual,
        Operator::In => BinaryOp::In,
        Operator::Coalesce => BinaryOp::Coalesce,
        Operator::Add => BinaryOp::Add,
        Operator::Subtract => BinaryOp::Subtract,
        Operator::Multiply => BinaryOp::Multiply,
        Operator::Divide => BinaryOp::Divide,
        Operator::Remainder => BinaryOp::Remainder,
    };
    Expr::Binary(operator, Box::new(left), Box::new(right))
}

impl<'a> Checker<'a> {
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        span: Span,
    ) -> Typed {
        match operator {
            Operator::And | Operator::Or => {
                // `a or b` is `not (not a and not b)`.
                let flip = |condition: Condition| if operator == Operator::Or { !condition } else { condition };
                let (left, first) = self.condition(left);
                let (right, second) = self.assuming(flip(first), |this| this.condition(right));
                boolean(lower(operator, left, right), flip(self.logic.and(flip(first), flip(second))))
            }
            Operator::Coalesce => self.coalesce(left, right),
            Operator::Equal | Operator::NotEqual => self.equality(operator, left, right),
            Operator::In => self.membership(left, right),
            Operator::Less | Operator::LessOrEqual | Operator::Greater | Operator::GreaterOrEqual => {
                self.ordering(operator, left, right, span)
            }
            _ => self.arithmetic(operator, left, right, span),
        }
    }

    pub(super) fn before_default(&mut self, expr: &'a ast::Expr) -> Typed {
        match &expr.kind {
            ExprKind::Cast(value, ty) => {
                let cast = self.encoding(false, |this| this.cast(value, ty, true));
                self.note_checked(expr, &cast);
                cast
            }
            _ => self.infer(expr),
        }
    }

    /// A record or list literal takes the type of the value `beside` it where that is of its own sort, so that the
    /// optional fields that it leaves out are filled in. Unless it `adopts` that type, only an editor learns of it.
    pub(super) fn infer_beside(&mut self, expr: &'a ast::Expr, beside: &Type, adopts: bool) -> Typed {
        self.note_wanted(expr, beside);
        let is_alike = match (&expr.kind, types::shape(self.db, beside)) {
            (ExprKind::Record(_), Type::Map(_)) => true,
            (ExprKind::Record(_), _) => types::has_fixed_fields(self.db, beside),
            (ExprKind::List(items), Type::List(item)) => {
                items.is_empty() || item.required() == &**item && types::has_fixed_fields(self.db, item)
            }
            _ => false,
        };
        if !is_alike || !adopts && self.recorder.is_none() || self.site.misfits.contains(&expr.span) {
            return self.infer(expr);
        }
        let wider = Some(self.unnarrowed(beside)).filter(|wider| adopts && wider != beside);
        for ty in [beside].into_iter().chain(&wider) {
            let (lowered, fits) = self.quietly(expr, |this| this.expect(expr, Wanted::new(ty, Why::Plain)));
            if fits && adopts {
                return Typed::sure(lowered, ty.clone());
            }
        }
        self.site.misfits.insert(expr.span);
        self.infer(expr)
    }

    fn coalesce(&mut self, first: &'a ast::Expr, default: &'a ast::Expr) -> Typed {
        let first = self.before_default(first);
        let has_value = self.not_null(&first);
        let default = self.assuming(!has_value, |this| this.infer_beside(default, &first.ty, true));
        let ty = types::either(self.db, first.ty, default.ty);
        let present = self.logic.or(has_value, default.present);
        let origin = if default.present == Condition::ALWAYS { None } else { default.origin };
        Typed { present, origin, ..Typed::sure(lower(Operator::Coalesce, first.expr, default.expr), ty) }
    }

    fn arithmetic(&mut self, operator: Operator, left: &'a ast::Expr, right: &'a ast::Expr, span: Span) -> Typed {
        use Operator::{Add, Divide, Multiply, Subtract};
        let ((left, a), (right, b)) = (self.operand(left), self.operand(right));
        let ty = match (operator, &a, &b) {
            (_, Class::Vague(ty), _) | (_, _, Class::Vague(ty)) => ty.clone(),
            (Add, Class::String, Class::String) => Type::String,
            (Add, Class::List(a), Class::List(b)) => Type::list(types::join(self.db, [a.clone(), b.clone()])),
            (Add | Subtract, Class::Duration, Class::Duration) => Type::Duration,
            (Add | Subtract, Class::Time, Class::Duration) | (Add, Class::Duration, Class::Time) => Type::Time,
            (Subtract, Class::Time, Class::Time) => {
                self.site.time_differences.insert(span);
                Type::Duration
            }
            (Multiply | Divide, Class::Duration, number) | (Multiply, number, Class::Duration)
                if number.is_number() =>
            {
                Type::Duration
            }
            (_, Class::Int, Class::Int) if operator != Divide => Type::INT,
            _ if a.is_number() && b.is_number() => Type::FLOAT,
            _ => return self.report(self.unfit_operands(operator, &left.ty, &right.ty, span)),
        };
        Typed::sure(lower(operator, self.number_of(left), self.number_of(right)), ty)
    }

    pub(super) fn unfit_operands(&self, operator: Operator, left: &Type, right: &Type, span: Span) -> Diagnostic {
        let shown = |ty: &Type| types::shown(&types::widen(self.db, ty));
        let message = format!("`{}` does not work on {} and {}", operator.symbol(), shown(left), shown(right));
        let problem = Code::TypeMismatch.at(span, message);
        let either = |wanted: &Type| {
            [left, right].into_iter().any(|ty| types::widen(self.db, types::shape(self.db, ty)) == *wanted)
        };
        match operator {
            _ if either(&Type::Json) => problem.help(super::mismatch::CAST_HELP),
            _ if let Some(help) = self.time_operands_help(left, right) => problem.help(help),
            Operator::Add if either(&Type::String) => {
                problem.help("To put a value in text, use a template: `\"Total: {{ n }}\"`.")
            }
            _ => problem,
        }
    }
}
