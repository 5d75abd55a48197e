//! The embedded store: one SQLite file, which several processes may share.

mod file;
mod index;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use flow_os::blocking;
use flow_protocol::Partition;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Result, TransactionBehavior, params, params_from_iter};
use serde_json::json;
use tokio::sync::Mutex;

use self::index::Indexes;
use crate::backend::{Backend, Change, Filter, Stored, VectorSpace, Versions, Window};
use crate::{Res, vectors};

pub(crate) struct Sqlite {
    path: PathBuf,
    /// Its folder is Flow's home.
    is_at_home: bool,
    open: Arc<Mutex<Option<(Connection, Indexes)>>>,
}

impl Sqlite {
    pub fn new(path: PathBuf, is_at_home: bool) -> Sqlite {
        Sqlite { path, is_at_home, open: Arc::default() }
    }

    /// Does `work` in one transaction. Reading a file that is not there finds nothing, and does not make it.
    async fn with<T: Default + Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&Connection, &mut Indexes) -> Result<T> + Send + 'static,
    ) -> Res<T> {
        let (path, mut open) = (self.path.clone(), self.open.clone().lock_owned().await);
        let is_at_home = self.is_at_home;
        blocking(move || {
            let (db, indexes) = match &mut *open {
                Some(open) => open,
                None if !writes && !path.exists() => return Ok(T::default()),
                closed => closed.insert((file::open(&path, is_at_home)?, Indexes::default())),
            };
            let behavior = if writes { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
            let db = db.transaction_with_behavior(behavior).map_err(file::error)?;
            work(&db, indexes).and_then(|answer| db.commit().map(|()| answer)).map_err(file::error)
        })
        .await
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn space(&self, partition: &Partition, claim: Option<&VectorSpace>) -> Res<Option<VectorSpace>> {
        let (Partition { kind, collection, .. }, claim) = (partition.clone(), claim.cloned());
        self.with(claim.is_some(), move |db, _| {
            if let Some(VectorSpace { model, dimensions }) = claim {
                db.execute(
                    "INSERT OR IGNORE INTO spaces VALUES (?, ?, ?, ?)",
                    params![kind, collection, model, dimensions],
                )?;
            }
            let mut query =
                db.prepare_cached("SELECT model, dimensions FROM spaces WHERE kind = ? AND collection = ?")?;
            query
                .query_row([kind, collection], |row| Ok(VectorSpace { model: row.get(0)?, dimensions: row.get(1)? }))
                .optional()
        })
        .await
    }

    async fn write(&self, partition: &Partition, change: Change) -> Res<Option<u64>> {
        let (partition, only_deletes) = (partition.clone(), change.put.is_empty());
        let writing = self.with(true, move |db, _| {
            let number = match number_of(db, &partition)? {
                Some(number) => number,
                None => db
                    .prepare_cached("INSERT INTO shelves (kind, collection, scope) VALUES (?, ?, ?)")?
                    .insert([partition.kind, partition.collection, partition.scope])?,
            };
            let deleted = write(db, number, &change)?;
            // A scope is often someone's name, so it goes with its last entry.
            db.prepare_cached(
                "DELETE FROM shelves WHERE shelf = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE shelf = ?1)",
            )?
            .execute([number])?;
            Ok(deleted)
        });
        let deleted = writing.await?;
        if only_deletes && deleted > Some(0) {
            // The log keeps the old pages of what was forgotten until it is emptied.
            let open = self.open.clone().lock_owned().await;
            let emptying = move || open.as_ref().map(|(db, _)| db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
            blocking(move || emptying().transpose().map_err(file::error)).await?;
        }
        Ok(deleted)
    }

    async fn read(&self, partition: &Partition, filter: &Filter, window: Window) -> Res<Vec<Stored>> {
        let (partition, filter) = (partition.clone(), filter.clone());
        self.with(false, move |db, _| {
            let Some(partition) = number_of(db, &partition)? else { return Ok(Vec::new()) };
            let (source, mut values) = matching(partition, &filter);
            values.push(window.limit.map_or(-1, i64::from).into());
            // By the table that the search starts from, whose index is in this order, so that it stops at the limit.
            let first = if filter.ids.is_none() && !filter.tags.is_empty() { "tagged" } else { "entries" };
            let query =
                format!("SELECT entries.seq, entry FROM {source} ORDER BY {first}.seq {} LIMIT ?", window.direction());
            let mut query = db.prepare_cached(&query)?;
            query.query_map(params_from_iter(values), |row| Ok(Stored::new(row.get(0)?, row.get(1)?)))?.collect()
        })
        .await
    }

    async fn nearest(&self, partition: &Partition, filter: &Filter, vector: &[f32], limit: usize) -> Res<Vec<Stored>> {
        let (partition, filter, vector) = (partition.clone(), filter.clone(), vector.to_vec());
        self.with(false, move |db, indexes| {
            let Some(partition) = number_of(db, &partition)? else { return Ok(Vec::new()) };
            let is_narrowed = filter.ids.is_some() || !filter.tags.is_empty() || filter.after > 0;
            let only = is_narrowed.then(|| seqs(db, partition, &filter)).transpose()?;
            let scored = indexes.of(db, partition, vector.len())?.score(&vector, only.as_ref());
            let mut body = db.prepare_cached("SELECT entry FROM entries WHERE seq = ?")?;
            let best = vectors::best(scored, limit).into_iter().map(|(similarity, seq)| {
                Ok(Stored { seq, body: body.query_row([seq], |row| row.get(0))?, similarity: similarity.into() })
            });
            best.collect()
        })
        .await
    }

    async fn partitions(&self) -> Res<Vec<(Partition, u64)>> {
        self.with(false, |db, _| {
            let query =
                "SELECT kind, collection, scope, count(*) FROM shelves JOIN entries USING (shelf) GROUP BY shelf";
            let counted = |row: &rusqlite::Row| {
                let (kind, collection, scope, count): (_, _, _, i64) = row.try_into()?;
                Ok((Partition { kind, collection, scope }, count.unsigned_abs()))
            };
            db.prepare(query)?.query_map([], counted)?.collect()
        })
        .await
    }
}

fn number_of(db: &Connection, partition: &Partition) -> Result<Option<i64>> {
    let mut query = db.prepare_cached("SELECT shelf FROM shelves WHERE kind = ? AND collection = ? AND scope = ?")?;
    query.query_row([&partition.kind, &partition.collection, &partition.scope], |row| row.get(0)).optional()
}

/// What follows `FROM` to find a filter's entries, and its parameters. It starts from the most selective test.
fn matching(partition: i64, filter: &Filter) -> (String, Vec<Value>) {
    let (mut source, first): (String, Option<Value>) = match (&filter.ids, filter.tags.first()) {
        (Some(ids), _) => (
            "(SELECT DISTINCT value FROM json_each(?)) AS ids CROSS JOIN entries ON id = ids.value".into(),
            Some(json!(ids).to_string().into()),
        ),
        (None, Some(tag)) => (
            "(SELECT seq FROM tags WHERE tag = ?) AS tagged CROSS JOIN entries USING (seq)".into(),
            Some(tag.clone().into()),
        ),
        (None, None) => ("entries".into(), None),
    };
    let mut values: Vec<Value> = first.into_iter().chain([partition.into(), filter.after.into()]).collect();
    source.push_str(" WHERE shelf = ? AND entries.seq > ?");
    if !filter.tags.is_empty() {
        source.push_str(
            " AND NOT EXISTS (SELECT 1 FROM json_each(?) AS wanted
                WHERE NOT EXISTS (SELECT 1 FROM tags WHERE tags.seq = entries.seq AND tag = wanted.value))",
        );
        values.push(json!(filter.tags).to_string().into());
    }
    (source, values)
}

fn seqs(db: &Connection, partition: i64, filter: &Filter) -> Result<HashSet<i64>> {
    let (source, values) = matching(partition, filter);
    let mut query = db.prepare_cached(&format!("SELECT entries.seq FROM {source}"))?;
    query.query_map(params_from_iter(values), |row| row.get(0))?.collect()
}

fn write(db: &Connection, partition: i64, change: &Change) -> Result<Option<u64>> {
    let mut stored = Versions::new();
    let mut version = db.prepare_cached("SELECT seq, stamp FROM entries WHERE shelf = ? AND id = ?")?;
    for row in &change.put {
        let found = version.query_row(params![partition, row.id], |row| row.try_into()).optional()?;
        stored.extend(found.map(|version| (row.id.clone(), version)));
    }
    let Some(pending) = change.pending(&stored) else { return Ok(None) };

    let mut removed = change.delete.as_ref().map(|filter| seqs(db, partition, filter)).transpose()?.unwrap_or_default();
    stored.values().for_each(|(seq, _)| _ = removed.remove(seq));
    let deleted = removed.len() as u64;
    removed.extend(pending.iter().filter_map(|row| Some(stored.get(&row.id)?.0)));
    for seq in &removed {
        db.prepare_cached("DELETE FROM entries WHERE seq = ?")?.execute([seq])?;
    }
    if !removed.is_empty() {
        db.prepare_cached("UPDATE shelves SET removals = removals + 1 WHERE shelf = ?")?.execute([partition])?;
    }
    for row in pending {
        let mut insert = db.prepare_cached("INSERT INTO entries (shelf, id, stamp, entry) VALUES (?, ?, ?, ?)")?;
        let seq = insert.insert(params![partition, row.id, row.stamp, row.body])?;
        for tag in &row.tags {
            db.prepare_cached("INSERT INTO tags VALUES (?, ?)")?.execute(params![seq, tag])?;
        }
        if !row.vector.is_empty() {
            db.prepare_cached("INSERT INTO vectors VALUES (?, ?)")?
                .execute(params![seq, vectors::to_bytes(&row.vector)])?;
        }
    }
    Ok(Some(deleted))
}
