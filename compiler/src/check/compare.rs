//! Comparisons, and what their outcome proves.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, ListItem, Operator};
use flow_ir::{BinaryOp, Expr, Name, Type, Value};

use super::coerce::{Wanted, Why};
use super::expr::boolean;
use super::operators::lower;
use super::{Checker, Typed};
use crate::diagnostic::Code;
use crate::known::Known;
use crate::logic::Condition;
use crate::types::{self, Class};

impl<'a> Checker<'a> {
    pub(super) fn equality(&mut self, operator: Operator, first: &'a ast::Expr, second: &'a ast::Expr) -> Typed {
        let left = self.infer(first);
        // In a test, a literal may name a file by its path.
        let right = self.infer_beside(second, &left.ty, self.test.is_some());
        let (left, right) = self.time_literals(left, right, [first, second]);
        let (equal, left, right) = match (&first.kind, &second.kind) {
            (_, ExprKind::Null) => (self.when_null(&left, first), left.expr, right.expr),
            (ExprKind::Null, _) => (self.when_null(&right, second), left.expr, right.expr),
            _ => {
                let (left, right) = (self.without_secret(left, first), self.without_secret(right, second));
                match first.plain_text() {
                    Some(_) => self.comparable(&right, &left, first),
                    None => self.comparable(&left, &right, second),
                }
                let equal = self.when_equal(&left, &right);
                let types = [&left.ty, &right.ty];
                (equal, self.compared(left.expr, &left.ty, types), self.compared(right.expr, &right.ty, types))
            }
        };
        boolean(lower(operator, left, right), if operator == Operator::Equal { equal } else { !equal })
    }

    fn when_null(&mut self, value: &Typed, at: &ast::Expr) -> Condition {
        if types::cases(self.db, &value.ty).contains(&&Type::Param) {
            self.note_use(&value.ty);
        }
        let has_no_result = |(level, index): &(usize, usize)| {
            self.frames[*level].nodes[*index].as_ref().is_some_and(|node| node.result == Type::Null)
        };
        let Some((level, index)) = value.origin.filter(|node| value.ty == Type::Never && has_no_result(node)) else {
            return !self.not_null(value);
        };
        let name = &self.node_syntax(level, index).name.text;
        let reader = self.frames[level].current.map_or("next", |reader| &*self.node_syntax(level, reader).name.text);
        let message = format!("`{name}` has no result, so it is `null` whether or not it has run");
        let help =
            format!("To run after it, write the edge `{name} -> {reader}`. To test for it, give its flow a result.");
        self.report(Code::TypeMismatch.at(at.span, message).help(help));
        self.logic.fresh()
    }

    /// One of two `sides`, with `null` in each optional field that only the other has.
    fn compared(&mut self, side: Expr, ty: &Type, sides: [&Type; 2]) -> Expr {
        self.note_use(ty);
        match types::filled(self.db, ty, &sides) {
            Some(filled) => Expr::Convert(Box::new(side), filled.optional()),
            None => side,
        }
    }

    /// The operands of a search in a list.
    fn search_operands(&mut self, value: Typed, list: Expr, item: Type) -> (Expr, Expr) {
        let lists = [Type::list(item.clone()), Type::list(value.ty.clone())];
        (self.compared(value.expr, &value.ty, [&item, &value.ty]), self.compared(list, &lists[0], lists.each_ref()))
    }

    /// Reports `other` if it can never equal `subject`. Two constants may differ: that is how a setting is tested.
    fn comparable(&mut self, subject: &Typed, other: &Typed, at: &ast::Expr) {
        if types::overlap(self.db, &subject.ty, &other.ty) {
            return;
        }
        let choices =
            types::choices(self.db, &subject.ty).filter(|_| types::class(self.db, &other.ty) == Class::String);
        if choices.is_some() && matches!(self.known(&subject.expr), Known::Value(_)) {
            return;
        }
        let shown = |ty: &Type| types::shown(&if choices.is_some() { ty.clone() } else { types::widen(self.db, ty) });
        let message = format!("{} is never equal to {}", shown(&subject.ty), shown(&other.ty));
        let problem = Code::TypeMismatch.at(at.span, message);
        self.report(match choices.as_ref().zip(at.plain_text()) {
            Some((choices, text)) => {
                problem.suggest_text(text, &choices.iter().map(|c| &**c).collect::<Vec<_>>(), "It can be")
            }
            None => problem,
        });
    }

    fn when_equal(&mut self, left: &Typed, right: &Typed) -> Condition {
        let (value, other) = if matches!(left.expr, Expr::Literal(_)) { (right, left) } else { (left, right) };
        let same = match &other.expr {
            Expr::Literal(Value::Bool(truth)) if types::class(self.db, &value.ty) == Class::Bool => {
                let is_true = self.truth(value);
                Some(if *truth { is_true } else { !is_true })
            }
            Expr::Literal(Value::String(text)) => self.when_among(value, std::slice::from_ref(text)),
            _ => None,
        };
        let same = same.unwrap_or_else(|| self.comparison(BinaryOp::Equal, &value.expr, &other.expr));
        // Equal values are both `null`, or neither is.
        let (a, b) = (self.not_null(value), self.not_null(other));
        let (both, neither) = (self.logic.and(a, b), self.logic.and(!a, !b));
        let equal = self.logic.and(both, same);
        self.logic.or(equal, neither)
    }

    /// When a union of string literals is one of `texts`, given that it is present.
    fn when_among(&mut self, value: &Typed, texts: &[Name]) -> Option<Condition> {
        let choices = types::choices(self.db, &value.ty)?;
        let value_id = self.value_id(&value.expr);
        let cases = self.cases(value_id, &choices).iter().zip(&choices);
        let named: Vec<Condition> = cases.filter(|(_, choice)| texts.contains(choice)).map(|(case, _)| *case).collect();
        Some(named.into_iter().fold(Condition::NEVER, |any, case| self.logic.or(any, case)))
    }

    pub(super) fn membership(&mut self, part: &'a ast::Expr, whole: &'a ast::Expr) -> Typed {
        let value = self.infer(part);
        let value = self.without_secret(value, part);
        let (container, class) = self.operand(whole);
        let mut truth = None;
        let (value, container) = match (class, &whole.kind) {
            (Class::List(item), kind) => {
                let items = if let ExprKind::List(items) = kind { items.as_slice() } else { &[] };
                let text_of = |item: &'a ListItem| match item {
                    ListItem::One(item) => Some((Name::from(item.plain_text()?), item)),
                    ListItem::Spread(_) => None,
                };
                match items.iter().map(text_of).collect::<Option<Vec<_>>>().filter(|texts| !texts.is_empty()) {
                    Some(texts) => {
                        for (text, at) in &texts {
                            self.comparable(&value, &Typed::sure(Expr::NULL, Type::StringLiteral(text.clone())), at);
                        }
                        let texts: Vec<Name> = texts.into_iter().map(|(text, _)| text).collect();
                        let among = self.when_among(&value, &texts).unwrap_or_else(|| self.logic.fresh());
                        truth = Some(self.logic.and(value.present, among));
                    }
                    None => self.comparable(&Typed::sure(Expr::NULL, item.required().clone()), &value, part),
                }
                self.search_operands(value, container.expr, item)
            }
            (Class::Map(_) | Class::String, _) => {
                (self.coerce(value, part, Wanted::new(&Type::String, Why::Plain)), container.expr)
            }
            _ => {
                return Typed {
                    ty: Type::Bool,
                    ..self.refuse(whole, &container, "`in` looks in a list, a map or a string")
                };
            }
        };
        Typed { truth, ..Typed::sure(lower(Operator::In, value, container), Type::Bool) }
    }

    pub(super) fn index_of(&mut self, list: &'a ast::Expr, item: &'a ast::Expr) -> Typed {
        let ((items, class), value) = (self.operand(list), self.infer(item));
        let value = self.without_secret(value, item);
        let Class::List(each) = class else { return self.refuse(list, &items, "`indexOf` looks in a list") };
        self.comparable(&Typed::sure(Expr::NULL, each.required().clone()), &value, item);
        let (value, items) = self.search_operands(value, items.expr, each);
        let call = Expr::Call(flow_ir::Function::IndexOf, vec![items, value]);
        self.declared(call, &Type::INT.optional(), Condition::ALWAYS)
    }

    pub(super) fn ordering(
        &mut self,
        operator: Operator,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        span: Span,
    ) -> Typed {
        let at = [left, right];
        let (left, right) = (self.operand(left).0, self.operand(right).0);
        let (left, right) = self.time_literals(left, right, at);
        let (a, b) = (types::class(self.db, &left.ty), types::class(self.db, &right.ty));
        let is_vague = matches!(a, Class::Vague(_)) || matches!(b, Class::Vague(_));
        if !(is_vague || a.is_number() && b.is_number() || a == b && a.is_ordered()) {
            self.report(self.unfit_operands(operator, &left.ty, &right.ty, span));
        }
        // All four are one question, so that `x > 1` and `x <= 1` exclude each other.
        let swaps = matches!(operator, Operator::Greater | Operator::LessOrEqual);
        let (low, high) = if swaps { (&right.expr, &left.expr) } else { (&left.expr, &right.expr) };
        let less = self.comparison(BinaryOp::Less, low, high);
        let is_strict = matches!(operator, Operator::Less | Operator::Greater);
        let (left, right) = self.without_difference(left.expr, right.expr, at);
        boolean(lower(operator, left, right), if is_strict { less } else { !less })
    }
}
