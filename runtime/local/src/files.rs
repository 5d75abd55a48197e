//! A model's files, from a folder or from Hugging Face.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use flow_protocol::FlowError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokenizers::Tokenizer;

use crate::hub::is_plain_name;
use crate::weights::Weights;
use crate::{Hub, Watch};

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

pub struct Files<'a> {
    pub name: &'a str,
    /// `None` for a folder.
    hub: Option<Hub>,
    watch: &'a Watch<'a>,
}

impl<'a> Files<'a> {
    pub fn open(name: &'a str, watch: &'a Watch<'a>) -> Result<Files<'a>, FlowError> {
        if Path::new(name).is_dir() {
            return Ok(Files { name, hub: None, watch });
        }
        if name.split('/').count() > 2 || !name.split('/').all(is_plain_name) {
            return Err(FlowError::configuration(format!(
                "The local model {name:?} is neither a folder nor a Hugging Face name such as \
                 \"HuggingFaceTB/SmolLM2-360M-Instruct\"."
            )));
        }
        Ok(Files { name, hub: Some(Hub::from_env()), watch })
    }

    /// `config.json`, whose `model_type` must be one of `architectures`. It is checked before any large download.
    pub fn config<T: DeserializeOwned>(&self, purpose: &str, architectures: &[&str]) -> Result<T, FlowError> {
        let name = self.name;
        let config: Json = self.json("config.json")?.ok_or_else(|| {
            FlowError::configuration(match &self.hub {
                None => format!("The folder `{name}` holds no model: it has no config.json."),
                Some(hub) if hub.offline => format!("The model `{name}` is not cached, and HF_HUB_OFFLINE is set."),
                Some(_) => format!(
                    "There is no folder `{name}`, and Hugging Face has no model of that name with a config.json. \
                     Check the name. For a GGUF model, use Ollama."
                ),
            })
        })?;
        let found = config["model_type"].as_str().unwrap_or("unknown");
        if !architectures.contains(&found) {
            return Err(self.unsupported(format!(
                "its architecture is {found:?}, and for {purpose} `local` runs only {}",
                architectures.join(", ")
            )));
        }
        if !config["quantization_config"].is_null() {
            return Err(self.unsupported("its weights are quantized"));
        }
        T::deserialize(config).map_err(|error| self.damaged("config.json", error))
    }

    pub fn text(&self, file: &str) -> Result<Option<String>, FlowError> {
        let Some(path) = self.path(file)? else { return Ok(None) };
        let text = std::fs::read_to_string(path).map_err(|error| self.damaged(file, error))?;
        Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>, FlowError> {
        self.text(file)?.map(|text| serde_json::from_str(&text).map_err(|error| self.damaged(file, error))).transpose()
    }

    /// With its padding and truncation off.
    pub fn tokenizer(&self) -> Result<Tokenizer, FlowError> {
        let file = "tokenizer.json";
        let text = self.text(file)?.ok_or_else(|| self.missing(file))?;
        let mut tokenizer = Tokenizer::from_bytes(text).map_err(|error| self.damaged(file, error))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| self.damaged(file, error))?;
        Ok(tokenizer)
    }

    pub fn weights(&self) -> Result<Weights, FlowError> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        let known_sharded = self.hub.as_ref().is_some_and(|hub| hub.cached(self.name, SHARD_INDEX).is_some());
        let shards: BTreeSet<String> = if !known_sharded && self.path(WEIGHTS)?.is_some() {
            [WEIGHTS.to_owned()].into()
        } else {
            self.json::<Index>(SHARD_INDEX)?.ok_or_else(|| self.missing(WEIGHTS))?.weight_map.into_values().collect()
        };
        let mut weights = Weights::default();
        for shard in &shards {
            let path = self.path(shard)?.ok_or_else(|| self.missing(shard))?;
            weights.add_file(&path).map_err(|error| self.damaged(shard, error))?;
        }
        Ok(weights)
    }

    fn path(&self, file: &str) -> Result<Option<PathBuf>, FlowError> {
        match &self.hub {
            Some(hub) => hub.file(self.name, file, self.watch),
            None => Ok(Some(Path::new(self.name).join(file)).filter(|path| path.exists())),
        }
    }

    pub fn unsupported(&self, reason: impl Display) -> FlowError {
        FlowError::configuration(format!(
            "`{}` cannot run in process: {reason}. Choose another model, or serve this one with Ollama and use an \
             `openai` resource.",
            self.name
        ))
    }

    pub fn missing(&self, file: &str) -> FlowError {
        self.unsupported(format!("it has no {file}"))
    }

    pub fn damaged(&self, what: &str, error: impl Display) -> FlowError {
        FlowError::configuration(format!("Could not read {what} of the model `{}`: {error}.", self.name))
    }
}
