//! A process that runs any flow for a cluster.
//!
//! Workflows have one thread, the handing out of activities another, and calls a runtime of their own. So neither a
//! long replay nor a busy call delays a heartbeat, which would have a call made twice.

use std::sync::Arc;
use std::time::Duration;

use flow_engine::World;
use flow_machine::Res;
use flow_os::blocking;
use flow_protocol::FlowError;
use futures::future::LocalBoxFuture;
use temporalio_client::{Client, ClientOptions};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::activities::Activities;
use crate::heartbeat::SHORTEST_PAUSE;
use crate::workflow::FlowRun;
use crate::{Cluster, explain, random_id};

/// How long a run waits for the worker that has its machine in memory, before another replays it.
const STICKY_WAIT: Duration = Duration::from_secs(3);
const WORKFLOW_TASKS: usize = 100;

#[derive(Clone)]
pub struct Worker {
    cluster: Cluster,
    activities: Activities,
    max_calls: usize,
    grace: Duration,
}

impl Worker {
    /// It makes at most `max_calls` calls at once, and as many again to its local processes. When it stops, calls in
    /// flight get `grace` to finish. `heartbeat` is the longest pause between those of a call. `calls` is another runtime
    /// than the one that this is called on.
    pub async fn new(
        cluster: &Cluster,
        world: impl World,
        calls: Handle,
        max_calls: usize,
        grace: Duration,
        heartbeat: Duration,
    ) -> Res<Worker> {
        let files = cluster.files().clone();
        files.store.probe().await?;
        let worker_queue = format!("{}@{}", cluster.link().queue, random_id());
        let activities = Activities {
            world: Arc::new(world),
            files,
            worker_queue,
            calls,
            stopping: CancellationToken::new(),
            heartbeat,
        };
        Ok(Worker { cluster: cluster.clone(), activities, max_calls, grace })
    }

    /// Works until `stop` ends, and then takes no more work and lets go of what it has. Workflows occupy this thread,
    /// so its runtime needs others.
    pub fn run(self, stop: LocalBoxFuture<'_, ()>) -> LocalBoxFuture<'_, Res<()>> {
        Box::pin(async move {
            let (worker, runtime) = (self.clone(), Handle::current());
            let activities = blocking(move || runtime.block_on(worker.serve_activities()));
            let work = futures::future::try_join(self.serve_workflows(), activities);
            let _stops_on_an_error_too = self.activities.stopping.clone().drop_guard();
            let stopping = async {
                stop.await;
                self.activities.stopping.cancel();
                std::future::pending().await
            };
            tokio::select! {
                ended = work => ended.map(drop),
                never = stopping => never,
            }
        })
    }

    async fn serve_workflows(&self) -> Res<()> {
        let mut options = self.options(&self.cluster.link().queue);
        options.register_workflow::<FlowRun>().map_err(failure)?;
        let store = self.activities.files.store.clone();
        self.poll(options, DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), store))
            .await
    }

    /// Each activity fetches its own input, since a codec would fetch them one after another.
    async fn serve_activities(&self) -> Res<()> {
        let poll = |queue: &str| {
            let mut options = self.options(queue);
            options.register_activities(self.activities.clone());
            self.poll(options, DataConverter::default())
        };
        futures::future::try_join(poll(&self.cluster.link().queue), poll(&self.activities.worker_queue)).await.map(drop)
    }

    fn options(&self, queue: &str) -> WorkerOptions {
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.max_calls))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        WorkerOptions::new(queue)
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
            .tuner(tuner.build())
            .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
            .max_heartbeat_throttle_interval(SHORTEST_PAUSE)
            .graceful_shutdown_period(self.grace)
            .build()
    }

    async fn poll(&self, options: WorkerOptions, converter: DataConverter) -> Res<()> {
        let link = self.cluster.link();
        let runtime = RuntimeOptions::builder().heartbeat_interval(None).disable_environment_info(true).build();
        let runtime = Runtime::from_current_tokio(runtime.map_err(FlowError::internal)?).map_err(failure)?;
        let client = ClientOptions::new(&*link.namespace).data_converter(converter).build();
        let client = Client::new(link.connection.clone(), client).map_err(failure)?;
        let mut poller = temporalio_sdk::Worker::new(&runtime, client, options).map_err(failure)?;
        let shut_down = poller.shutdown_handle();
        let stopping = async {
            self.activities.stopping.cancelled().await;
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ended = poller.run() => ended.map_err(failure),
            never = stopping => never,
        }
    }
}

fn failure(error: impl std::error::Error + 'static) -> FlowError {
    FlowError::configuration(format!("the worker cannot run: {}", explain(&error)))
}
