//! The names that other files declare, which a completion brings into scope with a `use`.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use flow_ir::Key;
use rustc_hash::FxHashMap;

use super::{Completion, Import};
use crate::db::{Compiler, Db};
use crate::ide::facts::{Symbol, item_symbol};
use crate::ide::imports::relative;
use crate::reference;
use crate::resolve::{self, Binding, Role, items, mentions};

const MAX_OFFERED: usize = 200;

pub(super) struct Importable<'a> {
    compiler: &'a Compiler,
    path: &'a str,
    pub files: &'a [Arc<str>],
    typed: &'a str,
    /// The file of each item that has been offered.
    offered: RefCell<FxHashMap<Key, &'a str>>,
    is_partial: Cell<bool>,
}

/// As an editor filters: the letters in their order, in either case.
fn is_abbreviation(typed: &str, name: &str) -> bool {
    let mut letters = name.bytes();
    typed.bytes().all(|own| letters.any(|letter| letter.eq_ignore_ascii_case(&own)))
}

impl<'a> Importable<'a> {
    pub fn new(compiler: &'a Compiler, path: &'a str, files: &'a [Arc<str>], typed: &'a str) -> Importable<'a> {
        Importable { compiler, path, files, typed, offered: RefCell::default(), is_partial: Cell::new(false) }
    }

    /// The items with one of `roles` whose import makes no cycle, hides nothing in use, and is hidden by none of `local`.
    pub fn symbols(&self, roles: &[Role], local: &[Symbol]) -> Vec<Symbol> {
        let (db, file) = (self.compiler, self.compiler.file(self.path));
        let scope = resolve::scope(db, file);
        let is_free = |name: &str, binding: &Binding| {
            let hides_standard = || {
                mentions::in_file(db, file).contains(name)
                    && (resolve::standard(name).is_some() || reference::function(name).is_some())
            };
            !scope.contains_key(name)
                && !scope.values().any(|own| own == binding)
                && !local.iter().any(|own| *own.name == *name && own.definition.is_some())
                && !hides_standard()
        };
        let mut found = Vec::new();
        for other in self.files.iter().filter(|other| ***other != *self.path && other.ends_with(".flow")) {
            let source = db.file(other);
            if roles.is_empty() || resolve::imports::reachable(db, source).iter().any(|(reached, _)| *reached == file) {
                continue;
            }
            for name in items(db, source).keys().filter(|name| is_abbreviation(self.typed, name)) {
                let Some(binding @ Binding::Item(role, key)) = resolve::declared(db, source).get(name) else {
                    continue;
                };
                if !roles.contains(role) || !is_free(name, binding) {
                    continue;
                }
                if found.len() == MAX_OFFERED {
                    self.is_partial.set(true);
                    return found;
                }
                self.offered.borrow_mut().insert(key.clone(), other);
                found.extend(item_symbol(db, key));
            }
        }
        found
    }

    /// Gives each completion of such an item its `use`, and says whether some items were left out.
    pub fn add_imports(&self, completions: &mut [Completion]) -> bool {
        let offered = self.offered.borrow();
        for completion in completions {
            let source = completion.item.as_ref().and_then(|item| offered.get(item));
            // A field's declaration is in an item too.
            if let Some(source) =
                source.filter(|_| completion.item.as_deref().map(flow_ir::key_name) == Some(&*completion.label))
            {
                let edits = self.compiler.import(self.path, &completion.label, source).edits;
                completion.import = Some(Import { from: relative(self.path, source), edits });
            }
        }
        self.is_partial.get()
    }
}
