//! The lossless tree: one node for each grammar rule that matched, stored flat in source order.

use std::sync::Arc;

use pest::Parser;
use pest::error::InputLocation;

use crate::{MAX_SOURCE_BYTES, Span, SyntaxError, errors};

#[derive(pest_derive::Parser)]
#[grammar = "flow.pest"]
struct Grammar;

#[derive(Debug, PartialEq, Eq)]
pub struct Tree {
    text: Arc<str>,
    slots: Vec<Slot>,
}

#[derive(Debug, PartialEq, Eq)]
struct Slot {
    rule: Rule,
    span: Span,
    /// The first slot that is not inside this one.
    after: u32,
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree,
    index: u32,
}

/// A run of text that belongs directly to one node: a whole leaf, or the keywords, punctuation and white space
/// between a node's children.
#[derive(Clone, Copy)]
pub struct Token<'t> {
    pub owner: Node<'t>,
    pub span: Span,
}

impl Tree {
    pub(crate) fn parse(text: Arc<str>) -> Result<Tree, SyntaxError> {
        if text.len() > MAX_SOURCE_BYTES {
            let message = format!("this file is larger than {} MiB", MAX_SOURCE_BYTES >> 20);
            return Err(SyntaxError::new(Span::at(0), message).help("Split it into files that `use` each other."));
        }
        if text.contains('\0') {
            let error = SyntaxError::new(Span::at(0), "this is not a text file");
            return Err(error.help("It holds zero bytes. Save it as UTF-8."));
        }
        if let Some(end) = text.find('\r').filter(|_| !text.contains('\n')) {
            let error = SyntaxError::new(Span::at(end as u32), "the lines of this file end in CR alone");
            return Err(error.help("Save it with LF or CRLF line ends."));
        }
        // The grammar accepts any text, so only pest's guard on the stack can stop it.
        let pairs = Grammar::parse(Rule::file, &text).map_err(|error| {
            let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
            errors::too_deep(Span::at(offset as u32))
        })?;
        let mut slots: Vec<Slot> = Vec::with_capacity(text.len() / 3);
        let mut open = Vec::new();
        for token in pairs.tokens() {
            match token {
                pest::Token::Start { rule, pos } => {
                    open.push(slots.len());
                    slots.push(Slot { rule, span: Span::at(pos.pos() as u32), after: 0 });
                }
                pest::Token::End { pos, .. } => {
                    let after = slots.len() as u32;
                    if let Some(slot) = open.pop().map(|index| &mut slots[index]) {
                        slot.span.end = pos.pos() as u32;
                        slot.after = after;
                    }
                }
            }
        }
        Ok(Tree { text, slots })
    }

    pub(crate) fn unread(text: Arc<str>) -> Tree {
        let slots = vec![Slot { rule: Rule::file, span: Span::new(0, text.len()), after: 1 }];
        Tree { text, slots }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }

    /// Every byte of the text, once and in order.
    pub fn tokens(&self) -> Vec<Token<'_>> {
        let mut tokens = Vec::new();
        let mut open: Vec<Node> = Vec::new();
        let mut reached = 0;
        let mut emit = |owner, end: u32| {
            if end > reached {
                tokens.push(Token { owner, span: Span { start: reached, end } });
                reached = end;
            }
        };
        for node in self.root().descendants() {
            while let Some(done) = open.pop_if(|outer| outer.slot().after <= node.index) {
                emit(done, done.span().end);
            }
            if let Some(parent) = open.last() {
                emit(*parent, node.span().start);
            }
            open.push(node);
        }
        open.into_iter().rev().for_each(|node| emit(node, node.span().end));
        tokens
    }
}

impl<'t> Node<'t> {
    fn slot(self) -> &'t Slot {
        &self.tree.slots[self.index as usize]
    }

    pub fn rule(self) -> Rule {
        self.slot().rule
    }

    pub fn span(self) -> Span {
        self.slot().span
    }

    pub fn text(self) -> &'t str {
        &self.tree.text[self.span().range()]
    }

    /// Comments included.
    pub fn children(self) -> impl Iterator<Item = Node<'t>> + Clone {
        let (tree, after) = (self.tree, self.slot().after);
        let at = move |index: u32| (index < after).then_some(Node { tree, index });
        std::iter::successors(at(self.index + 1), move |child| at(child.slot().after))
    }

    pub fn child(self, rule: Rule) -> Option<Node<'t>> {
        self.children().find(|child| child.rule() == rule)
    }

    /// The nodes that start where this one ends or later, in source order.
    pub(crate) fn following(self) -> impl Iterator<Item = Node<'t>> {
        let tree = self.tree;
        (self.slot().after..tree.slots.len() as u32).map(move |index| Node { tree, index })
    }

    /// This node and all inside it, in source order.
    pub fn descendants(self) -> impl Iterator<Item = Node<'t>> {
        let tree = self.tree;
        (self.index..self.slot().after).map(move |index| Node { tree, index })
    }
}

impl<'t> Token<'t> {
    pub fn text(self) -> &'t str {
        &self.owner.tree.text[self.span.range()]
    }
}
