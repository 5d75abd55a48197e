//! Follows files and folders that move: in each `use`, in the paths of skills and of tests' files, and in `flow.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::ItemKind;

use super::all_items;
use super::edits::{Edit, file_name};
use super::facts::facts;
use super::imports::relative;
use crate::db::{Compiler, Db, beside};
use crate::diagnostic::suggest::quoted;
use crate::lock::{LOCK_FILE, Lock};

/// Paths are those from before the move.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    pub edits: Vec<Edit>,
    /// The files to create, empty, before the edits.
    pub created: Vec<Arc<str>>,
    pub warnings: Vec<String>,
}

/// Each file or folder, before and after.
#[derive(Clone)]
struct Moves(Vec<(Arc<str>, Arc<str>)>);

fn rebased(path: &str, from: &str, to: &str) -> Option<String> {
    path.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with('/')).map(|rest| format!("{to}{rest}"))
}

impl Moves {
    fn after(&self, path: &str) -> String {
        self.0.iter().find_map(|(old, new)| rebased(path, old, new)).unwrap_or_else(|| path.to_owned())
    }

    /// Where the file is now that will be at `path`.
    fn before(&self, path: &str) -> Option<String> {
        let arrives = self.0.iter().find_map(|(old, new)| rebased(path, new, old));
        arrives.or_else(|| (self.after(path) == path).then(|| path.to_owned()))
    }

    /// What `written` in `file` must become, if it changes. It keeps its style.
    fn path(&self, file: &str, written: &str) -> Option<String> {
        let (home, target) = (self.after(file), self.after(&beside(file, written)));
        if beside(&home, written) == target {
            return None;
        }
        let path = if written.starts_with('/') { target } else { relative(&home, &target) };
        let path = path.strip_prefix("./").filter(|_| !written.starts_with('.')).unwrap_or(&path);
        Some(format!("{path}{}", if written.ends_with('/') { "/" } else { "" }))
    }
}

impl Compiler {
    /// What must change in `files` and their imports, when each of `moves` goes from its first path to its second.
    pub fn follow_moves(&self, moves: &[(Arc<str>, Arc<str>)], files: &[Arc<str>]) -> Result<Moved, String> {
        let moves = Moves(moves.to_vec());
        let sources = moves.0.iter().map(|(old, _)| old).filter(|old| old.ends_with(".flow"));
        let starts: Vec<Arc<str>> = files.iter().chain(sources).cloned().collect();
        let Some(first) = starts.first() else { return Ok(Moved::default()) };
        let mut reached = self.reached_from(first, &starts);
        reached.retain(|file| self.contents(file).is_ok());

        let mut moved = Moved::default();
        let mut touched: BTreeSet<&str> = BTreeSet::new();
        for file in &reached {
            let edits = self.paths_in(file).into_iter();
            let edits = edits.filter_map(|(span, path)| Some(Edit::new(file, span, quoted(&moves.path(file, path)?))));
            let (before, is_moved) = (moved.edits.len(), moves.after(file) != **file);
            moved.edits.extend(edits);
            let parse = crate::resolve::parse(self, self.file(file));
            let names_path = |unread: &str| match is_moved {
                true => unread.contains(".flow"),
                false => moves.0.iter().any(|(old, _)| unread.contains(file_name(old))),
            };
            if parse.unread.iter().any(|span| names_path(&parse.tree.text()[span.range()])) {
                self.refuse_syntax_errors(file)?;
            }
            let reads_moved = || {
                parse.tree.text().contains("skill")
                    && moves.0.iter().any(|(old, _)| parse.tree.text().contains(file_name(old)))
            };
            if is_moved || moved.edits.len() > before || reads_moved() {
                touched.insert(file);
            }
            if self.changes_identity(file, &moves) {
                moved.warnings.push(format!(
                    "Memories and schedules that are kept under the name {} start afresh.",
                    file_name(file)
                ));
            }
        }
        self.move_locks(&reached, &moves, &mut moved)?;

        let origin = moves.clone();
        let trial = self.trial(&moved.edits, move |path| origin.before(path));
        touched.into_iter().try_for_each(|file| self.refuse_new_errors(file, &trial, &moves.after(file)))?;
        Ok(moved)
    }

    /// The string literals that are paths from this file, with their text.
    fn paths_in(&self, file: &str) -> Vec<(Span, &str)> {
        let mut found = Vec::new();
        for (id, placed) in all_items(self, self.file(file)) {
            match &placed.item.kind {
                ItemKind::Use(_) if placed.item.name.is_missing() => {}
                ItemKind::Use(_) => found.push((placed.item.name.span.shifted(placed.offset), &*placed.item.name.text)),
                _ => found
                    .extend(facts(self, id).paths.iter().map(|(span, path)| (span.shifted(placed.offset), &**path))),
            }
        }
        found
    }

    /// A project is a folder, so one that moves whole keeps what is stored under its files' names.
    fn changes_identity(&self, file: &str, moves: &Moves) -> bool {
        moves.0.iter().any(|(old, new)| **old == *file && old != new) && self.partial_program(file).needs_project()
    }

    /// A server is locked in its file's folder, under that file's name.
    fn move_locks(&self, files: &BTreeSet<Arc<str>>, moves: &Moves, moved: &mut Moved) -> Result<(), String> {
        let read = |path: &str| match self.contents(path) {
            Ok(text) => Lock::parse(text).map_err(|error| format!("{LOCK_FILE} cannot be read: {}.", error.reason())),
            Err(_) => Ok(Lock::default()),
        };
        let (mut locks, mut arriving) = (BTreeMap::<String, Lock>::new(), Vec::new());
        for file in files {
            let (new, from) = (moves.after(file), beside(file, LOCK_FILE));
            let to = moves.before(&beside(&new, LOCK_FILE));
            let stays = to.as_ref() == Some(&from) && file_name(&new) == file_name(file);
            if stays || new == **file || self.contents(&from).is_err() {
                continue;
            }
            let mut lock = locks.remove(&from).map_or_else(|| read(&from), Ok)?;
            let prefix = format!("{}#", file_name(file));
            let taken = lock.take(&|name| Some(format!("{}#{}", file_name(&new), name.strip_prefix(&prefix)?)));
            if taken != Lock::default() {
                let to = to.ok_or_else(|| format!("Move {LOCK_FILE} and {} one at a time.", file_name(file)))?;
                arriving.push((to, taken));
            }
            locks.insert(from, lock);
        }
        for (path, taken) in arriving {
            let mut lock = locks.remove(&path).map_or_else(|| read(&path), Ok)?;
            lock.extend(taken);
            locks.insert(path, lock);
        }
        for (path, lock) in locks.iter().filter(|(path, lock)| read(path).as_ref() != Ok(*lock)) {
            let old = self.contents(path).as_deref();
            moved.created.extend(old.is_err().then(|| Arc::from(path.as_str())));
            moved.edits.push(Edit::new(path, Span::new(0, old.unwrap_or_default().len()), lock.to_text()));
        }
        Ok(())
    }
}
