//! Why a test failed, and how that is shown at its place in the source.

use std::ops::Range;

use flow_protocol::FlowError;
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report};
use serde_json::Value as Json;
use similar::TextDiff;

use crate::TestFile;

const MOST_LINES: usize = 80;
const MOST_LINE_CHARS: usize = 500;
const DIFF_LINE_CHARS: usize = 160;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub message: String,
    /// Bytes of the file. `None` stands for the test's name.
    pub span: Option<Range<usize>>,
    /// Values or a difference, shown as it is.
    pub detail: String,
    pub help: Option<String>,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Failure {
        Failure { message: message.into(), span: None, detail: String::new(), help: None }
    }

    /// `what` is followed by the node and the error's type, and the error's message is the detail.
    pub(crate) fn of_error(what: &str, error: &FlowError) -> Failure {
        let node = error.node.as_ref().map(|node| format!(" at `{node}`")).unwrap_or_default();
        let error_type = error.to_json()["errorType"].take();
        Failure::new(format!("{what}{node} with {}.", error_type.as_str().unwrap_or_default())).detail(&error.message)
    }

    pub(crate) fn at(self, span: &Range<usize>) -> Failure {
        Failure { span: Some(span.clone()), ..self }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Failure {
        Failure { detail: detail.into(), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Failure {
        Failure { help: Some(help.into()), ..self }
    }

    /// `test` is the span of the test's name.
    pub fn render(&self, file: &TestFile, test: &Range<usize>) -> String {
        let span = self.span.as_ref().unwrap_or(test).clone();
        let diagnostic = MietteDiagnostic::new(&self.message).with_label(LabeledSpan::underline(span));
        let source = NamedSource::new(file.path.display().to_string(), file.source.to_string());
        let report = Report::new(diagnostic).with_source_code(source);
        let theme = GraphicalTheme::unicode_nocolor();
        let handler = GraphicalReportHandler::new_themed(theme).with_context_lines(1).with_wrap_lines(false);
        let mut text = String::new();
        if handler.render_report(&mut text, report.as_ref()).is_err() {
            text = format!("  {}\n", self.message);
        }
        let mut lines = self.detail.lines();
        text.extend(lines.by_ref().take(MOST_LINES).map(|line| format!("    {}\n", shortened(line))));
        if let rest @ 1.. = lines.count() {
            text += &format!("    … and {rest} more lines\n");
        }
        text.extend(self.help.iter().map(|help| format!("  help: {help}\n")));
        text
    }
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(MOST_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

/// A unified diff of two values, each with its name.
pub(crate) fn difference(old: (&str, &Json), new: (&str, &Json)) -> String {
    let [before, after] = [old.1, new.1].map(|json| format!("{json:#}").lines().flat_map(wrap).collect::<String>());
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&before, &after);
    diff.unified_diff().header(old.0, new.0).to_string()
}

/// Breaks a long line, so that a change far into it is seen.
fn wrap(line: &str) -> Vec<String> {
    line.chars().collect::<Vec<_>>().chunks(DIFF_LINE_CHARS).map(|part| part.iter().chain(&['\n']).collect()).collect()
}
