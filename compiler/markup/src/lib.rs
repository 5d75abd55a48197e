//! Reads and writes HTML, Markdown, XML and feeds, for the functions of expressions.
//!
//! The text may be a stranger's, so whatever is not linear in the libraries is counted or limited here.

mod feed;
mod from_markdown;
mod html;
mod xml;

pub use self::feed::{Enclosure, Feed, FeedItem, parse_feed};
pub use self::from_markdown::markdown_to_html;
pub use self::html::{HtmlElement, Selector, escape_html, html_to_markdown};
pub use self::xml::{XmlElement, parse_xml};

/// An error is a message for the user.
pub type Res<T> = Result<T, String>;

/// Is told of work in the evaluator's steps, and fails to end it.
pub type Meter<'a> = &'a dyn Fn(usize) -> Res<()>;

const MAX_INPUT_BYTES: usize = 64 << 20;
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// Elements, attributes and texts.
const MAX_PARTS: usize = 2_000_000;
/// As in browsers.
const MAX_DEPTH: usize = 512;
/// Of one tag. The parsers compare each with all before it.
const MAX_ATTRIBUTES: usize = 1000;

/// Pays for reading a document, and gives it without its byte order mark.
fn admit<'t>(text: &'t str, format: &str, most: usize, meter: Meter) -> Res<&'t str> {
    if text.len() > most {
        return Err(format!("the {format} is larger than {} MiB", most >> 20));
    }
    meter(text.len() / 2).map(|()| text.trim_start_matches('\u{feff}'))
}

fn check_output(bytes: usize) -> Res<()> {
    if bytes > MAX_OUTPUT_BYTES {
        return Err(format!("the result would be larger than {} MiB", MAX_OUTPUT_BYTES >> 20));
    }
    Ok(())
}

fn too_deep(format: &str, most: usize) -> String {
    format!("the {format} is nested more than {most} deep")
}

fn too_many_parts(format: &str) -> String {
    format!("the {format} has more than {MAX_PARTS} elements, attributes and texts")
}

fn too_many_attributes() -> String {
    format!("a tag has more than {MAX_ATTRIBUTES} attributes")
}

/// Runs work that recurses once for each level of a document or part of a selector, both of which are limited.
fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(4 << 20, 8 << 20, work)
}

/// Whether a URL is relative, or has a scheme that runs nothing. Only what is known passes, so no disguise helps.
fn is_safe_url(url: &str) -> bool {
    let start = url.trim_ascii_start().split(['/', '?', '#']).next().unwrap_or_default();
    start.split_once(':').is_none_or(|(scheme, _)| {
        ["http", "https", "mailto", "tel"].iter().any(|safe| scheme.eq_ignore_ascii_case(safe))
    })
}

/// The lines of a text, which end with `\n`, `\r\n` or `\r`.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(|line| {
        let line = line.strip_suffix('\n').unwrap_or(line);
        line.strip_suffix('\r').unwrap_or(line).split('\r')
    })
}
