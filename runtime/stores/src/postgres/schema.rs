//! Makes the tables, the column for vectors and each collection's index, without holding up other users of the tables.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_protocol::FlowError;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use super::pool::{Pool, error};
use crate::backend::VectorSpace;
use crate::{Res, locked};

/// pgvector's limit for an index. Longer vectors are scanned.
const INDEXED_DIMENSIONS: u32 = 2000;
/// How long a write waits for its collection's index. Until there is one, a search compares every vector.
const INDEX_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(500);
/// Two processes must not change the tables at once.
const LOCK_TABLES: &str = "SELECT pg_advisory_xact_lock(hashtextextended('flow_entries', 0))";
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS flow_spaces (space text PRIMARY KEY, model text NOT NULL, dimensions bigint NOT NULL);
    CREATE TABLE IF NOT EXISTS flow_entries (
        seq bigint GENERATED ALWAYS AS IDENTITY, shelf text NOT NULL, id text NOT NULL, space text NOT NULL,
        kind text NOT NULL, collection text NOT NULL, scope text NOT NULL, stamp text NOT NULL, tags text[] NOT NULL,
        entry json NOT NULL, PRIMARY KEY (shelf, id));
    CREATE INDEX IF NOT EXISTS flow_entries_in_order ON flow_entries (shelf, seq);
    CREATE INDEX IF NOT EXISTS flow_entries_by_tag ON flow_entries USING gin (tags) WITH (fastupdate = off);";
/// Everyone queues behind a statement that waits for the whole table, so it soon gives up.
const COLUMN: &str = "
    CREATE EXTENSION IF NOT EXISTS vector;
    SET LOCAL lock_timeout = '50ms';
    ALTER TABLE flow_entries ADD COLUMN IF NOT EXISTS embedding vector";

/// A role that may not create tables can still use them once they are there.
pub(super) async fn make_tables(db: &mut Client) -> Result<(), Error> {
    if db.query_typed("SELECT 1 WHERE to_regclass('flow_entries') IS NULL", &[]).await?.is_empty() {
        return Ok(());
    }
    db.batch_execute(&format!("{LOCK_TABLES}; {TABLES}")).await
}

pub(super) async fn make_space(
    db: &mut Client,
    key: &str,
    VectorSpace { model, dimensions }: &VectorSpace,
) -> Result<(), Error> {
    let column = "SELECT 1 FROM pg_attribute WHERE attrelid = 'flow_entries'::regclass AND attname = 'embedding'";
    while db.query_typed(column, &[]).await?.is_empty() {
        match db.batch_execute(&format!("{LOCK_TABLES}; {COLUMN}")).await {
            Err(busy) if busy.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => tokio::time::sleep(PAUSE).await,
            added => added?,
        }
    }
    let insert = "INSERT INTO flow_spaces VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    db.execute(insert, &[&key, model, &i64::from(*dimensions)]).await.map(drop)
}

/// Each collection has its own index, as an index takes vectors of one length.
#[derive(Default)]
pub(super) struct Indexes {
    /// The keys of the collections whose index is there, or is on its way.
    begun: Mutex<HashSet<String>>,
    /// A table takes one build at a time.
    turn: tokio::sync::Mutex<()>,
}

impl Indexes {
    /// Each process looks once, so a build that was cut short is made again.
    pub async fn ensure(self: &Arc<Self>, pool: &Arc<Pool>, key: &str, dimensions: u32) -> Res<()> {
        if dimensions > INDEXED_DIMENSIONS || !locked(&self.begun).insert(key.to_owned()) {
            return Ok(());
        }
        let (indexes, pool, key) = (self.clone(), pool.clone(), key.to_owned());
        let building = tokio::spawn(async move {
            let _turn = indexes.turn.lock().await;
            let built = async { build(pool.get().await?.client(), &key, dimensions).await.map_err(error) }.await;
            built.inspect_err(|_| _ = locked(&indexes.begun).remove(&key))
        });
        match tokio::time::timeout(INDEX_WAIT, building).await {
            Ok(built) => built.map_err(|error| FlowError::internal(error.to_string()))?,
            Err(_) => Ok(()),
        }
    }
}

/// `key` is hex, so it can be in a name.
async fn build(db: &mut Client, key: &str, dimensions: u32) -> Result<(), Error> {
    let name = format!("flow_{key}");
    let state = "SELECT (SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)),
        EXISTS (SELECT 1 FROM pg_stat_progress_create_index
                WHERE datname = current_database() AND relid = 'flow_entries'::regclass)";
    let create = format!(
        "CREATE INDEX CONCURRENTLY IF NOT EXISTS {name} ON flow_entries
         USING hnsw ((embedding::vector({dimensions})) vector_ip_ops) WHERE space = '{key}'"
    );
    loop {
        let rows = db.query_typed(state, &[(&name, Type::TEXT)]).await?;
        let (is_valid, is_busy): (Option<bool>, bool) = rows.first().map_or((None, false), |it| (it.get(0), it.get(1)));
        let done = match is_valid {
            Some(true) => return Ok(()),
            _ if is_busy => {
                tokio::time::sleep(PAUSE).await;
                continue;
            }
            Some(false) => db.batch_execute(&format!("DROP INDEX CONCURRENTLY IF EXISTS {name}")).await,
            None => db.batch_execute(&create).await,
        };
        match done {
            // Two builds that begin in the same moment wait for each other, and the server ends one.
            Err(met) if met.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => {}
            done => done?,
        }
    }
}
