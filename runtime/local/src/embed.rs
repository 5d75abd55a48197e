//! Sentence embeddings from a BERT-style model.

use std::sync::Arc;
use std::time::Instant;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use flow_protocol::{EmbedCall, EmbedReply, FlowError, Usage};
use rayon::prelude::*;
use serde_json::Value as Json;
use tokenizers::Tokenizer;

use crate::bert::{Bert, Config};
use crate::files::Files;
use crate::loaded::Loaded;
use crate::{Watch, internal};

/// In one pass of the network. More would not fit a core's cache, and be slower.
const BATCH_TOKENS: usize = 256;
/// How many passes each thread makes before a cancellation is noticed.
const PASSES_A_TURN: usize = 8;
/// A text with more bytes than this for each token of the window is refused without being tokenized.
const MOST_BYTES_A_TOKEN: usize = 1000;

static MODELS: Loaded<Embedder> = Loaded::new();

struct Embedder {
    network: Bert,
    config: Config,
    tokenizer: Tokenizer,
    /// The first token stands for the text, in place of the mean of all.
    first_token: bool,
    normalize: bool,
}

pub fn embed(call: &EmbedCall, watch: &Watch) -> Result<EmbedReply, FlowError> {
    let name = &call.model.name;
    let model = MODELS.get_or_load(name, watch, Embedder::load)?;
    let started = Instant::now();
    let size = model.config.hidden_size;
    if call.dimensions.is_some_and(|wanted| wanted as usize != size) {
        let message = format!("`{name}` gives {size} dimensions and cannot shorten them. Leave out `dimensions`.");
        return Err(FlowError::configuration(message));
    }
    let window = model.config.max_position_embeddings.min(call.model.context_window.map_or(usize::MAX, |n| n as usize));
    let mut texts = Vec::new();
    for (index, text) in call.texts.iter().enumerate() {
        watch.check()?;
        let encoding = (text.len() / MOST_BYTES_A_TOKEN <= window).then(|| model.tokenizer.encode_fast(&**text, true));
        let Some(encoding) = encoding.transpose().map_err(internal)?.filter(|tokens| tokens.len() <= window) else {
            let message = format!("Text [{index}] is longer than the {window} tokens that `{name}` reads. Split it.");
            return Err(FlowError::validation(message));
        };
        texts.push((index, encoding.get_ids().to_vec()));
    }

    // Texts of like length need little padding.
    texts.sort_by_key(|(_, tokens)| tokens.len());
    let mut embeddings = vec![Vec::new(); texts.len()];
    let mut batches: Vec<Vec<&[u32]>> = Vec::new();
    for (_, tokens) in &texts {
        match batches.last_mut().filter(|batch| (batch.len() + 1) * tokens.len() <= BATCH_TOKENS) {
            Some(batch) => batch.push(tokens),
            None => batches.push(vec![tokens]),
        }
    }
    let mut places = texts.iter().map(|(index, _)| *index);
    // Much of a pass runs on one thread, so several run at once.
    for turn in batches.chunks(PASSES_A_TURN * rayon::current_num_threads()) {
        watch.check()?;
        let vectors: Result<Vec<_>, _> = turn.par_iter().with_max_len(1).map(|batch| model.vectors(batch)).collect();
        for (vector, index) in vectors.map_err(internal)?.into_iter().flatten().zip(&mut places) {
            embeddings[index] = vector;
        }
    }
    let usage =
        Usage { prompt_tokens: texts.iter().map(|(_, tokens)| tokens.len() as u64).sum(), completion_tokens: 0 };
    Ok(EmbedReply {
        embeddings,
        usage,
        response_time_ms: started.elapsed().as_millis() as u64,
        ..EmbedReply::default()
    })
}

/// Counts text as an embedding model does.
pub struct TokenCounter(Arc<Embedder>);

impl TokenCounter {
    pub fn load(name: &str, watch: &Watch) -> Result<TokenCounter, FlowError> {
        MODELS.get_or_load(name, watch, Embedder::load).map(TokenCounter)
    }

    /// With the marks that the model puts around a text. What it cannot tokenize counts as a token for each byte.
    pub fn count(&self, text: &str) -> usize {
        self.0.tokenizer.encode_fast(text, true).map_or(text.len(), |tokens| tokens.len())
    }

    /// The most tokens that the model reads.
    pub fn most(&self) -> usize {
        self.0.config.max_position_embeddings
    }
}

impl Embedder {
    fn load(files: &Files) -> Result<Embedder, FlowError> {
        let config: Config = files.config("embeddings", &["bert"])?;
        if config.num_attention_heads == 0 {
            return Err(files.damaged("config.json", "it has no attention heads"));
        }
        let (mut first_token, mut normalize) = (false, false);
        for module in files.json::<Vec<Json>>("modules.json")?.unwrap_or_default() {
            match module["type"].as_str().and_then(|path| path.rsplit('.').next()).unwrap_or_default() {
                "Transformer" => {}
                "Normalize" => normalize = true,
                "Pooling" => first_token = pools_first_token(files, module["path"].as_str().unwrap_or_default())?,
                other => return Err(files.unsupported(format!("it has a {other:?} module"))),
            }
        }
        let mut tokenizer = files.tokenizer()?;
        tokenizer.set_encode_special_tokens(true);
        let network = (files.weights()?.to_tensors())
            .and_then(|tensors| Bert::load(VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config))
            .map_err(|error| files.damaged("the weights", error))?;
        Ok(Embedder { network, config, tokenizer, first_token, normalize })
    }

    fn vectors(&self, texts: &[&[u32]]) -> candle_core::Result<Vec<Vec<f32>>> {
        let width = texts.iter().map(|tokens| tokens.len()).max().unwrap_or_default();
        let grid = |cell: fn(Option<&u32>) -> u32| {
            let cells = texts.iter().flat_map(|tokens| (0..width).map(|at| cell(tokens.get(at))));
            Tensor::from_iter(cells, &Device::Cpu)?.reshape((texts.len(), width))
        };
        let (tokens, padding) = (grid(|token| token.copied().unwrap_or(0))?, grid(|token| token.is_none().into())?);
        let states = self.network.forward(&tokens, &padding)?;
        let pool = |(row, tokens): (usize, &&[u32])| {
            let vector = states.get(row)?.narrow(0, 0, if self.first_token { 1 } else { tokens.len() })?.mean(0)?;
            let length = if self.normalize { vector.sqr()?.sum_all()?.to_scalar::<f32>()?.sqrt() } else { 1.0 };
            (vector / f64::from(length.max(f32::EPSILON)))?.to_vec1()
        };
        texts.iter().enumerate().map(pool).collect()
    }
}

fn pools_first_token(files: &Files, folder: &str) -> Result<bool, FlowError> {
    let file = format!("{folder}/config.json");
    let pooling: serde_json::Map<_, _> = files.json(&file)?.ok_or_else(|| files.missing(&file))?;
    let flags = pooling.iter().filter(|(_, on)| **on == true).filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
    match flags.chain(pooling.get("pooling_mode").and_then(Json::as_str)).collect::<Vec<_>>()[..] {
        ["cls_token" | "cls"] => Ok(true),
        ["mean_tokens" | "mean"] => Ok(false),
        ref other => Err(files.unsupported(format!("its pooling is {other:?}"))),
    }
}
