//! All that a store must do. It sees users' values only as parameters, and their filters only as hashes.

use std::collections::HashMap;

use async_trait::async_trait;
use flow_protocol::Partition;
use serde::{Deserialize, Serialize};

use crate::Res;

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// The space of the partition's collection. One that has none yet gets `claim`.
    async fn space(&self, partition: &Partition, claim: Option<&VectorSpace>) -> Res<Option<VectorSpace>>;
    /// Gives the number of rows that `delete` removed, or `None` if `if_seq` does not hold.
    async fn write(&self, partition: &Partition, change: Change) -> Res<Option<u64>>;
    async fn read(&self, partition: &Partition, filter: &Filter, window: Window) -> Res<Vec<Stored>>;
    /// The rows nearest to a vector of length 1, in any order.
    async fn nearest(&self, partition: &Partition, filter: &Filter, vector: &[f32], limit: usize) -> Res<Vec<Stored>>;
    async fn partitions(&self) -> Res<Vec<(Partition, u64)>>;
}

/// Only vectors of one space can be compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct VectorSpace {
    pub model: String,
    pub dimensions: u32,
}

/// An entry, ready to store.
pub(crate) struct Row {
    pub id: String,
    /// The same when the same call stores the same entry again. Such a row is left as it is.
    pub stamp: String,
    /// In hex: one for each field, and for each end of a link.
    pub tags: Vec<String>,
    /// The entry as JSON, without its vector.
    pub body: String,
    /// Of length 1, or empty.
    pub vector: Vec<f32>,
}

#[derive(Clone, Default)]
pub(crate) struct Filter {
    /// Never empty.
    pub ids: Option<Vec<String>>,
    /// A row must have them all.
    pub tags: Vec<String>,
    pub after: i64,
}

pub(crate) struct Change {
    /// Their ids are distinct.
    pub put: Vec<Row>,
    /// Spares the rows in `put`.
    pub delete: Option<Filter>,
    pub if_seq: Option<i64>,
}

/// The seq and the stamp of stored rows, by their ids.
pub(crate) type Versions = HashMap<String, (i64, String)>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Window {
    pub newest_first: bool,
    pub limit: Option<u32>,
}

pub(crate) struct Stored {
    pub seq: i64,
    pub body: String,
    pub similarity: f64,
}

impl Change {
    pub fn ids(&self) -> Vec<String> {
        self.put.iter().map(|row| row.id.clone()).collect()
    }

    /// The rows still to be written, given what is stored under their ids. `None` if `if_seq` does not hold.
    pub fn pending(&self, stored: &Versions) -> Option<Vec<&Row>> {
        let is_written = |row: &Row| stored.get(&row.id).is_some_and(|(_, stamp)| *stamp == row.stamp);
        let seq_of = |row: &Row| stored.get(&row.id).map_or(0, |(seq, _)| *seq);
        let holds = |(wanted, first): (i64, &Row)| seq_of(first) == wanted || is_written(first);
        let may_write = self.if_seq.zip(self.put.first()).is_none_or(holds);
        may_write.then(|| self.put.iter().filter(|row| !is_written(row)).collect())
    }
}

impl Window {
    pub fn direction(self) -> &'static str {
        if self.newest_first { "DESC" } else { "ASC" }
    }

    /// For a store that cannot sort.
    #[cfg(any(feature = "milvus", feature = "neo4j"))]
    pub fn apply(self, mut rows: Vec<Stored>) -> Vec<Stored> {
        rows.sort_by_key(|row| if self.newest_first { -row.seq } else { row.seq });
        rows.truncate(self.limit.map_or(usize::MAX, |limit| limit as usize));
        rows
    }
}

impl Stored {
    pub fn new(seq: i64, body: String) -> Stored {
        Stored { seq, body, similarity: 0.0 }
    }
}
