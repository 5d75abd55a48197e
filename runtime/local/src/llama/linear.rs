//! Multiplies by a weight matrix without keeping a widened copy of it.
//!
//! Writing one token reads every weight once, so its speed is that of memory: 16-bit weights are twice as fast as
//! the 32-bit ones that candle's own matrix product needs. Reading a prompt is bound by arithmetic instead.

use candle_core::{Device, Result, Tensor};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::vectors::{HEIGHT, PANEL, Panel, TASK_ROWS, Tile, dot, vectorized};
use crate::weights::{Precision, Weight, Weights, from_bf16};

/// From this many tokens at once, it pays to pad them to a whole panel.
const MANY_TOKENS: usize = 6;

pub struct Linear {
    weight: Weight,
    bias: Option<Tensor>,
    outputs: usize,
    inputs: usize,
}

/// Some rows of the matrix, times every token. `product` has [`TASK_ROWS`] numbers for each token.
struct Task<'a> {
    linear: &'a Linear,
    first_row: usize,
    x: Tokens<'a>,
    /// Room for widened rows.
    wide: &'a mut Vec<f32>,
    product: &'a mut [f32],
}

#[derive(Clone, Copy)]
enum Tokens<'a> {
    /// One token after another.
    Few(&'a [f32]),
    /// For each panel of tokens and each input, the numbers of those tokens.
    Panels(&'a [Panel]),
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
        let tokens = x.dim(0)?;
        let numbers = x.flatten_all()?.to_vec1::<f32>()?;
        let panels = (tokens >= MANY_TOKENS).then(|| self.panels(&numbers));
        let x = panels.as_deref().map_or(Tokens::Few(&numbers), Tokens::Panels);

        let mut parts = vec![0.0; self.outputs.next_multiple_of(TASK_ROWS) * tokens];
        parts.par_chunks_mut(TASK_ROWS * tokens).enumerate().for_each_init(Vec::new, |wide, (task, product)| {
            vectorized(Task { linear: self, first_row: task * TASK_ROWS, x, wide, product });
        });
        let mut product = Vec::with_capacity(tokens * self.outputs + TASK_ROWS);
        for token in 0..tokens {
            parts.chunks(TASK_ROWS).skip(token).step_by(tokens).for_each(|part| product.extend_from_slice(part));
            product.truncate((token + 1) * self.outputs);
        }
        let product = Tensor::from_vec(product, (tokens, self.outputs), &Device::Cpu)?;
        match &self.bias {
            Some(bias) => product.broadcast_add(bias),
            None => Ok(product),
        }
    }

    fn panels(&self, x: &[f32]) -> Vec<Panel> {
        let mut panels = vec![[0.0; PANEL]; x.len().div_ceil(self.inputs * PANEL) * self.inputs];
        panels.par_chunks_mut(self.inputs).zip(x.par_chunks(self.inputs * PANEL)).for_each(|(panel, tokens)| {
            for (token, numbers) in tokens.chunks(self.inputs).enumerate() {
                panel.iter_mut().zip(numbers).for_each(|(column, number)| column[token] = *number);
            }
        });
        panels
    }
}

impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = Tile::<S>::WIDTH;
        let Task { linear: Linear { weight, inputs, outputs, .. }, first_row, x, wide, product } = self;
        let (inputs, rows) = (*inputs, TASK_ROWS.min(outputs - first_row));
        match x {
            Tokens::Few(x) if x.len() == inputs && weight.precision == Precision::Bf16 => {
                for (row, sum) in product[..rows].iter_mut().enumerate() {
                    let weights = weight.bytes((first_row + row) * inputs, inputs);
                    *sum = dot(weights.as_chunks().0, x, from_bf16);
                }
            }
            Tokens::Few(x) => {
                wide.resize(inputs, 0.0);
                for row in 0..rows {
                    weight.widen((first_row + row) * inputs, wide);
                    for (sums, x) in product.chunks_mut(TASK_ROWS).zip(x.chunks(inputs)) {
                        sums[row] = dot(wide, x, std::convert::identity);
                    }
                }
            }
            Tokens::Panels(panels) => {
                wide.resize(TASK_ROWS * inputs, 0.0);
                weight.widen(first_row * inputs, &mut wide[..rows * inputs]);
                for (strip, product) in product.chunks_mut(TASK_ROWS * width).enumerate() {
                    let (panel, column) = (strip * width / PANEL, strip * width % PANEL);
                    for row in (0..rows).step_by(HEIGHT) {
                        let (weights, panel) = (&wide[row * inputs..], &panels[panel * inputs..][..inputs]);
                        let tile = Tile::of(simd, weights, panel, column);
                        for (token, product) in product.chunks_mut(TASK_ROWS).enumerate() {
                            product[row..].iter_mut().zip(tile.rows()).for_each(|(to, sums)| *to = sums[token]);
                        }
                    }
                }
            }
        }
    }
}
