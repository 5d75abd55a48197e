//! Causal attention over one layer's keys and values, which are kept in the form that the inner loop reads.

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::vectors::{HEIGHT, PANEL, Panel, TASK_ROWS, Tile, vectorized};

/// The keys and values of one key head, which several query heads may share.
#[derive(Clone, Default)]
pub struct Head {
    /// For each [`PANEL`] positions and each number of a key, that number at those positions.
    keys: Vec<Panel>,
    /// For each [`PANEL`] numbers of a value, those numbers at every position.
    values: Vec<Vec<Panel>>,
}

/// `count` tokens from position `start`, with `size` numbers a head.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub start: usize,
    pub count: usize,
    pub size: usize,
}

/// Some of the queries of one key head. They go query head by query head, and in each, token by token.
struct Task<'a> {
    head: &'a Head,
    chunk: Chunk,
    first_row: usize,
    /// Holds the queries, and is left with the results.
    rows: &'a mut [f32],
}

/// Stores the chunk's keys and values, and replaces each query by its mix of values. All are `(heads, count, size)`.
pub fn attend(heads: &mut [Head], chunk: Chunk, queries: &mut [f32], keys: &[f32], values: &[f32]) {
    let Chunk { start, count, size } = chunk;
    for (index, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
        heads[index / count].store(start + index % count, key, value);
    }
    let shared = queries.len() / heads.len();
    queries.par_chunks_mut(shared).zip(&*heads).for_each(|(queries, head)| {
        queries.par_chunks_mut(TASK_ROWS * size).enumerate().for_each(|(task, rows)| {
            vectorized(Task { head, chunk, first_row: task * TASK_ROWS, rows });
        });
    });
}

impl Head {
    /// Forgets any later positions.
    fn store(&mut self, position: usize, key: &[f32], value: &[f32]) {
        let first = position / PANEL * key.len();
        self.keys.resize(first + key.len(), [0.0; PANEL]);
        self.keys[first..].iter_mut().zip(key).for_each(|(panel, number)| panel[position % PANEL] = *number);
        self.values.resize(value.len().div_ceil(PANEL), Vec::new());
        for (panels, part) in self.values.iter_mut().zip(value.chunks(PANEL)) {
            panels.resize(position + 1, [0.0; PANEL]);
            panels[position][..part.len()].copy_from_slice(part);
        }
    }
}

impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = Tile::<S>::WIDTH;
        let Task { head, chunk: Chunk { start, count, size }, first_row, rows } = self;
        let (mut queries, mut scores) = (vec![0.0; HEIGHT * size], Vec::new());
        for (strip, rows) in rows.chunks_mut(HEIGHT * size).enumerate() {
            let visible: [usize; HEIGHT] =
                std::array::from_fn(|row| start + (first_row + strip * HEIGHT + row) % count + 1);
            let seen = visible.into_iter().fold(0, usize::max);
            queries[..rows.len()].copy_from_slice(rows);
            scores.resize(HEIGHT * seen, 0.0);
            for position in (0..seen).step_by(width) {
                let keys = &head.keys[position / PANEL * size..][..size];
                let tile = Tile::of(simd, &queries, keys, position % PANEL);
                spread(&tile, &mut scores, seen, position);
            }
            for (scores, visible) in scores.chunks_mut(seen).zip(visible).take(rows.len() / size) {
                softmax(&mut scores[..visible], (size as f32).sqrt().recip());
                scores[visible..].fill(0.0);
            }
            for number in (0..size).step_by(width) {
                let tile = Tile::of(simd, &scores, &head.values[number / PANEL][..seen], number % PANEL);
                spread(&tile, rows, size, number);
            }
        }
    }
}

/// Copies as much of a tile as fits into a matrix, from one of its columns on.
#[inline(always)]
fn spread<S: Simd>(tile: &Tile<S>, matrix: &mut [f32], columns: usize, column: usize) {
    for (row, sums) in matrix.chunks_mut(columns).zip(tile.rows()) {
        row[column..].iter_mut().zip(sums).for_each(|(to, sum)| *to = *sum);
    }
}

#[inline(always)]
fn softmax(scores: &mut [f32], scale: f32) {
    let highest = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut total = 0.0;
    for score in &mut *scores {
        *score = ((*score - highest) * scale).exp();
        total += *score;
    }
    scores.iter_mut().for_each(|score| *score /= total);
}
