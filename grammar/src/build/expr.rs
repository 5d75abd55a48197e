//! Builds expressions, applying precedence to the grammar's flat runs of operators.

use std::iter::Peekable;

use super::{Builder, is_broken, parts};
use crate::ast::{Entry, Expr, ExprKind, ListItem, Number, Operator, Record, RecordItem};
use crate::{BLANKS, MAX_NESTING, Node, Rule, Span, errors};

const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const NEGATION: u8 = 8;

fn precedence(operator: Operator) -> u8 {
    match operator {
        Operator::Or => 1,
        Operator::And => 2,
        Operator::Coalesce => 5,
        Operator::Add | Operator::Subtract => 6,
        Operator::Multiply | Operator::Divide | Operator::Remainder => 7,
        _ => COMPARISON,
    }
}

/// `a not in b` is built as `not (a in b)`.
fn is_not_in(node: Node) -> bool {
    node.rule() == Rule::infix && node.text().starts_with("not")
}

fn infix(node: Node) -> Option<Operator> {
    if is_not_in(node) {
        return Some(Operator::In);
    }
    let is_operator = matches!(node.rule(), Rule::infix | Rule::minus);
    Operator::SYMBOLS.iter().find(|(_, symbol)| is_operator && *symbol == node.text()).map(|(operator, _)| *operator)
}

fn is_postfix(node: &Node) -> bool {
    infix(*node).is_none() && node.rule() != Rule::type_test
}

pub(super) fn error(span: Span) -> Expr {
    Expr { kind: ExprKind::Error, span, height: 1 }
}

fn is_value(node: &Node) -> bool {
    matches!(node.rule(), Rule::expr | Rule::missing_value)
}

impl<'t> Builder<'t> {
    pub(super) fn make(&mut self, kind: ExprKind, span: Span) -> Expr {
        let mut height = 0;
        kind.for_each_child(&mut |child| height = height.max(child.height));
        if height as usize >= MAX_NESTING {
            self.errors.push(errors::too_deep(Span::at(span.start + self.base)));
            return error(span);
        }
        Expr { kind, span, height: height + 1 }
    }

    pub(super) fn optional_expr_in(&mut self, parent: Node<'t>) -> Option<Expr> {
        parent.children().find(is_value).map(|node| self.expr(node))
    }

    pub(super) fn expr_in(&mut self, parent: Node<'t>) -> Expr {
        self.optional_expr_in(parent).unwrap_or(error(self.end_of(parent)))
    }

    fn expr(&mut self, node: Node<'t>) -> Expr {
        let span = self.span(node);
        let built = self.climb(&mut parts(node).peekable(), 0, span);
        let rest = self.text[node.span().end as usize..].trim_start_matches(BLANKS);
        if rest.starts_with(['&', '|', '?', '=', '!']) || self.is_cut_short(node) { error(span) } else { built }
    }

    fn climb(&mut self, run: &mut Peekable<impl Iterator<Item = Node<'t>>>, loosest: u8, whole: Span) -> Expr {
        let built = self.nested(whole, |this| {
            let mut left = this.operand(run, whole);
            let mut compared = false;
            loop {
                if let Some(test) = run.next_if(|node| node.rule() == Rule::type_test && COMPARISON >= loosest) {
                    left = this.type_test(left, test, run, std::mem::replace(&mut compared, true));
                    continue;
                }
                let next = run.peek().copied().and_then(infix);
                let Some(operator) = next.filter(|op| precedence(*op) >= loosest) else { break };
                let (at, is_negated) = run.next().map_or((whole, false), |node| (this.span(node), is_not_in(node)));
                // `??` groups to the right, so that each default is checked where all before it are absent.
                let tighter = precedence(operator) + u8::from(operator != Operator::Coalesce);
                let right = this.climb(run, tighter, whole);
                let span = left.span.to(right.span);
                let compares = precedence(operator) == COMPARISON;
                left = if compares && compared {
                    this.report(at, "comparisons cannot be chained", "Write `a < b and b < c`.");
                    error(span)
                } else {
                    let built = this.make(ExprKind::Binary(operator, Box::new(left), Box::new(right)), span);
                    if is_negated { this.make(ExprKind::Not(Box::new(built)), span) } else { built }
                };
                compared = compares;
            }
            left
        });
        built.unwrap_or_else(|| {
            run.for_each(drop);
            error(whole)
        })
    }

    /// `value is T`, which binds like a comparison.
    fn type_test(
        &mut self,
        value: Expr,
        test: Node<'t>,
        run: &mut Peekable<impl Iterator<Item = Node<'t>>>,
        follows_comparison: bool,
    ) -> Expr {
        let span = value.span.to(self.span(test));
        let ty = self.type_in(test);
        if let Some(stray) = std::iter::from_fn(|| run.next_if(is_postfix)).last() {
            self.report(self.span(stray), "this cannot follow the type of an `is`", "Write `x is T and x.field`.");
            return error(span);
        }
        if follows_comparison {
            self.report(self.span(test), "comparisons cannot be chained", "Write `a == b and b is T`.");
            return error(span);
        }
        let is = self.make(ExprKind::Is(Box::new(value), Box::new(ty)), span);
        if test.child(Rule::negated).is_some() { self.make(ExprKind::Not(Box::new(is)), span) } else { is }
    }

    fn operand(&mut self, run: &mut Peekable<impl Iterator<Item = Node<'t>>>, whole: Span) -> Expr {
        let Some(first) = run.next() else { return error(whole) };
        let start = self.span(first);
        if first.rule() == Rule::prefix {
            let negates = first.text() == "-";
            let inner = self.climb(run, if negates { NEGATION } else { NOT }, whole);
            let span = start.to(inner.span);
            let kind = match &inner.kind {
                // One number, so that the lowest int can be written.
                ExprKind::Number(number) if negates && !number.text.starts_with('-') => {
                    ExprKind::Number(Number { text: format!("-{}", number.text).into(), span })
                }
                _ if negates => ExprKind::Negate(Box::new(inner)),
                _ => ExprKind::Not(Box::new(inner)),
            };
            return self.make(kind, span);
        }
        let mut built = self.primary(first);
        while let Some(node) = run.next_if(is_postfix) {
            let kind = match node.rule() {
                Rule::field => ExprKind::Field(Box::new(built), self.ident_in(node)),
                Rule::index => ExprKind::Index(Box::new(built), Box::new(self.expr_in(node))),
                Rule::cast => ExprKind::Cast(Box::new(built), Box::new(self.type_in(node))),
                _ => self.call(built, node),
            };
            built = self.make(kind, start.to(self.span(node)));
        }
        built
    }

    fn call(&mut self, callee: Expr, list: Node<'t>) -> ExprKind {
        match (callee.kind, self.arguments(list)) {
            (ExprKind::Name(text), (arguments, false)) => {
                ExprKind::Call(crate::ast::Ident { text, span: callee.span, quoted: false }, arguments)
            }
            (ExprKind::Name(_) | ExprKind::Error, _) => ExprKind::Error,
            (ExprKind::Field(_, method), _) => {
                self.report(method.span, "Flow has no methods", "A function is called by its name alone.");
                ExprKind::Error
            }
            _ => {
                self.report(self.span(list), "only a function's name can be called", "Is a comma missing before it?");
                ExprKind::Error
            }
        }
    }

    /// The arguments, and whether a syntax error may have hidden some.
    pub(super) fn arguments(&mut self, list: Node<'t>) -> (Vec<Expr>, bool) {
        let stray = parts(list).find(|part| matches!(part.rule(), Rule::spread | Rule::comprehension));
        if let Some(stray) = stray {
            self.report(self.span(stray), "this can only be written in a list", "Put `[` and `]` around it.");
        }
        (parts(list).filter(is_value).map(|node| self.expr(node)).collect(), is_broken(list) || stray.is_some())
    }

    fn primary(&mut self, node: Node<'t>) -> Expr {
        let span = self.span(node);
        let kind = match node.rule() {
            Rule::name => ExprKind::Name(node.text().into()),
            Rule::number => ExprKind::Number(self.number(node)),
            Rule::constant if node.text() == "null" => ExprKind::Null,
            Rule::constant => ExprKind::Bool(node.text() == "true"),
            Rule::string | Rule::raw_string => self.string(node),
            Rule::record => ExprKind::Record(self.record(node)),
            Rule::list => self.list(node),
            Rule::group => {
                let inner = self.expr_in(node);
                // A name's span stays on the name, which is what a rename replaces.
                let span = if matches!(inner.kind, ExprKind::Name(_)) { inner.span } else { span };
                return Expr { span, ..inner };
            }
            Rule::conditional => {
                let mut values = parts(node).filter(is_value);
                let mut next = || Box::new(values.next().map_or(error(Span::at(span.end)), |value| self.expr(value)));
                ExprKind::If { condition: next(), then: next(), otherwise: next() }
            }
            _ => ExprKind::Error,
        };
        self.make(kind, span)
    }

    fn list(&mut self, node: Node<'t>) -> ExprKind {
        let mut items = Vec::new();
        for part in parts(node) {
            match part.rule() {
                Rule::expr => items.push(ListItem::One(self.expr(part))),
                Rule::spread => items.push(ListItem::Spread(self.expr_in(part))),
                Rule::comprehension => return self.comprehension(node, part, items),
                _ => items.push(ListItem::One(error(self.span(part)))),
            }
        }
        ExprKind::List(items)
    }

    fn comprehension(&mut self, list: Node<'t>, clause: Node<'t>, mut items: Vec<ListItem>) -> ExprKind {
        let alone = parts(list).filter(|part| matches!(part.rule(), Rule::expr | Rule::spread)).count() == 1;
        let (true, Some(ListItem::One(item))) = (alone, items.pop()) else {
            self.report(self.span(clause), "a list with `for` has one item", "Join two lists with `+`.");
            return ExprKind::Error;
        };
        let end = self.end_of(clause);
        let binder = Box::new(self.binder(clause));
        let mut values = parts(clause).filter(is_value).map(|value| Box::new(self.expr(value)));
        let list = values.next().unwrap_or_else(|| Box::new(error(end)));
        ExprKind::Comprehension { item: Box::new(item), binder, list, filter: values.next() }
    }

    pub(super) fn record(&mut self, node: Node<'t>) -> Record {
        let mut record = Record { items: Vec::new(), span: self.span(node), broken: is_broken(node) };
        for part in parts(node) {
            match part.rule() {
                Rule::entry => match self.entry(part) {
                    Some(entry) => record.items.push(RecordItem::Entry(entry)),
                    None => record.broken = true,
                },
                Rule::spread => record.items.push(RecordItem::Spread(self.expr_in(part))),
                _ => {}
            }
        }
        record
    }

    /// `None` for a word with no `:` or `<-` after it.
    pub(super) fn entry(&mut self, node: Node<'t>) -> Option<Entry> {
        let value = self.optional_expr_in(node)?;
        let key = self.ident_in(node);
        let connects = node.child(Rule::connect).is_some();
        let after_key = &self.text[(key.span.end + self.base) as usize..];
        let start = key.span.end + (after_key.len() - after_key.trim_start().len()) as u32;
        Some(Entry { key, connects, separator: Span { start, end: start + if connects { 2 } else { 1 } }, value })
    }
}
