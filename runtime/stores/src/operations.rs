//! The four operations, written once over any store.

use std::cmp::Reverse;
use std::collections::HashSet;

use flow_protocol::{FlowError, Found, Partition, Read, Search, StoreCall, StoreOperation, StoreReply, Write};

use crate::backend::{Backend, Change, VectorSpace, Window};
use crate::{Res, projects, rows, vectors};

/// The most entries that a search ranks.
const CANDIDATE_LIMIT: usize = 4096;

pub(crate) async fn perform(backend: &dyn Backend, call: &StoreCall, call_id: &str) -> Res<StoreReply> {
    let partition = &call.partition;
    rows::check_partition(partition)?;
    let mut reply = StoreReply::default();
    match &call.operation {
        StoreOperation::Write(operation) => {
            reply = StoreReply::of_write(write(backend, partition, operation, call_id).await?);
        }
        StoreOperation::Read(operation) => reply.found = read(backend, partition, operation).await?,
        StoreOperation::Search(operation) => reply.found = search(backend, partition, operation).await?,
        StoreOperation::Partitions => {
            reply.partitions = backend.partitions().await?;
            reply.partitions.retain(|(partition, _)| partition.kind != projects::REGISTRY);
            reply.partitions.sort();
        }
    }
    Ok(reply)
}

pub(crate) async fn write(
    backend: &dyn Backend,
    partition: &Partition,
    write: &Write,
    call_id: &str,
) -> Res<Option<u64>> {
    // Of two entries with one id, the later stays.
    let mut seen = HashSet::new();
    let distinct = write.put.iter().rev().filter(|entry| seen.insert(&entry.id));
    let mut put = distinct.map(|entry| rows::row(partition, entry, call_id)).collect::<Res<Vec<_>>>()?;
    put.reverse();

    let sizes: HashSet<usize> = put.iter().map(|row| row.vector.len()).filter(|size| *size > 0).collect();
    if sizes.len() > 1 {
        return Err(FlowError::validation("The vectors of one write differ in length."));
    }
    if let Some(size) = sizes.into_iter().next() {
        let space = VectorSpace { model: write.model.clone(), dimensions: size as u32 };
        check_space(partition, backend.space(partition, Some(&space)).await?, &space)?;
    }
    let delete = write.delete.as_ref().and_then(|select| rows::filter(partition, select));
    let if_seq = write.if_seq.map(|seq| seq.try_into().unwrap_or(-1));
    backend.write(partition, Change { put, delete, if_seq }).await
}

pub(crate) async fn read(backend: &dyn Backend, partition: &Partition, read: &Read) -> Res<Vec<Found>> {
    let Some(filter) = rows::filter(partition, &read.select).filter(|_| read.limit != Some(0)) else {
        return Ok(Vec::new());
    };
    // Stores fold letter case each in its own way, so words are looked for here.
    let words: Vec<String> = read.containing.iter().map(|word| Read::fold(word)).collect();
    let window = Window { newest_first: read.newest_first, limit: read.limit.filter(|_| words.is_empty()) };
    let all = backend.read(partition, &filter, window).await?.into_iter().map(rows::found);
    if words.is_empty() {
        return all.collect();
    }
    let mut wanted = Vec::new();
    for (place, found) in all.enumerate() {
        let found = found?;
        let (id, text) = (Read::fold(&found.entry.id), Read::fold(&found.entry.text));
        let count = words.iter().filter(|word| id.contains(*word) || text.contains(*word)).count();
        wanted.extend((count > 0).then_some((Reverse(count), place, found)));
    }
    wanted.sort_by_key(|(count, ..)| *count);
    wanted.truncate(read.limit.map_or(usize::MAX, |limit| limit as usize));
    wanted.sort_by_key(|(_, place, _)| *place);
    Ok(wanted.into_iter().map(|(.., found)| found).collect())
}

async fn search(backend: &dyn Backend, partition: &Partition, search: &Search) -> Res<Vec<Found>> {
    let vector = vectors::unit(&search.vector)?;
    let stored = backend.space(partition, None).await?;
    let limit = (search.limit as usize).min(CANDIDATE_LIMIT);
    let Some(filter) = rows::filter(partition, &search.select).filter(|_| stored.is_some() && limit > 0) else {
        return Ok(Vec::new());
    };
    check_space(partition, stored, &VectorSpace { model: search.model.clone(), dimensions: vector.len() as u32 })?;

    let mut candidates = if search.decay.is_some() { (limit * 8).min(CANDIDATE_LIMIT) } else { limit };
    loop {
        let nearest = backend.nearest(partition, &filter, &vector, candidates).await?;
        let is_all = nearest.len() < candidates || candidates == CANDIDATE_LIMIT;
        let mut found = nearest.into_iter().map(rows::found).collect::<Res<Vec<_>>>()?;
        // Decay only brings a score nearer to 0, so no entry that is still unseen can score more than this.
        let ceiling = found.iter().map(|found| found.similarity).fold(1.0, f64::min).max(0.0);
        if let Some(decay) = search.decay {
            found.iter_mut().for_each(|found| found.score *= decay.factor(found.entry.time_ms));
        }
        found.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.seq.cmp(&a.seq)));
        found.truncate(limit);
        if search.decay.is_none() || is_all || found.last().is_some_and(|last| last.score >= ceiling) {
            return Ok(found);
        }
        candidates = (candidates * 8).min(CANDIDATE_LIMIT);
    }
}

fn check_space(partition: &Partition, stored: Option<VectorSpace>, given: &VectorSpace) -> Res<()> {
    let Some(stored) = stored.filter(|stored| stored != given) else { return Ok(()) };
    Err(FlowError::configuration(format!(
        "The collection {:?} was made with the embedding model {} ({} dimensions), and this is {} ({} dimensions). \
         Use the same model, or another `collection`.",
        partition.collection, stored.model, stored.dimensions, given.model, given.dimensions
    )))
}
