//! The standard library's source. A file of it is parsed only when one of its names is used.

use std::sync::LazyLock;

use flow_ir::{Key, Type};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::LangItem;

/// The path in every standard item's key, so that moving an item between files changes no IR.
pub(crate) const MODULE: &str = "std";

macro_rules! sources {
    ($($name:literal),*) => {
        &[$((concat!("<std>/", $name, ".flow"), include_str!(concat!("../std/", $name, ".flow")))),*]
    };
}

/// Each file's path and text.
pub const STANDARD_LIBRARY: &[(&str, &str)] = sources!(
    "control",
    "models",
    "agents",
    "tools",
    "stores",
    "sql",
    "sessions",
    "values",
    "semantic",
    "graphs",
    "retrieval",
    "patterns",
    "supervisor",
    "discussion",
    "planner",
    "reflection",
    "routing",
    "calls",
    "documents",
    "entities",
    "labels",
    "tables",
    "rows",
    "pii",
    "claims",
    "verdicts",
    "media",
    "web",
    "mail",
    "markup",
    "oauth",
    "schedules"
);

/// What is known of an item without parsing its file.
#[derive(Default)]
pub(crate) struct Declared {
    keyword: &'static str,
    path: &'static str,
    /// Only the standard library sees it: a function, a constant, or an item marked `@internal`.
    internal: bool,
    pub lang: Option<LangItem>,
    /// From `@specialist`: why a connector refuses this kind of model, unless it `@accepts` it.
    pub specialist: Option<&'static str>,
}

/// Items and their attributes start their lines, so no parser is needed.
static INDEX: LazyLock<IndexMap<&str, Declared, FxBuildHasher>> = LazyLock::new(|| {
    let mut index = IndexMap::default();
    for (path, text) in STANDARD_LIBRARY {
        let mut next = Declared::default();
        for line in text.lines().filter(|line| !line.starts_with([' ', '/'])) {
            if let Some(attribute) = line.strip_prefix('@') {
                match attribute.trim_end_matches("\")").split_once("(\"") {
                    Some(("lang", mark)) => next.lang = LangItem::marked(mark),
                    Some(("specialist", reason)) => next.specialist = Some(reason),
                    _ => next.internal |= attribute == "internal",
                }
            } else if let Some((keyword @ ("kind" | "flow" | "type" | "fields" | "fn" | "const"), rest)) =
                line.split_once(' ')
            {
                let internal = next.internal || matches!(keyword, "fn" | "const");
                let name = rest.split(['(', '<', ' ', ':']).next().unwrap_or_default();
                index.insert(name, Declared { keyword, path, internal, ..std::mem::take(&mut next) });
            }
        }
    }
    index
});

pub(crate) fn declared(name: &str) -> Option<&'static Declared> {
    INDEX.get(name)
}

pub(crate) fn all() -> impl Iterator<Item = (&'static str, &'static Declared)> {
    INDEX.iter().map(|(name, item)| (*name, item))
}

/// Whether a path is that of a file of the standard library.
pub fn owns(path: &str) -> bool {
    path.starts_with("<std>/")
}

pub(crate) fn source(path: &str) -> Option<&'static str> {
    STANDARD_LIBRARY.iter().find(|(known, _)| *known == path).map(|(_, text)| *text)
}

pub(crate) fn path_of(name: &str) -> Option<&'static str> {
    INDEX.get(name).map(|item| item.path)
}

pub(crate) fn keyword_of(name: &str) -> Option<&'static str> {
    INDEX.get(name).filter(|item| !item.internal).map(|item| item.keyword)
}

/// The names declared with one of `keywords`, in source order.
pub(crate) fn names(keywords: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    INDEX.iter().filter(|(_, item)| !item.internal && keywords.contains(&item.keyword)).map(|(name, _)| *name)
}

/// Each name that only the standard library sees, with its keyword.
pub(crate) fn internal_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    INDEX.iter().filter(|(_, item)| item.internal).map(|(name, item)| (*name, item.keyword))
}

pub(crate) fn key(name: &str) -> Key {
    [MODULE, "#", name].concat().into()
}

pub(crate) fn named(name: &str) -> Type {
    Type::Named(key(name))
}
