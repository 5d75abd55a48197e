//! Chooses a token from the network's scores, by the call's sampling fields.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use flow_protocol::{FlowError, Sampling};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::internal;

/// Below this, dividing by the temperature would overflow, and the choice is the best token anyway.
const LEAST_TEMPERATURE: f64 = 1e-4;

pub struct Sampler {
    random: StdRng,
    /// `None` always takes the best token.
    temperature: Option<f64>,
    top_k: usize,
    top_p: f32,
    frequency_penalty: f32,
    presence_penalty: f32,
}

impl Sampler {
    pub fn new(sampling: &Sampling) -> Sampler {
        let narrowed = sampling.top_k.is_some() || sampling.top_p.is_some();
        let temperature = sampling.temperature.unwrap_or(if narrowed { 1.0 } else { 0.0 });
        let top_p = sampling.top_p.unwrap_or(1.0);
        Sampler {
            random: StdRng::seed_from_u64(sampling.seed.map_or_else(rand::random, i64::cast_unsigned)),
            temperature: (temperature >= LEAST_TEMPERATURE && top_p >= 1e-6).then_some(temperature),
            top_k: sampling.top_k.map_or(usize::MAX, |k| k.max(1) as usize),
            top_p: top_p as f32,
            frequency_penalty: sampling.frequency_penalty.unwrap_or(0.0) as f32,
            presence_penalty: sampling.presence_penalty.unwrap_or(0.0) as f32,
        }
    }

    /// Lowers the scores of tokens that the reply holds already.
    pub fn penalize(&self, logits: &mut [f32], reply: &[u32]) {
        let mut counts = HashMap::new();
        reply.iter().for_each(|token| *counts.entry(*token).or_insert(0.0) += 1.0);
        for (token, count) in counts {
            logits[token as usize] -= self.presence_penalty + self.frequency_penalty * count;
        }
    }

    pub fn choose(&mut self, logits: &[f32]) -> Result<u32, FlowError> {
        self.sample(logits).map_err(internal)
    }

    fn sample(&mut self, logits: &[f32]) -> candle_core::Result<u32> {
        let logits = Tensor::new(logits, &Device::Cpu)?;
        let Some(temperature) = self.temperature else { return logits.argmax(0)?.to_scalar() };
        let chances: Vec<f32> = candle_nn::ops::softmax_last_dim(&(logits / temperature)?)?.to_vec1()?;
        let mut tokens: Vec<usize> = (0..chances.len()).collect();
        if self.top_k < tokens.len() {
            tokens.select_nth_unstable_by(self.top_k, |&a, &b| chances[b].total_cmp(&chances[a]));
            tokens.truncate(self.top_k);
        }
        let mut weights: Vec<f32> = tokens.iter().map(|&token| chances[token]).collect();
        if self.top_p < 1.0 {
            keep_nucleus(&mut weights, self.top_p);
        }
        let weights = WeightedIndex::new(weights).map_err(candle_core::Error::wrap)?;
        Ok(tokens[self.random.sample(weights)] as u32)
    }
}

/// Keeps the fewest of the largest chances that add up to `mass`, and sets the rest to zero.
fn keep_nucleus(chances: &mut [f32], mass: f32) {
    let mut largest_first: Vec<&mut f32> = chances.iter_mut().collect();
    largest_first.sort_by(|a, b| b.total_cmp(a));
    let mut kept = 0.0;
    for chance in largest_first {
        if kept < mass {
            kept += *chance;
        } else {
            *chance = 0.0;
        }
    }
}
