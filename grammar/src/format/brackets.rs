//! Lays out entries: those of the file, and those between brackets.

use super::doc::Doc;
use super::pieces::{Piece, pieces, without};
use super::{is_one_line, piece};
use crate::{Node, Rule, is_word_char};

pub(super) fn file(node: Node<'_>) -> Vec<Doc<'_>> {
    let mut docs = Vec::new();
    for next in without(",", pieces(node)) {
        docs.extend(next.gap.docs(true, true));
        docs.extend(piece(&next));
    }
    docs
}

pub(super) fn brackets(node: Node<'_>) -> Vec<Doc<'_>> {
    let all = without(",", pieces(node));
    let [open, entries @ .., close] = &all[..] else { return vec![Doc::Text(node.text())] };
    let around = |inner: Vec<_>| [Doc::Text(open.text)].into_iter().chain(inner).chain([Doc::Text(close.text)]);
    if entries.is_empty() && close.gap.comments.is_empty() {
        return around(Vec::new()).collect();
    }
    let holds_one = matches!(node.rule(), Rule::group | Rule::group_type | Rule::index | Rule::list_type);
    let opens_itself = matches!(entries, [only] if only.text.starts_with(['{', '[']));
    let hugs = holds_one || node.rule() == Rule::arguments && (opens_itself || !is_one_line(node));
    if hugs && !all.iter().any(|piece| piece.gap.breaks()) {
        return around(joined(entries, || Doc::Text(", "))).collect();
    }
    if !is_one_line(node) {
        let mut inner = lines(entries);
        inner.extend(close.gap.docs(!entries.is_empty(), false));
        return around(vec![Doc::Indent(inner), Doc::Line]).collect();
    }
    let padding = if open.text == "{" { " " } else { "" };
    let inner = [Doc::soft(padding)].into_iter().chain(joined(entries, || Doc::soft(", "))).collect();
    vec![Doc::Group(around(vec![Doc::Indent(inner), Doc::soft(padding)]).collect())]
}

/// Whether `next` is a part of the entry that `previous` is in.
fn continues(previous: &Piece, next: &Piece) -> bool {
    previous.rule() == Some(Rule::attribute) || matches!(next.rule(), Some(Rule::comprehension | Rule::alias))
}

/// A connector named like an operator would be read as more of the line above.
fn needs_comma(next: &Piece) -> bool {
    let (word, rest) = next.text.split_at(next.text.find(|c| !is_word_char(c)).unwrap_or(0));
    matches!(word, "and" | "or" | "in" | "as") && !rest.trim_start().starts_with(':')
        || word == "is" && rest.trim_start().starts_with("is")
}

fn joined<'t>(entries: &[Piece<'t>], separator: fn() -> Doc<'t>) -> Vec<Doc<'t>> {
    let mut docs = Vec::new();
    for (index, next) in entries.iter().enumerate() {
        match index.checked_sub(1) {
            None => {}
            Some(previous) if continues(&entries[previous], next) => docs.push(Doc::Space),
            Some(_) if needs_comma(next) => docs.extend([Doc::Text(","), Doc::soft(" ")]),
            Some(_) => docs.push(separator()),
        }
        docs.extend(piece(next));
    }
    docs
}

fn lines<'t>(entries: &[Piece<'t>]) -> Vec<Doc<'t>> {
    let mut docs = Vec::new();
    for (index, next) in entries.iter().enumerate() {
        if index > 0 && continues(&entries[index - 1], next) && !next.gap.breaks() {
            docs.push(Doc::Space);
        } else {
            docs.extend((index > 0 && needs_comma(next)).then_some(Doc::Text(",")));
            docs.extend(next.gap.docs(index > 0, true));
        }
        docs.extend(piece(next));
    }
    docs
}
