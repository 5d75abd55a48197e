//! Arithmetic on vectors. They are stored with length 1, so that a cosine is a dot product.

use flow_protocol::FlowError;

use crate::Res;

/// pgvector's limit, which is the tightest.
const DIMENSION_LIMIT: usize = 16_000;
/// Separate sums let the compiler use SIMD.
const LANES: usize = 8;
/// A scan waits for memory, and gets it sooner from several places at once.
const STREAMS: usize = 4;

pub(crate) fn unit(vector: &[f32]) -> Res<Vec<f32>> {
    let length = vector.iter().map(|&number| f64::from(number).powi(2)).sum::<f64>().sqrt();
    if !length.is_normal() || vector.len() > DIMENSION_LIMIT {
        return Err(FlowError::validation(format!(
            "A vector needs 1 to {DIMENSION_LIMIT} finite numbers that are not all zero."
        )));
    }
    Ok(vector.iter().map(|&number| (f64::from(number) / length) as f32).collect())
}

/// The similarity of each row to `query`, with its seq, in no order. Each row is as long as `query`.
pub(crate) fn score(rows: &[(&[f32], i64)], query: &[f32]) -> Vec<(f32, i64)> {
    let stride = rows.len() / STREAMS;
    let mut scored = Vec::with_capacity(rows.len());
    for first in 0..stride {
        let group: [_; STREAMS] = std::array::from_fn(|stream| rows[first + stream * stride]);
        scored.extend(dots(group.map(|(row, _)| row), query).into_iter().zip(group.map(|(_, seq)| seq)));
    }
    scored.extend(rows[STREAMS * stride..].iter().map(|&(row, seq)| (dots([row], query)[0], seq)));
    scored
}

/// A row's product is rounded the same whatever `N` is, so equal rows tie.
fn dots<const N: usize>(rows: [&[f32]; N], query: &[f32]) -> [f32; N] {
    let (chunks, rest) = query.as_chunks::<LANES>();
    let rows = rows.map(|row| row[..query.len()].as_chunks::<LANES>());
    let mut sums = [[0.0; LANES]; N];
    for (index, chunk) in chunks.iter().enumerate() {
        for (sums, (row, _)) in sums.iter_mut().zip(&rows) {
            for lane in 0..LANES {
                sums[lane] += row[index][lane] * chunk[lane];
            }
        }
    }
    std::array::from_fn(|row| sums[row].into_iter().chain(rows[row].1.iter().zip(rest).map(|(a, b)| a * b)).sum())
}

/// The `limit` seqs with the highest similarity, in no order. Of two that are equal, the later wins.
pub(crate) fn best(mut scored: Vec<(f32, i64)>, limit: usize) -> Vec<(f32, i64)> {
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, |a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        scored.truncate(limit);
    }
    scored
}

pub(crate) fn to_bytes(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|number| number.to_le_bytes()).collect()
}

pub(crate) fn from_bytes(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&number| f32::from_le_bytes(number))
}
