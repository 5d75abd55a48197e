//! Records what an editor asks about, in a check of its own. `flow check` runs with no recorder, and each hook then
//! returns at once.

mod carried;
mod fields;
mod graph;
mod kinds;
mod names;
mod strings;
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind, Ident, ItemKind, ParamEntry};
use flow_ir::{Field, Key, Type};
use indexmap::IndexMap;

use super::coerce::{Wanted, Why};
use super::graph::Frame;
use super::{Checker, checked, header};
use crate::db::{Db, ItemId};
use crate::ide::facts::{Definition, Facts, Kind, Offer, Symbol, item_symbol};
use crate::resolve::{self, Binding, Role, imports};
use crate::types::{self, written};

pub(crate) use fields::key_symbols;

#[derive(Default)]
pub(super) struct Recorder {
    cursor: Option<u32>,
    /// Some expressions are checked more than once. The first time counts.
    symbols: BTreeMap<Span, Symbol>,
    /// The items that the names so far lead to, each with its record types once they have been looked for.
    visited: IndexMap<Key, Option<Vec<Vec<Ident>>>>,
    latest: Option<Key>,
    /// The type of each expression so far, with the kind or flow whose result it is.
    values: BTreeMap<Span, (Type, Option<Key>)>,
    /// The flow that the last path of a `mock` or a `callsOf` led to.
    called: Option<Key>,
    /// The records that `callsOf` has given, each with the flow whose parameters its fields are.
    inputs: Vec<(Arc<[Field]>, Key)>,
    facts: Facts,
}

/// Checks `syntax` as the item `id`. It may differ from the item's text, as it does for a completion.
pub(crate) fn record(db: &dyn Db, id: ItemId, syntax: &ast::Item, cursor: Option<u32>) -> Facts {
    let recorder = RefCell::new(Recorder { cursor, ..Recorder::default() });
    flow_ir::with_stack(|| {
        let mut checker = Checker { recorder: Some(&recorder), ..Checker::new(db, id, syntax) };
        checker.note_item();
        checker.item();
    });
    let Recorder { symbols, mut facts, .. } = recorder.into_inner();
    // A node or a `let` may be named before it has been checked.
    let key = id.key(db);
    let complete = |symbol: &mut Symbol| {
        let own = symbol.definition.as_ref().filter(|definition| definition.item == key);
        if let Some(declared) = own.and_then(|definition| symbols.get(&definition.span)) {
            symbol.ty = symbol.ty.take().or_else(|| declared.ty.clone());
        }
    };
    facts.symbols = symbols.iter().map(|(span, symbol)| (*span, symbol.clone())).collect();
    facts.symbols.iter_mut().for_each(|(_, symbol)| complete(symbol));
    facts.offer.iter_mut().flat_map(Offer::symbols).for_each(complete);
    facts
}

/// Inside its quotes, if it has any.
fn name_span(name: &Ident) -> Span {
    let Span { start, end } = name.span;
    if name.quoted && end - start >= 2 { Span { start: start + 1, end: end - 1 } } else { name.span }
}

impl<'a> Checker<'a> {
    fn note(&self, span: Span, symbol: Symbol) {
        let Some(mut recorder) = self.recorder.filter(|_| span.start < span.end).map(RefCell::borrow_mut) else {
            return;
        };
        // Narrowing takes the name off a type, so its cases' fields are sought where the whole was declared.
        for item in symbol.ty.iter().flat_map(|ty| fields::record_cases(self.db, ty)).filter_map(|(_, item)| item) {
            recorder.visited.entry(item).or_default();
        }
        if let Some(Definition { item, .. }) = &symbol.definition {
            recorder.visited.entry(item.clone()).or_default();
            recorder.latest = Some(item.clone());
        }
        recorder.symbols.entry(span).or_insert(symbol);
    }

    /// A name that the current item declares.
    fn own(&self, name: &Ident, kind: Kind, doc: &Option<flow_ir::Name>) -> Symbol {
        Symbol::declared(&self.key, name_span(name), &name.text, kind).doc(doc)
    }

    fn is_at_cursor(&self, span: Span) -> bool {
        self.recorder.and_then(|recorder| recorder.borrow().cursor).is_some_and(|cursor| span.touches(cursor))
    }

    fn update(&self, change: impl FnOnce(&mut Facts)) {
        if let Some(recorder) = self.recorder {
            change(&mut recorder.borrow_mut().facts);
        }
    }

    /// Says what could be written at `span`, if the cursor is there.
    fn offer(&self, span: Span, choices: impl FnOnce() -> Offer) {
        if self.is_at_cursor(span) {
            let offer = choices();
            self.update(|facts| facts.offer = facts.offer.take().or(Some(offer)));
        }
    }

    fn hint(&self, offset: u32, name: &'static str, ty: &Type) {
        if *ty != Type::Any {
            self.update(|facts| drop(facts.hints.insert(offset, (name, ty.clone()))));
        }
    }

    /// What stands for a named type whose definition has a mistake: the error type, so that no other error follows from
    /// it, and for an editor as much as can be read of it.
    pub(in crate::check) fn unfinished(&self, ty: &Type) -> Option<Type> {
        let is_unfinished = matches!(ty, Type::Named(_)) && *types::shape(self.db, ty) == Type::Any;
        is_unfinished.then(|| match self.recorder.and_then(|_| fields::defining_item(self.db, ty)) {
            Some(item) => written::draft(self.db, self.item_at(&item)).clone(),
            None => Type::Any,
        })
    }

    pub(in crate::check) fn note_wanted(&self, expr: &ast::Expr, ty: &Type) {
        self.note_file_path(expr, ty);
        if self.is_at_cursor(expr.span) && (matches!(expr.kind, ExprKind::Name(_)) || expr.plain_text().is_some()) {
            self.update(|facts| facts.wanted = Some(ty.clone()));
        }
    }

    /// The top-level item of this name, if it has one of `roles`.
    fn top_level(&self, name: &str, roles: &[Role]) -> Option<Symbol> {
        match resolve::lookup(self.db, self.file, name)? {
            Binding::Item(role, key) if roles.contains(&role) => Some(item_symbol(self.db, &key)?.called(name)),
            _ => None,
        }
    }

    fn all_top_level(&self, roles: &[Role]) -> Vec<Symbol> {
        let names = resolve::names_of(self.db, self.file, roles).into_iter();
        names.filter_map(|name| self.top_level(name, roles)).collect()
    }

    fn note_top_level(&self, name: &Ident, roles: &[Role]) {
        self.top_level(&name.text, roles).into_iter().for_each(|symbol| self.note(name.span, symbol));
    }

    /// What the check of an item leaves to other queries: its name, its header, a type's definition and a `use`.
    fn note_item(&mut self) {
        let item = self.syntax;
        if let Some(symbol) = item_symbol(self.db, &self.key) {
            self.note(item.name.span, symbol);
        }
        match &item.kind {
            ItemKind::Use(names) => {
                let source = imports::source(self.db, self.file, item).ok();
                for import in names {
                    if let Some(Binding::Item(_, key)) =
                        source.and_then(|s| resolve::declared(self.db, s).get(&import.name.text))
                    {
                        for name in [&import.name, import.local()] {
                            let symbol = item_symbol(self.db, key).map(|symbol| symbol.called(&name.text));
                            symbol.into_iter().for_each(|symbol| self.note(name.span, symbol));
                        }
                    }
                }
            }
            ItemKind::Type(written) => self.note_type(written),
            ItemKind::Test(test) => {
                if let Some(flow) = &test.flow {
                    self.note_top_level(flow, &[Role::Flow]);
                    self.offer(flow.span, || Offer::Names(self.all_top_level(&[Role::Flow])));
                }
            }
            _ => item.header().into_iter().for_each(|written| self.note_header(written)),
        }
        for (_, name, span) in &checked(self.db, self.id).tools.named {
            if span.range().len() == name.len() + 2 {
                // A tool keeps the name that it is declared with.
                let tool = self.top_level(name, &[Role::Flow, Role::Resource]).filter(|tool| !tool.is_alias);
                let span = Span { start: span.start + 1, end: span.end - 1 };
                self.note(span, tool.unwrap_or_else(|| Symbol::new(name, Kind::GuardedTool)));
            }
        }
    }

    fn note_header(&mut self, written: &'a ast::Header) {
        for entry in &written.params {
            match entry {
                ParamEntry::Group(name) if self.is_standard() => self.note_top_level(name, &[Role::Fields]),
                ParamEntry::Group(_) => {}
                ParamEntry::Param(param) => {
                    let ty = self.read_type(&param.ty);
                    if let Some(default) = &param.default {
                        self.expect(default, Wanted::new(&ty, Why::Plain));
                    }
                    self.note(param.name.span, self.own(&param.name, Kind::Parameter, &param.doc).typed(ty));
                }
            }
        }
        if let Some(param) = &written.type_param {
            self.note(param.span, self.own(param, Kind::TypeParameter, &None));
        }
        written.result.iter().for_each(|result| self.note_type(result));
        let frame = Frame::of_params(&header(self.db, self.id).signature.params, self.value_ids.fresh());
        self.frames.push(frame);
        for argument in self.syntax.attributes.iter().flat_map(|attribute| &attribute.arguments) {
            self.infer(argument);
        }
        self.frames.pop();
    }
}
