//! A process that runs any flow for a cluster.

use std::sync::Arc;
use std::time::Duration;

use flow_engine::World;
use flow_machine::Res;
use flow_protocol::FlowError;
use temporalio_client::{Client, ClientOptions};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio_util::sync::CancellationToken;

use crate::activities::{Activities, QUICKEST_HEARTBEAT};
use crate::workflow::FlowRun;
use crate::{Cluster, explain, random_id};

/// How long a run waits for the worker that has its machine in memory, before another replays it.
const STICKY_WAIT: Duration = Duration::from_secs(3);
const WORKFLOW_TASKS: usize = 100;

pub struct Worker {
    /// The first polls the shared task queue, and the second this worker's own.
    pollers: [temporalio_sdk::Worker; 2],
    stopping: CancellationToken,
    _runtime: Runtime,
}

impl Worker {
    /// It makes at most `max_calls` calls at once, and as many again to its local processes. When it stops, calls in
    /// flight get `grace` to finish. Needs a tokio runtime with several threads, since workflows occupy this one.
    pub async fn new(cluster: &Cluster, world: impl World, max_calls: usize, grace: Duration) -> Res<Worker> {
        let (link, files) = (cluster.link(), cluster.files());
        files.store.probe().await?;
        let options = RuntimeOptions::builder().heartbeat_interval(None).disable_environment_info(true).build();
        let runtime = Runtime::from_current_tokio(options.map_err(FlowError::internal)?).map_err(failure)?;
        let converter =
            DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), files.store.clone());
        let options = ClientOptions::new(&*link.namespace).data_converter(converter).build();
        let client = Client::new(link.connection.clone(), options).map_err(failure)?;

        let home = format!("{}@{}", link.queue, random_id());
        let stopping = CancellationToken::new();
        let activities =
            Activities { world: Arc::new(world), files: files.clone(), home: home.clone(), stopping: stopping.clone() };
        let options = |queue: &str| {
            let tuner = TunerHolder::builder()
                .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
                .activity_task_slot_supplier(FixedSizeSlotSupplier::new(max_calls))
                .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
                .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
            WorkerOptions::new(queue)
                .register_activities(activities.clone())
                .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
                .tuner(tuner.build())
                .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
                .max_heartbeat_throttle_interval(QUICKEST_HEARTBEAT)
                .graceful_shutdown_period(grace)
                .build()
        };
        let mut shared = options(&link.queue);
        shared.register_workflow::<FlowRun>().map_err(failure)?;
        let poller = |options| temporalio_sdk::Worker::new(&runtime, client.clone(), options).map_err(failure);
        Ok(Worker { pollers: [poller(shared)?, poller(options(&home))?], stopping, _runtime: runtime })
    }

    /// Works until `stop` ends, and then takes no more work and lets go of what it has.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Res<()> {
        let [shared, own] = &mut self.pollers;
        let (stop_shared, stop_own) = (shared.shutdown_handle(), own.shutdown_handle());
        let stopping = async {
            stop.await;
            stop_shared();
            stop_own();
            self.stopping.cancel();
            std::future::pending().await
        };
        tokio::select! {
            ended = futures::future::try_join(shared.run(), own.run()) => ended.map(drop).map_err(failure),
            never = stopping => never,
        }
    }
}

fn failure(error: impl std::error::Error + 'static) -> FlowError {
    FlowError::configuration(format!("the worker cannot run: {}", explain(&error)))
}
