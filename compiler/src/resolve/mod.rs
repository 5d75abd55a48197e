//! A file's items, and what each top-level name refers to.

pub(crate) mod imports;
pub(crate) mod mentions;
pub(crate) mod recursion;

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_grammar::ast::{Item, ItemKind, PlacedItem};
use flow_grammar::{LineIndex, Parse};
use flow_ir::{Key, Name};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::db::{Db, File, ItemId, key_in};
use crate::types::written::built_in_types;
use crate::{reference, stdlib};
use mentions::{Mention, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Type,
    Constant,
    Function,
    Resource,
    Flow,
    Kind,
    Fields,
}

impl Role {
    pub fn of(item: &Item) -> Option<Role> {
        Some(match item.kind {
            ItemKind::Type(_) => Role::Type,
            ItemKind::Const { .. } => Role::Constant,
            ItemKind::Fn { .. } => Role::Function,
            ItemKind::Resource(_) => Role::Resource,
            ItemKind::Flow { .. } => Role::Flow,
            ItemKind::Kind(_) => Role::Kind,
            ItemKind::Fields(_) => Role::Fields,
            ItemKind::Use(_) | ItemKind::Test(_) => return None,
        })
    }

    pub fn noun(self) -> &'static str {
        match self {
            Role::Type => "a type",
            Role::Constant => "a constant",
            Role::Function => "a function",
            Role::Resource => "a resource",
            Role::Flow => "a flow",
            Role::Kind => "a kind",
            Role::Fields => "a group of fields",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Item(Role, Key),
    /// Its declaration has an error of its own: a failed import, or a cycle.
    Broken,
}

pub(crate) type FileScope = FxHashMap<Name, Binding>;

#[salsa::tracked(no_eq)]
pub(crate) fn parse(db: &dyn Db, file: File) -> Parse {
    flow_grammar::parse(file.contents(db).clone().unwrap_or_default())
}

#[salsa::tracked(no_eq)]
pub(crate) fn line_index(db: &dyn Db, file: File) -> LineIndex {
    LineIndex::new(file.contents(db).as_deref().unwrap_or_default())
}

/// In source order, by the name in their [`ItemId`].
#[salsa::tracked(no_eq)]
pub(crate) fn items(db: &dyn Db, file: File) -> IndexMap<Name, PlacedItem, FxBuildHasher> {
    let mut items = IndexMap::default();
    for (position, placed) in parse(db, file).items.iter().enumerate() {
        let name = &placed.item.name;
        let is_named = Role::of(&placed.item).is_some() && !name.is_missing() && !items.contains_key(&name.text);
        items.insert(if is_named { name.text.clone() } else { format!("~{position}").into() }, placed.clone());
    }
    items
}

pub(crate) fn all_items<'db>(db: &'db dyn Db, file: File) -> impl Iterator<Item = (ItemId<'db>, &'db PlacedItem)> {
    items(db, file).iter().map(move |(name, placed)| (ItemId::new(db, file, name.clone()), placed))
}

/// Stays equal while the item's own text does, which stops an edit from reaching other items.
#[salsa::tracked(returns(as_deref))]
pub(crate) fn item_ast<'db>(db: &'db dyn Db, item: ItemId<'db>) -> Option<Arc<Item>> {
    items(db, item.file(db)).get(item.name(db)).map(|placed| placed.item.clone())
}

/// What the file itself declares, and so what others can import from it.
#[salsa::tracked]
pub(crate) fn declared(db: &dyn Db, file: File) -> FileScope {
    let cyclic = &recursion::recursion(db, file).members;
    let named = items(db, file).iter().filter(|(name, placed)| placed.item.name.text == **name);
    let binding = |name: &Name, role| match cyclic.contains(name) {
        true => Binding::Broken,
        false => Binding::Item(role, key_in(file.path(db), name)),
    };
    named.filter_map(|(name, placed)| Some((name.clone(), binding(name, Role::of(&placed.item)?)))).collect()
}

/// What the file declares or imports.
#[salsa::tracked]
pub(crate) fn scope(db: &dyn Db, file: File) -> FileScope {
    let mut scope = declared(db, file).clone();
    if stdlib::owns(file.path(db)) {
        scope.extend(stdlib::internal_names().map(|(name, keyword)| (name.into(), standard_binding(name, keyword))));
    }
    for placed in &parse(db, file).items {
        if let ItemKind::Use(names) = &placed.item.kind {
            let source = imports::source(db, file, &placed.item).ok().map(|source| declared(db, source));
            for import in names {
                let binding = source.and_then(|source| source.get(&import.name.text)).cloned();
                scope.entry(import.local().text.clone()).or_insert(binding.unwrap_or(Binding::Broken));
            }
        }
    }
    scope
}

pub(crate) fn standard(name: &str) -> Option<Binding> {
    stdlib::keyword_of(name).map(|keyword| standard_binding(name, keyword))
}

fn standard_binding(name: &str, keyword: &str) -> Binding {
    let role = match keyword {
        "fn" => Role::Function,
        "const" => Role::Constant,
        "type" => Role::Type,
        "flow" => Role::Flow,
        "fields" => Role::Fields,
        _ => Role::Kind,
    };
    Binding::Item(role, stdlib::key(name))
}

/// A name in the file's scope, or else in the standard library.
pub(crate) fn lookup(db: &dyn Db, file: File, name: &str) -> Option<Binding> {
    scope(db, file).get(name).cloned().or_else(|| standard(name))
}

/// The names in scope that have one of `roles`, sorted.
pub(crate) fn names_of<'db>(db: &'db dyn Db, file: File, roles: &[Role]) -> Vec<&'db str> {
    let wanted = |binding: &Binding| matches!(binding, Binding::Item(role, _) if roles.contains(role));
    let mut names: Vec<&str> = scope(db, file).iter().filter(|(_, b)| wanted(b)).map(|(name, _)| &**name).collect();
    names.sort_unstable();
    names
}

/// As [`names_of`], to find what an unknown name was meant as. A file with very many such names has lost an import
/// or is not Flow, and comparing each with all its names would take quadratic time.
pub(crate) fn candidates<'db>(db: &'db dyn Db, file: File, roles: &[Role]) -> Vec<&'db str> {
    if has_many_unknown_names(db, file) { Vec::new() } else { names_of(db, file, roles) }
}

#[salsa::tracked(returns(copy))]
fn has_many_unknown_names(db: &dyn Db, file: File) -> bool {
    const MANY: usize = 200;
    let is_built_in = |mention: &Mention| match mention.usage {
        Usage::Function => reference::functions().any(|(name, ..)| *name == *mention.name),
        Usage::Type => built_in_types().chain(["T"]).any(|name| *name == *mention.name),
        _ => &*mention.name == "data",
    };
    // A test reads the nodes of its flow, which are in no scope.
    let items = items(db, file).iter().filter(|(_, placed)| !matches!(placed.item.kind, ItemKind::Test(_)));
    let mentions = items.flat_map(|(name, _)| mentions::in_item(db, ItemId::new(db, file, name.clone())));
    mentions.filter(|mention| !is_built_in(mention) && lookup(db, file, &mention.name).is_none()).nth(MANY).is_some()
}

/// The words in text that could not be parsed. One that is unknown may be declared there, so it is not reported.
#[salsa::tracked]
pub(crate) fn unread_words(db: &dyn Db, file: File) -> BTreeSet<String> {
    let parse = parse(db, file);
    let text = parse.tree.text();
    let words = parse.unread.iter().flat_map(|span| text[span.range()].split(|c| !flow_grammar::is_word_char(c)));
    words.map(str::to_owned).collect()
}
