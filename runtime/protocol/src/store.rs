//! Calls to stores. Every memory is written over these four operations on partitions of entries.

use flow_ir::Secret;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use unicode_normalization::UnicodeNormalization;

/// How to reach a store. Equal values share their connections.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Store {
    /// With no path, the embedded file in Flow's home.
    Sqlite {
        path: Option<String>,
    },
    Postgres {
        url: Secret,
    },
    Mongodb {
        url: Secret,
        database: String,
    },
    Milvus {
        url: Secret,
        token: Option<Secret>,
    },
    Neo4j {
        url: Secret,
        user: String,
        password: Secret,
    },
}

/// A set of entries, which the stores' tables call a `shelf`. No operation reaches past its own partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    /// The kind of memory, such as `session`.
    pub kind: String,
    /// All scopes of a collection have vectors from one model.
    pub collection: String,
    /// A session's key, a tenant or a user. It may be empty.
    pub scope: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entry {
    /// Distinct in its partition.
    pub id: String,
    pub text: String,
    /// What [`Select::fields`] can test.
    pub fields: Map<String, Json>,
    /// Anything else to keep with it.
    pub data: Json,
    /// The ids at the two ends of a relationship, whose name is `text`.
    pub link: Option<(String, String)>,
    /// Empty for none. It is never read back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vector: Vec<f32>,
    pub time_ms: i64,
}

/// The entries that pass every test that is set. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Select {
    pub ids: Option<Vec<String>>,
    /// Each equals the entry's field of that name.
    pub fields: Map<String, Json>,
    /// Only relationships with this id at either end.
    pub touching: Option<String>,
    /// Only entries with a greater `seq`.
    pub after: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoreCall {
    pub store: Store,
    #[serde(rename = "shelf")]
    pub partition: Partition,
    pub operation: StoreOperation,
    /// Keeps the partition apart from that of any other project. What has no project is read along with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Stands for the whole call when it is matched with one of an earlier log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StoreOperation {
    Write(Write),
    Read(Read),
    Search(Search),
    /// Lists the store's partitions that hold anything. The call's own partition is not used.
    #[serde(rename = "shelves")]
    Partitions,
}

/// Making the same call again, by its call id, leaves what it stored as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Write {
    /// Each replaces any entry with its id, and gets the partition's next `seq`.
    pub put: Vec<Entry>,
    /// Removes these, but for those in `put`.
    pub delete: Option<Select>,
    /// Nothing is written unless the entry with the id of `put[0]` has this `seq`, or is absent and this is 0.
    pub if_seq: Option<u64>,
    /// The name of the model that made the vectors.
    pub model: String,
}

/// Gives entries in the order of their `seq`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Read {
    pub select: Select,
    /// If any are given, the id or the text must contain one, by [`Read::fold`]. `limit` keeps those with the most.
    pub containing: Vec<String>,
    pub newest_first: bool,
    pub limit: Option<u32>,
}

/// Gives the entries with the highest `score`, best first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub select: Select,
    pub vector: Vec<f32>,
    pub model: String,
    pub limit: u32,
    pub decay: Option<Decay>,
}

/// Halves a score each time that `half_life_ms` of an entry's age passes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decay {
    pub now_ms: i64,
    pub half_life_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    pub entry: Entry,
    /// From 1, and greater for each later write to the partition. It may skip numbers.
    pub seq: u64,
    /// In a search, the cosine.
    pub similarity: f64,
    /// In a search, the cosine after any decay.
    pub score: f64,
}

/// Each operation fills its own part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreReply {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<Found>,
    pub deleted: u64,
    /// A write's `if_seq` did not hold.
    pub conflict: bool,
    /// Each with the number of its entries.
    #[serde(rename = "shelves", skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<(Partition, u64)>,
    /// Of the call that got this reply. It is another run's if the reply was reused.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub call_id: String,
    /// The projects that have written to this collection, while the call's own has not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_projects: Vec<String>,
}

impl StoreCall {
    pub fn new(store: Store, partition: Partition, operation: StoreOperation) -> StoreCall {
        StoreCall { store, partition, operation, project: None, identity: None }
    }
}

impl StoreReply {
    /// `deleted` is `None` after a conflict.
    pub fn of_write(deleted: Option<u64>) -> StoreReply {
        StoreReply { deleted: deleted.unwrap_or(0), conflict: deleted.is_none(), ..StoreReply::default() }
    }

    pub fn is_of_first_release(&self) -> bool {
        self.call_id.is_empty()
    }
}

impl Partition {
    /// Where a store keeps a project's own entries. The name is part of the kind, which holds no user's text.
    pub fn in_project(&self, project: &str) -> Partition {
        Partition { kind: format!("{}@{project}", self.kind), ..self.clone() }
    }

    pub fn kind_and_project(&self) -> (&str, Option<&str>) {
        self.kind.split_once('@').map_or((&self.kind, None), |(kind, project)| (kind, Some(project)))
    }
}

impl Read {
    /// A text as `containing` compares it: in lower case, with one form for characters that have several.
    pub fn fold(text: &str) -> String {
        if text.is_ascii() { text.to_ascii_lowercase() } else { String::from_iter(text.nfkc()).to_lowercase() }
    }
}

impl Decay {
    pub fn factor(self, time_ms: i64) -> f64 {
        0.5f64.powf(self.now_ms.saturating_sub(time_ms).max(0) as f64 / self.half_life_ms.max(1) as f64)
    }
}
