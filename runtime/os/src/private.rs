//! Files and folders that hold users' data, and so are their owner's alone.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Mutex;

use crate::locked;

/// What Flow keeps in its home, as the lines of a `.gitignore`.
const OWN_FILES: &str = "/.gitignore\n/journal.*\n/memory.sqlite*\n/files/v1/\n/logins/\n/owners/\n/schedules/\n";
/// What SQLite adds to a database's name for each of its files.
const DATABASE_SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

/// Makes Flow's home if it is missing, keeps what it holds out of git, and closes whatever in it is open to others.
/// A folder that exists keeps its own mode, since it may have other uses.
pub fn claim_home(home: &Path) -> io::Result<()> {
    let is_flows_alone = !home.is_dir() || home.ends_with(".flow");
    create_folder(home)?;
    // A home that cannot be written can still be read.
    if let Ok(mut file) = file_options().write(true).create_new(true).open(home.join(".gitignore")) {
        let rules = if is_flows_alone { "*\n" } else { OWN_FILES };
        if file.write_all(rules.as_bytes()).is_err() {
            drop(fs::remove_file(home.join(".gitignore")));
        }
    }
    ["journal.db", "memory.sqlite"].iter().for_each(|name| restrict_database(&home.join(name)));
    restrict(&home.join("files").join("v1"));
    Ok(())
}

/// With its missing parents.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path)
}

/// For opening a file that may have to be made.
pub fn file_options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes an empty file for SQLite, unless there is one. SQLite gives its log and its index the mode of that file.
pub fn create_database(path: &Path) -> io::Result<()> {
    // Closing a file drops this process's locks on it, so no other thread may have it in SQLite by then.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = locked(&ONE_AT_A_TIME);
    match file_options().write(true).create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub fn restrict_database(path: &Path) {
    // SQLite keeps the other files beside the target of a link.
    let Ok(path) = path.canonicalize() else { return };
    for suffix in DATABASE_SUFFIXES {
        let mut name = path.clone().into_os_string();
        name.push(suffix);
        restrict(Path::new(&name));
    }
}

/// Closes a file or a folder to all but its owner. One that is missing, or is another's, stays as it is.
pub fn restrict(path: &Path) {
    withdraw(path, 0o077);
}

/// Closes a folder to those who cannot write in `shared`, which several users may have been given on purpose.
pub fn restrict_to_writers(path: &Path, shared: &Path) {
    let write_bits = mode_of(shared).unwrap_or(0) & 0o022;
    withdraw(path, [0o070, 0o007].into_iter().filter(|class| class & write_bits == 0).sum());
}

/// `None` for a terminal, a pipe or a device too.
#[cfg(unix)]
fn mode_of(path: &Path) -> Option<u32> {
    let found = path.metadata().ok().filter(|found| found.is_file() || found.is_dir())?;
    Some(std::os::unix::fs::MetadataExt::mode(&found))
}

#[cfg(unix)]
fn withdraw(path: &Path, rights: u32) {
    if let Some(mode) = mode_of(path).filter(|mode| mode & rights != 0) {
        drop(fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode & !rights)));
    }
}

#[cfg(not(unix))]
fn mode_of(_: &Path) -> Option<u32> {
    None
}

#[cfg(not(unix))]
fn withdraw(_: &Path, _: u32) {}
