//! Finding source files, compiling them and writing them.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use flow_compiler::{Compiler, beside};
use flow_ir::{Key, Program};
use flow_project::{read, read_or_list, reason};

use crate::diagnostics;
use crate::exit::Stop;

/// A path as the compiler spells it.
pub fn name_of(path: &Path) -> String {
    beside("", &path.to_string_lossy())
}

fn require_readable(path: &Path) -> Result<(), Stop> {
    let opened =
        path.metadata().and_then(|metadata| if metadata.is_file() { File::open(path).map(drop) } else { Ok(()) });
    opened.map_err(|error| Stop::Usage(format!("cannot read {}: {}", path.display(), reason(&error))))
}

/// The files named, and the `.flow` files in the folders named, sorted. With no path, the working directory is meant.
/// A folder's hidden and ignored files are passed over, as are the `*.js.flow` files of JavaScript projects.
pub fn flow_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Stop> {
    let here = [PathBuf::from(".")];
    let paths = if paths.is_empty() { &here } else { paths };
    let mut found = Vec::new();
    for path in paths {
        require_readable(path)?;
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let walk = ignore::WalkBuilder::new(path)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != "node_modules")
            .build();
        for entry in walk {
            let entry = entry.map_err(|error| Stop::Usage(format!("cannot read {}: {error}", path.display())))?;
            let name = entry.file_name().to_string_lossy();
            let is_javascript =
                [".js.flow", ".mjs.flow", ".cjs.flow", ".jsx.flow"].iter().any(|end| name.ends_with(end));
            if name.ends_with(".flow") && !is_javascript && entry.path().is_file() {
                found.push(entry.path().strip_prefix("./").unwrap_or(entry.path()).to_owned());
            }
        }
    }
    found.sort();
    found.dedup();
    if found.is_empty() {
        let places: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        return Err(Stop::Usage(format!("there are no .flow files in {}", places.join(", "))));
    }
    Ok(found)
}

/// Compiles with the file's own folder as the root, so that the IR does not depend on where it is or is compiled from.
pub fn compile<T>(
    path: &Path,
    link: fn(&Compiler, &str) -> Option<T>,
    reading: impl Fn(&Path) + Send + Sync + 'static,
) -> Result<T, Stop> {
    require_readable(path)?;
    let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), path.is_dir()) else {
        return Err(Stop::Usage(format!("{} is a folder; name a .flow file in it", path.display())));
    };
    let (root, name) = (folder.to_owned(), name.to_string_lossy());
    let compiler = Compiler::new(move |path: &str| {
        reading(&root.join(path));
        read_or_list(&root.join(path))
    });
    diagnostics::print_human(&compiler, &compiler.with_imports(&name), &|shown| name_of(&folder.join(shown)));
    link(&compiler, &name).ok_or(Stop::Reported)
}

/// From a `.flow` file, whose diagnostics are printed, or from compiled IR.
/// `reading` is told of each file that it depends on, just before it is read.
pub fn load_program(path: &Path, reading: impl Fn(&Path) + Send + Sync + 'static) -> Result<Program, Stop> {
    reading(path);
    let may_be_ir = path.extension().is_none_or(|end| end != "flow") && !path.is_dir();
    let text = may_be_ir.then(|| read(path)).transpose();
    let text = text.map_err(|reason| Stop::Usage(format!("cannot read {}: {reason}", path.display())))?;
    match text.filter(|text| text.trim_start_matches('\u{feff}').trim_start().starts_with('{')) {
        Some(ir) => Program::from_json(&ir).map_err(|error| Stop::Usage(format!("{}: {error}", path.display()))),
        None => compile(path, Compiler::program, reading),
    }
}

/// Writes a whole file or leaves the old one, whatever happens meanwhile. A link is followed and permissions are kept.
pub fn replace(path: &Path, text: &str) -> Result<(), Stop> {
    let write = || {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let Some(old) = target.metadata().ok().filter(|old| old.is_file()) else {
            return std::fs::write(&target, text);
        };
        File::options().append(true).open(&target)?;
        let mut new = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(Path::new(".")))?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(old.permissions())?;
        new.persist(&target).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Stop::Usage(format!("cannot write {}: {error}", path.display())))
}

pub fn choose_flow(program: &Program, wanted: Option<&str>) -> Result<Key, Stop> {
    let no_main = |_| format!("there is no `main`, so choose with --flow: {}", program.entry_names());
    let flow = match (wanted, &program.entries[..]) {
        (_, []) => Err("this file has no flow to run".to_owned()),
        (Some(name), _) => program.entry(name),
        (None, [only]) => Ok(only),
        (None, _) => program.entry("main").map_err(no_main),
    };
    flow.cloned().map_err(Stop::Usage)
}
