//! The memory of one test. An empty SQLite file stands in for each store, so no real one is reached.

use std::collections::HashMap;

use flow_machine::Res;
use flow_protocol::{Answer, FlowError, Store, StoreCall};
use flow_stores::Stores;
use tempfile::TempDir;

use crate::world::World;

#[derive(Default)]
pub struct Memory {
    /// Made at the first call, since most tests have none.
    files: Option<(Stores, TempDir)>,
    numbers: HashMap<Store, usize>,
}

impl Memory {
    pub fn answer(&mut self, world: &World, call: &StoreCall, call_id: &str) -> Res<Answer> {
        let (stores, folder) = match &mut self.files {
            Some(files) => files,
            none => {
                let folder = tempfile::tempdir()
                    .map_err(|error| FlowError::configuration(format!("Cannot make a folder for memory: {error}.")))?;
                none.insert((Stores::new(folder.path()), folder))
            }
        };
        let next = self.numbers.len();
        let number = self.numbers.entry(call.store.clone()).or_insert(next);
        let path = Some(folder.path().join(format!("{number}.sqlite")).display().to_string());
        let call = StoreCall { store: Store::Sqlite { path }, ..call.clone() };
        let no_secrets = |_: &_| Err(FlowError::internal("a SQLite file needs no secret"));
        world.wait_for(stores.perform(&call, call_id, &no_secrets)).map(Answer::Store)
    }
}
