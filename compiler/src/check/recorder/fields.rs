//! Records fields: those read after a dot, the keys of record literals, and those given to a kind.
//!
//! Records are structural, so a type does not say where it was written. A field's declaration is looked for among the
//! record types written in the items that the value may come from, by the names of their fields.

use flow_grammar::ast::{self, Action, Ident, ItemKind, LetValue, TypeKind};
use flow_ir::{Expr, Field, Key, Type};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::name_span;
use crate::LangItem;
use crate::check::access::fields_of;
use crate::check::bind::Given;
use crate::check::coerce::{Wanted, Why};
use crate::check::graph::Member;
use crate::check::node::is_option;
use crate::check::{Checker, Header, Typed, standard_header};
use crate::db::{Db, ItemId};
use crate::diagnostic::suggest::as_key;
use crate::ide::facts::{Definition, Kind, Offer, Symbol};
use crate::resolve::item_ast;
use crate::types::{self, written};

/// How many other items are searched for a record type.
const MAX_SEARCHED: usize = 64;

/// The names of the fields of each record type that is written in an item's header or statements.
pub(super) fn records_in(item: &ast::Item) -> Vec<Vec<Ident>> {
    let mut pending: Vec<&ast::Type> = Vec::new();
    let mut bodies = Vec::new();
    if let Some(header) = item.header() {
        pending.extend(header.own_params().map(|param| &param.ty).chain(&header.result));
    }
    match &item.kind {
        ItemKind::Type(ty) | ItemKind::Const { ty: Some(ty), .. } => pending.push(ty),
        ItemKind::Resource(call) => pending.extend(&call.type_argument),
        _ if let Some(body) = item.body() => bodies.push(body),
        _ => {}
    }
    while let Some(body) = bodies.pop() {
        for node in &body.nodes {
            bodies.extend(node.action.body());
            if let Action::Call(ast::Call { type_argument: ty, .. }) | Action::Loop { ty, .. } = &node.action {
                pending.extend(ty);
            }
        }
        for value in &body.lets {
            let (LetValue::Expr { ty, .. } | LetValue::Resource(ast::Call { type_argument: ty, .. })) = &value.value;
            pending.extend(ty);
        }
    }
    records_among(pending)
}

pub(super) fn records_among(mut pending: Vec<&ast::Type>) -> Vec<Vec<Ident>> {
    let mut found = Vec::new();
    while let Some(ty) = pending.pop() {
        match &ty.kind {
            TypeKind::List(inner) | TypeKind::Map(inner) | TypeKind::Optional(inner) => pending.push(inner),
            TypeKind::Union(cases) => pending.extend(cases),
            TypeKind::Record(fields) | TypeKind::Unfinished(fields) => {
                found.push(fields.iter().map(|field| field.name.clone()).collect());
                pending.extend(fields.iter().map(|field| &field.ty));
            }
            _ => {}
        }
    }
    found
}

/// The type item that holds the definition of `ty`, past any aliases.
pub(super) fn defining_item<'t>(db: &'t dyn Db, ty: &'t Type) -> Option<Key> {
    let name = |ty: &'t Type| if let Type::Named(key) = ty.required() { Some(key) } else { None };
    let alias = |key: &&Key| name(&written::definition(db, ItemId::from_key(db, key)).ty);
    std::iter::successors(name(ty), alias).last().cloned()
}

/// The records among the cases of `ty`, each with the type item that it is written in.
pub(super) fn record_cases<'t>(db: &'t dyn Db, ty: &'t Type) -> Vec<(&'t [Field], Option<Key>)> {
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![(ty, None)]);
    while let Some((ty, item)) = pending.pop() {
        match ty {
            Type::Named(key) if seen.insert(key) => {
                pending.push((&written::definition(db, ItemId::from_key(db, key)).ty, Some(key)));
            }
            Type::Optional(inner) => pending.push((&**inner, item)),
            Type::Union(cases) => pending.extend(cases.iter().rev().map(|case| (case, item))),
            Type::Record(fields) => found.push((&**fields, item.cloned())),
            _ => {}
        }
    }
    found
}

fn field_symbol(field: &Field) -> Symbol {
    Symbol::new(&as_key(&field.name), Kind::Field).typed(field.ty.clone()).doc(&field.doc)
}

/// The parameters of a header as they are written for keys, each with whether it is required.
pub(crate) fn key_symbols(header: &Header, argument: Option<&Type>) -> Vec<(Symbol, bool)> {
    let key = |param: &flow_ir::Param| {
        let symbol = Symbol::new(&as_key(&param.name), Kind::Field).typed(param.ty.instantiate_param(argument));
        (symbol.doc(&param.doc), param.default.is_none())
    };
    let is_written = |param: &&flow_ir::Param| {
        header.attributes.lang != Some(LangItem::Sql) || &*param.name != crate::check::sql::VALUES
    };
    header.signature.params.iter().filter(is_written).map(key).collect()
}

impl<'a> Checker<'a> {
    /// Checks a `.field` that stands in the source.
    pub(in crate::check) fn written_field(&mut self, of: Typed, name: &Ident) -> Typed {
        if self.recorder.is_none() {
            return self.field(of, name);
        }
        let value = self.field(of.clone(), name);
        let group = self.group_in(&of);
        self.offer(name.span, || {
            match group.as_ref().map(|group| self.tools_of(group)).filter(|all| !all.is_empty()) {
                Some(tools) => Offer::Names(tools),
                None => Offer::Names(fields_of(self.db, &of.ty).iter().map(field_symbol).collect()),
            }
        });
        let Some(ty) = self.type_here(&value) else { return value };
        let symbol = match &value.expr {
            Expr::McpTool(..) => {
                let doc = group.and_then(|group| self.locked(&group)?.doc(&name.text));
                Symbol::new(&name.text, Kind::Tool).doc(&doc.map(Into::into))
            }
            _ => self.declared_field(&of.ty, &name.text, self.item_behind(&of)),
        };
        self.note(name_span(name), symbol.typed(ty));
        self.explain_absence(name.span, value.origin);
        value
    }

    /// The kind or flow whose result this is.
    pub(super) fn item_behind(&self, value: &Typed) -> Option<Key> {
        let (level, index) = match (&value.expr, value.origin) {
            (Expr::Node(_), origin) => origin?,
            (Expr::Data, _) => match self.member(self.site.data.as_ref()?.source()?.0)? {
                (level, Member::Node(index)) => (level, index),
                _ => return None,
            },
            _ => return None,
        };
        let Action::Call(call) = &self.node_syntax(level, index).action else { return None };
        let recorder = self.recorder?.borrow();
        Some(recorder.symbols.get(&name_span(call.path.last()?))?.definition.as_ref()?.item.clone())
    }

    /// `likely` is the item where a record type with no name is sought first. What is read from a union is one field,
    /// though each case declares it.
    pub(super) fn declared_field(&self, of: &Type, name: &str, likely: Option<Key>) -> Symbol {
        let each = self.declared_in_cases(of, name, &likely);
        self.link(each.iter().filter_map(|symbol| symbol.definition.clone()).collect());
        each.into_iter().next().unwrap_or_else(|| Symbol::new(name, Kind::Field))
    }

    pub(super) fn declared_in_cases(&self, of: &Type, name: &str, likely: &Option<Key>) -> Vec<Symbol> {
        let cases = record_cases(self.db, of).into_iter().filter(|(fields, _)| types::field(fields, name).is_some());
        cases.map(|(fields, item)| self.field_in(fields, name, [item, likely.clone()])).collect()
    }

    /// Declarations that must keep one name.
    pub(super) fn link(&self, definitions: Vec<Definition>) {
        if definitions.len() > 1 {
            self.update(|facts| facts.linked.push(definitions));
        }
    }

    /// The fields that the cases of a union share by being written together, and its tags.
    pub(super) fn note_union(&self, cases: &[ast::Type], ty: &Type) {
        let mut inline: IndexMap<&str, Vec<Definition>> = IndexMap::new();
        for case in cases {
            let TypeKind::Record(fields) = &case.kind else { continue };
            for field in fields {
                let definition = Definition { item: self.key.clone(), span: name_span(&field.name) };
                inline.entry(&field.name.text).or_default().push(definition);
            }
        }
        inline.into_values().for_each(|definitions| self.link(definitions));
        let is_literal =
            |case: &&Type| matches!(case, Type::StringLiteral(_) | Type::IntLiteral(_) | Type::BoolLiteral(_));
        for field in
            fields_of(self.db, ty).iter().filter(|field| types::cases(self.db, &field.ty).iter().all(is_literal))
        {
            self.declared_field(ty, &field.name, Some(self.key.clone()));
        }
    }

    fn field_in(&self, fields: &[Field], name: &str, [named, likely]: [Option<Key>; 2]) -> Symbol {
        let symbol = Symbol::new(name, Kind::Field);
        let Some(recorder) = self.recorder else { return symbol };
        let recorder = &mut *recorder.borrow_mut();
        if let Some((_, flow)) = recorder.inputs.iter().find(|(inputs, _)| std::ptr::eq(&**inputs, fields)) {
            return self.parameter_of(flow, name).unwrap_or(symbol);
        }
        let first = [named, likely, recorder.latest.clone(), Some(self.key.clone())];
        let others = recorder.visited.keys().rev().take(MAX_SEARCHED).cloned();
        let items: Vec<Key> = first.into_iter().flatten().chain(others).collect();
        let definition = items.into_iter().find_map(|item| {
            let syntax = if item == self.key { self.syntax } else { item_ast(self.db, self.item_at(&item))? };
            // Without its `<T>`, a kind's result lacks the field of that type.
            let spare = usize::from(syntax.header().is_some_and(|header| header.type_param.is_some()));
            let is_alike = |written: &&Vec<Ident>| {
                let mut names = written.iter();
                written.len() <= fields.len() + spare && fields.iter().all(|f| names.any(|own| own.text == f.name))
            };
            let records = recorder.visited.entry(item.clone()).or_default().get_or_insert_with(|| records_in(syntax));
            let declared = records.iter().find(is_alike)?.iter().find(|own| *own.text == *name)?;
            Some(Definition { span: name_span(declared), item })
        });
        Symbol { definition, doc: types::field(fields, name).and_then(|field| field.doc.clone()), ..symbol }
    }

    /// A parameter of a flow, as a caller names it.
    pub(super) fn parameter_of(&self, flow: &Key, name: &str) -> Option<Symbol> {
        let written = item_ast(self.db, self.item_at(flow))?.header()?;
        let param = written.own_params().find(|own| *own.name.text == *name)?;
        Some(Symbol::declared(flow, param.name.span, name, Kind::Field).doc(&param.doc))
    }

    /// A record literal where a record with these `fields` is wanted.
    pub(in crate::check) fn note_record(&self, record: &ast::Record, fields: &[Field], wanted: Wanted) {
        if self.recorder.is_none() {
            return;
        }
        self.note_tool_call(record, fields);
        let mut why = wanted.why;
        let likely = loop {
            match why {
                Why::Result(key) | Why::Param { declared_in: key, .. } => break Some(key.clone()),
                Why::Part(_, outer, _) if let Some(key) = defining_item(self.db, outer) => break Some(key),
                Why::Part(_, _, outer) => why = *outer,
                Why::Written(_) | Why::State(_) => break Some(self.key.clone()),
                Why::Plain => break None,
            }
        };
        let likely = defining_item(self.db, wanted.ty).or(likely);
        let mut cases = record_cases(self.db, wanted.ty).into_iter();
        let named = cases.find(|(case, _)| std::ptr::eq(*case, fields)).and_then(|(_, item)| item);
        for ast::Entry { key, .. } in record.entries() {
            let is_required = |field: &Field| self.left_out(&field.ty).is_none();
            self.offer(key.span, || Offer::Keys(fields.iter().map(|f| (field_symbol(f), is_required(f))).collect()));
            if let Some(field) = types::field(fields, &key.text) {
                let symbol = self.field_in(fields, &key.text, [named.clone(), likely.clone()]);
                self.note(name_span(key), symbol.typed(field.ty.clone()));
            }
        }
    }

    /// The fields of a node, a resource or a test's input.
    pub(in crate::check) fn note_given(&self, given: &Given<'a, '_>) {
        if self.recorder.is_none() {
            return;
        }
        let Given { header, type_argument, .. } = *given;
        // A node's options are bound apart, and a switch's `on` not at all.
        let in_record = given.record.into_iter().flat_map(ast::Record::entries);
        let in_record = in_record.filter(|entry| !(given.on_node && is_option(&entry.key)));
        for ast::Entry { key, value, .. } in in_record.chain(given.entries.iter().copied()) {
            if header.attributes.lang == Some(LangItem::Skill) && &*key.text == "path" {
                self.note_path(value);
            }
            self.offer(key.span, || Offer::Keys(self.keys_of(given)));
            let Some(position) = header.position(&key.text) else { continue };
            let (param, item) = (&header.signature.params[position], &header.details[position].declared_in);
            let written = item_ast(self.db, self.item_at(item)).and_then(ast::Item::header);
            let declared = written.and_then(|written| written.own_params().find(|own| own.name.text == key.text));
            let definition = declared.map(|own| Definition { item: item.clone(), span: own.name.span });
            let symbol = Symbol { definition, ..Symbol::new(&key.text, Kind::Field) };
            self.note(name_span(key), symbol.typed(header.type_of(param, type_argument)).doc(&param.doc));
        }
    }

    fn keys_of(&self, given: &Given) -> Vec<(Symbol, bool)> {
        let mut keys = key_symbols(given.header, given.type_argument);
        let options = standard_header(self.db, "EveryNode");
        if given.on_node && given.header.key != options.key {
            for (key, _) in keys.iter_mut().filter(|(key, _)| options.position(&key.name).is_some()) {
                key.name = format!("{:?}", key.name).into();
            }
            keys.extend(key_symbols(options, None));
        }
        keys
    }
}
