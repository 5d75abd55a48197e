//! Diagnostics as values. Each message is written beside the check that gives it.

mod codes;
mod render;
pub(crate) mod suggest;

use std::sync::Arc;

use flow_grammar::{Span, SyntaxError};
use flow_ir::{Key, Name};

pub use codes::{Code, Severity};
pub use render::Style;

/// From [`crate::Compiler::diagnostics`], spans are bytes of the file. Inside the compiler they count from the item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub code: Code,
    pub span: Span,
    pub message: String,
    /// A few words under the span.
    pub label: Option<String>,
    pub related: Vec<(Location, String)>,
    pub help: Option<String>,
    /// The likeliest first.
    pub fixes: Vec<Fix>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In the item being checked.
    Here(Span),
    /// Another item's name, or a member of it. It holds no position, so moving that item re-checks nothing.
    Item(Key, Option<Name>),
    /// The only form that leaves the compiler.
    File(Arc<str>, Span),
}

/// The member of a [`Location::Item`] that stands for a flow's result type.
pub(crate) const RESULT: &str = "->";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<(Span, String)>,
    /// It can only be what the author meant, so it may be applied unseen.
    pub safe: bool,
}

impl Fix {
    /// The text of its file once the fix is made.
    pub fn applied_to(&self, text: &str) -> String {
        apply(text, self.edits.iter().collect())
    }
}

/// Makes edits that do not overlap.
pub(crate) fn apply(text: &str, mut edits: Vec<&(Span, String)>) -> String {
    edits.sort_by_key(|(span, _)| *span);
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, new) in edits {
        edited.extend([text.get(copied..span.start as usize).unwrap_or_default(), new]);
        copied = span.end as usize;
    }
    edited + text.get(copied..).unwrap_or_default()
}

impl Code {
    /// A diagnostic with this code.
    pub(crate) fn at(self, span: Span, message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        Diagnostic { code: self, span, message, label: None, related: Vec::new(), help: None, fixes: Vec::new() }
    }
}

impl Diagnostic {
    pub(crate) fn label(self, label: impl Into<String>) -> Diagnostic {
        Diagnostic { label: Some(label.into()), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    pub(crate) fn related(mut self, location: Location, note: impl Into<String>) -> Diagnostic {
        self.related.push((location, note.into()));
        self
    }

    pub(crate) fn near(self, span: Span, note: impl Into<String>) -> Diagnostic {
        self.related(Location::Here(span), note)
    }

    pub(crate) fn fix(mut self, title: impl Into<String>, edits: Vec<(Span, String)>) -> Diagnostic {
        self.fixes.push(Fix { title: title.into(), edits, safe: false });
        self
    }

    pub(crate) fn safe_fix(mut self, title: impl Into<String>, edits: Vec<(Span, String)>) -> Diagnostic {
        self.fixes.push(Fix { title: title.into(), edits, safe: true });
        self
    }

    /// `what` names the thing that is there twice.
    pub(crate) fn duplicate(code: Code, what: String, first: Span, second: Span) -> Diagnostic {
        let help = if code == Code::DuplicateName { "Rename one of them." } else { "Remove one of them." };
        code.at(second, format!("{what} twice")).label("again here").near(first, "first here").help(help)
    }

    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }
}

impl From<&SyntaxError> for Diagnostic {
    fn from(error: &SyntaxError) -> Diagnostic {
        Diagnostic { help: error.help.clone(), ..Code::Syntax.at(error.span, &error.message) }
    }
}
