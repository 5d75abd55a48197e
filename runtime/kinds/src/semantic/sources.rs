//! The `source` under which `ingest` keeps each file: its name, unless a file from another place has that.

use std::collections::{HashMap, HashSet};

use flow_ir::Origin;

use crate::declared::*;

/// What is stored of a document.
pub(super) struct Document {
    pub digest: String,
    pub origin: Option<Origin>,
}

/// The file's name, then that with one and with two more of its folders, and last its whole path.
pub(super) fn candidates(file: &FileRef) -> Vec<String> {
    let mut names = vec![file.name.clone()];
    if let Some(origin) = &file.origin {
        let parts = Vec::from_iter(origin.absolute.split('/'));
        let own = file.name.split('/').count();
        let lengths =
            [own + 1, own + 2, parts.len()].into_iter().filter(|length| (own + 1..=parts.len()).contains(length));
        names.extend(lengths.map(|length| parts[parts.len() - length..].join("/")));
        names.dedup();
    }
    names
}

/// The files, each named by its source. With `prune`, no document from elsewhere is to stay, so none is in the way.
pub(super) fn assign(
    files: &[&FileRef],
    stored: &HashMap<String, Document>,
    digest: impl Fn(&FileRef) -> String,
    prune: bool,
) -> Vec<FileRef> {
    let mut taken: HashSet<String> = files.iter().map(|file| file.name.clone()).collect();
    let name = |file: &&FileRef| {
        let mut names = candidates(file);
        names.retain(|name| *name == file.name || !taken.contains(name));
        let is_from_here = |name: &&String| Some(stored.get(*name)?.origin.as_ref()?.is_same(file.origin.as_ref()?));
        let is_own = |name: &&String| is_from_here(name) == Some(true);
        let is_copy = |name: &&String| stored.get(*name).is_some_and(|document| document.digest == digest(file));
        // An upload has no origin, so nothing tells it from an edited version.
        let is_free = |name: &&String| {
            prune || **name == file.name && is_from_here(name).is_none() || !stored.contains_key(*name)
        };
        let found = names.iter().find(is_own).or(names.iter().find(is_copy)).or(names.iter().find(is_free));
        let name = found.or(names.last()).unwrap_or(&file.name).clone();
        taken.insert(name.clone());
        FileRef { name, ..(*file).clone() }
    };
    files.iter().map(name).collect()
}
