//! Builds the AST from the tree. A part that is missing or unreadable becomes an `Error` node or an empty name.

mod body;
mod expr;
mod item;
mod placeholders;
mod string;
mod types;

use std::sync::Arc;

use crate::ast::{Attribute, Ident, Name, Number, PlacedItem, Placeholder};
use crate::{BLANKS, MAX_NESTING, Node, Rule, Span, SyntaxError, Tree, errors, is_reserved};

pub(crate) fn items(tree: &Tree) -> (Vec<PlacedItem>, Vec<SyntaxError>) {
    let mut builder = Builder { text: tree.text(), base: 0, depth: 0, errors: Vec::new(), placeholders: Vec::new() };
    let mut items = Vec::new();
    for (node, prefix) in builder.with_prefixes(tree.root()) {
        builder.base = prefix.attributes.first().unwrap_or(&node).span().start;
        if let Some(item) = builder.item(node, prefix) {
            items.push(PlacedItem { offset: builder.base, item: Arc::new(item) });
        }
    }
    (items, builder.errors)
}

struct Builder<'t> {
    text: &'t str,
    /// The start of the current item.
    base: u32,
    depth: usize,
    errors: Vec<SyntaxError>,
    /// Of the current item.
    placeholders: Vec<Placeholder>,
}

/// The doc comment and attributes written before a node.
#[derive(Default)]
struct ItemPrefix<'t> {
    doc: Vec<&'t str>,
    attributes: Vec<Node<'t>>,
}

impl ItemPrefix<'_> {
    fn doc(&self) -> Option<Name> {
        Some(self.doc.join("\n")).filter(|doc| !doc.trim().is_empty()).map(Name::from)
    }
}

/// The children that are not comments.
fn parts(node: Node<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
    node.children().filter(|child| child.rule() != Rule::comment)
}

/// Whether an entry of this bracket may have been lost to a syntax error.
fn is_broken(node: Node) -> bool {
    node.children().any(|child| errors::is_junk(child.rule()) || child.rule() == Rule::unclosed)
}

impl<'t> Builder<'t> {
    fn span(&self, node: Node) -> Span {
        Span { start: node.span().start - self.base, end: node.span().end - self.base }
    }

    /// An empty span at the end of `node`, for a part of it that is missing.
    fn end_of(&self, node: Node) -> Span {
        Span::at(self.span(node).end)
    }

    /// A value or a type that junk follows on its line was probably meant to go on, so its type would mislead.
    fn is_cut_short(&self, node: Node) -> bool {
        let next = node.following().find(|next| !next.text().is_empty()).filter(|next| errors::is_junk(next.rule()));
        let between = next.and_then(|next| self.text.get(node.span().end as usize..next.span().start as usize));
        between.is_some_and(|between| between.trim_start_matches(BLANKS).is_empty())
    }

    fn report(&mut self, span: Span, message: impl Into<String>, help: &str) {
        self.errors.push(SyntaxError::new(span.shifted(self.base), message).help(help));
    }

    /// Builds one level deeper, or reports that it is too deep.
    fn nested<T>(&mut self, span: Span, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_NESTING {
            self.errors.push(errors::too_deep(Span::at(span.start + self.base)));
            return None;
        }
        self.depth += 1;
        let built = build(self);
        self.depth -= 1;
        Some(built)
    }

    fn with_prefixes(&mut self, parent: Node<'t>) -> Vec<(Node<'t>, ItemPrefix<'t>)> {
        let mut found = Vec::new();
        let mut prefix = ItemPrefix::default();
        for node in parent.children() {
            match node.rule() {
                Rule::comment => prefix.doc.extend(self.doc_line(node)),
                Rule::attribute => prefix.attributes.push(node),
                Rule::EOI => {}
                _ => found.push((node, std::mem::take(&mut prefix))),
            }
        }
        if let Some(stray) = prefix.attributes.first() {
            self.errors.push(SyntaxError::new(stray.span(), "expected a flow after this attribute"));
        }
        found
    }

    /// A `///` at the end of a line of code is an ordinary comment: it would otherwise describe the next line.
    fn doc_line(&self, comment: Node<'t>) -> Option<&'t str> {
        let text = comment.text().strip_prefix("///").filter(|text| !text.starts_with('/'))?;
        let before = self.text[..comment.span().start as usize].trim_start_matches('\u{feff}').trim_end_matches(BLANKS);
        (before.is_empty() || before.ends_with(['\n', '{', '(']))
            .then(|| text.strip_prefix(' ').unwrap_or(text).trim_end())
    }

    fn attributes(&mut self, prefix: &ItemPrefix<'t>) -> Vec<Attribute> {
        let build = |node: &Node<'t>| Attribute {
            name: self.ident_in(*node),
            arguments: node.child(Rule::arguments).map(|list| self.arguments(list).0).unwrap_or_default(),
        };
        prefix.attributes.iter().map(build).collect()
    }

    fn ident(&mut self, node: Node) -> Ident {
        let quoted = node.rule() == Rule::quoted;
        let text = if quoted { self.unquote(node).into() } else { node.text().into() };
        Ident { text, span: self.span(node), quoted }
    }

    /// The first name or key directly inside `parent`.
    fn ident_in(&mut self, parent: Node) -> Ident {
        match parent.children().find(|child| matches!(child.rule(), Rule::word | Rule::quoted | Rule::missing_name)) {
            Some(node) => self.ident(node),
            None => Ident { text: "".into(), span: self.end_of(parent), quoted: false },
        }
    }

    /// The name that `parent` declares.
    fn declared(&mut self, parent: Node) -> Ident {
        let name = self.ident_in(parent);
        self.unreserved(name)
    }

    fn unreserved(&mut self, name: Ident) -> Ident {
        if !name.quoted && is_reserved(&name.text) {
            self.report(name.span, format!("`{}` is a reserved word", name.text), "Choose another name.");
        }
        name
    }

    fn path(&mut self, node: Node) -> Vec<Ident> {
        parts(node).map(|part| self.ident(part)).collect()
    }

    fn number(&self, node: Node) -> Number {
        Number { text: node.text().replace('_', "").into(), span: self.span(node) }
    }
}
