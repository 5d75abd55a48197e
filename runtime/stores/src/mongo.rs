//! MongoDB. A standalone server has no transactions, so the writers of a shelf take turns by a lease.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use flow_protocol::{FlowError, Shelf};
use futures::TryStreamExt;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, doc};
use mongodb::error::{Error, ErrorKind, WriteFailure};
use mongodb::options::{Acknowledgment, ClientOptions, ReturnDocument, WriteConcern};
use mongodb::{Client, Collection, IndexModel};

use crate::backend::{Backend, Change, Filter, Space, Stored, Versions, Window};
use crate::{CONNECT_LIMIT, Res, rows, transient, vectors};

/// How long a writer that crashed keeps the others waiting.
const LEASE: Duration = Duration::from_secs(30);
const DUPLICATE_KEY: i32 = 11000;

#[derive(Clone)]
pub(crate) struct Mongo {
    entries: Collection<Document>,
    shelves: Collection<Document>,
    spaces: Collection<Document>,
}

impl Mongo {
    pub async fn connect(url: &str, database: &str) -> Res<Mongo> {
        crate::crypto_provider();
        // The driver's own message would quote the URL in pieces, which scrubbing would not know.
        let unusable = |error: Error| match *error.kind {
            ErrorKind::DnsResolve { .. } => transient("DNS gave no usable SRV record for the host in its `url`."),
            _ => FlowError::configuration("Its `url` is not like mongodb://user:password@host:27017."),
        };
        let mut options = ClientOptions::parse(url).await.map_err(unusable)?;
        options.server_selection_timeout.get_or_insert(CONNECT_LIMIT);
        options.write_concern.get_or_insert(WriteConcern::builder().w(Acknowledgment::Majority).journal(true).build());
        let database = Client::with_options(options).map_err(error)?.database(database);
        let [entries, shelves, spaces] =
            ["flow_entries", "flow_shelves", "flow_spaces"].map(|name| database.collection(name));
        let indexes =
            [doc! { "shelf": 1, "seq": 1 }, doc! { "tags": 1 }].map(|keys| IndexModel::builder().keys(keys).build());
        let mongo = Mongo { entries, shelves, spaces };
        mongo.entries.create_indexes(indexes).await.map_err(error)?;
        Ok(mongo)
    }

    async fn find(&self, filter: Document, fields: Document, window: Window) -> Result<Vec<Document>, Error> {
        let order = doc! { "seq": if window.newest_first { -1 } else { 1 } };
        let query = self.entries.find(filter).projection(fields).sort(order).limit(window.limit.map_or(0, i64::from));
        query.await?.try_collect().await
    }

    /// Waits for the shelf's lease, and reserves `count` seqs. Gives the last of them.
    async fn lease(&self, key: &str, count: i64) -> Result<i64, Error> {
        loop {
            let free = doc! { "_id": key, "until": { "$lte": DateTime::now() } };
            let taken =
                doc! { "$set": { "until": DateTime::now().saturating_add_duration(LEASE) }, "$inc": { "seq": count } };
            match self
                .shelves
                .find_one_and_update(free, taken)
                .upsert(true)
                .return_document(ReturnDocument::After)
                .await
            {
                Err(held) if code(&held) == Some(DUPLICATE_KEY) => tokio::time::sleep(Duration::from_millis(10)).await,
                taken => return Ok(taken?.map_or(0, |shelf| number(&shelf, "seq"))),
            }
        }
    }

    async fn write_in_turn(&self, shelf: &Shelf, change: &Change) -> Result<Option<u64>, Error> {
        // One more than is needed, so that the seq also tells this lease from any other.
        let count = change.put.len() as i64 + 1;
        // The shelves of all projects draw on the seqs of the one that has none.
        let key = rows::key(&Shelf { kind: shelf.kind_and_project().0.to_owned(), ..shelf.clone() }, &[]);
        let last = self.lease(&key, count).await?;
        let written = self.apply(shelf, change, last - count + 1).await;
        self.shelves
            .update_one(doc! { "_id": key, "seq": last }, doc! { "$set": { "until": DateTime::from_millis(0) } })
            .await?;
        written
    }

    /// Puts before it deletes, so that a crash between the two loses nothing.
    async fn apply(&self, shelf: &Shelf, change: &Change, first_seq: i64) -> Result<Option<u64>, Error> {
        let keys = keys(shelf, &change.ids());
        let stored =
            self.find(doc! { "_id": { "$in": &keys } }, doc! { "id": 1, "seq": 1, "stamp": 1 }, Window::default());
        let version = |row: &Document| (text(row, "id"), (number(row, "seq"), text(row, "stamp")));
        let stored: Versions = stored.await?.iter().map(version).collect();
        let Some(pending) = change.pending(&stored) else { return Ok(None) };
        for (row, seq) in pending.into_iter().zip(first_seq..) {
            let document = doc! {
                "shelf": rows::key(shelf, &[]), "kind": &shelf.kind, "collection": &shelf.collection,
                "scope": &shelf.scope, "id": &row.id, "seq": seq, "stamp": &row.stamp, "tags": &row.tags,
                "entry": &row.body,
                "vector": Binary { subtype: BinarySubtype::Generic, bytes: vectors::to_bytes(&row.vector) },
            };
            self.entries.replace_one(doc! { "_id": rows::key(shelf, &[&row.id]) }, document).upsert(true).await?;
        }
        let Some(filter) = &change.delete else { return Ok(Some(0)) };
        let others = doc! { "$and": [matching(shelf, filter), { "_id": { "$nin": keys } }] };
        Ok(Some(self.entries.delete_many(others).await?.deleted_count))
    }
}

#[async_trait]
impl Backend for Mongo {
    async fn space(&self, shelf: &Shelf, claim: Option<&Space>) -> Res<Option<Space>> {
        let key = doc! { "_id": rows::collection_key(shelf) };
        if let Some(Space { model, dimensions }) = claim {
            let first = doc! { "$setOnInsert": { "model": model, "dimensions": i64::from(*dimensions) } };
            self.spaces.update_one(key.clone(), first).upsert(true).await.map_err(error)?;
        }
        let stored = self.spaces.find_one(key).await.map_err(error)?;
        Ok(stored.map(|space| Space { model: text(&space, "model"), dimensions: number(&space, "dimensions") as u32 }))
    }

    async fn write(&self, shelf: &Shelf, change: Change) -> Res<Option<u64>> {
        // A task of its own, so that a cancelled call still gives its lease back.
        let (mongo, shelf) = (self.clone(), shelf.clone());
        let task = tokio::spawn(async move { mongo.write_in_turn(&shelf, &change).await });
        task.await.map_err(|error| FlowError::internal(error.to_string()))?.map_err(error)
    }

    async fn read(&self, shelf: &Shelf, filter: &Filter, window: Window) -> Res<Vec<Stored>> {
        let found = self.find(matching(shelf, filter), doc! { "seq": 1, "entry": 1 }, window).await.map_err(error)?;
        Ok(found.iter().map(|row| Stored::new(number(row, "seq"), text(row, "entry"))).collect())
    }

    /// MongoDB searches vectors only with Atlas, so they are compared here.
    async fn nearest(&self, shelf: &Shelf, filter: &Filter, vector: &[f32], limit: usize) -> Res<Vec<Stored>> {
        let all = self
            .find(matching(shelf, filter), doc! { "seq": 1, "vector": 1 }, Window::default())
            .await
            .map_err(error)?;
        let stored = Vec::from_iter(all.into_iter().filter_map(|row| {
            let stored: Vec<f32> = vectors::from_bytes(row.get_binary_generic("vector").ok()?).collect();
            (stored.len() == vector.len()).then(|| (stored, number(&row, "seq")))
        }));
        let scored = vectors::score(&Vec::from_iter(stored.iter().map(|(row, seq)| (&row[..], *seq))), vector);
        let best: HashMap<i64, f32> =
            vectors::best(scored, limit).into_iter().map(|(cosine, seq)| (seq, cosine)).collect();
        let chosen = doc! { "shelf": rows::key(shelf, &[]), "seq": { "$in": best.keys().collect::<Vec<_>>() } };
        let found = self.find(chosen, doc! { "seq": 1, "entry": 1 }, Window::default()).await.map_err(error)?;
        let stored = found.iter().filter_map(|row| {
            let seq = number(row, "seq");
            Some(Stored { seq, body: text(row, "entry"), similarity: f64::from(*best.get(&seq)?) })
        });
        Ok(stored.collect())
    }

    async fn shelves(&self) -> Res<Vec<(Shelf, u64)>> {
        let group = doc! { "$group": {
            "_id": "$shelf", "count": { "$sum": 1i64 },
            "kind": { "$first": "$kind" }, "collection": { "$first": "$collection" }, "scope": { "$first": "$scope" },
        } };
        let groups: Vec<Document> =
            self.entries.aggregate([group]).await.map_err(error)?.try_collect().await.map_err(error)?;
        let shelf =
            |row| Shelf { kind: text(row, "kind"), collection: text(row, "collection"), scope: text(row, "scope") };
        Ok(groups.iter().map(|row| (shelf(row), number(row, "count").unsigned_abs())).collect())
    }
}

fn keys(shelf: &Shelf, ids: &[String]) -> Vec<String> {
    ids.iter().map(|id| rows::key(shelf, &[id])).collect()
}

fn matching(shelf: &Shelf, filter: &Filter) -> Document {
    let mut query = doc! { "shelf": rows::key(shelf, &[]), "seq": { "$gt": filter.after } };
    if let Some(ids) = &filter.ids {
        query.insert("_id", doc! { "$in": keys(shelf, ids) });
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
