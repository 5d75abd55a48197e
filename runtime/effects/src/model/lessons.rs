//! The refusals that hold for every call to a model, so that each is met once in a process.

use std::collections::HashMap;
use std::sync::Mutex;

use flow_protocol::{Api, Model};
use flow_providers::Refusals;

use crate::locked;

type ServedModel = (Api, Option<String>, String);

#[derive(Default)]
pub(super) struct Lessons(Mutex<HashMap<ServedModel, Refusals>>);

impl Lessons {
    pub fn of(&self, model: &Model) -> Refusals {
        locked(&self.0).get(&served(model)).copied().unwrap_or_default()
    }

    pub fn keep(&self, model: &Model, refusals: Refusals) {
        // A refused schema or history says nothing about the next one.
        let lasting = Refusals { structured_output: false, thinking_blocks: false, ..refusals };
        locked(&self.0).insert(served(model), lasting);
    }
}

fn served(model: &Model) -> ServedModel {
    (model.api, model.base_url.clone(), model.name.clone())
}
