//! Renames a declaration and its uses. The result is compiled first, and refused if it would mean something else.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_grammar::Span;
use flow_ir::key_name;

use super::edits::{Edit, file_name};
use super::facts::{Definition, Kind, Symbol, facts, item_symbol};
use super::{FileSpan, all_items};
use crate::db::{Compiler, Db};
use crate::lock::Lock;

impl Compiler {
    /// The name at `offset`, or why it cannot be renamed.
    pub fn renamable(&self, path: &str, offset: u32) -> Result<Span, String> {
        self.own_symbol_at(path, offset).map(|(span, ..)| span)
    }

    fn own_symbol_at(&self, path: &str, offset: u32) -> Result<(Span, &Symbol, &Definition), String> {
        let (span, symbol) = self.symbol_at(path, offset).ok_or("There is no name here that can be renamed.")?;
        match symbol.identity() {
            Some(definition) if !definition.is_standard() => Ok((span, symbol, definition)),
            Some(_) => Err(format!("`{}` belongs to the standard library.", symbol.name)),
            None => Err(format!("`{}` has no declaration in this project.", symbol.name)),
        }
    }

    /// The places to write `new` at, sorted. They are sought as [`Compiler::references`] are, and in `flow.lock`.
    pub fn rename(&self, path: &str, offset: u32, new: &str, files: &[Arc<str>]) -> Result<Vec<FileSpan>, String> {
        let (span, symbol, definition) = self.own_symbol_at(path, offset)?;
        if !flow_grammar::is_name(new) {
            return Err(format!("`{new}` is not a name. Use letters, digits and `_`, and no reserved word."));
        }
        let reached = self.reached_from(path, files);
        if !symbol.is_alias {
            self.refuse_if_guarded(symbol, &reached)?;
        }
        self.refuse_if_unread(symbol, if symbol.is_alias { path } else { &definition.item }, &reached)?;
        self.refuse_if_carried(symbol, &reached)?;
        self.refuse_if_unfollowed(symbol, &reached)?;
        let uses: Vec<FileSpan> = self.references(path, offset, files).into_iter().map(|found| found.place).collect();
        let locked = if symbol.is_alias { Vec::new() } else { self.places_in_lock(symbol, definition) };
        let mut places = [uses.clone(), locked].concat();
        places.sort();

        let edits: Vec<Edit> = places.iter().map(|place| Edit::new(&place.path, place.span, new)).collect();
        let renamed = self.trial(&edits, |path| Some(path.to_owned()));
        reached.iter().try_for_each(|file| self.refuse_new_errors(file, &renamed, file))?;
        let moved = moved(&uses, new);
        let start = uses.iter().position(|place| *place.path == *path && place.span == span);
        let after = start.map(|start| renamed.references(path, moved[start].span.start, files)).unwrap_or_default();
        if !after.iter().map(|found| &found.place).eq(&moved) {
            return Err(format!("`{new}` is already in use, and one of the two would hide the other."));
        }
        Ok(places)
    }

    /// A syntax error can hide a use of the name, or what tells that it is one. `home` is its item's key, or its file.
    fn refuse_if_unread(&self, symbol: &Symbol, home: &str, files: &BTreeSet<Arc<str>>) -> Result<(), String> {
        let home = if symbol.is_alias { home } else { home.rsplit_once('#').map_or(home, |(path, _)| path) };
        let is_local = symbol.is_alias || matches!(symbol.kind, Kind::Variable | Kind::TypeParameter);
        let holds = |file: &str, part: &str| self.contents(file).as_ref().is_ok_and(|text| text.contains(part));
        for file in files.iter().filter(|file| holds(file, &symbol.name) && (***file == *home || !is_local)) {
            let imports = self.with_imports(file);
            if imports.iter().any(|imported| **imported == *home) || holds(file, file_name(home)) {
                // A half-typed type in between hides which record a field is read from.
                let between = imports.iter().filter(|_| symbol.kind == Kind::Field);
                std::iter::once(file).chain(between).try_for_each(|file| self.refuse_syntax_errors(file))?;
            }
        }
        Ok(())
    }

    fn refuse_if_unfollowed(&self, symbol: &Symbol, files: &BTreeSet<Arc<str>>) -> Result<(), String> {
        let (name, linked) = (&symbol.name, self.linked_with(symbol, files));
        if linked.iter().any(|definition| definition.is_standard()) {
            return Err(format!("`{name}` must match a field of the standard library."));
        }
        let all = self.facts_with("", &files.iter().filter(|_| !linked.is_empty()).cloned().collect());
        let is_picked = all.iter().flat_map(|(_, facts)| &facts.picked).any(|picked| linked.contains(&picked));
        for (placed, facts) in &all {
            let item = &placed.item.name.text;
            if let Some((_, how)) = facts.unfollowed.iter().find(|(field, _)| linked.contains(&field)) {
                return Err(format!("In `{item}`, `{name}` {how}, which a rename cannot follow."));
            }
            if is_picked && facts.from_json.iter().any(|(read, field)| read == name && !linked.contains(&field)) {
                return Err(format!(
                    "`pick` turns `{name}` into JSON, and `{item}` reads a `{name}` of another type from JSON."
                ));
            }
        }
        Ok(())
    }

    /// A guardrail in another file names its tools by text alone, and a rename would quietly end the guard.
    fn refuse_if_guarded(&self, symbol: &Symbol, files: &BTreeSet<Arc<str>>) -> Result<(), String> {
        let quoted = format!("\"{}\"", symbol.name);
        let guards = |file: &&Arc<str>| {
            self.contents(file).as_ref().is_ok_and(|text| text.contains(&quoted))
                && self.symbols_in(file).any(|(_, other)| other.kind == Kind::GuardedTool && other.name == symbol.name)
        };
        match files.iter().filter(|_| matches!(symbol.kind, Kind::Flow | Kind::Resource)).find(guards) {
            Some(file) => Err(format!("A guardrail in {} names {quoted}. Change it there first.", file_name(file))),
            None => Ok(()),
        }
    }

    fn refuse_if_carried(&self, symbol: &Symbol, files: &BTreeSet<Arc<str>>) -> Result<(), String> {
        let files = files.iter().filter(|_| matches!(symbol.kind, Kind::Field | Kind::Parameter));
        let mut items = files.flat_map(|file| all_items(self, self.file(file)));
        match items.find(|(id, _)| facts(self, *id).carried.contains(&symbol.name)) {
            Some((_, placed)) => Err(format!(
                "In `{}`, `{}` is passed on inside a whole record, and would be lost. Pass it by name there first.",
                placed.item.name.text, symbol.name
            )),
            None => Ok(()),
        }
    }

    /// A server is locked under its file, the flow and the bodies around it, and its own name.
    fn places_in_lock(&self, symbol: &Symbol, definition: &Definition) -> Vec<FileSpan> {
        let (path, item) = Lock::place_of(&definition.item);
        let (Ok(text), Kind::Resource | Kind::Flow | Kind::Node) = (self.contents(&path), symbol.kind) else {
            return Vec::new();
        };
        let is_item = item_symbol(self, &definition.item).is_some_and(|own| own.definition == symbol.definition);
        let place_in = |server: &String| {
            let inside = server.strip_prefix(item).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            let after_item = text.find(&format!("\"{server}\""))? + 1 + item.len();
            let start = match is_item {
                true => after_item - key_name(&definition.item).len(),
                false => after_item + format!("{inside}.").find(&format!(".{}.", symbol.name))? + 1,
            };
            Some(FileSpan { path: path.as_str().into(), span: Span::new(start, start + symbol.name.len()) })
        };
        Lock::parse(text).unwrap_or_default().names().filter_map(place_in).collect()
    }
}

/// Where sorted `places` are once each holds `new`.
fn moved(places: &[FileSpan], new: &str) -> Vec<FileSpan> {
    let mut moved = Vec::with_capacity(places.len());
    for in_file in places.chunk_by(|a, b| a.path == b.path) {
        let (mut added, mut removed) = (0, 0);
        for FileSpan { path, span } in in_file {
            let start = span.start as usize + added - removed;
            moved.push(FileSpan { path: path.clone(), span: Span::new(start, start + new.len()) });
            (added, removed) = (added + new.len(), removed + span.range().len());
        }
    }
    moved
}
