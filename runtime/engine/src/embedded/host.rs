//! One run's stay in the server, from when it is taken up until it ends or waits.

use std::rc::Rc;
use std::sync::Arc;

use flow_machine::Res;
use flow_protocol::FlowError;
use tokio::sync::oneshot;

use super::feed::Feed;
use super::recovery::Probation;
use super::{Shared, waiting};
use crate::engine::Adopted;
use crate::journal::runs::MOST_CRASHES;
use crate::tasks::Message;
use crate::{Ending, NewRun, Notice, Options, Run, Status, locked};

pub(super) enum Opening {
    Start(Box<NewRun>),
    Resume,
    /// Unless it has ended, another process has it, or it is no server's.
    Adopt,
}

/// A run's place among those at work here. Dropping it frees the place, whatever became of the run.
pub(super) struct Slot {
    pub shared: Arc<Shared>,
    pub id: String,
    pub feed: Arc<Feed>,
}

pub(super) struct Job {
    slot: Slot,
    opening: Opening,
    opened: oneshot::Sender<Res<bool>>,
}

impl Slot {
    /// Gives whether the run was taken up. It goes on even if this future is dropped unpolled.
    pub fn open(self, opening: Opening) -> impl Future<Output = Res<bool>> + use<> {
        let (shared, (opened, answer)) = (self.shared.clone(), oneshot::channel());
        let task = shared.waiting.take(&self.id).filter(|_| matches!(opening, Opening::Adopt));
        let job = Job { slot: self, opening, opened };
        let unsent = match task {
            Some(task) => task.send(job).err(),
            None => Some(job),
        };
        unsent.into_iter().for_each(|job| shared.threads.send(job));
        async { answer.await.unwrap_or_else(|_| Err(FlowError::internal("taking up the run ended in a panic"))) }
    }

    async fn take_up(&self, opening: Opening, in_memory: Option<Run>) -> Res<Option<(Run, Option<Probation>)>> {
        let (engine, feed) = (&self.shared.engine, self.feed.clone());
        let watcher = Rc::new(move |update| feed.tell(update));
        let options = Options { watcher: Some(watcher), events: true, ..Options::default() };
        // A replay may be long, and the next server begins it anew.
        let draining = &self.shared.draining;
        let run = match opening {
            Opening::Start(new) => Some((engine.start(*new, options).await?, None)),
            Opening::Resume => {
                draining.run_until_cancelled(engine.resume(&self.id, options)).await.transpose()?.map(|run| (run, None))
            }
            Opening::Adopt => draining.run_until_cancelled(self.adopt(options, in_memory)).await.transpose()?.flatten(),
        };
        if let Some((run, _)) = &run {
            self.feed.open(run.inbox(), run.position());
            self.shared.drain_by.get().inspect(|deadline| drop(run.inbox().send(Message::Drain(**deadline))));
        }
        Ok(run.map(|(run, probation)| (run.kept_while_waiting(), probation)))
    }

    async fn adopt(&self, options: Options, in_memory: Option<Run>) -> Res<Option<(Run, Option<Probation>)>> {
        let (shared, id) = (&self.shared, &self.id);
        let probation = match shared.summary(id).await? {
            run if run.status == Status::Interrupted => {
                Some(shared.recovery.admit(&run, shared.journal()?.clone()).await)
            }
            _ => None,
        };
        Ok(match shared.engine.adopt(id, options, in_memory).await? {
            Adopted::Run(run) => Some((*run, probation)),
            Adopted::Nothing => None,
            Adopted::SetAside => {
                (shared.warn)(&format!(
                    "run {id} is set aside: it was at work each of the last {} times that a server died. \
                     To try it again: flow resume {id}",
                    MOST_CRASHES + 1
                ));
                None
            }
        })
    }

    async fn finish(run: &mut Run, mut probation: Option<Probation>) -> Res<Ending> {
        loop {
            if let Some(ending) = run.step().await? {
                return Ok(ending);
            }
            drop(probation.take_if(|probation| probation.can_end(run)));
        }
    }

    /// Gives the run back if it has waited in memory, with the job that takes it up again.
    async fn attend(self, mut run: Run, probation: Option<Probation>) -> Option<(Job, Run)> {
        let ending = Slot::finish(&mut run, probation).await;
        if matches!(ending, Ok(Ending::Waiting(_))) && run.length() >= waiting::FROM_COMMANDS {
            run.suspend();
            let job = self.shared.waiting.stay(&self.id);
            self.feed.send(&Notice::Status(Status::Waiting));
            drop(self);
            return Some((job.await?, run));
        }
        drop(run);
        self.report(ending).await;
        None
    }

    async fn report(&self, ending: Res<Ending>) {
        let status = match ending {
            Ok(Ending::Finished(Ok(_))) => Status::Succeeded,
            Ok(Ending::Finished(Err(_))) => Status::Failed,
            Ok(Ending::Cancelled(_)) => Status::Cancelled,
            Ok(Ending::Waiting(_)) => return self.feed.send(&Notice::Status(Status::Waiting)),
            Ok(Ending::Stopped) => return,
            Err(error) => return self.shared.retry_later(&self.id, &error, None),
        };
        self.shared.report_end(&self.id).await;
        self.feed.send(&Notice::Status(status));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        locked(&self.shared.at_work).remove(&self.id);
        self.feed.close();
    }
}

impl Job {
    pub async fn run(self) {
        let mut next = self.carry_out(None).await;
        while let Some((job, run)) = next {
            next = job.carry_out(Some(run)).await;
        }
    }

    async fn carry_out(self, in_memory: Option<Run>) -> Option<(Job, Run)> {
        let Job { slot, opening, opened } = self;
        match slot.take_up(opening, in_memory).await {
            Ok(Some((run, probation))) => {
                drop(opened.send(Ok(true)));
                slot.attend(run, probation).await
            }
            other => {
                drop(slot);
                drop(opened.send(other.map(|_| false)));
                None
            }
        }
    }
}
