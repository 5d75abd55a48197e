//! The parts of a tree node as the formatter sees them: each with the comments and line breaks before it.

use super::doc::Doc;
use crate::{Node, Rule, is_word_char};

#[derive(Default)]
pub(super) struct Gap<'t> {
    /// Each with the number of line breaks before it.
    pub comments: Vec<(usize, &'t str)>,
    /// After the last comment.
    pub lines: usize,
}

pub(super) struct Piece<'t> {
    pub gap: Gap<'t>,
    pub text: &'t str,
    /// `None` for a keyword or punctuation.
    pub node: Option<Node<'t>>,
}

impl<'t> Gap<'t> {
    pub fn breaks(&self) -> bool {
        self.lines > 0 || !self.comments.is_empty()
    }

    /// Takes in the gap on the other side of a token that is dropped or moved.
    pub fn append(&mut self, later: Gap<'t>) {
        self.lines = if later.comments.is_empty() { self.lines.max(later.lines) } else { later.lines };
        self.comments.extend(later.comments);
    }

    /// The comments and a line break. A blank line is kept between comments, and at each end where it is allowed.
    pub fn docs(&self, blank_first: bool, blank_last: bool) -> Vec<Doc<'t>> {
        let line = |count, blank| if count > 1 && blank { Doc::BlankLine } else { Doc::Line };
        let mut docs = Vec::new();
        let mut blank = blank_first;
        for (index, &(lines, text)) in self.comments.iter().enumerate() {
            let trails = lines == 0 && index == 0;
            docs.extend([if trails { Doc::Space } else { line(lines, blank) }, Doc::Comment(text.trim_end())]);
            blank |= !trails;
        }
        docs.push(line(self.lines, blank && blank_last));
        docs
    }
}

impl Piece<'_> {
    pub fn rule(&self) -> Option<Rule> {
        self.node.map(Node::rule)
    }

    /// Whether it is this keyword or punctuation.
    pub fn is(&self, token: &str) -> bool {
        self.node.is_none() && self.text == token
    }
}

pub(super) fn pieces(node: Node<'_>) -> Vec<Piece<'_>> {
    let (mut found, mut gap) = (Vec::new(), Gap::default());
    let (text, base) = (node.text(), node.span().start as usize);
    let mut reached = 0;
    for child in node.children().map(Some).chain([None]) {
        let mut own = &text[reached..child.map_or(text.len(), |child| child.span().start as usize - base)];
        while let Some(first) = own.chars().next() {
            let length = match first {
                _ if is_word_char(first) => own.find(|c| !is_word_char(c)).unwrap_or(own.len()),
                _ if own.starts_with("...") => 3,
                _ if own.starts_with("->") => 2,
                _ => first.len_utf8(),
            };
            match first {
                '\n' => gap.lines += 1,
                ' ' | '\t' | '\r' | '\u{feff}' => {}
                _ => found.push(Piece { gap: std::mem::take(&mut gap), text: &own[..length], node: None }),
            }
            own = &own[length..];
        }
        let Some(child) = child else { break };
        reached = child.span().end as usize - base;
        if child.rule() == Rule::comment {
            gap.comments.push((std::mem::take(&mut gap.lines), child.text()));
        } else {
            found.push(Piece { gap: std::mem::take(&mut gap), text: child.text(), node: Some(child) });
        }
    }
    found
}

/// Drops a separator, and keeps the comments around it.
pub(super) fn without<'t>(token: &str, pieces: Vec<Piece<'t>>) -> Vec<Piece<'t>> {
    let (mut kept, mut gap) = (Vec::new(), Gap::default());
    for mut piece in pieces {
        // After a comma `///` is an ordinary comment, and it must not become a doc by getting a line of its own.
        if let (",", [_, ..], [(0, text), ..]) = (token, &gap.comments[..], &mut piece.gap.comments[..]) {
            *text = &text[text.len() - text.trim_start_matches('/').len() - 2..];
        }
        gap.append(std::mem::take(&mut piece.gap));
        if !piece.is(token) {
            kept.push(Piece { gap: std::mem::take(&mut gap), ..piece });
        }
    }
    kept
}
