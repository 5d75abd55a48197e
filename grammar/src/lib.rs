//! Flow's grammar: from text to a lossless tree, a typed AST and syntax errors. Parsing never fails.

pub mod ast;
mod build;
mod errors;
mod format;
mod lines;
mod span;
mod tree;

use std::sync::Arc;

pub use errors::SyntaxError;
pub use format::format;
pub use lines::LineIndex;
pub use span::Span;
pub use tree::{Node, Rule, Token, Tree};

/// The largest source file.
pub const MAX_SOURCE_BYTES: usize = 16 * 1024 * 1024;
/// The deepest nesting of brackets, bodies, template blocks and operators.
pub const MAX_NESTING: usize = 256;

/// What the grammar passes over within a line.
const BLANKS: [char; 3] = [' ', '\t', '\r'];

/// Enough for [`MAX_NESTING`] in an unoptimised build. Only the pages that are used cost anything.
const STACK_BYTES: usize = 32 * 1024 * 1024;

#[derive(Debug, PartialEq, Eq)]
pub struct Parse {
    pub tree: Tree,
    pub items: Vec<ast::PlacedItem>,
    /// In source order, with at most one on a line.
    pub errors: Vec<SyntaxError>,
    /// Text that could not be read as code. A name in it may have been meant as a declaration.
    pub unread: Vec<Span>,
}

pub fn parse(text: impl Into<Arc<str>>) -> Parse {
    let text = text.into();
    stacker::grow(STACK_BYTES, || match Tree::parse(text.clone()) {
        Ok(tree) => {
            let (items, found) = build::items(&tree);
            let (errors, unread) = errors::collect(&tree, found);
            Parse { tree, items, errors, unread }
        }
        Err(refusal) => {
            let tree = Tree::unread(text);
            let unread = vec![tree.root().span()];
            Parse { tree, items: Vec::new(), errors: vec![refusal], unread }
        }
    })
}

/// Whether `text` can be written as a name, without quotes.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(is_word_char)
        && !is_reserved(text)
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn is_reserved(word: &str) -> bool {
    matches!(word, "if" | "then" | "else" | "and" | "or" | "not" | "in" | "as" | "for" | "true" | "false" | "null")
}
