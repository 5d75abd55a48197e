//! The structure of the crate. That each declaration has its function, with the same fields, is the build's to check.

#![allow(clippy::disallowed_methods, reason = "these tests read the source")]

use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// In the order of `lib.rs`.
fn families() -> Vec<&'static str> {
    let modules = include_str!("../src/lib.rs").lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    modules.filter(|name| *name != "declared").collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match path.is_dir() {
        true => read_dir(path).unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect(),
        false => vec![path.to_owned()],
    }
}

#[test]
fn a_family_imports_only_those_before_it() {
    let families = families();
    let paths = Regex::new(r"\b(?:crate|super::super)::(\w+|\{[^;]*)").unwrap();
    let heads = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    for (index, family) in families.iter().enumerate() {
        for file in files(&Path::new(ROOT).join("src").join(family)) {
            for path in paths.captures_iter(&read_to_string(&file).unwrap()) {
                for head in heads.captures_iter(&path[1]) {
                    assert!(!families[index + 1..].contains(&&head[1]), "{} imports `{}`", file.display(), &head[1]);
                }
            }
        }
    }
}

#[test]
fn each_family_is_named_like_a_file_of_the_standard_library() {
    for family in families() {
        assert!(Path::new(ROOT).join(format!("../../compiler/std/{family}.flow")).exists(), "{family}");
    }
}

#[test]
fn the_core_imports_no_family() {
    assert!(!include_str!("../../machine/Cargo.toml").contains("flow-kinds"));
}
