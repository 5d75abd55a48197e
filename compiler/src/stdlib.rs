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
pub const STANDARD_LIBRARY: &[(&str, &str)] = sources!("control", "models", "agents");

/// From each name to its keyword and its file. Items start their lines, so no parser is needed.
static INDEX: LazyLock<IndexMap<&str, (&str, &str)>> = LazyLock::new(|| {
    let declared = |line: &'static str| {
        let (keyword, rest) = line.split_once(' ')?;
        let name = rest.split(['(', '<', ' ']).next()?;
        matches!(keyword, "kind" | "flow" | "type" | "fields").then_some((name, keyword))
    };
    let in_file = |(path, text): &(&'static str, &'static str)| {
        let path = *path;
        text.lines().filter_map(declared).map(move |(name, keyword)| (name, (keyword, path)))
    };
    STANDARD_LIBRARY.iter().flat_map(in_file).collect()
});

/// Whether a path is that of a file of the standard library.
pub fn owns(path: &str) -> bool {
    path.starts_with("<std>/")
}

pub(crate) fn source(path: &str) -> Option<&'static str> {
    STANDARD_LIBRARY.iter().find(|(known, _)| *known == path).map(|(_, text)| *text)
}

pub(crate) fn path_of(name: &str) -> Option<&'static str> {
    INDEX.get(name).map(|(_, path)| *path)
}

pub(crate) fn keyword_of(name: &str) -> Option<&'static str> {
    INDEX.get(name).map(|(keyword, _)| *keyword)
}

/// The names declared with one of `keywords`, in source order.
pub(crate) fn names(keywords: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    INDEX.iter().filter(|(_, (keyword, _))| keywords.contains(keyword)).map(|(name, _)| *name)
}

pub(crate) fn key(name: &str) -> Key {
    format!("{MODULE}#{name}").into()
}

pub(crate) fn named(name: &str) -> Type {
    Type::Named(key(name))
}
