//! Prints diagnostics, for people and for tools.

use std::sync::Arc;

use flow_compiler::{Code, Compiler, Diagnostic, Location, Span, Style};
use serde_json::{Value as Json, json};

use crate::exit::{self, Done};

/// More than anyone reads. The other formats print all.
const MAX_SHOWN: usize = 200;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// With source excerpts, on stderr
    Human,
    /// One JSON object a line
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

pub fn all<'c>(compiler: &'c Compiler, paths: &'c [Arc<str>]) -> impl Iterator<Item = (&'c str, &'c Diagnostic)> {
    paths.iter().flat_map(|path| compiler.diagnostics(path).iter().map(move |diagnostic| (&**path, diagnostic)))
}

pub fn print(format: Format, compiler: &Compiler, paths: &[Arc<str>]) -> Done {
    let mut found = all(compiler, paths);
    match format {
        Format::Human => {
            print_human(compiler, paths, &str::to_owned);
            Ok(())
        }
        Format::Json => found.try_for_each(|(path, diagnostic)| exit::print(to_json(compiler, path, diagnostic))),
        Format::Github => found.try_for_each(|(path, diagnostic)| exit::print(annotation(compiler, path, diagnostic))),
        Format::Sarif => exit::print(format_args!("{:#}", sarif(compiler, found))),
    }
}

/// `shown` turns the compiler's path into the reader's.
pub fn print_human(compiler: &Compiler, paths: &[Arc<str>], shown: &dyn Fn(&str) -> String) {
    print_these(compiler, all(compiler, paths), shown);
}

pub fn print_these<'c>(
    compiler: &Compiler,
    mut found: impl Iterator<Item = (&'c str, &'c Diagnostic)>,
    shown: &dyn Fn(&str) -> String,
) {
    for (path, diagnostic) in found.by_ref().take(MAX_SHOWN) {
        let width = console::Term::stderr()
            .size_checked()
            .map_or(Style::PLAIN.width, |(_, columns)| usize::from(columns).max(60));
        exit::note(compiler.render(path, diagnostic, Style { color: console::colors_enabled_stderr(), width }, shown));
    }
    if let more @ 1.. = found.count() {
        exit::note(format!("{more} more are not shown. `flow check --format json` prints all."));
    }
}

/// The first line and column and the last, counted from 1 in characters. The end is just past the span.
fn region(compiler: &Compiler, path: &str, span: Span) -> [usize; 4] {
    let (text, lines) = (compiler.contents(path).as_deref().unwrap_or_default(), compiler.lines(path));
    let [(line, column), (end_line, end_column)] = [span.start, span.end].map(|offset| lines.position(text, offset));
    [line + 1, column + 1, end_line + 1, end_column + 1]
}

/// The related places that are in the user's files.
fn related(diagnostic: &Diagnostic) -> impl Iterator<Item = (&str, Span, &str)> {
    diagnostic.related.iter().filter_map(|(location, note)| match location {
        Location::File(path, span) if !flow_compiler::is_standard(path) => Some((&**path, *span, note.as_str())),
        _ => None,
    })
}

fn with_help(diagnostic: &Diagnostic) -> String {
    diagnostic
        .help
        .as_ref()
        .map_or_else(|| diagnostic.message.clone(), |help| format!("{}\n{help}", diagnostic.message))
}

fn to_json(compiler: &Compiler, path: &str, diagnostic: &Diagnostic) -> Json {
    let at = |path: &str, span: Span, rest: Json| {
        let [line, column, end_line, end_column] = region(compiler, path, span);
        let place =
            json!({ "file": path, "line": line, "column": column, "endLine": end_line, "endColumn": end_column });
        Json::Object([place, rest].into_iter().filter_map(|part| part.as_object().cloned()).flatten().collect())
    };
    let fixes = diagnostic.fixes.iter().map(|fix| {
        let edits: Json = fix.edits.iter().map(|(span, text)| at(path, *span, json!({ "text": text }))).collect();
        json!({ "title": fix.title, "safe": fix.safe, "edits": edits })
    });
    let rest = json!({
        "severity": diagnostic.code.severity().name(),
        "code": diagnostic.code.name(),
        "message": diagnostic.message,
        "help": diagnostic.help,
        "related": related(diagnostic).map(|(path, span, note)| at(path, span, json!({ "message": note }))).collect::<Json>(),
        "fixes": fixes.collect::<Json>(),
    });
    at(path, diagnostic.span, rest)
}

fn annotation(compiler: &Compiler, path: &str, diagnostic: &Diagnostic) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let [line, column, end_line, end_column] = region(compiler, path, diagnostic.span);
    let file = data(path).replace(':', "%3A").replace(',', "%2C");
    let (severity, code, message) =
        (diagnostic.code.severity().name(), diagnostic.code.name(), data(&with_help(diagnostic)));
    // GitHub ignores columns unless the annotation is on one line.
    let columns = if line == end_line { format!(",col={column},endColumn={end_column}") } else { String::new() };
    format!("::{severity} file={file},line={line}{columns},endLine={end_line},title={code}::{message}")
}

fn sarif<'c>(compiler: &Compiler, found: impl Iterator<Item = (&'c str, &'c Diagnostic)>) -> Json {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let location = |path: &str, span: Span| {
        let [line, column, end_line, end_column] = region(compiler, path, span);
        let uri =
            format!("{}{}", if path.starts_with('/') { "file://" } else { "" }, utf8_percent_encode(path, RESERVED));
        json!({
            "artifactLocation": { "uri": uri },
            "region": { "startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column },
        })
    };
    let rule = |code: &Code| {
        let level = json!({ "level": code.severity().name() });
        json!({ "id": code.name(), "shortDescription": { "text": code.explanation() }, "defaultConfiguration": level })
    };
    let result = |(path, diagnostic): (&str, &Diagnostic)| {
        let note = |(id, (path, span, note))| json!({ "id": id, "physicalLocation": location(path, span), "message": { "text": note } });
        json!({
            "ruleId": diagnostic.code.name(),
            "level": diagnostic.code.severity().name(),
            "message": { "text": with_help(diagnostic) },
            "locations": [{ "physicalLocation": location(path, diagnostic.span) }],
            "relatedLocations": related(diagnostic).enumerate().map(note).collect::<Json>(),
        })
    };
    let driver = json!({ "name": "flow", "version": env!("CARGO_PKG_VERSION"), "rules": Code::ALL.iter().map(rule).collect::<Json>() });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": found.map(result).collect::<Json>() }],
    })
}
