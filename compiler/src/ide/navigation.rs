//! Where a name is declared, where it is used, and what each name in a file stands for.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::{ItemKind, PlacedItem};
use flow_ir::{Key, Type};
use indexmap::IndexSet;

use super::facts::{Definition, Facts, Kind, Symbol, facts, item_symbol};
use super::{FileSpan, all_items, item_at};
use crate::check::{header, summary};
use crate::db::{Compiler, Db, ItemId, beside};
use crate::resolve::items;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub place: FileSpan,
    pub is_declaration: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Highlight {
    pub span: Span,
    pub kind: Kind,
    pub is_declaration: bool,
    pub is_standard: bool,
}

impl Definition {
    pub(super) fn place(&self, db: &dyn Db) -> Option<FileSpan> {
        let id = ItemId::from_key(db, &self.item);
        let offset = items(db, id.file(db)).get(id.name(db))?.offset;
        Some(FileSpan { path: id.file(db).path(db).clone(), span: self.span.shifted(offset) })
    }

    pub(super) fn is_standard(&self) -> bool {
        is_standard(&self.item)
    }
}

pub(super) fn is_standard(item: &str) -> bool {
    item.rsplit_once('#').is_some_and(|(path, _)| path == crate::stdlib::MODULE)
}

/// The named types in `ty`, in the order in which they are written.
fn names_in(ty: &Type, enters_records: bool) -> IndexSet<&Key> {
    let (mut found, mut pending) = (IndexSet::new(), vec![ty]);
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Named(key) => drop(found.insert(key)),
            Type::Record(_) if !enters_records => {}
            other => pending.extend(Vec::from_iter(other.parts()).into_iter().rev()),
        }
    }
    found
}

impl Compiler {
    pub(super) fn symbol_at(&self, path: &str, offset: u32) -> Option<(Span, &Symbol)> {
        let (id, placed) = item_at(self, self.file(path), offset)?;
        facts(self, id).at(offset - placed.offset).map(|(span, symbol)| (span.shifted(placed.offset), symbol))
    }

    /// In source order.
    pub(super) fn symbols_in(&self, path: &str) -> impl Iterator<Item = (Span, &Symbol)> {
        all_items(self, self.file(path)).flat_map(|(id, placed)| {
            facts(self, id).symbols.iter().map(|(span, symbol)| (span.shifted(placed.offset), symbol))
        })
    }

    /// The declaration of the name at `offset`, the source of a `data`, or the file of a `use`.
    pub fn definition(&self, path: &str, offset: u32) -> Option<FileSpan> {
        let (_, placed) = item_at(self, self.file(path), offset)?;
        let name = &placed.item.name;
        if matches!(placed.item.kind, ItemKind::Use(_)) && name.span.shifted(placed.offset).touches(offset) {
            let path = beside(path, &name.text);
            return self.contents(&path).is_ok().then(|| FileSpan { path: path.into(), span: Span::at(0) });
        }
        self.symbol_at(path, offset)?.1.definition.as_ref()?.place(self)
    }

    /// `files`, `path`, and all that they import.
    pub(super) fn reached_from(&self, path: &str, files: &[Arc<str>]) -> BTreeSet<Arc<str>> {
        let mut reached = BTreeSet::new();
        for file in files.iter().map(|file| &**file).chain([path]) {
            if !reached.contains(file) {
                reached.extend(self.with_imports(file));
            }
        }
        reached
    }

    /// Each use of the name at `offset`, in its own file, in `files` and in what those import. Sorted.
    pub fn references(&self, path: &str, offset: u32, files: &[Arc<str>]) -> Vec<Reference> {
        self.references_in(path, offset, self.reached_from(path, files))
    }

    pub fn references_in_file(&self, path: &str, offset: u32) -> Vec<Reference> {
        self.references_in(path, offset, [path.into()].into())
    }

    fn references_in(&self, path: &str, offset: u32, files: BTreeSet<Arc<str>>) -> Vec<Reference> {
        let Some((_, symbol)) = self.symbol_at(path, offset) else { return Vec::new() };
        let Some(definition) = symbol.identity() else { return Vec::new() };
        let declaration = definition.place(self);
        // An alias belongs to one file.
        let files = if symbol.is_alias { [path.into()].into() } else { files };
        // An operation is named `agent.run` and written `run`.
        let word = symbol.name.rsplit('.').next().unwrap_or_default();
        let linked = self.linked_with(symbol, &files);
        let is_same = |other: &Symbol| other.is_same(symbol) || other.identity().is_some_and(|it| linked.contains(&it));
        let mut found = Vec::new();
        for file in files.iter().filter(|file| self.contents(file).as_ref().is_ok_and(|text| text.contains(word))) {
            for (span, _) in self.symbols_in(file).filter(|(_, other)| is_same(other)) {
                let place = FileSpan { path: file.clone(), span };
                found.push(Reference { is_declaration: declaration.as_ref() == Some(&place), place });
            }
        }
        found
    }

    /// The facts of each item in those of `files` that hold `word`.
    pub(super) fn facts_with(&self, word: &str, files: &BTreeSet<Arc<str>>) -> Vec<(&PlacedItem, &Facts)> {
        let files = files.iter().filter(|file| self.contents(file).as_ref().is_ok_and(|text| text.contains(word)));
        files.flat_map(|file| all_items(self, self.file(file))).map(|(id, placed)| (placed, facts(self, id))).collect()
    }

    /// A field's declaration, and those that must have the same name.
    pub(super) fn linked_with<'s>(&'s self, symbol: &'s Symbol, files: &BTreeSet<Arc<str>>) -> Vec<&'s Definition> {
        let is_field = matches!(symbol.kind, Kind::Field | Kind::Parameter);
        let Some(start) = symbol.identity().filter(|_| is_field) else { return Vec::new() };
        let items = self.facts_with(&symbol.name, files).into_iter();
        let (mut found, mut groups) = (vec![start], Vec::from_iter(items.flat_map(|(_, facts)| &facts.linked)));
        loop {
            let joined: Vec<_> = groups.extract_if(.., |group| group.iter().any(|it| found.contains(&it))).collect();
            if joined.is_empty() {
                return found;
            }
            for definition in joined.into_iter().flatten() {
                if !found.contains(&definition) {
                    found.push(definition);
                }
            }
        }
    }

    /// The declarations of the type of the name at `offset`, or of its items or cases. For a type with no name, such as
    /// a node's result, they are those of the project's types in it.
    pub fn type_definitions(&self, path: &str, offset: u32) -> Vec<FileSpan> {
        let Some((_, symbol)) = self.symbol_at(path, offset) else { return Vec::new() };
        let result = |item: &str| {
            let (id, own) = (ItemId::from_key(self, item), header(self, ItemId::from_key(self, item)));
            if own.has_result { own.signature.result.clone() } else { summary(self, id).ty.clone() }
        };
        let candidates = match (symbol.kind, &symbol.definition) {
            (Kind::Type | Kind::TypeParameter, own) => return own.iter().filter_map(|it| it.place(self)).collect(),
            (Kind::Function | Kind::Flow | Kind::Kind, Some(own)) => vec![result(&own.item)],
            (_, own) => {
                // A value that is narrowed here has its type's name only where it is declared.
                let place = own.as_ref().filter(|_| symbol.kind != Kind::Data).and_then(|own| own.place(self));
                let declared = place.and_then(|place| self.symbol_at(&place.path, place.span.start)?.1.ty.clone());
                symbol.ty.clone().into_iter().chain(declared).collect()
            }
        };
        let mut tries = [false, true].into_iter().flat_map(|deep| candidates.iter().map(move |ty| names_in(ty, deep)));
        let mut keys = tries.find(|keys| !keys.is_empty()).unwrap_or_default();
        if keys.iter().any(|key| !is_standard(key)) {
            keys.retain(|key| !is_standard(key));
        }
        keys.into_iter().filter_map(|key| item_symbol(self, key)?.definition?.place(self)).collect()
    }

    /// Every name that means something, in source order.
    pub fn highlights(&self, path: &str) -> Vec<Highlight> {
        let in_item = |(id, placed): (ItemId, &PlacedItem)| {
            let key = id.key(self);
            let highlight = |(span, symbol): &(Span, Symbol)| Highlight {
                span: span.shifted(placed.offset),
                kind: symbol.kind,
                is_declaration: symbol.identity().is_some_and(|own| own.item == key && own.span == *span),
                is_standard: match symbol.identity() {
                    Some(definition) => definition.is_standard(),
                    None => matches!(symbol.kind, Kind::Type | Kind::Function | Kind::Data),
                },
            };
            facts(self, id).symbols.iter().map(highlight).collect::<Vec<_>>()
        };
        all_items(self, self.file(path)).flat_map(in_item).collect()
    }
}
