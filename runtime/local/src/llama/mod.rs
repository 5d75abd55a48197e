//! The Llama network: from tokens to the scores of the next one.

mod attention;
mod config;
mod linear;
mod vectors;

use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::{Device, Result, Tensor, bail};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope;

use attention::{Chunk, Head, attend};
pub use config::Config;
use linear::Linear;

use crate::weights::Weights;

/// A long prompt is read this many tokens at a time, few enough to stay in the processor's cache.
const CHUNK_TOKENS: usize = 128;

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
    layers: Vec<Vec<Head>>,
}

/// Where a chunk stands in the text.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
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
        memory.layers.resize(self.layers.len(), vec![Head::default(); self.config.key_heads()]);
        // Inside the pool, handing work to its threads costs no system call.
        candle_core::utils::with_threadpool(|| {
            let mut last = self.norm.clone();
            for chunk in tokens[known..].chunks(CHUNK_TOKENS) {
                let positions = self.positions(memory.tokens.len(), chunk.len())?;
                let mut x = self.embeddings.rows(chunk)?;
                for (layer, cache) in self.layers.iter().zip(&mut memory.layers) {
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

    fn positions(&self, start: usize, count: usize) -> Result<Positions> {
        let angles =
            (start..start + count).flat_map(|at| self.frequencies.iter().map(move |frequency| at as f32 * frequency));
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((count, ()))?;
        Ok(Positions { start, cos: angles.cos()?, sin: angles.sin()? })
    }
}

impl Layer {
    fn forward(&self, x: &Tensor, cache: &mut [Head], positions: &Positions, config: &Config) -> Result<Tensor> {
        let normed = rms_norm(x, &self.attention_norm, config.rms_norm_eps)?;
        let x = (x + self.attend(&normed, cache, positions, config)?)?;
        let normed = rms_norm(&x, &self.feed_norm, config.rms_norm_eps)?;
        x + self.down.forward(&(self.gate.forward(&normed)?.silu()? * self.up.forward(&normed)?)?)?
    }

    fn attend(&self, x: &Tensor, cache: &mut [Head], positions: &Positions, config: &Config) -> Result<Tensor> {
        let (count, size) = (x.dim(0)?, config.head_size());
        let heads = |linear: &Linear| linear.forward(x)?.reshape((1, count, (), size))?.transpose(1, 2)?.contiguous();
        let turned = |linear| rope(&heads(linear)?, &positions.cos, &positions.sin)?.flatten_all()?.to_vec1();
        let (mut queries, keys) = (turned(&self.query)?, turned(&self.key)?);
        let values = heads(&self.value)?.flatten_all()?.to_vec1()?;
        attend(cache, Chunk { start: positions.start, count, size }, &mut queries, &keys, &values);
        let mixed = Tensor::from_vec(queries, (config.num_attention_heads, count, size), &Device::Cpu)?;
        self.output.forward(&mixed.transpose(0, 1)?.reshape((count, ()))?)
    }
}
