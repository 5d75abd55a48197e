//! `maxConcurrent` and `requestsPerMinute`, over all runs in the process.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_protocol::Model;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::locked;

const MINUTE: Duration = Duration::from_secs(60);

/// A resource with its two limits, so that an edited resource gets a new gate.
type GateKey = (String, Option<u32>, Option<u32>);

#[derive(Default)]
pub(super) struct Limits(Mutex<HashMap<GateKey, Arc<Gate>>>);

struct Gate {
    slots: Option<Arc<Semaphore>>,
    /// The starts in the last minute, oldest first. Callers queue on the lock, in order of arrival.
    starts: tokio::sync::Mutex<VecDeque<Instant>>,
}

impl Limits {
    /// Waits until a request may start. It counts as running while the permit is held.
    pub async fn admit(&self, model: &Model) -> Option<OwnedSemaphorePermit> {
        model.max_concurrent.or(model.requests_per_minute)?;
        let key = (model.resource.clone(), model.max_concurrent, model.requests_per_minute);
        let gate = Arc::clone(locked(&self.0).entry(key).or_insert_with(|| {
            let slots = model.max_concurrent.map(|count| Arc::new(Semaphore::new(count.max(1) as usize)));
            Arc::new(Gate { slots, starts: Default::default() })
        }));
        let permit = match &gate.slots {
            Some(slots) => slots.clone().acquire_owned().await.ok(),
            None => None,
        };
        if let Some(rate) = model.requests_per_minute {
            let mut starts = gate.starts.lock().await;
            while let Some(&oldest) = starts.front()
                && (starts.len() >= rate as usize || oldest.elapsed() >= MINUTE)
            {
                tokio::time::sleep_until(oldest + MINUTE).await;
                starts.pop_front();
            }
            starts.push_back(Instant::now());
        }
        permit
    }
}
