//! Answers each request with a query of the compiler, in the protocol's types.

mod editing;
mod graph;
mod moves;
mod navigation;
mod structure;
mod typing;

use tower_lsp_server::ls_types::{MarkupContent, MarkupKind};

pub use graph::{Graph, GraphParams};
pub use structure::{TOKEN_MODIFIERS, TOKEN_TYPES};

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}
