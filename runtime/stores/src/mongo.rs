//! MongoDB. A standalone server has no transactions, so the writers of a partition take turns by a lease.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use flow_protocol::{FlowError, Partition};
use futures::TryStreamExt;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, doc};
use mongodb::error::{Error, ErrorKind, WriteFailure};
use mongodb::options::{Acknowledgment, ClientOptions, ReturnDocument, WriteConcern};
use mongodb::{Client, Collection, IndexModel};

use crate::backend::{Backend, Change, Filter, Stored, VectorSpace, Versions, Window};
use crate::{CONNECT_LIMIT, Res, rows, transient, vectors};

/// How long a writer that crashed keeps the others waiting.
const LEASE: Duration = Duration::from_secs(30);
const DUPLICATE_KEY: i32 = 11000;

#[derive(Clone)]
pub(crate) struct Mongo {
    entries: Collection<Document>,
    partitions: Collection<Document>,
    spaces: Collection<Document>,
}

impl Mongo {
    pub async fn connect(url: &str, database: &str) -> Res<Mongo> {
        flow_os::crypto_provider();
        // The driver's own message would quote the URL in pieces, which scrubbing would not know.
        let unusable = |error: Error| match *error.kind {
            ErrorKind::DnsResolve { .. } => transient("DNS gave no usable SRV record for the host in its `url`."),
            _ => FlowError::configuration("Its `url` is not like mongodb://user:password@host:27017."),
        };
        let mut options = ClientOptions::parse(url).await.map_err(unusable)?;
        options.server_selection_timeout.get_or_insert(CONNECT_LIMIT);
        options.write_concern.get_or_insert(WriteConcern::builder().w(Acknowledgment::Majority).journal(true).build());
        let database = Client::with_options(options).map_err(error)?.database(database);
        let [entries, partitions, spaces] =
            ["flow_entries", "flow_shelves", "flow_spaces"].map(|name| database.collection(name));
        let indexes =
            [doc! { "shelf": 1, "seq": 1 }, doc! { "tags": 1 }].map(|keys| IndexModel::builder().keys(keys).build());
        let mongo = Mongo { entries, partitions, spaces };
        mongo.entries.create_indexes(indexes).await.map_err(error)?;
        Ok(mongo)
    }

    async fn find(&self, filter: Document, fields: Document, window: Window) -> Result<Vec<Document>, Error> {
        let order = doc! { "seq": if window.newest_first { -1 } else { 1 } };
        let query = self.entries.find(filter).projection(fields).sort(order).limit(window.limit.map_or(0, i64::from));
        query.await?.try_collect().await
    }

    /// Waits for the partition's lease, and reserves `count` seqs. Gives the last of them.
    async fn lease(&self, key: &str, count: i64) -> Result<i64, Error> {
        loop {
            let free = doc! { "_id": key, "until": { "$lte": DateTime::now() } };
            let taken =
                doc! { "$set": { "until": DateTime::now().saturating_add_duration(LEASE) }, "$inc": { "seq": count } };
            let taking = self.partitions.find_one_and_update(free, taken).upsert(true);
            match taking.return_document(ReturnDocument::After).await {
                Err(held) if code(&held) == Some(DUPLICATE_KEY) => tokio::time::sleep(Duration::from_millis(10)).await,
                taken => return Ok(taken?.map_or(0, |partition| number(&partition, "seq"))),
            }
        }
    }

    async fn write_under_lease(&self, partition: &Partition, change: &Change) -> Result<Option<u64>, Error> {
        // One more than is needed, so that the seq also tells this lease from any other.
        let count = change.put.len() as i64 + 1;
        // The partitions of all projects draw on the seqs of the one that has none.
        let key = rows::key(&Partition { kind: partition.kind_and_project().0.to_owned(), ..partition.clone() }, &[]);
        let last = self.lease(&key, count).await?;
        let written = self.apply(partition, change, last - count + 1).await;
        self.partitions
            .update_one(doc! { "_id": key, "seq": last }, doc! { "$set": { "until": DateTime::from_millis(0) } })
            .await?;
        written
    }

    /// Puts before it deletes, so that a crash between the two loses nothing.
    async fn apply(&self, partition: &Partition, change: &Change, first_seq: i64) -> Result<Option<u64>, Error> {
        let keys = keys(partition, &change.ids());
        let stored =
            self.find(doc! { "_id": { "$in": &keys } }, doc! { "id": 1, "seq": 1, "stamp": 1 }, Window::default());
        let version = |row: &Document| (text(row, "id"), (number(row, "seq"), text(row, "stamp")));
        let stored: Versions = stored.await?.iter().map(version).collect();
        let Some(pending) = change.pending(&stored) else { return Ok(None) };
        for (row, seq) in pending.into_iter().zip(first_seq..) {
            let document = doc! {
                "shelf": rows::key(partition, &[]), "kind": &partition.kind, "collection": &partition.collection,
                "scope": &partition.scope, "id": &row.id, "seq": seq, "stamp": &row.stamp, "tags": &row.tags,
                "entry": &row.body,
                "vector": Binary { subtype: BinarySubtype::Generic, bytes: vectors::to_bytes(&row.vector) },
            };
            self.entries.replace_one(doc! { "_id": rows::key(partition, &[&row.id]) }, document).upsert(true).await?;
        }
        let Some(filter) = &change.delete else { return Ok(Some(0)) };
        let others = doc! { "$and": [matching(partition, filter), { "_id": { "$nin": keys } }] };
        Ok(Some(self.entries.delete_many(others).await?.deleted_count))
    }
}

#[async_trait]
impl Backend for Mongo {
    async fn space(&self, partition: &Partition, claim: Option<&VectorSpace>) -> Res<Option<VectorSpace>> {
        let key = doc! { "_id": rows::collection_key(partition) };
        if let Some(VectorSpace { model, dimensions }) = claim {
            let first = doc! { "$setOnInsert": { "model": model, "dimensions": i64::from(*dimensions) } };
            self.spaces.update_one(key.clone(), first).upsert(true).await.map_err(error)?;
        }
        let stored = self.spaces.find_one(key).await.map_err(error)?;
        Ok(stored
            .map(|space| VectorSpace { model: text(&space, "model"), dimensions: number(&space, "dimensions") as u32 }))
    }

    async fn write(&self, partition: &Partition, change: Change) -> Res<Option<u64>> {
        // A task of its own, so that a cancelled call still gives its lease back.
        let (mongo, partition) = (self.clone(), partition.clone());
        let task = tokio::spawn(async move { mongo.write_under_lease(&partition, &change).await });
        task.await.map_err(|error| FlowError::internal(error.to_string()))?.map_err(error)
    }

    async fn read(&self, partition: &Partition, filter: &Filter, window: Window) -> Res<Vec<Stored>> {
        let found =
            self.find(matching(partition, filter), doc! { "seq": 1, "entry": 1 }, window).await.map_err(error)?;
        Ok(found.iter().map(|row| Stored::new(number(row, "seq"), text(row, "entry"))).collect())
    }

    /// MongoDB searches vectors only with Atlas, so they are compared here.
    async fn nearest(&self, partition: &Partition, filter: &Filter, vector: &[f32], limit: usize) -> Res<Vec<Stored>> {
        let all = self
            .find(matching(partition, filter), doc! { "seq": 1, "vector": 1 }, Window::default())
            .await
            .map_err(error)?;
        let stored = Vec::from_iter(all.into_iter().filter_map(|row| {
            let stored: Vec<f32> = vectors::from_bytes(row.get_binary_generic("vector").ok()?).collect();
            (stored.len() == vector.len()).then(|| (stored, number(&row, "seq")))
        }));
        let scored = vectors::score(&Vec::from_iter(stored.iter().map(|(row, seq)| (&row[..], *seq))), vector);
        let best: HashMap<i64, f32> =
            vectors::best(scored, limit).into_iter().map(|(cosine, seq)| (seq, cosine)).collect();
        let chosen = doc! { "shelf": rows::key(partition, &[]), "seq": { "$in": best.keys().collect::<Vec<_>>() } };
        let found = self.find(chosen, doc! { "seq": 1, "entry": 1 }, Window::default()).await.map_err(error)?;
        let stored = found.iter().filter_map(|row| {
            let seq = number(row, "seq");
            Some(Stored { seq, body: text(row, "entry"), similarity: f64::from(*best.get(&seq)?) })
        });
        Ok(stored.collect())
    }

    async fn partitions(&self) -> Res<Vec<(Partition, u64)>> {
        let group = doc! { "$group": {
            "_id": "$shelf", "count": { "$sum": 1i64 },
            "kind": { "$first": "$kind" }, "collection": { "$first": "$collection" }, "scope": { "$first": "$scope" },
        } };
        let groups: Vec<Document> =
            self.entries.aggregate([group]).await.map_err(error)?.try_collect().await.map_err(error)?;
        let partition =
            |row| Partition { kind: text(row, "kind"), collection: text(row, "collection"), scope: text(row, "scope") };
        Ok(groups.iter().map(|row| (partition(row), number(row, "count").unsigned_abs())).collect())
    }
}

fn keys(partition: &Partition, ids: &[String]) -> Vec<String> {
    ids.iter().map(|id| rows::key(partition, &[id])).collect()
}

fn matching(partition: &Partition, filter: &Filter) -> Document {
    let mut query = doc! { "shelf": rows::key(partition, &[]), "seq": { "$gt": filter.after } };
    if let Some(ids) = &filter.ids {
        query.insert("_id", doc! { "$in": keys(partition, ids) });
    }
    if !filter.tags.is_empty() {
        query.insert("tags", doc! { "$all": &filter.tags });
    }
    query
}

fn text(document: &Document, field: &str) -> String {
    document.get_str(field).unwrap_or_default().into()
}

fn number(document: &Document, field: &str) -> i64 {
    document.get(field).and_then(Bson::as_i64).unwrap_or(0)
}

fn code(error: &Error) -> Option<i32> {
    match &*error.kind {
        ErrorKind::Command(refusal) => Some(refusal.code),
        ErrorKind::Write(WriteFailure::WriteError(refusal)) => Some(refusal.code),
        _ => None,
    }
}

fn error(error: Error) -> FlowError {
    const UNAUTHORIZED: i32 = 13;
    const INVALID_NAMESPACE: i32 = 73;
    let message = format!("{}.", error.kind);
    match *error.kind {
        ErrorKind::Authentication { .. } | ErrorKind::InvalidArgument { .. } | ErrorKind::InvalidTlsConfig { .. } => {
            FlowError::configuration(message)
        }
        _ if matches!(code(&error), Some(UNAUTHORIZED | INVALID_NAMESPACE)) || message.contains("certificate") => {
            FlowError::configuration(message)
        }
        _ => transient(message),
    }
}
