//! Large values, stored once and found by their hash.

use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::{Fault, Stored};

/// Hashed before it reaches the writer, which all runs wait for.
pub(crate) struct Blob {
    pub(super) json: String,
    pub(super) sha256: [u8; 32],
}

impl Blob {
    pub fn new(json: String) -> Blob {
        Blob { sha256: Sha256::digest(&json).into(), json }
    }

    pub fn of(value: &impl Serialize) -> Blob {
        Blob::new(encode(value))
    }

    pub(super) fn store(&self, db: &Connection) -> Stored<i64> {
        let mut find = db.prepare_cached("SELECT id FROM blobs WHERE sha256 = ?")?;
        match find.query_row([self.sha256], |row| row.get::<_, i64>(0)).optional()? {
            Some(id) => {
                // A damaged copy would otherwise spoil every later run with the same value.
                let mut mend = db.prepare_cached("UPDATE blobs SET json = ?2 WHERE id = ?1 AND json IS NOT ?2")?;
                Ok(mend.execute((id, &self.json)).map(|_| id)?)
            }
            None => {
                let mut insert = db.prepare_cached("INSERT INTO blobs (sha256, json) VALUES (?, ?)")?;
                Ok(insert.insert((self.sha256, &self.json))?)
            }
        }
    }
}

pub(super) fn load(db: &Connection, id: i64) -> Stored<String> {
    load_checked(db, id).map(|blob| blob.json)
}

pub(super) fn load_checked(db: &Connection, id: i64) -> Stored<Blob> {
    let mut find = db.prepare_cached("SELECT json, sha256 FROM blobs WHERE id = ?")?;
    match find.query_row([id], |row| Ok((Blob::new(row.get(0)?), row.get::<_, [u8; 32]>(1)?))).optional()? {
        Some((blob, sha256)) if blob.sha256 == sha256 => Ok(blob),
        _ => Err(Fault::Damaged("a stored value is missing or does not match its checksum".to_owned())),
    }
}

pub(super) fn encode(value: &impl Serialize) -> String {
    flow_ir::with_stack(|| serde_json::to_string(value)).expect("what the journal holds has only string keys")
}

pub(super) fn decode<T: DeserializeOwned>(json: &str) -> Stored<T> {
    let mut reader = serde_json::Deserializer::from_str(json);
    // A value's tags double its depth, which the machine has already limited.
    reader.disable_recursion_limit();
    T::deserialize(&mut reader).map_err(|error| Fault::Damaged(format!("a stored value cannot be read: {error}")))
}
