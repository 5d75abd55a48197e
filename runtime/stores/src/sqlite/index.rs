//! The vectors of searched partitions, kept in memory and brought up to date before each search.

use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, Result};

use crate::vectors;

/// Past this many numbers (1 GiB), only the partition that is being searched is kept.
const KEPT_NUMBERS: usize = 1 << 28;

#[derive(Default)]
pub(super) struct Indexes(HashMap<i64, Index>);

#[derive(Default)]
pub(super) struct Index {
    removals: i64,
    /// The last entry that was read.
    latest: i64,
    seqs: Vec<i64>,
    /// One vector after another, in the order of `seqs`.
    numbers: Vec<f32>,
}

impl Indexes {
    /// Reads only what was written since the last time, by this process or another.
    pub fn of(&mut self, db: &Connection, partition: i64, dimensions: usize) -> Result<&Index> {
        if !self.0.contains_key(&partition)
            && self.0.values().map(|index| index.numbers.len()).sum::<usize>() > KEPT_NUMBERS
        {
            self.0.clear();
        }
        let index = self.0.entry(partition).or_default();
        let removals = db
            .prepare_cached("SELECT removals FROM shelves WHERE shelf = ?")?
            .query_row([partition], |row| row.get(0))?;
        if removals != index.removals && !index.seqs.is_empty() {
            let mut query = db.prepare_cached("SELECT seq FROM entries WHERE shelf = ?")?;
            index.keep(&query.query_map([partition], |row| row.get(0))?.collect::<Result<_>>()?, dimensions);
        }
        index.removals = removals;
        let mut query = db.prepare_cached(
            "SELECT entries.seq, vector FROM entries CROSS JOIN vectors USING (seq)
             WHERE shelf = ? AND entries.seq > ? ORDER BY entries.seq",
        )?;
        let mut added = query.query([partition, index.latest])?;
        while let Some(row) = added.next()? {
            let bytes = row.get_ref(1)?.as_blob()?;
            index.latest = row.get(0)?;
            index.seqs.push(index.latest);
            index.numbers.extend(vectors::from_bytes(bytes));
            index.numbers.resize(index.seqs.len() * dimensions, 0.0);
        }
        Ok(index)
    }
}

impl Index {
    /// The similarity and the seq of every entry, or of those in `only`.
    pub fn score(&self, vector: &[f32], only: Option<&HashSet<i64>>) -> Vec<(f32, i64)> {
        let all = self.numbers.chunks_exact(vector.len()).zip(self.seqs.iter().copied());
        let wanted = all.filter(|(_, seq)| only.is_none_or(|only| only.contains(seq)));
        vectors::score(&Vec::from_iter(wanted), vector)
    }

    fn keep(&mut self, live: &HashSet<i64>, dimensions: usize) {
        for position in (0..self.seqs.len()).rev() {
            if !live.contains(&self.seqs[position]) {
                self.seqs.swap_remove(position);
                let last = self.seqs.len() * dimensions;
                self.numbers.copy_within(last.., position * dimensions);
                self.numbers.truncate(last);
            }
        }
    }
}
