//! The partitions of projects. Each lies over the partition of the same name that has no project.
//!
//! Nothing says whose the entries there are, so every project reads them, and a project's own entry hides the one with
//! its id. The two partitions draw their seqs from one counter, which gives their entries one order.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use flow_protocol::{Entry, FlowError, Found, Partition, Read, Select, StoreCall, StoreOperation, StoreReply, Write};

use crate::backend::Backend;
use crate::{Res, locked, operations, rows};

/// The kind of the partitions that list which projects have written to a collection.
pub(crate) const REGISTRY: &str = "projects";

/// For each registry that this process has read, whether a project is in it.
#[derive(Default)]
pub(crate) struct Projects(Mutex<HashMap<(Partition, String), bool>>);

struct Overlay<'a> {
    backend: &'a dyn Backend,
    own: Partition,
    common: &'a Partition,
}

impl Projects {
    pub async fn perform(
        &self,
        backend: &dyn Backend,
        call: &StoreCall,
        project: &str,
        call_id: &str,
    ) -> Res<StoreReply> {
        rows::check_partition(&call.partition)?;
        let other_projects = self.register(backend, call, project).await?;
        let overlay = Overlay { backend, own: call.partition.in_project(project), common: &call.partition };
        let reply = match &call.operation {
            StoreOperation::Read(read) => StoreReply { found: overlay.read(read).await?, ..StoreReply::default() },
            StoreOperation::Write(write) => StoreReply::of_write(overlay.write(write, call_id).await?),
            _ => return Err(FlowError::internal("a project's partition is only read and written")),
        };
        Ok(StoreReply { other_projects, ..reply })
    }

    /// Enters a project at its first write. Until then, its first call in a process gets the names of the others.
    async fn register(&self, backend: &dyn Backend, call: &StoreCall, project: &str) -> Res<Vec<String>> {
        let Partition { kind, collection, .. } = call.partition.clone();
        let key = (Partition { kind: REGISTRY.into(), collection, scope: kind }, project.to_owned());
        let known = locked(&self.0).get(&key).copied();
        let mut others = Vec::new();
        if known.is_none() {
            let found = operations::read(backend, &key.0, &Read::default()).await?;
            others.extend(found.into_iter().map(|found| found.entry.id));
        }
        let mut is_entered = known.unwrap_or_else(|| others.contains(&key.1));
        if is_entered {
            others.clear();
        } else if matches!(&call.operation, StoreOperation::Write(write) if !write.put.is_empty()) {
            let put = vec![Entry { id: project.to_owned(), ..Entry::default() }];
            operations::write(backend, &key.0, &Write { put, ..Write::default() }, "").await?;
            is_entered = true;
        }
        locked(&self.0).insert(key, is_entered);
        Ok(others)
    }
}

impl Overlay<'_> {
    async fn read(&self, read: &Read) -> Res<Vec<Found>> {
        let mut found = operations::read(self.backend, &self.own, read).await?;
        found.extend(self.visible(operations::read(self.backend, self.common, read).await?).await?);
        found.sort_by_key(|found| if read.newest_first { !found.seq } else { found.seq });
        found.truncate(read.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(found)
    }

    async fn write(&self, write: &Write, call_id: &str) -> Res<Option<u64>> {
        let mut own = write.clone();
        if let Some((wanted, first)) = write.if_seq.zip(write.put.first()) {
            match self.visible(self.select(self.common, with_ids([first.id.clone()])).await?).await?.first() {
                Some(common) if common.seq != wanted => return Ok(None),
                Some(_) => own.if_seq = Some(0),
                None => {}
            }
        }
        let common = match &write.delete {
            Some(select) => self.select(self.common, select.clone()).await?,
            None => Vec::new(),
        };
        let removes_common = !common.is_empty();
        let mut shown = self.visible(common).await?;
        shown.retain(|found| write.put.iter().all(|entry| entry.id != found.entry.id));
        let Some(deleted) = operations::write(self.backend, &self.own, &own, call_id).await? else { return Ok(None) };
        if removes_common {
            let removal = Write { delete: write.delete.clone(), ..Write::default() };
            operations::write(self.backend, self.common, &removal, call_id).await?;
        }
        Ok(Some(deleted + shown.len() as u64))
    }

    async fn select(&self, partition: &Partition, select: Select) -> Res<Vec<Found>> {
        operations::read(self.backend, partition, &Read { select, ..Read::default() }).await
    }

    async fn visible(&self, mut common: Vec<Found>) -> Res<Vec<Found>> {
        let own = self.select(&self.own, with_ids(common.iter().map(|found| found.entry.id.clone()))).await?;
        let hidden: HashSet<String> = own.into_iter().map(|found| found.entry.id).collect();
        common.retain(|found| !hidden.contains(&found.entry.id));
        Ok(common)
    }
}

fn with_ids(ids: impl IntoIterator<Item = String>) -> Select {
    Select { ids: Some(ids.into_iter().collect()), ..Select::default() }
}
