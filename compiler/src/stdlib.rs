//! The standard library's source. A file of it is parsed only when one of its names is used.

use std::sync::LazyLock;

use flow_ir::{Key, Type};
use indexmap::IndexMap;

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
    "stores",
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
    "schedules"
);

struct Declared {
    keyword: &'static str,
    path: &'static str,
    /// Only the standard library sees it: a function, a constant, or an item marked `@internal`.
    internal: bool,
}

/// Items start their lines, so no parser is needed.
static INDEX: LazyLock<IndexMap<&str, Declared>> = LazyLock::new(|| {
    let mut index = IndexMap::new();
    for (path, text) in STANDARD_LIBRARY {
        let mut previous = "";
        for line in text.lines() {
            if let Some((keyword @ ("kind" | "flow" | "type" | "fields" | "fn" | "const"), rest)) = line.split_once(' ')
            {
                let internal = previous == "@internal" || matches!(keyword, "fn" | "const");
                let name = rest.split(['(', '<', ' ', ':']).next().unwrap_or_default();
                index.insert(name, Declared { keyword, path, internal });
            }
            previous = line;
        }
    }
    index
});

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
    format!("{MODULE}#{name}").into()
}

pub(crate) fn named(name: &str) -> Type {
    Type::Named(key(name))
}
