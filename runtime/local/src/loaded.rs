//! Keeps each model in memory once it has loaded.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flow_protocol::FlowError;

use crate::Watch;
use crate::files::Files;

/// Each model has its own lock, so that one's download holds up no other.
type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

pub struct Loaded<T>(Mutex<BTreeMap<String, Slot<T>>>);

impl<T> Loaded<T> {
    pub const fn new() -> Self {
        Loaded(Mutex::new(BTreeMap::new()))
    }

    pub fn get_or_load(
        &self,
        name: &str,
        watch: &Watch,
        load: fn(&Files) -> Result<T, FlowError>,
    ) -> Result<Arc<T>, FlowError> {
        let slot = watch.lock(&self.0)?.entry(name.to_owned()).or_default().clone();
        let mut slot = watch.lock(&slot)?;
        match &*slot {
            Some(model) => Ok(model.clone()),
            None => Ok(slot.insert(Arc::new(load(&Files::open(name, watch)?)?)).clone()),
        }
    }
}
