//! The standard library's source as read-only files in the user's cache, so that any editor can open it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use flow_compiler::STANDARD_LIBRARY;

/// Named after the text, so that two versions of Flow never share one.
static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let set = |name| std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = set("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    let mut hasher = DefaultHasher::new();
    STANDARD_LIBRARY.hash(&mut hasher);
    Some(cache.join("flow").join(format!("std-{:016x}", hasher.finish())))
});

fn place_of(path: &str) -> Option<PathBuf> {
    Some(FOLDER.as_ref()?.join(Path::new(path).file_name()?))
}

/// The compiler's path for a file in the cache.
pub fn path_of(file: &Path) -> Option<&'static str> {
    STANDARD_LIBRARY.iter().map(|(path, _)| *path).find(|path| place_of(path).is_some_and(|own| own == file))
}

/// The file for one of the compiler's paths, written if it is not there yet.
pub fn file_of(path: &str) -> Option<PathBuf> {
    let (_, text) = STANDARD_LIBRARY.iter().find(|(own, _)| *own == path)?;
    let file = place_of(path)?;
    if !file.exists() {
        write(&file, text).map_err(|error| writeln!(io::stderr(), "cannot write {}: {error}", file.display())).ok()?;
    }
    Some(file)
}

fn write(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(text.as_bytes())?;
    let mut permissions = new.as_file().metadata()?.permissions();
    permissions.set_readonly(true);
    new.as_file().set_permissions(permissions)?;
    new.persist(file).map(drop).map_err(|error| error.error)
}
