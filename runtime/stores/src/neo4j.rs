//! Neo4j, over Bolt. Entries are `FlowEntity` nodes, and those with a link are `FLOW_LINK` relationships between them.
//!
//! Users' labels and relationship names are properties, so that no query is built from them.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use flow_protocol::{FlowError, Partition};
use neo4rs::{BoltType, ConfigBuilder, Error, Graph, Query, Txn, query};
use serde::de::DeserializeOwned;
use url::Url;

use crate::backend::{Backend, Change, Filter, Row, Stored, VectorSpace, Versions, Window};
use crate::{Res, rows, transient};

const SCHEMA: [&str; 3] = [
    "CREATE CONSTRAINT flow_shelf_key IF NOT EXISTS FOR (s:FlowShelf) REQUIRE s.key IS UNIQUE",
    "CREATE CONSTRAINT flow_entity_key IF NOT EXISTS FOR (e:FlowEntity) REQUIRE e.key IS UNIQUE",
    "CREATE INDEX flow_entity_shelf IF NOT EXISTS FOR (e:FlowEntity) ON (e.shelf)",
];
/// Each binds `e` to the entries of one sort on `$partition`. A node that is only the end of a link has no `seq`.
const ENTITIES: &str = "MATCH (e:FlowEntity {shelf: $shelf})";
const LINKS: &str = "MATCH (:FlowEntity {shelf: $shelf})-[e:FLOW_LINK]->()";
const MATCHES: &str = "WHERE e.seq > $after AND ($any OR e.id IN $ids) AND all(tag IN $tags WHERE tag IN e.tags)";
const PROPERTIES: &str = "SET e.id = $id, e.name = $name, e.seq = $seq, e.stamp = $stamp, e.tags = $tags, \
    e.entry = $entry, e.kind = $kind, e.collection = $collection, e.scope = $scope";
const ATTEMPTS: u32 = 30;

pub(crate) struct Neo4j {
    graph: Graph,
    /// This process's writers take turns here, which is cheaper than meeting at the server.
    turn: tokio::sync::Mutex<()>,
}

impl Neo4j {
    /// The path of `url`, if it has one, names the database. To Bolt, an empty name is the server's default.
    pub async fn connect(url: &str, user: &str, password: &str) -> Res<Neo4j> {
        let malformed =
            || FlowError::configuration("Its `url` is not like neo4j+s://host:7687 or bolt://host:7687/database.");
        let mut url = Url::parse(url).ok().filter(Url::has_host).ok_or_else(malformed)?;
        let database = url.path().trim_matches('/').to_owned();
        url.set_path("");
        flow_os::crypto_provider();
        let config = ConfigBuilder::new().uri(url).user(user).password(password).db(database).fetch_size(1000);
        let graph = Graph::connect(config.build().map_err(error)?).await.map_err(error)?;
        for statement in SCHEMA {
            // Unlike `Graph::run`, a transaction does not retry for a minute when the server is down.
            retry_conflicts(|| async {
                let mut db = graph.start_txn().await?;
                db.run(query(statement)).await?;
                db.commit().await
            })
            .await?;
        }
        Ok(Neo4j { graph, turn: Default::default() })
    }

    async fn write_once(&self, partition: &Partition, change: &Change) -> Result<Option<u64>, Error> {
        let mut db = self.graph.start_txn().await?;
        let (key, count) = (rows::key(partition, &[]), change.put.len() as i64 + 1);
        // Changing the partition's node locks it until the commit.
        let reserve = "MERGE (s:FlowShelf {key: $key}) SET s.seq = coalesce(s.seq, 0) + $count RETURN s.seq AS row";
        let last: Vec<i64> = all(&mut db, query(reserve).param("key", &*key).param("count", count)).await?;
        let first_seq = last.first().unwrap_or(&count) - count + 1;

        let stored = versions(&mut db, &key, &Filter { ids: Some(change.ids()), ..Filter::default() }).await?;
        let Some(pending) = change.pending(&stored) else { return db.rollback().await.map(|()| None) };
        let mut removed: Vec<String> = match &change.delete {
            Some(filter) => versions(&mut db, &key, filter).await?.into_keys().collect(),
            None => Vec::new(),
        };
        removed.retain(|id| !stored.contains_key(id));
        let deleted = removed.len() as u64;
        removed.extend(pending.iter().map(|row| row.id.clone()).filter(|id| stored.contains_key(id)));
        if !removed.is_empty() {
            remove(&mut db, &key, removed).await?;
        }
        for (row, seq) in pending.into_iter().zip(first_seq..) {
            db.run(put(partition, row, seq)).await?;
        }
        db.commit().await.map(|()| Some(deleted))
    }

    /// The rows of a query about `e`, over entities and links alike.
    async fn over_both<T: DeserializeOwned>(&self, queries: [Query; 2]) -> Result<Vec<T>, Error> {
        let mut db = self.graph.start_txn().await?;
        let found = both(&mut db, queries).await?;
        db.commit().await.map(|()| found)
    }
}

#[async_trait]
impl Backend for Neo4j {
    async fn space(&self, _: &Partition, _: Option<&VectorSpace>) -> Res<Option<VectorSpace>> {
        Err(no_vectors())
    }

    async fn write(&self, partition: &Partition, change: Change) -> Res<Option<u64>> {
        let _turn = self.turn.lock().await;
        retry_conflicts(|| self.write_once(partition, &change)).await
    }

    async fn read(&self, partition: &Partition, filter: &Filter, window: Window) -> Res<Vec<Stored>> {
        let limit = window.limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default();
        let ending = format!("RETURN [e.seq, e.entry] AS row ORDER BY e.seq {}{limit}", window.direction());
        let found: Vec<(i64, String)> =
            self.over_both(matching(&rows::key(partition, &[]), filter, &ending)).await.map_err(error)?;
        Ok(window.apply(found.into_iter().map(|(seq, body)| Stored::new(seq, body)).collect()))
    }

    async fn nearest(&self, _: &Partition, _: &Filter, _: &[f32], _: usize) -> Res<Vec<Stored>> {
        Err(no_vectors())
    }

    async fn partitions(&self) -> Res<Vec<(Partition, u64)>> {
        let count = "WHERE e.seq > 0 WITH e.kind AS kind, e.collection AS collection, e.scope AS scope, \
            count(*) AS size RETURN [kind, collection, scope, size] AS row";
        let queries =
            ["(e:FlowEntity)", "(:FlowEntity)-[e:FLOW_LINK]->()"].map(|sort| query(&format!("MATCH {sort} {count}")));
        let mut sizes = HashMap::new();
        for (kind, collection, scope, size) in self.over_both::<(_, _, _, u64)>(queries).await.map_err(error)? {
            *sizes.entry(Partition { kind, collection, scope }).or_default() += size;
        }
        Ok(sizes.into_iter().collect())
    }
}

/// Tries a transaction again for as long as it meets another's.
async fn retry_conflicts<T, Attempt: Future<Output = Result<T, Error>>>(try_once: impl Fn() -> Attempt) -> Res<T> {
    for attempt in 1..ATTEMPTS {
        match try_once().await {
            Err(failure) if is_conflict(&failure) => {}
            ended => return ended.map_err(error),
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..=4 << attempt.min(7)))).await;
    }
    try_once().await.map_err(error)
}

/// The one column of each row, which is named `row`.
async fn all<T: DeserializeOwned>(db: &mut Txn, query: Query) -> Result<Vec<T>, Error> {
    let (mut stream, mut found) = (db.execute(query).await?, Vec::new());
    while let Some(row) = stream.next(db.handle()).await? {
        found.push(row.get("row").map_err(Error::DeserializationError)?);
    }
    Ok(found)
}

async fn both<T: DeserializeOwned>(db: &mut Txn, [entities, links]: [Query; 2]) -> Result<Vec<T>, Error> {
    let mut found = all(db, entities).await?;
    found.extend(all(db, links).await?);
    Ok(found)
}

fn matching(key: &str, filter: &Filter, ending: &str) -> [Query; 2] {
    let parameters: [(_, BoltType); 5] = [
        ("shelf", key.into()),
        ("after", filter.after.into()),
        ("any", filter.ids.is_none().into()),
        ("ids", filter.ids.clone().unwrap_or_default().into()),
        ("tags", filter.tags.clone().into()),
    ];
    [ENTITIES, LINKS].map(|sort| query(&format!("{sort} {MATCHES} {ending}")).params(parameters.clone()))
}

async fn versions(db: &mut Txn, key: &str, filter: &Filter) -> Result<Versions, Error> {
    let found: Vec<(String, i64, String)> =
        both(db, matching(key, filter, "RETURN [e.id, e.seq, e.stamp] AS row")).await?;
    Ok(found.into_iter().map(|(id, seq, stamp)| (id, (seq, stamp))).collect())
}

/// An entity's node stays, empty, for as long as a link ends at it.
async fn remove(db: &mut Txn, key: &str, ids: Vec<String>) -> Result<(), Error> {
    for statement in [
        format!("{LINKS} WHERE e.id IN $ids DELETE e"),
        format!("{ENTITIES} WHERE e.id IN $ids REMOVE e.name, e.seq, e.stamp, e.tags, e.entry"),
        format!("{ENTITIES} WHERE e.seq IS NULL AND NOT (e)--() DELETE e"),
    ] {
        db.run(query(&statement).param("shelf", key).param("ids", ids.clone())).await?;
    }
    Ok(())
}

fn put(partition: &Partition, row: &Row, seq: i64) -> Query {
    let entry = rows::entry(&row.body).unwrap_or_default();
    let node = |name| {
        format!("MERGE ({name}:FlowEntity {{key: ${name}Key}}) SET {name}.shelf = $shelf, {name}.id = ${name}Id")
    };
    let (making, ends) = match &entry.link {
        None => (node("e"), vec![("e", &row.id)]),
        Some((source, target)) => {
            (format!("{} {} CREATE (a)-[e:FLOW_LINK]->(b)", node("a"), node("b")), vec![("a", source), ("b", target)])
        }
    };
    let ends = ends.into_iter().flat_map(|(name, id)| {
        [(format!("{name}Key"), rows::key(partition, &[id])), (format!("{name}Id"), id.clone())]
    });
    query(&format!("{making} {PROPERTIES}"))
        .params(ends)
        .params([("kind", &*partition.kind), ("collection", &partition.collection), ("scope", &partition.scope)])
        .params([("id", &*row.id), ("name", &entry.text), ("stamp", &row.stamp), ("entry", &row.body)])
        .param("shelf", rows::key(partition, &[]))
        .param("tags", row.tags.clone())
        .param("seq", seq)
}

fn no_vectors() -> FlowError {
    FlowError::configuration("It keeps knowledge graphs, and no vectors.")
}

/// Two writers that both make a partition's node break its constraint.
fn is_conflict(error: &Error) -> bool {
    let said = match error {
        Error::Neo4j(refusal) => refusal.code(),
        // The driver gives a failed commit only as text.
        Error::UnexpectedMessage(text) => text,
        _ => "",
    };
    ["Neo.TransientError", "ConstraintValidationFailed", "EquivalentSchemaRule"].iter().any(|code| said.contains(code))
}

fn error(error: Error) -> FlowError {
    match error {
        _ if is_conflict(&error) => transient(format!("{error}.")),
        Error::Neo4j(refusal) => FlowError::configuration(format!("{} ({})", refusal.message(), refusal.code())),
        Error::IOError { detail } if detail.kind() == std::io::ErrorKind::InvalidData => {
            FlowError::configuration(format!("TLS failed: {detail}."))
        }
        Error::IOError { detail } => transient(format!("Cannot reach it: {detail}.")),
        Error::ConnectionError | Error::UnexpectedMessage(_) => transient(format!("{error}.")),
        Error::AuthenticationError(reason) => {
            FlowError::configuration(format!("Check its `user` and `password`: {reason}"))
        }
        Error::UnsupportedVersion(_) => {
            FlowError::configuration("It does not speak Bolt 4.0 or 4.1. Check that its `url` has Bolt's port.")
        }
        other => FlowError::configuration(format!("Check its `url`: {other}.")),
    }
}
