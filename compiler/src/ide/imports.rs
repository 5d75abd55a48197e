//! The fix that adds a missing `use`. Only an editor offers it, as it needs to know the project's other files.

use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::{ItemKind, PlacedItem};

use super::item_at;
use crate::db::{Compiler, Db, beside};
use crate::diagnostic::{Code, Diagnostic, Fix};
use crate::resolve::mentions::{self, Usage};
use crate::resolve::{self, Binding, Role, parse};

/// The path of `to` as a `use` in `from` writes it.
pub(super) fn relative(from: &str, to: &str) -> String {
    let (from, to): (Vec<&str>, Vec<&str>) = (from.split('/').collect(), to.split('/').collect());
    let folders = &from[..from.len() - 1];
    let shared = folders.iter().zip(&to[..to.len() - 1]).take_while(|(a, b)| a == b).count();
    let up = if shared == folders.len() { "./".to_owned() } else { "../".repeat(folders.len() - shared) };
    up + &to[shared..].join("/")
}

impl Compiler {
    /// A fix for each of `files` that declares the unknown name, and that `path` can import without a cycle.
    pub fn import_fixes(&self, path: &str, diagnostic: &Diagnostic, files: &[Arc<str>]) -> Vec<Fix> {
        let file = self.file(path);
        let is_unknown = matches!(diagnostic.code, Code::UnknownName | Code::UnknownKind);
        let mention = item_at(self, file, diagnostic.span.start).filter(|_| is_unknown).and_then(|(id, placed)| {
            mentions::in_item(self, id).iter().find(|mention| mention.span.shifted(placed.offset) == diagnostic.span)
        });
        let Some(mention) = mention.filter(|mention| !resolve::scope(self, file).contains_key(&mention.name)) else {
            return Vec::new();
        };
        let roles: &[Role] = match mention.usage {
            Usage::Value => &[Role::Constant, Role::Resource, Role::Flow],
            Usage::Kind => &[Role::Flow],
            Usage::Function => &[Role::Function],
            Usage::Type => &[Role::Type],
            Usage::Error => &[],
        };
        let serves = |other: &&Arc<str>| {
            let declared = resolve::declared(self, self.file(other)).get(&mention.name);
            matches!(declared, Some(Binding::Item(role, _)) if roles.contains(role))
                && !self.with_imports(other).iter().any(|imported| **imported == *path)
        };
        let mut fixes: Vec<Fix> =
            files.iter().filter(serves).map(|other| self.import(path, &mention.name, other)).collect();
        fixes.sort_by_key(|fix| fix.title.len());
        fixes
    }

    pub(super) fn import(&self, path: &str, name: &str, source: &str) -> Fix {
        let (parsed, lines) = (parse(self, self.file(path)), self.lines(path));
        let text = parsed.tree.text();
        let mut uses = parsed.items.iter().filter(|placed| matches!(placed.item.kind, ItemKind::Use(_)));
        let end_of_names = |PlacedItem { offset, item }: &PlacedItem| match &item.kind {
            ItemKind::Use(names) if beside(path, &item.name.text) == source => Some(names.last()?.span().end + offset),
            _ => None,
        };
        let written = relative(path, source);
        let (line, newline) =
            (format!("use {{ {name} }} from {written:?}"), if text.contains("\r\n") { "\r\n" } else { "\n" });
        let (at, new) = match (uses.clone().find_map(end_of_names), uses.next_back()) {
            (Some(end), _) => (end, format!(", {name}")),
            (None, Some(last)) => {
                let whole = lines.line(lines.line_of(last.offset + last.item.span.end));
                (whole.start + text[whole.range()].trim_end().len() as u32, format!("{newline}{line}"))
            }
            // Below the comment that opens the file, unless that belongs to the first item.
            (None, None) => {
                let text_of = |line: usize| text[lines.line(line).range()].trim();
                let after = (0..lines.count()).find(|line| !text_of(*line).starts_with("//")).unwrap_or(0);
                let first = if after > 0 && text_of(after).is_empty() { after + 1 } else { 0 };
                (lines.line(first).start, format!("{line}{newline}{newline}"))
            }
        };
        Fix { title: format!("Import `{name}` from {written}"), edits: vec![(Span::at(at), new)], safe: false }
    }
}
