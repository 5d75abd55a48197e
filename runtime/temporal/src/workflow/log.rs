//! The run's log of outcomes, as the workflow keeps it for its next execution and notes it for clients.

use std::convert::identity;

use flow_driver::{Completion, Source};
use flow_machine::Res;
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::wire::{self, INLINE_BYTES, Notes, Setup, StoredEntry};

pub struct Log {
    /// Lists of entries that never change, so that the store holds each once.
    sealed: Vec<Payload>,
    recent: Vec<StoredEntry>,
    length: usize,
    /// The length when this execution began.
    carried: usize,
    notes: Notes,
}

impl Log {
    /// Gives each entry to `replay`, in order. `setup` is to be noted.
    pub fn read(
        payloads: Vec<Payload>,
        setup: Option<Setup>,
        mut replay: impl FnMut(StoredEntry) -> Res<()>,
    ) -> Res<Log> {
        let (mut sealed, mut recent, mut length) = (Vec::new(), Vec::new(), 0);
        let count = payloads.len();
        for (index, payload) in payloads.into_iter().enumerate() {
            let entries: Vec<StoredEntry> = wire::decode(&payload)?;
            length += entries.len();
            // A list too small for the store stays open, or many such would fill the workflow's input.
            match index + 1 == count && payload.data.len() <= INLINE_BYTES {
                true => recent.clone_from(&entries),
                false => sealed.push(payload),
            }
            entries.into_iter().try_for_each(&mut replay)?;
        }
        Ok(Log { sealed, recent, length, carried: length, notes: Notes { setup, from: length, entries: Vec::new() } })
    }

    pub fn push(&mut self, completion: &Completion) {
        let entry = completion.entry(completion.outcome).map(|clock| clock.unix_ms, identity);
        let is_in_history = completion.source != Source::Local;
        self.notes.entries.push(entry.clone().map(identity, |outcome| (!is_in_history).then(|| outcome.clone())));
        self.recent.push(entry.map(identity, Clone::clone));
        self.length += 1;
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn has_grown(&self) -> bool {
        self.length > self.carried
    }

    /// What clients have not been told. The caller must write it into the history.
    pub fn take_notes(&mut self) -> Option<Payload> {
        let notes = std::mem::replace(&mut self.notes, Notes { from: self.length, ..Notes::default() });
        (notes.setup.is_some() || !notes.entries.is_empty()).then(|| wire::encode(&notes))
    }

    pub fn into_payloads(mut self) -> Vec<Payload> {
        self.sealed.push(wire::encode(&self.recent));
        self.sealed
    }
}
