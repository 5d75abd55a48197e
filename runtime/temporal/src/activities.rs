//! What a worker does outside the workflow: it reads its environment, and makes calls.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use flow_effects::Context;
use flow_engine::World;
use flow_machine::{Outcome, Res};
use flow_protocol::{Answer, Call, FlowError};
use futures::FutureExt;
use serde::de::DeserializeOwned;
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::admission::admit_call;
use crate::files::Files;
use crate::heartbeat::beat;
use crate::progress::ProgressLog;
use crate::wire::{self, Done, Job, Needs, Prepared};

#[derive(Clone)]
pub struct Activities {
    pub world: Arc<dyn World>,
    pub files: Files,
    /// This worker's own task queue.
    pub worker_queue: String,
    pub calls: tokio::runtime::Handle,
    pub stopping: CancellationToken,
    /// The longest pause between the heartbeats of a call.
    pub heartbeat: Duration,
}

#[activities]
impl Activities {
    #[activity(name = wire::PREPARE)]
    pub async fn prepare(
        self: Arc<Self>,
        _context: ActivityContext,
        input: RawValue,
    ) -> Result<RawValue, ActivityError> {
        // Histories also hold errors here, from workers that refused a run themselves.
        let prepared: Res<Prepared> = Ok(self.supply(self.read(input).await?));
        Ok(RawValue::new(vec![wire::encode(&prepared)]))
    }

    /// A call that fails is an activity that succeeds, since retrying is the machine's business.
    #[activity(name = wire::CALL)]
    pub async fn call(self: Arc<Self>, context: ActivityContext, input: RawValue) -> Result<RawValue, ActivityError> {
        let (progress_log, watched) = watch::channel(ProgressLog::of_attempt(context.info().attempt));
        let heartbeat = self.heartbeat;
        let work =
            AbortOnDropHandle::new(self.calls.clone().spawn(async move { self.attempt(input, progress_log).await }));
        tokio::select! {
            biased;
            done = work => Ok(RawValue::new(vec![done??])),
            () = context.cancelled() => Err(ActivityError::cancelled()),
            never = beat(&context, watched, heartbeat) => match never {},
        }
    }
}

impl Activities {
    async fn read<T: DeserializeOwned>(&self, input: RawValue) -> Res<T> {
        wire::decode(&self.files.store.withdraw(input.payloads.into_iter().next().unwrap_or_default()).await?)
    }

    /// An error leaves the call to another attempt.
    async fn attempt(&self, input: RawValue, progress_log: watch::Sender<ProgressLog>) -> Res<Payload> {
        let job: Job<Call> = self.read(input).await?;
        let is_hold = job.call.is_hold();
        tokio::select! {
            done = self.work(job, progress_log) => Ok(done),
            // It would never finish, and its run must move on to another worker.
            () = self.stopping.cancelled(), if is_hold => Err(FlowError::internal("the worker is stopping")),
        }
    }

    fn supply(&self, needs: Needs) -> Prepared {
        let unset = needs.secrets.into_iter().filter(|name| !self.world.has_secret(name)).collect();
        let mut env =
            needs.env.into_iter().filter_map(|name| Some((name.clone(), std::env::var(&*name).ok()?))).collect();
        flow_telemetry::set_parent(&mut env, needs.traceparent.as_deref());
        Prepared {
            env,
            unset,
            has_store: self.files.store.backend().is_some(),
            worker_queue: self.worker_queue.clone(),
        }
    }

    /// A result that cannot be stored is the call's failure and not the attempt's, which would have it made again.
    async fn work(&self, job: Job<Call>, progress_log: watch::Sender<ProgressLog>) -> Payload {
        let sink = progress_log.clone();
        let context = Context::new(&job.call_id).with_progress(move |progress| sink.send_modify(|it| it.add(progress)));
        let answer = AssertUnwindSafe(self.perform(&job, &context)).catch_unwind().await;
        let answer = answer.unwrap_or_else(|_| Err(FlowError::internal("the call ended in a panic")));
        let Job { command, node, fingerprint, .. } = job;
        let done =
            |outcome, progress| wire::encode(&Done { command, node: node.clone(), fingerprint, outcome, progress });
        let payload = done(answer.map_or_else(Outcome::Failed, Outcome::Answer), progress_log.borrow().clone());
        let stored = async {
            let store = &self.files.store;
            wire::require_fit("this call's result", std::slice::from_ref(&payload), store.backend().is_some())?;
            store.deposit(payload).await
        };
        stored.await.unwrap_or_else(|error| done(Outcome::Failed(error), ProgressLog::default()))
    }

    async fn perform(&self, job: &Job<Call>, context: &Context) -> Res<Answer> {
        admit_call(&job.call)?;
        for file in job.call.files() {
            self.files.fetch(file).await?;
        }
        let answer = self.world.perform(&job.key, &job.call, context).await?;
        for file in answer.files() {
            self.files.share(file).await?;
        }
        Ok(answer)
    }
}
