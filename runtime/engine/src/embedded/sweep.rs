//! Taking up the runs that nobody works on: those left unfinished, and those whose wait is over.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flow_protocol::{ErrorType, FlowError};

use super::host::Opening;
use super::{POLL, Shared};
use crate::journal::queries;
use crate::locked;

const FIRST_RETRY: Duration = Duration::from_secs(10);
const LAST_RETRY: Duration = Duration::from_secs(3600);

/// When to try a run next, and the pause before that if it came from an error.
#[derive(Clone, Copy)]
pub(super) struct Later(pub Instant, pub Option<Duration>);

impl Shared {
    pub(super) async fn sweep(self: Arc<Self>) {
        while self.drain_by.get().is_none() {
            let here = self.engine.journal().and_then(|it| it.owner_id()).unwrap_or_default();
            // A journal that cannot be read fails the health check and every request, so it needs no report here.
            let due = self.read(&self.reads, move |db, home| queries::due(db, home, &here)).await.unwrap_or_default();
            let now = Instant::now();
            let mut later = locked(&self.later).clone();
            due.into_iter().for_each(|id| _ = later.entry(id).or_insert(Later(now, None)));
            for (id, Later(_, pause)) in later.into_iter().filter(|(_, later)| later.0 <= now) {
                let Ok(slot) = self.reserve(&id) else { continue };
                locked(&self.later).remove(&id);
                let (shared, opened) = (self.clone(), slot.open(Opening::Adopt));
                tokio::spawn(async move {
                    // It was pruned or cancelled meanwhile.
                    let is_gone =
                        |error: &FlowError| matches!(error.error_type, ErrorType::NotFound | ErrorType::Conflict);
                    if let Some(error) = opened.await.err().filter(|error| !is_gone(error)) {
                        shared.retry_later(&id, &error, pause);
                    }
                });
            }
            drop(tokio::time::timeout(POLL, self.decided.notified()).await);
        }
    }

    pub(super) fn retry_later(&self, id: &str, error: &FlowError, last_pause: Option<Duration>) {
        let pause = last_pause.map_or(FIRST_RETRY, |last| (last * 4).min(LAST_RETRY));
        (self.warn)(&format!("run {id} cannot go on, and is tried again in {} seconds: {error}", pause.as_secs()));
        locked(&self.later).insert(id.to_owned(), Later(Instant::now() + pause, Some(pause)));
    }
}
