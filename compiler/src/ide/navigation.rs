//! Where a name is declared, where it is used, and what each name in a file stands for.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::ItemKind;

use super::facts::{Definition, Kind, Symbol, facts};
use super::{FileSpan, all_items, item_at};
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
        self.item.rsplit_once('#').is_some_and(|(path, _)| path == crate::stdlib::MODULE)
    }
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
        let mut found = Vec::new();
        for file in files.iter().filter(|file| self.contents(file).as_ref().is_ok_and(|text| text.contains(word))) {
            for (span, _) in self.symbols_in(file).filter(|(_, other)| other.is_same(symbol)) {
                let place = FileSpan { path: file.clone(), span };
                found.push(Reference { is_declaration: declaration.as_ref() == Some(&place), place });
            }
        }
        found
    }

    /// Every name that means something, in source order.
    pub fn highlights(&self, path: &str) -> Vec<Highlight> {
        let in_item = |(id, placed): (ItemId, &flow_grammar::ast::PlacedItem)| {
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
