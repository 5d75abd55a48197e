//! Finds the names that a piece of syntax uses and does not itself declare.

use flow_grammar::Span;
use flow_grammar::ast::{
    Action, Body, Call, Entry, Expr, ExprKind, FnBody, Header, Ident, Item, ItemKind, LetValue, Node, Part, Type,
    TypeKind,
};
use flow_ir::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{item_ast, items};
use crate::db::{Db, File, ItemId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    Value,
    /// The argument of `errorOf`.
    Error,
    Kind,
    Function,
    Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    pub name: Name,
    pub span: Span,
    pub usage: Usage,
}

#[derive(Default)]
pub(crate) struct Mentions<'a> {
    pub found: Vec<Mention>,
    /// How many enclosing scopes declare each name.
    bound: FxHashMap<&'a str, u32>,
}

#[salsa::tracked(returns(deref))]
pub(crate) fn in_item<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Vec<Mention> {
    let mut mentions = Mentions::default();
    item_ast(db, item).into_iter().for_each(|item| mentions.item(item));
    mentions.found
}

#[salsa::tracked]
pub(crate) fn in_file(db: &dyn Db, file: File) -> FxHashSet<Name> {
    let all = items(db, file).keys().flat_map(|name| in_item(db, ItemId::new(db, file, name.clone())));
    all.map(|mention| mention.name.clone()).collect()
}

/// The entries of a body that are evaluated inside it. The others belong to the node around it.
pub(crate) fn is_inside(entry: &Entry) -> bool {
    matches!(&*entry.key.text, "output" | "until")
}

impl<'a> Mentions<'a> {
    fn note(&mut self, name: &Name, span: Span, usage: Usage) {
        if !(matches!(usage, Usage::Value | Usage::Error) && self.bound.get(&**name).is_some_and(|count| *count > 0)) {
            self.found.push(Mention { name: name.clone(), span, usage });
        }
    }

    fn binding(&mut self, names: impl Iterator<Item = &'a Ident> + Clone, inside: impl FnOnce(&mut Self)) {
        names.clone().for_each(|name| *self.bound.entry(&name.text).or_default() += 1);
        flow_ir::with_stack(|| inside(self));
        names.for_each(|name| *self.bound.entry(&name.text).or_default() -= 1);
    }

    fn item(&mut self, item: &'a Item) {
        let params: Vec<&Ident> = item.header().into_iter().flat_map(Header::own_params).map(|p| &p.name).collect();
        if let Some(header) = item.header() {
            header.own_params().map(|param| &param.ty).chain(&header.result).for_each(|ty| self.ty(ty));
            header.own_params().flat_map(|param| &param.default).for_each(|default| self.expr(default));
        }
        self.binding(params.into_iter(), |this| {
            item.attributes.iter().flat_map(|attribute| &attribute.arguments).for_each(|value| this.expr(value));
            match &item.kind {
                ItemKind::Type(ty) => this.ty(ty),
                ItemKind::Const { ty, value } => this.typed(ty, value),
                ItemKind::Fn { body: FnBody::Expr(value), .. } => this.expr(value),
                ItemKind::Resource(call) => this.call(call),
                ItemKind::Flow { body, .. } | ItemKind::Fn { body: FnBody::Block(body), .. } => this.body(body, &[]),
                ItemKind::Test(test) => {
                    let mocked = test.mocks.iter().filter_map(|mock| mock.path.first());
                    mocked.chain(&test.flow).for_each(|name| this.note(&name.text, name.span, Usage::Value));
                    let values = test.entries.iter().map(|e| &e.value).chain(test.mocks.iter().map(|m| &m.value));
                    values.chain(&test.expectations).for_each(|value| this.expr(value));
                }
                ItemKind::Use(_) | ItemKind::Kind(_) | ItemKind::Fields(_) => {}
            }
        });
    }

    fn body(&mut self, body: &'a Body, variables: &[&'a Ident]) {
        let names = body.nodes.iter().map(|node| &node.name).chain(body.lets.iter().map(|value| &value.name));
        self.binding(names.chain(variables.iter().copied()), |this| {
            body.nodes.iter().for_each(|node| this.node(node));
            body.lets.iter().for_each(|value| this.let_value(&value.value));
            body.entries.iter().filter(|entry| is_inside(entry)).for_each(|entry| this.expr(&entry.value));
        });
        body.entries.iter().filter(|entry| !is_inside(entry)).for_each(|entry| self.expr(&entry.value));
    }

    pub fn node(&mut self, node: &'a Node) {
        match &node.action {
            Action::Call(call) => self.call(call),
            Action::For { binder, list, body } => {
                self.expr(list);
                self.body(body, &Vec::from_iter(binder.names()));
            }
            Action::Loop { state, ty, initial, body } => {
                self.typed(ty, initial);
                self.body(body, &[state]);
            }
        }
    }

    pub fn let_value(&mut self, value: &'a LetValue) {
        match value {
            LetValue::Expr { ty, value } => self.typed(ty, value),
            LetValue::Resource(call) => self.call(call),
        }
    }

    fn typed(&mut self, ty: &'a Option<Type>, value: &'a Expr) {
        ty.iter().for_each(|ty| self.ty(ty));
        self.expr(value);
    }

    fn call(&mut self, call: &'a Call) {
        if let Some(first) = call.path.first() {
            self.note(&first.text, first.span, if call.path.len() == 1 { Usage::Kind } else { Usage::Value });
        }
        call.type_argument.iter().for_each(|ty| self.ty(ty));
        call.fields.values().for_each(|value| self.expr(value));
    }

    pub fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Name(name) => self.note(name, expr.span, Usage::Value),
            ExprKind::String(parts) => self.template(parts),
            ExprKind::Comprehension { item, binder, list, filter } => {
                self.expr(list);
                self.binding(binder.names(), |this| filter.iter().chain([item]).for_each(|e| this.expr(e)));
            }
            ExprKind::Cast(value, ty) | ExprKind::Is(value, ty) => {
                self.expr(value);
                self.ty(ty);
            }
            ExprKind::Call(function, arguments) => {
                self.note(&function.text, function.span, Usage::Function);
                match (&*function.text, arguments.as_slice()) {
                    ("errorOf", [Expr { kind: ExprKind::Name(node), span, .. }]) => {
                        self.note(node, *span, Usage::Error)
                    }
                    _ => arguments.iter().for_each(|argument| self.expr(argument)),
                }
            }
            other => other.for_each_child(&mut |child| self.expr(child)),
        }
    }

    fn template(&mut self, parts: &'a [Part]) {
        for part in parts {
            match part {
                Part::Text(_) => {}
                Part::Value(value) => self.expr(value),
                Part::If { condition, then, otherwise } => {
                    self.expr(condition);
                    [then, otherwise].into_iter().for_each(|branch| self.template(branch));
                }
                Part::For { binder, list, body } => {
                    self.expr(list);
                    self.binding(binder.names(), |this| this.template(body));
                }
            }
        }
    }

    fn ty(&mut self, ty: &'a Type) {
        match &ty.kind {
            TypeKind::Named(name) => self.note(&name.text, name.span, Usage::Type),
            TypeKind::List(inner) | TypeKind::Map(inner) | TypeKind::Optional(inner) => self.ty(inner),
            TypeKind::Record(fields) | TypeKind::Unfinished(fields) => {
                fields.iter().for_each(|field| self.ty(&field.ty))
            }
            TypeKind::Union(cases) => cases.iter().for_each(|case| self.ty(case)),
            TypeKind::Error | TypeKind::Ranged { .. } | TypeKind::String(_) | TypeKind::Number(_) => {}
        }
    }
}
