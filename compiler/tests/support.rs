use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_compiler::{Compiler, Contents, Style};

pub const MAIN: &str = "main.flow";

pub fn host(files: &[(&str, &str)]) -> impl Fn(&str) -> Contents + use<> {
    let files: HashMap<String, Arc<str>> =
        files.iter().map(|(path, text)| (path.to_string(), (*text).into())).collect();
    move |path: &str| files.get(path).cloned().ok_or("there is no such file".to_owned())
}

pub fn compiler(text: &str) -> Compiler {
    Compiler::new(host(&[(MAIN, text)]))
}

pub fn rendered(compiler: &Compiler, path: &str) -> String {
    compiler
        .diagnostics(path)
        .iter()
        .map(|found| compiler.render(path, found, Style::PLAIN, &str::to_owned) + "\n")
        .collect()
}

/// The line and the code of each diagnostic.
pub fn found(compiler: &Compiler, path: &str) -> Vec<(usize, String)> {
    let line = |offset| compiler.lines(path).line_of(offset) + 1;
    compiler.diagnostics(path).iter().map(|found| (line(found.span.start), found.code.name().to_owned())).collect()
}

/// The difference between the file's `//~` marks and its diagnostics. A warning needs a mark only if `strict`.
pub fn against_marks(compiler: &Compiler, path: &str, strict: bool) -> Result<(), String> {
    let text = compiler.contents(path).clone().unwrap();
    let codes = |(index, line): (usize, &str)| {
        let codes = line.split_once("//~").map_or("", |(_, codes)| codes);
        codes.split_whitespace().map(|code| (index + 1, code.to_owned())).collect::<Vec<_>>()
    };
    let mut marked: Vec<_> = text.lines().enumerate().flat_map(codes).collect();
    let mut found = found(compiler, path);
    let mut is_error = compiler.diagnostics(path).iter().map(|found| found.is_error());
    found.retain(|found| is_error.next().unwrap() || strict || marked.contains(found));
    found.sort();
    marked.sort();
    if found == marked {
        return Ok(());
    }
    let unexpected =
        compiler.diagnostics(path).iter().zip(self::found(compiler, path)).filter(|(_, at)| !marked.contains(at));
    let unexpected: String =
        unexpected.map(|(found, _)| compiler.render(path, found, Style::PLAIN, &str::to_owned)).collect();
    let missing: Vec<_> = marked.iter().filter(|mark| !found.contains(mark)).collect();
    let repeated: Vec<_> = found.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    Err(format!("{unexpected}missing: {missing:?}, repeated: {repeated:?}"))
}

#[track_caller]
pub fn assert_marks(files: &[(&str, &str)]) {
    let compiler = Compiler::new(host(files));
    for (path, _) in files.iter().filter(|(path, _)| path.ends_with(".flow")) {
        against_marks(&compiler, path, true).unwrap_or_else(|difference| panic!("in {path}:\n{difference}"));
    }
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// The files with this extension in a folder of the repository and below it, each with its text.
pub fn files_in(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    let mut pending = vec![repository().join(folder)];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|end| end == extension) {
            found.push((path.clone(), std::fs::read_to_string(path).unwrap()));
        }
    }
    found.sort();
    assert!(!found.is_empty(), "{folder} has no .{extension} file");
    found
}
