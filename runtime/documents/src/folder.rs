//! The documents that a folder stands for.

use std::io;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::Format;

/// Every document under `folder` that is not hidden, in the order of their paths. Each comes with the parts of a name
/// that begins with the folder's own, such as `docs/api/index.md`, and so is the same wherever the folder is.
pub fn documents_in(folder: &Path) -> io::Result<Vec<(PathBuf, Vec<String>)>> {
    let own_name = match folder.file_name() {
        Some(name) => Some(name.to_owned()),
        None => folder.canonicalize()?.file_name().map(ToOwned::to_owned),
    };
    // Ignore files do not count: a folder of documents is often kept out of git.
    let walk = WalkBuilder::new(folder).standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build();
    let mut documents = Vec::new();
    for entry in walk {
        let entry = entry.map_err(io::Error::other)?;
        if Format::of(&entry.file_name().to_string_lossy()).is_some() && entry.path().is_file() {
            let within = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
            let parts = own_name.as_deref().into_iter().chain(within);
            let parts = parts.map(|part| part.to_string_lossy().into_owned()).collect();
            documents.push((entry.into_path(), parts));
        }
    }
    Ok(documents)
}
