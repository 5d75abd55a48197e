//! The shape of a Llama-family network, from its `config.json`.

use std::f32::consts::TAU;

use serde::Deserialize;

use crate::files::Files;
use flow_protocol::FlowError;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    #[serde(default)]
    pub eos_token_id: serde_json::Value,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    hidden_act: Option<String>,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    use_sliding_window: Option<bool>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Newer files have this in place of the two above.
    rope_parameters: Option<Rope>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    rope_theta: Option<f32>,
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl Config {
    pub fn load(files: &Files) -> Result<Config, FlowError> {
        let config: Config = files.config("chat", &["llama", "mistral", "qwen2"])?;
        if let Some(other) = config.hidden_act.as_ref().filter(|activation| *activation != "silu") {
            return Err(files.unsupported(format!("its activation is {other:?}")));
        }
        if let Some(other) = config.rope().map(Rope::kind).filter(|kind| !["default", "llama3"].contains(kind)) {
            return Err(files.unsupported(format!("its rope scaling is {other:?}")));
        }
        let heads = config.num_attention_heads;
        if heads == 0 || !heads.is_multiple_of(config.key_heads()) || !config.head_size().is_multiple_of(2) {
            return Err(files.damaged("config.json", "its numbers of attention heads do not fit together"));
        }
        Ok(config)
    }

    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// No longer than a sliding window, within which attention is the plain kind.
    pub fn context_window(&self) -> usize {
        let sliding = self.sliding_window.filter(|_| self.use_sliding_window != Some(false));
        self.max_position_embeddings.min(sliding.unwrap_or(usize::MAX))
    }

    /// The angle by which each pair of a head's numbers turns from one position to the next.
    pub fn frequencies(&self) -> Vec<f32> {
        let theta = self.rope().and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0);
        let size = self.head_size();
        let plain = (0..size).step_by(2).map(|pair| theta.powf(pair as f32 / size as f32).recip());
        match self.rope().filter(|rope| rope.kind() == "llama3") {
            Some(rope) => plain.map(|frequency| rope.stretch(frequency)).collect(),
            None => plain.collect(),
        }
    }

    fn rope(&self) -> Option<&Rope> {
        self.rope_parameters.as_ref().or(self.rope_scaling.as_ref())
    }
}

impl Rope {
    fn kind(&self) -> &str {
        self.rope_type.as_deref().or(self.older_type.as_deref()).unwrap_or("default")
    }

    /// Llama 3 slows the low frequencies, keeps the high ones, and blends those between.
    fn stretch(&self, frequency: f32) -> f32 {
        let turns = self.original_max_position_embeddings * frequency / TAU;
        let kept = ((turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)).clamp(0.0, 1.0);
        frequency * (kept + (1.0 - kept) / self.factor)
    }
}
