//! The editor's queries. Each test is a few lines of source, with `$0` where the cursor is.

mod apis;
mod completion;
mod everywhere;
mod hover;
mod navigation;
mod rename;
mod sql;
mod structure;

use std::sync::Arc;

use flow_compiler::ide::{Completion, FileSpan};
use flow_compiler::{Compiler, Span};

use crate::support::{MAIN, host};

const LOCK: &str = r#"//- flow.lock
{ "version": 1, "servers": { "main.flow#files": [
  { "name": "read_file", "description": "Reads one.", "destructive": false, "inputSchema":
    { "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] } },
  { "name": "get-size", "destructive": false, "inputSchema": { "type": "object", "properties": {} } }
] } }"#;

struct Editor {
    compiler: Compiler,
    files: Vec<Arc<str>>,
    path: String,
    offset: u32,
}

/// The source is that of `main.flow`, until a line such as `//- lib.flow` starts another file.
fn editor(source: &str) -> Editor {
    let source = format!("{MAIN}\n{source}");
    let marked: Vec<(&str, &str)> = source.split("//- ").map(|file| file.split_once('\n').unwrap()).collect();
    let (path, offset) = marked.iter().find_map(|(path, text)| Some((*path, text.find("$0")?))).unwrap_or((MAIN, 0));
    let texts: Vec<String> = marked.iter().map(|(_, text)| text.replace("$0", "")).collect();
    let files: Vec<(&str, &str)> = marked.iter().zip(&texts).map(|((path, _), text)| (*path, &**text)).collect();
    Editor {
        compiler: Compiler::new(host(&files)),
        files: files.iter().map(|(path, _)| *path).filter(|path| path.ends_with(".flow")).map(Arc::from).collect(),
        path: path.to_owned(),
        offset: offset as u32,
    }
}

impl Editor {
    fn text(&self, path: &str) -> &str {
        self.compiler.contents(path).as_ref().unwrap()
    }

    fn at(&self, span: Span) -> &str {
        &self.text(&self.path)[span.range()]
    }

    fn completions(&self) -> Vec<Completion> {
        self.compiler.completions(&self.path, self.offset, &self.files).items
    }

    /// The file, and the place's line with «» around the place.
    fn shown(&self, FileSpan { path, span }: &FileSpan) -> String {
        let (text, lines) = (self.text(path), self.compiler.lines(path));
        let line = lines.line(lines.line_of(span.start));
        let (before, after) =
            (&text[line.start as usize..span.start as usize], &text[span.end as usize..line.end as usize]);
        format!("{path}: {}«{}»{}", before.trim_start(), &text[span.range()], after.trim_end())
    }
}
