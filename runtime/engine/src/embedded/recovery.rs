//! Telling the run that brings its server down from those that were beside it.
//!
//! A crash counts for every run that was at work, until that run has shown that it does no harm. The more crashes runs
//! have, the fewer are resumed at once, so that the last crash counts for one alone. That one is then set aside.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use crate::journal::Journal;
use crate::journal::runs::{self, MOST_CRASHES};
use crate::{Run, Summary};

/// How long a run must go on to be cleared, and the longest that it keeps another waiting.
const PROBATION: Duration = Duration::from_secs(10);
/// How many are resumed at once after a second crash.
const AT_ONCE: u32 = 16;

pub(super) struct Recovery(Arc<Semaphore>);

/// When it is dropped or its time is up, the run is cleared and the next may be resumed.
pub(super) struct Probation {
    /// Is dropped after the first step, so that the time of the replay does not count.
    begin: Option<oneshot::Sender<()>>,
    _end: oneshot::Sender<()>,
}

impl Default for Recovery {
    fn default() -> Recovery {
        Recovery(Arc::new(Semaphore::new(AT_ONCE as usize)))
    }
}

impl Recovery {
    /// Ends when this interrupted run may be resumed.
    pub async fn admit(&self, run: &Summary, journal: Arc<Journal>) -> Probation {
        // These are the crashes before the one that interrupted it.
        let wanted = match run.crashes {
            0 | MOST_CRASHES.. => 0,
            crashes if crashes + 1 == MOST_CRASHES => AT_ONCE,
            _ => 1,
        };
        let (places, num) = (self.0.clone().acquire_many_owned(wanted).await, run.num);
        let ((begin, begun), (end, ended)) = (oneshot::channel::<()>(), oneshot::channel::<()>());
        tokio::spawn(async move {
            _ = begun.await;
            _ = tokio::time::timeout(PROBATION, ended).await;
            // A fault here is met again, and reported, by the run's next commit.
            drop(journal.write(move |db, owner| runs::clear_crashes(db, owner, num)).await);
            drop(places);
        });
        Probation { begin: Some(begin), _end: end }
    }
}

impl Probation {
    /// Call it after each step. Gives whether the run will only sleep until the time is up.
    pub fn can_end(&mut self, run: &Run) -> bool {
        self.begin = None;
        run.rests_for(PROBATION)
    }
}
