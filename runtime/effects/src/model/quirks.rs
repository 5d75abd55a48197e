//! What servers have refused, so that each refusal is met once in a process.

use std::collections::HashMap;
use std::sync::Mutex;

use flow_protocol::{Api, Model, ModelCall};
use flow_providers::{Refusals, SettingsUsed};

use crate::locked;

type ServedModel = (Api, Option<String>, String);

/// A quirk is kept only once the request that follows it has been taken.
#[derive(Default)]
pub(super) struct Quirks {
    refusals: Mutex<HashMap<(ServedModel, SettingsUsed), Refusals>>,
    batch_sizes: Mutex<HashMap<ServedModel, usize>>,
    ollamas: Mutex<HashMap<ServedModel, bool>>,
}

impl Quirks {
    pub fn of(&self, model: &Model, call: &ModelCall) -> Refusals {
        locked(&self.refusals).get(&(served(model), SettingsUsed::new(model, call))).copied().unwrap_or_default()
    }

    pub fn keep(&self, model: &Model, call: &ModelCall, refusals: Refusals) {
        locked(&self.refusals).insert((served(model), SettingsUsed::new(model, call)), refusals.lasting());
    }

    /// How many texts to embed at once, if more were refused.
    pub fn batch_size(&self, model: &Model) -> Option<usize> {
        locked(&self.batch_sizes).get(&served(model)).copied()
    }

    pub fn keep_batch_size(&self, model: &Model, size: usize) {
        locked(&self.batch_sizes).insert(served(model), size);
    }

    /// `None` until the server has been asked.
    pub fn is_ollama(&self, model: &Model) -> Option<bool> {
        locked(&self.ollamas).get(&served(model)).copied()
    }

    pub fn keep_is_ollama(&self, model: &Model, is_ollama: bool) {
        locked(&self.ollamas).insert(served(model), is_ollama);
    }
}

fn served(model: &Model) -> ServedModel {
    (model.api, model.base_url.clone(), model.name.clone())
}
