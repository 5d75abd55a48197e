//! Arithmetic on vectors. They are stored with length 1, so that a cosine is a dot product.

use flow_protocol::FlowError;

use crate::Res;

/// pgvector's limit, which is the tightest.
const DIMENSION_LIMIT: usize = 16_000;
/// Separate sums let the compiler use SIMD.
const LANES: usize = 16;

pub(crate) fn unit(vector: &[f32]) -> Res<Vec<f32>> {
    let length = vector.iter().map(|&number| f64::from(number).powi(2)).sum::<f64>().sqrt();
    if !length.is_normal() || vector.len() > DIMENSION_LIMIT {
        return Err(FlowError::validation(format!(
            "A vector needs 1 to {DIMENSION_LIMIT} finite numbers that are not all zero."
        )));
    }
    Ok(vector.iter().map(|&number| (f64::from(number) / length) as f32).collect())
}

pub(crate) fn dot(first: &[f32], second: &[f32]) -> f32 {
    let ((first, first_rest), (second, second_rest)) = (first.as_chunks::<LANES>(), second.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (first, second) in first.iter().zip(second) {
        for lane in 0..LANES {
            sums[lane] += first[lane] * second[lane];
        }
    }
    sums.into_iter().chain(first_rest.iter().zip(second_rest).map(|(a, b)| a * b)).sum()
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
