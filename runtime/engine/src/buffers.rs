//! A run's own context buffers, those with no `key`. They are in a store, and go when the run is pruned.

use std::collections::{HashMap, HashSet};

use flow_driver::Replay;
use flow_effects::{Context, Effects};
use flow_ir::Expr;
use flow_machine::{Command, Request, Res, Start};
use flow_protocol::{Call, FlowError, Partition, Select, Store, StoreCall, StoreOperation, StoreReply, Write};
use rusqlite::Connection;

use crate::journal::entries::{self, Direction};
use crate::journal::{Stored, runs};
use crate::{Engine, Summary};

const KIND: &str = "contextBuffer";

/// Where one run may have buffers.
pub struct RunBuffers {
    pub run: String,
    /// What they are stored under.
    pub scope: String,
    store: Store,
}

impl Engine {
    pub fn buffers(&self, runs: &[Summary]) -> Res<Vec<RunBuffers>> {
        let Some(journal) = self.journal() else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for run in runs {
            // A run that cannot be read can still be pruned.
            found.extend(journal.read(|db| Ok(buffers_of(db, run).unwrap_or_default()))?);
        }
        Ok(found)
    }
}

fn buffers_of(db: &Connection, run: &Summary) -> Stored<Vec<RunBuffers>> {
    let start = runs::start_of(db, run)?;
    if !start.program.kinds.contains_key(KIND) {
        return Ok(Vec::new());
    }
    let (scope, mut stores) = (start.id_prefix.clone(), HashSet::from([Store::Sqlite { path: None }]));
    if names_a_store(&start) {
        // Its address may be computed, so only the run's calls tell it.
        let mut note = |command: &Command| match &command.request {
            Request::Call { call: Call::Store(call), .. }
                if call.partition.kind == KIND && call.partition.scope == scope =>
            {
                stores.insert(call.store.clone());
            }
            _ => {}
        };
        let mut replay = Replay::new(start);
        // A damaged log still tells of the calls before the damage.
        drop(entries::read(db, run.num, Direction::Forwards(0), |log| replay.apply_all(log, |_, it, _| note(it))));
        replay.machine.changes().started.iter().for_each(|command| note(command));
    }
    Ok(stores.into_iter().map(|store| RunBuffers { run: run.id.clone(), scope: scope.clone(), store }).collect())
}

fn names_a_store(start: &Start) -> bool {
    let mut found = false;
    start.program.walk_from(&start.flow, &mut |expr| {
        found |= matches!(expr, Expr::Resource(resource)
            if &*resource.kind == KIND && resource.arguments.iter().any(|(name, _)| &**name == "store"));
    });
    found
}

impl RunBuffers {
    /// Gives those whose store failed.
    pub async fn delete<'a>(all: &'a [RunBuffers], effects: &Effects) -> Vec<(&'a RunBuffers, FlowError)> {
        let mut by_store: HashMap<&Store, HashMap<&str, &RunBuffers>> = HashMap::new();
        for buffers in all {
            by_store.entry(&buffers.store).or_default().insert(&buffers.scope, buffers);
        }
        let mut failed = Vec::new();
        for (store, by_scope) in by_store {
            let partitions = match perform(effects, store, Partition::default(), StoreOperation::Partitions).await {
                Ok(reply) => reply.partitions,
                Err(error) => {
                    failed.extend(by_scope.into_values().map(|buffers| (buffers, error.clone())));
                    continue;
                }
            };
            for (partition, _) in partitions.into_iter().filter(|(partition, _)| partition.kind == KIND) {
                let Some(buffers) = by_scope.get(&*partition.scope) else { continue };
                let everything = StoreOperation::Write(Write { delete: Some(Select::default()), ..Write::default() });
                failed
                    .extend(perform(effects, store, partition, everything).await.err().map(|error| (*buffers, error)));
            }
        }
        failed
    }
}

async fn perform(effects: &Effects, store: &Store, partition: Partition, operation: StoreOperation) -> Res<StoreReply> {
    effects.call(StoreCall::new(store.clone(), partition, operation), &Context::new("flow prune")).await
}
