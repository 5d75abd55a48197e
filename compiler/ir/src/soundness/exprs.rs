//! The soundness of an expression: it reads only what exists where it stands.

use super::{Inspector, Item, Sound, require};
use crate::{Expr, NodeRef, TemplatePart, Type, Value, with_stack};

/// How many there are of each thing that an expression can name by position.
#[derive(Clone, Copy)]
pub(super) struct InScope<'s> {
    pub params: usize,
    pub locals: usize,
    /// The innermost graph.
    pub level: Option<&'s Level<'s>>,
}

pub(super) struct Level<'s> {
    pub nodes: usize,
    pub lets: usize,
    pub outer: Option<&'s Level<'s>>,
}

impl<'s> InScope<'s> {
    pub fn of_params(params: usize) -> InScope<'s> {
        InScope { params, locals: 0, level: None }
    }

    fn with_local(self) -> InScope<'s> {
        InScope { locals: self.locals + 1, ..self }
    }

    fn has(self, up: u32, test: impl Fn(&Level) -> bool) -> bool {
        std::iter::successors(self.level, |level| level.outer).nth(up as usize).is_some_and(test)
    }
}

impl<'a> Inspector<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr, scope: InScope) -> Sound {
        with_stack(|| match expr {
            Expr::Template(parts) => self.template(parts, scope),
            Expr::Comprehension { list, filter, item } => {
                self.expr(list, scope)?;
                filter.iter().chain([item]).try_for_each(|expr| self.expr(expr, scope.with_local()))
            }
            Expr::Block { lets, output, .. } => {
                require(scope.level.is_none() && scope.locals == 0, "a block inside a graph or a loop")?;
                lets.iter().chain([&**output]).enumerate().try_for_each(|(earlier, expr)| {
                    let level = Level { nodes: 0, lets: earlier, outer: None };
                    self.expr(expr, InScope { level: Some(&level), ..scope })
                })
            }
            _ => {
                let mut sound = self.references(expr, scope);
                expr.for_each_child(&mut |child| {
                    if sound.is_ok() {
                        sound = self.expr(child, scope);
                    }
                });
                sound
            }
        })
    }

    pub(super) fn call(&mut self, callee: Item<'a>, type_argument: &Option<Type>) -> Sound {
        type_argument.iter().try_for_each(|ty| self.ty(ty))?;
        self.refer_to(callee)
    }

    /// What the expression names itself, and not through its parts.
    fn references(&mut self, expr: &'a Expr, scope: InScope) -> Sound {
        match expr {
            Expr::Literal(value) => require(can_be_written(value), "a literal that no source can hold"),
            Expr::Param(index) => require((*index as usize) < scope.params, "an unknown parameter"),
            Expr::Local(index) => require((*index as usize) < scope.locals, "an unknown variable"),
            Expr::Item { up } => require(scope.has(*up, |level| level.outer.is_some()), "an item outside any body"),
            Expr::Let { up, index } => {
                require(scope.has(*up, |level| (*index as usize) < level.lets), "an unknown or later `let`")
            }
            Expr::Node(NodeRef { up, index })
            | Expr::ErrorOf(NodeRef { up, index })
            | Expr::UsageOf(NodeRef { up, index }) => {
                require(scope.has(*up, |level| (*index as usize) < level.nodes), "an unknown node")
            }
            Expr::Constant(key) => self.refer_to(Item::Constant(key)),
            Expr::Flow(key) => self.refer_to(Item::Flow(key)),
            Expr::Apply(key, arguments) => {
                self.refer_to(Item::Function(key))?;
                require(self.program.functions[key].arity as usize == arguments.len(), "a wrong number of arguments")
            }
            Expr::Convert(_, ty) | Expr::Cast(_, ty) | Expr::Is(_, ty) => self.ty(ty),
            Expr::Resource(resource) => self.call(Item::Kind(&resource.kind), &resource.type_argument),
            _ => Ok(()),
        }
    }

    fn template(&mut self, parts: &'a [TemplatePart], scope: InScope) -> Sound {
        parts.iter().try_for_each(|part| match part {
            TemplatePart::Text(_) => Ok(()),
            TemplatePart::Value(expr) | TemplatePart::Encoded(expr) => self.expr(expr, scope),
            TemplatePart::If { condition, then, otherwise } => {
                self.expr(condition, scope)?;
                [then, otherwise].into_iter().try_for_each(|parts| with_stack(|| self.template(parts, scope)))
            }
            TemplatePart::For { list, body } => {
                self.expr(list, scope)?;
                with_stack(|| self.template(body, scope.with_local()))
            }
        })
    }
}

fn can_be_written(value: &Value) -> bool {
    with_stack(|| match value {
        Value::BigInt(_) | Value::Unreadable(_) | Value::File(_) | Value::Resource(_) => false,
        Value::Duration(millis) => *millis >= 0,
        Value::List(items) => items.iter().all(can_be_written),
        Value::Record(fields) => fields.values().all(can_be_written),
        _ => true,
    })
}
