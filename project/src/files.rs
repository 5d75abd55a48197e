//! Reading source files for the compiler, which does no I/O itself.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use flow_compiler::{Compiler, Contents};

/// Above the compiler's limit on a source file, which it reports itself, and room for a large lock or IR.
const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;

/// Why a file cannot be read, as the end of a sentence.
pub fn reason(error: &std::io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "there is no such file".to_owned(),
        ErrorKind::InvalidData => "it is not UTF-8 text".to_owned(),
        _ => error.to_string(),
    }
}

pub fn read(path: &Path) -> Contents {
    // Opening a pipe or reading a device could take for ever.
    let metadata = path.metadata().map_err(|error| reason(&error))?;
    if !metadata.is_file() {
        return Err("it is not a file".to_owned());
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let mut text = String::with_capacity(metadata.len() as usize);
    File::open(path).and_then(|mut file| file.read_to_string(&mut text)).map_err(|error| reason(&error))?;
    Ok(text.into())
}

/// As the compiler's [`Host`](flow_compiler::Host) does.
pub fn read_or_list(path: &Path) -> Contents {
    match path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        true => list(path).map_err(|error| reason(&error)),
        false => read(path),
    }
}

fn list(folder: &Path) -> std::io::Result<std::sync::Arc<str>> {
    let mut lines = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let kind = entry.file_type()?;
        match entry.file_name().to_str().filter(|name| !name.contains(['\n', '\r'])) {
            Some(name) if kind.is_dir() => lines.push(format!("{name}/")),
            Some(name) if kind.is_file() => lines.push(name.to_owned()),
            _ => {}
        }
    }
    lines.sort();
    Ok(lines.join("\n").into())
}

/// A compiler for the files under `root`.
pub fn compiler(root: &Path) -> Compiler {
    let root = root.to_owned();
    Compiler::new(move |path: &str| read_or_list(&root.join(path)))
}
