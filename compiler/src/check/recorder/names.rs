//! Records the names in expressions and types, and lists those in scope.

use flow_grammar::Span;
use flow_grammar::ast::{self, Ident, LetValue, TypeKind};
use flow_ir::Type;

use super::name_span;
use crate::check::data::Data;
use crate::check::graph::Member;
use crate::check::{Checker, Typed};
use crate::ide::facts::{Kind, Offer, Symbol, built_in_functions};
use crate::resolve::Role;
use crate::types::written::{TypeReader, built_in_types, hideable_type};

const VALUES: &[Role] = &[Role::Constant, Role::Resource, Role::Flow];

impl<'a> Checker<'a> {
    /// Checks a name that stands in the source.
    pub(in crate::check) fn written_name(&mut self, name: &str, span: Span) -> Typed {
        let value = self.name(name, span);
        let value = self.narrowed(value);
        if self.recorder.is_some() {
            let ty = self.type_here(&value);
            self.offer(span, || Offer::Values(self.values_in_scope()));
            self.value_symbol(name).into_iter().for_each(|symbol| self.note(span, Symbol { ty: ty.clone(), ..symbol }));
            self.explain_absence(span, value.origin);
        }
        value
    }

    /// The argument of `errorOf` or `usageOf`.
    pub(in crate::check) fn note_node_name(&self, name: &str, span: Span) {
        if self.recorder.is_some() && !name.is_empty() {
            let nodes = || self.values_in_scope().into_iter().filter(|symbol| symbol.kind == Kind::Node).collect();
            self.offer(span, || Offer::Names(nodes()));
            self.value_symbol(name).into_iter().for_each(|symbol| self.note(span, symbol));
        }
    }

    /// The variable of a `for` or a `loop`.
    pub(in crate::check) fn note_variable(&self, name: &Ident, ty: &Type) {
        if self.recorder.is_some() {
            self.note(name.span, self.own(name, Kind::Variable, &None).typed(ty.clone()));
        }
    }

    pub(in crate::check) fn note_function(&self, name: &Ident) {
        if self.recorder.is_some() {
            self.offer(name.span, || Offer::Names(self.functions().collect()));
            let built_in = || built_in_functions().find(|function| function.name == name.text);
            if let Some(symbol) = self.top_level(&name.text, &[Role::Function]).or_else(built_in) {
                self.note(name.span, symbol);
            }
        }
    }

    fn functions(&self) -> impl Iterator<Item = Symbol> {
        self.all_top_level(&[Role::Function]).into_iter().chain(built_in_functions())
    }

    /// Optional unless the value is sure to be present. Unlike `settled`, it leaves no trace in the check of a `let`.
    pub(super) fn type_here(&mut self, value: &Typed) -> Option<Type> {
        let is_sure = self.logic.implies(self.context, value.present);
        (!value.is_error()).then(|| if is_sure { value.ty.clone() } else { value.ty.clone().optional() })
    }

    /// Says why the node that the value at the cursor comes from may not have succeeded.
    pub(super) fn explain_absence(&mut self, span: Span, node: Option<(usize, usize)>) {
        if let Some((level, index)) = node.filter(|_| self.is_at_cursor(span))
            && !self.has_succeeded(level, index)
        {
            let reason = self.reason_for_absence(level, index);
            self.update(|facts| facts.absence = facts.absence.take().or(reason));
        }
    }

    /// Looks where [`Checker::name`] does, in the same order.
    fn value_symbol(&self, name: &str) -> Option<Symbol> {
        if let Some((_, local)) = self.local(name) {
            return Some(self.own(local.name, Kind::Variable, &None).typed(local.ty.clone()));
        }
        if let Some((level, member)) = self.member(name) {
            return self.member_symbol(level, name, member);
        }
        self.probe_symbol(name).or_else(|| self.top_level(name, VALUES)).or_else(|| self.data_symbol(name))
    }

    fn data_symbol(&self, name: &str) -> Option<Symbol> {
        let Some(Data::Value { ty, from, .. }) = self.site.data.as_ref().filter(|_| name == "data") else {
            return None;
        };
        let doc = match from {
            Some((source, _)) => format!("What the edge from `{source}` brings."),
            None => "What the node's edge brings, from whichever source fired.".to_owned(),
        };
        let leads_to = from.as_ref().and_then(|(source, _)| self.member_named(source)?.definition);
        Some(Symbol { definition: leads_to, ..Symbol::new(name, Kind::Data) }.typed(ty.clone()).doc(&Some(doc.into())))
    }

    pub(super) fn member_named(&self, name: &str) -> Option<Symbol> {
        self.member(name).and_then(|(level, member)| self.member_symbol(level, name, member))
    }

    pub(super) fn member_symbol(&self, level: usize, name: &str, member: Member) -> Option<Symbol> {
        let frame = &self.frames[level];
        Some(match member {
            Member::Param(index) => {
                let param = self.syntax.header()?.own_params().find(|param| *param.name.text == *name)?;
                self.own(&param.name, Kind::Parameter, &param.doc).typed(frame.params[index].clone())
            }
            Member::Variable(index) => {
                let variable = &frame.variables[index];
                self.own(variable.name, Kind::Variable, &None).typed(variable.ty.clone())
            }
            Member::Node(index) => {
                let node = self.node_syntax(level, index);
                self.own(&node.name, Kind::Node, &node.doc)
            }
            Member::Let(index) => {
                let value = &frame.body?.lets[index];
                let kind = if matches!(value.value, LetValue::Resource(_)) { Kind::Resource } else { Kind::Variable };
                self.own(&value.name, kind, &value.doc)
            }
        })
    }

    /// Innermost first. A node or a `let` cannot read itself.
    pub(super) fn values_in_scope(&self) -> Vec<Symbol> {
        let locals = self.local_names().rev();
        let members = self.frames.iter().rev().flat_map(|frame| {
            let others = frame.names.iter().filter(|(_, member)| match **member {
                Member::Node(index) => frame.current != Some(index),
                Member::Let(index) => frame.body.is_none_or(|body| !self.is_at_cursor(body.lets[index].span)),
                Member::Param(_) | Member::Variable(_) => true,
            });
            others.map(|(name, _)| &**name)
        });
        let items = crate::resolve::names_of(self.db, self.file, VALUES);
        let items = items.into_iter().filter(|name| **name != *self.syntax.name.text);
        let names: indexmap::IndexSet<&str> =
            locals.chain(["data"]).chain(members).chain(self.probe_names()).chain(items).collect();
        let functions = self.functions().filter(|function| self.test.is_some() || &*function.name != "callsOf");
        names.into_iter().filter_map(|name| self.value_symbol(name)).chain(functions).collect()
    }

    pub(in crate::check) fn note_type(&self, written: &ast::Type) {
        if self.recorder.is_none() {
            return;
        }
        let param = self.syntax.header().and_then(|header| header.type_param.as_ref());
        let mut pending = vec![written];
        while let Some(ty) = pending.pop() {
            match &ty.kind {
                TypeKind::Named(name) | TypeKind::Ranged { name, .. } => {
                    let text = &*name.text;
                    let is_own = || {
                        param.is_some_and(|param| param.text == name.text)
                            || self.top_level(text, &[Role::Type]).is_some()
                    };
                    let is_built_in =
                        built_in_types().any(|word| word == text) && !(hideable_type(text).is_some() && is_own());
                    match param.filter(|param| param.text == name.text) {
                        _ if is_built_in => self.note(name.span, Symbol::new(text, Kind::Type)),
                        Some(param) => self.note(name.span, self.own(param, Kind::TypeParameter, &None)),
                        None => self.note_top_level(name, &[Role::Type]),
                    }
                }
                TypeKind::List(inner) | TypeKind::Map(inner) | TypeKind::Optional(inner) => pending.push(inner),
                TypeKind::Union(cases) => {
                    let (param, diagnostics) = (param.map(|param| &*param.text), &mut Vec::new());
                    self.note_union(cases, &TypeReader { db: self.db, file: self.file, param, diagnostics }.read(ty));
                    pending.extend(cases);
                }
                TypeKind::Record(fields) | TypeKind::Unfinished(fields) => {
                    for field in fields {
                        let (param, diagnostics) = (param.map(|param| &*param.text), &mut Vec::new());
                        let ty = TypeReader { db: self.db, file: self.file, param, diagnostics }.read(&field.ty);
                        self.note(name_span(&field.name), self.own(&field.name, Kind::Field, &field.doc).typed(ty));
                        pending.push(&field.ty);
                    }
                }
                TypeKind::Error | TypeKind::String(_) | TypeKind::Number(_) => {}
            }
        }
    }
}
