//! Finds items that depend on themselves. Imports form no cycle, so any such cycle lies within one file.
//! Its members are bound as broken, which is why no query ever meets a cycle.

use std::collections::BTreeSet;

use flow_grammar::Span;
use flow_grammar::ast::{ItemKind, Type, TypeKind};
use flow_ir::Name;

use super::mentions::{self, Usage};
use super::{Role, items};
use crate::db::{Db, File, ItemId, key_in};
use crate::diagnostic::{Code, Diagnostic, Location};
use crate::order::{describe_cycle, order};
use crate::stdlib;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Recursion {
    pub members: BTreeSet<Name>,
    /// Each with the item that it is in.
    pub diagnostics: Vec<(Name, Diagnostic)>,
}

/// The two ways for a type to be unusable.
#[derive(Clone, Copy, PartialEq)]
enum Through {
    /// `type A = A | B` says nothing about its values.
    Unions,
    /// `type A = { a: A }` has no finite value.
    Records,
}

#[salsa::tracked]
pub(crate) fn recursion(db: &dyn Db, file: File) -> Recursion {
    let items = items(db, file);
    let mut found = Recursion::default();
    for through in [Through::Unions, Through::Records] {
        let uses: Vec<Vec<(usize, Span)>> = (0..items.len()).map(|index| uses(db, file, index, through)).collect();
        let needs: Vec<Vec<usize>> = uses.iter().map(|uses| uses.iter().map(|(used, _)| *used).collect()).collect();
        let order = order(&needs);
        let names: Vec<&Name> = items.keys().collect();
        for cycle in order.cycles.iter().filter(|cycle| !found.members.contains(names[cycle[0]])) {
            let (first, next) = (cycle[0], cycle[1 % cycle.len()]);
            let span = uses[first].iter().find(|(used, _)| *used == next).map(|(_, span)| *span).unwrap_or_default();
            let route = describe_cycle(&cycle.iter().map(|index| &**names[*index]).collect::<Vec<_>>());
            let help = match Role::of(&items[first].item) {
                Some(Role::Type) => "A type can hold itself only inside a list, a map or an optional field.",
                Some(Role::Flow) => "There is no recursion, so that every run ends. Repeat with `for` or `loop`.",
                _ => "There is no recursion. Define one of them without the other.",
            };
            let mut problem = Code::Cycle.at(span, format!("`{}` depends on itself: {route}", names[first]));
            for member in cycle.iter().skip(1).take(8) {
                let place = Location::Item(key_in(file.path(db), names[*member]), None);
                problem = problem.related(place, format!("`{}` is in the cycle", names[*member]));
            }
            found.diagnostics.push((names[first].clone(), problem.help(help)));
        }
        found.members.extend(names.iter().zip(&order.in_cycle).filter(|(_, is)| **is).map(|(name, _)| (*name).clone()));
    }
    found
}

/// The items of the file that the one at `index` needs.
fn uses(db: &dyn Db, file: File, index: usize, through: Through) -> Vec<(usize, Span)> {
    let items = items(db, file);
    let Some((own_name, placed)) = items.get_index(index) else { return Vec::new() };
    let find = |name: &str, roles: &[Role]| {
        let (index, _, used) = items.get_full(name)?;
        roles.contains(&Role::of(&used.item)?).then_some(index)
    };
    if let ItemKind::Type(ty) = &placed.item.kind {
        let mut names = Vec::new();
        unguarded(ty, through, &mut names);
        return names.into_iter().filter_map(|(name, span)| Some((find(name, &[Role::Type])?, span))).collect();
    }
    if through == Through::Records {
        return Vec::new();
    }
    let used = mentions::in_item(db, ItemId::new(db, file, own_name.clone())).iter().filter_map(|mention| {
        let roles: &[Role] = match mention.usage {
            Usage::Value | Usage::Error => &[Role::Constant, Role::Resource, Role::Flow],
            Usage::Kind if names_standard_kind(own_name, &mention.name) => &[],
            Usage::Kind => &[Role::Flow],
            Usage::Function => &[Role::Function],
            Usage::Type => &[],
        };
        Some((find(&mention.name, roles)?, mention.span))
    });
    used.collect()
}

/// Inside a flow that is named like a built-in kind, that name still means the built-in one.
pub(crate) fn names_standard_kind(inside: &str, kind: &str) -> bool {
    inside == kind && stdlib::keyword_of(kind).is_some()
}

fn unguarded<'a>(ty: &'a Type, through: Through, names: &mut Vec<(&'a str, Span)>) {
    match (&ty.kind, through) {
        (TypeKind::Named(name), _) => names.push((&name.text, name.span)),
        (TypeKind::Optional(inner), Through::Unions) => unguarded(inner, through, names),
        (TypeKind::Union(cases), Through::Unions) => cases.iter().for_each(|case| unguarded(case, through, names)),
        (TypeKind::Record(fields), Through::Records) => fields.iter().for_each(|f| unguarded(&f.ty, through, names)),
        _ => {}
    }
}
