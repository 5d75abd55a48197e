//! What every store must do, in five parts: a store is held to those that its memories need.

pub mod entries;
pub mod links;
pub mod order;
pub mod projects;
pub mod vectors;

use std::sync::atomic::{AtomicU32, Ordering};

use flow_ir::Secret;
use flow_protocol::{
    Entry, FlowError, Found, Partition, Read, Select, Store, StoreCall, StoreOperation, StoreReply, Write,
};
use flow_stores::Stores;
use serde_json::Value as Json;

/// A module with a test for each case of the named parts.
macro_rules! contract {
    ($name:ident, $store:expr, [$($part:ident),*]) => {
        mod $name {
            $(contract!(@$part $store);)*
        }
    };
    (@entries $store:expr) => {
        contract!(@cases $store, entries: an_entry_comes_back_whole, a_selection_finds_only_its_entries,
            a_write_made_again_changes_nothing, a_write_replaces_a_group_and_spares_what_it_puts,
            names_and_filters_are_data, partitions_are_apart_and_are_listed_until_forgotten);
    };
    (@order $store:expr) => {
        contract!(@cases $store, order: concurrent_writers_get_one_order, of_two_updates_from_one_version_one_wins);
    };
    (@projects $store:expr) => {
        contract!(@cases $store, projects: a_project_reads_its_own_entries_after_the_common_ones,
            a_project_updates_a_common_entry_from_its_version, a_project_hears_of_others_until_it_has_written);
    };
    (@links $store:expr) => {
        contract!(@cases $store, links: links_are_found_from_either_end_and_outlive_a_change_to_it);
    };
    (@vectors $store:expr) => {
        contract!(@cases $store, vectors: search_ranks_by_cosine, search_sees_changes_from_another_process,
            a_filter_or_scope_is_applied_before_the_limit, decay_finds_a_recent_entry_behind_many_old_ones,
            another_model_or_size_is_refused);
    };
    (@cases $store:expr, $part:ident: $($case:ident),*) => {$(
        #[tokio::test]
        async fn $case() {
            let with_vectors = stringify!($part) == "vectors" || matches!($store, flow_protocol::Store::Milvus { .. });
            crate::contract::$part::$case(crate::contract::Client::new($store, stringify!($case), with_vectors)).await;
        }
    )*};
}

/// One process's use of one partition.
pub struct Client {
    pub store: Store,
    pub partition: Partition,
    pub home: std::sync::Arc<tempfile::TempDir>,
    project: Option<String>,
    stores: Stores,
    /// Entries that have no vector are given one.
    with_vectors: bool,
}

impl Client {
    pub fn new(store: Store, collection: &str, with_vectors: bool) -> Client {
        let home = std::sync::Arc::new(tempfile::tempdir().unwrap());
        // The folder's random name keeps this test apart from an earlier run on the same server.
        let collection = format!("{collection} {}", home.path().file_name().unwrap().display());
        let partition = Partition { kind: "test".into(), collection, scope: "ann".into() };
        Client { store, partition, project: None, stores: Stores::new(home.path()), home, with_vectors }
    }

    /// With connections and caches of its own, as another process has.
    pub fn other(&self, scope: &str) -> Client {
        let (store, partition) = (self.store.clone(), Partition { scope: scope.into(), ..self.partition.clone() });
        Client {
            store,
            partition,
            project: None,
            stores: Stores::new(self.home.path()),
            home: self.home.clone(),
            ..*self
        }
    }

    pub fn in_project(&self, name: &str) -> Client {
        Client { project: Some(name.into()), ..self.other(&self.partition.scope) }
    }

    pub async fn perform(&self, operation: StoreOperation, call_id: &str) -> Result<StoreReply, FlowError> {
        let call = StoreCall::new(self.store.clone(), self.partition.clone(), operation);
        let call = StoreCall { project: self.project.clone(), ..call };
        self.stores.perform(&call, call_id, &|secret: &Secret| Ok(secret.to_string())).await
    }

    pub async fn write_as(&self, call_id: &str, mut write: Write) -> Result<StoreReply, FlowError> {
        for entry in write.put.iter_mut().filter(|entry| self.with_vectors && entry.vector.is_empty()) {
            entry.vector = vec![1.0, 0.0, 0.0];
        }
        self.perform(StoreOperation::Write(write), call_id).await
    }

    pub async fn write(&self, write: Write) -> Result<StoreReply, FlowError> {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        self.write_as(&CALLS.fetch_add(1, Ordering::Relaxed).to_string(), write).await
    }

    pub async fn put(&self, entries: impl IntoIterator<Item = Entry>) {
        self.write(putting(entries)).await.unwrap();
    }

    pub async fn delete(&self, select: Select) -> u64 {
        self.write(Write { delete: Some(select), ..Write::default() }).await.unwrap().deleted
    }

    pub async fn read(&self, read: Read) -> Vec<Found> {
        self.perform(StoreOperation::Read(read), "").await.unwrap().found
    }

    pub async fn all(&self) -> Vec<Found> {
        self.read(Read::default()).await
    }

    pub async fn ids(&self, select: Select) -> Vec<String> {
        ids_of(self.read(Read { select, ..Read::default() }).await)
    }
}

pub fn entry(id: &str) -> Entry {
    Entry { id: id.into(), text: format!("About {id}"), ..Entry::default() }
}

pub fn with_fields(id: &str, fields: Json) -> Entry {
    Entry { fields: by_fields(fields).fields, ..entry(id) }
}

pub fn putting(entries: impl IntoIterator<Item = Entry>) -> Write {
    Write { put: entries.into_iter().collect(), ..Write::default() }
}

pub fn by_fields(fields: Json) -> Select {
    Select { fields: serde_json::from_value(fields).unwrap(), ..Select::default() }
}

pub fn by_ids(ids: &[&str]) -> Select {
    Select { ids: Some(ids.iter().map(ToString::to_string).collect()), ..Select::default() }
}

pub fn ids_of(found: Vec<Found>) -> Vec<String> {
    found.into_iter().map(|found| found.entry.id).collect()
}

pub const NONE: [&str; 0] = [];
