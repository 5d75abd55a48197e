//! A folder of flows on disk: its source files, and its `flow.project`, which holds the name by which its flows are
//! told from others in a store or on a cluster.

mod files;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use flow_ir::Program;
use serde_json::{Value as Json, json};

pub use crate::files::{compiler, read, read_or_list, reason};

pub const FILE_NAME: &str = "flow.project";
const VERSION: u64 = 1;
const MAX_NAME_BYTES: usize = 64;

/// Gives a program that needs a project, and has none, that of the folder of `file`. A folder with no `flow.project`
/// gets one, whose path is returned.
pub fn identify(program: &mut Program, file: &Path) -> Result<Option<PathBuf>, String> {
    if program.project.is_some() || !program.needs_project() {
        return Ok(None);
    }
    let (name, created) = match stored_name(file)? {
        Some(name) => (name, None),
        None => {
            let (name, path) = (name_by_path(&folder_of(file)), file.with_file_name(FILE_NAME));
            // Where it cannot be written, the same path gives the same name next time.
            let created = create(&path, &name).is_ok().then_some(path);
            (name, created)
        }
    };
    program.project = Some(name.into());
    Ok(created)
}

/// The name in the `flow.project` beside `file`.
pub fn stored_name(file: &Path) -> Result<Option<String>, String> {
    let path = file.with_file_name(FILE_NAME);
    let problem = |problem: &str| format!("{}: {problem}", path.display());
    if path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(None);
    }
    let text = read(&path).map_err(|reason| problem(&reason))?;
    // Another process has just created it.
    if text.is_empty() {
        return Ok(None);
    }
    let json: Json = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    match (json["version"].as_u64(), json["name"].as_str()) {
        (Some(VERSION), Some(name)) => check_name(name).map(|()| Some(name.to_owned())).map_err(|it| problem(&it)),
        (Some(version), _) if version > VERSION => {
            Err(problem(&format!("it has version {version}, and this program reads {VERSION}; upgrade Flow")))
        }
        _ => Err(problem(r#"it is not like { "version": 1, "name": "shop" }"#)),
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!("a project's name has 1 to {MAX_NAME_BYTES} ASCII letters, digits, `-` and `_`"))
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

/// The path's last part and its hash, so that replicas at one path agree.
pub fn name_by_path(path: &Path) -> String {
    let last = path.file_name().unwrap_or_default().to_string_lossy();
    let last: String = last.chars().filter(|character| is_allowed(*character)).take(32).collect();
    let hash = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
    format!("{}-{}", if last.is_empty() { "project" } else { &last }, &hash[..8])
}

/// Absolute. Links are kept where they can be, since one such as `current` outlasts the release that it points to.
pub fn folder_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let folder = file.parent().unwrap_or(&file);
    let climbs = folder.components().any(|part| part == Component::ParentDir);
    climbs.then(|| folder.canonicalize().ok()).flatten().unwrap_or_else(|| folder.to_owned())
}

fn create(path: &Path, name: &str) -> io::Result<()> {
    File::create_new(path)?.write_all(format!("{:#}\n", json!({ "version": VERSION, "name": name })).as_bytes())
}
