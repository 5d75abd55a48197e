//! What an editor asks of the compiler. Places are paths and byte offsets; no protocol appears here.
//!
//! Every query takes any offset of any text, and gives nothing where there is nothing to say.

mod completion;
mod edits;
mod extract;
pub(crate) mod facts;
mod hover;
mod imports;
mod moves;
mod navigation;
mod outline;
mod rename;
mod signature;

use std::sync::Arc;

use flow_grammar::ast::PlacedItem;
use flow_grammar::{Node, Span};

use crate::db::{Db, File, ItemId};
use crate::resolve::{all_items, items};
pub use completion::{Completion, Completions, Import};
pub use edits::Edit;
pub use facts::Kind;
pub use hover::{Hint, Hover};
pub use moves::Moved;
pub use navigation::{Highlight, Reference};
pub use outline::{Fold, Heading};
pub use signature::SignatureHelp;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileSpan {
    pub path: Arc<str>,
    pub span: Span,
}

/// The last item that starts at or before `offset`.
fn item_at<'db>(db: &'db dyn Db, file: File, offset: u32) -> Option<(ItemId<'db>, &'db PlacedItem)> {
    let items = items(db, file);
    let (name, placed) = items.get_index(items.partition_point(|_, placed| placed.offset <= offset).checked_sub(1)?)?;
    Some((ItemId::new(db, file, name.clone()), placed))
}

/// The nodes that hold the byte at `offset`, outermost first.
fn nodes_around(root: Node<'_>, offset: u32) -> Vec<Node<'_>> {
    let holds = |node: &Node| node.span().range().contains(&(offset as usize));
    std::iter::successors(Some(root), |node| node.children().find(holds)).collect()
}
