//! Finds the objects and lists in a reply, among its reasoning, fences and prose.

use flow_ir::Edition;
use serde_json::Value as Json;

use crate::SyntaxError;
use crate::lenient::{MAX_PARTS, parse_counting};

const THINK: &str = "<think>";
const END_THINK: &str = "</think>";
/// Each of these may cost a pass over the rest of the text.
const MAX_STRAY_BRACKETS: usize = 64;

pub(crate) struct Candidate<'a> {
    /// The answer up to it, and its own text.
    pub before: &'a str,
    pub source: &'a str,
    pub opener: char,
    pub json: Result<Json, SyntaxError>,
    /// It has its lines to itself, or is in a code fence, so it is not a part of a sentence.
    pub stands_alone: bool,
}

/// The reply after its reasoning: all up to `</think>`, opened or not. A `</think>` inside a JSON value is text.
pub fn without_reasoning(text: &str) -> &str {
    if text.contains(THINK) || text.contains(END_THINK) { split(Edition::LATEST, text).0 } else { text }
}

/// The answer, and the outermost objects and lists in it. Nothing inside a broken one is offered.
pub(crate) fn split(edition: Edition, text: &str) -> (&str, Vec<Candidate<'_>>) {
    let (mut answer, mut rest) = (text, text);
    let mut candidates = Vec::new();
    let (mut strays, mut parts) = (0, 0);
    while let Some(start) = rest.find(['{', '[', '<']) {
        rest = &rest[start..];
        if let Some(after) = rest.strip_prefix(END_THINK) {
            (answer, rest, parts) = (after, after, 0);
            candidates.clear();
            continue;
        }
        let opener = char::from(rest.as_bytes()[0]);
        if opener == '<' || parts > MAX_PARTS {
            rest = &rest[1..];
            continue;
        }
        let before = &answer[..answer.len() - rest.len()];
        let (json, after) = match parse_counting(edition, rest, &mut parts) {
            Ok((json, after)) => (Some(Ok(json)), after),
            Err(error) => {
                let is_json = error.begun || error.is_cut_off();
                let end = closing_bracket(rest).unwrap_or_else(|| {
                    strays += 1;
                    if is_json || strays > MAX_STRAY_BRACKETS { rest.len() } else { 1 }
                });
                let end = rest[..end].find(END_THINK).unwrap_or(end);
                strays += usize::from(error.is_cut_off());
                let end = if strays > 2 * MAX_STRAY_BRACKETS { rest.len() } else { end };
                (is_json.then_some(Err(error)), &rest[end..])
            }
        };
        let (source, stands_alone) = (&rest[..rest.len() - after.len()], stands_alone(before, after));
        if parts > MAX_PARTS {
            // The rest is not read, so none of what came before can be called the only answer.
            candidates.clear();
        }
        candidates.extend(json.map(|json| Candidate { before, source, opener, json, stands_alone }));
        rest = after;
    }
    if answer.trim_start().starts_with(THINK) { ("", Vec::new()) } else { (answer, candidates) }
}

/// The end of the bracket that closes the one at the start of `text`.
fn closing_bracket(text: &str) -> Option<usize> {
    let (mut depth, mut in_string) = (0usize, false);
    let mut bytes = text.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string && depth == 1 => return Some(index + 1),
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

fn stands_alone(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end_matches([' ', '\t']), after.trim_start_matches([' ', '\t', '\r', ',']));
    (before.is_empty() || ["\n", "```", "```json"].iter().any(|end| before.ends_with(end)))
        && (after.is_empty() || after.starts_with(['\n', '`']))
}
