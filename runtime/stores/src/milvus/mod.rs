//! Milvus, with a collection for each of Flow's. Its filters are text, so only hashes and numbers go in them.

mod grpc;
mod messages;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use flow_protocol::{FlowError, Partition};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::grpc::Grpc;
use self::messages::*;
use crate::backend::{Backend, Change, Filter, Row, Stored, VectorSpace, Versions, Window};
use crate::{Res, locked, rows, vectors};

/// Milvus's limit for a text field.
const TEXT_BYTES: usize = 65_535;
/// Rows in one request or one answer.
const BATCH: usize = 500;
const PAGE: usize = 8192;
const LABEL_PROPERTY: &str = "flow.label";
const LOADED: i32 = 3;

/// Kept as a collection's property.
#[derive(Clone, Serialize, Deserialize)]
struct CollectionInfo {
    kind: String,
    collection: String,
    space: VectorSpace,
}

pub(crate) struct Milvus {
    grpc: Grpc,
    /// The collections that are known to be indexed and loaded.
    ready: Mutex<HashMap<String, CollectionInfo>>,
    /// The last seq that was given out. This process's writers take turns on it.
    latest: tokio::sync::Mutex<i64>,
}

impl Milvus {
    pub fn new(url: &str, token: Option<String>) -> Res<Milvus> {
        Ok(Milvus { grpc: Grpc::new(url, token)?, ready: Mutex::default(), latest: Default::default() })
    }

    /// Makes the collection ready to search, if it exists.
    async fn open(&self, name: &str) -> Res<Option<CollectionInfo>> {
        if let Some(info) = locked(&self.ready).get(name) {
            return Ok(Some(info.clone()));
        }
        let about = || AboutCollection { name: name.into() };
        if !self.grpc.call::<Exists>("HasCollection", about()).await?.value {
            return Ok(None);
        }
        let properties = self.grpc.call::<Description>("DescribeCollection", about()).await?.properties;
        let info = properties.iter().find(|property| property.key == LABEL_PROPERTY);
        let info: CollectionInfo = info
            .and_then(|info| serde_json::from_str(&info.value).ok())
            .ok_or_else(|| FlowError::configuration(format!("The collection {name} was not made by Flow.")))?;
        let params = pairs([("index_type", "AUTOINDEX"), ("metric_type", "IP")]);
        let indexed =
            self.grpc.command("CreateIndex", CreateIndex { name: name.into(), field: "vector".into(), params }).await;
        // Some servers refuse an index that is there already, and loading shows whether it is.
        self.grpc.command("LoadCollection", about()).await.or_else(|error| indexed.and(Err(error)))?;
        while self.grpc.call::<LoadState>("GetLoadState", GetLoadState { name: name.into() }).await?.state != LOADED {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        locked(&self.ready).insert(name.into(), info.clone());
        Ok(Some(info))
    }

    /// Every row that matches. An answer is capped and unsorted, so a full one is split by the keys' next digit.
    async fn query(&self, name: &str, filter: &str, fields: &[&str]) -> Res<Vec<Column>> {
        let (mut prefixes, mut columns) = (vec![String::new()], Vec::new());
        while let Some(prefix) = prefixes.pop() {
            let filter = if prefix.is_empty() { filter.into() } else { format!("{filter} and key like \"{prefix}%\"") };
            let fields = fields.iter().chain(&["key"]).map(ToString::to_string).collect();
            let query = Query { name: name.into(), filter, fields, params: pairs([("limit", &PAGE.to_string())]) };
            let page = self.grpc.call::<Rows>("Query", query).await?.columns;
            if strings(&page, "key").count() < PAGE {
                columns.extend(page);
            } else {
                prefixes.extend((0..16).map(|digit| format!("{prefix}{digit:x}")));
            }
        }
        Ok(columns)
    }

    async fn upsert(&self, partition: &Partition, rows: &[&Row], first_seq: i64) -> Res<()> {
        let text = |name, cell: &dyn Fn(&Row) -> String| Column::of_strings(name, rows.iter().map(|row| cell(row)));
        let numbers = rows.iter().flat_map(|row| &row.vector).copied().collect();
        let columns = vec![
            text("key", &|row| rows::key(partition, &[&row.id])),
            text("shelf", &|_| rows::key(partition, &[])),
            text("scope", &|_| partition.scope.clone()),
            text("stamp", &|row| row.stamp.clone()),
            text("tags", &|row| row.tags.join(" ")),
            text("entry", &|row| row.body.clone()),
            Column::of_longs("seq", (first_seq..).take(rows.len()).collect()),
            Column::of_vectors("vector", rows[0].vector.len(), numbers),
        ];
        self.grpc
            .call::<Reply>("Upsert", Upsert { name: name_of(partition), columns, rows: rows.len() as u32 })
            .await
            .map(drop)
    }
}

#[async_trait]
impl Backend for Milvus {
    async fn space(&self, partition: &Partition, claim: Option<&VectorSpace>) -> Res<Option<VectorSpace>> {
        let name = name_of(partition);
        // A collection that is half made is neither there nor free to make, so writers take turns here too.
        let _turn = if claim.is_some() { Some(self.latest.lock().await) } else { None };
        let claim = match (self.open(&name).await?, claim) {
            (None, Some(claim)) => claim.clone(),
            (info, _) => return Ok(info.map(|info| info.space)),
        };
        let info =
            CollectionInfo { kind: partition.kind.clone(), collection: partition.collection.clone(), space: claim };
        let properties = pairs([(LABEL_PROPERTY, &json!(info).to_string())]);
        let create = CreateCollection { name: name.clone(), schema: Some(schema(&name, &info.space)), properties };
        let created = self.grpc.command("CreateCollection", create).await;
        // Another process may have made it first.
        match self.open(&name).await? {
            Some(info) => Ok(Some(info.space)),
            None => created.map(|()| None),
        }
    }

    /// Puts before it deletes, so that a crash between the two loses nothing.
    async fn write(&self, partition: &Partition, change: Change) -> Res<Option<u64>> {
        if let Some(row) = change.put.iter().find(|row| row.vector.is_empty() || row.body.len() > TEXT_BYTES) {
            let id = &row.id;
            return Err(FlowError::validation(format!(
                "The entry {id:?} needs a vector, and at most {TEXT_BYTES} bytes."
            )));
        }
        let (name, mut latest) = (name_of(partition), self.latest.lock().await);
        if self.open(&name).await?.is_none() {
            return Ok(Some(0));
        }
        let ids: HashMap<String, &String> =
            change.put.iter().map(|row| (rows::key(partition, &[&row.id]), &row.id)).collect();
        let mut stored = Versions::new();
        for batch in change.ids().chunks(BATCH) {
            let filter = matching(partition, &Filter { ids: Some(batch.into()), ..Filter::default() });
            let found = self.query(&name, &filter, &["seq", "stamp"]).await?;
            let versions = strings(&found, "key").zip(longs(&found, "seq").zip(strings(&found, "stamp")));
            stored.extend(versions.filter_map(|(key, version)| Some(((*ids.get(&key)?).clone(), version))));
        }
        let Some(pending) = change.pending(&stored) else { return Ok(None) };
        for batch in pending.chunks(BATCH) {
            // Milvus has no counter, so a seq is the time in microseconds.
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
            let first_seq = now.max(*latest + 1);
            *latest = first_seq + batch.len() as i64;
            self.upsert(partition, batch, first_seq).await?;
        }

        let Some(filter) = &change.delete else { return Ok(Some(0)) };
        let found = self.query(&name, &matching(partition, filter), &[]).await?;
        let removed: HashSet<String> = strings(&found, "key").filter(|key| !ids.contains_key(key)).collect();
        for batch in Vec::from_iter(&removed).chunks(BATCH) {
            let delete = Delete { name: name.clone(), filter: format!("key in {}", json!(batch)) };
            self.grpc.call::<Reply>("Delete", delete).await?;
        }
        Ok(Some(removed.len() as u64))
    }

    async fn read(&self, partition: &Partition, filter: &Filter, window: Window) -> Res<Vec<Stored>> {
        let name = name_of(partition);
        if self.open(&name).await?.is_none() {
            return Ok(Vec::new());
        }
        let found = self.query(&name, &matching(partition, filter), &["seq", "entry"]).await?;
        Ok(window.apply(
            longs(&found, "seq").zip(strings(&found, "entry")).map(|(seq, body)| Stored::new(seq, body)).collect(),
        ))
    }

    async fn nearest(&self, partition: &Partition, filter: &Filter, vector: &[f32], limit: usize) -> Res<Vec<Stored>> {
        let first = Placeholder { tag: "$0".into(), data_type: FLOAT_VECTOR, value: vectors::to_bytes(vector) };
        let search = Search {
            name: name_of(partition),
            filter: matching(partition, filter),
            vectors: Some(Placeholders { first: Some(first) }),
            filter_type: 1,
            fields: vec!["seq".into(), "entry".into()],
            params: pairs([
                ("anns_field", "vector"),
                ("topk", &limit.to_string()),
                ("metric_type", "IP"),
                ("params", "{}"),
            ]),
            queries: 1,
        };
        let Hits { columns, scores } = self.grpc.call::<Searched>("Search", search).await?.hits.unwrap_or_default();
        let found = longs(&columns, "seq").zip(strings(&columns, "entry")).zip(scores);
        Ok(found.map(|((seq, body), score)| Stored { seq, body, similarity: score.into() }).collect())
    }

    async fn partitions(&self) -> Res<Vec<(Partition, u64)>> {
        let mut sizes = HashMap::new();
        let is_ours = |name: &&String| name.strip_prefix("flow_").is_some_and(|key| key.len() == 32);
        for name in self.grpc.call::<Collections>("ShowCollections", ()).await?.names.iter().filter(is_ours) {
            let Some(CollectionInfo { kind, collection, .. }) = self.open(name).await? else { continue };
            for scope in strings(&self.query(name, "seq > 0", &["scope"]).await?, "scope") {
                *sizes.entry(Partition { kind: kind.clone(), collection: collection.clone(), scope }).or_default() += 1;
            }
        }
        Ok(sizes.into_iter().collect())
    }
}

fn name_of(partition: &Partition) -> String {
    format!("flow_{}", rows::collection_key(partition))
}

fn schema(name: &str, space: &VectorSpace) -> Schema {
    let field =
        |name: &str, data_type, params| Field { name: name.into(), is_primary: name == "key", data_type, params };
    let text = |name| field(name, VARCHAR, pairs([("max_length", &TEXT_BYTES.to_string())]));
    let mut fields = Vec::from(["key", "shelf", "scope", "stamp", "tags", "entry"].map(text));
    fields.push(field("seq", INT64, Vec::new()));
    fields.push(field("vector", FLOAT_VECTOR, pairs([("dim", &space.dimensions.to_string())])));
    Schema { name: name.into(), fields }
}

fn matching(partition: &Partition, filter: &Filter) -> String {
    let mut tests = vec![format!("shelf == \"{}\"", rows::key(partition, &[])), format!("seq > {}", filter.after)];
    if let Some(ids) = &filter.ids {
        tests.push(format!("key in {}", json!(ids.iter().map(|id| rows::key(partition, &[id])).collect::<Vec<_>>())));
    }
    tests.extend(filter.tags.iter().map(|tag| format!("tags like \"%{tag}%\"")));
    tests.join(" and ")
}
