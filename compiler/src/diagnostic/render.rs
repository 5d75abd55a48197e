//! Renders a diagnostic for a person, with miette.

use std::fmt;

use flow_grammar::{LineIndex, Span};
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteSpanContents, SourceCode, SourceSpan};

use super::{Diagnostic, Location, Severity};
use crate::db::{Compiler, Db};
use crate::resolve::line_index;

/// Of a longer line, only the part around a label is shown.
const MAX_SHOWN_BYTES: usize = 240;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub color: bool,
    pub width: usize,
}

impl Style {
    pub const PLAIN: Style = Style { color: false, width: 100 };
}

impl Compiler {
    /// `diagnostic` belongs to the file at `path`. `shown` turns a path into what the reader should see.
    pub fn render(&self, path: &str, diagnostic: &Diagnostic, style: Style, shown: &dyn Fn(&str) -> String) -> String {
        let excerpt = |path: &str| Excerpt {
            name: shown(path),
            text: self.contents(path).as_deref().unwrap_or_default(),
            lines: line_index(self, self.file(path)),
        };
        let source = excerpt(path);
        let mut labels =
            vec![LabeledSpan::new_primary_with_span(diagnostic.label.clone(), source.clip(diagnostic.span))];
        let mut notes = Vec::new();
        for (location, note) in &diagnostic.related {
            match location {
                Location::File(other, span) if **other == *path => {
                    labels.push(LabeledSpan::new_with_span(Some(note.clone()), source.clip(*span)));
                }
                Location::File(other, _) if crate::stdlib::owns(other) => notes.push(format!("{note}.")),
                Location::File(other, span) => {
                    let line = excerpt(other).lines.line_of(span.start) + 1;
                    notes.push(format!("{note} ({}:{line}).", shown(other)));
                }
                Location::Here(_) | Location::Item(..) => {}
            }
        }
        let help = notes.into_iter().chain(diagnostic.help.clone()).collect::<Vec<_>>().join("\n");
        let theme = if style.color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler = GraphicalReportHandler::new_themed(theme).with_width(style.width).with_context_lines(0);
        let mut rendered = String::new();
        let report = Report { diagnostic, source, labels, help };
        match handler.with_links(false).with_break_words(false).render_report(&mut rendered, &report) {
            Ok(()) => rendered,
            Err(fmt::Error) => format!("{}: {report}\n", report.source.name),
        }
    }
}

/// Finds lines through the index, where miette's own source would scan the file for each label.
#[derive(Debug)]
struct Excerpt<'a> {
    name: String,
    text: &'a str,
    lines: &'a LineIndex,
}

impl Excerpt<'_> {
    /// A label marks only its first line.
    fn clip(&self, span: Span) -> SourceSpan {
        let line = self.lines.line(self.lines.line_of(span.start));
        let start = self.text.floor_char_boundary(span.start.max(line.start) as usize);
        let end =
            self.text.floor_char_boundary((span.end.min(line.end) as usize).clamp(start, start + MAX_SHOWN_BYTES));
        (start, self.text[start..end].trim_end().len()).into()
    }
}

impl SourceCode for Excerpt<'_> {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _before: usize,
        _after: usize,
    ) -> Result<Box<dyn miette::SpanContents<'a> + 'a>, miette::MietteError> {
        let (from, to) = (span.offset(), span.offset() + span.len());
        let (first, column) = self.lines.position(self.text, from as u32);
        let last = self.lines.line_of(to.saturating_sub(1).max(from) as u32);
        let start = (self.lines.line(first).start as usize).max(from.saturating_sub(MAX_SHOWN_BYTES));
        let end = (self.lines.line(last).end as usize).min(to + MAX_SHOWN_BYTES);
        let (start, end) = (self.text.floor_char_boundary(start), self.text.floor_char_boundary(end));
        let data = self.text.as_bytes().get(start..end).ok_or(miette::MietteError::OutOfBounds)?;
        let shown = (start, data.len()).into();
        Ok(Box::new(MietteSpanContents::new_named(self.name.clone(), data, shown, first, column, last - first + 1)))
    }
}

#[derive(Debug)]
struct Report<'a> {
    diagnostic: &'a Diagnostic,
    source: Excerpt<'a>,
    labels: Vec<LabeledSpan>,
    help: String,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.diagnostic.message)
    }
}

impl std::error::Error for Report<'_> {}

impl miette::Diagnostic for Report<'_> {
    fn code<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        let code = self.diagnostic.code;
        Some(Box::new(format!("{}[{}]", code.severity().name(), code.name())))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.diagnostic.code.severity() {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        })
    }

    fn help<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        (!self.help.is_empty()).then(|| Box::new(&self.help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.source)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}
