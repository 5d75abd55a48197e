//! Checks the tool names in a file's guardrails. A misspelt one would guard nothing.
//!
//! A guardrail may be shared by agents with different tools, so a name need only be that of some tool in the file or
//! in what it imports. Where a tool cannot be named before the run, nothing is reported.

use std::collections::BTreeSet;

use flow_grammar::Span;
use flow_ir::key_name;

use crate::LangItem;
use crate::check::{Locked, checked};
use crate::db::{Db, File};
use crate::diagnostic::suggest::nearest;
use crate::diagnostic::{Code, Diagnostic};
use crate::resolve::{Role, all_items, imports};

/// Tools that an agent adds by itself.
const BUILT_IN: [&str; 5] = ["delegate", "readSkillFile", "searchKnowledge", "readBlackboard", "writeBlackboard"];

/// With spans in the file.
pub(crate) fn check(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let facts_in = |file: File| all_items(db, file).map(move |(item, placed)| (placed, &checked(db, item).tools));
    let connected: Vec<_> =
        facts_in(file).flat_map(|(placed, facts)| facts.connected.iter().map(|c| (placed.offset, c))).collect();
    if connected.iter().all(|(_, (_, names, _))| names.is_empty()) {
        return Vec::new();
    }
    let (mut known, mut groups) = (BTreeSet::from(BUILT_IN), BTreeSet::new());
    for (placed, facts) in imports::reachable(db, file).iter().flat_map(|(file, _)| facts_in(*file)) {
        if facts.open {
            return Vec::new();
        }
        groups.extend(&facts.groups);
        known.extend(facts.names.iter().map(|name| &**name));
        known.extend((Role::of(&placed.item) == Some(Role::Flow)).then_some(&*placed.item.name.text));
    }
    let mut in_groups = Vec::new();
    for (key, kind, name, prefix) in groups {
        let tools = Locked::of(db, LangItem::of(kind), key).ok().flatten().map(Locked::names).unwrap_or_default();
        in_groups.extend(tools.iter().flat_map(|it| [it.to_string(), format!("{prefix}{it}"), format!("{name}.{it}")]));
    }
    known.extend(in_groups.iter().map(String::as_str));
    let choices = Vec::from_iter(known.iter().copied());
    let written: rustc_hash::FxHashMap<_, Span> = facts_in(file)
        .flat_map(|(placed, facts)| {
            facts.named.iter().map(|(key, name, span)| ((key, name), span.shifted(placed.offset)))
        })
        .collect();
    let mut found = Vec::new();
    for (offset, (guardrail, names, connector)) in connected {
        for name in names.iter().filter(|name| !known.contains(&***name)) {
            let message = format!("the guardrail `{}` names `{name}`, but there is no such tool", key_name(guardrail));
            match (written.get(&(guardrail, name)), nearest(name, choices.iter().copied())) {
                (Some(span), _) => {
                    found.push(Code::UnknownName.at(*span, message).suggest_text(name, &choices, "The tools are"))
                }
                // An imported guardrail may also serve files with other tools, so only a near miss counts.
                (None, Some(meant)) => {
                    found.push(
                        Code::UnknownName
                            .at(connector.shifted(offset), message)
                            .help(format!("Did it mean `{meant}`?")),
                    );
                }
                (None, None) => {}
            }
        }
    }
    found
}
