//! Whether a program holds together: all that it refers to exists, and nothing needs itself.
//!
//! Types are not checked again. The machine fails a run in which it meets a value of the wrong one.

mod exprs;
mod graphs;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use crate::{Expr, Name, Program, Signature};
use exprs::InScope;

/// The error says what was found, as in "an unknown node".
type Sound = Result<(), String>;

/// What can depend on others of these sorts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item<'a> {
    Flow(&'a str),
    Kind(&'a str),
    Constant(&'a str),
    Function(&'a str),
}

struct Inspector<'a> {
    program: &'a Program,
    /// What the item in hand refers to.
    uses: Vec<Item<'a>>,
}

pub(crate) fn check(program: &Program) -> Sound {
    types::check_definitions(program)?;
    let mut inspector = Inspector { program, uses: Vec::new() };
    let items = (program.flows.keys().map(|key| Item::Flow(key)))
        .chain(program.kinds.keys().map(|name| Item::Kind(name)))
        .chain(program.constants.keys().map(|key| Item::Constant(key)))
        .chain(program.functions.keys().map(|key| Item::Function(key)));
    let mut needs = BTreeMap::new();
    for item in items {
        inspector.item(item).map_err(|found| format!("{found} in `{}`", item.name()))?;
        needs.insert(item, std::mem::take(&mut inspector.uses));
    }
    if let Some(item) = in_or_after_cycle(needs) {
        return Err(format!("a cycle of items, reached from `{}`", item.name()));
    }
    program.entries.iter().try_for_each(|key| inspector.refer_to(Item::Flow(key)))?;
    for schedule in &program.schedules {
        inspector.refer_to(Item::Constant(&schedule.key))?;
        inspector.refer_to(Item::Flow(&schedule.flow))?;
        inspector.outside_graphs(&schedule.input, 0)?;
    }
    Ok(())
}

impl<'a> Item<'a> {
    fn name(self) -> &'a str {
        let (Item::Flow(name) | Item::Kind(name) | Item::Constant(name) | Item::Function(name)) = self;
        name
    }
}

impl<'a> Inspector<'a> {
    fn item(&mut self, item: Item<'a>) -> Sound {
        let program = self.program;
        match item {
            Item::Flow(key) => {
                let flow = &program.flows[key];
                self.signature(&flow.signature)?;
                self.graph(&flow.graph, None, InScope::of_params(flow.signature.params.len()))
            }
            Item::Kind(name) => self.signature(&program.kinds[name]),
            Item::Constant(key) => self.outside_graphs(&program.constants[key], 0),
            Item::Function(key) => {
                let function = &program.functions[key];
                self.outside_graphs(&function.body, function.arity as usize)
            }
        }
    }

    fn refer_to(&mut self, item: Item<'a>) -> Sound {
        let (sort, exists) = match item {
            Item::Flow(key) => ("flow", self.program.flows.contains_key(key)),
            Item::Kind(name) => ("kind", self.program.kinds.contains_key(name)),
            Item::Constant(key) => ("constant", self.program.constants.contains_key(key)),
            Item::Function(key) => ("function", self.program.functions.contains_key(key)),
        };
        self.uses.push(item);
        if exists { Ok(()) } else { Err(format!("the unknown {sort} `{}`", item.name())) }
    }

    fn signature(&mut self, signature: &'a Signature) -> Sound {
        let params = &signature.params;
        require(are_distinct(params.iter().map(|param| &param.name)), "two parameters of one name")?;
        params.iter().map(|param| &param.ty).chain([&signature.result]).try_for_each(|ty| self.ty(ty))?;
        params.iter().flat_map(|param| &param.default).try_for_each(|default| self.outside_graphs(default, 0))?;
        signature.rules.iter().try_for_each(|rule| self.outside_graphs(&rule.condition, params.len()))
    }

    fn outside_graphs(&mut self, expr: &'a Expr, params: usize) -> Sound {
        self.expr(expr, InScope::of_params(params))
    }

    fn ty(&self, ty: &crate::Type) -> Sound {
        types::check(self.program, ty, true)
    }
}

fn require(holds: bool, otherwise: &str) -> Sound {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn are_distinct<'a>(mut names: impl Iterator<Item = &'a Name>) -> bool {
    let mut seen = BTreeSet::new();
    names.all(|name| seen.insert(name))
}

/// A vertex whose needs can never all be met, by Kahn's algorithm. Each need is itself a vertex.
fn in_or_after_cycle<V: Copy + Ord>(needs: BTreeMap<V, Vec<V>>) -> Option<V> {
    let mut users: BTreeMap<V, Vec<V>> = BTreeMap::new();
    for (user, needs) in &needs {
        needs.iter().for_each(|need| users.entry(*need).or_default().push(*user));
    }
    let mut unmet: BTreeMap<V, usize> = needs.into_iter().map(|(vertex, needs)| (vertex, needs.len())).collect();
    let mut ready: Vec<V> = unmet.iter().filter(|(_, count)| **count == 0).map(|(vertex, _)| *vertex).collect();
    while let Some(met) = ready.pop() {
        for user in users.remove(&met).unwrap_or_default() {
            let count = unmet.entry(user).or_default();
            *count -= 1;
            ready.extend((*count == 0).then_some(user));
        }
    }
    unmet.into_iter().find(|(_, count)| *count > 0).map(|(vertex, _)| vertex)
}
