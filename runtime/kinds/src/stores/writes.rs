//! What a run has written to stores, and so which of an earlier run's results can answer its calls.
//!
//! A call's result depends on the writes that came before it, and not on the time or on the ids that a run makes up.
//! Its `identity` says just that, and hosts match calls by it.

use std::cell::RefCell;
use std::collections::HashMap;

use flow_protocol::{Partition, Store, StoreCall, StoreOperation, StoreReply, Write};
use serde_json::json;

use crate::Cx;
use crate::scope::short_hash;

#[derive(Default)]
pub(crate) struct Writes(RefCell<State>);

#[derive(Default)]
struct State {
    partitions: HashMap<(Store, Partition), Trail>,
    /// Of each write that an earlier run made in this one's place, its call id there by its call id here.
    reused: HashMap<String, String>,
    /// The seeds of those runs.
    seeds: Vec<String>,
}

/// The hashes are sums, since branches finish in any order.
#[derive(Default)]
struct Trail {
    /// Of the identities of the finished writes.
    all: u64,
    /// Of those among them that clear.
    clears: u64,
    /// The reused writes from the first that clears.
    skipped: Vec<Write>,
}

impl Writes {
    pub fn reused_prefixes(&self) -> Vec<String> {
        self.0.borrow().seeds.clone()
    }

    /// An id that the write at `cx` made up, as the store has it.
    pub(super) fn stored_id(&self, cx: &Cx, id: String) -> String {
        let call_id = cx.call_id();
        match self.0.borrow().reused.get(&call_id) {
            Some(earlier) => id.replacen(&call_id, earlier, 1),
            None => id,
        }
    }

    /// No other run's result answers a `private` call.
    pub(super) fn identity(&self, cx: &Cx, call: &StoreCall, preparing: &str, private: bool) -> String {
        let state = self.0.borrow();
        let trail = state.partitions.get(&(call.store.clone(), call.partition.clone()));
        let (all, clears) = trail.map_or((0, 0), |trail| (trail.all, trail.clears));
        let operation = match &call.operation {
            StoreOperation::Write(write) => {
                let put = Vec::from_iter(write.put.iter().map(|it| (&it.id, &it.text, &it.fields, &it.data, &it.link)));
                // What only adds entries of its own comes out the same after any write that removes none.
                let call_id = cx.call_id();
                let only_adds = write.delete.is_none() && write.put.iter().all(|it| it.id.starts_with(&call_id));
                json!([if only_adds { clears } else { all }, put, write.delete, write.if_seq, write.model])
            }
            StoreOperation::Search(search) => {
                let half_life = search.decay.map(|decay| decay.half_life_ms);
                json!([all, search.select, search.vector, search.model, search.limit, half_life])
            }
            other => json!([all, other]),
        };
        let mut text = json!([cx.path(), call.store, call.partition, operation, preparing]).to_string();
        for seed in state.seeds.iter().chain([&cx.run.seed]) {
            text = text.replace(seed, "");
        }
        if private {
            text += &cx.run.seed;
        }
        short_hash(&text, 8)
    }

    /// Takes note of a finished call, and gives the writes to make again. There are some when a new write follows a
    /// reused `clear`: the store still holds what the earlier run wrote in its place.
    pub(super) fn finish(&self, cx: &Cx, call: StoreCall, reply: &StoreReply) -> Vec<Write> {
        let StoreOperation::Write(mut write) = call.operation else { return Vec::new() };
        let State { partitions, reused, seeds } = &mut *self.0.borrow_mut();
        let trail = partitions.entry((call.store, call.partition)).or_default();
        let hash = number(&call.identity.unwrap_or_default());
        let clears = write.put.is_empty() && write.delete.as_ref().is_some_and(|select| select.ids.is_none());
        trail.all = trail.all.wrapping_add(hash);
        trail.clears = trail.clears.wrapping_add(if clears { hash } else { 0 });

        let call_id = cx.call_id();
        let earlier_seed = reply.call_id.rsplit_once('-').map(|(seed, _)| seed).filter(|seed| *seed != cx.run.seed);
        if let Some(seed) = earlier_seed {
            if !seeds.iter().any(|known| known == seed) {
                seeds.push(seed.to_owned());
            }
            write.put.iter_mut().for_each(|entry| entry.id = entry.id.replacen(&call_id, &reply.call_id, 1));
            reused.insert(call_id, reply.call_id.clone());
        }
        if reply.conflict || trail.skipped.is_empty() && !(clears && earlier_seed.is_some()) {
            return Vec::new();
        }
        trail.skipped.push(Write { if_seq: None, ..write });
        if earlier_seed.is_some() {
            return Vec::new();
        }
        // This clear is the run's own, and also removes what the earlier run wrote after this point.
        let own = number(&short_hash(&cx.run.seed, 8));
        (trail.all, trail.clears) = (trail.all.wrapping_add(own), trail.clears.wrapping_add(own));
        std::mem::take(&mut trail.skipped)
    }
}

fn number(hash: &str) -> u64 {
    u64::from_str_radix(hash, 16).unwrap_or(1)
}
