//! PostgreSQL. pgvector is needed only once a vector is stored.

pub(crate) mod pool;
mod schema;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use flow_protocol::Partition;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row as Answer};

use self::pool::{Pool, error};
use self::schema::{Indexes, make_space, make_tables};
use crate::backend::{Backend, Change, Filter, Row, Stored, VectorSpace, Versions, Window};
use crate::{Res, rows};

/// Room for the few entries of a partition that are not what it is mostly read for, such as a summary among turns.
const SPARE_ENTRIES: i64 = 8;
/// With the parameters of [`matching`].
const MATCHES: &str = "shelf = $1 AND seq > $2 AND ($3 IS NULL OR id = ANY($3)) AND ($4 = '{}' OR tags @> $4)";

/// Statements are sent with their types, which saves a round trip and lets the planner see the values.
type Parameters<'a> = Vec<(&'a (dyn ToSql + Sync), Type)>;

pub(crate) struct Postgres {
    pool: Arc<Pool>,
    indexes: Arc<Indexes>,
}

impl Postgres {
    pub async fn connect(pool: Arc<Pool>) -> Res<Postgres> {
        make_tables(pool.get().await?.client()).await.map_err(error)?;
        Ok(Postgres { pool, indexes: Arc::default() })
    }

    async fn query(&self, query: &str, parameters: Parameters<'_>) -> Res<Vec<Answer>> {
        self.pool.get().await?.client().query_typed(query, &parameters).await.map_err(error)
    }

    /// The planner takes any tag for a rare one, and would fetch all of a session's turns to sort them. So the first
    /// entries in order are tried, which gives `None` if too few of them have the tags.
    async fn read_in_order(&self, key: &String, filter: &Filter, window: Window) -> Res<Option<Vec<Stored>>> {
        let Some(limit) = window.limit.filter(|_| filter.ids.is_none() && !filter.tags.is_empty()) else {
            return Ok(None);
        };
        let (limit, tried) = (limit as usize, i64::from(limit) + SPARE_ENTRIES);
        let query = format!(
            "SELECT seq, CASE WHEN tags @> $3 THEN entry::text END FROM flow_entries
             WHERE shelf = $1 AND seq > $2 ORDER BY seq {} LIMIT {tried}",
            window.direction()
        );
        let parameters: Parameters =
            vec![(key, Type::TEXT), (&filter.after, Type::INT8), (&filter.tags, Type::TEXT_ARRAY)];
        let mut pooled = self.pool.get().await?;
        let reading = async {
            let db = pooled.client().transaction().await?;
            // Nor does it expect a partition to be long, unless its statistics name that very partition.
            db.batch_execute("SET LOCAL enable_sort = off").await?;
            let rows = db.query_typed(&query, &parameters).await?;
            db.commit().await.map(|()| rows)
        };
        let rows = reading.await.map_err(error)?;
        let tagged = rows.iter().filter_map(|row| Some(Stored::new(row.get(0), row.get::<_, Option<String>>(1)?)));
        let found = Vec::from_iter(tagged.take(limit));
        Ok((found.len() == limit || (rows.len() as i64) < tried).then_some(found))
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn space(&self, partition: &Partition, claim: Option<&VectorSpace>) -> Res<Option<VectorSpace>> {
        let key = rows::collection_key(partition);
        loop {
            let stored = self
                .query("SELECT model, dimensions FROM flow_spaces WHERE space = $1", vec![(&key, Type::TEXT)])
                .await?;
            let claim = match (stored.first(), claim) {
                (Some(row), _) => {
                    let space = VectorSpace { model: row.get(0), dimensions: row.get::<_, i64>(1) as u32 };
                    if claim.is_some() {
                        self.indexes.ensure(&self.pool, &key, space.dimensions).await?;
                    }
                    return Ok(Some(space));
                }
                (None, None) => return Ok(None),
                (None, Some(claim)) => claim,
            };
            make_space(self.pool.get().await?.client(), &key, claim).await.map_err(|failure| {
                let mut error = error(failure);
                if error.message.contains("extension") {
                    error.message += " Vectors need pgvector: install it, and run CREATE EXTENSION vector.";
                }
                error
            })?;
        }
    }

    async fn write(&self, partition: &Partition, change: Change) -> Res<Option<u64>> {
        write(self.pool.get().await?.client(), partition, &change).await.map_err(error)
    }

    async fn read(&self, partition: &Partition, filter: &Filter, window: Window) -> Res<Vec<Stored>> {
        let (key, limit) = (rows::key(partition, &[]), window.limit.map(i64::from));
        if let Some(found) = self.read_in_order(&key, filter, window).await? {
            return Ok(found);
        }
        let query = format!(
            "SELECT seq, entry::text FROM flow_entries WHERE {MATCHES} ORDER BY seq {} LIMIT $5",
            window.direction()
        );
        let found = self.query(&query, [matching(&key, filter), vec![(&limit, Type::INT8)]].concat()).await?;
        Ok(found.iter().map(|row| Stored::new(row.get(0), row.get(1))).collect())
    }

    async fn nearest(&self, partition: &Partition, filter: &Filter, vector: &[f32], limit: usize) -> Res<Vec<Stored>> {
        let (key, space) = (rows::key(partition, &[]), rows::collection_key(partition));
        let parameters = [matching(&key, filter), vec![(&vector, Type::FLOAT4_ARRAY)]].concat();
        let query = |column: &str| {
            format!(
                "SELECT seq, entry::text, {column} <#> $5::vector AS distance FROM flow_entries
                 WHERE space = '{space}' AND embedding IS NOT NULL AND {MATCHES} ORDER BY distance LIMIT {limit}"
            )
        };
        let mut pooled = self.pool.get().await?;
        let searching = async {
            let db = pooled.client().transaction().await?;
            db.batch_execute(&format!("SET LOCAL hnsw.ef_search = {}", (limit * 4).clamp(200, 1000))).await?;
            let indexed = db.query_typed(&query(&format!("embedding::vector({})", vector.len())), &parameters).await?;
            // The index is searched before the filter is applied, so a short answer may have left entries out.
            if indexed.len() == limit { Ok(indexed) } else { db.query_typed(&query("embedding"), &parameters).await }
        };
        let found = searching.await.map_err(error)?;
        Ok(found
            .iter()
            .map(|row| Stored { seq: row.get(0), body: row.get(1), similarity: -row.get::<_, f64>(2) })
            .collect())
    }

    async fn partitions(&self) -> Res<Vec<(Partition, u64)>> {
        let found = self
            .query("SELECT kind, collection, scope, count(*) FROM flow_entries GROUP BY 1, 2, 3", Vec::new())
            .await?;
        let partition = |row: &Answer| Partition { kind: row.get(0), collection: row.get(1), scope: row.get(2) };
        Ok(found.iter().map(|row| (partition(row), row.get::<_, i64>(3).unsigned_abs())).collect())
    }
}

fn matching<'a>(key: &'a String, filter: &'a Filter) -> Parameters<'a> {
    vec![
        (key, Type::TEXT),
        (&filter.after, Type::INT8),
        (&filter.ids, Type::TEXT_ARRAY),
        (&filter.tags, Type::TEXT_ARRAY),
    ]
}

async fn write(db: &mut Client, partition: &Partition, change: &Change) -> Result<Option<u64>, Error> {
    let (key, space, ids) = (rows::key(partition, &[]), rows::collection_key(partition), change.ids());
    let db = db.transaction().await?;
    // Writers of one partition take turns, so its entries appear in the order of their seqs.
    db.query_typed("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", &[(&key, Type::TEXT)]).await?;
    let query = "SELECT id, seq, stamp FROM flow_entries WHERE shelf = $1 AND id = ANY($2)";
    let stored = db.query_typed(query, &[(&key, Type::TEXT), (&ids, Type::TEXT_ARRAY)]).await?;
    let stored: Versions = stored.iter().map(|row| (row.get(0), (row.get(1), row.get(2)))).collect();
    let Some(pending) = change.pending(&stored) else { return Ok(None) };

    let mut deleted = 0;
    if let Some(filter) = &change.delete {
        let query = format!("DELETE FROM flow_entries WHERE {MATCHES} AND id <> ALL($5) RETURNING 1");
        let parameters = [matching(&key, filter), vec![(&ids, Type::TEXT_ARRAY)]].concat();
        deleted = db.query_typed(&query, &parameters).await?.len() as u64;
    }
    let replaced: Vec<&str> = pending.iter().map(|row| &*row.id).filter(|id| stored.contains_key(*id)).collect();
    if !replaced.is_empty() {
        let query = "DELETE FROM flow_entries WHERE shelf = $1 AND id = ANY($2)";
        db.query_typed(query, &[(&key, Type::TEXT), (&replaced, Type::TEXT_ARRAY)]).await?;
    }
    // The column for vectors is there only once one has been stored.
    let has_vectors = pending.iter().any(|row| !row.vector.is_empty());
    let (column, value) = if has_vectors { (", embedding", ", nullif(vector, '[]')::vector") } else { ("", "") };
    let insert = format!(
        "INSERT INTO flow_entries (shelf, space, kind, collection, scope, id, stamp, tags, entry{column})
         SELECT $1, $2, $3, $4, $5, id, stamp, string_to_array(tags, ' '), entry::json{value}
         FROM unnest($6, $7, $8, $9, $10) WITH ORDINALITY AS put (id, stamp, tags, entry, vector, place) ORDER BY place"
    );
    for batch in pending.chunks(100) {
        let column = |cell: fn(&Row) -> String| batch.iter().map(|row| cell(row)).collect::<Vec<_>>();
        let columns = [
            column(|row| row.id.clone()),
            column(|row| row.stamp.clone()),
            column(|row| row.tags.join(" ")),
            column(|row| row.body.clone()),
            column(|row| format!("{:?}", row.vector)),
        ];
        let names = [&key, &space, &partition.kind, &partition.collection, &partition.scope]
            .map(|name| (name as _, Type::TEXT));
        let lists = columns.iter().map(|column| (column as _, Type::TEXT_ARRAY));
        let parameters: Parameters = names.into_iter().chain(lists).collect();
        db.query_typed(&insert, &parameters).await?;
    }
    db.commit().await.map(|()| Some(deleted))
}
