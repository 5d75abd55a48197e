//! `use` items: the files that they name, and their mistakes.

use std::collections::VecDeque;

use flow_grammar::ast::{Item, ItemKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{declared, mentions, parse, unread_words};
use crate::db::{Db, File, beside};
use crate::diagnostic::{Code, Diagnostic};
use crate::order::describe_cycle;

/// The readable files that this one imports from.
#[salsa::tracked(returns(deref))]
fn imported(db: &dyn Db, file: File) -> Vec<File> {
    let items = parse(db, file).items.iter().map(|placed| &placed.item);
    let uses = items.filter(|item| matches!(item.kind, ItemKind::Use(_)) && !item.name.is_missing());
    uses.map(|item| db.file(&beside(file.path(db), &item.name.text))).filter(|file| file.contents(db).is_ok()).collect()
}

/// Each readable file that `start` leads to, itself first, with the file that imports it.
#[salsa::tracked(returns(deref))]
pub(crate) fn reachable(db: &dyn Db, start: File) -> Vec<(File, Option<File>)> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::from_iter([start]);
    let mut queue = VecDeque::from([(start, None)]);
    while let Some((file, importer)) = queue.pop_front() {
        found.push((file, importer));
        queue.extend(imported(db, file).iter().filter(|next| seen.insert(**next)).map(|next| (*next, Some(file))));
    }
    found
}

fn reaches(db: &dyn Db, from: File, to: File) -> bool {
    reachable(db, from).iter().any(|(reached, _)| *reached == to)
}

/// The file that a `use` item names. The error is `None` where a syntax error hides the path.
pub(crate) fn source(db: &dyn Db, file: File, item: &Item) -> Result<File, Option<Box<Diagnostic>>> {
    if item.name.is_missing() {
        return Err(None);
    }
    let written = &item.name.text;
    let source = db.file(&beside(file.path(db), written));
    if let Err(reason) = source.contents(db) {
        let problem = Code::UnknownImport.at(item.name.span, format!("cannot read `{written}`: {reason}"));
        return Err(Some(Box::new(problem.help("The path is relative to this file, and ends in `.flow`."))));
    }
    if reaches(db, source, file) {
        let importers: FxHashMap<File, Option<File>> = reachable(db, source).iter().copied().collect();
        let mut cycle: Vec<&str> =
            std::iter::successors(Some(file), |file| importers[file]).map(|file| &**file.path(db)).collect();
        cycle[1..].reverse();
        let message = format!("these files import each other: {}", describe_cycle(&cycle));
        let problem = Code::Cycle.at(item.name.span, message);
        return Err(Some(Box::new(problem.help("Move what they share into a file of its own."))));
    }
    Ok(source)
}

/// The mistakes of one `use` item.
pub(crate) fn check(db: &dyn Db, file: File, item: &Item) -> Vec<Diagnostic> {
    let ItemKind::Use(names) = &item.kind else { return Vec::new() };
    let source = match source(db, file, item) {
        Ok(source) => source,
        // Every file of a cycle sees it, and only the first reports it.
        Err(Some(cycle)) if cycle.code == Code::Cycle && !is_first_of_cycle(db, file) => return Vec::new(),
        Err(problem) => return problem.map(|problem| *problem).into_iter().collect(),
    };
    let offered = declared(db, source);
    let mut found = Vec::new();
    for (position, import) in names.iter().enumerate() {
        let (name, local) = (&import.name, import.local());
        if !offered.contains_key(&name.text) && !unread_words(db, source).contains(&*name.text) {
            let mut choices: Vec<&str> = offered.keys().map(|name| &**name).collect();
            choices.sort_unstable();
            let message = format!("`{}` does not declare `{}`", item.name.text, name.text);
            found.push(Code::UnknownImport.at(name.span, message).suggest(&name.text, &choices, "It has"));
        } else if !mentions::in_file(db, file).contains(&local.text) && !unread_words(db, file).contains(&*local.text) {
            let removed = match (names[..position].last(), names.get(position + 1)) {
                (_, Some(next)) => name.span.to(flow_grammar::Span::at(next.name.span.start)),
                (Some(previous), None) => flow_grammar::Span::at(previous.span().end).to(local.span),
                (None, None) => item.span,
            };
            let unused = Code::Unused.at(local.span, format!("`{}` is imported but never used", local.text));
            found.push(unused.help("Remove it.").safe_fix("Remove the import", vec![(removed, String::new())]));
        }
    }
    found
}

fn is_first_of_cycle(db: &dyn Db, file: File) -> bool {
    let mut earlier = reachable(db, file).iter().filter(|(other, _)| other.path(db) < file.path(db));
    !earlier.any(|(other, _)| reaches(db, *other, file))
}
