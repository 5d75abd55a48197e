//! Multiplies by a weight matrix without keeping a widened copy of it.
//!
//! Writing one token reads every weight once, so its speed is that of memory: 16-bit weights are twice as fast as
//! the 32-bit ones that candle's own matrix product needs.

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use crate::weights::{Precision, Weight, Weights, from_bf16};

/// From this many tokens at once, widening the weights for candle's blocked product pays.
const MANY_TOKENS: usize = 12;
/// How many weights are widened at a time: few enough to stay in the processor's cache.
const BLOCK_WEIGHTS: usize = 1 << 20;
/// How many weights a thread takes at a time.
const TASK_WEIGHTS: usize = 1 << 15;
const LANES: usize = 32;

pub struct Linear {
    weight: Weight,
    bias: Option<Tensor>,
    outputs: usize,
    inputs: usize,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, outputs: usize, inputs: usize) -> Result<Linear> {
        let weight = weights.get(&format!("{name}.weight"), &[outputs, inputs])?;
        let bias = format!("{name}.bias");
        let bias = weights.contains(&bias).then(|| weights.get(&bias, &[outputs])?.to_tensor()).transpose()?;
        Ok(Linear { weight, bias, outputs, inputs })
    }

    /// The matrix as a table of embeddings.
    pub fn rows(&self, tokens: &[u32]) -> Result<Tensor> {
        let mut rows = vec![0.0; tokens.len() * self.inputs];
        for (row, token) in rows.chunks_mut(self.inputs).zip(tokens) {
            self.weight.widen(*token as usize * self.inputs, row);
        }
        Tensor::from_vec(rows, (tokens.len(), self.inputs), &Device::Cpu)
    }

    /// From `(tokens, inputs)` to `(tokens, outputs)`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let product = if x.dim(0)? < MANY_TOKENS { self.by_rows(x)? } else { self.by_blocks(x)? };
        match &self.bias {
            Some(bias) => product.broadcast_add(bias),
            None => Ok(product),
        }
    }

    fn by_rows(&self, x: &Tensor) -> Result<Tensor> {
        let tokens = x.dim(0)?;
        let x = x.flatten_all()?.to_vec1::<f32>()?;
        let task_rows = TASK_WEIGHTS.div_ceil(self.inputs);
        let mut product = vec![0.0; self.outputs * tokens];
        product.par_chunks_mut(task_rows * tokens).enumerate().for_each(|(task, product)| {
            vectorized(
                #[inline(always)]
                || self.multiply_rows(task * task_rows, &x, product),
            );
        });
        Tensor::from_vec(product, (self.outputs, tokens), &Device::Cpu)?.t()?.contiguous()
    }

    #[inline(always)]
    fn multiply_rows(&self, first_row: usize, x: &[f32], product: &mut [f32]) {
        let mut wide = Vec::new();
        for (row, sums) in product.chunks_mut(x.len() / self.inputs).enumerate() {
            let start = (first_row + row) * self.inputs;
            if let ([sum], Precision::Bf16) = (&mut *sums, self.weight.precision) {
                *sum = dot(self.weight.bytes(start, self.inputs).as_chunks().0, x, from_bf16);
                continue;
            }
            wide.resize(self.inputs, 0.0);
            self.weight.widen(start, &mut wide);
            for (sum, x) in sums.iter_mut().zip(x.chunks(self.inputs)) {
                *sum = dot(&wide, x, std::convert::identity);
            }
        }
    }

    fn by_blocks(&self, x: &Tensor) -> Result<Tensor> {
        let block_rows = BLOCK_WEIGHTS.div_ceil(self.inputs).next_multiple_of(64);
        let blocks = (0..self.outputs).step_by(block_rows).map(|first_row| {
            let rows = block_rows.min(self.outputs - first_row);
            let mut block = vec![0.0; rows * self.inputs];
            block.par_chunks_mut(TASK_WEIGHTS).enumerate().for_each(|(task, part)| {
                self.weight.widen(first_row * self.inputs + task * TASK_WEIGHTS, part);
            });
            x.matmul(&Tensor::from_vec(block, (rows, self.inputs), &Device::Cpu)?.t()?)
        });
        Tensor::cat(&blocks.collect::<Result<Vec<_>>>()?, 1)
    }
}

/// Keeps separate sums, which lets the compiler use vector instructions.
#[inline(always)]
fn dot<W: Copy>(weights: &[W], x: &[f32], widen: impl Fn(W) -> f32) -> f32 {
    let (weights, last_weights) = weights.as_chunks::<LANES>();
    let (x, last_x) = x.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (weights, x) in weights.iter().zip(x) {
        for lane in 0..LANES {
            sums[lane] += widen(weights[lane]) * x[lane];
        }
    }
    let mut folded = [0.0; 8];
    for part in sums.as_chunks::<8>().0 {
        for lane in 0..8 {
            folded[lane] += part[lane];
        }
    }
    let rest = last_weights.iter().zip(last_x).map(|(weight, x)| widen(*weight) * x);
    folded.into_iter().chain(rest).sum()
}

/// Runs `work` compiled for AVX2 if the processor has it. Other architectures have their vectors by default.
#[inline(always)]
fn vectorized(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return avx2.vectorize(work);
    }
    work();
}
