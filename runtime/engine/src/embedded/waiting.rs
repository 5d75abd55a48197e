//! The few long runs that stay in memory while they wait, so that each decision does not replay the whole log.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;

use super::host::Job;
use crate::locked;

const MOST_RUNS: usize = 16;
const LONGEST_STAY: Duration = Duration::from_secs(600);
/// A run that has given fewer commands is replayed in no time.
pub(super) const FROM_COMMANDS: u64 = 32;

/// The way to each one's task, the one that has waited longest first.
#[derive(Default)]
pub(super) struct Waiting(Mutex<VecDeque<(String, oneshot::Sender<Job>)>>);

impl Waiting {
    /// Adds the run at once. The future gives the job that takes it up again, or `None` if it is to leave memory.
    pub fn stay(&self, id: &str) -> impl Future<Output = Option<Job>> + use<> {
        let (mut all, (sender, mut job)) = (locked(&self.0), oneshot::channel());
        all.retain(|(_, task)| !task.is_closed());
        if all.len() == MOST_RUNS {
            all.pop_front();
        }
        all.push_back((id.to_owned(), sender));
        async move {
            match tokio::time::timeout(LONGEST_STAY, &mut job).await {
                Ok(job) => job.ok(),
                Err(_) => {
                    job.close();
                    job.try_recv().ok()
                }
            }
        }
    }

    pub fn has(&self, id: &str) -> bool {
        locked(&self.0).iter().any(|(run, task)| run == id && !task.is_closed())
    }

    /// Unless a job is sent, the run leaves memory.
    pub fn take(&self, id: &str) -> Option<oneshot::Sender<Job>> {
        let mut all = locked(&self.0);
        let index = all.iter().position(|(run, _)| run == id)?;
        all.remove(index).map(|(_, task)| task)
    }
}
