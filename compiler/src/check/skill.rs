//! Reads a skill into the program: its `SKILL.md`, and the files of its folder that this points to.

use std::collections::{BTreeMap, BTreeSet};

use flow_ir::{BinaryOp, Expr, RecordItem, TemplatePart, Value};

use super::Checker;
use super::bind::{BoundField, BoundFields};
use crate::db::{Db, beside};
use crate::diagnostic::Code;
use crate::known::Known;

const MAX_FILES: usize = 500;
const MAX_BYTES: usize = 8 << 20;

impl Checker<'_> {
    pub(super) fn read_skill(&mut self, binding: &mut BoundFields) {
        let Some((path, entry)) = binding.written("path") else { return };
        let problem = |message: String| Code::InvalidConfig.at(entry.value.span, message);
        let Some(path) = path.text() else {
            if path.is_null() != Some(true) && binding.get("path").is_some_and(|bound| bound.expr != Expr::NULL) {
                self.report(problem("a skill's `path` is read at compile time, so it must be a constant".to_owned()));
            }
            return;
        };
        let path =
            if path.ends_with(".md") { path.to_owned() } else { format!("{}/SKILL.md", path.trim_end_matches('/')) };
        let main = beside(self.file.path(self.db), &path);
        let text = match self.db.file(&main).contents(self.db) {
            Ok(file) => without_front_matter(&plain(file)),
            Err(reason) => {
                self.report(
                    problem(format!("cannot read `{path}`: {reason}")).help("The path is relative to this file."),
                );
                return;
            }
        };
        let Some(files) = Folder::files(self.db, &main, &text) else {
            let limit = format!("{MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
            self.report(problem(format!("`{path}` points to more than {limit} in its folder")));
            return;
        };
        supply(binding, "instructions", Value::string(text.as_str()), |_, written| {
            let more = Expr::Binary(BinaryOp::Coalesce, Box::new(written), Box::new(Expr::Literal(Value::string(""))));
            Expr::Template(vec![TemplatePart::Text(format!("{text}\n\n").into()), TemplatePart::Value(more)])
        });
        if !files.is_empty() {
            let files = Value::record(files.iter().map(|(path, text)| (path.as_str(), Value::string(text.as_str()))));
            supply(binding, "files", files, |read, written| {
                Expr::Record(vec![RecordItem::Spread(read), RecordItem::Spread(written)])
            });
        }
    }
}

/// Gives a field what was read. `join` puts that together with what is written there.
fn supply(binding: &mut BoundFields, field: &str, read: Value, join: impl FnOnce(Expr, Expr) -> Expr) {
    let Some(position) = binding.header.position(field) else { return };
    let expr = Expr::Literal(read);
    match binding.fields.iter_mut().find(|bound| bound.position == position) {
        Some(bound) => bound.expr = join(expr, bound.expr.clone()),
        None => binding.fields.push(BoundField { position, expr, entry: None, known: Known::Present }),
    }
}

/// The same however the file was saved.
fn plain(file: &str) -> String {
    file.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

fn without_front_matter(text: &str) -> String {
    let body = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).map_or(text, |(_, body)| body);
    body.trim().to_owned()
}

/// A file is taken only if the host lists it, so no path in a text leads out of the folder. It must also be named,
/// since the folder may be a whole project's.
struct Folder<'a> {
    db: &'a dyn Db,
    /// Ends in a slash, or is empty.
    root: &'a str,
    /// Paths from the root, as all below are.
    seen: BTreeSet<String>,
    unread: Vec<String>,
}

impl<'a> Folder<'a> {
    /// The text files that `main` points to, and those that they point to. `None` if they pass the limits.
    fn files(db: &'a dyn Db, main: &'a str, text: &str) -> Option<BTreeMap<String, String>> {
        let root = parent(main);
        let mut folder = Folder { db, root, seen: [main[root.len()..].to_owned()].into(), unread: Vec::new() };
        folder.follow(&text.to_lowercase(), "", "");
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        while let Some(path) = folder.unread.pop() {
            if path.ends_with('/') {
                for entry in folder.entries(&path) {
                    folder.add(format!("{path}{entry}"));
                }
            } else if let Ok(text) = db.file(&format!("{root}{path}")).contents(db) {
                bytes += text.len();
                if files.len() == MAX_FILES || bytes > MAX_BYTES {
                    return None;
                }
                let lowered = text.to_lowercase();
                for base in BTreeSet::from(["", parent(&path)]) {
                    folder.follow(&lowered, base, "");
                }
                files.insert(path, plain(text));
            }
        }
        Some(files)
    }

    /// Those that are not hidden.
    fn entries(&self, path: &str) -> Vec<String> {
        let folder = format!("{}{path}", self.root);
        let listing = self.db.file(if folder.is_empty() { "./" } else { folder.as_str() }).contents(self.db);
        listing.as_deref().unwrap_or_default().lines().filter(|name| !name.starts_with('.')).map(Into::into).collect()
    }

    fn add(&mut self, path: String) {
        if self.seen.insert(path.clone()) {
            self.unread.push(path);
        }
    }

    /// Adds what `text` names under `within`, by its path from `base`. Each is a folder's path, or empty.
    fn follow(&mut self, text: &str, base: &str, within: &str) {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        for entry in self.entries(&format!("{base}{within}")) {
            let path = format!("{within}{entry}");
            let lowered = path.to_lowercase();
            let (mut is_named, mut leads_on) = (false, false);
            for (at, _) in text.match_indices(&lowered) {
                let (before, after) = (&text[..at], &text[at + lowered.len()..]);
                // A name with no dot or slash is also a word.
                let starts = match path.contains(['.', '/']) {
                    true => !before.ends_with(|c| is_in_name(c) || c == '.'),
                    false => before.ends_with(['`', '(', '/']),
                };
                let rest = after.strip_prefix('.').unwrap_or(after);
                let goes_on =
                    rest.starts_with(is_in_name) || entry.ends_with('/') && rest.starts_with(char::is_alphabetic);
                is_named |= starts && !goes_on;
                leads_on |= starts && entry.ends_with('/');
            }
            if is_named {
                self.add(format!("{base}{path}"));
            } else if leads_on {
                self.follow(text, base, &path);
            }
        }
    }
}

/// With its slash.
fn parent(path: &str) -> &str {
    path.rfind('/').map_or("", |end| &path[..=end])
}
