//! Flow's compiler: names, types, graphs and lowering to IR, as salsa queries. It does no I/O: a [`Host`] reads files.

mod check;
mod cost;
mod db;
mod diagnostic;
mod guardrails;
mod habits;
pub mod ide;
mod known;
mod lang_items;
mod link;
mod lock;
mod logic;
mod order;
pub mod reference;
mod report;
mod resolve;
pub mod schema;
mod stdlib;
mod types;

use std::sync::Arc;

pub use flow_grammar::{LineIndex, Span};
use flow_ir::{Name, Program, Suite};

pub use cost::{Attempts, Bound, Cost};
use db::Db;
pub use db::{Compiler, Contents, Host, beside};
pub use diagnostic::suggest::nearest;
pub use diagnostic::{Code, Diagnostic, Fix, Location, Severity, Style};
pub use lang_items::LangItem;
pub use lock::{LOCK_FILE, LOCK_VERSION, Lock, LockError, LockedApi, database_key};
pub use stdlib::{STANDARD_LIBRARY, owns as is_standard};

impl Compiler {
    /// The errors and warnings of one file, in source order.
    pub fn diagnostics(&self, path: &str) -> &[Diagnostic] {
        report::diagnostics(self, self.file(path))
    }

    /// The file, and then every readable file that it imports, directly or not.
    pub fn with_imports(&self, path: &str) -> Vec<Arc<str>> {
        resolve::imports::reachable(self, self.file(path)).iter().map(|(file, _)| file.path(self).clone()).collect()
    }

    pub fn lines(&self, path: &str) -> &LineIndex {
        resolve::line_index(self, self.file(path))
    }

    /// Whether the file and all that it imports are free of errors.
    pub fn checks(&self, path: &str) -> bool {
        let files = resolve::imports::reachable(self, self.file(path));
        !files.iter().flat_map(|(file, _)| report::diagnostics(self, *file)).any(Diagnostic::is_error)
    }

    /// The file's flows and all that they use, if it checks.
    pub fn program(&self, path: &str) -> Option<Program> {
        self.checks(path).then(|| link::link(self, self.file(path), false).program)
    }

    /// The file's tests, with a program of everything in the file, if it checks.
    pub fn suite(&self, path: &str) -> Option<Suite> {
        self.checks(path).then(|| link::link(self, self.file(path), true))
    }

    /// As [`Compiler::suite`]'s program, for a file that may have errors. Parts with errors are `null` in it.
    pub fn partial_program(&self, path: &str) -> Program {
        link::link(self, self.file(path), true).program
    }

    /// The file's text with every safe fix applied, if it has any. Of two that overlap, only the first is.
    pub fn with_safe_fixes(&self, path: &str) -> Option<String> {
        let mut edits: Vec<&(Span, String)> = Vec::new();
        for fix in self.diagnostics(path).iter().filter_map(|diagnostic| diagnostic.fixes.iter().find(|fix| fix.safe)) {
            if fix.edits.iter().all(|(span, _)| edits.last().is_none_or(|(last, _)| last.end <= span.start)) {
                edits.extend(&fix.edits);
            }
        }
        let text = self.contents(path).as_deref().ok().filter(|_| !edits.is_empty())?;
        Some(diagnostic::apply(text, edits))
    }

    /// The worst case of each flow in the file, in source order.
    pub fn costs(&self, path: &str) -> Vec<(Name, Cost)> {
        self.costs_counting(path, Attempts::Answered)
    }

    pub fn costs_counting(&self, path: &str, attempts: Attempts) -> Vec<(Name, Cost)> {
        let items = resolve::all_items(self, self.file(path));
        items.filter_map(|(item, _)| Some((item.name(self).clone(), cost::of_flow(self, item, attempts)?))).collect()
    }
}

/// Compiles one text that imports nothing. The error holds its diagnostics, rendered.
pub fn compile_source(text: &str) -> Result<Program, String> {
    const PATH: &str = "main.flow";
    let text: Arc<str> = text.into();
    let compiler =
        Compiler::new(move |path: &str| if path == PATH { Ok(text.clone()) } else { Err("no such file".to_owned()) });
    let render = |diagnostic| compiler.render(PATH, diagnostic, Style::PLAIN, &str::to_owned);
    compiler.program(PATH).ok_or_else(|| compiler.diagnostics(PATH).iter().map(render).collect())
}
