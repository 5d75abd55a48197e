//! Gathers a file's diagnostics, and turns their places into bytes of files.

use std::sync::Arc;

use flow_grammar::ast::{Ident, Item, ItemKind, PlacedItem, TypeKind};
use flow_grammar::{LineIndex, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::checked;
use crate::db::{Db, File, ItemId};
use crate::diagnostic::{Code, Diagnostic, Location, RESULT};
use crate::resolve::recursion::recursion;
use crate::resolve::{Role, all_items, imports, items, line_index, parse};
use crate::{cost, guardrails, habits};

/// In source order.
///
/// The error type fits everywhere, so a file that holds it must not check. Where neither the file nor its imports have an
/// error to account for it, its place is the error.
#[salsa::tracked(returns(deref))]
pub(crate) fn diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let mut found = reported(db, file).to_vec();
    let unchecked =
        all_items(db, file).find_map(|(item, placed)| Some(checked(db, item).unchecked?.shifted(placed.offset)));
    let has_error = |file: File| reported(db, file).iter().any(Diagnostic::is_error);
    if let Some(span) = unchecked.filter(|_| !imports::reachable(db, file).iter().any(|(file, _)| has_error(*file))) {
        let problem = Code::TypeMismatch.at(span, "this could not be checked");
        let position = found.partition_point(|earlier| earlier.span.start <= span.start);
        found.insert(position, problem.help("That is a fault in Flow. Writing out the types here may get past it."));
    }
    found
}

#[salsa::tracked(returns(deref))]
fn reported(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let unusable = |message: String, help: &str| vec![Code::Syntax.at(Span::at(0), message).help(help)];
    match file.contents(db) {
        Err(reason) => return unusable(format!("cannot read this file: {reason}"), "A flow file is UTF-8 text."),
        Ok(text) if text.trim_start_matches('\u{feff}').trim().is_empty() => {
            return unusable("this file is empty".to_owned(), "Start with `flow main() { }`, or run `flow init`.");
        }
        Ok(_) => {}
    }
    let (parsed, items) = (parse(db, file), items(db, file));
    let mut found: Vec<(u32, Diagnostic)> = parsed.errors.iter().map(|error| (0, error.into())).collect();
    found.extend(recursion(db, file).diagnostics.iter().map(|(item, cycle)| (items[item].offset, cycle.clone())));
    for (item, placed) in all_items(db, file) {
        let own = checked(db, item).diagnostics.iter().chain(cost::missing_prices(db, item));
        let own = own.cloned().chain(imports::check(db, file, &placed.item));
        found.extend(own.map(|diagnostic| (placed.offset, diagnostic)));
    }
    found.extend(
        duplicates(&parsed.items).into_iter().chain(guardrails::check(db, file)).map(|diagnostic| (0, diagnostic)),
    );
    found.extend(habits::comments(db, file).into_iter().map(|diagnostic| (0, diagnostic)));
    if found.is_empty() {
        return Vec::new();
    }
    let (text, lines) = (parsed.tree.text(), line_index(db, file));
    let mut found: Vec<Diagnostic> = found.into_iter().map(|(offset, found)| placed(db, file, offset, found)).collect();
    found.sort_by_key(|diagnostic| diagnostic.span.start);
    // A `let` is checked for each of its users, and the rest of a line with a syntax error is guesswork.
    let unreadable: FxHashSet<usize> = parsed.errors.iter().map(|error| lines.line_of(error.span.start)).collect();
    let mut seen = FxHashSet::default();
    found.retain(|found| {
        let line = lines.line_of(found.span.start);
        let identity = if found.code == Code::MayBeAbsent { String::new() } else { found.message.clone() };
        (found.code == Code::Syntax || !unreadable.contains(&line))
            && (found.is_error() || !is_allowed(text, lines, line, found.code))
            && seen.insert((found.code, found.span, identity))
    });
    let edits = found.iter_mut().flat_map(|diagnostic| &mut diagnostic.fixes).flat_map(|fix| &mut fix.edits);
    edits.for_each(|edit| fit_to_lines(text, lines, edit));
    habits::explain(db, file, &mut found);
    found
}

fn duplicates(items: &[PlacedItem]) -> Vec<Diagnostic> {
    let mut first: FxHashMap<(bool, &str), Span> = FxHashMap::default();
    let mut found = Vec::new();
    for PlacedItem { offset, item } in items {
        let names: Vec<&Ident> = match &item.kind {
            ItemKind::Use(imports) => imports.iter().map(|import| import.local()).collect(),
            _ => vec![&item.name],
        };
        let is_test = matches!(item.kind, ItemKind::Test(_));
        for name in names.into_iter().filter(|name| !name.is_missing()) {
            let span = name.span.shifted(*offset);
            let earlier = *first.entry((is_test, &name.text)).or_insert(span);
            if earlier != span {
                let what = format!("{}`{}` is declared", if is_test { "the test " } else { "" }, name.text);
                found.push(Diagnostic::duplicate(Code::DuplicateName, what, earlier, span));
            }
        }
    }
    found
}

fn placed(db: &dyn Db, file: File, offset: u32, mut diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.span = diagnostic.span.shifted(offset);
    diagnostic.fixes.iter_mut().flat_map(|fix| &mut fix.edits).for_each(|(span, _)| *span = span.shifted(offset));
    diagnostic.related.retain_mut(|(location, _)| {
        let (path, span) = match location {
            Location::Here(span) => (file.path(db).clone(), span.shifted(offset)),
            Location::Item(key, member) if let Some(found) = locate(db, key, member.as_deref()) => found,
            Location::Item(..) => return false,
            Location::File(..) => return true,
        };
        *location = Location::File(path, span);
        true
    });
    diagnostic
}

/// The file and the bytes of an item's name, or of a member of it.
pub(crate) fn locate(db: &dyn Db, key: &str, member: Option<&str>) -> Option<(Arc<str>, Span)> {
    let id = ItemId::from_key(db, key);
    let (file, name) = (id.file(db), &**id.name(db));
    let (name, member) = match name.split_once('.').filter(|_| !items(db, file).contains_key(name)) {
        Some((flow, local)) => (flow, Some(local)),
        None => (name, member),
    };
    let PlacedItem { offset, item } = items(db, file).get(name).filter(|placed| Role::of(&placed.item).is_some())?;
    let span = member.and_then(|member| member_span(item, member)).unwrap_or(item.name.span);
    Some((file.path(db).clone(), span.shifted(*offset)))
}

fn member_span(item: &Item, member: &str) -> Option<Span> {
    let named = |name: &Ident| (*name.text == *member).then_some(name.span);
    match (&item.kind, item.header()) {
        (_, Some(header)) if member == RESULT => header.result.as_ref().map(|result| result.span),
        (ItemKind::Type(ty), _) if let TypeKind::Record(fields) = &ty.kind => {
            fields.iter().find_map(|field| named(&field.name))
        }
        (ItemKind::Flow { body, .. }, _) if let Some(span) = body.lets.iter().find_map(|value| named(&value.name)) => {
            Some(span)
        }
        (_, header) => header?.own_params().find_map(|param| named(&param.name)),
    }
}

/// Whether the comments just above `line` hold `allow(name)`.
fn is_allowed(text: &str, lines: &LineIndex, line: usize, code: Code) -> bool {
    let above = (0..line).rev().map(|line| text[lines.line(line).range()].trim());
    let comments = above.map_while(|line| line.strip_prefix("//"));
    let mut lists = comments.filter_map(|comment| Some(comment.trim().strip_prefix("allow(")?.split_once(')')?.0));
    lists.any(|names| names.split(',').any(|name| name.trim() == code.name()))
}

/// A new line takes its neighbour's indent and line ending, and a deletion that empties its lines removes them.
fn fit_to_lines(text: &str, lines: &LineIndex, (span, new): &mut (Span, String)) {
    let (first, last) = (lines.line(lines.line_of(span.start)), lines.line(lines.line_of(span.end)));
    let before = text.get(first.start as usize..span.start as usize).unwrap_or_default();
    let after = text.get(span.end as usize..last.end as usize).unwrap_or_default();
    if new.is_empty() && before.trim().is_empty() && after.trim().is_empty() {
        *span = first.to(last);
    } else if new.contains('\n') {
        let indent = &before[..before.len() - before.trim_start().len()];
        *new = new.replace('\n', &format!("{}{indent}", if after.ends_with("\r\n") { "\r\n" } else { "\n" }));
    }
}
