//! The network against candle's own Llama, on small random weights in each precision.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};
use tokenizers::Tokenizer;

use crate::support::{ask, folder_with, name_of, text, write_json};

const HIDDEN: usize = 48;
const REPLY_TOKENS: usize = 6;

fn random_weights(precision: DType) -> HashMap<String, Tensor> {
    let mut shapes =
        vec![("model.embed_tokens".to_owned(), vec![49152, HIDDEN]), ("lm_head".into(), vec![49152, HIDDEN])];
    shapes.push(("model.norm".into(), vec![HIDDEN]));
    let parts: [(&str, &[usize]); 9] = [
        ("input_layernorm", &[HIDDEN]),
        ("self_attn.q_proj", &[HIDDEN, HIDDEN]),
        ("self_attn.k_proj", &[HIDDEN / 2, HIDDEN]),
        ("self_attn.v_proj", &[HIDDEN / 2, HIDDEN]),
        ("self_attn.o_proj", &[HIDDEN, HIDDEN]),
        ("post_attention_layernorm", &[HIDDEN]),
        ("mlp.gate_proj", &[70, HIDDEN]),
        ("mlp.up_proj", &[70, HIDDEN]),
        ("mlp.down_proj", &[HIDDEN, 70]),
    ];
    for layer in 0..2 {
        shapes.extend(parts.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape.to_vec())));
    }
    let mut random = StdRng::seed_from_u64(7);
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let numbers: Vec<f32> = (0..shape.iter().product()).map(|_: usize| random.random_range(-0.7..0.7)).collect();
        (format!("{name}.weight"), Tensor::from_vec(numbers, shape, &Device::Cpu).unwrap().to_dtype(precision).unwrap())
    };
    shapes.into_iter().map(tensor).collect()
}

fn reference(config: &Json, weights: HashMap<String, Tensor>, mut tokens: Vec<u32>) -> Vec<u32> {
    let config = serde_json::from_value::<LlamaConfig>(config.clone()).unwrap().into_config(false);
    let llama = Llama::load(VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu), &config).unwrap();
    let mut cache = Cache::new(false, DType::F32, &config, &Device::Cpu).unwrap();
    for _ in 0..REPLY_TOKENS {
        let input = Tensor::new(&*tokens, &Device::Cpu).unwrap().unsqueeze(0).unwrap();
        let logits = llama.forward(&input, 0, &mut cache).unwrap().flatten_all().unwrap();
        tokens.push(logits.argmax(0).unwrap().to_scalar().unwrap());
    }
    tokens.split_off(tokens.len() - REPLY_TOKENS)
}

#[test]
fn writes_the_same_tokens_as_candles_llama() {
    let llama3 = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    });
    for (precision, rope_scaling) in [(DType::BF16, Json::Null), (DType::F16, llama3), (DType::F32, Json::Null)] {
        let config = json!({
            "model_type": "llama", "vocab_size": 49152, "hidden_size": HIDDEN, "intermediate_size": 70,
            "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5,
            "max_position_embeddings": 1024, "eos_token_id": 2, "rope_theta": 5000.0, "rope_scaling": rope_scaling,
        });
        let folder = folder_with(&["tokenizer.json"]);
        write_json(folder.path(), "config.json", &config);
        // Saved as an editor on Windows would.
        std::fs::write(folder.path().join("chat_template.jinja"), "\u{feff}{{ messages[0].content }}\r\n").unwrap();
        let weights = random_weights(precision);
        let mut shard_of = json!({});
        for (shard, in_layer) in [("a.safetensors", true), ("b.safetensors", false)] {
            let mut part = weights.clone();
            part.retain(|name, _| name.contains("layers") == in_layer);
            part.keys().for_each(|name| shard_of[name] = json!(shard));
            candle_core::safetensors::save(&part, folder.path().join(shard)).unwrap();
        }
        write_json(folder.path(), "model.safetensors.index.json", &json!({ "weight_map": shard_of }));

        // The second prompt reuses the first's memory, makes it grow, and is read in two chunks.
        let tokenizer = Tokenizer::from_file(folder.path().join("tokenizer.json")).unwrap();
        for prompt in ["one two three".to_owned(), "one two three four five ".repeat(60)] {
            let tokens = tokenizer.encode(&*prompt, false).unwrap().get_ids().to_vec();
            let expected = tokenizer.decode(&reference(&config, weights.clone(), tokens), false).unwrap();
            assert_eq!(text(&ask(name_of(&folder), &prompt, REPLY_TOKENS as u64)), expected, "{precision:?}");
        }
    }
}
