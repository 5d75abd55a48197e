//! Lays out what has no brackets of its own: declarations, entries, operators, edges and unions.

use super::doc::Doc;
use super::pieces::{Piece, pieces, without};
use super::{is_one_line, piece};
use crate::{Node, Rule};

/// Loosest first.
const OPERATORS: [&[&str]; 6] =
    [&["or"], &["and"], &["==", "!=", "<", "<=", ">", ">=", "in", "not in"], &["??"], &["+", "-"], &["*", "/", "%"]];

/// Lines after the first are `indented`, unless the phrase has begun a line of its own.
pub(super) fn phrase(node: Node<'_>, indented: bool) -> Vec<Doc<'_>> {
    let mut all = pieces(node);
    // `else if` goes on at the same depth.
    while let Some(next) = all.last().filter(|_| node.rule() == Rule::conditional).and_then(sole_conditional) {
        let mut more = pieces(next);
        more[0].gap = all.pop().map(|last| last.gap).unwrap_or_default();
        all.extend(more);
    }
    for index in 1..all.len() {
        if leads_line(node, &all[index - 1]) {
            let after = std::mem::take(&mut all[index].gap);
            all[index - 1].gap.append(after);
        }
    }
    let wraps_at = if is_one_line(node) { wrap_points(node, &all) } else { &[] };

    // `rest` is all from the first place where a line may end.
    let (mut first, mut rest) = (Vec::new(), Vec::new());
    for (index, next) in all.iter().enumerate() {
        let Some(previous) = index.checked_sub(1).map(|index| &all[index]) else {
            first.extend(piece(next));
            continue;
        };
        let breaks = !next.gap.comments.is_empty() || next.gap.breaks() && keeps_break(node, previous, next);
        if breaks {
            rest.extend(next.gap.docs(false, false));
        } else if leads_line(node, next) && wraps_at.contains(&next.text) {
            rest.push(Doc::soft(" "));
        } else if node.rule() == Rule::fn_item && previous.is("=") && next.node.is_some_and(is_plain_string) {
            // A long prompt moves down, or else the parameters would give way to it.
            let prompt = Doc::Group(vec![Doc::Indent(vec![Doc::soft(" "), Doc::Text(next.text)])]);
            if rest.is_empty() { &mut first } else { &mut rest }.push(prompt);
            continue;
        } else if !touch(previous, next) {
            if rest.is_empty() { &mut first } else { &mut rest }.push(Doc::Space);
        }
        let docs = match next.node {
            Some(cases) if cases.rule() == Rule::union => union(cases, !breaks, node.rule() == Rule::type_test),
            Some(value) if value.rule() == Rule::expr => phrase(sole_conditional(next).unwrap_or(value), !breaks),
            _ => piece(next),
        };
        if rest.is_empty() { &mut first } else { &mut rest }.extend(docs);
    }
    first.extend(if indented && !rest.is_empty() { vec![Doc::Indent(rest)] } else { rest });
    if wraps_at.is_empty() { first } else { vec![Doc::Group(first)] }
}

fn is_plain_string(expr: Node) -> bool {
    is_one_line(expr) && expr.child(Rule::string).is_some_and(|string| string.span() == expr.span())
}

fn sole_conditional<'t>(piece: &Piece<'t>) -> Option<Node<'t>> {
    let expr = piece.node?;
    expr.child(Rule::conditional).filter(|inner| inner.span() == expr.span())
}

/// Whether a line break beside this piece belongs before it. A line that starts with `-` would be a new entry.
fn leads_line(parent: Node, piece: &Piece) -> bool {
    match parent.rule() {
        Rule::expr => piece.rule() == Some(Rule::infix),
        Rule::edge | Rule::sources => piece.node.is_none(),
        Rule::conditional => piece.is("then") || piece.is("else"),
        Rule::comprehension => piece.is("if"),
        _ => false,
    }
}

/// Whether a line break that the author put here stays.
fn keeps_break(parent: Node, previous: &Piece, next: &Piece) -> bool {
    let is_value = (previous.is("=") || previous.is(":")) && next.rule() == Some(Rule::expr);
    let opens = next.text.trim_start_matches('r').starts_with("\"\"\"") || next.text.starts_with(['{', '[']);
    leads_line(parent, next)
        || previous.rule() == Some(Rule::minus)
        || next.rule() == Some(Rule::field)
        || is_value && !opens
}

/// The tokens before which a line that is too long is broken.
fn wrap_points(node: Node, all: &[Piece]) -> &'static [&'static str] {
    let is_operator = |piece: &&Piece| matches!(piece.rule(), Some(Rule::infix | Rule::minus));
    match node.rule() {
        // A last record or list opens instead.
        Rule::expr if all.last().is_some_and(|last| matches!(last.rule(), Some(Rule::record | Rule::list))) => &[],
        Rule::expr => OPERATORS
            .into_iter()
            .find(|level| all.iter().filter(is_operator).any(|operator| level.contains(&operator.text)))
            .unwrap_or_default(),
        Rule::conditional if all.iter().filter(|piece| piece.is("else")).count() > 1 => &["else"],
        Rule::conditional => &["then", "else"],
        Rule::edge => &["->"],
        Rule::comprehension => &["if"],
        _ => &[],
    }
}

/// Whether two pieces have no space between them.
fn touch(previous: &Piece, next: &Piece) -> bool {
    use Rule::*;
    [".", "@", "...", "<", "("].iter().any(|token| previous.is(token))
        || [":", ",", ".", "<", ">", ")"].iter().any(|token| next.is(token))
        || matches!((previous.rule(), previous.text), (Some(dots), _) | (Some(prefix), "-"))
        || matches!(next.rule(), Some(field | index | arguments | optional | range | dots | header | params))
}

/// On one line, or with each case on its own line after a `|`. With `hugs`, the first stays where it is: an `is` that
/// stood alone on its line would be read as a name.
pub(super) fn union(node: Node<'_>, indented: bool, hugs: bool) -> Vec<Doc<'_>> {
    let all = without("|", pieces(node));
    let is_case = |piece: &Piece| piece.rule() != Some(Rule::optional);
    let several = all.iter().filter(|piece| is_case(piece)).count() > 1;
    let stacked = all.iter().any(|piece| !piece.gap.comments.is_empty() || several && piece.gap.breaks());
    let wraps = several && is_one_line(node);
    let mut docs = Vec::new();
    for (index, next) in all.iter().enumerate() {
        let flat = if index == 0 { "" } else { " | " };
        let is_placed = is_case(next) && !(hugs && index == 0 && next.gap.comments.is_empty());
        if is_placed && stacked {
            docs.extend(next.gap.docs(false, false).into_iter().chain([Doc::Text("| ")]));
        } else if is_placed && (wraps || index > 0) {
            docs.push(if wraps { Doc::Soft { flat, broken: "| " } } else { Doc::Text(flat) });
        }
        docs.extend(piece(next));
    }
    let docs = if indented && (stacked || wraps) { vec![Doc::Indent(docs)] } else { docs };
    if wraps { vec![Doc::Group(docs)] } else { docs }
}
