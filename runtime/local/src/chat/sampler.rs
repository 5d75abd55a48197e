//! Chooses a token from the network's scores, by the call's sampling fields.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use candle_transformers::generation::{self, LogitsProcessor};
use flow_protocol::{FlowError, Sampling};

use crate::internal;

/// Below this, dividing by the temperature would overflow, and the choice is the best token anyway.
const LEAST_TEMPERATURE: f64 = 1e-4;

pub struct Sampler {
    processor: LogitsProcessor,
    frequency_penalty: f32,
    presence_penalty: f32,
}

impl Sampler {
    pub fn new(sampling: &Sampling) -> Sampler {
        let narrowed = sampling.top_k.is_some() || sampling.top_p.is_some();
        let temperature = sampling.temperature.unwrap_or(if narrowed { 1.0 } else { 0.0 });
        let method = match (sampling.top_k.map(|k| k.max(1) as usize), sampling.top_p) {
            _ if temperature < LEAST_TEMPERATURE => generation::Sampling::ArgMax,
            (_, Some(p)) if p < 1e-6 => generation::Sampling::ArgMax,
            (None, None) => generation::Sampling::All { temperature },
            (Some(k), None) => generation::Sampling::TopK { k, temperature },
            (None, Some(p)) => generation::Sampling::TopP { p, temperature },
            (Some(k), Some(p)) => generation::Sampling::TopKThenTopP { k, p, temperature },
        };
        Sampler {
            processor: LogitsProcessor::from_sampling(
                sampling.seed.map_or_else(rand::random, i64::cast_unsigned),
                method,
            ),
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
        Tensor::new(logits, &Device::Cpu).and_then(|logits| self.processor.sample(&logits)).map_err(internal)
    }
}
