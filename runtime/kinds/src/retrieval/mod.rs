//! What works on memories of any kind: `retrieve`, and what an agent recalls, records and gets as tools.

mod search;
mod tools;
mod turn;

pub(crate) use self::search::retrieve;
pub(crate) use self::tools::{MemoryOutput, MemoryTool};
pub(crate) use self::turn::{Recollection, Turn, memory_append, memory_recall, recall, record};
use crate::declared::*;

/// Those of an agent's `memory`, each once.
fn distinct<'a>(agent: &args::AgentFields<'a>) -> impl Iterator<Item = &'a Arc<Resource>> + use<'a> {
    let all = agent.memory;
    let each = all.iter().enumerate();
    each.filter(move |(index, memory)| all.iter().take(*index).all(|earlier| earlier != *memory))
        .map(|(_, memory)| memory)
}
