//! The formatter. It changes only white space and separators.
//!
//! What its author wrote on one line stays there if it fits. Brackets that span lines get one entry on each.

mod brackets;
mod doc;
mod phrase;
mod pieces;
mod string;

use doc::Doc;
use pieces::Piece;

use crate::{Node, Rule, STACK_BYTES, parse};

/// A pass can join what was split, as in an empty `{ }`, and only the next sees that the line is too long.
const MAX_PASSES: usize = 4;

/// The text in Flow's one style, or `None` if it has syntax errors. Its byte order mark stays, and its first line's
/// end is used for all.
pub fn format(text: &str) -> Option<String> {
    let mut current = text.to_owned();
    for _ in 0..MAX_PASSES {
        let next = once(&current)?;
        if next == current {
            break;
        }
        current = next;
    }
    Some(current)
}

fn once(text: &str) -> Option<String> {
    let parsed = Some(parse(text)).filter(|parsed| parsed.errors.is_empty())?;
    let crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let print = || doc::print(&brackets::file(parsed.tree.root()), if crlf { "\r\n" } else { "\n" });
    Some(mark.to_owned() + &stacker::grow(STACK_BYTES, print))
}

fn piece<'t>(piece: &Piece<'t>) -> Vec<Doc<'t>> {
    use Rule::*;
    let Some(inner) = piece.node else { return vec![Doc::Text(piece.text)] };
    match inner.rule() {
        EOI => Vec::new(),
        string | raw_string => self::string::string(inner),
        body | test_body | imports | params | record | record_type | list | arguments | group | group_type | index
        | list_type => brackets::brackets(inner),
        infix if piece.text.starts_with("not") => vec![Doc::Text("not in")],
        union => phrase::union(inner, true, false),
        _ if inner.children().next().is_none() => vec![Doc::Text(piece.text)],
        rule => phrase::phrase(inner, rule != comprehension),
    }
}

fn is_one_line(node: Node) -> bool {
    !node.text().contains('\n')
}
