//! Which of an earlier run's results can answer this run's calls to stores.
//!
//! A host that reuses an earlier run matches each store call by its `identity`. `Memory::call` asks
//! [`WriteLog::identity`] for it before the call, and gives the reply to [`WriteLog::finish`] afterwards.
//!
//! An identity is a hash of the node's path, the call, and the writes that this run has finished in the same partition.
//! So once a write differs from the earlier run's, every later call there differs too, and goes to the store. A write
//! that only adds entries under new ids is the exception: it depends only on the clears before it. Times are left out,
//! and so is the prefix of the ids that a run makes up, since two equal runs differ in both.
//!
//! A reused write is not made again, which has two consequences:
//!
//! - Its entries are in the store under the earlier run's ids. [`stored_id`] gives those.
//! - After a reused clear, the store still holds all that the earlier run wrote later. So the writes from that clear on
//!   are kept, and at the first write that is not reused, they are all made again in their order.

use std::cell::RefCell;
use std::collections::HashMap;

use flow_machine::short_hash;
use flow_protocol::{Partition, Store, StoreCall, StoreOperation, StoreReply, Write};

use crate::declared::*;

#[derive(Default)]
pub(super) struct WriteLog(RefCell<State>);

#[derive(Default)]
struct State {
    partitions: HashMap<(Store, Partition), Writes>,
    /// Of each write that an earlier run made in this one's place, its call id there by its call id here.
    reused: HashMap<String, String>,
}

/// The hashes are sums, since branches finish in any order.
#[derive(Default)]
struct Writes {
    /// Of the identities of the finished writes.
    all: u64,
    /// Of those among them that clear.
    clears: u64,
    /// The reused writes from the first that clears.
    skipped: Vec<Write>,
}

/// An id that the write at `cx` made up, as the store has it.
pub(crate) fn stored_id(cx: &Cx, id: String) -> Arc<str> {
    let (call_id, log) = (cx.call_id(), cx.state::<WriteLog>());
    match log.0.borrow().reused.get(&call_id) {
        Some(earlier) => id.replacen(&call_id, earlier, 1).into(),
        None => id.into(),
    }
}

impl WriteLog {
    /// No other run's result answers a `private` call.
    pub fn identity(&self, cx: &Cx, call: &StoreCall, preparing: &str, private: bool) -> String {
        let state = self.0.borrow();
        let writes = state.partitions.get(&(call.store.clone(), call.partition.clone()));
        let (all, clears) = writes.map_or((0, 0), |writes| (writes.all, writes.clears));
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
        for prefix in cx.reused_prefixes().iter().map(String::as_str).chain([cx.id_prefix()]) {
            text = text.replace(prefix, "");
        }
        if private {
            text += cx.id_prefix();
        }
        short_hash(&text, 8)
    }

    /// Takes note of a finished call, and gives the writes to make again.
    pub fn finish(&self, cx: &Cx, call: StoreCall, reply: &StoreReply) -> Vec<Write> {
        let StoreOperation::Write(mut write) = call.operation else { return Vec::new() };
        let State { partitions, reused } = &mut *self.0.borrow_mut();
        let writes = partitions.entry((call.store, call.partition)).or_default();
        let hash = number(&call.identity.unwrap_or_default());
        let clears = write.put.is_empty() && write.delete.as_ref().is_some_and(|select| select.ids.is_none());
        writes.all = writes.all.wrapping_add(hash);
        writes.clears = writes.clears.wrapping_add(if clears { hash } else { 0 });

        let call_id = cx.call_id();
        let earlier_run = reply.call_id.rsplit_once('-').map(|(prefix, _)| prefix).filter(|it| *it != cx.id_prefix());
        if let Some(prefix) = earlier_run {
            cx.note_reused(prefix);
            write.put.iter_mut().for_each(|entry| entry.id = entry.id.replacen(&call_id, &reply.call_id, 1));
            reused.insert(call_id, reply.call_id.clone());
        }
        if reply.conflict || writes.skipped.is_empty() && !(clears && earlier_run.is_some()) {
            return Vec::new();
        }
        writes.skipped.push(Write { if_seq: None, ..write });
        if earlier_run.is_some() {
            return Vec::new();
        }
        // This clear is the run's own, and also removes what the earlier run wrote after this point.
        let own = number(&short_hash(cx.id_prefix(), 8));
        (writes.all, writes.clears) = (writes.all.wrapping_add(own), writes.clears.wrapping_add(own));
        std::mem::take(&mut writes.skipped)
    }
}

fn number(hash: &str) -> u64 {
    u64::from_str_radix(hash, 16).unwrap_or(1)
}
