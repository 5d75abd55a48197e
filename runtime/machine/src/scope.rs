//! The tree of scopes in a run. Each node, item, pass, attempt and round of an agent is a scope inside another.
//!
//! A scope has a *path*, such as `notes[3].note`, which events and errors show, and a *key*, which is the path with the
//! attempts in it, such as `notes[3].note~2`. A command's key is its scope's key and a count, so it does not depend on
//! the order in which branches finish. Spending adds up from a scope to all that enclose it.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use flow_ir::{Name, Value};
use flow_protocol::{Answer, Charge, Model, Usage};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::limits::Limits;
use flow_eval::int;

/// The tokens and cost of everything inside a scope.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    pub usage: Usage,
    /// `None` once a model without a price was called.
    pub cost_usd: Option<f64>,
}

impl Default for Spend {
    fn default() -> Spend {
        Spend { usage: Usage::default(), cost_usd: Some(0.0) }
    }
}

impl std::ops::Add for Spend {
    type Output = Spend;

    fn add(self, other: Spend) -> Spend {
        let usage = self.usage.plus(other.usage);
        Spend { usage, cost_usd: self.cost_usd.zip(other.cost_usd).map(|(a, b)| (a + b).min(f64::MAX)) }
    }
}

impl Spend {
    /// Of one answer from `model` or one of its fallbacks.
    pub fn of(model: &Model, answer: &Answer) -> Spend {
        Spend::of_charges(model, &answer.charges())
    }

    pub fn of_charges(model: &Model, charges: &[Charge]) -> Spend {
        let each = charges.iter().map(|charge| Spend { usage: charge.usage, cost_usd: charge.cost_usd(model) });
        each.fold(Spend::default(), |sum, spend| sum + spend)
    }

    /// As `usageOf` gives it.
    pub fn to_value(self) -> Value {
        Value::record([
            ("promptTokens", int(self.usage.prompt_tokens)),
            ("completionTokens", int(self.usage.completion_tokens)),
            ("totalTokens", int(self.usage.total())),
            ("costUsd", self.cost_usd.map_or(Value::Null, Value::Float)),
        ])
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Working,
    Asking,
}

#[derive(Default)]
pub(crate) struct Scope {
    parent: Option<Rc<Scope>>,
    /// Set where a node begins.
    name: Option<Name>,
    /// That of a node is written when it is first asked for, which for most is never.
    path: OnceCell<Arc<str>>,
    /// The path with the attempts in it. `None` while every one is the first.
    key: Option<Arc<str>>,
    /// How many nodes enclose this place.
    pub depth: u32,
    /// Shared by all scopes with the same key.
    commands: Option<Cell<u32>>,
    pub spend: Cell<Spend>,
    pub limits: Option<Box<Limits>>,
}

impl Scope {
    pub fn root() -> Scope {
        Scope { commands: Some(Cell::new(0)), ..Scope::default() }
    }

    /// A place that stands alone.
    pub fn at(path: Arc<str>) -> Scope {
        Scope { path: path.into(), ..Scope::root() }
    }

    pub fn node(self: &Rc<Self>, name: &Name) -> Scope {
        let key = self.key.as_deref().map(|key| joined(key, self.separator(), name));
        Scope { name: Some(name.clone()), depth: self.depth + 1, ..self.inner(key) }
    }

    pub fn iteration(self: &Rc<Self>, index: usize) -> Scope {
        self.extend("", &format!("[{index}]"))
    }

    pub fn child(self: &Rc<Self>, name: &str, index: usize) -> Scope {
        // A tool's name is any text, and must not read as several steps of a path.
        self.extend(".", &format!("{}[{index}]", name.replace(['.', '[', ']', '#', '~'], "_")))
    }

    pub fn attempt(self: &Rc<Self>, attempt: u32) -> Scope {
        let key = Some(format!("{}~{attempt}", self.key()).into());
        Scope { path: self.path().clone().into(), ..self.inner(key) }
    }

    pub fn limited(self: &Rc<Self>, limits: Limits) -> Scope {
        let (path, limits) = (self.path().clone().into(), Some(Box::new(limits)));
        Scope { path, limits, commands: None, ..self.inner(self.key.clone()) }
    }

    fn extend(self: &Rc<Self>, separator: &str, step: &str) -> Scope {
        let key = self.key.as_deref().map(|key| joined(key, separator, step));
        Scope { path: joined(self.path(), separator, step).into(), ..self.inner(key) }
    }

    fn inner(self: &Rc<Self>, key: Option<Arc<str>>) -> Scope {
        Scope { parent: Some(self.clone()), key, depth: self.depth, ..Scope::root() }
    }

    /// What stands between this path and the name of a node inside.
    fn separator(&self) -> &'static str {
        if self.path().is_empty() { "" } else { "." }
    }

    pub fn path(&self) -> &Arc<str> {
        self.path.get_or_init(|| match (&self.parent, &self.name) {
            (Some(parent), Some(name)) => flow_ir::with_stack(|| joined(parent.path(), parent.separator(), name)),
            _ => Arc::default(),
        })
    }

    /// The path of the innermost node. Outside all nodes it is that of the root.
    pub fn node_path(&self) -> &Arc<str> {
        self.ancestors().find(|scope| scope.name.is_some() || scope.parent.is_none()).unwrap_or(self).path()
    }

    /// This scope and then each around it.
    pub fn ancestors(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// The names of the nodes from the outermost flow down to here.
    pub fn names(&self) -> Vec<Name> {
        let mut names: Vec<Name> = self.ancestors().filter_map(|scope| scope.name.clone()).collect();
        names.reverse();
        names
    }

    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or_else(|| self.path())
    }

    /// The key for one more command from here.
    pub fn next_key(&self) -> String {
        let counter = self.ancestors().find_map(|scope| scope.commands.as_ref());
        format!("{}#{}", self.key(), counter.map_or(0, |count| count.replace(count.get() + 1)))
    }

    pub fn call_id(&self, prefix: &str) -> String {
        format!("{prefix}-{}", short_hash(self.path(), 8))
    }

    pub fn count(&self, activity: Activity, change: i64) {
        self.ancestors().filter_map(|scope| scope.limits.as_ref()).for_each(|limits| limits.count(activity, change));
    }
}

fn joined(text: &str, separator: &str, step: &str) -> Arc<str> {
    [text, separator, step].concat().into()
}

/// The first `bytes`, at most 8, of the text's SHA-256, in hex.
pub fn short_hash(text: &str, bytes: usize) -> String {
    let number = Sha256::digest(text).iter().take(bytes).fold(0u64, |number, byte| number << 8 | u64::from(*byte));
    format!("{number:0width$x}", width = bytes * 2)
}
