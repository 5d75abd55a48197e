//! Comparisons, and what their outcome proves.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, ListItem, Operator};
use flow_ir::{BinaryOp, Expr, Name, Type, Value};

use super::coerce::{Wanted, Why};
use super::evidence::MAX_CASES;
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
                let (left, right) = (self.with_all_fields(left), self.with_all_fields(right));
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

    pub(super) fn when_null(&mut self, value: &Typed, at: &ast::Expr) -> Condition {
        if types::cases(self.db, &value.ty).contains(&&Type::Param) {
            self.note_use(&value.ty);
        }
        let has_no_result = |(level, index): &(usize, usize)| {
            self.frames[*level].nodes[*index].as_ref().is_some_and(|node| node.result == Type::Null)
        };
        let Some((level, index)) = value.origin.filter(|node| value.ty == Type::Never && has_no_result(node)) else {
            if matches!(value.expr, Expr::Field(..)) && value.present != Condition::ALWAYS {
                let value_id = self.value_id(&value.expr);
                self.narrowing.evidence.add_null_test(&self.value_ids, value_id);
            }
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
        let [subject, other] = [subject, other].map(|side| Typed { ty: self.unnarrowed(&side.ty), ..side.clone() });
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
        let is_first = matches!(left.expr, Expr::Literal(_))
            || self.scalar(&right.expr).is_none() && self.scalar(&left.expr).is_some();
        let (value, other) = if is_first { (right, left) } else { (left, right) };
        let same = match self.scalar(&other.expr) {
            Some(scalar) => self.when_same(value, scalar),
            None => self.comparison(BinaryOp::Equal, &value.expr, &other.expr),
        };
        // Equal values are both `null`, or neither is.
        let (a, b) = (self.not_null(value), self.not_null(other));
        let (both, neither) = (self.logic.and(a, b), self.logic.and(!a, !b));
        let equal = self.logic.and(both, same);
        self.logic.or(equal, neither)
    }

    /// The string, whole number or `bool` that a literal or a constant stands for.
    fn scalar(&self, expr: &Expr) -> Option<Value> {
        let value = match (expr, self.named_constant(expr)) {
            (Expr::Literal(value), _) => value.clone(),
            (_, Known::Value(value)) => value,
            _ => return None,
        };
        matches!(value, Value::String(_) | Value::Int(_) | Value::Bool(_)).then_some(value)
    }

    /// What is known of a constant or a `let`, or of a path from one.
    fn named_constant(&self, expr: &Expr) -> Known {
        let mut root = expr;
        while let Expr::Field(of, _) = root {
            root = of;
        }
        if matches!(root, Expr::Constant(_) | Expr::Let { .. }) { self.known(expr) } else { Known::Nothing }
    }

    /// When a value that is not `null` equals `scalar`.
    fn when_same(&mut self, value: &Typed, scalar: Value) -> Condition {
        let literal = match &scalar {
            Value::Bool(truth) if types::class(self.db, &value.ty) == Class::Bool => {
                let is_true = self.truth(value);
                return if *truth { is_true } else { !is_true };
            }
            Value::String(text) if let Some(among) = self.when_among(value, std::slice::from_ref(text)) => {
                return among;
            }
            Value::String(text) => Type::StringLiteral(text.clone()),
            Value::Int(number) => Type::IntLiteral(*number),
            other => Type::BoolLiteral(*other == Value::Bool(true)),
        };
        let same = self.comparison(BinaryOp::Equal, &value.expr, &Expr::Literal(scalar));
        if self.has_cases(value) {
            let value_id = self.value_id(&value.expr);
            self.note_test(value_id, literal, same);
        }
        same
    }

    /// Whether a comparison with a literal may tell cases of the value apart, or of a record that holds it.
    fn has_cases(&self, value: &Typed) -> bool {
        let cases = types::cases(self.db, &value.ty);
        cases.len() > 1 || cases.iter().any(|case| case.is_literal() || **case == Type::Bool)
    }

    /// When a value is in a list whose items are all constants.
    fn when_listed(&mut self, value: &Typed, list: &Expr) -> Option<Condition> {
        let items: Vec<Value> = match (list, self.named_constant(list)) {
            _ if !self.has_cases(value) => return None,
            (Expr::List(items), _) => {
                let scalar = |item: &flow_ir::ListItem| match item {
                    flow_ir::ListItem::One(item) if *item == Expr::NULL => Some(Value::Null),
                    flow_ir::ListItem::One(item) => self.scalar(item),
                    flow_ir::ListItem::Spread(_) => None,
                };
                items.iter().map(scalar).collect::<Option<_>>()?
            }
            (_, Known::List(items)) => {
                let scalar = |item: &Known| match item {
                    Known::Value(value @ (Value::Null | Value::String(_) | Value::Int(_) | Value::Bool(_))) => {
                        Some(value.clone())
                    }
                    _ => None,
                };
                items.iter().map(scalar).collect::<Option<_>>()?
            }
            _ => return None,
        };
        if items.len() > MAX_CASES {
            return None;
        }
        let (not_null, mut any) = (self.not_null(value), Condition::NEVER);
        for item in items {
            let same = if item.is_null() { None } else { Some(self.when_same(value, item)) };
            let equal = same.map_or(!not_null, |same| self.logic.and(not_null, same));
            any = self.logic.or(any, equal);
        }
        Some(any)
    }

    /// When a union of string literals is one of `texts`, given that it is present.
    fn when_among(&mut self, value: &Typed, texts: &[Name]) -> Option<Condition> {
        let choices = types::choices(self.db, &value.ty)?;
        let value_id = self.value_id(&value.expr);
        let cases = self.cases(value_id, &choices).into_iter().zip(&choices);
        let named = cases.filter(|(_, choice)| texts.contains(choice));
        Some(named.fold(Condition::NEVER, |any, (case, _)| self.logic.or(any, case)))
    }

    /// `"cents" in action` also tells the cases that have that field from the others.
    fn when_has_field(&mut self, record: &Typed, key: &Expr) -> Option<Condition> {
        // What a view reads may have more fields than the view.
        let cases = types::cases(self.db, &record.ty);
        cases.iter().all(|case| matches!(case, Type::Record(_))).then_some(())?;
        let Expr::Literal(Value::String(name)) = key else {
            let (_, item) = self.entry_types(&record.ty)?;
            return Some(self.when_has_key(&record.expr, key, &item));
        };
        let each = cases.into_iter().filter_map(|case| super::access::field_type(self.db, case, name));
        let item = types::join(self.db, each);
        let has_key = self.when_has_key(&record.expr, key, &item);
        let record_id = self.value_id(&record.expr);
        let field_id = self.value_ids.field(record_id, name);
        self.narrowing.evidence.add_null_test(&self.value_ids, field_id);
        Some(has_key)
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
                        truth = match self.when_among(&value, &texts) {
                            Some(among) => Some(self.logic.and(value.present, among)),
                            None => self.when_listed(&value, &container.expr).or_else(|| {
                                let among = self.logic.fresh();
                                Some(self.logic.and(value.present, among))
                            }),
                        };
                    }
                    None => {
                        self.comparable(&Typed::sure(Expr::NULL, item.required().clone()), &value, part);
                        truth = self.when_listed(&value, &container.expr);
                    }
                }
                self.search_operands(value, container.expr, item)
            }
            (Class::Map(item), _) => {
                let key = self.coerce(value, part, Wanted::new(&Type::String, Why::Plain));
                let map = container.split_view().0.expr;
                truth = Some(self.when_has_key(&map, &key, &item));
                (key, map)
            }
            (Class::Other, _) if self.entry_types(&container.ty).is_some() => {
                self.note_use(&container.ty);
                let key = self.coerce(value, part, Wanted::new(&Type::String, Why::Plain));
                let record = container.split_view().0;
                truth = self.when_has_field(&record, &key);
                (key, record.expr)
            }
            (Class::String, _) => (self.coerce(value, part, Wanted::new(&Type::String, Why::Plain)), container.expr),
            _ => {
                return Typed {
                    ty: Type::Bool,
                    ..self.refuse(whole, &container, "`in` looks in a list, a map, a record or a string")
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
