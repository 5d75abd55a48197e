//! The Llama network: from tokens to the scores of the next one.

mod config;
mod linear;

use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::{DType, Device, Result, Tensor, bail};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;

pub use config::Config;
use linear::Linear;

use crate::weights::Weights;

/// A long prompt is read this many tokens at a time, which bounds the memory of attention.
const CHUNK_TOKENS: usize = 256;

pub struct Llama {
    pub config: Config,
    embeddings: Linear,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Linear,
    frequencies: Vec<f32>,
}

struct Layer {
    attention_norm: Tensor,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    feed_norm: Tensor,
    gate: Linear,
    up: Linear,
    down: Linear,
}

/// What the network has read. It outlives a call, so an agent's next round reads only what is new.
#[derive(Default)]
pub struct Memory {
    tokens: Vec<u32>,
    /// Each layer's keys and values, as `(key heads, capacity, head size)`.
    layers: Vec<[Tensor; 2]>,
    capacity: usize,
}

/// Where a chunk stands in the text.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides later tokens from earlier ones.
    mask: Option<Tensor>,
}

impl Llama {
    pub fn load(config: Config, weights: &Weights) -> Result<Llama> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let queries = config.num_attention_heads.saturating_mul(config.head_size());
        let keys = config.key_heads().saturating_mul(config.head_size());
        let norm = |name: &str| weights.get(&format!("model.{name}.weight"), &[hidden])?.to_tensor();
        let layer = |index| {
            let linear =
                |name, outputs, inputs| Linear::load(weights, &format!("model.layers.{index}.{name}"), outputs, inputs);
            Ok(Layer {
                attention_norm: norm(&format!("layers.{index}.input_layernorm"))?,
                query: linear("self_attn.q_proj", queries, hidden)?,
                key: linear("self_attn.k_proj", keys, hidden)?,
                value: linear("self_attn.v_proj", keys, hidden)?,
                output: linear("self_attn.o_proj", hidden, queries)?,
                feed_norm: norm(&format!("layers.{index}.post_attention_layernorm"))?,
                gate: linear("mlp.gate_proj", inner, hidden)?,
                up: linear("mlp.up_proj", inner, hidden)?,
                down: linear("mlp.down_proj", hidden, inner)?,
            })
        };
        let table = |name| Linear::load(weights, name, config.vocab_size, hidden);
        let own_head = !config.tie_word_embeddings && weights.contains("lm_head.weight");
        Ok(Llama {
            embeddings: table("model.embed_tokens")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            norm: norm("norm")?,
            head: table(if own_head { "lm_head" } else { "model.embed_tokens" })?,
            frequencies: config.frequencies(),
            config,
        })
    }

    /// The score of each token as the one after `tokens`.
    pub fn logits(&self, tokens: &[u32], memory: &mut Memory, cancelled: &AtomicBool) -> Result<Vec<f32>> {
        let Some((_, earlier)) = tokens.split_last() else { bail!("the prompt is empty") };
        let known = earlier.iter().zip(&memory.tokens).take_while(|(new, old)| new == old).count();
        memory.tokens.truncate(known);
        // Inside the pool, handing work to its threads costs no system call.
        candle_core::utils::with_threadpool(|| {
            self.reserve(memory, tokens.len())?;
            let mut last = self.norm.clone();
            for chunk in tokens[known..].chunks(CHUNK_TOKENS) {
                let positions = self.positions(memory.tokens.len(), chunk.len())?;
                let mut x = self.embeddings.rows(chunk)?;
                for (layer, cache) in self.layers.iter().zip(&memory.layers) {
                    if cancelled.load(Ordering::Relaxed) {
                        bail!("cancelled");
                    }
                    x = layer.forward(&x, cache, &positions, &self.config)?;
                }
                memory.tokens.extend(chunk);
                last = x.narrow(0, chunk.len() - 1, 1)?;
            }
            self.head.forward(&rms_norm(&last, &self.norm, self.config.rms_norm_eps)?)?.flatten_all()?.to_vec1()
        })
    }

    fn reserve(&self, memory: &mut Memory, tokens: usize) -> Result<()> {
        if tokens <= memory.capacity {
            return Ok(());
        }
        let capacity = (tokens + tokens / 2).next_multiple_of(CHUNK_TOKENS);
        let shape = (self.config.key_heads(), capacity, self.config.head_size());
        let grown = |layer: usize, part: usize| {
            let tensor = Tensor::zeros(shape, DType::F32, &Device::Cpu)?;
            memory.layers.get(layer).map_or(Ok(()), |old| tensor.slice_set(&old[part], 1, 0)).map(|()| tensor)
        };
        memory.layers = (0..self.layers.len()).map(|i| Ok([grown(i, 0)?, grown(i, 1)?])).collect::<Result<_>>()?;
        memory.capacity = capacity;
        Ok(())
    }

    fn positions(&self, start: usize, count: usize) -> Result<Positions> {
        let end = start + count;
        let angles = (start..end).flat_map(|at| self.frequencies.iter().map(move |frequency| at as f32 * frequency));
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((count, ()))?;
        let mask = (count > 1).then(|| {
            let row = |at| (0..end).map(move |seen| if seen > at { f32::NEG_INFINITY } else { 0.0 });
            Tensor::from_iter((start..end).flat_map(row), &Device::Cpu)?.reshape((count, end))
        });
        Ok(Positions { start, cos: angles.cos()?, sin: angles.sin()?, mask: mask.transpose()? })
    }
}

impl Layer {
    fn forward(&self, x: &Tensor, cache: &[Tensor; 2], positions: &Positions, config: &Config) -> Result<Tensor> {
        let normed = rms_norm(x, &self.attention_norm, config.rms_norm_eps)?;
        let x = (x + self.attend(&normed, cache, positions, config)?)?;
        let normed = rms_norm(&x, &self.feed_norm, config.rms_norm_eps)?;
        x + self.down.forward(&(self.gate.forward(&normed)?.silu()? * self.up.forward(&normed)?)?)?
    }

    fn attend(&self, x: &Tensor, cache: &[Tensor; 2], positions: &Positions, config: &Config) -> Result<Tensor> {
        let Positions { start, cos, sin, mask } = positions;
        let [keys, values] = cache;
        let (count, size) = (x.dim(0)?, config.head_size());
        let end = start + count;
        let heads = |linear: &Linear| linear.forward(x)?.reshape((1, count, (), size))?.transpose(1, 2)?.contiguous();
        keys.slice_set(&rope(&heads(&self.key)?, cos, sin)?.squeeze(0)?, 1, *start)?;
        values.slice_set(&heads(&self.value)?.squeeze(0)?, 1, *start)?;

        // Query heads that share a key head are stacked as its rows, so that no key is copied.
        let queries = (rope(&heads(&self.query)?, cos, sin)? / (size as f64).sqrt())?;
        let mut scores = queries.reshape((config.key_heads(), (), size))?.matmul(&keys.narrow(1, 0, end)?.t()?)?;
        if let Some(mask) = mask {
            scores = scores.reshape(((), count, end))?.broadcast_add(mask)?.reshape(scores.shape())?;
        }
        let mixed = softmax_last_dim(&scores)?.matmul(&values.narrow(1, 0, end)?)?;
        self.output.forward(&mixed.reshape(((), count, size))?.transpose(0, 1)?.reshape((count, ()))?)
    }
}
