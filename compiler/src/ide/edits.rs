//! Changes to several files, which are compiled before they are offered.

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_grammar::Span;

use super::FileSpan;
use crate::db::{Compiler, Contents, Db, Host};
use crate::diagnostic::{self, Diagnostic};
use crate::resolve::parse;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub place: FileSpan,
    pub text: String,
}

impl Edit {
    pub(super) fn new(path: &str, span: Span, text: impl Into<String>) -> Edit {
        Edit { place: FileSpan { path: path.into(), span }, text: text.into() }
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Compiler {
    /// The project after `edits`. `origin` gives the path that each file has now, or `None` for one that is gone.
    pub(super) fn trial(
        &self,
        edits: &[Edit],
        origin: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Compiler {
        let mut by_file: BTreeMap<Arc<str>, Vec<(Span, String)>> = BTreeMap::new();
        for Edit { place, text } in edits {
            by_file.entry(place.path.clone()).or_default().push((place.span, text.clone()));
        }
        let apply = |(path, edits): (Arc<str>, Vec<(Span, String)>)| {
            let text = diagnostic::apply(self.contents(&path).as_deref().unwrap_or_default(), edits.iter().collect());
            (path, Arc::<str>::from(text))
        };
        let (edited, others): (BTreeMap<Arc<str>, Arc<str>>, _) =
            (by_file.into_iter().map(apply).collect(), self.snapshot());
        Compiler::new(move |path: &str| -> Contents {
            let path = origin(path).ok_or_else(|| "there is no such file".to_owned())?;
            edited.get(path.as_str()).map_or_else(|| others.read(&path), |text| Ok(text.clone()))
        })
    }

    /// `moved` is the file's path in `trial`.
    pub(super) fn refuse_new_errors(&self, file: &str, trial: &Compiler, moved: &str) -> Result<(), String> {
        let errors = |compiler: &Compiler, file: &str| -> Vec<String> {
            let errors = compiler.diagnostics(file).iter().filter(|found| found.is_error());
            errors.map(|Diagnostic { message, .. }| message.clone()).collect()
        };
        let (before, after) = (errors(self, file), errors(trial, moved));
        // A message may quote what has changed, so only a longer list shows a new error.
        match after.iter().find(|error| !before.contains(error)).or(after.last()).filter(|_| after.len() > before.len())
        {
            Some(error) => Err(format!("That would make an error in {}: {error}.", file_name(file))),
            None => Ok(()),
        }
    }

    pub(super) fn refuse_syntax_errors(&self, file: &str) -> Result<(), String> {
        let Some(error) = parse(self, self.file(file)).errors.first() else { return Ok(()) };
        let (name, line) = (file_name(file), self.lines(file).line_of(error.span.start) + 1);
        Err(format!("The syntax error on line {line} of {name} may hide something that must change. Fix it first."))
    }
}
