//! What works on memories of any kind: `retrieve`, and what an agent recalls, records and gets as tools.

mod search;
mod tools;
mod turn;

pub(crate) use self::search::retrieve;
pub(crate) use self::tools::MemoryTool;
pub(crate) use self::turn::{Recollection, Turn, memory_append, memory_recall, recall, record};
use crate::declared::*;

/// An agent's memories, and its limits on what a search of them gives.
#[derive(Clone, Default)]
pub(crate) struct Memories {
    /// Read before a turn, and written after it.
    pub memory: Vec<Arc<Resource>>,
    /// Only searched.
    pub knowledge: Vec<Arc<Resource>>,
    pub auto_retrieve: bool,
    pub top_k: u32,
    pub min_similarity: Option<f64>,
    pub max_chars: usize,
}

impl Memories {
    /// Those of `memory`, each once.
    fn distinct(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let each = self.memory.iter().enumerate();
        each.filter(|(index, memory)| !self.memory[..*index].contains(memory)).map(|(_, memory)| memory)
    }
}
