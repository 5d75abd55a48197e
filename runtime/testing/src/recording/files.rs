//! The files that a recorded call made, kept with its answer so that a replay has them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_effects::FileStore;
use flow_machine::Res;
use flow_protocol::{Answer, FlowError};

/// Each file's bytes in base64, by its id.
pub type Contents = BTreeMap<String, String>;

pub fn save(store: &FileStore, answer: &Answer) -> Res<Contents> {
    let read = |file: &flow_ir::FileRef| {
        let bytes = std::fs::read(store.path(file)?).map_err(|error| FlowError::internal(error.to_string()))?;
        Ok((file.id.clone(), BASE64_STANDARD.encode(bytes)))
    };
    answer.files().into_iter().map(read).collect()
}

/// Says whether every file of the answer is in the store again.
pub fn restore(store: &FileStore, answer: &Answer, contents: &Contents) -> bool {
    answer.files().into_iter().all(|file| {
        let bytes = contents.get(&file.id).and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        bytes.is_some_and(|bytes| store.put(&file.name, &bytes).is_ok_and(|stored| stored.id == file.id))
    })
}
