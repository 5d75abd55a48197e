//! The inner loops, in vector instructions that are chosen at run time, so that no build flag is needed.

use pulp::{Simd, WithSimd, bytemuck};

const LANES: usize = 32;
/// The rows of a [`Tile`]: with two vectors each, as many sums as AVX2's registers hold.
pub const HEIGHT: usize = 6;
/// How many rows a thread takes at a time.
pub const TASK_ROWS: usize = 8 * HEIGHT;
/// How many columns of a matrix lie side by side in memory. The width of a [`Tile`] divides it.
pub const PANEL: usize = 16;

pub type Panel = [f32; PANEL];

/// Everything that `work` calls must be inlined into it, or it will not use the wider vectors.
pub fn vectorized(work: impl WithSimd<Output = ()>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return Simd::vectorize(avx2, work);
    }
    pulp::Arch::new().dispatch(work);
}

/// A small part of the product of two matrices.
pub struct Tile<S: Simd>([[S::f32s; 2]; HEIGHT]);

impl<S: Simd> Tile<S> {
    pub const WIDTH: usize = 2 * S::F32_LANES;

    /// The first [`HEIGHT`] rows of `left`, times [`Tile::WIDTH`] columns of `right` from `column` on.
    #[inline(always)]
    pub fn of(simd: S, left: &[f32], right: &[Panel], column: usize) -> Tile<S> {
        let mut rows = [left; HEIGHT];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &left[index * right.len()..][..right.len()];
        }
        let mut sums = [[simd.splat_f32s(0.0); 2]; HEIGHT];
        for (step, panel) in right.iter().enumerate() {
            let vectors = S::as_simd_f32s(&panel[column..][..Self::WIDTH]).0;
            for (sums, row) in sums.iter_mut().zip(&rows) {
                let number = simd.splat_f32s(row[step]);
                *sums = [
                    simd.mul_add_e_f32s(number, vectors[0], sums[0]),
                    simd.mul_add_e_f32s(number, vectors[1], sums[1]),
                ];
            }
        }
        Tile(sums)
    }

    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.0.iter().map(|row| bytemuck::cast_slice(row))
    }
}

/// Keeps separate sums, which lets the compiler use vector instructions.
#[inline(always)]
pub fn dot<W: Copy>(weights: &[W], x: &[f32], widen: impl Fn(W) -> f32) -> f32 {
    let (weights, last_weights) = weights.as_chunks::<LANES>();
    let (x, last_x) = x.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (weights, x) in weights.iter().zip(x) {
        for lane in 0..LANES {
            sums[lane] += widen(weights[lane]) * x[lane];
        }
    }
    last_weights.iter().zip(last_x).fold(total(sums), |sum, (weight, x)| sum + widen(*weight) * x)
}

/// Inlined, this would lead the compiler to break up the vectors of the loop before it.
#[inline(never)]
fn total(sums: [f32; LANES]) -> f32 {
    let mut folded = [0.0; 4];
    for part in sums.as_chunks::<4>().0 {
        for lane in 0..4 {
            folded[lane] += part[lane];
        }
    }
    folded.iter().sum()
}
