//! The BERT encoder, with the weights' names that Hugging Face's `transformers` gives them.

use candle_core::{D, DType, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    pub num_attention_heads: usize,
    num_hidden_layers: usize,
    intermediate_size: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    hidden_act: Activation,
    layer_norm_eps: f64,
    /// Read only to refuse any other.
    #[serde(rename = "position_embedding_type")]
    _positions: Option<Positions>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    Gelu,
    GeluApproximate,
    Relu,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Positions {
    Absolute,
}

pub struct Bert {
    words: Embedding,
    positions: Embedding,
    segments: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(weights: VarBuilder, config: &Config) -> Result<Bert> {
        // A model that was saved with a head for some task has the encoder under a prefix.
        let prefixed = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if prefixed { weights.pp("bert") } else { weights };
        let table = |rows, name: &str| embedding(rows, config.hidden_size, weights.pp("embeddings").pp(name));
        let layer = |index| Layer::load(&weights.pp(format!("encoder.layer.{index}")), config);
        Ok(Bert {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?,
            segments: table(config.type_vocab_size, "token_type_embeddings")?,
            norm: layer_norm(config.hidden_size, config.layer_norm_eps, weights.pp("embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// Gives a vector for each token. Both arguments have a row for each text, and `padding` is 1 after its end.
    pub fn forward(&self, tokens: &Tensor, padding: &Tensor) -> Result<Tensor> {
        let positions = Tensor::arange(0, tokens.dim(1)? as u32, tokens.device())?.apply(&self.positions)?;
        let states = (tokens.apply(&self.words)? + tokens.zeros_like()?.apply(&self.segments)?)?;
        let states = states.broadcast_add(&positions)?.apply(&self.norm)?;
        let mask = (padding.to_dtype(DType::F32)? * f64::from(f32::MIN))?.unsqueeze(1)?.unsqueeze(1)?;
        self.layers.iter().try_fold(states, |states, layer| layer.forward(&states, &mask))
    }
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    activation: Activation,
    down: Linear,
    norm: LayerNorm,
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Layer> {
        let size = config.hidden_size;
        let square = |name: &str| linear(size, size, weights.pp(name));
        let norm = |name: &str| layer_norm(size, config.layer_norm_eps, weights.pp(name));
        Ok(Layer {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attention_output: square("attention.output.dense")?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear(size, config.intermediate_size, weights.pp("intermediate.dense"))?,
            activation: config.hidden_act,
            down: linear(config.intermediate_size, size, weights.pp("output.dense"))?,
            norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, states: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let (texts, width, size) = states.dims3()?;
        let head_size = size / self.heads;
        let by_head = |projection: &Linear| {
            states.apply(projection)?.reshape((texts, width, self.heads, head_size))?.transpose(1, 2)?.contiguous()
        };
        let scores = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / (head_size as f64).sqrt())?;
        let attended = ops::softmax(&scores.broadcast_add(mask)?, D::Minus1)?.matmul(&by_head(&self.value)?)?;
        let attended = attended.transpose(1, 2)?.contiguous()?.reshape((texts, width, size))?;
        let states = (attended.apply(&self.attention_output)? + states)?.apply(&self.attention_norm)?;
        let wide = states.apply(&self.up)?;
        let wide = match self.activation {
            Activation::Gelu => wide.gelu_erf(),
            Activation::GeluApproximate => wide.gelu(),
            Activation::Relu => wide.relu(),
        }?;
        (wide.apply(&self.down)? + states)?.apply(&self.norm)
    }
}
