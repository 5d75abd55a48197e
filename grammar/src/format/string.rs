//! Moves a `"""` string with the code around it. Its value stays the same, since its common indent is no part of it.

use super::doc::Doc;
use crate::{Node, Rule};

const QUOTES: &str = "\"\"\"";

pub(super) fn string(node: Node<'_>) -> Vec<Doc<'_>> {
    reindented(node).unwrap_or_else(|| vec![Doc::Text(node.text())])
}

fn reindented(node: Node<'_>) -> Option<Vec<Doc<'_>>> {
    let is_code = |part: &Node| matches!(part.rule(), Rule::hole | Rule::tag);
    // Lines of code do not count towards the indent, and a stray CR could join the line end.
    if node.children().filter(is_code).any(|code| code.text().contains('\n')) || node.text().contains("\r\r") {
        return None;
    }
    let lines: Vec<&str> = node.text().strip_suffix(QUOTES)?.split_inclusive('\n').collect();
    let (first, mut rest) = lines.split_first()?;
    let is_blank = |line: &str| line.trim().is_empty();
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let indent = rest.iter().filter(|line| !is_blank(line)).map(|line| indent_of(line)).min()?;
    let last = rest.last()?;
    let closes_alone = last.ends_with('\n') || is_blank(last);
    if closes_alone && !last.ends_with('\n') {
        rest = &rest[..rest.len() - 1];
    }
    let inner = rest.iter().flat_map(|line| [Doc::Line, without_end(&line[indent.min(indent_of(line))..])]);
    let mut docs = vec![without_end(first), Doc::Indent(inner.collect())];
    docs.extend(closes_alone.then_some(Doc::Line));
    docs.push(Doc::Text(QUOTES));
    Some(docs)
}

fn without_end(line: &str) -> Doc<'_> {
    Doc::Text(line.lines().next().unwrap_or_default())
}
